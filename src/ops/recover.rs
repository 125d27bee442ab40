//! `checkpoint`, `diff`, `rollback` and `undo`.

use anyhow::Result;
use bstr::ByteSlice;
use schemars::JsonSchema;
use serde::Serialize;

use super::{here, shown, worktree};
use crate::catalog::{Catalog, Context};
use crate::fail;
use crate::git::{Change, Worktree, branch_ref};
use crate::runner::transaction::Open;
use crate::store::{Happened, Id, Removed, Saved, SavedKind, Timestamp};

const BEFORE_UNDO: &str = "before undo";

#[derive(Debug, Serialize, JsonSchema)]
pub struct Summary {
    pub id: String,
    pub r#ref: String,
    pub kind: SavedKind,
    pub label: String,
    pub timestamp: Timestamp,
    /// Untracked files that it does not hold, and that a rollback leaves alone.
    pub skipped: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Listing {
    pub checkpoints: Vec<Summary>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct FileChange {
    pub path: String,
    pub status: &'static str,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Diff {
    pub id: String,
    pub files: Vec<FileChange>,
    pub patch: String,
    #[serde(skip)]
    pub raw: Vec<u8>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Restored {
    pub id: String,
    pub label: String,
    /// What was there before, which `undo` brings back.
    pub saved: Summary,
    pub head: Id,
    pub previous_head: Id,
    pub files: Vec<FileChange>,
    /// Not restored, because an ignored file is in their place.
    pub left: Vec<String>,
    /// The removed worktrees that were brought back, when that is what was undone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub worktrees: Vec<worktree::Restored>,
}

fn summary(saved: &Saved) -> Summary {
    Summary {
        id: saved.id(),
        r#ref: saved.ref_name(),
        kind: saved.about.kind,
        label: saved.about.label.clone(),
        timestamp: saved.about.timestamp,
        skipped: saved.snapshot.extras.skipped.iter().map(|path| path.as_bstr().to_string()).collect(),
    }
}

fn file_changes(changes: Vec<Change>) -> Vec<FileChange> {
    let status = |change: &Change| match (change.before, change.after) {
        (None, _) => "added",
        (_, None) => "deleted",
        _ => "modified",
    };
    changes.iter().map(|change| FileChange { path: change.name().into_owned(), status: status(change) }).collect()
}

pub fn checkpoint(context: &Context, label: Option<&str>) -> Result<Summary> {
    let catalog = context.catalog()?;
    let worktree = here(&catalog)?;
    let checkout = context.repo.checkout(worktree);
    checkout.require_no_operation()?;
    // The last checkpoint knows this branch's feature, which spares a search of all features.
    let feature =
        match context.store().latest_checkpoint(worktree)?.filter(|last| last.snapshot.branch == worktree.branch) {
            Some(last) => last.about.feature.map(|(feature, _)| feature),
            None => catalog.of_branch(worktree.branch.as_deref())?.map(|folder| folder.id),
        };
    let snapshot = checkout.snapshot(context.scope(None), None)?;
    let save = |transaction: &mut crate::store::Transaction| {
        transaction.save(
            SavedKind::Checkpoint,
            label.unwrap_or("checkpoint"),
            worktree,
            &snapshot,
            feature.as_deref(),
            &[],
        )
    };
    context.store().write(save).map(|saved| summary(&saved))
}

/// This worktree's checkpoints, attempts and backups, the newest first.
pub fn list(context: &Context) -> Result<Listing> {
    let id = here(&context.catalog()?)?.id();
    Ok(Listing {
        checkpoints: context
            .store()
            .all_saved()?
            .iter()
            .filter(|saved| saved.about.worktree == id)
            .map(summary)
            .collect(),
    })
}

/// Names the worktree in which the tool last did something, since that is often not the user's.
fn elsewhere(catalog: &Catalog, verb: &str) -> Result<Option<String>> {
    let mut points = Vec::new();
    for worktree in &catalog.worktrees {
        points.extend(
            catalog.context.store().undo_point(worktree)?.map(|saved| (saved.about.timestamp, shown(&worktree.path))),
        );
    }
    Ok(points.into_iter().max().map(|(_, path)| {
        format!("The last step ran in another worktree: `git -C {} speckit {verb}`.", shell_words::quote(&path))
    }))
}

fn find(catalog: &Catalog, id: Option<&str>, verb: &str) -> Result<Saved> {
    let store = catalog.context.store();
    match id.map_or_else(|| store.latest_checkpoint(here(catalog)?), |id| store.find_saved(id).map(Some))? {
        Some(saved) => Ok(saved),
        None => fail!(
            "no_checkpoint",
            "this worktree has no checkpoint",
            elsewhere(catalog, verb)?.unwrap_or("Take one with `git speckit checkpoint`.".to_owned())
        ),
    }
}

/// What has changed in the files since a checkpoint.
pub fn diff(context: &Context, id: Option<&str>, summary_only: bool) -> Result<Diff> {
    let (repo, catalog) = (&context.repo, context.catalog()?);
    let saved = find(&catalog, id, "diff")?;
    let now = repo.checkout(here(&catalog)?).snapshot(context.scope(None), Some(&saved.snapshot))?;
    let raw = repo.patch(saved.snapshot.work, now.work, summary_only)?;
    Ok(Diff {
        id: saved.id(),
        files: file_changes(repo.diff(saved.snapshot.work, now.work)?),
        patch: raw.to_str_lossy().into_owned(),
        raw,
    })
}

pub fn rollback(context: &Context, id: Option<&str>) -> Result<Restored> {
    let catalog = context.catalog()?;
    restore(&catalog, &find(&catalog, id, "rollback")?, "before rollback")
}

pub fn undo(context: &Context) -> Result<Restored> {
    let catalog = context.catalog()?;
    let (removed, worktrees): (Vec<_>, _) = worktree::undo_removals(context, here(&catalog)?)?.into_iter().unzip();
    if let Some(Removed { saved, .. }) = removed.first() {
        let (id, label, head) = (saved.id(), saved.about.label.clone(), Id(saved.snapshot.head));
        let (files, left) = (Vec::new(), Vec::new());
        return Ok(Restored { id, label, saved: summary(saved), head, previous_head: head, files, left, worktrees });
    }
    match context.store().undo_point(here(&catalog)?)? {
        Some(saved) if saved.about.label == BEFORE_UNDO => {
            let unfinished = context.store().restoring(here(&catalog)?)?;
            restore(&catalog, &unfinished.unwrap_or(saved), BEFORE_UNDO)
        }
        Some(saved) => restore(&catalog, &saved, BEFORE_UNDO),
        None => fail!(
            "nothing_to_undo",
            "the tool has changed nothing in this worktree",
            elsewhere(&catalog, "undo")?.unwrap_or("There is nothing to take back.".to_owned())
        ),
    }
}

/// Whether a step was left open here by a holder that is gone. A running one is refused.
fn has_dead_step(context: &Context, worktree: &Worktree) -> Result<bool> {
    let Some(open) = Open::find(context, worktree)? else { return Ok(false) };
    let (feature, id) = (&open.attempt.feature, &open.attempt.claim);
    match context.store().live_claims(feature)?.into_iter().find(|claim| claim.id == *id) {
        Some(claim) if claim.holder.worktree.is_none() => Err(claim.refusal(feature).into()),
        // An agent that drives itself may go back, and then carry on with its step.
        Some(_) => Ok(false),
        None => {
            crate::process::end_marked(id);
            context.repo.checkout(worktree).clear_stale_locks();
            Ok(true)
        }
    }
}

fn restore(catalog: &Catalog, target: &Saved, label: &str) -> Result<Restored> {
    let (context, worktree) = (catalog.context, here(catalog)?);
    let (repo, store, checkout) = (&context.repo, context.store(), context.repo.checkout(worktree));
    let ends_step = has_dead_step(context, worktree)?;
    if !ends_step {
        checkout.require_no_operation()?;
    }
    let refs = if target.about.worktree == worktree.id() { &target.about.refs[..] } else { &[] };
    let mut names: Vec<String> = refs.iter().map(|(name, _)| name.clone()).collect();
    names.extend(
        target.snapshot.branch.as_deref().filter(|branch| Some(*branch) != worktree.branch.as_deref()).map(branch_ref),
    );
    let is_moved = |other: &&Worktree| {
        other != &worktree && other.branch.as_deref().is_some_and(|branch| names.contains(&branch_ref(branch)))
    };
    if let Some(other) = catalog.worktrees.iter().find(is_moved) {
        let message = format!(
            "this would move {}, which is checked out in {}",
            other.branch.as_deref().unwrap_or_default(),
            other.path.display()
        );
        fail!(
            "branch_in_use",
            message,
            format!("Run it there, or take only the files with `git restore --source {} .`", target.ref_name())
        );
    }
    let now = checkout.snapshot(context.scope(None), Some(&target.snapshot))?;
    let feature = target.about.feature.as_ref().map(|(feature, _)| feature.as_str());
    let unfinished = store.restoring(worktree)?.filter(|unfinished| unfinished.commit == target.commit);
    let saved = store.write(|transaction| {
        let saved = transaction.save(SavedKind::Backup, label, worktree, &now, feature, &names)?;
        // What a restore that was cut short has left is no state to go back to.
        if unfinished.is_none() {
            transaction.set_undo_point(worktree, &saved)?;
        }
        transaction.set_restoring(worktree, Some(target))?;
        Ok(saved)
    })?;
    let left = checkout.restore(&now, &target.snapshot)?;
    store.write(|transaction| {
        for (name, id) in
            refs.iter().filter(|(name, _)| Some(name) != target.snapshot.branch.as_deref().map(branch_ref).as_ref())
        {
            transaction.take_ref_back(target, name, *id)?;
        }
        transaction.set_restoring(worktree, None)?;
        if ends_step {
            transaction.clear_running(worktree)?;
        }
        if let Some((feature, tip)) = &target.about.feature {
            let mut progress = Box::new(store.recorded_at(tip.map(|id| id.0), feature)?.state.progress);
            let current = transaction.recorded(feature)?.state.progress;
            // The settings do not go back with the files, so a change to them still needs approval.
            progress.holds.retain(|hold| !hold.pins_gates);
            progress.holds.extend(current.holds.iter().filter(|hold| hold.pins_gates).cloned());
            if *progress != current {
                transaction.append(feature, Happened::Restored { checkpoint: target.id(), progress })?;
            }
        }
        Ok(())
    })?;
    Ok(Restored {
        id: target.id(),
        label: target.about.label.clone(),
        saved: summary(&saved),
        head: Id(target.snapshot.head),
        previous_head: Id(now.head),
        files: file_changes(repo.diff(now.work, target.snapshot.work)?),
        left: left.iter().map(ToString::to_string).collect(),
        worktrees: Vec::new(),
    })
}
