//! Claiming a fix, for a worker that is started here or by an orchestrating agent, and `watch adopt`.
//!
//! The claim is the worktree's and has a lease, so it outlives the watcher. A worker that we start
//! makes it its own, and from then on it lasts exactly as long as that process.

use std::path::Path;

use anyhow::{Context as _, Result};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Action, Entry, plan, withhold};
use crate::catalog::Context;
use crate::error::{Code, Exit, Failure};
use crate::fail;
use crate::forge::PullState;
use crate::ops::run::terms;
use crate::ops::survey::{Look, Survey, folder_or_branch};
use crate::ops::{Acknowledgement, handoff, hold, shown, worktree};
use crate::runner::{Held, Observer, Options, Runner, Session, command_in};
use crate::store::{Fix, Happened, Kept, PullRef, Repair, Step, Timestamp};
use crate::workflow::Decision;
use crate::workflow::steps::{Writes, profile};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Claimed {
    pub feature: String,
    pub fix: Fix,
    pub claim: String,
    pub expires: Timestamp,
    pub worktree: String,
    /// The step that has begun, if the fix starts with one for an agent.
    pub step: Option<Step>,
    pub prompt: String,
    pub next: String,
}

fn take<'a>(context: &'a Context, look: &Look, fix: Fix) -> Result<Held<'a>> {
    let state = look.subject.as_ref().context("it has no feature")?.state();
    let id = look.feature_id().unwrap_or_default();
    let held = Held::acquire(context, id, None, Some(&look.worktree))?;
    let recorded = context.store().write(|transaction| {
        transaction.require_claim(id, &held.claim.id)?;
        // A watcher in another clone may have had it repaired since we looked.
        let now = transaction.recorded(id)?.state;
        if (now.watched.repair, now.steps_passed) != (state.watched.repair.clone(), state.steps_passed) {
            let hint = "Look again with `git speckit watch`.";
            return Err(Failure::new(Code::ClaimHeld, format!("{id} has moved on meanwhile"), hint)
                .exit(Exit::Held)
                .into());
        }
        transaction.append(id, Happened::RepairClaimed(Repair { fix, claim: held.claim.id.clone() }))
    });
    recorded.inspect_err(|_| drop(held.release()))?;
    Ok(held)
}

pub(super) fn dispatch(survey: &Survey, entry: &mut Entry) -> Action {
    let (context, look) = (survey.context, &survey.looks[entry.look]);
    let mut start = || {
        let held = match take(context, look, entry.fix) {
            Err(error) if Failure::is(&error, Code::ClaimHeld) => return Ok(format!("not started: {error}")),
            held => held?,
        };
        let log = context.store().local_path("logs", &format!("worker-{}", entry.feature)).with_added_extension("log");
        let mut command = std::process::Command::new(std::env::current_exe()?);
        command.current_dir(&look.worktree.path).args(["watch", "work", "--claim", &held.claim.id]);
        // It must not end with an agent that happened to run this watcher.
        for name in crate::git::LOCATION_VARIABLES.into_iter().chain([crate::process::MARKS_VARIABLE]) {
            command.env_remove(name);
        }
        let pid = crate::process::spawn_detached(command, &log).inspect_err(|_| drop(held.release()))?;
        (entry.pid, entry.log) = (Some(pid), Some(shown(&log)));
        Ok(format!("{} started, with its log in {}", entry.fix, log.display()))
    };
    let result = start();
    Action { action: "dispatch", path: Some(entry.path.clone()), detail: String::new(), ok: true, error: None }
        .ended(result)
}

