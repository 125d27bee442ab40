//! Running the `git` binary.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use bstr::ByteSlice;

use super::{Oid, Repo};
use crate::fail;
use crate::limits;
use crate::process::{self, Captured, End, Job};

/// What a hook's environment may hold, which would point git at another worktree or index.
pub const LOCATION_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];

/// Set by editors and scripts for their own commands. git refuses these beside `--literal-pathspecs`
/// or `config --local`.
const CLASHING_VARIABLES: [&str; 4] =
    ["GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS", "GIT_CONFIG"];

pub(super) struct Git {
    command: Command,
    verb: String,
    stdin: Vec<u8>,
}

impl Git {
    pub fn new(directory: &Path, args: &[&str]) -> Git {
        let mut command = Command::new("git");
        command.current_dir(directory).args(args).env("GIT_TERMINAL_PROMPT", "0");
        // Tells our own hooks that the tool is already doing their work.
        command.env("SPECKIT_INTERNAL", "1");
        for name in LOCATION_VARIABLES.into_iter().chain(CLASHING_VARIABLES) {
            command.env_remove(name);
        }
        // A worktree that has lost its `.git` file must not resolve to a checkout around it.
        if let Some(parent) = directory.parent() {
            command.env("GIT_CEILING_DIRECTORIES", parent);
        }
        let verb = args.iter().find(|arg| !arg.starts_with('-') && !arg.contains('=')).unwrap_or(&"");
        Git { command, verb: (*verb).to_owned(), stdin: Vec::new() }
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Git {
        self.command.arg(arg);
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Git {
        self.command.args(args);
        self
    }

    pub fn oid(self, id: Oid) -> Git {
        self.arg(id.to_string())
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Git {
        self.command.env(name, value);
        self
    }

    pub fn stdin(self, stdin: impl Into<Vec<u8>>) -> Git {
        Git { stdin: stdin.into(), ..self }
    }

    pub fn output(mut self) -> Result<Captured> {
        process::capture(&mut self.command, &self.stdin)
    }

    pub fn converse(mut self) -> Result<process::Dialogue> {
        process::Dialogue::start(&mut self.command)
    }

    /// Standard output, or a failure that carries git's own message.
    pub fn run(self) -> Result<Vec<u8>> {
        let verb = self.verb.clone();
        let output = self.output()?;
        if !output.success() {
            fail!(
                "git_failed",
                format!("git {verb} failed: {}", output.stderr.to_str_lossy().trim()),
                "Fix what git reports and run the command again."
            );
        }
        Ok(output.stdout)
    }

    pub fn run_for_oid(self) -> Result<Oid> {
        Ok(Oid::from_hex(self.run()?.trim())?)
    }

    /// For commands that run the user's hooks, sign or use the network, any of which can hang.
    pub fn run_within(self, timeout: Duration, mark: &str) -> Result<(End, String)> {
        let job = Job { command: self.command, stdin: &self.stdin, timeout, mark };
        process::collect_leaving_children(job, limits::GIT_OUTPUT_BYTES)
    }

    /// After an interrupt it still gets a few seconds, in which a run gives its claim back.
    pub fn run_on_network(self, timeout: Duration) -> Result<(End, String)> {
        const LAST_WORD: Duration = Duration::from_secs(5);
        let mark = format!("remote-{:016x}", fastrand::u64(..));
        if !process::interrupt::requested() {
            return self.run_within(timeout, &mark);
        }
        process::interrupt::ignoring(|| self.run_within(timeout.min(LAST_WORD), &mark))
    }
}

impl Repo {
    /// git for work on the repository as a whole.
    pub(super) fn git(&self, args: &[&str]) -> Git {
        match self.root.as_ref().filter(|root| root.join(".git").exists()) {
            Some(root) => Git::new(root, args),
            None => Git::new(&self.common_dir, args).env("GIT_DIR", &self.common_dir),
        }
    }
}
