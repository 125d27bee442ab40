//! `checkpoint` and `diff`, and in `restore` the two ways back: `rollback` and `undo`.

mod landing;
mod of_feature;
mod restore;

use anyhow::Result;
use bstr::ByteSlice;
use schemars::JsonSchema;
use serde::Serialize;

pub use of_feature::{RestoredFeature, undo_feature};
pub use restore::{Restored, Undone, rollback, undo};

use super::here;
use crate::catalog::{Catalog, Context};
use crate::error::{Code, Failure};
use crate::fail;
use crate::git::Change;
use crate::inert::{command_for, command_in};
use crate::store::{Saved, SavedKind, Timestamp};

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
    /// Where to look instead, if there are none here.
    #[serde(skip)]
    pub elsewhere: Option<String>,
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
    let (kind, label) = (SavedKind::Checkpoint, label.unwrap_or("checkpoint"));
    let saved = context
        .store()
        .write(|transaction| transaction.save(kind, label, worktree, &snapshot, feature.as_deref(), &[]))?;
    Ok(summary(&saved))
}

/// This worktree's checkpoints, attempts and backups, the newest first.
pub fn list(context: &Context) -> Result<Listing> {
    let catalog = context.catalog()?;
    let (id, all) = (here(&catalog)?.id(), context.store().all_saved()?);
    let checkpoints: Vec<_> = all.iter().filter(|saved| saved.about.worktree == id).map(summary).collect();
    let elsewhere = if checkpoints.is_empty() { elsewhere(&catalog, "checkpoint --list")? } else { None };
    Ok(Listing { checkpoints, elsewhere })
}

/// Names the worktree in which the tool last did something, since that is often not the user's.
fn elsewhere(catalog: &Catalog, verb: &str) -> Result<Option<String>> {
    let mut points = Vec::new();
    for worktree in &catalog.worktrees {
        points.extend(catalog.context.store().undo_point(worktree)?.map(|saved| (saved.about, worktree)));
    }
    Ok(points.into_iter().max_by_key(|(about, _)| about.timestamp).map(|(about, worktree)| {
        let command = match about.feature.filter(|_| verb == "undo") {
            Some((feature, _)) => command_for(verb, &feature),
            None => command_in(&worktree.path, verb),
        };
        format!("The last step ran in another worktree: `{command}`.")
    }))
}

/// The remedy for a feature's name in place of a checkpoint's, which `undo` would have taken.
fn for_feature(catalog: &Catalog, wanted: &str, verb: &str) -> Option<String> {
    let loaded = catalog.load_alone(&catalog.find(wanted).ok()?).ok()?;
    let (id, undo) = (loaded.feature.id(), command_for("undo", loaded.feature.id()));
    Some(match &loaded.place.worktree {
        Some(worktree) => format!(
            "{id} is a feature. `{}` goes by its latest checkpoint, and `{}` shows the others.",
            command_in(&worktree.path, verb),
            command_in(&worktree.path, "checkpoint --list")
        ),
        None => format!("{id} is a feature, and has no worktree. `{undo}` takes back what the tool last did to it."),
    })
}

fn find(catalog: &Catalog, id: Option<&str>, verb: &str) -> Result<Saved> {
    let store = catalog.context.store();
    if let Some(id) = id {
        return store.find_saved(id).map_err(|error| {
            let hint = Failure::is(&error, Code::UnknownCheckpoint).then(|| for_feature(catalog, id, verb)).flatten();
            match hint {
                Some(hint) => Failure { hint, ..Failure::of(&error) }.into(),
                None => error,
            }
        });
    }
    match store.latest_checkpoint(here(catalog)?)? {
        Some(saved) => Ok(saved),
        None => fail!(
            NoCheckpoint,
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
