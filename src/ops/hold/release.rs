//! `release`: giving work back.

use anyhow::Result;

use super::{find_claim, worktree_of};
use crate::catalog::Context;
use crate::error::{Code, Failure};
use crate::ops::{Acknowledgement, named_task};
use crate::runner::transaction::{Answer, Open, Refusal, step_lock};
use crate::runner::{Held, Observer, Options, Runner, Session, sharing};
use crate::store::{Cause, Claim};

pub fn release(
    context: &Context,
    observer: &dyn Observer,
    id: Option<&str>,
    feature: Option<&str>,
    task: Option<&str>,
) -> Result<Acknowledgement> {
    sharing::refresh(context)?;
    let catalog = context.catalog()?;
    let Some((feature, claim)) = find_claim(&catalog, id, feature, task)? else {
        if let Some(id) = id {
            return Err(Claim::superseded(format!("claim {id} was released or taken over")).into());
        }
        let loaded = catalog.select_one(feature)?;
        let key = named_task(&loaded.feature, task)?.map(|task| task.key);
        let feature = loaded.feature.id();
        return match context.store().live_claims(feature)?.iter().find(|claim| claim.excludes(key.as_deref())) {
            Some(claim) => Err(claim.refusal(feature).into()),
            None => Ok(Acknowledgement {
                feature: feature.to_owned(),
                message: "it was not claimed".to_owned(),
                next: None,
            }),
        };
    };
    give_up(context, observer, &feature, claim)?;
    Ok(released(feature))
}

/// Also ends the claims of other clones, such as one whose machine is gone or has a wrong clock.
pub fn release_by_force(
    context: &Context,
    observer: &dyn Observer,
    feature: Option<&str>,
    task: Option<&str>,
) -> Result<Acknowledgement> {
    match release(context, observer, None, feature, task) {
        Err(error) if Failure::is(&error, Code::ClaimHeld) => {}
        other => return other,
    }
    let feature = context.catalog()?.select_one(feature)?.feature;
    let task = named_task(&feature, task)?;
    Held::seize(context, feature.id(), task)?.release()?;
    Ok(released(feature.folder.id))
}

fn released(feature: String) -> Acknowledgement {
    Acknowledgement { feature, message: "released".to_owned(), next: Some("git speckit next --claim".to_owned()) }
}

/// Ends a worktree's claim. Unfinished work stays for the next holder, without its ticks.
pub fn give_up(context: &Context, observer: &dyn Observer, feature: &str, claim: Claim) -> Result<()> {
    let (catalog, runner) = (context.catalog()?, Runner::new(context, observer, Options::default()));
    let is_abandoned = claim.holder.worktree.is_some() && claim.holder.clone == context.store().clone_id();
    let worktree = match worktree_of(&catalog, feature, &claim) {
        Ok(worktree) => worktree,
        Err(_) if is_abandoned => return Held::resume(context, feature, claim)?.release(),
        Err(held) => return Err(held),
    };
    let session =
        Session::within(&runner, &catalog.find(feature)?, worktree.clone(), Held::resume(context, feature, claim)?);
    let _alone = context.store().lock(&step_lock(worktree))?;
    if let Some(mut open) = Open::find(context, worktree)?.filter(|open| open.attempt.claim == session.held.claim.id) {
        session.oversee_late(&mut open)?;
        session.set_back(&open, Refusal::new(Cause::Outside, "it was released"), &Answer::default(), true)?;
    }
    session.held.release()
}
