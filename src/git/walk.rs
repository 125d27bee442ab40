//! Asking the file system about files whose names are known, folder by folder.
//!
//! Each folder is opened once and its files are looked up from there, in the order in which git made
//! them. That is much the fastest for the kernel.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{AtFlags, Mode, OFlags, Stat, fstat, openat, statat};

use crate::parallel;

const FEWEST_FILES_PER_THREAD: usize = 500;

/// The names to look up in one folder, each with what the caller knows of it.
pub(super) struct Folder<Name, Known> {
    /// With its closing slash. The root's is empty.
    pub path: Name,
    pub children: Vec<(Name, Known)>,
}

#[derive(Clone, Copy)]
pub(super) enum Threads {
    /// The caller has other walks under way.
    One,
    AsNeeded,
}

pub(super) struct Opened<'a, Name, Known> {
    pub folder: &'a Folder<Name, Known>,
    handle: OwnedFd,
}

/// What `judge` makes of each folder, in their order, or why that could not be opened.
pub(super) fn walk<Name: AsRef<[u8]> + Sync, Known: Sync, Outcome: Send>(
    root: &Path,
    folders: &[Folder<Name, Known>],
    threads: Threads,
    judge: impl Fn(Opened<Name, Known>) -> io::Result<Outcome> + Sync,
) -> io::Result<Vec<io::Result<Outcome>>> {
    let (root, flags) = (File::open(root)?, OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC);
    let threads = match threads {
        Threads::One => 1,
        Threads::AsNeeded => {
            parallel::threads_for(folders.iter().map(|folder| folder.children.len()).sum(), FEWEST_FILES_PER_THREAD)
        }
    };
    Ok(parallel::map_on(threads, folders, |folder| {
        judge(Opened { folder, handle: openat(&root, [b"./", folder.path.as_ref()].concat(), flags, Mode::empty())? })
    }))
}

impl<'a, Name: AsRef<[u8]>, Known> Opened<'a, Name, Known> {
    pub fn stat(&self) -> io::Result<Stat> {
        Ok(fstat(&self.handle)?)
    }

    /// Each child, with none for one that is not there. Links are not followed.
    pub fn children(&self) -> impl Iterator<Item = (&'a [u8], &'a Known, Option<Stat>)> {
        let stat = |name: &[u8]| statat(&self.handle, name, AtFlags::SYMLINK_NOFOLLOW).ok();
        self.folder.children.iter().map(move |(name, known)| (name.as_ref(), known, stat(name.as_ref())))
    }

    /// Shows `visit` every name in the folder, with `.` and `..`.
    #[cfg(target_os = "linux")]
    pub fn list(self, mut visit: impl FnMut(&[u8])) -> io::Result<()> {
        // Most folders fit into this at once, and no name is copied.
        let mut buffer = [std::mem::MaybeUninit::uninit(); 32 << 10];
        let mut entries = rustix::fs::RawDir::new(self.handle, &mut buffer);
        while let Some(entry) = entries.next() {
            visit(entry?.file_name().to_bytes());
        }
        Ok(())
    }

    #[cfg(not(target_os = "linux"))]
    pub fn list(self, mut visit: impl FnMut(&[u8])) -> io::Result<()> {
        Ok(rustix::fs::Dir::new(self.handle)?.try_for_each(|entry| entry.map(|it| visit(it.file_name().to_bytes())))?)
    }
}
