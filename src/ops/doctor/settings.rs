//! Every setting there is, and whether those that are set can be read.
//!
//! A command reads only the settings that it needs, and a misspelt one is read by none. So this is
//! the one place that knows them all, and tests hold it to the code and to the manual.

use std::fmt::Display;
use std::num::NonZeroUsize;
use std::str::FromStr;

use anyhow::Result;

use super::{Exam, Level};
use crate::catalog::{Context, Sources};
use crate::config::{Land, Settings, TEAM_FILE, Values};
use crate::error::Failure;
use crate::forge::{Forge, Method};
use crate::git::Repo;
use crate::ops::hook::PrePush;
use crate::runner::agent;
use crate::spec::docs::traits::Rating;
use crate::store::Step;
use crate::workflow::Policy;
use crate::workflow::board::Thresholds;
use crate::workflow::graph::Strategy;

/// Fails unless the value of this key can be read.
type Reader = fn(&Values, &str) -> Result<()>;

/// `<step>` stands for the name of a step, and `<name>` for any.
const KNOWN: &[(Reader, &[&str])] = &[
    (at_start, &["specRoot", "base", "unit", "skip", "rating", "optionalTasks", "maxRetries", "progressLog"]),
    (at_start, &["progressTail", "commitTimeout", "maxFileSize", "stepTimeout", "gateTimeout", "worktreeRoot"]),
    (at_start, &["land", "lease", "remoteTimeout", "escalation", "maxRounds"]),
    (any, &["agentCommand", "agentCommand.<step>", "model", "model.<step>", "allow", "prompt.<step>"]),
    (any, &["gate.<name>", "worktreeSetup", "worktreeTeardown", "commitFormat", "branchPattern", "qaWorkflow"]),
    (any, &["workspace.<name>.path", "workspace.<name>.dependsOn", "workspace.<name>.gate.<name>"]),
    (any, &["remote", "remotePrefix", "notify", "schedule"]),
    (agent_name, &["agent", "agent.<step>"]),
    (words, &["agentArgs", "agentArgs.<step>"]),
    (flag, &["sync", "autoGc"]),
    (size, &["maxLogSize"]),
    (time, &["keepCheckpoints", "keepAttempts", "keepBackups", "keepTombstones", "keepLogs"]),
    (time, &["limitWait", "checkTimeout", "checkGrace", "syncTimeout"]),
    (parsed::<usize>, &["maxAgents", "maxQaRuns", "maxCheckpoints"]),
    (parsed::<NonZeroUsize>, &["maxWorkers", "maxResearchers"]),
    (parsed::<Rating>, &["<name>.rating"]),
    (parsed::<Land>, &["<name>.land"]),
    (parsed::<Method>, &["mergeMethod"]),
    (parsed::<Strategy>, &["strategy"]),
    (parsed::<PrePush>, &["prePush"]),
    (forge, &["forge"]),
    (stale, &["stale"]),
];

/// For those that every command reads when it starts.
fn at_start(values: &Values, _: &str) -> Result<()> {
    Policy::new(&Settings::new(values.clone())?).map(drop)
}

fn any(_: &Values, _: &str) -> Result<()> {
    Ok(())
}

fn flag(values: &Values, key: &str) -> Result<()> {
    values.flag(key).map(drop)
}

fn size(values: &Values, key: &str) -> Result<()> {
    values.size(key).map(drop)
}

fn time(values: &Values, key: &str) -> Result<()> {
    values.duration(key).map(drop)
}

fn parsed<T: FromStr<Err: Display>>(values: &Values, key: &str) -> Result<()> {
    values.parsed::<T>(key).map(drop)
}

fn words(values: &Values, key: &str) -> Result<()> {
    shell_words::split(values.text(key).unwrap_or_default()).map(drop).map_err(|why| values.invalid(key, why))
}

fn agent_name(values: &Values, key: &str) -> Result<()> {
    let choice = agent::Choice { name: values.text(key), ..Default::default() };
    let known = || format!("expected one of {}", agent::names().collect::<Vec<_>>().join(", "));
    let chosen = choice.name.map(|_| agent::Agent::choose(choice, &crate::files::Disk(Default::default())));
    chosen.transpose().map(drop).map_err(|_| values.invalid(key, known()))
}

fn forge(values: &Values, key: &str) -> Result<()> {
    match Forge::detect("", values.text(key), "".as_ref()) {
        Err(error) if Failure::is(&error, "bad_setting") => Err(error),
        _ => Ok(()),
    }
}

fn stale(values: &Values, key: &str) -> Result<()> {
    Thresholds::default().with(values.text(key).unwrap_or_default()).map(drop).map_err(|why| values.invalid(key, why))
}

/// Every known name that `key` could be meant as, with the parts that are free taken from it.
fn candidates(key: &str) -> Vec<(Reader, String)> {
    let (parts, mut all) = (key.split('.').collect::<Vec<_>>(), Vec::new());
    for (reader, pattern) in KNOWN.iter().flat_map(|(reader, names)| names.iter().map(move |name| (*reader, *name))) {
        if pattern.contains("<step>") {
            all.extend(Step::ALL.iter().map(|step| (reader, pattern.replace("<step>", step.name()))));
            continue;
        }
        // The first free part takes any further dots.
        let wanted: Vec<&str> = pattern.split('.').collect();
        let Some(mut spare) = parts.len().checked_sub(wanted.len()) else { continue };
        let mut rest = parts.iter().copied();
        let fill = |part: &&str| match *part {
            "<name>" => rest.by_ref().take(1 + std::mem::take(&mut spare)).collect::<Vec<_>>().join("."),
            fixed => rest.next().map(|_| fixed.to_owned()).unwrap_or_default(),
        };
        all.push((reader, wanted.iter().map(fill).collect::<Vec<_>>().join(".")));
    }
    all
}

