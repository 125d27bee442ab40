//! Moving the local base branch to what has landed, around the user's changes in its checkout.

use anyhow::Result;

use crate::error::Code;
use crate::fail;
use crate::git::{Change, Leaf, Oid, Worktree, branch_ref};
use crate::runner::transaction::forget_details;
use crate::runner::{Session, workspace};
use crate::store::SavedKind;
use crate::workflow::Feature;

/// The label of what is saved before the base branch moves.
pub fn before_landing(feature: &str) -> String {
    format!("before landing {feature}")
}

impl Session<'_> {
    /// After a landing on the remote, brings the local base along where that is a fast-forward.
    pub(super) fn follow(&self, feature: &Feature, fetch: impl FnOnce() -> Result<Option<Oid>>) {
        let follow = || {
            let (fetched, known) = (fetch()?, self.context.base_tip()?);
            let is_ahead = |tip: &Oid| self.context.repo.is_ancestor(known, *tip).unwrap_or(false);
            if fetched.is_some_and(|tip| !is_ahead(&tip) && !self.context.repo.is_ancestor(tip, known).unwrap_or(true))
            {
                anyhow::bail!(
                    "it has commits that the remote's lacks. Run `git pull --rebase` there, and keep the remote's \
                     version of files that have landed"
                );
            }
            self.advance_base(feature, fetched.filter(is_ahead).unwrap_or(known))
        };
        if let Err(error) = follow() {
            self.runner.warn(format!("the local {} was not brought up to date: {error:#}", self.context.base));
        }
    }

    /// Fast-forwards the local base branch, and its checkout if it has one.
    pub(super) fn advance_base(&self, feature: &Feature, commit: Oid) -> Result<()> {
        let (repo, name) = (&self.context.repo, branch_ref(&self.context.base));
        let old = repo.find_ref(&name)?;
        if old == Some(commit) {
            return Ok(());
        }
        if let Some(checkout) = self.context.catalog()?.base_checkout() {
            return self.advance_checkout(feature, checkout, commit);
        }

        let now = self.snapshot(None)?;
        self.write(|transaction| {
            if old.map_or(Ok(false), |old| repo.is_ancestor(old, commit).map(|is| !is))?
                || transaction.get(&name)? != old
            {
                fail!(BaseMoving, format!("{} moved during the landing", self.context.base), "Run again.");
            }
            let label = before_landing(self.id());
            let saved = transaction.save(
                SavedKind::Backup,
                &label,
                &self.worktree,
                &now,
                Some(self.id()),
                std::slice::from_ref(&name),
            )?;
            transaction.set_undo_point(&self.worktree, &saved)?;
            transaction.set(&name, Some(commit))
        })
    }

    /// Whether an earlier landing, which began with the files `then`, broke off while git wrote this one,
    /// as on a full disk. What is there is then the start of the new version, and nothing of the user's.
    fn is_half_written(&self, change: &Change, on_disk: Option<Leaf>, then: Oid) -> Result<bool> {
        let repo = &self.context.repo;
        let content = |leaf: Option<Leaf>| {
            leaf.filter(|leaf| leaf.kind.is_file()).map_or(Ok(Vec::new()), |leaf| repo.blob(leaf.id))
        };
        Ok(repo.files(then).leaf(&change.path)? != on_disk && content(change.after)?.starts_with(&content(on_disk)?))
    }

    fn advance_checkout(&self, feature: &Feature, worktree: &Worktree, commit: Oid) -> Result<()> {
        let (repo, checkout) = (&self.context.repo, self.context.repo.checkout(worktree));
        checkout.require_no_operation()?;
        let before = checkout.snapshot(self.context.scope(None), None)?;
        let incoming = repo.diff(before.head_tree, repo.tree_of(commit)?)?;
        let (files, index) = (repo.files(before.work), repo.files(before.index));
        // The feature's files that were never committed here arrive with it. They become its
        // version first: any other, left by a kill, would be taken for an edit of the user's.
        let (mut inputs, mut in_the_way) = (Vec::new(), Vec::new());
        let label = before_landing(self.id());
        let earlier =
            self.store().undo_point(worktree)?.filter(|it| it.about.label == label && it.snapshot.head == before.head);
        let mut was_cut_short = false;
        for change in incoming {
            let (on_disk, staged) = (files.leaf(&change.path)?, index.leaf(&change.path)?);
            if on_disk == change.before && staged == change.before {
                continue;
            } else if on_disk == change.after || workspace::is_imported(self, &change.path, on_disk)? {
                inputs.push(change);
            } else if let Some(earlier) = &earlier
                && self.is_half_written(&change, on_disk, earlier.snapshot.work)?
            {
                was_cut_short = true;
                inputs.push(change);
            } else {
                in_the_way.push(change.name().into_owned());
            }
        }
        if !in_the_way.is_empty() {
            // The reason is recorded and shared, so the machine's own path is only in the hint.
            let (files, base) = (in_the_way.join(", "), &self.context.base);
            let reason =
                format!("landing would overwrite your uncommitted changes to {files} in the checkout of {base}");
            let hint =
                format!("Nothing was changed. Commit or move them in {}, then run again.", worktree.path.display());
            return Err(self.wait(feature, Code::CheckoutInTheWay, reason, hint));
        }
        self.write(|transaction| {
            let saved = transaction.save(SavedKind::Backup, &label, worktree, &before, Some(self.id()), &[])?;
            if was_cut_short { Ok(()) } else { transaction.set_undo_point(worktree, &saved) }
        })?;
        let mut cleared = before.clone();
        if !inputs.is_empty() {
            (cleared.work, cleared.index) = (repo.apply(before.work, &inputs)?, repo.apply(before.index, &inputs)?);
            forget_details(repo, &mut cleared, &inputs)?;
            checkout.restore(&before, &cleared)?;
            checkout.refresh_index()?;
        }
        checkout.fast_forward(commit).inspect_err(|_| {
            if checkout.head_commit().is_ok_and(|head| head == before.head) {
                // The backup holds the same, should this fail too.
                let _ = checkout.restore(&cleared, &before);
            }
        })
    }
}
