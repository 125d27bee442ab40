//! What a push carries. It names exact commits of features, claims, notes and features' branches, and
//! never a pattern, so nothing local can go along.

use anyhow::Result;

use super::{Lineage, Remote};
use crate::error::Failure;
use crate::git::{Oid, branch_ref};
use crate::store::names::{CLAIMS, FEATURES};
use crate::store::{Happened, State, Store, Transaction};

/// Refs that the remote takes together or not at all.
#[derive(Default)]
pub(super) struct Parcel {
    /// By their local names.
    pub refs: Vec<(String, Oid)>,
    /// The feature that it is about, if its events or claims are in it.
    pub feature: Option<String>,
    /// Where the feature's local branch was.
    pub shared_point: Option<Oid>,
    /// A run goes on with the feature and will push again, and no check on the forge reads its notes yet.
    pub is_mid_run: bool,
    /// Why the feature's branch is not in it.
    pub held_back: Option<Failure>,
}

impl Store<'_> {
    /// Why the branch at `tip` has to stay here, if it would publish commits that it only has from the base.
    fn why_held_back(&self, state: &State, branch: &str, tip: Oid, remote: &Remote) -> Result<Option<Failure>> {
        let Some((base, name)) = self.published_base(&remote.name, &remote.base)? else { return Ok(None) };
        let (repo, folder) = (self.repo, state.path.as_deref().unwrap_or_default());
        let lineage = Lineage { repo, branch, folder, base, base_name: &name };
        let (local, out) = (repo.find_branch(&remote.base)?, repo.find_ref(&remote.seen(&branch_ref(branch)))?);
        let fork = local.map_or(Ok(None), |local| repo.merge_base(local, tip))?;
        let start = state.base.map(|id| id.0).filter(|start| repo.is_ancestor(*start, tip).unwrap_or(false));
        for commit in fork.into_iter().chain(start) {
            let mut commits = lineage.foreign_commits(commit, out)?;
            // What has landed here went out before, on its own branch.
            commits.retain(|commit| !self.is_landing(*commit).unwrap_or(false));
            if commits.is_empty() {
                continue;
            }
            let was_published = repo.former_tips(&format!("refs/remotes/{name}")).contains(&commit);
            return Ok(Some(match Some(commit) == fork && !was_published {
                true => lineage.unpushed(&remote.base, commit, &commits)?,
                false => lineage.rewritten(commit, &lineage.brought_back(commit, tip)?)?,
            }));
        }
        Ok(None)
    }

    /// Adds the feature's branch to `parcel`.
    pub(super) fn pack_branch(&self, state: &State, branch: &str, remote: &Remote, parcel: &mut Parcel) -> Result<()> {
        let is_void = self.void_work(&state.feature)?.is_some();
        let Some(ours) = self.settled_tip(branch)?.filter(|_| !is_void) else { return Ok(()) };
        let theirs = self.repo.find_ref(&remote.seen(&branch_ref(branch)))?;
        let combine =
            |theirs| self.combine_branch(state, &self.sides(&state.feature, branch, ours, theirs, remote)?, remote);
        let combined = theirs.map_or(Ok(ours), combine)?;
        if Some(combined) != theirs {
            parcel.held_back = self.why_held_back(state, branch, combined, remote)?;
            if parcel.held_back.is_some() {
                return Ok(());
            }
            parcel.refs.push((branch_ref(branch), combined));
        }
        (parcel.feature, parcel.shared_point) = (Some(state.feature.clone()), Some(ours));
        Ok(())
    }

    /// What happened from `seen` to `tip`.
    pub(super) fn happened_since(&self, seen: Option<Oid>, tip: Oid) -> Result<Vec<Happened>> {
        let links = match seen {
            Some(seen) => self.repo.commits_since(seen, tip)?.into_iter().map(|id| Ok(self.link(id)?.0)).collect(),
            None => self.chain(&[tip]).map(|chain| chain.links),
        };
        Ok(links?.into_iter().filter_map(|link| Some(link.event?.happened)).collect())
    }
}

impl Transaction<'_> {
    /// The ref's tip and the remote's, unless they are the same.
    pub(super) fn unsent(&mut self, remote: &Remote, name: &str) -> Result<Option<(Oid, Option<Oid>)>> {
        let seen = self.get(&remote.seen(name))?;
        Ok(self.get(name)?.filter(|tip| Some(*tip) != seen).map(|tip| (tip, seen)))
    }

    /// A feature's claims and events, with its branch if those tell of new commits.
    pub(super) fn parcel_of_feature(&mut self, remote: &Remote, key: &str) -> Result<Parcel> {
        let (store, repo, mut parcel) = (self.store, self.store.repo, Parcel::default());
        let (claims, events) = (format!("{CLAIMS}{key}"), format!("{FEATURES}{key}"));
        if let Some((tip, _)) = self.unsent(remote, &claims)? {
            let record = store.claims_at(Some(tip), &claims)?;
            parcel.is_mid_run = record.claims.iter().any(|claim| store.is_present(&claim.id));
            parcel.feature = Some(record.feature);
            parcel.refs.push((claims, tip));
        }
        let Some((tip, seen)) = self.unsent(remote, &events)? else { return Ok(parcel) };
        let state = store.recorded_at(Some(tip), &events)?.state;
        parcel.refs.push((events, tip));
        parcel.feature = Some(state.feature.clone());
        parcel.is_mid_run &= state.progress.pull.is_none() && state.progress.landed.is_none();

        let moves_branch = |it: &Happened| {
            matches!(it, Happened::StepPassed(_) | Happened::Restored { .. } | Happened::Continued { .. })
        };
        let Some(branch) = state.branch.as_ref().filter(|branch| **branch != remote.base) else { return Ok(parcel) };
        let landed = state.progress.landed.as_ref().and_then(|landing| landing.commit);
        let has_arrived = (landed.zip(self.get(&remote.seen(&branch_ref(&remote.base)))?))
            .map_or(Ok(false), |(commit, base)| repo.is_ancestor(commit.0, base))?;
        if !has_arrived && store.happened_since(seen, tip)?.iter().any(moves_branch) {
            store.pack_branch(&state, branch, remote, &mut parcel)?;
        }
        Ok(parcel)
    }
}
