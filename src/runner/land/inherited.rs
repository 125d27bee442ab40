//! Only the feature's own changes land: none that the base has dropped, and none that it has not published.

use std::collections::HashSet;

use anyhow::Result;

use crate::error::Failure;
use crate::git::Oid;
use crate::runner::Session;
use crate::store::Lineage;
use crate::workflow::Feature;

/// Where the landing takes the branch.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Bound {
    LocalBase,
    RemoteBase,
    /// Its commits go out too, and not only their files. `out` is what nothing is gained by holding back.
    PullRequest {
        out: Option<Oid>,
    },
}

impl Session<'_> {
    /// Stops unless all that the branch adds to `base`, which `name` describes, is its own.
    pub(super) fn require_own_work(&self, feature: &Feature, base: Oid, name: &str, bound: Bound) -> Result<()> {
        let branch = self.worktree.branch.as_deref().unwrap_or_default();
        let lineage = Lineage { repo: &self.context.repo, branch, folder: &self.folder.path, base, base_name: name };
        match self.inherited(feature, &lineage, bound)? {
            Some(Failure { code, message, hint, .. }) => Err(self.wait(feature, code, message, hint)),
            None => Ok(()),
        }
    }

    fn inherited(&self, feature: &Feature, lineage: &Lineage, bound: Bound) -> Result<Option<Failure>> {
        let (context, repo, tip) = (self.context, &self.context.repo, self.checkout().head_commit()?);
        let added: HashSet<Oid> = repo.commits_since(lineage.base, tip)?.into_iter().collect();
        let is_in = |commit: Oid, branch: Option<Oid>| branch.map_or(Ok(false), |tip| repo.is_ancestor(commit, tip));
        let local = repo.find_branch(&context.base)?;
        let out = if let Bound::PullRequest { out } = bound { out } else { None };

        let withdrawn = repo.former_tips(&format!("refs/remotes/{}", lineage.base_name));
        let start = feature.state.base.map(|id| id.0);
        for fork in withdrawn.iter().copied().chain(start).filter(|commit| added.contains(commit)) {
            let was_published = withdrawn.contains(&fork);
            if !was_published && (is_in(fork, local)? || is_in(fork, context.remote_branch(&context.base)?)?) {
                continue;
            }
            let files = lineage.brought_back(fork, tip)?;
            let shows_history = was_published && matches!(bound, Bound::PullRequest { .. }) && !is_in(fork, out)?;
            let is_unrelated = repo.merge_base(lineage.base, tip)?.is_none();
            if (!files.is_empty() || shows_history || is_unrelated) && !(is_unrelated && repo.is_shallow()) {
                return lineage.rewritten(fork, &files).map(Some);
            }
        }

        let local = local.filter(|_| bound != Bound::LocalBase);
        let Some(fork) = local.map_or(Ok(None), |local| repo.merge_base(local, tip))? else { return Ok(None) };
        let mut commits = lineage.foreign_commits(fork, out)?;
        // A local base that is only out of date has nothing unpushed.
        for old in withdrawn.iter().filter(|old| added.contains(*old)) {
            commits.retain(|commit| !repo.is_ancestor(*commit, *old).unwrap_or(false));
        }
        (!commits.is_empty()).then(|| lineage.unpushed(&context.base, fork, &commits)).transpose()
    }
}
