//! `rollback` and `undo`. What they overwrite is saved first, and one that was cut short can be repeated.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::{FileChange, Summary, elsewhere, file_changes, find, summary};
use crate::catalog::{Catalog, Context};
use crate::fail;
use crate::git::{Worktree, branch_ref};
use crate::ops::{Acknowledgement, clear, here, live_claim_of, worktree};
use crate::runner::transaction::{Open, bring_back, step_lock};
use crate::store::{Happened, Id, Local, Removed, Saved, SavedKind, Transaction};

const BEFORE_UNDO: &str = "before undo";

#[derive(Debug, Serialize, JsonSchema)]
pub struct Restored {
    pub id: String,
    pub label: String,
    /// What was there before, which `undo` brings back.
    pub saved: Summary,
    pub head: Id,
    pub previous_head: Id,
    pub files: Vec<FileChange>,
    /// Not restored, because an ignored or very large file is in their place.
    pub left: Vec<String>,
    /// The removed worktrees that were brought back, when that is what was undone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub worktrees: Vec<worktree::Restored>,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Undone {
    /// A feature that was cleared is back.
    Clear(Acknowledgement),
    Feature(Box<super::RestoredFeature>),
    Other(Box<Restored>),
}

pub fn rollback(context: &Context, id: Option<&str>) -> Result<Restored> {
    let catalog = context.catalog()?;
    restore(&catalog, &find(&catalog, id, "rollback")?, "before rollback")
}

/// Takes back whichever came last: a `clear`, a removal of worktrees, or a change to this one.
pub fn undo(context: &Context) -> Result<Undone> {
    if let Some(brought_back) = clear::undo(context)? {
        return Ok(Undone::Clear(brought_back));
    }
    let catalog = context.catalog()?;
    let restored = undo_removals(context, here(&catalog)?)?.map_or_else(|| undo_change(&catalog), Ok)?;
    Ok(Undone::Other(Box::new(restored)))
}

fn undo_removals(context: &Context, here: &Worktree) -> Result<Option<Restored>> {
    let (removed, worktrees): (Vec<_>, _) = worktree::undo_removals(context, here)?.into_iter().unzip();
    Ok(removed.first().map(|Removed { saved, .. }| Restored {
        id: saved.id(),
        label: saved.about.label.clone(),
        saved: summary(saved),
        head: Id(saved.snapshot.head),
        previous_head: Id(saved.snapshot.head),
        files: Vec::new(),
        left: Vec::new(),
        worktrees,
    }))
}

pub(super) fn undo_change(catalog: &Catalog) -> Result<Restored> {
    let (store, worktree) = (catalog.context.store(), here(catalog)?);
    let Some(point) = store.undo_point(worktree)? else {
        fail!(
            NothingToUndo,
            "the tool has changed nothing in this worktree",
            elsewhere(catalog, "undo")?.unwrap_or("There is nothing to take back.".to_owned())
        );
    };
    super::landing::require_undoable(catalog.context, &point)?;
    // An undo that was cut short is finished, and not undone.
    let unfinished = if point.about.label == BEFORE_UNDO { store.restoring(worktree)? } else { None };
    restore(catalog, &unfinished.unwrap_or(point), BEFORE_UNDO)
}

/// Ends what is left of a step whose holder is gone, and returns whether there was one. A running one is refused.
fn end_dead_step(context: &Context, worktree: &Worktree) -> Result<bool> {
    let Some(open) = Open::find(context, worktree)? else { return Ok(false) };
    match live_claim_of(context, &open)? {
        Some(claim) if claim.holder.worktree.is_none() => Err(claim.refusal(&open.attempt.feature).into()),
        // An agent that drives itself may go back, and then carry on with its step.
        Some(_) => Ok(false),
        None => {
            crate::process::end_marked(&open.attempt.claim);
            context.repo.checkout(worktree).clear_stale_locks();
            Ok(true)
        }
    }
}

