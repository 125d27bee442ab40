//! Lock files that a killed git has left on the tool's own refs.
//!
//! Git holds a ref's lock for an instant, so one that stays has no owner. A lock on anything else is
//! not ours to judge, unless it was made together with one of those.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::{Checkout, RefEdit, Repo, branch_ref};

const OWN_REFS: [&str; 2] = ["refs/speckit/", "refs/notes/speckit"];
const ABANDONED_AFTER: Duration = Duration::from_secs(3);
const SAME_TRANSACTION: Duration = Duration::from_millis(500);

fn made(lock: &Path) -> Option<SystemTime> {
    lock.metadata().and_then(|file| file.modified()).ok()
}

fn find_locks(folder: &Path, found: &mut Vec<(PathBuf, SystemTime)>) {
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            find_locks(&path, found);
        } else if path.extension().is_some_and(|extension| extension == "lock") {
            found.extend(made(&path).map(|time| (path, time)));
        }
    }
}

impl Repo {
    pub(super) fn unlock_for(&self, edits: &[RefEdit]) {
        if edits.iter().any(|edit| self.common_dir.join(format!("{}.lock", edit.name)).exists()) {
            self.clear_abandoned_locks();
        }
    }

    /// Returns whether any was removed.
    pub(super) fn clear_abandoned_locks(&self) -> bool {
        self.abandoned_locks().iter().filter(|lock| std::fs::remove_file(lock).is_ok()).count() > 0
    }

    /// It waits a moment for a lock that is new.
    pub fn abandoned_locks(&self) -> Vec<PathBuf> {
        let shared = ["packed-refs.lock", "HEAD.lock"].map(|name| self.common_dir.join(name));
        let mut locks: Vec<_> = shared.into_iter().filter_map(|lock| made(&lock).map(|time| (lock, time))).collect();
        find_locks(&self.common_dir.join("refs"), &mut locks);
        let is_own = |lock: &Path| {
            let name = lock.strip_prefix(&self.common_dir).unwrap_or(lock).to_string_lossy().replace('\\', "/");
            OWN_REFS.iter().any(|prefix| name.starts_with(prefix))
        };
        let (began, mut abandoned) = (Instant::now(), Vec::new());
        for (lock, time) in locks.iter().filter(|(lock, _)| is_own(lock)) {
            let stays = || made(lock) == Some(*time);
            while stays() && time.elapsed().unwrap_or_default().max(began.elapsed()) < ABANDONED_AFTER {
                std::thread::sleep(Duration::from_millis(10));
            }
            abandoned.extend(stays().then_some(*time));
        }
        locks.retain(|(lock, time)| {
            let distance = |own: &SystemTime| own.duration_since(*time).unwrap_or_else(|behind| behind.duration());
            abandoned.iter().any(|own| distance(own) < SAME_TRANSACTION) && made(lock) == Some(*time)
        });
        locks.into_iter().map(|(lock, _)| lock).collect()
    }
}

impl Checkout<'_> {
    /// Where git locks this checkout's HEAD and branch. It holds those only for an instant.
    pub fn ref_locks(&self) -> Vec<PathBuf> {
        let branch = self.worktree.branch.as_ref().map(|name| self.repo.common_dir.join(branch_ref(name) + ".lock"));
        ["HEAD.lock", "ORIG_HEAD.lock"].map(|name| self.worktree.git_dir.join(name)).into_iter().chain(branch).collect()
    }

    /// The same with its index's.
    pub(super) fn locks(&self) -> Vec<PathBuf> {
        [vec![self.worktree.git_dir.join("index.lock")], self.ref_locks()].concat()
    }
}
