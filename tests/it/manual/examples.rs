//! The commands in the manual's running text, and the examples in the help and the man pages, each run by itself.
//!
//! Each gets a fresh repository as a page does, and has to succeed there or stop at a question to the user. In
//! `scenes/examples.sh`, a line `#: PATTERN` opens a script that runs before every command which that regular
//! expression finds, less its `git speckit `. A placeholder such as `FEATURE` is the script's `AS_FEATURE`, and what
//! is in brackets is given too. A script that sets `AROUND` has that run in place of `COMMAND`.

use std::collections::BTreeSet;

use clap::error::ErrorKind;
use git_speckit::cli::help;
use regex_lite::Regex;

use super::page::Page;
use super::{Reader, cues, require_none};
use crate::support::forge::{Ci, ForgeServer, Kind};
use crate::support::outside::program;

/// The commands that need another program, and its name.
const NEEDS: &[(&str, &str)] = &[
    ("completions bash", "bash"),
    ("completions zsh", "zsh"),
    ("completions fish", "fish"),
    ("^(--help|man |git help)", "man"),
    (ON_A_FORGE, "gh"),
];
const ON_A_FORGE: &str = "--land pr|^handoff|PATH tail";

fn finds(pattern: &str, command: &str) -> bool {
    Regex::new(pattern).unwrap().is_match(command.strip_prefix("git speckit ").unwrap_or(command))
}

/// The command line in a span such as `git speckit verify [REV]` or `run --jobs N`, if it is one.
fn command_in(span: &str, definition: &clap::Command) -> Option<String> {
    let is_short_form = span.split_once(' ').is_some_and(|(first, _)| definition.find_subcommand(first).is_some());
    let calls =
        Regex::new(r"^git(?: -C \S+)?[ -]speckit( |$)|^source <\(git speckit|^man git-speckit|^git help speckit");
    let line = if is_short_form { format!("git speckit {span}") } else { span.to_owned() };
    calls.unwrap().is_match(&line).then(|| line.replace(['[', ']'], ""))
}

/// Text may name a command or a flag without all that it needs, and then there is nothing to run.
fn is_only_a_name(command: &str, definition: &clap::Command) -> bool {
    let words = shell_words::split(command).unwrap().into_iter().skip(1);
    definition.clone().try_get_matches_from(words).is_err_and(|error| {
        error.to_string().contains("but none was supplied")
            || matches!(
                error.kind(),
                ErrorKind::MissingRequiredArgument
                    | ErrorKind::MissingSubcommand
                    | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
            )
    })
}

/// `command` with the scene's values for its placeholders and for the ids that it makes up.
fn filled(command: &str) -> String {
    let parts = Regex::new(r"'[^']*'| -C |(\b[A-Z]+\b|<\w+>)|\b([0-9a-f]{8,})\b").unwrap();
    let value = |found: &regex_lite::Captures| match found.get(1).map(|it| it.as_str()).or(found.get(2).map(|_| "ID")) {
        Some(name) => format!("\"${{AS_{}?}}\"", name.trim_matches(['<', '>']).to_uppercase()),
        None => found[0].to_owned(),
    };
    parts.replace_all(command, value).into_owned()
}

fn add_forge(reader: &mut Reader) -> ForgeServer {
    let forge = ForgeServer::start(Kind::GitHub, &reader.sandbox.root.join("remote.git"));
    reader.sandbox.env.extend(forge.configure(&reader.sandbox.root.join("home")));
    forge
}

/// What is wrong with the command, if anything.
fn problem(command: &str) -> Option<String> {
    for (_, name) in NEEDS.iter().filter(|(pattern, _)| finds(pattern, command)) {
        program(name)?;
    }
    let mut reader = Reader::new();
    let forge = finds(ON_A_FORGE, command).then(|| add_forge(&mut reader));
    // A hand-off is for a pull request whose checks are still running.
    let checks = if command.contains("--land pr") { Ci::Passed } else { Ci::Pending };
    forge.as_ref().inspect(|forge| forge.set_checks(checks));
    reader.sandbox.env.insert("COMMAND".to_owned(), filled(command));
    reader.sandbox.env.insert("PROJECT".to_owned(), env!("CARGO_MANIFEST_DIR").to_owned());
    let scripts = cues("examples.sh").into_iter().filter(|(pattern, _)| finds(pattern, command));
    let scene = reader.run(&Vec::from_iter(scripts.map(|(_, script)| script)).join("\n"));
    if scene.code != Some(0) {
        return Some(format!("the scene for `{command}` failed:\n{}", scene.stdout));
    }
    let ran = reader.run(r#"eval "${AROUND:-$COMMAND}""#);
    let is_fine = match ran.code {
        Some(0) => true,
        Some(2) => finds("^watch --(gate|wait)", command),
        Some(3) => finds("^(new|answer)", command) && finds(r"\[needs_(answer|approval)\]", &ran.stdout),
        _ => false,
    };
    (!is_fine).then(|| format!("`{command}` exits with {:?}:\n{}", ran.code, ran.stdout))
}

fn in_the_help() -> BTreeSet<String> {
    let paths = crate::generated::commands().into_iter().map(|(path, _)| path).chain([Vec::new()]);
    let examples = paths.flat_map(|path| help::examples(&Vec::from_iter(path.iter().map(String::as_str))));
    examples.map(|(_, line)| line.to_owned()).collect()
}

#[test]
fn the_examples_in_the_help_work() {
    require_none(in_the_help().iter().filter_map(|command| problem(command)));
}

#[test]
fn the_commands_in_the_text_work() {
    let definition = help::definition();
    let spans = Page::all().into_iter().flat_map(|page| page.spans);
    let commands = BTreeSet::from_iter(spans.filter_map(|span| command_in(&span, &definition)));
    let examples = in_the_help();
    let whole = commands.difference(&examples).filter(|command| !is_only_a_name(command, &definition));
    require_none(whole.filter_map(|command| problem(command)));
}

#[test]
fn a_command_that_does_not_work_is_found_out() {
    let definition = help::definition();
    for span in ["run --jobz N", "git speckit stat", "status 009", "status UNKNOWN"] {
        let command = command_in(span, &definition).unwrap();
        assert!(!is_only_a_name(&command, &definition) && problem(&command).is_some(), "{span}");
    }
}
