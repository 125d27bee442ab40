//! `next --claim` and `claim`: taking work, and the first half of its step.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::catalog::{Catalog, Context, Loaded, Selection, Target};
use crate::error::{Exit, Failure};
use crate::fail;
use crate::git::Worktree;
use crate::ops::{here, named_task, next, shown, sync};
use crate::runner::transaction::Open;
use crate::runner::{Held, Observer, Options, Runner, Session, command_for, command_in, prompt};
use crate::spec::layout::Folder;
use crate::spec::tasks::Task;
use crate::store::{TaskRef, Timestamp};
use crate::workflow::steps::{Writes, profile};
use crate::workflow::{Decision, Next, decide_task, obstacle};

/// The name in the records for an agent that the tool did not start.
pub(in crate::ops) const SELF_DRIVEN: &str = "self-driven";

#[derive(Debug, Serialize, JsonSchema)]
pub struct Claimed {
    pub feature: String,
    pub task: Option<String>,
    pub claim: String,
    pub fence: u64,
    pub expires: Timestamp,
    pub worktree: String,
    pub next: String,
}

/// Picks the first work that nobody holds, claims it and begins its step.
pub fn next_claim(
    context: &Context,
    observer: &dyn Observer,
    target: &Target,
    options: Options,
) -> Result<next::Report> {
    sync::refresh(context, observer)?;
    let (catalog, runner) = (context.catalog()?, Runner::new(context, observer, options));
    let report = match catalog.select(target)? {
        Selection::One(folder) => {
            // The worktree's own feature may be finished, and then any other will do.
            let others = if target.feature.is_some() { Vec::new() } else { others(&catalog, &folder)? };
            claim_first(&runner, [folder].iter().chain(&others).map(|folder| catalog.load(folder)))?
        }
        Selection::Milestone(_, folders) | Selection::Several(folders) => {
            let readable = |folder| catalog.load_among_several(folder).map(Result::ok).transpose();
            let report = claim_first(&runner, folders.iter().filter_map(readable))?;
            if report.step.is_none() {
                catalog.require_none_passed_over()?;
            }
            report
        }
        Selection::NothingLeft => next::Report::nothing_left(!catalog.folders()?.is_empty()),
    };
    Ok(next::Report { passed_over: catalog.passed_over(), ..report })
}

/// Claims a step of the first of these features that has one free. Without any, it tells why.
fn claim_first(runner: &Runner, features: impl Iterator<Item = Result<Loaded>>) -> Result<next::Report> {
    let mut first = None;
    for loaded in features {
        match claim_next_of(runner, &loaded?) {
            Ok(report) if report.step.is_some() => return Ok(report),
            Err(error) if !matches!(Failure::of(&error).exit, Exit::Held | Exit::Blocked) => return Err(error),
            Err(error) if !matches!(first, Some(Err(_))) => first = Some(Err(error)),
            other => first = first.or(Some(other)),
        }
    }
    first.unwrap_or_else(|| Ok(next::Report::nothing_left(true)))
}

/// The other features that may be handed out, unless this worktree holds a claim already.
fn others(catalog: &Catalog, chosen: &Folder) -> Result<Vec<Folder>> {
    let store = catalog.context.store();
    let holds_one =
        catalog.here().map(|here| store.claims_of(here)).transpose()?.is_some_and(|claims| !claims.is_empty());
    let mut others = Vec::new();
    for folder in catalog.folders()?.iter().filter(|folder| !holds_one && folder.id != chosen.id) {
        // A feature that cannot be read is reported when it is asked for.
        if catalog.load_alone(folder).is_ok_and(|other| !other.feature.merged && !other.is_adopted_midway()) {
            others.push(folder.clone());
        }
    }
    Ok(others)
}

fn claim_next_of(runner: &Runner, loaded: &Loaded) -> Result<next::Report> {
    let context = runner.context;
    let unclaimed = |loaded: &Loaded, decision: Decision| match decision {
        Decision::Wait(wait, reason) => runner
            .stop_for(loaded, wait, reason.clone())
            .map(|_| next::Report::of(loaded, &Decision::Wait(wait, reason))),
        decision => Ok(next::Report::of(loaded, &decision)),
    };
    if let Some(decision) = obstacle(&loaded.feature) {
        return unclaimed(loaded, decision);
    }
    let (session, _turn, loaded) = match super::task::claim_ready(runner, loaded)? {
        Some((session, turn)) => session.load_steady(Session::load).map(|loaded| (session, Some(turn), loaded))?,
        None => claim_whole(runner, &loaded.feature.folder).map(|(session, loaded)| (session, None, loaded))?,
    };
    let task = session.held.claim.task.as_ref();
    let next = match task.map_or_else(|| loaded.decide(context), |_| decide_claimed(runner, &loaded, task))? {
        Decision::Do(next) if profile(next.work.step).writes != Writes::ByTool => session.as_desk_allows(next)?,
        decision => return unclaimed(&loaded, decision),
    };
    let open = session.begin(&loaded, &next, SELF_DRIVEN, None)?;
    let (claim, prompt) = (&session.held.claim.id, prompt_for(&session, &loaded, &next, &open.attempt.conflicts)?);
    session.hand_over()?;
    let worktree = shown(&session.worktree.path);
    Ok(next::Report {
        claim: Some(claim.clone()),
        prompt: Some(prompt),
        command: Some(command_in(&session.worktree.path, &format!("done --claim {claim}"))),
        worktree: Some(worktree),
        ..next::Report::of(&loaded, &Decision::Do(next))
    })
}

