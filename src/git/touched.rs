//! Whether anything in a worktree was written after some moment, from change times alone. That is
//! several times cheaper than a snapshot, which is needed only when the answer is yes.

use anyhow::Result;
use bstr::BString;

use super::{Checkout, Oid, Repo};
use crate::parallel;

/// A moment on the file system's own clock, which is coarser than the system's.
#[derive(Clone, Copy)]
#[cfg_attr(not(unix), expect(dead_code, reason = "there is no change time to compare it with"))]
struct Moment(std::time::SystemTime);

/// A folder's path, and the names of the files in it.
type Folder = (BString, Vec<BString>);

impl Checkout<'_> {
    /// Runs `action`, and also returns true if meanwhile no file of `tree` has changed and nothing
    /// was added to any of its folders.
    pub fn watching<T>(&self, tree: Oid, action: impl FnOnce() -> Result<T>) -> Result<(T, bool)> {
        const FOLDERS_PER_THREAD: usize = 16;
        let start = Moment(tempfile::tempfile_in(&self.worktree.git_dir)?.metadata()?.modified()?);
        let repo = self.repo.clone();
        let (result, listed) = std::thread::scope(|scope| {
            let listing = scope.spawn(move || (folders_of(&repo, tree), parallel::processors()));
            (action(), listing.join().expect("listing does not panic"))
        });
        let (result, folders, root) = (result?, listed.0?, self.root());
        let threads = listed.1.min(folders.len() / FOLDERS_PER_THREAD);
        let is_untouched =
            !parallel::map_on(threads, &folders, |folder| is_older(root, folder, start)).contains(&false);
        Ok((result, is_untouched))
    }
}

fn folders_of(repo: &Repo, tree: Oid) -> Result<Vec<Folder>> {
    let (mut folders, mut pending) = (Vec::new(), vec![(BString::default(), tree)]);
    while let Some((path, id)) = pending.pop() {
        let mut files = Vec::new();
        for entry in repo.find_tree(id)?.decode()?.entries {
            match entry.mode.is_tree() {
                true => pending.push(([&path[..], entry.filename, b"/"].concat().into(), entry.oid.to_owned())),
                false => files.push(entry.filename.to_owned()),
            }
        }
        folders.push((path, files));
    }
    Ok(folders)
}

#[cfg(unix)]
fn is_older(root: &std::path::Path, (path, files): &Folder, moment: Moment) -> bool {
    use bstr::ByteSlice;
    use rustix::fs::{AtFlags, Stat, fstat, statat};

    let Ok(folder) = std::fs::File::open(root.join(path.to_path_lossy())) else { return false };
    let limit = moment.0.duration_since(std::time::UNIX_EPOCH).unwrap_or_default().as_nanos() as i128;
    // The change time, unlike the modification time, cannot be set back. Two seconds is the
    // coarsest that a file system keeps.
    let is_old = |stat: Stat| {
        let slack = if stat.st_ctime_nsec == 0 { 2_000_000_000 } else { 0 };
        i128::from(stat.st_ctime) * 1_000_000_000 + i128::from(stat.st_ctime_nsec) + slack < limit
    };
    fstat(&folder).is_ok_and(is_old)
        && files.iter().all(|name| statat(&folder, name.as_slice(), AtFlags::SYMLINK_NOFOLLOW).is_ok_and(is_old))
}

#[cfg(not(unix))]
fn is_older(_: &std::path::Path, _: &Folder, _: Moment) -> bool {
    false
}
