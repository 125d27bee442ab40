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
    /// The variable that logs it in where there is no browser.
    pub ci_key: &'static str,
    pub project_files: ProjectFiles,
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

/// Where a project gives an agent skills and MCP servers.
pub struct ProjectFiles {
    pub skills: &'static str,
    /// The file that lists the servers. Of several, the first that exists counts.
    pub mcp: &'static [&'static str],
    pub mcp_format: McpFormat,
    /// What the user has to do before the agent reads that file.
    pub mcp_note: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub enum McpFormat {
    /// JSON with `mcpServers`.
    Servers,
    /// JSON with `mcp`, where a command is a list.
    LocalServers,
    /// TOML with `mcp_servers`.
    Toml,
}

/// The places that most agents read.
pub const COMMON_FILES: ProjectFiles =
    ProjectFiles { skills: ".agents/skills", mcp: &[".mcp.json"], mcp_format: McpFormat::Servers, mcp_note: None };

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
