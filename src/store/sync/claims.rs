//! Taking in the remote's claims. The remote's record always wins: what this clone changed meanwhile
//! is done again on top of it where it still can be, so the next push is a compare-and-swap once more.

use anyhow::{Result, ensure};

use super::events::is_inside;
use crate::git::Oid;
use crate::store::names::CLAIMS;
use crate::store::{Claim, Claims, Store, Transaction, key};

impl Store<'_> {
    pub(super) fn check_claims(&self, wanted: &str, tip: Oid, name: &str) -> Result<Claims> {
        let record = self.claims_at(Some(tip), name)?;
        ensure!(key(&record.feature) == wanted && is_inside(&record.feature), "it holds another feature's claims");
        let is_id = |id: &str| (1..=64).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
        ensure!(record.claims.iter().all(|claim| is_id(&claim.id)), "a claim has no valid id");
        Ok(record)
    }
}

/// `theirs` with the changes from `base` to `ours`, except those to claims that it changed itself.
fn replay(base: &Claims, ours: &Claims, theirs: &Claims) -> Claims {
    let find = |record: &Claims, id: &str| record.claims.iter().find(|claim| claim.id == id).cloned();
    let mut claims: Vec<Claim> = (theirs.claims.iter())
        .filter_map(|claim| if base.claims.contains(claim) { find(ours, &claim.id) } else { Some(claim.clone()) })
        .collect();
    // Made while nothing was shared.
    for new in ours.claims.iter().filter(|claim| find(base, &claim.id).is_none()) {
        if !claims.iter().any(|held| held.excludes(new.task.as_ref().map(|task| task.key.as_str()))) {
            claims.push(new.clone());
        }
    }
    let swept = ours.swept.max(theirs.swept);
    if swept != base.swept {
        claims.retain(|claim| Some(claim.expires) > swept);
    }
    Claims { feature: theirs.feature.clone(), fence: ours.fence.max(theirs.fence), claims, swept }
}

impl Transaction<'_> {
    pub(super) fn join_claims(&mut self, key: &str, tip: Oid, theirs: &Claims) -> Result<()> {
        let (store, name) = (self.store, format!("{CLAIMS}{key}"));
        let own_tip = self.get(&name)?;
        let fork = own_tip.map(|own| store.repo.merge_base(own, tip)).transpose()?.flatten();
        let replayed = replay(&store.claims_at(fork, &name)?, &store.claims_at(own_tip, &name)?, theirs);
        self.point_claims(theirs, tip)?;
        if replayed != *theirs {
            self.put_claims(&replayed, "brought up to date")?;
        }
        Ok(())
    }
}
