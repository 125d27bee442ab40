//! Starts a coding agent for one step and reports how it ended.
//!
//! What differs between agents is in `clis/`, a file each: arguments, Spec Kit's command files, and a
//! function from one output line to [`event::Event`]s. Everything else is shared. A reply is only the
//! agent's word: the caller judges a step by the files.

mod allowlist;
mod clis;
mod custom;
mod event;
mod inputs;
mod integration;
mod listener;
mod preflight;
mod prompt;
mod refusal;
mod run;
#[cfg(test)]
mod shim_test;
#[cfg(all(test, unix))]
mod tests;
mod transcript;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use clis::Cli;

use crate::error::{Code, Failure};
use crate::files::Files;

pub use clis::{McpFormat, ProjectFiles};
pub use custom::first_program;
pub use inputs::FOLDER as INPUT_FOLDER;
pub use prompt::Prompt;
pub use transcript::activity_of;

const CUSTOM: &str = crate::store::CUSTOM_AGENT;

/// Set by an agent that we run inside. They would make the child refuse to start, or attach to its
/// parent's session.
const NOT_INHERITED: &[&str] = &[
    "CLAUDECODE",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SESSION_KIND",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_PROJECT_DIR",
    "CODEX_THREAD_ID",
    "COPILOT_CLI",
    "GEMINI_CLI",
    "OPENCODE",
];

/// The user's settings for the agent.
#[derive(Clone, Copy, Debug, Default)]
pub struct Choice<'a> {
    pub name: Option<&'a str>,
    pub command: Option<&'a str>,
    pub model: Option<&'a str>,
    pub extra_args: &'a [String],
}

pub struct Call<'a> {
    /// The project's root in the worktree, as an absolute path. One call at a time may use it.
    pub cwd: &'a Path,
    pub prompt: &'a Prompt,
    pub env: &'a [(String, OsString)],
    /// Gate commands and package manager prefixes that the agent may run.
    pub allowed: &'a [String],
    /// Whether it may search and read the web.
    pub web: bool,
    pub timeout: Duration,
    pub mark: &'a str,
    /// Both output streams are appended here as they come.
    pub transcript: &'a Path,
    pub budget_usd: Option<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    pub ending: Ending,
    /// The agent's last message.
    pub text: String,
    pub usage: Usage,
    /// The tool calls that its permissions refused, worded as activity.
    pub denied: Vec<String>,
    /// It gave its result, and then had to be ended.
    pub lingered: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    /// Without those read from the cache.
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cached_tokens: u64,
    pub cost_usd: Option<f64>,
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, more: Usage) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(more.cached_tokens);
        self.cost_usd = self.cost_usd.into_iter().chain(more.cost_usd).reduce(|a, b| a + b);
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Finished,
    /// With the agent's own error.
    Failed(String),
    TimedOut,
    Interrupted,
    /// A rate or usage limit, which passes by itself. The time is in Unix seconds.
    Limited {
        resets_at: Option<i64>,
        message: String,
    },
    /// Not logged in, a rejected key, or no credit: only a person can mend it.
    Unauthorized(String),
    OverBudget,
}

#[derive(Clone)]
enum Kind {
    Cli(&'static Cli),
    Custom(String),
}

#[derive(Clone)]
pub struct Agent {
    kind: Kind,
    model: Option<String>,
    extra_args: Vec<String>,
    /// Stands in for this process's environment.
    environment: Option<Vec<(String, String)>>,
}

/// The agents that can be named in settings, in the order in which they are looked for.
pub fn names() -> impl Iterator<Item = &'static str> {
    clis::ALL.iter().map(|cli| cli.name)
}

