//! Committing a proven tree with `git commit`, around whatever the user has staged and whatever the
//! agent has done to HEAD.

use anyhow::Result;
use bstr::ByteSlice;

use super::Open;
use crate::git::{CommitOutcome, Oid, Snapshot, is_under};
use crate::runner::Session;

impl Session<'_> {
    pub(super) fn commit(
        &self,
        open: &Open,
        now: &Snapshot,
        baseline: Oid,
        tree: Oid,
        message: &str,
    ) -> Result<CommitOutcome> {
        let (repo, checkout, before) = (&self.context.repo, self.checkout(), open.before());
        let parent = if self.keeps_agents_commits(open, now, baseline, tree)? { now.head } else { before.head };
        if now.head != parent {
            let label = format!("the agent's own commits in {}", open.attempt.work);
            let saved = self.write(|transaction| self.save_work(transaction, open, now, &label))?;
            self.runner.note(format!(
                "The step's own commit replaces those made during it, which are in {}",
                saved.ref_name()
            ));
        }
        if open.attempt.merging.is_none() || checkout.operation() != Some("merge") {
            checkout.quit_operation()?;
        }
        checkout.set_head(before.branch.as_deref(), parent)?;

        let mut entries =
            repo.diff(now.index, tree)?.into_iter().map(|change| (change.path, change.after)).collect::<Vec<_>>();
        let files = repo.files(tree);
        for path in now.extras.conflicted.iter().map(|path| path.as_bstr()) {
            entries.extend([(path.to_owned(), None), (path.to_owned(), files.leaf(path)?)]);
        }
        checkout.stage(entries.iter().map(|(path, leaf)| (path.as_bstr(), *leaf)))?;
        let merging = open.attempt.merging.map(|id| id.0).filter(|_| parent == before.head);
        let outcome = match merging {
            None if repo.tree_of(parent)? == tree => Ok(CommitOutcome::Made(parent)),
            _ => checkout.commit(message, merging, self.hook_limits()),
        };
        let committed = if let Ok(CommitOutcome::Made(commit)) = &outcome { repo.tree_of(*commit)? } else { tree };
        self.stage_users_changes(before, committed)?;
        outcome
    }

    /// Runs `wait`, which waits for the disk. In the usual case, where the worktree holds only the
    /// step's work, that is staged in the same time, and the commit finds little or nothing to stage.
    pub(super) fn staging_meanwhile(
        &self,
        open: &Open,
        now: &mut Snapshot,
        wait: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let (repo, attempt, before) = (&self.context.repo, &open.attempt, open.before());
        let is_alone = attempt.merging.is_none() && attempt.joins.is_none() && attempt.work.lane.is_empty();
        let is_as_it_began = now.head == before.head && now.index == before.index && now.extras.conflicted.is_empty();
        if !(is_alone && is_as_it_began && before.is_clean()) {
            return wait();
        }
        let tree = self.candidate(before, attempt.baseline.0, now.work, None)?.tree;
        let (changes, own_repo, worktree) = (repo.diff(now.index, tree)?, repo.clone(), &self.worktree);
        let stage = move || own_repo.checkout(worktree).stage(changes.iter().map(|it| (it.path.as_bstr(), it.after)));
        std::thread::scope(|scope| {
            let staging = scope.spawn(stage);
            wait().and(staging.join().expect("staging does not panic"))
        })?;
        now.index = tree;
        Ok(())
    }

    /// Whether the commits that the agent made can stay: they follow on from the start, and hold
    /// nothing that the step's own commit would not.
    fn keeps_agents_commits(&self, open: &Open, now: &Snapshot, baseline: Oid, tree: Oid) -> Result<bool> {
        let (repo, before) = (&self.context.repo, open.before());
        if open.attempt.joins.is_some() {
            return self.has_joined(open, now.head);
        }
        if now.head == before.head || !repo.is_ancestor(before.head, now.head)? {
            return Ok(false);
        }
        if let Some(merging) = open.attempt.merging {
            return Ok(now.head_tree == tree && repo.commit(now.head)?.parents == [before.head, merging.0]);
        }
        if now.head_tree == tree && repo.commit(now.head)?.parents == [before.head] {
            return Ok(true);
        }
        let (own, users) = (repo.diff(before.head_tree, tree)?, repo.diff(before.head_tree, baseline)?);
        let has = |changes: &[crate::git::Change], path: &bstr::BString| {
            changes.binary_search_by(|change| change.path.cmp(path)).is_ok()
        };
        for commit in repo.commits_since(before.head, now.head)? {
            let changes = repo.diff(before.head_tree, repo.tree_of(commit)?)?;
            if changes.iter().any(|change| !has(&own, &change.path) || has(&users, &change.path)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Stages again what the user had staged, on top of the new commit.
    fn stage_users_changes(&self, before: &Snapshot, committed: Oid) -> Result<()> {
        let repo = &self.context.repo;
        let staged = repo.diff(before.head_tree, before.index)?;
        let users =
            repo.apply(before.head_tree, staged.iter().filter(|change| !is_under(&change.path, &self.folder.path)))?;
        let merged = repo.merge_trees(before.head_tree, committed, users)?;
        let changes = repo.diff(committed, merged.tree)?;
        let clean = changes.iter().filter(|change| !merged.conflicts.contains(&change.path));
        self.checkout().stage(clean.map(|change| (change.path.as_bstr(), change.after)))
    }
}