/// Claims the whole feature, and gets its worktree ready for a step.
fn claim_whole<'a>(runner: &'a Runner<'a>, folder: &Folder) -> Result<(Session<'a>, Loaded)> {
    let catalog = runner.context.catalog()?;
    catalog.require_not_moved(&catalog.load_alone(folder)?)?;
    let session = Session::open(runner, folder)?;
    session.recover()?;
    let mut loaded = session.load_with_inputs()?;
    // The tool writes the findings down itself, and an agent that drives itself never runs `step`.
    if loaded.decide(runner.context)?.step() == Some(crate::store::Step::Addendum) {
        session.step()?;
        loaded = session.load()?;
    }
    Ok((session, loaded))
}

/// The step's prompt for an agent that drives itself.
pub(in crate::ops) fn prompt_for(
    session: &Session,
    loaded: &Loaded,
    next: &Next,
    conflicts: &[String],
) -> Result<String> {
    let mut built = prompt::build(session.context, loaded, next, &session.disk(), conflicts)?;
    let claim = &session.held.claim.id;
    built.instructions += &format!(
        "\nWhen you have finished, run `git speckit done --claim {claim}` in the worktree. It runs the gates and \
         commits. If it refuses, fix what it names and run it again. Pass the JSON of your reply, if any, with `--reply`."
    );
    Ok(built.plain(&session.disk()))
}

/// Claims a feature or one of its tasks for this worktree.
pub fn claim(context: &Context, observer: &dyn Observer, feature: &str, task: Option<&str>) -> Result<Claimed> {
    let runner = Runner::new(context, observer, Options::default());
    let find = || {
        let catalog = context.catalog()?;
        let (worktree, loaded) = (here(&catalog)?.clone(), catalog.load_id(feature)?);
        let task = named_task(&loaded.feature, task)?;
        decide_claimed(&runner, &loaded, task.as_ref()).map(|_| (worktree, loaded, task))
    };
    // Claiming fetches anyway, so only a refusal needs a look at the remote first.
    let (worktree, loaded, task) = &find().or_else(|_| sync::refresh(context, observer).and_then(|()| find()))?;
    let held = Held::acquire(context, loaded.feature.id(), task.clone(), Some(worktree))?;
    let mut session = Session::within(&runner, &loaded.feature.folder, worktree.clone(), held);
    // An earlier holder may have finished the work a moment ago, so it is decided again under the claim.
    let begun = runner.catch_up(session.id()).and_then(|()| begin_claimed(&mut session));
    let has_begun = begun.or_else(|error| session.held.release().and(Err(error)))?;
    let claim = session.held.claim.clone();
    Ok(Claimed {
        feature: session.id().to_owned(),
        task: claim.task.map(|task| task.id),
        claim: claim.id,
        fence: claim.fence,
        expires: claim.expires,
        worktree: shown(&worktree.path),
        next: if has_begun { "git speckit done".to_owned() } else { command_for("release", session.id()) },
    })
}

/// What a claim on the feature or the task is for. Fails if that is done or blocked.
fn decide_claimed(runner: &Runner, loaded: &Loaded, task: Option<&TaskRef>) -> Result<Decision> {
    let feature = &loaded.feature;
    let is_open = |it: &Task| task.is_some_and(|task| it.key == task.key) && !feature.docs.tasks.is_complete(it);
    let decision = match (task, feature.tasks().iter().position(is_open)) {
        (None, _) => loaded.decide(runner.context)?,
        (_, Some(index)) => decide_task(feature, index),
        (_, None) => Decision::Done,
    };
    match &decision {
        Decision::Done => fail!(
            AlreadyDone,
            format!("{} is done", task.map_or(feature.id(), |task| &task.id)),
            "`git speckit tasks --ready` lists what can be claimed."
        ),
        Decision::Wait(wait, reason) => runner.stop_for(loaded, *wait, reason.clone()).map(|_| decision),
        Decision::Do(_) => Ok(decision),
    }
}

/// Begins the claimed work's step, if this worktree can finish it and has no other under way.
/// Returns whether it did.
pub(super) fn begin_claimed(session: &mut Session) -> Result<bool> {
    let is_seated = super::task::seat_here(session)?;
    let (context, worktree) = (session.context, &session.worktree);
    let decide = || {
        let loaded = session.load()?;
        decide_claimed(session.runner, &loaded, session.held.claim.task.as_ref()).map(|decision| (loaded, decision))
    };
    let (mut loaded, mut decision) = decide()?;
    if !is_seated && !can_finish_in(context, &loaded, worktree) {
        return Ok(false);
    }
    if let Some(open) = Open::find(context, worktree)? {
        let live = context.store().live_claims(session.id())?;
        if open.attempt.feature != session.id() || live.iter().any(|claim| claim.id == open.attempt.claim) {
            return Ok(false);
        }
        session.recover()?;
        (loaded, decision) = decide()?;
    }
    match decision {
        Decision::Do(next) if profile(next.work.step).writes != Writes::ByTool => {
            session.begin(&loaded, &session.as_desk_allows(next)?, SELF_DRIVEN, None).map(|_| true)
        }
        _ => Ok(false),
    }
}

/// Whether work in this worktree would be on the feature's branch.
fn can_finish_in(context: &Context, loaded: &Loaded, worktree: &Worktree) -> bool {
    let own = loaded.place.branch.as_ref().map(|(name, _)| name);
    let has_folder = worktree.path.join(&loaded.feature.folder.path).is_dir();
    worktree
        .branch
        .as_ref()
        .is_some_and(|branch| *branch != context.base && own.map_or(has_folder, |own| own == branch))
}
