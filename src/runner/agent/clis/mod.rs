//! The agent CLIs that are driven directly. To add one, describe it in a file here and list it in [`ALL`].

pub mod claude;
mod codex;
mod copilot;
mod gemini;
mod opencode;

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use serde_json::Value;

use super::allowlist::Allowlist;
use super::event::Event;
use super::{Agent, Call};

pub static ALL: &[&Cli] = &[&claude::CLI, &codex::CLI, &gemini::CLI, &opencode::CLI, &copilot::CLI];

pub struct Cli {
    /// The program, the value of `speckit.agent`, and the name of Spec Kit's integration.
    pub name: &'static str,
    /// Its package on npm.
    pub package: &'static str,
    /// How to log in, as a sentence.
    pub login: &'static str,
    /// Variables that make it bill an API account.
    pub keys: &'static [&'static str],
    /// Where Spec Kit puts a command, newest layout first, and how it is then called. `{}` is its name.
    pub commands: &'static [(&'static str, Invocation)],
    /// Adds the arguments and variables for an unattended run with the narrowest useful permissions.
    pub configure: fn(&mut Command, &Launch) -> Result<()>,
    /// Reads one JSON line of stdout.
    pub read: fn(&Value) -> Vec<Event>,
    /// Reads one line of stderr.
    pub read_stderr: fn(&str) -> Option<Event>,
    /// Reads what it left in [`Launch::scratch`], given its exit status.
    pub read_exit: fn(&Path, Option<i32>) -> Option<Event>,
    /// Whether it is certain, without a model call, that it has no credentials in this folder.
    pub is_logged_out: fn(&Agent, &Path) -> bool,
}

#[derive(Clone, Copy)]
pub enum Invocation {
    /// The prompt starts with this.
    Prefix(&'static str),
    /// This name is passed as an argument, and the prompt is the command's input.
    Argument(&'static str),
    /// The prompt tells the model to read the file and follow it.
    Follow,
}

pub struct Launch<'a> {
    pub agent: &'a Agent,
    pub call: &'a Call<'a>,
    pub allowlist: Allowlist,
    /// The name that [`Invocation::Argument`] gives.
    pub command: Option<&'a str>,
    /// A folder outside the worktree that lasts for the call.
    pub scratch: &'a Path,
}

pub fn named(name: &str) -> Option<&'static Cli> {
    ALL.iter().copied().find(|cli| cli.name.eq_ignore_ascii_case(name))
}
