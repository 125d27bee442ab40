//! A feature's branch here and on the remote.
//!
//! Nothing is forced, even after `undo` or a rebase: a commit on top of the remote's carries the
//! rewritten files instead. Telling a rewrite from a branch that is merely behind takes one fact,
//! the *shared point*, which is where the local branch was when it last agreed with the remote.

use anyhow::Result;
use serde::de::IgnoredAny;

use crate::error::{Code, Exit, Failure};
use crate::git::Oid;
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

    /// A commit that follows on from `theirs` and has what the local branch did since its shared point.
    pub fn combine_branch(&self, state: &State, branch: &str, ours: Oid, theirs: Oid, remote: &Remote) -> Result<Oid> {
        let (repo, shared, merge, remote) = (self.repo, self.shared_point(&state.feature)?, remote.merge, &remote.name);
        if repo.is_ancestor(theirs, ours)? {
            return Ok(ours);
        }
        let fork = match shared {
            Some(shared) if !repo.is_ancestor(shared, ours)? || !repo.is_ancestor(shared, theirs)? => Some(shared),
            _ => repo.merge_base(ours, theirs)?,
        };
        if fork == Some(ours) {
            return Ok(theirs);
        }
        let fork = fork.map_or(Ok(repo.empty_tree()), |fork| repo.tree_of(fork))?;
        let merged =
            merge(repo, state.path.as_deref().unwrap_or_default(), fork, repo.tree_of(ours)?, repo.tree_of(theirs)?)?;
        if let Some(path) = merged.conflicts.first() {
            let message = format!("{branch} and {remote}/{branch} both changed {path}");
            let theirs = shell_words::quote(&format!("{remote}/{branch}")).into_owned();
            let hint =
                format!("Run `git merge {theirs}` on that branch, settle and commit it, then `git speckit sync`.");
            return Err(Failure::new(Code::BranchDiverged, message, hint).exit(Exit::Blocked).into());
        }
        repo.commit_merge(merged.tree, &[theirs, ours], &format!("Merge {branch} with its copy on {remote}\n"))
    }
}

impl Transaction<'_> {
    pub fn set_shared_point(&mut self, feature: &str, commit: Option<Oid>) -> Result<()> {
        self.set(&local_ref(Local::Shared, feature), commit)
    }

    pub fn set_void_work(&mut self, feature: &str, commit: Option<Oid>) -> Result<()> {
        self.set(&local_ref(Local::Void, feature), commit)
    }
}
