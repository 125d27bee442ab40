//! The stash, which all worktrees share. An agent that stashes nothing and then pops takes the user's entry.

use anyhow::Result;
use bstr::ByteSlice;

use super::Attempt;
use super::holds::hold;
use super::traces::shows;
use crate::files::{Disk, Files};
use crate::runner::Session;
use crate::store::{Happened, Id, superseded_ref};

impl Session<'_> {
    /// Compares the entries from before the attempt with those of `now`. Returns whether anything was said.
    pub(super) fn oversee_stash(&self, attempt: &Attempt, before: &[Id], now: &[Id]) -> Result<bool> {
        let mut has_news = false;
        for entry in before {
            let is_gone = !now.contains(entry);
            if (is_gone || before.last() == Some(entry)) && self.has_come_here(attempt, *entry)? {
                let reason =
                    format!("the changes of your stash entry {} are among those of {}", entry.short(), attempt.work);
                self.runner.warn(format!("{reason}; the feature does not merge until you approve that"));
                self.record(Happened::Held(hold(reason, attempt.clock, false)))?;
            } else if !is_gone || self.is_with_the_user(attempt, *entry, now)? {
                continue;
            }
            has_news = true;
            let name = superseded_ref(self.id(), entry.0);
            // Another worker may have seen it go.
            if is_gone && self.context.repo.find_ref(&name)?.is_none() {
                self.store().write(|transaction| transaction.set(&name, Some(entry.0)))?;
                self.runner.warn(format!(
                    "a stash entry went away during {}. If that was not you, `git stash store {name}` brings it back",
                    attempt.work
                ));
            }
        }
        for entry in now.iter().filter(|entry| !before.contains(entry)) {
            let subject = self.context.repo.commit(entry.0)?.message;
            if self.worktree.branch.as_ref().is_some_and(|branch| subject.contains_str(format!("n {branch}: "))) {
                has_news = true;
                self.runner.warn(format!(
                    "{} left changes in the stash, where they are no part of it: `git stash show -up {}`",
                    attempt.work,
                    entry.short()
                ));
            }
        }
        Ok(has_news)
    }

    fn has_come_here(&self, attempt: &Attempt, entry: Id) -> Result<bool> {
        Ok(self.is_applied(entry, &self.disk())?
            && !self.is_applied(entry, &self.context.repo.files(attempt.start.0))?)
    }

    /// Whether its changes are in the user's checkout, or in the newest of the entries that there are `now`.
    fn is_with_the_user(&self, attempt: &Attempt, entry: Id, now: &[Id]) -> Result<bool> {
        let repo = &self.context.repo;
        if let Some(newest) = now.last()
            && self.is_applied(entry, &repo.files(repo.tree_of(newest.0)?))?
        {
            return Ok(true);
        }
        self.origin_of(attempt)?.map_or(Ok(false), |origin| self.is_applied(entry, &Disk(origin.path)))
    }

    fn is_applied(&self, entry: Id, files: &dyn Files) -> Result<bool> {
        let repo = &self.context.repo;
        let commit = repo.commit(entry.0)?;
        let Some(parent) = commit.parents.first() else { return Ok(false) };
        let changes = repo.diff(repo.tree_of(*parent)?, commit.tree)?;
        Ok(!changes.is_empty() && changes.iter().all(|change| shows(repo, files, change).unwrap_or(false)))
    }
}
