//! Moving a feature's local branch, and its worktree, to where other clones have taken the feature.

use anyhow::Result;

use super::transaction::{Open, forget_details};
use super::{Notice, Observer, Runner, Session, sharing};
use crate::catalog::Context;
use crate::git::{Oid, Snapshot, Worktree, branch_ref};
use crate::store::{FEATURES, Remote, Rewritten, SavedKind, Sides, State, superseded_ref};

pub struct CatchUp<'a> {
    pub context: &'a Context,
    pub observer: &'a dyn Observer,
    pub remote: &'a Remote,
}

/// A feature's local branch.
struct Branch {
    name: String,
    tip: Oid,
    theirs: Option<Oid>,
    worktree: Option<Worktree>,
}

impl Runner<'_> {
    /// With sync on, gives the feature's new holder all the work that was accepted elsewhere.
    pub fn catch_up(&self, feature: &str) -> Result<()> {
        let Some(remote) = &sharing::remote(self.context)? else { return Ok(()) };
        CatchUp { context: self.context, observer: self.observer, remote }.before_work(feature)
    }
}

impl Session<'_> {
    /// The same between steps, as a step's push may have found the remote's branch changed. Returns
    /// whether the local one has moved.
    pub(super) fn keep_up(&self) -> Result<bool> {
        let (context, repo) = (self.context, &self.context.repo);
        let (Some(_), Some(branch)) = (sharing::remote(context)?, &self.worktree.branch) else { return Ok(false) };
        let theirs = context.remote_branch(branch)?;
        if theirs.is_none() || theirs == self.store().shared_point(self.id())? {
            return Ok(false);
        }
        let tip = repo.find_branch(branch)?;
        self.runner.catch_up(self.id())?;
        Ok(repo.find_branch(branch)? != tip)
    }
}

