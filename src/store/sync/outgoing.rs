//! What a push carries. It names exact commits of features, claims, notes and features' branches, and
//! never a pattern, so nothing local can go along.

use anyhow::Result;

use super::Remote;
use crate::git::{Oid, branch_ref};
use crate::store::names::{CLAIMS, FEATURES};
use crate::store::{Happened, Store, Transaction};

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
}

impl Store<'_> {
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
        if has_arrived
            || store.void_work(&state.feature)?.is_some()
            || !store.happened_since(seen, tip)?.iter().any(moves_branch)
        {
            return Ok(parcel);
        }
        let Some(ours) = store.settled_tip(branch)? else { return Ok(parcel) };
        let theirs = self.get(&remote.seen(&branch_ref(branch)))?;
        let combined = theirs.map_or(Ok(ours), |theirs| store.combine_branch(&state, branch, ours, theirs, remote))?;
        parcel.refs.extend((Some(combined) != theirs).then(|| (branch_ref(branch), combined)));
        parcel.shared_point = Some(ours);
        Ok(parcel)
    }
}
