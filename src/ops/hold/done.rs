//! `done`: the second half of the step.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::{find_claim, take, worktree_of};
use crate::catalog::{Catalog, Context};
use crate::error::{Code, Failure};
use crate::fail;
use crate::git::Worktree;
use crate::ops::{here, live_claim_of};
use crate::runner::transaction::{Open, Verdict, step_lock};
use crate::runner::{Held, Observer, Options, Runner, Session, blocked, command_for, command_in, sharing};
use crate::store::{Claim, GateResult, Happened, Id, SavedKind, Step};
use crate::workflow::{Decision, Feature, obstacle};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Done {
    pub feature: String,
    pub step: Step,
    pub tasks: Vec<String>,
    pub commit: Id,
    pub verified: bool,
    pub gates: Vec<GateResult>,
    pub summary: String,
    pub next: String,
}

/// Refuses a `done` whose claim is gone, and keeps its work in a ref.
fn refuse_late(catalog: &Catalog, id: Option<&str>) -> Result<anyhow::Error> {
    let (context, worktree) = (catalog.context, here(catalog)?);
    let open = Open::find(context, worktree)?;
    if let Some(open) = open.as_ref().filter(|_| id.is_none())
        && let Some(claim) = live_claim_of(context, open)?
    {
        return Ok(claim.refusal(&open.attempt.feature).into());
    }
    if open.is_none() && id.is_none() {
        return Ok(Failure::new(
            Code::NoClaim,
            "this worktree holds no claim",
            "Get work with `git speckit next --claim`, and run `done` in the worktree that it names.",
        )
        .into());
    }
    keep_late_work(context, worktree)
}

fn keep_late_work(context: &Context, worktree: &Worktree) -> Result<anyhow::Error> {
    let now = context.repo.checkout(worktree).snapshot(context.scope(None), None)?;
    let saved = context.store().write(|transaction| {
        transaction.save(SavedKind::Attempt, "work under a superseded claim", worktree, &now, None, &[])
    })?;
    let kept = saved.ref_name();
    let message =
        format!("the claim was released or taken over, so this result is not accepted; the work is in {kept}");
    Ok(Claim::superseded(message).into())
}

/// The second half of the step. `reply` is what the agent would have replied.
pub fn done(context: &Context, observer: &dyn Observer, id: Option<&str>, reply: &str) -> Result<Done> {
    crate::process::interrupt::install();
    // A claim that was lost meanwhile is not worth the gates' time.
    sharing::refresh(context)?;
    let (catalog, runner) = (context.catalog()?, Runner::new(context, observer, Options::default()));
    let open_here = Open::find(context, here(&catalog)?)?.map(|open| open.attempt.claim);
    let Some((feature, claim)) = find_claim(&catalog, id.or(open_here.as_deref()), None, None)? else {
        return Err(refuse_late(&catalog, id)?);
    };
    let worktree = worktree_of(&catalog, &feature, &claim)?;
    // With `--claim` this may be another worktree, where a bare `done` would be about other work.
    let command = |verb| match catalog.here() == Some(worktree) {
        true => format!("git speckit {verb}"),
        false => command_in(&worktree.path, verb),
    };
    let session =
        Session::within(&runner, &catalog.find(&feature)?, worktree.clone(), Held::resume(context, &feature, claim)?);
    let _alone = context.store().lock(&step_lock(worktree))?;
    let Some(mut open) = Open::find(context, worktree)?.filter(|open| open.attempt.claim == session.held.claim.id)
    else {
        fail!(
            NoStep,
            format!("the claim on {feature} has no step in this worktree, which is not on the feature's branch"),
            format!("Release it, and run `{} --claim` for a worktree to work in.", command_for("next", &feature))
        );
    };
    if let Some(Decision::Wait(wait, reason)) = obstacle(&session.load()?.feature) {
        runner.stop_for(&session.load()?, wait, reason)?;
    }
    let feature = session.feature_at_start(&open)?;
    renew_and_start(&session, &feature)?;
    session.oversee_late(&mut open)?;
    let answer = session.read_reply(&feature, &open.attempt.work, reply.to_owned());
    let passed = match session.finish(&mut open, &feature, &answer) {
        Ok(Verdict::Passed(passed)) => passed,
        Err(error) if Failure::is(&error, Code::ClaimSuperseded) => return Err(keep_late_work(context, worktree)?),
        Err(error) => return Err(error),
        Ok(Verdict::Refused(refusal)) => {
            let message = format!("{} did not pass: {}\n{}", open.attempt.work, refusal.reason, refusal.output);
            return Err(blocked(
                Code::NotDone,
                message.trim_end(),
                format!("Fix that and run `{}` again. The claim is still yours.", command("done")),
            ));
        }
    };
    session.held.release()?;
    let next = command(if begin_another(&session)? { "done" } else { "next --claim" });
    Ok(Done {
        feature: feature.id().to_owned(),
        step: passed.work.step,
        tasks: passed.work.task_ids(),
        summary: passed.describe(),
        commit: passed.commit,
        verified: passed.verified,
        gates: passed.gates,
        next,
    })
}

/// The lease has to outlast the gates. A feature that was claimed on a branch of the user's starts with its first step.
fn renew_and_start(session: &Session, feature: &Feature) -> Result<()> {
    session.write(|transaction| {
        transaction.renew(feature.id(), &session.held.claim.id, session.context.settings.lease)?;
        if let Some(branch) = session.worktree.branch.clone().filter(|_| feature.state.branch.is_none()) {
            let path = feature.folder.path.clone();
            let started =
                Happened::Started { path, branch, description: None, milestone: None, reopened: false, base: None };
            transaction.append(feature.id(), started)?;
        }
        Ok(())
    })
}

/// A worktree has one step at a time, so that of a second task which it holds begins now.
fn begin_another(ended: &Session) -> Result<bool> {
    let mut own = ended.store().claims_of(&ended.worktree)?.into_iter();
    let Some((feature, claim)) = own.find(|(feature, _)| feature == ended.id()) else { return Ok(false) };
    let held = Held::resume(ended.context, &feature, claim)?;
    let mut session = Session::within(ended.runner, &ended.folder, ended.worktree.clone(), held);
    take::begin_claimed(&mut session).or_else(|error| {
        ended.runner.warn(format!("the other claim of this worktree cannot go on: {error:#}"));
        Ok(false)
    })
}
