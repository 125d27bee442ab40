//! An agent that resets, rebases or switches branch leaves files that lack the branch's earlier work. Taken as
//! they are, they would delete that work, and its tests with it.

use anyhow::Result;

use super::traces::shows;
use super::{Open, carry};
use crate::git::{Oid, Route, Snapshot};
use crate::runner::Session;
use crate::store::SavedKind;
use crate::wording::first_of;

impl Session<'_> {
    /// Moves the agent's own changes back onto the files that its attempt began with.
    pub(super) fn replant(&self, open: &Open, now: Snapshot) -> Result<Snapshot> {
        let (repo, start) = (&self.context.repo, open.attempt.start.0);
        let Some(ground) = self.ground_of(open, now.head)? else { return Ok(now) };
        let (ground, files) = (repo.tree_of(ground)?, repo.files(now.work));
        // A soft reset or a finished rebase has kept the earlier work, which is then not brought over twice.
        let mut still_there = Vec::new();
        for change in repo.diff(ground, start)? {
            if files.leaf(&change.path)? == change.after || shows(repo, &files, &change)? {
                still_there.push(change);
            }
        }
        let work = carry(repo, &self.folder, repo.apply(ground, &still_there)?, now.work, start)?.tree;
        if work == now.work {
            return Ok(now);
        }
        let label = format!("{} as the agent left it", open.attempt.work);
        let saved =
            self.write(|transaction| transaction.save(SavedKind::Attempt, &label, &self.worktree, &now, None, &[]))?;
        let paths: Vec<String> = repo.diff(now.work, work)?.iter().map(|it| it.name().into_owned()).collect();
        self.runner.warn(format!(
            "HEAD left the branch's earlier work behind, so that was put back in {}. What the agent left is in {}",
            first_of(&paths, 8, ", "),
            saved.ref_name()
        ));
        self.return_with(open, &now, work)?;
        self.snapshot(Some(open.before()))
    }

    /// The commit that the agent built on, if that does not follow from the one that it was given.
    fn ground_of(&self, open: &Open, head: Oid) -> Result<Option<Oid>> {
        let (repo, given) = (&self.context.repo, open.before().head);
        if open.is_answered() || open.attempt.carried.is_some() || head == given || repo.is_ancestor(given, head)? {
            return Ok(None);
        }
        match self.checkout().route_since(given) {
            Route::Committed => Ok(None),
            // What the base branch has gained may stay, but another branch's work is not this step's.
            Route::From(other) if !repo.is_ancestor(other, self.context.base_tip()?)? => Ok(Some(other)),
            Route::From(_) | Route::Unknown => repo.merge_base(given, head),
        }
    }

    /// The touched paths that are as they were before the branch's work, as after `git checkout BASE -- .`.
    pub(super) fn reverted(&self, open: &Open, now: &Snapshot, touched: &[String]) -> Result<Vec<String>> {
        let (repo, before) = (&self.context.repo, open.before());
        let Some(fork) = repo.merge_base(self.context.base_tip()?, before.head)? else { return Ok(Vec::new()) };
        let (files, mut paths) = (repo.files(now.work), Vec::new());
        for change in repo.diff(repo.tree_of(fork)?, before.head_tree)? {
            if touched.iter().any(|path| change.path == *path) && files.leaf(&change.path)? == change.before {
                paths.push(change.name().into_owned());
            }
        }
        Ok(paths)
    }
}
