//! What each command does. An operation takes a context and a request and returns a report; it never
//! prints, asks or exits, so the command line and other front ends share it.

pub mod clear;
pub mod completions;
pub mod context;
pub mod decisions;
pub mod demo;
pub mod discover;
pub mod doctor;
pub mod envelope;
pub mod gc;
pub mod graph;
pub mod handoff;
pub mod hold;
pub mod hook;
pub mod init;
pub mod intake;
pub mod locate;
pub mod log;
pub mod man;
pub mod next;
pub mod progress;
pub mod proof;
pub mod recover;
pub mod renumber;
pub mod report;
pub mod run;
pub mod status;
pub mod sync;
pub mod tasks;
pub mod terms;
pub mod verify;
pub mod watch;
pub mod why;
pub mod worktree;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::catalog::{Catalog, Context};
use crate::fail;
use crate::files::Disk;
use crate::git::Worktree;
use crate::redact::Redactor;
use crate::runner::transaction::Open;
use crate::spec::tasks::Task;
use crate::store::TaskRef;
use crate::workflow::{Feature, task_ref};

/// The report of a command that records one thing.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Acknowledgement {
    pub feature: String,
    pub message: String,
    /// The command to run next.
    pub next: Option<String>,
}

/// The worktree that the command runs in.
fn here<'a>(catalog: &'a Catalog) -> Result<&'a Worktree> {
    // Inside a worktree that has lost its `.git` file, git finds the checkout around it.
    let folder = &catalog.context.directory;
    for worktree in catalog.worktrees.iter().filter(|worktree| folder.starts_with(&worktree.path)) {
        catalog.context.repo.checkout(worktree).require_valid()?;
    }
    match catalog.here() {
        Some(worktree) => Ok(worktree),
        None => fail!(
            "no_worktree",
            "this command needs a worktree, and this is a bare repository",
            "Run it in one of the repository's worktrees."
        ),
    }
}

/// The task with this id. Of several, the first that is open; `T012#2` names the second.
fn find_task<'a>(feature: &'a Feature, wanted: &str) -> Result<(usize, &'a Task)> {
    let (id, nth) = wanted.split_once('#').map_or((wanted, None), |(id, nth)| (id, nth.parse::<usize>().ok()));
    let mut fitting = feature.tasks().iter().enumerate().filter(|(_, task)| task.id.eq_ignore_ascii_case(id));
    let found = match nth {
        Some(nth) => fitting.nth(nth.saturating_sub(1)),
        None => fitting.clone().find(|(_, task)| !feature.docs.tasks.is_complete(task)).or(fitting.next()),
    };
    match found {
        Some(found) => Ok(found),
        None => fail!(
            "unknown_task",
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

/// The task that is `named`, else the one that is claimed or being done in this worktree. Of a step's
/// several tasks, that is the first which its agent has not ticked.
fn own_task(catalog: &Catalog, feature: &Feature, named: Option<&str>) -> Result<Option<TaskRef>> {
    let (None, Some(here)) = (named, catalog.here()) else {
        return named.map(|named| Ok(task_ref(find_task(feature, named)?.1))).transpose();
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

/// For text that the caller typed and that goes into a record.
fn redactor_here(context: &Context) -> Redactor {
    crate::runner::redactor(&Disk(context.repo.root().unwrap_or(context.repo.common_dir()).to_owned()))
}

/// A path in a report, whatever its bytes.
fn shown(path: &std::path::Path) -> String {
    path.to_string_lossy().into_owned()
}
