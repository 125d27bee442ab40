//! A task that an agent which drives itself does beside others: on a branch of its own, from which
//! `done` takes it through the same queue as a worker's.

use std::fs::File;

use anyhow::Result;

use crate::catalog::Loaded;
use crate::config::Unit;
use crate::error::{Code, Failure};
use crate::git::Worktree;
use crate::runner::team::{self, desk};
use crate::runner::transaction::Open;
use crate::runner::{Held, Runner, Session, workspace};
use crate::workflow::schedule::ready_assignments;
use crate::workflow::{TASKS, task_ref};

/// Claims the best ready task that nobody holds, and seats it at a desk. None unless the feature is
/// done task by task and it is the tasks' turn. Hand the claim over before dropping the lock.
pub(super) fn claim_ready<'a>(runner: &'a Runner<'a>, loaded: &Loaded) -> Result<Option<(Session<'a>, File)>> {
    let (context, folder) = (runner.context, &loaded.feature.folder);
    if context.policy.unit != Some(Unit::Task) || !team::is_divisible(context, loaded)? {
        return Ok(None);
    }
    let lock = lock(runner, &folder.id)?;
    let feature = context.catalog()?.load(folder)?.with_workspaces(context)?.feature;
    if let Some(problem) = feature.graph().problem() {
        return Err(problem.failure(&feature.file(TASKS)).into());
    }
    let (claims, mut refusal) = (context.store().live_claims(&folder.id)?, None);
    for tasks in ready_assignments(&feature, context.policy.optional_tasks, false) {
        let task = &feature.tasks()[tasks[0]];
        let acquired =
            match claims.iter().find(|claim| tasks.iter().any(|&it| claim.excludes(Some(&feature.tasks()[it].key)))) {
                Some(claim) => Err(claim.refusal(&folder.id).into()),
                None => Held::acquire(context, &folder.id, Some(task_ref(task)), None),
            };
        let held = match acquired {
            Err(error) if Failure::is(&error, Code::ClaimHeld) => {
                refusal = refusal.or(Some(error));
                continue;
            }
            held => held?,
        };
        runner.catch_up(&folder.id)?;
        let home = workspace::prepare(runner, folder, &held.claim.id)?;
        let mut session = Session::within(runner, folder, home, held);
        if !open_home(&session)? {
            return Ok(None);
        }
        let (number, tip) = (free_desk(&session)?, session.checkout().head_commit()?);
        session.worktree = desk::open(runner, &folder.id, number, tip, &session.worktree, &session.held.claim.id)?;
        seat(&mut session)?;
        return Ok(Some((session, lock)));
    }
    refusal.map_or(Ok(None), Err)
}

/// Puts the worktree that has claimed a task on that task's branch, unless it is the base branch's, the
/// feature's own, another feature's or in use. Returns whether it did.
pub(super) fn seat_here(session: &mut Session) -> Result<bool> {
    let (context, catalog) = (session.context, session.context.catalog()?);
    let (branch, loaded) = (session.worktree.branch.clone(), catalog.load(&session.folder)?);
    if session.held.claim.task.is_none()
        || branch.as_ref() == Some(&context.base)
        || loaded.feature.merged
        || catalog.of_branch(branch.as_deref())?.is_some()
        || Open::find(context, &session.worktree)?.is_some_and(|open| open.attempt.feature != session.id())
    {
        return Ok(false);
    }
    let _lock = lock(session.runner, session.id())?;
    let home = workspace::prepare(session.runner, &session.folder, &session.held.claim.id)?;
    if is_in_use(session, &session.worktree)? || !open_home(&session.beside(home)?)? {
        return Ok(false);
    }
    seat(session)?;
    if session.worktree.branch != branch {
        session.runner.note(format!("Switched to {}", session.worktree.branch.as_deref().unwrap_or_default()));
    }
    Ok(true)
}

/// Those who hold different tasks take turns to make the feature's worktree and to choose a desk.
fn lock(runner: &Runner, feature: &str) -> Result<File> {
    runner.context.store().lock(&format!("desks {feature}"))
}

fn is_in_use(session: &Session, worktree: &Worktree) -> Result<bool> {
    let live = session.store().live_claims(session.id())?;
    Ok(Open::find(session.context, worktree)?
        .is_some_and(|open| live.iter().any(|claim| claim.id == open.attempt.claim)))
}

/// Gets the feature's own worktree ready for tasks to start from. Returns whether they can.
fn open_home(home: &Session) -> Result<bool> {
    if !home.can_share_files()? {
        return Ok(false);
    }
    if !is_in_use(home, &home.worktree)? {
        home.recover()?;
        if !team::is_divisible(home.context, &home.load_steady(Session::load_with_inputs)?)? {
            return Ok(false);
        }
        home.open_for_tasks()?;
    }
    Ok(true)
}

/// The number of the desk that the command runs in if that is free, else of the first free or a new one.
fn free_desk(session: &Session) -> Result<u32> {
    let mut desks = desk::desks(session.context, session.id())?;
    let unused = desks.last().map_or(1, |(last, _)| last.saturating_add(1));
    desks.sort_by_key(|(_, desk)| Some(desk.path.as_path()) != session.context.repo.root());
    let mut free = Vec::new();
    for (number, desk) in desks {
        if session.store().claims_of(&desk)?.is_empty() && !is_in_use(session, &desk)? {
            // What a released task has left is parked, so that whoever takes it next finds it.
            if desk.is_valid() && Open::find(session.context, &desk)?.is_none() {
                session.beside(desk)?.get_up()?;
            }
            free.push(number);
        }
    }
    Ok(free.first().copied().unwrap_or(unused))
}

fn seat(session: &mut Session) -> Result<()> {
    session.recover_desk()?;
    session.park()?;
    let loaded = session.load_steady(Session::load)?;
    let task = session.held.claim.task.as_ref().and_then(|task| loaded.feature.task(&task.key));
    task.zip(loaded.place.branch.as_ref()).map_or(Ok(()), |(task, (_, tip))| session.sit_down(&loaded, task, *tip))
}
