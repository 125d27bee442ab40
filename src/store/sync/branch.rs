//! A feature's branch here and on the remote.
//!
//! Nothing is forced, even after `undo` or a rebase: a commit on top of the remote's carries the
//! rewritten files instead. If the remote's was rewritten, that commit has no other parent, so the old
//! history stays out. Telling a rewrite from a branch that is merely behind takes one fact, the
//! *shared point*, which is where the local branch was when it last agreed with the remote.

use anyhow::Result;
use serde::de::IgnoredAny;

use super::{Rewritten, Sides};
use crate::git::{Oid, branch_ref};
use crate::store::names::{Local, local_ref};
use crate::store::{Remote, State, Store, Transaction};

impl Store<'_> {
    pub fn shared_point(&self, feature: &str) -> Result<Option<Oid>> {
        self.repo.find_ref(&local_ref(Local::Shared, feature))
    }

    /// Every shared point, by the feature's key.
    pub fn shared_points(&self) -> Result<Vec<(String, Oid)>> {
        self.repo.list_refs(&Local::Shared.prefix())
    }

    /// The last commit that was made under a lost claim, until the branch has been taken off it.
    pub fn void_work(&self, feature: &str) -> Result<Option<Oid>> {
        self.repo.find_ref(&local_ref(Local::Void, feature))
    }

    /// The keys of the features that have such a commit.
    pub fn keys_with_void_work(&self) -> Result<Vec<String>> {
        Ok(self.repo.list_refs(&Local::Void.prefix())?.into_iter().map(|(key, _)| key).collect())
    }

    /// The branch's tip, without whatever a step that is under way has committed.
    pub fn settled_tip(&self, branch: &str) -> Result<Option<Oid>> {
        for worktree in self.repo.worktrees()?.iter().filter(|worktree| worktree.branch.as_deref() == Some(branch)) {
            if let Some((checkpoint, _)) = self.running::<IgnoredAny>(worktree)? {
                return Ok(Some(checkpoint.snapshot.head));
            }
        }
        self.repo.find_branch(branch)
    }

    /// The branch at `ours` beside its copy on the remote that state is shared through.
    pub fn sides<'a>(
        &self,
        feature: &str,
        branch: &'a str,
        ours: Oid,
        theirs: Oid,
        remote: &'a Remote,
    ) -> Result<Sides<'a>> {
        let sides = Sides { branch, remote: &remote.name, ours, theirs, shared: self.shared_point(feature)? };
        let is_only_ahead = sides.shared == Some(theirs) && self.repo.is_ancestor(theirs, ours)?;
        if is_only_ahead { Ok(sides) } else { sides.with_reflogs(self.repo) }
    }

    /// A commit that follows on from `theirs` and has what the local branch did since its shared point.
    pub fn combine_branch(&self, state: &State, sides: &Sides, remote: &Remote) -> Result<Oid> {
        let (repo, Sides { branch, ours, theirs, shared, .. }) = (self.repo, *sides);
        let rewritten = sides.rewritten(repo)?;
        let is_cut_there = matches!(rewritten, Rewritten::Theirs(_));
        if !is_cut_there && repo.is_ancestor(theirs, ours)? {
            return Ok(ours);
        }
        let fork = if rewritten == Rewritten::Neither { repo.merge_base(ours, theirs)? } else { shared };
        if fork == Some(ours) {
            return Ok(theirs);
        }
        let fork = fork.map_or(Ok(repo.empty_tree()), |fork| repo.tree_of(fork))?;
        let folder = state.path.as_deref().unwrap_or_default();
        let merged = (remote.merge)(repo, folder, fork, repo.tree_of(ours)?, repo.tree_of(theirs)?)?;
        if let Some(path) = merged.conflicts.first() {
            return Err(sides.conflict(repo, rewritten, &path.to_string()));
        }
        let remote = &remote.name;
        if !is_cut_there {
            repo.commit_merge(merged.tree, &[theirs, ours], &format!("Merge {branch} with its copy on {remote}\n"))
        } else if merged.tree == repo.tree_of(theirs)? {
            Ok(theirs)
        } else {
            repo.commit_merge(
                merged.tree,
                &[theirs],
                &format!("Carry {branch} over to its rewritten copy on {remote}\n"),
            )
        }
    }

    /// The feature's branch, if it was changed here and the remote has not had that change.
    pub(super) fn unsent_branch<'s>(&self, state: &'s State, remote: &Remote) -> Result<Option<&'s str>> {
        let (repo, is_open) = (self.repo, state.progress.landed.is_none());
        let Some(branch) = state.branch.as_deref().filter(|it| is_open && *it != remote.base) else { return Ok(None) };
        let shared = self.shared_point(&state.feature)?;
        if repo.find_branch(branch)?.is_none_or(|tip| Some(tip) == shared) {
            return Ok(None);
        }
        let Some(ours) = self.settled_tip(branch)?.filter(|tip| Some(*tip) != shared) else { return Ok(None) };
        let is_there = |name: &str| {
            repo.find_ref(&remote.seen(&branch_ref(name)))?.map_or(Ok(false), |tip| repo.is_ancestor(ours, tip))
        };
        let is_unsent = match shared {
            Some(shared) if !repo.is_ancestor(shared, ours)? => {
                repo.find_ref(&remote.seen(&branch_ref(branch)))? != Some(ours)
            }
            None if state.progress.last_commit.is_none() => false,
            _ => !is_there(branch)? && !is_there(&remote.base)?,
        };
        Ok(is_unsent.then_some(branch))
    }
}

impl Transaction<'_> {
    pub fn set_shared_point(&mut self, feature: &str, commit: Option<Oid>) -> Result<()> {
        self.set(&local_ref(Local::Shared, feature), commit)
    }

    /// For a push of the feature's branch that was no part of an exchange.
    pub fn note_pushed(&mut self, feature: &str, branch: &str, tip: Oid, remote: Option<&Remote>) -> Result<()> {
        remote.map_or(Ok(()), |remote| self.set(&remote.seen(&branch_ref(branch)), Some(tip)))?;
        self.set_shared_point(feature, Some(tip))
    }

    pub fn set_void_work(&mut self, feature: &str, commit: Option<Oid>) -> Result<()> {
        self.set(&local_ref(Local::Void, feature), commit)
    }
}
