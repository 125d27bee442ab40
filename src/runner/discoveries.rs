//! Recording work that an agent or a person has found, and making a task of it once it is approved.

use anyhow::Result;
use bstr::ByteSlice;

use super::transaction::{is_running_in, one_line};
use super::{Runner, Session, blocked, command_for};
use crate::catalog::Loaded;
use crate::error::Code;
use crate::fail;
use crate::files::{Disk, Files};
use crate::git::Worktree;
use crate::spec::tasks;
use crate::spec::text::fingerprint;
use crate::store::{Discovery, Happened, Transaction};
use crate::workflow::TASKS;

/// The state that holds them is read by every command, so it has to stay small.
const MOST_WAITING: usize = 100;

/// The id follows from the words, so an agent that tries again does not propose the same work twice.
pub fn propose(title: &str, found_in: Option<String>) -> Option<Discovery> {
    let title = one_line(title, 300);
    (!title.is_empty()).then(|| Discovery { id: fingerprint(&title).chars().take(8).collect(), title, found_in })
}

pub fn record(transaction: &mut Transaction, feature: &str, discovery: &Discovery) -> Result<()> {
    let waiting = transaction.recorded(feature)?.state.progress.discoveries;
    if waiting.len() >= MOST_WAITING {
        fail!(
            TooManyDiscoveries,
            format!("{MOST_WAITING} discoveries wait in {feature} already"),
            "Approve or dismiss some of them first."
        );
    }
    if !waiting.iter().any(|known| known.id == discovery.id) {
        transaction.append(feature, Happened::Discovered(discovery.clone()))?;
    }
    Ok(())
}

/// Adds the discovery to the end of the task list, and returns the new task's id.
pub fn adopt(runner: &Runner, loaded: &Loaded, discovery: &Discovery) -> Result<String> {
    let (context, feature) = (runner.context, &loaded.feature);
    let add = |worktree: &Worktree| {
        let _steady = context.store().lock(&super::transaction::tip_lock(feature.id()))?;
        if is_running_in(context, worktree, feature.id())? {
            let hint =
                format!("Approve it when that has ended. `{}` stops a run there.", command_for("pause", feature.id()));
            return Err(blocked(
                Code::WorktreeBusy,
                "a step is using the task list, so no task can be added now",
                hint,
            ));
        }
        let path = feature.file(TASKS);
        let listed = Disk(worktree.path.clone()).read(&path)?.unwrap_or_default();
        let Some((bytes, id)) = tasks::add(&listed, &discovery.title) else {
            let hint = format!(
                "Add it by hand, then run `{} --dismiss {}`.",
                command_for("discover", feature.id()),
                discovery.id
            );
            fail!(CannotAddTask, format!("{path} has no list that a task can be added to"), hint);
        };
        context.repo.checkout(worktree).write_file(path.as_bytes().as_bstr(), &bytes)?;
        context
            .store()
            .write(|transaction| transaction.append(feature.id(), Happened::Approved { id: discovery.id.clone() }))?;
        Ok(id)
    };
    let is_unstarted = loaded.place.branch.is_none() || feature.merged;
    match loaded.place.origin.as_ref().filter(|_| is_unstarted).or(loaded.place.worktree.as_ref()) {
        Some(worktree) => add(worktree),
        None => add(&Session::open(runner, &feature.folder)?.worktree),
    }
}