impl Agent {
    /// The command, else the named agent, else Spec Kit's integration, else the first agent on `PATH`.
    /// Whether it is installed is left to [`Agent::preflight`].
    pub fn choose(choice: Choice, files: &dyn Files) -> Result<Agent> {
        fn given(setting: Option<&str>) -> Option<&str> {
            setting.map(str::trim).filter(|value| !value.is_empty())
        }
        let kind = match (given(choice.command), given(choice.name)) {
            (Some(command), _) => Kind::Custom(command.to_owned()),
            (None, Some(name)) => Kind::Cli(clis::named(name).ok_or_else(|| unknown(name))?),
            (None, None) => {
                let integrated = integration::installed(files).iter().find_map(|name| clis::named(name));
                let on_path = || clis::ALL.iter().copied().find(|cli| which::which(cli.name).is_ok());
                Kind::Cli(integrated.or_else(on_path).unwrap_or(clis::ALL[0]))
            }
        };
        let model = given(choice.model).map(str::to_owned);
        Ok(Agent { kind, model, extra_args: choice.extra_args.to_vec(), environment: None })
    }

    /// The same agent, inheriting these variables and none of this process's.
    pub fn with_environment(self, environment: Vec<(String, String)>) -> Agent {
        Agent { environment: Some(environment), ..self }
    }

    pub fn name(&self) -> &str {
        self.cli().map_or(CUSTOM, |cli| cli.name)
    }

    /// Its package on npm; none for a custom command.
    pub fn package(&self) -> Option<&'static str> {
        self.cli().map(|cli| cli.package)
    }

    pub fn ci_key(&self) -> Option<&'static str> {
        self.cli().map(|cli| cli.ci_key)
    }

    pub fn project_files(&self) -> &'static ProjectFiles {
        self.cli().map_or(&clis::COMMON_FILES, |cli| &cli.project_files)
    }

    pub fn model(&self) -> Option<&str> {
        self.model.as_deref()
    }

    /// What goes to standard input, followed by each file that it names.
    pub fn preview(&self, prompt: &Prompt, files: &dyn Files) -> String {
        let rendered = prompt.render(self.cli(), files);
        rendered
            .inputs
            .iter()
            .fold(rendered.stdin, |text, (path, content)| format!("{text}\n==> {path} <==\n{}\n", content.trim_end()))
    }

    fn cli(&self) -> Option<&'static Cli> {
        match self.kind {
            Kind::Cli(cli) => Some(cli),
            Kind::Custom(_) => None,
        }
    }

    /// A variable that the agent inherits, unless it is empty.
    fn variable(&self, name: &str) -> Option<OsString> {
        let value = match &self.environment {
            Some(environment) => environment.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.into()),
            None => std::env::var_os(name),
        };
        value.filter(|value| !value.is_empty())
    }

    /// The folder that `variable` names, else `usual` under the home folder.
    fn folder(&self, variable: &str, usual: &str) -> Option<PathBuf> {
        self.variable(variable).map(PathBuf::from).or_else(|| Some(self.home()?.join(usual)))
    }

    fn home(&self) -> Option<PathBuf> {
        self.variable("HOME").or_else(|| self.variable("USERPROFILE")).map(PathBuf::from)
    }

    /// Finds a program by the system's rules, which on Windows include `.cmd` shims.
    fn locate(&self, program: &str, cwd: &Path) -> Option<PathBuf> {
        which::which_in(program, self.variable("PATH"), cwd).ok()
    }

    /// The CLI without arguments, ready to start in `cwd`.
    fn program(&self, cli: &Cli, cwd: &Path) -> Result<Command> {
        let path = self.locate(cli.name, cwd).ok_or_else(|| {
            let hint = format!(
                "Install it with `npm install -g {}`, or name another in speckit.agent or speckit.agentCommand.",
                cli.package
            );
            Failure::new(Code::AgentMissing, format!("the agent `{}` is not on PATH", cli.name), hint)
        })?;
        Ok(self.place(Command::new(path), cwd))
    }

    fn place(&self, mut command: Command, cwd: &Path) -> Command {
        if let Some(environment) = &self.environment {
            command.env_clear().envs(environment.iter().cloned());
        }
        for name in NOT_INHERITED.iter().chain(&crate::git::LOCATION_VARIABLES) {
            command.env_remove(name);
        }
        command.current_dir(cwd).env("PWD", cwd);
        command
    }
}

fn unknown(name: &str) -> Failure {
    let known = names().collect::<Vec<_>>().join(", ");
    let hint = format!("Set speckit.agent to one of {known}, or give any other program in speckit.agentCommand.");
    Failure::new(Code::BadSetting, format!("{name:?} is not a known agent"), hint)
}
