//! Bringing a removed worktree back.

use anyhow::Result;
use bstr::ByteSlice;
use schemars::JsonSchema;
use serde::Serialize;

use crate::catalog::Context;
use crate::fail;
use crate::git::{HookLimits, Snapshot, Worktree, branch_ref};
use crate::ops::shown;
use crate::store::{Removed, SavedKind, Timestamp, new_id};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Backup {
    pub name: String,
    pub path: String,
    pub branch: Option<String>,
    pub removed: Timestamp,
    pub r#ref: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Backups {
    pub backups: Vec<Backup>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Restored {
    pub name: String,
    pub path: String,
    pub branch: Option<String>,
    pub warnings: Vec<String>,
}

pub fn backups(context: &Context) -> Result<Backups> {
    let backup = |removed: Removed| Backup {
        r#ref: removed.about.ref_name(),
        path: removed.about.path.as_bstr().to_string(),
        name: removed.about.name,
        branch: removed.saved.snapshot.branch,
        removed: removed.about.timestamp,
    };
    Ok(Backups { backups: context.store().removed()?.into_iter().map(backup).collect() })
}

/// By its name or its ref, else the newest of this branch, path or feature.
pub fn restore(context: &Context, name: &str) -> Result<Restored> {
    let all = context.store().removed()?;
    let named = all.iter().find(|it| it.about.name == name || it.about.ref_name() == name);
    let fitting =
        all.iter().find(|it| it.saved.snapshot.branch.as_deref() == Some(name) || it.about.path.as_bstr() == name);
    let of_feature = || {
        let is_its = super::branches_of(context, name).ok()?;
        all.iter().find(|it| is_its(it.saved.snapshot.branch.as_deref()))
    };
    match named.or(fitting).or_else(of_feature) {
        Some(removed) => bring_back(context, removed),
        None => {
            fail!(UnknownBackup, format!("there is no backup `{name}`"), "`git speckit worktree restore` lists them.")
        }
    }
}

/// Brings back what the last command in `here` removed, if it has done nothing since. Each comes with its backup.
pub(in crate::ops) fn undo_removals(context: &Context, here: &Worktree) -> Result<Vec<(Removed, Restored)>> {
    let since = context.store().undo_point(here)?.map(|saved| saved.about.timestamp);
    let mut own = context.store().removed()?;
    own.retain(|it| it.about.removed_from == Some(here.id()) && Some(it.about.timestamp) >= since);
    let batch = own.first().map(|newest| newest.about.batch.clone());
    own.retain(|it| Some(&it.about.batch) == batch.as_ref());
    own.into_iter().map(|removed| bring_back(context, &removed).map(|restored| (removed, restored))).collect()
}

/// The worktree to fill: a new one, or the one that an earlier try has left. It is locked until it is complete.
fn make_place(context: &Context, removed: &Removed) -> Result<Worktree> {
    let (repo, store, saved) = (&context.repo, context.store(), &removed.saved.snapshot);
    let (path, backup) = (removed.about.path.as_bstr().to_path_lossy(), removed.about.ref_name());
    let _lock = store.lock("worktrees")?;
    let there = repo.worktrees()?.into_iter().find(|worktree| worktree.path == path);
    let is_ours = there.as_ref().and_then(Worktree::being_restored_from).as_ref() == Some(&backup);
    if let Some(begun) = there.as_ref().filter(|it| is_ours && it.is_valid() && !it.is_being_added()) {
        return Ok(begun.clone());
    }
    if std::fs::read_dir(&path).map_or(path.exists(), |mut entries| entries.next().is_some()) {
        fail!(
            PathTaken,
            format!("{} exists, so the backup is not restored", path.display()),
            "Move that away, and try again."
        );
    }
    // Git still counts on a folder that was moved away.
    if let Some(gone) = there.filter(|_| !path.exists()) {
        is_ours.then(|| repo.checkout(&gone).unlock()).transpose()?;
        repo.delete_worktree(&gone)?;
        store.write(|transaction| transaction.forget_worktree(&gone))?;
    }
    let mut branch = saved.branch.as_deref();
    if let Some(name) = branch {
        let tip = repo.find_branch(name)?;
        if tip.is_some_and(|tip| tip != saved.head) || repo.worktrees()?.iter().any(|it| it.branch == saved.branch) {
            branch = None;
        } else if tip.is_none() {
            store.write(|transaction| transaction.set(&branch_ref(name), Some(saved.head)))?;
        }
    }
    repo.add_worktree_to_restore(&path, branch, saved.head, &backup)
}

fn bring_back(context: &Context, removed: &Removed) -> Result<Restored> {
    let (repo, store, saved) = (&context.repo, context.store(), &removed.saved.snapshot);
    let worktree = make_place(context, removed)?;
    let (branch, mut warnings) = (worktree.branch.clone(), Vec::new());
    if let Some(name) = saved.branch.as_ref().filter(|_| branch.is_none()) {
        warnings.push(format!("{name} has moved on or is checked out elsewhere, so HEAD is detached where it was"));
    }
    let checkout = repo.checkout(&worktree);
    checkout.clear_stale_locks();
    let failure = checkout.init_submodules(HookLimits { timeout: context.settings.gate_timeout, mark: &new_id() })?;
    warnings.extend(failure.map(|output| format!("its submodules are missing: {output}")));
    let now = checkout.snapshot(context.scope(None), None)?;
    // Somebody may have worked in what an earlier try left.
    if now.head != saved.head || !(now.is_clean() || now.work == saved.work) {
        let label = format!("before restoring {}", removed.about.name);
        let found =
            store.write(|transaction| transaction.save(SavedKind::Backup, &label, &worktree, &now, None, &[]))?;
        warnings.push(format!("what was there is in {}", found.ref_name()));
    }
    let left = checkout.restore(&now, &Snapshot { branch: branch.clone(), ..saved.clone() })?;
    checkout.write_exactly(removed.ignored, &removed.about.permissions)?;
    warnings.extend(left.iter().map(|path| format!("{path} is only in {}", removed.saved.ref_name())));
    store.write(|transaction| {
        // Which of its changes are a feature's unfinished work goes back with them.
        if removed.saved.about.worktree == worktree.id() && branch == saved.branch {
            removed.saved.about.refs.iter().try_for_each(|(name, id)| transaction.set(name, id.map(|id| id.0)))?;
        }
        transaction.set(&removed.about.ref_name(), None)
    })?;
    checkout.unlock()?;
    Ok(Restored { name: removed.about.name.clone(), path: shown(&worktree.path), branch, warnings })
}
