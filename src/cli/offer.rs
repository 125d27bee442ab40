//! What can come next on a command line. It follows the parser's own definition, so a new command or
//! flag is completed with no change here or in the shells' scripts.

use std::path::PathBuf;

use clap::{Arg, Command};

use super::help;
use crate::catalog::Context;
use crate::ops::completions::{self, Candidate};

pub enum Offer {
    Words(Vec<Candidate>),
    Files,
}

/// How far the words before the cursor have come.
struct Line<'a> {
    command: &'a Command,
    /// Each value so far, with its argument.
    given: Vec<(&'a Arg, &'a str)>,
    /// The flag whose value comes next.
    awaited: Option<&'a Arg>,
}

/// The last of `words` is the one that is being typed, and may be empty.
pub fn offer(words: &[String]) -> Offer {
    let root = help::definition();
    let mut line = Line { command: &root, given: Vec::new(), awaited: None };
    let (typed, before) = words.split_last().map_or(("", words), |(last, before)| (last.as_str(), before));
    before.iter().for_each(|word| line.take(word));
    if let Some(arg) = line.awaited {
        return line.values(arg, "");
    }
    if let Some((name, _)) = typed.split_once('=')
        && let Some(arg) = line.flag(name)
    {
        return line.values(arg, &format!("{name}="));
    }
    let has_subcommands = line.command.has_subcommands();
    match line.positional() {
        Some(arg) if line.takes_worktree(arg) && typed.starts_with(['.', '/', '~']) => Offer::Files,
        Some(arg) if !typed.starts_with('-') => line.values(arg, ""),
        None if !typed.starts_with('-') && has_subcommands => {
            let listed = line.command.get_subcommands().filter(|sub| !sub.is_hide_set());
            Offer::Words(listed.map(|sub| (sub.get_name().to_owned(), text(sub.get_about()))).collect())
        }
        _ => {
            let flags = line.command.get_arguments().filter(|arg| !arg.is_hide_set());
            Offer::Words(flags.filter_map(|arg| Some((spellings(arg).next()?, text(arg.get_help())))).collect())
        }
    }
}

fn text(styled: Option<&clap::builder::StyledStr>) -> String {
    styled.map(ToString::to_string).unwrap_or_default()
}

fn spellings(arg: &Arg) -> impl Iterator<Item = String> {
    arg.get_long().map(|long| format!("--{long}")).into_iter().chain(arg.get_short().map(|short| format!("-{short}")))
}

impl<'a> Line<'a> {
    fn flag(&self, name: &str) -> Option<&'a Arg> {
        self.command.get_arguments().find(|arg| spellings(arg).any(|spelling| spelling == name))
    }

    fn positional(&self) -> Option<&'a Arg> {
        let taken = self.given.iter().filter(|(arg, _)| arg.is_positional()).count();
        self.command.get_positionals().filter(|arg| !arg.is_hide_set()).nth(taken)
    }

    fn take(&mut self, word: &'a str) {
        if let Some(arg) = self.awaited.take() {
            self.given.push((arg, word));
        } else if word.starts_with('-') {
            match word.split_once('=') {
                Some((name, value)) => self.given.extend(self.flag(name).map(|arg| (arg, value))),
                None => self.awaited = self.flag(word).filter(|arg| arg.get_action().takes_values()),
            }
        } else if let Some(sub) = self.command.find_subcommand(word) {
            self.command = sub;
        } else {
            self.given.extend(self.positional().map(|arg| (arg, word)));
        }
    }

    fn value_of(&self, ids: &[&str]) -> Option<&'a str> {
        self.given.iter().rfind(|(arg, _)| ids.contains(&arg.get_id().as_str())).map(|(_, value)| *value)
    }

    fn takes_worktree(&self, arg: &Arg) -> bool {
        ["remove", "adopt", "claim"].contains(&self.command.get_name()) && arg.get_id() == "path"
    }

    fn values(&self, arg: &Arg, prefix: &str) -> Offer {
        let context = || {
            let directory = std::env::current_dir()?.join(PathBuf::from_iter(self.value_of(&["directory"])));
            Context::open(&directory, &[])
        };
        let name = arg.get_value_names().and_then(<[_]>::first).map_or("", |name| name.as_str());
        let found = match (self.command.get_name(), name) {
            _ if self.takes_worktree(arg) => context().and_then(|context| completions::worktrees(&context)),
            ("restore", "NAME") => context().and_then(|context| completions::backups(&context)),
            (_, "PATH" | "PATH[:LINE]" | "FILE" | "DIR") => return Offer::Files,
            (_, "FEATURE") => context().and_then(|context| completions::features(&context)),
            (_, "TASK") => context().and_then(|it| completions::tasks(&it, self.value_of(&["feature", "spec_name"]))),
            (_, "M") => context().and_then(|context| completions::milestones(&context)),
            ("diff" | "rollback", "ID") => context().and_then(|context| completions::checkpoints(&context)),
            _ => {
                Ok(arg.get_possible_values().iter().map(|it| (it.get_name().to_owned(), text(it.get_help()))).collect())
            }
        };
        // Outside a repository there is just nothing to offer.
        Offer::Words(found.into_iter().flatten().map(|(word, about)| (format!("{prefix}{word}"), about)).collect())
    }
}
