//! The paths of a worktree that may differ from its index, found without hashing any file.
//!
//! Files are looked at in the index's order, which is the order that git made them in and much the
//! fastest for the kernel.

#![allow(clippy::unnecessary_cast, reason = "the types of `Stat`'s fields differ between systems")]

use std::collections::HashSet;
use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::fd::OwnedFd;
use std::path::Path;

use bstr::{BString, ByteSlice};
use gix::index::entry::{Flags, Mode};
use gix::index::{Entry, State};
use rustix::fs::{AtFlags, Dir, FileType, OFlags, Stat, fstat, openat, statat};

use super::is_under;

/// With more paths than this, naming them costs git more than looking at everything.
const MOST_SUSPECTS: usize = 100;
/// Listing fewer folders than this costs less than keeping a cache of them.
const FEWEST_CACHED: usize = 16;

/// That the folder with some inode and change time has so many names. It cannot go stale.
type Fact = [u8; 8];

/// Whatever is not exactly as `index` has it, or none if git had better look itself. `cache` is a file
/// of facts, which save listing a folder again.
pub(super) fn suspects(root: &Path, index: &State, cache: Option<&Path>, threads: usize) -> Option<Vec<BString>> {
    let cached = cache.and_then(|path| std::fs::read(path).ok()).unwrap_or_default();
    let sieve = Sieve {
        root: File::open(root).ok()?,
        written: (index.timestamp().unix_seconds() as u32, index.timestamp().nanoseconds()),
        known: cached.as_chunks().0.iter().copied().collect(),
    };
    let (mut suspects, mut facts) = (Vec::<BString>::new(), Vec::new());
    for sifted in crate::parallel::map_on(threads, &folders(index), |folder| sieve.sift(folder)) {
        let Sifted { paths, fact } = sifted.ok()?;
        facts.extend(fact);
        for path in paths {
            // What a folder that became a link leads to is not in the worktree.
            if !suspects.iter().any(|outer| is_under(&path, outer)) {
                suspects.push(path);
            }
            if suspects.len() > MOST_SUSPECTS {
                return None;
            }
        }
    }
    if let Some((path, folder)) = cache.and_then(|path| Some((path, path.parent()?)))
        && facts.len() >= FEWEST_CACHED
        && facts.as_flattened() != cached
    {
        // Without it, or with a torn one, the next scan only takes longer.
        let _ = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(path, facts.as_flattened()));
    }
    Some(suspects)
}

#[derive(Default)]
struct Folder<'a> {
    /// With its closing slash.
    path: &'a [u8],
    /// The name of each file with its entry, and of each folder.
    children: Vec<(&'a [u8], Option<&'a Entry>)>,
}

/// The folders that are checked out, each before those in it.
fn folders(index: &State) -> Vec<Folder<'_>> {
    let (mut folders, mut open) = (vec![Folder::default()], vec![0]);
    for entry in index.entries().iter().filter(|entry| !entry.flags.contains(Flags::SKIP_WORKTREE)) {
        let path = entry.path(index).as_bytes();
        while open.pop_if(|at| !path.starts_with(folders[*at].path)).is_some() {}
        let mut at = open[open.len() - 1];
        while let Some(length) = path[folders[at].path.len()..].find_byte(b'/') {
            let start = folders[at].path.len();
            folders[at].children.push((&path[start..start + length], None));
            at = folders.len();
            open.push(at);
            folders.push(Folder { path: &path[..=start + length], children: Vec::new() });
        }
        let name = &path[folders[at].path.len()..];
        folders[at].children.push((name, Some(entry)));
    }
    folders
}

struct Sieve {
    root: File,
    /// When the index was written. Within that tick of the clock, a second change leaves the same times as the first.
    written: (u32, u32),
    known: HashSet<Fact>,
}

#[derive(Default)]
struct Sifted {
    paths: Vec<BString>,
    /// Only for a folder that holds nothing unknown, and has not changed since the index was written.
    fact: Option<Fact>,
}

impl Sieve {
    fn sift(&self, Folder { path, children }: &Folder) -> std::io::Result<Sifted> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let folder = match openat(&self.root, [b"./", *path].concat(), flags, rustix::fs::Mode::empty()) {
            // The folder above finds that too.
            Err(rustix::io::Errno::NOENT | rustix::io::Errno::NOTDIR) => return Ok(Sifted::default()),
            opened => opened?,
        };
        let (mut present, mut changed) = (Vec::with_capacity(children.len()), Vec::new());
        for &(name, entry) in children {
            let stat = statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW).ok();
            present.extend(stat.map(|_| name));
            if !stat.is_some_and(|stat| self.is_same(entry, &stat)) {
                changed.push(name.to_vec());
            }
        }
        let stat = fstat(&folder)?;
        let time = (stat.st_ctime as u32, stat.st_ctime_nsec as u32);
        let fact =
            BuildHasherDefault::<DefaultHasher>::new().hash_one((stat.st_ino, time, present.len())).to_le_bytes();
        let others = if self.known.contains(&fact) { Vec::new() } else { other_names(folder, present)? };
        Ok(Sifted {
            fact: (others.is_empty() && time < self.written).then_some(fact),
            paths: changed.into_iter().chain(others).map(|name| [path, &name[..]].concat().into()).collect(),
        })
    }

    /// Whether `stat` shows the file of `entry` untouched, or a folder where there is no entry.
    fn is_same(&self, entry: Option<&Entry>, stat: &Stat) -> bool {
        let kind = FileType::from_raw_mode(stat.st_mode);
        let Some(Entry { mode, id, stat: indexed, .. }) = entry else { return kind == FileType::Directory };
        let is_executable = kind == FileType::RegularFile && stat.st_mode & 0o100 != 0;
        // The index holds the lower 32 bits of each number.
        let modified = (stat.st_mtime as u32, stat.st_mtime_nsec as u32);
        *mode != Mode::COMMIT
            && is_executable == (*mode == Mode::FILE_EXECUTABLE)
            // Moving a folder changes no time of the files in it, and those of one checkout share theirs.
            && indexed.ino == stat.st_ino as u32
            && indexed.size == stat.st_size as u32
            && (indexed.ctime.secs, indexed.ctime.nsecs) == (stat.st_ctime as u32, stat.st_ctime_nsec as u32)
            && (indexed.mtime.secs, indexed.mtime.nsecs) == modified
            && modified < self.written
            // git marks an entry that it cannot vouch for by a size of zero.
            && (indexed.size > 0 || id.is_empty_blob())
    }
}

/// The folder's names apart from those that are known to be `present`.
fn other_names(folder: OwnedFd, mut present: Vec<&[u8]>) -> std::io::Result<Vec<Vec<u8>>> {
    let mut others = Vec::new();
    present.sort();
    for entry in Dir::new(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_bytes();
        if !matches!(name, b"." | b".." | b".git") && present.binary_search(&name).is_err() {
            others.push(name.to_vec());
        }
    }
    Ok(others)
}
