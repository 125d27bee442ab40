//! Which worktree, claim or task a command is about.

use anyhow::Result;

use crate::catalog::{Catalog, Context};
use crate::fail;
use crate::files::Disk;
use crate::git::{Repo, Worktree};
use crate::runner::transaction::Open;
use crate::spec::tasks::Task;
use crate::store::{Claim, TaskRef};
use crate::workflow::{Feature, task_ref};

/// The worktree that the command runs in.
pub(super) fn here<'a>(catalog: &'a Catalog) -> Result<&'a Worktree> {
    // Inside a worktree that has lost its `.git` file, git finds the checkout around it.
    let folder = &catalog.context.directory;
    for worktree in catalog.worktrees.iter().filter(|worktree| folder.starts_with(&worktree.path)) {
        catalog.context.repo.checkout(worktree).require_valid()?;
    }
    match catalog.here() {
        Some(worktree) => Ok(worktree),
        None => fail!(
            NoWorktree,
            "this command needs a worktree, and this is a bare repository",
            "Run it in one of the repository's worktrees."
        ),
    }
}

/// The same without a catalog. A bare repository has none.
pub(super) fn current_worktree(repo: &Repo) -> Result<Option<Worktree>> {
    Ok(repo.worktrees()?.into_iter().find(|worktree| Some(worktree.path.as_path()) == repo.root()))
}

/// Every claim, live or dead, with its feature.
pub(super) fn every_claim(context: &Context) -> Result<Vec<(String, Claim)>> {
    let records = context.store().all_claims()?.into_iter();
    Ok(records.flat_map(|it| it.claims.into_iter().map(move |claim| (it.feature.clone(), claim))).collect())
}

/// The claim that a step was begun under, unless its holder is gone.
pub(super) fn live_claim_of(context: &Context, Open { attempt, .. }: &Open) -> Result<Option<Claim>> {
    Ok(context.store().live_claims(&attempt.feature)?.into_iter().find(|claim| claim.id == attempt.claim))
}

/// The task with this id. Of several, the first that is open; `T012#2` names the second.
pub(super) fn find_task<'a>(feature: &'a Feature, wanted: &str) -> Result<(usize, &'a Task)> {
    let (id, nth) = wanted.split_once('#').map_or((wanted, None), |(id, nth)| (id, nth.parse::<usize>().ok()));
    let mut fitting = feature.tasks().iter().enumerate().filter(|(_, task)| task.id.eq_ignore_ascii_case(id));
    let found = match nth {
        Some(nth) => fitting.nth(nth.saturating_sub(1)),
        None => fitting.clone().find(|(_, task)| !feature.docs.tasks.is_complete(task)).or(fitting.next()),
    };
    match found {
        Some(found) => Ok(found),
        None => fail!(
            UnknownTask,
            format!("{} has no task `{wanted}`", feature.id()),
            format!(
                "{}`{}` lists them.",
                likely_task(feature, id).map(|id| format!("Did you mean {id}? ")).unwrap_or_default(),
                crate::runner::command_for("tasks", feature.id())
            )
        ),
    }
}

/// The task that was probably meant: the one with this number, as `T012` for `12`, else with these words.
fn likely_task<'a>(feature: &'a Feature, wanted: &str) -> Option<&'a str> {
    let number = |id: &str| id.replace(|c: char| !c.is_ascii_digit(), "").parse::<u64>().ok();
    let by_number = feature.tasks().iter().find(|task| number(wanted).is_some() && number(&task.id) == number(wanted));
    let words = wanted.to_lowercase();
    let by_title = || feature.tasks().iter().find(|task| task.title.to_lowercase().contains(&words));
    by_number.or_else(by_title).map(|task| &*task.id)
}

pub(super) fn named_task(feature: &Feature, named: Option<&str>) -> Result<Option<TaskRef>> {
    named.map(|named| Ok(task_ref(find_task(feature, named)?.1))).transpose()
}

/// The task that is `named`, else the one that is claimed or being done in this worktree. Of a step's
/// several tasks, that is the first which its agent has not ticked.
pub(super) fn own_task(catalog: &Catalog, feature: &Feature, named: Option<&str>) -> Result<Option<TaskRef>> {
    let (None, Some(here)) = (named, catalog.here()) else {
        return named_task(feature, named);
    };
    let mut claims = catalog.context.store().claims_of(here)?;
    claims.retain(|(id, _)| id == feature.id());
    if let [(_, claim)] = &claims[..] {
        return Ok(claim.task.clone());
    }
    let open = Open::find(catalog.context, here)?.filter(|open| open.attempt.feature == feature.id());
    // A person who looks into the feature's worktree while a step runs there means the feature.
    let own = open.filter(|open| !open.attempt.work.lane.is_empty() || std::env::var_os("SPECKIT_STEP").is_some());
    Ok(own.and_then(|open| open.task_in_hand(&Disk(here.path.clone()), &feature.folder)))
}
