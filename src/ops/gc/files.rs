//! Which files are due: transcripts, logs, caches, and the repositories that were set aside.
//!
//! Lock files stay. They are empty, and deleting one lets two processes hold the lock.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use super::{Item, Kind, Plan, overdue};
use crate::ops::shown;
use crate::runner::transaction::Open;
use crate::store::{Timestamp, bytes_in_words, room_of};

/// So many transcripts and logs stay however large they are.
const ALWAYS_FITTING: usize = 3;

fn inside(folder: &Path) -> Vec<PathBuf> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

fn written(path: &Path) -> Timestamp {
    path.symlink_metadata().and_then(|file| file.modified()).map_or_else(|_| Timestamp::now(), Timestamp::from)
}

fn item(kind: Kind, path: &Path, reason: String) -> Item {
    let id = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    Item { kind, id, name: shown(path), timestamp: written(path), reason }
}

/// Whether a git directory has a ref, and so commits, or may have.
fn has_history(git_dir: &Path) -> bool {
    fn has_file(path: &Path) -> bool {
        !path.is_dir() || path.is_symlink() || inside(path).iter().any(|path| has_file(path))
    }
    ["packed-refs", "logs", "reftable"].iter().any(|name| git_dir.join(name).exists())
        || has_file(&git_dir.join("refs"))
}

pub(super) fn due(plan: &mut Plan) -> Result<Vec<PathBuf>> {
    Ok([output(plan)?, caches(plan), nested_repositories(plan)].concat())
}

/// Transcripts and logs, and the folders that those have left empty.
fn output(plan: &mut Plan) -> Result<Vec<PathBuf>> {
    let (context, store) = (plan.context, plan.context.store());
    let (home, mut paths) = (store.local_folder(), Vec::new());
    let folders = inside(&home.join("transcripts"));
    let transcripts = folders.iter().flat_map(|folder| inside(folder)).map(|path| (Kind::Transcript, path));
    let mut output: Vec<_> =
        transcripts.chain(inside(&home.join("logs")).into_iter().map(|it| (Kind::Log, it))).collect();
    output.sort_by_cached_key(|(_, path)| std::cmp::Reverse(written(path)));
    let open = context.repo.worktrees()?.into_iter().filter_map(|worktree| Open::find(context, &worktree).ok()?);
    let in_use: HashSet<PathBuf> =
        open.map(|it| store.transcript_path(&it.attempt.feature, it.attempt.clock)).collect();
    let mut room = 0;
    for (index, (kind, path)) in output.into_iter().enumerate() {
        room += room_of(&path);
        let is_surplus = room > plan.limits.log_bytes && index >= ALWAYS_FITTING;
        let surplus = || is_surplus.then(|| format!("not in the newest {}", bytes_in_words(plan.limits.log_bytes)));
        if let Some(reason) =
            overdue(written(&path), plan.limits.logs).or_else(surplus).filter(|_| !in_use.contains(&path))
        {
            plan.judge(item(kind, &path, reason), None);
            paths.push(path);
        }
    }
    // One that has been empty for a while is not about to get a step's first line.
    let is_left =
        |folder: &PathBuf| inside(folder).is_empty() && Timestamp::now().since(written(folder)).as_secs() > 60;
    paths.extend(folders.into_iter().filter(is_left));
    Ok(paths)
}

fn caches(plan: &mut Plan) -> Vec<PathBuf> {
    let store = plan.context.store();
    let (home, mut paths) = (store.local_folder(), Vec::new());
    let is_alive = |sign: &PathBuf| sign.file_name().is_some_and(|name| store.is_present(&name.to_string_lossy()));
    let signs = inside(&home.join("live")).into_iter().filter(|sign| !is_alive(sign));
    for path in signs.chain(["joined", "scans"].iter().flat_map(|cache| inside(&home.join(cache)))) {
        if let Some(reason) = overdue(written(&path), plan.limits.logs) {
            plan.judge(item(Kind::Cache, &path, reason), None);
            paths.push(path);
        }
    }
    paths
}

fn nested_repositories(plan: &mut Plan) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for path in inside(&plan.context.store().nested_folder()) {
        let only_copy = has_history(&path).then(|| "the commits that an agent made in it".to_owned());
        if let Some(reason) = overdue(written(&path), plan.limits.attempts)
            && plan.judge(item(Kind::NestedRepository, &path, reason), only_copy)
        {
            paths.push(path);
        }
    }
    paths
}

pub(super) fn delete(paths: &[PathBuf]) -> Result<()> {
    for path in paths {
        match if path.is_dir() { std::fs::remove_dir_all(path) } else { std::fs::remove_file(path) } {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => {}
            deleted => deleted.with_context(|| format!("cannot delete {}", path.display()))?,
        }
    }
    Ok(())
}