impl CatchUp<'_> {
    /// Moves the worktree's branch on top of the remote's, where one of the two was rewritten.
    pub(super) fn after_rewrite(
        &self,
        state: &State,
        sides: &Sides,
        worktree: &Worktree,
        is_shared: bool,
    ) -> Result<()> {
        let (name, theirs) = (sides.branch.to_owned(), Some(sides.theirs));
        let branch = Branch { name, tip: sides.ours, theirs, worktree: Some(worktree.clone()) };
        let combined = self.context.store().combine_branch(state, sides, self.remote)?;
        self.move_to(&state.feature, &branch, combined, theirs.filter(|_| is_shared))?;
        self.report_rewrite(&state.feature, sides)
    }

    /// Keeps the old history, which `undo` alone would hold only until the next step.
    fn report_rewrite(&self, feature: &str, sides: &Sides) -> Result<()> {
        if let Rewritten::Theirs(_) = sides.rewritten(&self.context.repo)? {
            let (Sides { branch, remote, ours, .. }, kept) = (*sides, superseded_ref(feature, sides.ours));
            self.context.store().write(|transaction| transaction.set(&kept, Some(ours)))?;
            let warning = format!("{remote}/{branch} was rewritten, and {branch} follows it; the old tip is in {kept}");
            self.observer.notice(Notice::Warning(warning));
        }
        Ok(())
    }

    fn before_work(&self, feature: &str) -> Result<()> {
        let (store, repo) = (self.context.store(), &self.context.repo);
        let state = store.recorded(feature)?.state;
        self.withdraw_void(&state)?;
        let Some(branch) = self.idle_branch(&state)?.filter(|_| state.progress.landed.is_none()) else {
            return Ok(());
        };
        let Some(theirs) = branch.theirs else { return Ok(()) };
        let sides = store.sides(feature, &branch.name, branch.tip, theirs, self.remote)?;
        let combined = store.combine_branch(&state, &sides, self.remote)?;
        if repo.tree_of(combined)? != repo.tree_of(branch.tip)?
            || matches!(sides.rewritten(repo)?, Rewritten::Theirs(_))
        {
            self.move_to(feature, &branch, combined, Some(theirs))?;
            self.report_rewrite(feature, &sides)?;
        } else if repo.is_ancestor(theirs, branch.tip)? {
            store.write(|transaction| transaction.set_shared_point(feature, Some(theirs)))?;
        }
        Ok(())
    }

    /// Takes every branch off the results that have become void.
    pub fn withdraw_all_void(&self) -> Result<()> {
        let keys = self.context.store().keys_with_void_work()?;
        keys.iter().try_for_each(|key| self.withdraw_void(&self.state_of(key)?))
    }

    /// Also fast-forwards the branches that this clone has worked on and that nobody is using.
    pub fn all(&self) -> Result<()> {
        self.withdraw_all_void()?;
        let (store, repo) = (self.context.store(), &self.context.repo);
        let fetched = repo.list_refs(&format!("refs/remotes/{}/", self.remote.name))?;
        let fetched: std::collections::HashSet<Oid> = fetched.into_iter().map(|(_, tip)| tip).collect();
        let mut finished = Vec::new();
        let base = self.context.base_tip()?;
        for (key, shared) in store.shared_points()? {
            // A branch with no commit of its own shares its tip with others, which may not have moved.
            if fetched.contains(&shared) && !repo.is_ancestor(shared, base)? {
                continue;
            }
            let state = self.state_of(&key)?;
            if state.progress.landed.is_some() {
                finished.push(state.feature);
            } else if let Some(branch) = self.idle_branch(&state)?.filter(|branch| branch.tip == shared)
                && let Some(theirs) = branch.theirs
                && repo.is_ancestor(shared, theirs)?
                && repo.tree_of(theirs)? != repo.tree_of(shared)?
                && !store.live_claims(&state.feature)?.iter().any(|claim| claim.holder.clone == store.clone_id())
                && branch.worktree.as_ref().map_or(Ok(true), |worktree| self.is_untouched(worktree, theirs))?
            {
                self.move_to(&state.feature, &branch, theirs, Some(theirs))?;
            }
        }
        store.write(|transaction| finished.iter().try_for_each(|feature| transaction.set_shared_point(feature, None)))
    }

    fn state_of(&self, key: &str) -> Result<State> {
        let name = format!("{FEATURES}{key}");
        Ok(self.context.store().recorded_at(self.context.repo.find_ref(&name)?, &name)?.state)
    }

    /// Files that are as in `target` already are no edits: a move there that was killed leaves them.
    fn is_untouched(&self, worktree: &Worktree, target: Oid) -> Result<bool> {
        let (repo, checkout) = (&self.context.repo, self.context.repo.checkout(worktree));
        let (now, target) = (checkout.snapshot(self.context.scope(None), None)?, repo.files(repo.tree_of(target)?));
        for change in repo.diff(now.head_tree, now.work)?.into_iter().chain(repo.diff(now.head_tree, now.index)?) {
            if target.leaf(&change.path)? != change.after {
                return Ok(false);
            }
        }
        Ok(checkout.operation().is_none())
    }

    /// None while another process is working on it.
    fn idle_branch(&self, state: &State) -> Result<Option<Branch>> {
        let (store, repo) = (self.context.store(), &self.context.repo);
        let Some(name) = state.branch.clone().filter(|name| *name != self.context.base) else { return Ok(None) };
        let Some(tip) = store.settled_tip(&name)? else { return Ok(None) };
        let worktrees = repo.worktrees()?;
        if worktrees.iter().any(|worktree| repo.checkout(worktree).is_rebasing(&name)) {
            return Ok(None);
        }
        let worktree = worktrees.into_iter().find(|it| it.branch.as_ref() == Some(&name) && it.is_valid());
        if let Some(open) = worktree.as_ref().map(|it| Open::find(self.context, it)).transpose()?.flatten() {
            let (claim, live) = (&open.attempt.claim, store.live_claims(&open.attempt.feature)?);
            if store.is_present(claim) || live.iter().any(|live| live.id == *claim) {
                return Ok(None);
            }
        }
        let theirs = repo.find_ref(&format!("refs/remotes/{}/{name}", self.remote.name))?;
        Ok(Some(Branch { name, tip, theirs, worktree }))
    }

    fn withdraw_void(&self, state: &State) -> Result<()> {
        let (store, repo, feature) = (self.context.store(), &self.context.repo, &state.feature);
        let Some(void) = store.void_work(feature)? else { return Ok(()) };
        let mut kept = void;
        match self.idle_branch(state)? {
            Some(branch) => {
                let base = self.context.base_tip()?;
                let target = branch.theirs.or(repo.merge_base(base, branch.tip)?).unwrap_or(base);
                if repo.is_ancestor(void, branch.tip)? {
                    kept = branch.tip;
                }
                self.move_to(feature, &branch, target, Some(target))?;
            }
            None if state.branch.as_ref().map_or(Ok(None), |name| repo.find_branch(name))?.is_some() => return Ok(()),
            None => {}
        }
        let name = superseded_ref(feature, kept);
        store.write(|transaction| {
            transaction.set(&name, Some(kept))?;
            transaction.set_void_work(feature, None)
        })?;
        self.observer.notice(Notice::Warning(format!(
            "the claim on {feature} was taken over, so the steps that were not synced are void; their work is in {name}"
        )));
        Ok(())
    }

    /// Saves what is there first. A step that was left open ends, and the user's own edits stay.
    fn move_to(&self, feature: &str, branch: &Branch, target: Oid, shared: Option<Oid>) -> Result<()> {
        let (store, repo, name) = (self.context.store(), &self.context.repo, branch_ref(&branch.name));
        let Some(worktree) = &branch.worktree else {
            return store.write(|transaction| {
                if !repo.is_ancestor(branch.tip, target)? {
                    transaction.set(&superseded_ref(feature, branch.tip), Some(branch.tip))?;
                }
                transaction.set(&name, Some(target))?;
                shared.map_or(Ok(()), |_| transaction.set_shared_point(feature, shared))
            });
        };
        let (checkout, open) = (repo.checkout(worktree), Open::find(self.context, worktree)?);
        match &open {
            Some(open) => {
                crate::process::end_marked(&open.attempt.claim);
                checkout.clear_stale_locks();
            }
            None => checkout.require_no_operation()?,
        }
        let before = open.as_ref().map(|open| &open.checkpoint.snapshot);
        let now = checkout.snapshot(self.context.scope(None), before)?;
        let saved = store.write(|transaction| {
            let label = format!("before catching up with {}", self.remote.name);
            let saved = transaction.save(SavedKind::Backup, &label, worktree, &now, None, &[])?;
            transaction.set_undo_point(worktree, &saved).map(|()| saved)
        })?;

        let (before, tree) = (before.unwrap_or(&now), repo.tree_of(target)?);
        // Where the two sides conflict, `onto` wins.
        let carry = |from: Oid, to: Oid, onto: Oid| {
            let merged = repo.merge_trees(from, onto, to)?;
            let changes = repo.diff(onto, merged.tree)?;
            anyhow::Ok((
                repo.apply(onto, changes.iter().filter(|it| !merged.conflicts.contains(&it.path)))?,
                merged.conflicts,
            ))
        };
        let users = match store.kept(worktree, feature)? {
            Some(kept) => carry(kept.work, kept.baseline, before.work)?.0,
            None => before.work,
        };
        let (work, mut replaced) = carry(before.head_tree, users, tree)?;
        let index = carry(before.head_tree, before.index, tree)?.0;
        let mut moved = Snapshot { head: target, head_tree: tree, index, work, ..before.clone() };
        forget_details(repo, &mut moved, &repo.diff(before.work, work)?)?;
        replaced.extend(checkout.restore(&now, &moved)?);
        let runner = super::Runner::new(self.context, self.observer, super::Options::default());
        super::workspace::follow_submodules(&runner, worktree, now.head_tree, tree, &crate::store::new_id())?;
        store.write(|transaction| {
            transaction.clear_running(worktree)?;
            transaction.set_kept(worktree, feature, None)?;
            shared.map_or(Ok(()), |_| transaction.set_shared_point(feature, shared))
        })?;
        if open.is_some() || !replaced.is_empty() {
            self.observer.notice(Notice::Warning(format!(
                "{} now follows {}; the uncommitted work that was in {} is in {}",
                branch.name,
                self.remote.name,
                worktree.path.display(),
                saved.ref_name()
            )));
        }
        Ok(())
    }
}
