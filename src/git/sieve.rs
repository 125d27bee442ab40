//! The paths of a worktree that may differ from its index, found without hashing any file.
//!
//! Files are looked at in the index's order, which is the order that git made them in and much the
//! fastest for the kernel. A folder's names matter only when it has more than the index knows.

#![allow(clippy::unnecessary_cast, reason = "the types of `Stat`'s fields differ between systems")]

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::SystemTime;

use bstr::{BString, ByteSlice};
use gix::index::entry::{Flags, Mode};
use gix::index::{Entry, State};
use rustix::fs::{AtFlags, Dir, FileType, OFlags, Stat, fstat, openat, statat};

/// Listing fewer folders than this costs less than keeping a cache of them.
const FEWEST_FOLDERS: usize = 16;

/// Whatever is not exactly as `index` has it. `written` is when the index was.
///
/// `cache` is a file of facts that cannot go stale: that the folder with this inode and change time
/// has so many names. They save listing it again.
pub(super) fn suspects(
    root: &Path,
    index: &State,
    written: SystemTime,
    cache: Option<&Path>,
) -> std::io::Result<Vec<BString>> {
    let written = written.duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
    let cached = cache.and_then(|path| std::fs::read(path).ok()).unwrap_or_default();
    let mut sieve = Sieve {
        index,
        written: (written.as_secs() as u32, written.subsec_nanos()),
        earlier: cached.as_chunks().0.iter().copied().collect(),
        facts: Vec::new(),
        suspects: Vec::new(),
    };
    sieve.folder(std::fs::File::open(root)?.into(), b"", index.entries())?;
    if let Some((path, folder)) = cache.and_then(|path| Some((path, path.parent()?)))
        && sieve.facts.len() >= FEWEST_FOLDERS
        && sieve.facts.as_flattened() != cached
    {
        // Without it, or with a torn one, the next scan only takes longer.
        let _ = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(path, sieve.facts.as_flattened()));
    }
    Ok(sieve.suspects)
}

struct Sieve<'a> {
    index: &'a State,
    /// Within this tick of the file system's clock, a second change leaves the same times as the first.
    written: (u32, u32),
    earlier: HashSet<[u8; 8]>,
    facts: Vec<[u8; 8]>,
    suspects: Vec<BString>,
}

impl<'a> Sieve<'a> {
    /// `prefix` is the folder's path with its closing slash, and `entries` are all those below it.
    fn folder(&mut self, folder: OwnedFd, prefix: &[u8], mut entries: &'a [Entry]) -> std::io::Result<()> {
        let (index, is_checked_out) = (self.index, |entry: &Entry| !entry.flags.contains(Flags::SKIP_WORKTREE));
        let mut known: Vec<&[u8]> = Vec::new();
        while let Some(first) = entries.first() {
            let path = first.path(index).as_bytes();
            let slash = path[prefix.len()..].find_byte(b'/').map(|at| prefix.len() + at);
            let count = slash.map_or(1, |at| entries.partition_point(|it| it.path(index).starts_with(&path[..=at])));
            let (own, name) = (&entries[..count], &path[prefix.len()..slash.unwrap_or(path.len())]);
            entries = &entries[count..];
            if !own.iter().any(is_checked_out) {
                continue;
            }
            let as_folder = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            let is_same = match slash {
                Some(at) => match openat(&folder, name, as_folder, rustix::fs::Mode::empty()) {
                    Ok(inner) => self.folder(inner, &path[..=at], own).map(|()| true)?,
                    Err(_) => false,
                },
                None => statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW).is_ok_and(|stat| self.is_same(first, &stat)),
            };
            match is_same {
                true => known.push(name),
                false => self.suspects.push([prefix, name].concat().into()),
            }
        }
        self.others(folder, prefix, known)
    }

    /// Adds the folder's names that are not `known`, all of which it has.
    fn others(&mut self, folder: OwnedFd, prefix: &[u8], mut known: Vec<&[u8]>) -> std::io::Result<()> {
        let stat = fstat(&folder)?;
        let changed = (stat.st_ctime as u32, stat.st_ctime_nsec as u32);
        let fact = BuildHasherDefault::<DefaultHasher>::new().hash_one((stat.st_ino, changed, known.len()));
        if !self.earlier.contains(&fact.to_le_bytes()) {
            let mut found = Dir::new(folder)?.collect::<Result<Vec<_>, _>>()?;
            found.retain(|entry| !matches!(entry.file_name().to_bytes(), b"." | b".." | b".git"));
            if found.len() != known.len() {
                known.sort_unstable();
                let names = found.iter().map(|entry| entry.file_name().to_bytes());
                let unknown = names.filter(|name| known.binary_search(name).is_err());
                self.suspects.extend(unknown.map(|name| [prefix, name].concat().into()));
                return Ok(());
            }
        }
        self.facts.extend((changed < self.written).then_some(fact.to_le_bytes()));
        Ok(())
    }

    fn is_same(&self, entry: &Entry, stat: &Stat) -> bool {
        let is_executable = FileType::from_raw_mode(stat.st_mode) == FileType::RegularFile && stat.st_mode & 0o100 != 0;
        let modified = (stat.st_mtime as u32, stat.st_mtime_nsec as u32);
        // The index holds the lower 32 bits of each number.
        entry.mode != Mode::COMMIT
            && is_executable == (entry.mode == Mode::FILE_EXECUTABLE)
            && entry.stat.size == stat.st_size as u32
            && (entry.stat.ctime.secs, entry.stat.ctime.nsecs) == (stat.st_ctime as u32, stat.st_ctime_nsec as u32)
            && (entry.stat.mtime.secs, entry.stat.mtime.nsecs) == modified
            && modified < self.written
    }
}
