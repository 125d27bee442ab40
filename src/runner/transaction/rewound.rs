//! An agent that resets, rebases, merges or switches branch leaves files that lack the branch's earlier work, or
//! hold other people's. Taken as they are, they would delete the one, with its tests, and claim the other.

use anyhow::Result;

use super::traces::shows;
use super::{Open, carry};
use crate::git::{Oid, Route, Snapshot};
use crate::runner::Session;
use crate::wording::first_of;

impl Session<'_> {
    /// Moves the agent's own changes back onto the files that its attempt began with.
    pub(super) fn replant(&self, open: &Open, now: Snapshot) -> Result<Snapshot> {
        let (repo, attempt, given) = (&self.context.repo, &open.attempt, open.before().head_tree);
        if open.is_answered() || attempt.carried.is_some() {
            return Ok(now);
        }
        let left = self.commits_left_behind(open, &now)?;
        let start = left.map_or(Ok(attempt.start.0), |tree| {
            carry(repo, &self.folder, given, tree, attempt.start.0).map(|merged| merged.tree)
        })?;
        // `git merge --abort` takes away all that merged cleanly, and HEAD stays where it is.
        let is_resolving = now.work != start && (attempt.merging.is_some() || !attempt.conflicts.is_empty());
        let ground = self.ground_of(open, now.head)?.or((is_resolving || left.is_some()).then_some(given));
        let Some(ground) = ground else { return Ok(now) };
        let files = repo.files(now.work);
        // A soft reset or a finished rebase has kept the earlier work, which is then not brought over twice.
        let mut still_there = Vec::new();
        for change in repo.diff(ground, start)? {
            let is_settled = attempt.conflicts.iter().any(|path| change.path == *path);
            if is_settled || files.leaf(&change.path)? == change.after || shows(repo, &files, &change)? {
                still_there.push(change);
            }
        }
        let work = carry(repo, &self.folder, repo.apply(ground, &still_there)?, now.work, start)?.tree;
        if work == now.work {
            return Ok(now);
        }
        let label = format!("{} as the agent left it", attempt.work);
        let saved = self.write(|transaction| self.save_work(transaction, open, &now, &label))?;
        let paths: Vec<String> = repo.diff(now.work, work)?.iter().map(|it| it.name().into_owned()).collect();
        self.runner.warn(format!(
            "a reset, a merge or the like during the step is taken back in {}. What the agent left is in {}",
            first_of(&paths, 8, ", "),
            saved.ref_name()
        ));
        self.return_with(open, &now, work)?;
        self.snapshot(Some(open.before()))
    }

    /// The tree of what the agent committed on the step's branch before it went elsewhere.
    fn commits_left_behind(&self, open: &Open, now: &Snapshot) -> Result<Option<Oid>> {
        let (repo, before) = (&self.context.repo, open.before());
        let branch = before.branch.as_ref().filter(|_| now.branch != before.branch);
        let Some(tip) = branch.map(|branch| repo.find_branch(branch)).transpose()?.flatten() else { return Ok(None) };
        let is_left = tip != before.head && repo.is_ancestor(before.head, tip)? && !repo.is_ancestor(tip, now.head)?;
        is_left.then(|| repo.tree_of(tip)).transpose()
    }

    /// The tree that the agent built on, if it did not simply go on from the commit that it was given.
    fn ground_of(&self, open: &Open, head: Oid) -> Result<Option<Oid>> {
        let (repo, attempt, given) = (&self.context.repo, &open.attempt, open.before().head);
        let merging = self.checkout().merge_head().filter(|_| attempt.merging.is_none());
        if head == given && merging.is_none() {
            return Ok(None);
        }
        let base = self.context.base_tip()?;
        let foot = match (repo.is_ancestor(given, head)?, self.checkout().route_since(given)) {
            (true, _) | (_, Route::Committed) => given,
            (_, Route::From(other)) if !repo.is_ancestor(other, base)? => other,
            _ => repo.merge_base(given, head)?.unwrap_or(given),
        };
        // Without the merge behind them, the base branch's changes would pass for the feature's, and land again.
        let gained = repo.merge_base(merging.unwrap_or(head), base)?.filter(|_| attempt.merging.is_none());
        match gained {
            Some(gained) if !repo.is_ancestor(gained, foot)? && !repo.is_ancestor(gained, given)? => {
                let merged = repo.merge_commits(foot, gained)?;
                let changes = repo.diff(repo.tree_of(foot)?, merged.tree)?;
                repo.revert(merged.tree, changes.iter().filter(|it| merged.conflicts.contains(&it.path))).map(Some)
            }
            _ => (foot != given).then(|| repo.tree_of(foot)).transpose(),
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
