//! Checks before any work starts, without a model call. When in doubt the agent passes: a missed
//! problem shows at the first call, while a false alarm would lock the user out.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::clis::{self, Cli};
use super::{Agent, Kind, custom};
use crate::fail;
use crate::process::{self, Job};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 16 << 10;

impl Agent {
    /// Fails with `agent_missing` or `agent_logged_out`, or returns what the user should know.
    pub fn preflight(&self, cwd: &Path) -> Result<Vec<String>> {
        let candidates = clis::ALL.iter().filter(|cli| self.cli().is_none_or(|own| own.name == cli.name));
        let keys: BTreeSet<_> =
            candidates.flat_map(|cli| cli.keys).filter(|key| self.variable(key).is_some()).collect();
        match &self.kind {
            Kind::Custom(script) => {
                // On Windows the shell has a PATH and a root of its own.
                let program = custom::first_program(script).filter(|_| cfg!(unix));
                if let Some(program) = program.filter(|program| self.locate(program, cwd).is_none()) {
                    return Err(custom::missing(program).into());
                }
            }
            Kind::Cli(cli) => {
                self.program(cli, cwd)?;
                // Extra arguments can bring credentials or a provider that the check would not see.
                if keys.is_empty() && self.extra_args.is_empty() && (cli.is_logged_out)(self, cwd) {
                    fail!(AgentLoggedOut, format!("the agent `{}` is not logged in", cli.name), cli.login);
                }
            }
        }
        Ok(keys.iter().map(|key| format!("{key} is in effect, so the agent may bill that API key")).collect())
    }

    /// What to do about [`super::Ending::Unauthorized`], as a sentence.
    pub fn login_hint(&self) -> &'static str {
        self.cli().map_or("Log in to the agent that speckit.agentCommand runs, or check its key.", |cli| cli.login)
    }

    /// What the CLI prints for `args`, or nothing when it cannot be asked.
    pub(super) fn ask(&self, cli: &Cli, cwd: &Path, args: &[&str]) -> String {
        let answer = self.program(cli, cwd).and_then(|mut command| {
            command.args(args);
            process::collect(Job { command, stdin: b"", timeout: ANSWER_TIMEOUT, mark: "preflight" }, MAX_ANSWER_BYTES)
        });
        answer.map(|(_, output)| output).unwrap_or_default()
    }
}
