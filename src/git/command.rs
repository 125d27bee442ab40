//! Running the `git` binary.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use bstr::ByteSlice;

use super::{Oid, Repo};
use crate::config::{Settings, Values};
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
        // A file monitor can hang or miss a change, and what a checkpoint misses, a rollback destroys.
        // gix cannot open a linked worktree whose HEAD is a symlink.
        let own = "'core.fsmonitor=false' 'core.preferSymlinkRefs=false'";
        let passed = std::env::var("GIT_CONFIG_PARAMETERS").unwrap_or_default();
        command.env("GIT_CONFIG_PARAMETERS", format!("{passed} {own}").trim_start());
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
            return failed(&verb, output.stderr.to_str_lossy().trim());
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

    /// For commands that change a checkout and then run a hook. An interrupt would leave the files half
    /// changed, so only the time limit ends them. Returns git's message if it fails.
    pub fn run_with_hook(self, hook: &str, timeout: Duration) -> Result<Option<String>> {
        let (verb, mark) = (self.verb.clone(), format!("hook-{:016x}", fastrand::u64(..)));
        let (end, output) = process::interrupt::ignoring(|| self.run_within(timeout, &mark))?;
        if end == End::TimedOut {
            return waiting_for_hook(&verb, &format!("{hook} hook or a filter"));
        }
        Ok((!end.success()).then(|| output.trim().to_owned()))
    }

    /// Like [`Self::run`], for commands that end with the `post-checkout` hook. That cannot undo the checkout,
    /// but its exit status becomes git's. So after a failure `is_done` decides, given git's message.
    pub fn check_out(self, timeout: Duration, is_done: impl FnOnce(&str) -> Result<bool>) -> Result<()> {
        let verb = self.verb.clone();
        match self.env("LANGUAGE", "en").run_with_hook("post-checkout", timeout)? {
            Some(message) if !is_done(&message)? => failed(&verb, &message),
            _ => Ok(()),
        }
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

pub(super) fn waiting_for_hook<T>(verb: &str, culprit: &str) -> Result<T> {
    fail!(
        GitFailed,
        format!("git {verb} did not finish in time: the {culprit} is waiting for something"),
        "Make it work without a terminal, or raise speckit.commitTimeout, then run the command again."
    )
}

pub(super) fn failed<T>(verb: &str, message: &str) -> Result<T> {
    fail!(GitFailed, format!("git {verb} failed: {message}"), "Fix what git reports and run the command again.")
}

impl Repo {
    /// The limit for a checkout, a fast-forward or a ref change with its hook. Hooks are the user's own, and so is this.
    pub(super) fn hook_timeout(&self) -> Result<Duration> {
        let read = |section| Settings::new(Values::new(Vec::new(), section));
        // A bad setting is refused where it is used, and must not stop `init --uninstall`.
        Ok(read(self.config_section("speckit")).or_else(|_| read(Vec::new()))?.commit_timeout)
    }

    /// git for work on the repository as a whole.
    pub(super) fn git(&self, args: &[&str]) -> Git {
        match self.root.as_ref().filter(|root| root.join(".git").exists()) {
            Some(root) => Git::new(root, args),
            None => Git::new(&self.common_dir, args).env("GIT_DIR", &self.common_dir),
        }
    }
}