fn known(key: &str) -> Option<(Reader, String)> {
    candidates(key).into_iter().find(|(_, name)| name.eq_ignore_ascii_case(key))
}

fn suggestion(key: &str) -> Option<String> {
    let names: Vec<String> = candidates(key).into_iter().map(|(_, name)| name).collect();
    let lower: Vec<String> = names.iter().map(|name| name.to_ascii_lowercase()).collect();
    let options: Vec<&str> = lower.iter().map(String::as_str).collect();
    let closest = *similar::get_close_matches(key.to_ascii_lowercase().as_str(), &options, 1, 0.7).first()?;
    names.into_iter().find(|name| name.eq_ignore_ascii_case(closest))
}

/// Returns whether the entry can be left in. One that another overrides stops nothing.
fn examine(entry: &(String, String), from_team: bool, wins: bool, exam: &mut Exam) -> bool {
    let (key, only) = (&entry.0, vec![entry.clone()]);
    let values = if from_team { Values::new(only, Vec::new()) } else { Values::new(Vec::new(), only) };
    let Some((read, name)) = known(key) else {
        let guess = suggestion(key).map(|name| format!("Did you mean speckit.{name}? ")).unwrap_or_default();
        let setting = shell_words::quote(&format!("speckit.{key}")).into_owned();
        let (place, remedy) = match from_team {
            true => (format!(" in {TEAM_FILE}"), "Correct or remove it on the base branch.".to_owned()),
            false => (String::new(), format!("`git config --show-origin {setting}` shows where it is set.")),
        };
        let message = format!("speckit.{key}{place} is not a setting");
        exam.add(Level::Warning, Failure::new("unknown_setting", message, guess + &remedy));
        return !key.starts_with("workspace.");
    };
    if !values.has(key) {
        let message = format!("speckit.{name} in {TEAM_FILE} is ignored, because a committed file may not set it");
        let hint = format!("If you trust its value, set it yourself with `git config speckit.{name} VALUE`.");
        exam.add(Level::Warning, Failure::new("ignored_setting", message, hint));
    }
    let level = if wins { Level::Error } else { Level::Warning };
    read(&values, &name).map_err(|error| exam.add(level, Failure::of(&error))).is_ok()
}

/// Returns the context as it would be without the settings that cannot be read.
pub(super) fn check(repo: Repo, exam: &mut Exam) -> Result<Context> {
    let mut sources = Sources::read(&repo, &[])?;
    let keys: Vec<String> = sources.team.iter().chain(&sources.personal).map(|(key, _)| key.clone()).collect();
    let mut later = keys.iter();
    for (entries, from_team) in [(&mut sources.team, true), (&mut sources.personal, false)] {
        entries.retain(|entry| {
            later.next();
            let is_repeatable = entry.0.eq_ignore_ascii_case("specRoot");
            let wins = is_repeatable || !later.clone().any(|key| key.eq_ignore_ascii_case(&entry.0));
            examine(entry, from_team, wins, exam)
        });
    }
    exam.ok_unless_found(if keys.is_empty() { "all at their defaults".into() } else { format!("{} set", keys.len()) });
    Context::from_sources(repo, sources, &[])
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use regex_lite::Regex;

    use super::*;

    #[test]
    fn a_key_is_known_or_has_a_near_miss() {
        for key in ["steptimeout", "agent.review", "gate.a.b", "001-v1.2.land", "workspace.a.b.gate.test"] {
            assert!(known(key).is_some(), "{key}");
        }
        for (key, meant) in [
            ("steptimout", Some("stepTimeout")),
            ("gates.test", Some("gate.test")),
            ("agent.reveiw", Some("agent.review")),
            ("workspace.web.depends", Some("workspace.web.dependsOn")),
            ("colour", None),
        ] {
            assert!(known(key).is_none(), "{key}");
            assert_eq!(suggestion(key).as_deref(), meant);
        }
    }

    fn sources_under(folder: &Path) -> String {
        let read =
            |path: &Path| if path.is_dir() { sources_under(path) } else { std::fs::read_to_string(path).unwrap() };
        std::fs::read_dir(folder).unwrap().map(|entry| read(&entry.unwrap().path())).collect()
    }

    #[test]
    fn every_setting_that_the_code_reads_is_known_and_in_the_manual() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let read = Regex::new(r#"values\s*\.(?:text|parsed|duration|flag|size|all|has|folders)[^(]*\("(\w+)"\)"#);
        for found in read.unwrap().captures_iter(&sources_under(&root.join("src"))) {
            assert!(known(&found[1]).is_some(), "add {} to KNOWN", &found[1]);
        }
        let manual = std::fs::read_to_string(root.join("docs/settings.md")).unwrap();
        for name in KNOWN.iter().flat_map(|(_, names)| *names).filter(|name| !name.contains('<')) {
            assert!(manual.contains(&format!("`{name}`")), "add {name} to docs/settings.md");
        }
    }
}