fn restore(catalog: &Catalog, target: &Saved, label: &str) -> Result<Restored> {
    let (context, worktree) = (catalog.context, here(catalog)?);
    let (store, checkout) = (context.store(), context.repo.checkout(worktree));
    let _alone = store.lock(&step_lock(worktree))?;
    let ends_step = end_dead_step(context, worktree)?;
    if !ends_step {
        checkout.require_no_operation()?;
    }
    let mut refs = if target.about.worktree == worktree.id() { target.about.refs.clone() } else { Vec::new() };
    let is_journal = |name: &String| name.starts_with(&Local::Running.prefix());
    // The step of an agent that is still at work stays as it is.
    let goes_on = !ends_step && Open::find(context, worktree)?.is_some();
    refs.retain(|(name, _)| !(goes_on && is_journal(name)));
    let branch = target.snapshot.branch.as_deref().map(branch_ref);
    let mut moved: Vec<String> = refs.iter().map(|(name, _)| name.clone()).collect();
    moved.extend(branch.clone().filter(|_| target.snapshot.branch != worktree.branch));
    require_not_in_use(catalog, worktree, &moved, target)?;

    let now = checkout.snapshot(context.scope(None), Some(&target.snapshot))?;
    let feature = target.about.feature.as_ref().map(|(feature, _)| feature.as_str());
    let is_repeated = store.restoring(worktree)?.is_some_and(|unfinished| unfinished.commit == target.commit);
    let saved = store.write(|transaction| {
        let saved = transaction.save(SavedKind::Backup, label, worktree, &now, feature, &moved)?;
        // What a restore that was cut short has left is no state to go back to.
        if !is_repeated {
            transaction.set_undo_point(worktree, &saved)?;
        }
        transaction.set_restoring(worktree, Some(target))?;
        Ok(saved)
    })?;
    let left = checkout.restore(&now, &target.snapshot)?;
    store.write(|transaction| {
        if ends_step {
            transaction.clear_running(worktree)?;
        }
        for (name, id) in refs.iter().filter(|(name, _)| Some(name) != branch.as_ref()) {
            transaction.take_ref_back(target, name, *id)?;
        }
        transaction.set_restoring(worktree, None)?;
        restore_progress(transaction, target)
    })?;
    if target.about.kind != SavedKind::Backup && refs.iter().any(|(name, _)| is_journal(name)) {
        bring_back(context, worktree, &target.snapshot)?;
    }
    Ok(Restored {
        id: target.id(),
        label: target.about.label.clone(),
        saved: summary(&saved),
        head: Id(target.snapshot.head),
        previous_head: Id(now.head),
        files: file_changes(context.repo.diff(now.work, target.snapshot.work)?),
        left: left.iter().map(ToString::to_string).collect(),
        worktrees: Vec::new(),
    })
}

/// Refuses to move a branch that another worktree has checked out.
fn require_not_in_use(catalog: &Catalog, here: &Worktree, moved: &[String], target: &Saved) -> Result<()> {
    for other in catalog.worktrees.iter().filter(|other| *other != here) {
        if let Some(branch) = other.branch.as_deref().filter(|branch| moved.contains(&branch_ref(branch))) {
            fail!(
                BranchInUse,
                format!("this would move {branch}, which is checked out in {}", other.path.display()),
                format!("Run it there, or take only the files with `git restore --source {} .`", target.ref_name())
            );
        }
    }
    Ok(())
}

fn restore_progress(transaction: &mut Transaction, target: &Saved) -> Result<()> {
    let Some((feature, tip)) = &target.about.feature else { return Ok(()) };
    let mut progress = Box::new(transaction.store.recorded_at(tip.map(|id| id.0), feature)?.state.progress);
    let current = transaction.recorded(feature)?.state.progress;
    // The settings do not go back with the files, so a change to them still needs approval.
    progress.holds.retain(|hold| !hold.pins_gates);
    progress.holds.extend(current.holds.iter().filter(|hold| hold.pins_gates).cloned());
    if *progress != current {
        let landing_undone = current.landed.is_some() && progress.landed.is_none();
        transaction.append(feature, Happened::Restored { checkpoint: target.id(), landing_undone, progress })?;
    }
    Ok(())
}
