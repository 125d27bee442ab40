//! What `--fix` does by itself. Each chore checks again what it relies on, and one that fails is
//! reported and never forced.

use anyhow::{Context as _, Result};
use schemars::JsonSchema;
use serde::Serialize;

use crate::catalog::Context;
use crate::error::Failure;
use crate::fail;
use crate::ops::survey::{Look, Survey};
use crate::ops::{shown, worktree};
use crate::runner::{Held, note_merged};
use crate::store::{Claim, Fix, Happened, SavedKind, new_id};
use crate::workflow::board::{Place, Verdict};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Action {
    pub action: &'static str,
    /// The worktree's, or none for a claim that has no worktree here.
    pub path: Option<String>,
    /// What was done, or else why it is due.
    pub detail: String,
    pub ok: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
}

impl Action {
    pub fn line(&self) -> String {
        let place = self.path.as_ref().map(|path| format!(" {path}")).unwrap_or_default();
        format!("{}{place}{}: {}", self.action, if self.ok { "" } else { " failed" }, self.detail)
    }

    pub(super) fn ended(mut self, result: Result<String>) -> Action {
        match result {
            Ok(detail) => self.detail = detail,
            Err(error) => (self.ok, self.detail, self.error) = (false, format!("{error:#}"), Some(Failure::of(&error))),
        }
        self
    }
}

pub(super) enum Chore<'a> {
    FreeClaim(&'a str, &'a Claim, Option<&'a Look>),
    Unlock(&'a Look),
    Teardown(&'a Look),
    Fix(Fix, &'a Look),
}

pub(super) fn due<'a>(survey: &'a Survey) -> Vec<Chore<'a>> {
    let (context, store) = (survey.context, survey.context.store());
    let is_overdue = |look: &Look| look.head.is_some() && look.facts.quiet >= survey.thresholds.of(look.facts.phase);
    let mut chores = Vec::new();
    // Another clone's claim is for that clone to free, or for whoever takes the work over.
    let dead =
        survey.claims.iter().filter(|(_, claim)| claim.holder.clone == store.clone_id() && !store.is_live(claim));
    for (feature, claim) in dead {
        let is_its = |look: &&Look| match &claim.holder.worktree {
            Some(id) => look.worktree.id() == *id,
            None => survey.subjects.state_on(&look.worktree).is_some_and(|state| state.feature == *feature),
        };
        let look = survey.looks.iter().find(is_its);
        // An agent that drives itself may outstay its lease and still finish, so it has to be quiet too.
        if claim.holder.worktree.is_none() || look.is_none_or(|look| is_overdue(look) && look.scan.is_some()) {
            chores.push(Chore::FreeClaim(feature, claim, look));
        }
    }
    for look in &survey.looks {
        let is_finished = look.ruling.verdict == Verdict::Done || look.facts.place == Place::Gone(None);
        let unlocks = look.has_dead_lock && look.facts.place == Place::Linked && is_overdue(look);
        if unlocks {
            chores.push(Chore::Unlock(look));
        }
        let is_edited = !look.facts.is_clean && !is_overdue(look);
        let is_in_use = || look.facts.is_held || is_edited || (look.worktree.is_locked() && !unlocks);
        if is_finished && !is_in_use() && worktree::needs_teardown(context, look) {
            chores.push(Chore::Teardown(look));
        }
        chores.extend(look.due_fix().filter(|fix| !fix.needs_worker()).map(|fix| Chore::Fix(fix, look)));
    }
    chores
}

pub(super) fn apply(survey: &Survey) -> Vec<Action> {
    let (batch, mut actions) = (new_id(), Vec::<Action>::new());
    for chore in due(survey) {
        let action = chore.action();
        // A worktree whose teardown failed stays, so that the next pass can try again.
        if !actions.iter().any(|earlier| !earlier.ok && earlier.path.is_some() && earlier.path == action.path) {
            actions.push(action.ended(chore.carry_out(survey, &batch)));
        }
    }
    actions
}

impl Chore<'_> {
    pub(super) fn action(&self) -> Action {
        let (action, look, detail) = match *self {
            Chore::FreeClaim(feature, claim, look) => {
                ("free-claim", look, format!("{} no longer holds {feature}", claim.holder.name))
            }
            Chore::Unlock(look) => ("unlock", Some(look), "the process that locked it has ended".to_owned()),
            Chore::Teardown(look) => ("teardown", Some(look), look.ruling.reason.clone()),
            Chore::Fix(fix, look) => (fix.name(), Some(look), look.ruling.reason.clone()),
        };
        Action { action, path: look.map(|look| shown(&look.worktree.path)), detail, ok: true, error: None }
    }

    fn carry_out(&self, survey: &Survey, batch: &str) -> Result<String> {
        let (context, unchanged) = (survey.context, self.action().detail);
        match *self {
            Chore::FreeClaim(feature, claim, look) => free(context, feature, claim, look).map(|()| unchanged),
            Chore::Unlock(look) => context.repo.checkout(&look.worktree).unlock().map(|()| unchanged),
            Chore::Teardown(look) => {
                worktree::tear_down(context, look).map(|()| "ran speckit.worktreeTeardown".to_owned())
            }
            Chore::Fix(Fix::FfMain, look) => fast_forward(context, look),
            Chore::Fix(Fix::CarryReview, look) => carry_review(context, look).map(|()| unchanged),
            Chore::Fix(_, look) => {
                if let Some(subject) = look.subject.as_ref().filter(|subject| subject.loaded.feature.merged) {
                    note_merged(context, &subject.loaded)?;
                }
                Ok(worktree::take_away(context, look, batch, false)?.describe())
            }
        }
    }
}

