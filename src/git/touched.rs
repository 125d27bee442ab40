//! Whether anything in a worktree was written after some moment, from change times alone. That is
//! several times cheaper than a snapshot, which is needed only when the answer is yes.

use anyhow::Result;

use super::{Checkout, Oid};

impl Checkout<'_> {
    /// Runs `action`, and also returns true if meanwhile no file of `tree` has changed and nothing
    /// was added to any of its folders.
    #[cfg(unix)]
    pub fn watching<T>(&self, tree: Oid, action: impl FnOnce() -> Result<T>) -> Result<(T, bool)> {
        use super::walk::{Threads, walk};

        // The file system's own clock is coarser than the system's.
        let start = tempfile::tempfile_in(&self.worktree.git_dir)?.metadata()?.modified()?;
        let repo = self.repo.clone();
        let (result, folders) = std::thread::scope(|scope| {
            let listing = scope.spawn(move || folders_of(&repo, tree));
            (action(), listing.join().expect("listing does not panic"))
        });
        let (result, is_old) = (result?, |stat| was_changed_before(&stat, start));
        let judged = walk(self.root(), &folders?, Threads::AsNeeded, |folder| {
            Ok(is_old(folder.stat()?) && folder.children().all(|(.., stat)| stat.is_some_and(is_old)))
        });
        Ok((result, judged.is_ok_and(|folders| folders.iter().all(|is_old| matches!(is_old, Ok(true))))))
    }

    /// There are no change times to go by.
    #[cfg(not(unix))]
    pub fn watching<T>(&self, _: Oid, action: impl FnOnce() -> Result<T>) -> Result<(T, bool)> {
        Ok((action()?, false))
    }
}

#[cfg(unix)]
fn folders_of(repo: &super::Repo, tree: Oid) -> Result<Vec<super::walk::Folder<Vec<u8>, ()>>> {
    let (mut folders, mut pending) = (Vec::new(), vec![(Vec::new(), tree)]);
    while let Some((path, id)) = pending.pop() {
        let mut children = Vec::new();
        for entry in repo.find_tree(id)?.decode()?.entries {
            match entry.mode.is_tree() {
                true => pending.push(([&path[..], entry.filename, b"/"].concat(), entry.oid.to_owned())),
                false => children.push((entry.filename.to_vec(), ())),
            }
        }
        folders.push(super::walk::Folder { path, children });
    }
    Ok(folders)
}

/// The change time, unlike the modification time, cannot be set back.
#[cfg(unix)]
fn was_changed_before(stat: &rustix::fs::Stat, moment: std::time::SystemTime) -> bool {
    let limit = moment.duration_since(std::time::UNIX_EPOCH).unwrap_or_default().as_nanos() as i128;
    // Two seconds is the coarsest that a file system keeps.
    let slack = if stat.st_ctime_nsec == 0 { 2_000_000_000 } else { 0 };
    i128::from(stat.st_ctime) * 1_000_000_000 + i128::from(stat.st_ctime_nsec) + slack < limit
}
