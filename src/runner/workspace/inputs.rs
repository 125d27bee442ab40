//! People write and edit a feature's files in their own checkout, committed or not. Before each step
//! those edits are merged into the feature's worktree, and their checkout is left as it is.

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::doubts::{doubt_ticks, ticked, without};
use crate::error::Code;
use crate::files::{Disk, Files, require_inside};
use crate::git::{Leaf, Oid, Worktree};
use crate::runner::transaction::{carry, is_running_in};
use crate::runner::{Session, blocked};
use crate::store::SavedKind;

/// The files under `folder`, which are few, so that no process is started when none has changed.
fn files_under(disk: &Disk, folder: &str, found: &mut Vec<String>) -> Result<()> {
    for entry in disk.list(folder)?.into_iter().filter(|entry| entry.name != ".git") {
        let path = format!("{folder}/{}", entry.name);
        if entry.is_dir { files_under(disk, &path, found)? } else { found.push(path) }
    }
    Ok(())
}

/// Whether `leaf` is the version of `path` that the feature has taken over.
pub fn is_imported(session: &Session, path: &[u8], leaf: Option<Leaf>) -> Result<bool> {
    let Some(imported) = session.store().memo(session.id())?.imported else { return Ok(false) };
    Ok(leaf.is_some()
        && crate::git::is_under(path, &session.folder.path)
        && session.context.repo.files(imported).leaf(path)? == leaf)
}

/// The files of `origin` as the feature last saw them.
pub(super) fn known(session: &Session, origin: &Worktree) -> Result<Oid> {
    let (repo, imported) = (&session.context.repo, session.store().memo(session.id())?.imported);
    imported.map_or_else(|| repo.tree_of(repo.checkout(origin).head_commit()?), Ok)
}

/// Returns whether anything came over.
pub fn import(session: &Session, origin: &Worktree) -> Result<bool> {
    let (repo, folder) = (&session.context.repo, &session.folder.path);
    let source = repo.checkout(origin);
    require_inside(&origin.path, folder)?;
    let known = known(session, origin)?;
    let (disk, known_files) = (Disk(origin.path.clone()), repo.files(known));
    let mut paths = Vec::new();
    files_under(&disk, folder, &mut paths)?;
    let mut edited: Vec<BString> = Vec::new();
    for path in paths {
        let full = origin.path.join(&path);
        let metadata = full.symlink_metadata()?;
        if metadata.len() > session.context.settings.max_file_bytes {
            continue;
        }
        let id = metadata.is_file().then(|| repo.blob_id(&std::fs::read(&full)?)).transpose()?;
        if id.is_none() || known_files.leaf(&path)?.map(|leaf| leaf.id) != id {
            edited.push(path.into());
        }
    }
    let theirs = source.with_files(known, &edited)?;
    if theirs == known && session.store().memo(session.id())?.doubted.is_empty() {
        return Ok(false);
    }
    for worktree in repo.worktrees()? {
        if is_running_in(session.context, &worktree, session.id())? {
            doubt_ticks(session, origin)?;
        }
    }
    let doubted = session.store().memo(session.id())?.doubted;
    let (old, new) = (without(session, known, &doubted)?, without(session, theirs, &doubted)?);
    if old != new {
        apply(session, origin, old, new)?;
    }
    let still_doubted = &doubted & &ticked(session, theirs)?;
    session.write(|transaction| {
        transaction.amend_memo(session.id(), |memo| (memo.imported, memo.doubted) = (Some(theirs), still_doubted))
    })?;
    Ok(old != new)
}

fn apply(session: &Session, origin: &Worktree, known: Oid, theirs: Oid) -> Result<()> {
    let (repo, checkout) = (&session.context.repo, session.checkout());
    checkout.require_no_operation()?;
    let before = session.snapshot(None)?;
    let merged = carry(repo, &session.folder, known, theirs, before.work)?;
    if let Some(path) = merged.conflicts.first() {
        let (one, other) = (repo.checkout(origin).path_of(path.as_bstr()), checkout.path_of(path.as_bstr()));
        return Err(blocked(
            Code::InputConflict,
            format!("{} was edited in lines that the feature has changed too", one.display()),
            format!("Make your edit in {} instead, and take it back in the first.", other.display()),
        ));
    }
    let changes = repo.diff(before.work, merged.tree)?;
    let dirty = repo.diff(before.head_tree, before.work)?;
    if changes.iter().any(|change| dirty.iter().any(|other| other.path == change.path)) {
        session.write(|transaction| {
            transaction.save(SavedKind::Backup, "before taking over edits", &session.worktree, &before, None, &[])
        })?;
    }
    // Git removes a file before it finds out that its new content has been pruned.
    session.store().pin(&session.worktree, merged.tree, &before)?;
    checkout.write_changes(&changes).map(drop)
}
