//! `next --claim`, `claim`, `done` and `release`: the step transaction in two halves, for an agent
//! that drives itself.

mod done;
mod release;
mod take;
mod task;

use anyhow::Result;

pub use done::{Done, done};
pub(super) use release::give_up;
pub use release::{release, release_by_force};
pub use take::{Claimed, claim, next_claim};
pub(super) use take::{SELF_DRIVEN, prompt_for};

use super::{every_claim, here};
use crate::catalog::Catalog;
use crate::fail;
use crate::git::Worktree;
use crate::store::Claim;

/// The claim that `done` or `release` is about, with its feature.
fn find_claim(
    catalog: &Catalog,
    id: Option<&str>,
    feature: Option<&str>,
    task: Option<&str>,
) -> Result<Option<(String, Claim)>> {
    let store = catalog.context.store();
    let feature = feature.map(|wanted| catalog.find(wanted)).transpose()?;
    let mut claims = store.claims_of(here(catalog)?)?;
    if let Some(id) = id {
        if !claims.iter().any(|(_, claim)| claim.id == id) {
            claims = every_claim(catalog.context)?;
        }
        claims.retain(|(_, claim)| claim.id == id);
    }
    claims.retain(|(held, _)| feature.as_ref().is_none_or(|folder| folder.id == *held));
    if let Some(task) = task {
        let id = task.split_once('#').map_or(task, |(id, _)| id);
        claims.retain(|(_, claim)| claim.task.as_ref().is_some_and(|held| held.id.eq_ignore_ascii_case(id)));
    }
    if claims.len() > 1 {
        let listed: Vec<String> = claims.iter().map(|(feature, claim)| format!("{} ({feature})", claim.id)).collect();
        fail!(
            AmbiguousClaim,
            format!("this worktree holds several claims: {}", listed.join(", ")),
            "Name one with --claim ID."
        );
    }
    Ok(claims.pop())
}

/// The worktree that a claim belongs to.
fn worktree_of<'a>(catalog: &'a Catalog, feature: &str, claim: &Claim) -> Result<&'a Worktree> {
    let is_local = claim.holder.clone == catalog.context.store().clone_id();
    let own = catalog.worktrees.iter().find(|worktree| is_local && Some(worktree.id()) == claim.holder.worktree);
    own.ok_or_else(|| claim.refusal(feature).into())
}