/// Claims the fix that the board has for a worktree, however long that has been quiet, and begins its first step.
pub fn claim(context: &Context, observer: &dyn Observer, path: &Path, fix: Fix) -> Result<Claimed> {
    let (worktree, _turn) = (worktree::find(context, path)?, context.store().lock("watch")?);
    if fix == Fix::Tail {
        handoff::restore(context, &worktree)?;
    }
    let survey = withhold(Survey::of_one(context, &worktree)?);
    let look = survey.looks.first().context("that is one of the tool's scratch checkouts")?;
    let live = survey
        .claims
        .iter()
        .find(|(id, claim)| Some(id.as_str()) == look.feature_id() && context.store().is_live(claim));
    if let Some((feature, claim)) = live {
        return Err(claim.refusal(feature).into());
    }
    let Some(subject) = look.subject.as_ref().filter(|_| look.due_fix() == Some(fix)) else {
        let row = super::Row::of(look);
        let due = row.fix.filter(|due| *due != fix).map(|due| format!(", its fix is {due}")).unwrap_or_default();
        fail!(
            FixNotDue,
            format!("{fix} is not due in {}{due}: {}", row.path, row.reason),
            "`git speckit watch --json` has the plan."
        );
    };
    let context = &terms::context_for(context, &subject.terms.clone().unwrap_or_default())?;
    let runner = Runner::new(context, observer, Options::default());
    let session = Session::within(&runner, &subject.loaded.feature.folder, worktree.clone(), take(context, look, fix)?);
    let begun = begin(&session, fix).inspect_err(|_| drop(session.held.release()))?;
    let command = if begun.is_some() { "done" } else { "watch work" };
    Ok(Claimed {
        feature: session.id().to_owned(),
        fix,
        claim: session.held.claim.id.clone(),
        expires: session.held.claim.expires,
        worktree: shown(&worktree.path),
        step: begun.as_ref().map(|(step, _)| *step),
        prompt: begun.map_or_else(|| plan::prompt(look, fix), |(_, prompt)| prompt),
        next: command_in(&worktree.path, command),
    })
}

/// The step that was begun and its prompt, unless the next one is the tool's own.
fn begin(session: &Session, fix: Fix) -> Result<Option<(Step, String)>> {
    session.runner.catch_up(session.id())?;
    session.recover()?;
    let (loaded, next, open) = match session.begin_repair(fix, hold::SELF_DRIVEN)? {
        Some(begun) => begun,
        None => {
            let loaded = session.load_with_inputs()?;
            let Decision::Do(next) = loaded.decide(session.context)? else { return Ok(None) };
            if profile(next.work.step).writes == Writes::ByTool {
                return Ok(None);
            }
            let open = session.begin(&loaded, &next, hold::SELF_DRIVEN, None)?;
            (loaded, next, open)
        }
    };
    Ok(Some((next.work.step, hold::prompt_for(session, &loaded, &next, &open.attempt.conflicts)?)))
}

/// Lets `watch` repair and land a worktree that the tool has had no part in. With `with_changes`, its
/// uncommitted changes count as its work, and the next step commits them.
pub fn adopt(context: &Context, path: &Path, with_changes: bool) -> Result<Acknowledgement> {
    let worktree = worktree::find(context, path)?;
    context.repo.checkout(&worktree).require_valid()?;
    if worktree.is_main {
        fail!(MainCheckout, "no agent is ever started in the main checkout", "Adopt a linked worktree.");
    }
    let survey = Survey::of_one(context, &worktree)?;
    if let Some(failure) = survey.pulls.error.clone() {
        return Err(failure.into());
    }
    let folder = folder_or_branch(&survey.catalog, &worktree)?;
    if let Some((doubt, hint)) = survey.looks.first().map_or(Ok(None), |look| survey.foreign_upstream(look))? {
        fail!(WrongBranch, doubt, hint);
    }
    let pull = survey.looks.first().and_then(Look::pull).filter(|pull| pull.state == PullState::Open);
    let now = with_changes.then(|| context.repo.checkout(&worktree).snapshot(context.scope(None), None)).transpose()?;
    context.store().write(|transaction| {
        handoff::take_part(context, transaction, &folder, &worktree, pull.map(PullRef::try_from).transpose()?)?;
        let kept = now.map(|now| Kept { head_tree: now.head_tree, baseline: now.head_tree, work: now.work });
        kept.map_or(Ok(()), |kept| transaction.set_kept(&worktree, &folder.id, Some(kept)))
    })?;
    handoff::restore(context, &worktree)?;
    let lands = pull.map_or("land it".to_owned(), |pull| format!("merge #{}", pull.number));
    let message = format!("adopted: when it stalls, `watch --dispatch` may finish it and {lands}");
    Ok(Acknowledgement { feature: folder.id, message, next: Some("git speckit watch --dispatch".to_owned()) })
}