/// Records no event, which would pass for activity and put off the worker.
pub(in crate::ops) fn free_claim(context: &Context, feature: &str, claim: &Claim) -> Result<bool> {
    let store = context.store();
    let is_freed = store.write(|transaction| {
        let is_dead = transaction.claims(feature)?.claims.iter().any(|now| now.id == claim.id && !store.is_live(now));
        Ok(is_dead && transaction.release(feature, &claim.id)?)
    })?;
    if is_freed {
        crate::process::end_marked(&claim.id);
        let _ = std::fs::remove_file(store.local_path("live", &claim.id));
    }
    Ok(is_freed)
}

fn free(context: &Context, feature: &str, claim: &Claim, look: Option<&Look>) -> Result<()> {
    if free_claim(context, feature, claim)?
        && let Some(look) = look.filter(|look| claim.holder.worktree.is_none() && !look.facts.is_held)
    {
        context.repo.checkout(&look.worktree).clear_stale_locks();
    }
    Ok(())
}

fn fast_forward(context: &Context, look: &Look) -> Result<String> {
    let (checkout, target, _turn) =
        (context.repo.checkout(&look.worktree), context.base_tip()?, context.store().lock("land")?);
    checkout.require_no_operation()?;
    let before = checkout.snapshot(context.scope(None), None)?;
    if before.branch.as_ref() != Some(&context.base) {
        fail!(WrongBranch, format!("it has left {} meanwhile", context.base), "Nothing was changed.");
    }
    context.store().write(|transaction| {
        let saved = transaction.save(SavedKind::Backup, "before ff-main", &look.worktree, &before, None, &[])?;
        transaction.set_undo_point(&look.worktree, &saved)
    })?;
    checkout.fast_forward(target)?;
    Ok(format!("{} is now at {}", context.base, crate::store::Id(target).short()))
}

fn carry_review(context: &Context, look: &Look) -> Result<()> {
    let feature = &look.subject.as_ref().context("it has no feature")?.loaded.feature;
    // The fingerprint is that of the commit that was looked at, so it covers no later one.
    let code = feature.change.as_ref().context("its change is not known")?.fingerprint.clone();
    let held = Held::acquire(context, feature.id(), None, None)?;
    context.store().write(|transaction| {
        transaction.require_claim(feature.id(), &held.claim.id)?;
        transaction.append(feature.id(), Happened::ReviewCarried { code }).map(drop)
    })
}
