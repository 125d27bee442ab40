//! Whether the settings that are set exist, and can be read.
//!
//! A command reads only the settings that it needs, and a misspelt one is read by none, so a mistake
//! can otherwise wait until the end of a run.

use std::num::NonZeroUsize;

use anyhow::Result;

use super::{Exam, Level};
use crate::catalog::{Context, Sources};
use crate::config::{Land, Settings, TEAM_FILE, Values, table};
use crate::error::{Code, Failure};
use crate::forge::{Forge, Method};
use crate::git::Repo;
use crate::ops::gc;
use crate::ops::hook::PrePush;
use crate::runner::agent;
use crate::spec::docs::traits::Rating;
use crate::store::Step;
use crate::workflow::Policy;
use crate::workflow::board::Thresholds;
use crate::workflow::graph::Strategy;

/// Fails unless the value can be read. `pattern` is the setting's name in the table.
fn read(values: &Values, pattern: &str, key: &str) -> Result<()> {
    match pattern {
        "agent" | "agent.<step>" => agent_name(values, key),
        "agentArgs" | "agentArgs.<step>" => words(values, key),
        "sync" | "autoGc" => values.flag(key).map(drop),
        "limitWait" | "checkTimeout" | "checkGrace" | "syncTimeout" => values.duration(key).map(drop),
        "maxAgents" | "maxQaRuns" => values.parsed::<usize>(key).map(drop),
        "maxWorkers" | "maxResearchers" => values.parsed::<NonZeroUsize>(key).map(drop),
        "<feature>.rating" => values.parsed::<Rating>(key).map(drop),
        "<feature>.land" => values.parsed::<Land>(key).map(drop),
        "mergeMethod" => values.parsed::<Method>(key).map(drop),
        "strategy" => values.parsed::<Strategy>(key).map(drop),
        "prePush" => values.parsed::<PrePush>(key).map(drop),
        "forge" => forge(values, key),
        "stale" => stale(values, key),
        // The others are read in groups, or are any text.
        _ => Policy::new(&Settings::new(values.clone())?).and(gc::Limits::new(values)).map(drop),
    }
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
        Err(error) if Failure::is(&error, Code::BadSetting) => Err(error),
        _ => Ok(()),
    }
}

fn stale(values: &Values, key: &str) -> Result<()> {
    Thresholds::default().with(values.text(key).unwrap_or_default()).map(drop).map_err(|why| values.invalid(key, why))
}

/// Every known name that `key` could be meant as, with the parts that are free taken from it.
fn candidates(key: &str) -> Vec<(&'static str, String)> {
    let (parts, mut all) = (key.split('.').collect::<Vec<_>>(), Vec::new());
    for pattern in table::all().map(|setting| setting.name) {
        if pattern.contains("<step>") {
            all.extend(Step::ALL.iter().map(|step| (pattern, pattern.replace("<step>", step.name()))));
            continue;
        }
        // The first free part takes any further dots.
        let wanted: Vec<&str> = pattern.split('.').collect();
        let Some(mut spare) = parts.len().checked_sub(wanted.len()) else { continue };
        let mut rest = parts.iter().copied();
        let fill = |part: &&str| match *part {
            free if free.starts_with('<') => {
                rest.by_ref().take(1 + std::mem::take(&mut spare)).collect::<Vec<_>>().join(".")
            }
            fixed => rest.next().map(|_| fixed.to_owned()).unwrap_or_default(),
        };
        all.push((pattern, wanted.iter().map(fill).collect::<Vec<_>>().join(".")));
    }
    all
}

fn known(key: &str) -> Option<(&'static str, String)> {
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
    let Some((pattern, name)) = known(key) else {
        let guess = suggestion(key).map(|name| format!("Did you mean speckit.{name}? ")).unwrap_or_default();
        let setting = shell_words::quote(&format!("speckit.{key}")).into_owned();
        let (place, remedy) = match from_team {
            true => (format!(" in {TEAM_FILE}"), "Correct or remove it on the base branch.".to_owned()),
            false => (String::new(), format!("`git config --show-origin {setting}` shows where it is set.")),
        };
        let message = format!("speckit.{key}{place} is not a setting");
        exam.add(Level::Warning, Failure::new(Code::UnknownSetting, message, guess + &remedy));
        return !key.starts_with("workspace.");
    };
    if !values.has(key) {
        let message = format!("speckit.{name} in {TEAM_FILE} is ignored, because a committed file may not set it");
        let hint = format!("If you trust its value, set it yourself with `git config speckit.{name} VALUE`.");
        exam.add(Level::Warning, Failure::new(Code::IgnoredSetting, message, hint));
    }
    let level = if wins { Level::Error } else { Level::Warning };
    read(&values, pattern, &name).map_err(|error| exam.add(level, Failure::of(&error))).is_ok()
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
}
