//! Commits on the user's branches, made by git so that their hooks and signing apply.

use std::time::Duration;

use anyhow::Result;

use super::command::Git;
use super::{Checkout, Oid, Repo};
use crate::error::{Code, Exit, Failure};
use crate::fail;
use crate::inert::harmless;
use crate::process::End;

/// How long git may take when it runs other people's programs, and the mark that those carry.
#[derive(Clone, Copy)]
pub struct HookLimits<'a> {
    pub timeout: Duration,
    pub mark: &'a str,
}

/// git labels a message with the user's `i18n.commitEncoding`, and does not convert it.
const IN_UTF8: [&str; 2] = ["-c", "i18n.commitEncoding=UTF-8"];

pub enum CommitOutcome {
    Made(Oid),
    /// A hook said no, with this output.
    Refused(String),
}

impl Checkout<'_> {
    /// Commits the index. With `merged`, the commit gets that second parent.
    pub fn commit(&self, message: &str, merged: Option<Oid>, limits: HookLimits) -> Result<CommitOutcome> {
        if let Some(merged) = merged {
            std::fs::write(self.worktree.git_dir.join("MERGE_HEAD"), format!("{merged}\n"))?;
        }
        // Landing and fetching start git's maintenance, so it need not also run between steps.
        let options =
            ["-c", "maintenance.auto=false", "commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "--file=-"];
        let commit = self.git(&IN_UTF8).args(options).stdin(harmless(message).as_bytes());
        let (end, output) = commit.run_within(limits.timeout, limits.mark)?;
        match end {
            End::Exited(0) => Ok(CommitOutcome::Made(self.head_commit()?)),
            // git turns any hook's refusal into 1, and gives its own errors 128.
            End::Exited(1) => Ok(CommitOutcome::Refused(output)),
            end => Err(self.commit_failure(end, &output, limits)),
        }
    }

    /// Commits every file. Only for a repository that the tool has just made.
    pub fn commit_all(&self, message: &str) -> Result<()> {
        self.git(&["add", "--all"]).run()?;
        self.git(&["commit", "--quiet", "--file=-"]).stdin(message).run().map(drop)
    }

    /// A commit of `tree` on `parent` that no branch points at yet. The commit-msg hook and signing
    /// apply; the pre-commit hook has seen this content already.
    pub fn commit_tree(&self, tree: Oid, parent: Oid, message: &str, limits: HookLimits) -> Result<CommitOutcome> {
        let file = tempfile::Builder::new().prefix("speckit-").tempfile_in(&self.worktree.git_dir)?;
        std::fs::write(&file, harmless(message).as_bytes())?;
        let hook = self.git(&["hook", "run", "--ignore-missing", "commit-msg", "--"]).arg(file.path());
        match hook.run_within(limits.timeout, limits.mark)? {
            (End::Exited(0), _) => {}
            (End::Exited(_), output) => return Ok(CommitOutcome::Refused(output)),
            (end, output) => return Err(self.commit_failure(end, &output, limits)),
        }
        let (message, git) = (std::fs::read(&file)?, self.git(&IN_UTF8));
        let made = self.repo.run_commit_tree(git, tree, &[parent], message, limits)?;
        made.map(CommitOutcome::Made).map_err(|(end, output)| self.commit_failure(end, &output, limits))
    }

    fn commit_failure(&self, end: End, output: &str, limits: HookLimits) -> anyhow::Error {
        self.clear_stale_locks();
        failure(end, output, limits)
    }

    /// Moves the checked-out branch forward. git refuses, changing nothing, if that would overwrite
    /// an uncommitted or ignored file.
    pub fn fast_forward(&self, commit: Oid) -> Result<()> {
        let options = ["--quiet", "--ff-only", "--no-overwrite-ignore", "--no-autostash", "--no-verify-signatures"];
        self.repo.flush_objects()?;
        let merge = self.git(&["merge", "--no-squash"]).args(options).oid(commit);
        if let Some(message) = merge.run_with_hook("post-merge", self.repo.hook_timeout()?)? {
            let message = format!("cannot fast-forward {}: {message}", self.root().display());
            let locks: Vec<_> = self.locks().into_iter().filter(|lock| lock.exists()).collect();
            if !locks.is_empty() {
                let locks = shell_words::join(locks.iter().map(|lock| lock.to_string_lossy()));
                fail!(
                    GitLocked,
                    message,
                    format!("If no git is running there, run `rm {locks}`, then run the command again.")
                );
            }
            fail!(CheckoutInTheWay, message, "Commit or move those changes, then run the command again.");
        }
        Ok(())
    }
}

impl Repo {
    /// A merge that goes on a branch without being checked out. No hook runs, but signing applies.
    pub fn commit_merge(&self, tree: Oid, parents: &[Oid], message: &str) -> Result<Oid> {
        if !self.signs_commits() {
            return self.write_commit(tree, parents, message);
        }
        let limits = HookLimits { timeout: self.hook_timeout()?, mark: &format!("sign-{:016x}", fastrand::u64(..)) };
        let made = self.run_commit_tree(self.git(&IN_UTF8), tree, parents, message.into(), limits)?;
        made.map_err(|(end, output)| failure(end, &output, limits))
    }

    fn signs_commits(&self) -> bool {
        self.config_flag("commit.gpgSign") == Some(true)
    }

    /// The commit, or how git ended and what it said.
    fn run_commit_tree(
        &self,
        git: Git,
        tree: Oid,
        parents: &[Oid],
        message: Vec<u8>,
        limits: HookLimits,
    ) -> Result<Result<Oid, (End, String)>> {
        let commit = git.arg("commit-tree").args(self.signs_commits().then_some("-S")).stdin(message);
        let commit = parents.iter().fold(commit, |commit, parent| commit.arg("-p").oid(*parent));
        let (end, output) = commit.oid(tree).run_within(limits.timeout, limits.mark)?;
        Ok(match output.lines().find_map(|line| line.trim().parse().ok()) {
            Some(id) if end.success() => Ok(self.wrote(id)),
            _ => Err((end, output)),
        })
    }
}

fn failure(end: End, output: &str, limits: HookLimits) -> anyhow::Error {
    let hint = "The work is kept. Check that `git commit` works here without a terminal, then run again.";
    match end {
        End::Interrupted => {
            Failure::new(Code::Interrupted, "interrupted while committing", hint).exit(Exit::Interrupted)
        }
        End::TimedOut => {
            let waited = humantime::format_duration(limits.timeout);
            let message = format!("git commit did not finish in {waited}: signing or a hook is waiting for something");
            Failure::new(Code::CommitFailed, message, hint)
        }
        _ => Failure::new(Code::CommitFailed, format!("git commit failed: {}", output.trim()), hint),
    }
    .into()
}
