//! Help with groups, descriptions and examples.
//!
//! The parser that every command starts with has none of those, and builds only the chosen
//! subcommand. The full definition is put together here, when help or a page is asked for.

use std::fmt::Write;

use clap::{Command, CommandFactory};

use super::{Cli, GROUPS};

/// What a command's long help and its man page say beside the options. Backticks mark what is typed.
pub struct Help {
    pub about: &'static str,
    /// Each command line after what it does. A subcommand gets those that call it.
    pub examples: &'static [(&'static str, &'static str)],
}

/// A row of `commands!`.
pub struct Entry {
    pub name: &'static str,
    pub help: &'static Help,
    pub add_arguments: fn(Command) -> Command,
}

const HELP: Help = Help {
    about: "A feature is a folder with a spec and tasks, as Spec Kit, Kiro and OpenSpec write them. The tool decides \
            its next step, has an agent do that in a worktree, runs your tests on exactly the tree that it commits, \
            and can undo anything it did. All its state is git refs and notes, and nothing is pushed until you ask.\n\n\
            Without a command it shows where each feature stands, and what to do next.",
    examples: &[
        ("See it work, with a scripted agent in a scratch repository", "git speckit demo"),
        ("Build something from an idea", "git speckit new 'Export invoices as CSV from /invoices'"),
        ("Build a feature whose spec you have written", "git speckit run 001-notes"),
    ],
};

fn entry(name: &str) -> Option<&'static Entry> {
    GROUPS.iter().flat_map(|(_, entries)| *entries).find(|entry| entry.name == name)
}

/// The description of the command at `path`, such as `["worktree", "add"]`. Subcommands have only their summary.
pub(super) fn about(path: &[&str]) -> Option<&'static str> {
    match path {
        [] => Some(HELP.about),
        [name] => entry(name).map(|entry| entry.help.about),
        _ => None,
    }
}

pub fn examples(path: &[&str]) -> Vec<(&'static str, &'static str)> {
    let help = path.first().and_then(|name| entry(name)).map_or(&HELP, |entry| entry.help);
    let call = format!("git speckit {}", path.join(" "));
    help.examples.iter().copied().filter(|(_, line)| path.len() < 2 || line.contains(&call)).collect()
}

/// The subcommands that a user is shown.
pub fn listed(command: &Command) -> impl Iterator<Item = &Command> {
    command.get_subcommands().filter(|sub| !sub.is_hide_set() && sub.get_name() != "help")
}

/// The whole command line, built.
pub fn definition() -> Command {
    let whole = |sub: Command| match entry(sub.get_name()) {
        Some(entry) => (entry.add_arguments)(sub).defer(std::convert::identity),
        None => sub,
    };
    let root = described(Cli::command().mut_subcommands(whole), &[]);
    let closing = "`git speckit COMMAND --help` has examples, and `git help speckit` is the manual.";
    let mut root = root.clone().help_template(grouped_template(root)).after_help(closing);
    root.build();
    root
}

fn described(command: Command, path: &[&str]) -> Command {
    let summary = command.get_about().map(ToString::to_string).unwrap_or_default();
    let heading = *command.get_styles().get_header();
    let mut shown = format!("{heading}Examples:{heading:#}");
    for (what, line) in examples(path) {
        let _ = write!(shown, "\n  # {what}\n  {line}\n");
    }
    let long = about(path).map_or_else(|| summary.clone(), |about| format!("{summary}\n\n{about}"));
    command.long_about(long).after_long_help(shown).mut_subcommands(|sub| {
        let name = sub.get_name().to_owned();
        described(sub, &[path, &[&name]].concat())
    })
}

/// clap has one heading for all commands, so ours go between the lines that it has aligned and wrapped.
fn grouped_template(root: Command) -> String {
    let heading = *root.get_styles().get_header();
    let listing = root.help_template("{subcommands}").render_help();
    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for (plain, styled) in listing.to_string().lines().zip(listing.ansi().to_string().lines()) {
        let name = plain.strip_prefix("  ").and_then(|rest| rest.split(' ').next());
        if let Some((title, _)) = GROUPS.iter().find(|(_, entries)| name == Some(entries[0].name)) {
            let _ = writeln!(template, "\n{heading}{title}:{heading:#}");
        }
        let _ = writeln!(template, "{styled}");
    }
    template + &format!("\n{heading}Options:{heading:#}\n{{options}}{{after-help}}")
}
