//! Bringing a removed worktree back.

use anyhow::Result;
use bstr::ByteSlice;
use schemars::JsonSchema;
use serde::Serialize;

use crate::catalog::Context;
use crate::fail;
use crate::git::{HookLimits, Snapshot, Worktree, branch_ref};
use crate::ops::shown;
use crate::store::{Removed, Timestamp, new_id};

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

fn bring_back(context: &Context, removed: &Removed) -> Result<Restored> {
    let (repo, store, saved) = (&context.repo, context.store(), &removed.saved.snapshot);
    let (path, mut warnings) = (removed.about.path.as_bstr().to_path_lossy(), Vec::new());
    if std::fs::read_dir(&path).map_or(path.exists(), |mut entries| entries.next().is_some()) {
        fail!(
            PathTaken,
            format!("{} exists, so the backup is not restored", path.display()),
            "Move that away, and try again."
        );
    }
    let (lock, worktrees) = (store.lock("worktrees")?, repo.worktrees()?);
    let mut branch = saved.branch.clone();
    if let Some(name) = &saved.branch {
        let tip = repo.find_branch(name)?;
        if tip.is_some_and(|tip| tip != saved.head) || worktrees.iter().any(|other| other.branch == saved.branch) {
            warnings.push(format!("{name} has moved on or is checked out elsewhere, so HEAD is detached where it was"));
            branch = None;
        } else if tip.is_none() {
            store.write(|transaction| transaction.set(&branch_ref(name), Some(saved.head)))?;
        }
    }
    let worktree = match &branch {
        Some(name) => repo.add_worktree(&path, name)?,
        None => repo.add_detached_worktree(&path, saved.head)?,
    };
    drop(lock);
    let checkout = repo.checkout(&worktree);
    let failure = checkout.init_submodules(HookLimits { timeout: context.settings.gate_timeout, mark: &new_id() })?;
    warnings.extend(failure.map(|output| format!("its submodules are missing: {output}")));
    let left = checkout.restore(
        &checkout.snapshot(context.scope(None), None)?,
        &Snapshot { branch: branch.clone(), ..saved.clone() },
    )?;
    checkout.write_exactly(removed.ignored, &removed.about.permissions)?;
    warnings.extend(left.iter().map(|path| format!("{path} is only in {}", removed.saved.ref_name())));
    store.write(|transaction| {
        // Which of its changes are a feature's unfinished work goes back with them.
        if removed.saved.about.worktree == worktree.id() && branch == saved.branch {
            removed.saved.about.refs.iter().try_for_each(|(name, id)| transaction.set(name, id.map(|id| id.0)))?;
        }
        transaction.set(&removed.about.ref_name(), None)
    })?;
    Ok(Restored { name: removed.about.name.clone(), path: shown(&worktree.path), branch, warnings })
}
