//! Reading what was fetched and is not joined yet, for callers that must not write.

use anyhow::Result;

use super::Remote;
use crate::store::names::claims_ref;
use crate::store::{Claim, Store};

impl Store<'_> {
    /// The remote decides between claims, so its record counts unless this clone has gone on from it.
    pub fn live_claims_as_fetched(&self, remote: Option<&Remote>, feature: &str) -> Result<Vec<Claim>> {
        let name = claims_ref(feature);
        let (ours, seen) = (self.repo.find_ref(&name)?, remote.map(|remote| remote.seen(&name)));
        let theirs = seen.map_or(Ok(None), |seen| self.repo.find_ref(&seen))?;
        let newest = match ours.zip(theirs) {
            Some((ours, theirs)) if self.repo.is_ancestor(theirs, ours)? => Some(ours),
            _ => theirs.or(ours),
        };
        Ok(self.claims_at(newest, &name)?.claims.into_iter().filter(|claim| self.is_live(claim)).collect())
    }
}
