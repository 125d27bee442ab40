//! The paths of a worktree that may differ from its index, found without hashing any file.

#![allow(clippy::unnecessary_cast, reason = "the types of `Stat`'s fields differ between systems")]

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::ErrorKind;
use std::path::Path;

use bstr::{BString, ByteSlice};
use gix::index::entry::{Flags, Mode};
use gix::index::{Entry, State};
use rustix::fs::{FileType, Stat};

use super::is_under;
use super::walk::{self, Threads, walk};

/// With more paths than this, naming them costs git more than looking at everything.
const MOST_SUSPECTS: usize = 100;
/// Listing fewer folders than this costs less than keeping a cache of them.
const FEWEST_CACHED: usize = 16;

/// That the folder with some inode and change time has so many names. It cannot go stale.
type Fact = [u8; 8];

/// Whatever is not exactly as `index` has it, or none if git had better look itself. `cache` is a file
/// of facts, which save listing a folder again. A file that lacks one of the `usual` permissions is named too.
pub(super) fn suspects(
    root: &Path,
    index: &State,
    cache: Option<&Path>,
    usual: u32,
    threads: Threads,
) -> Option<Vec<BString>> {
    let cached = cache.and_then(|path| std::fs::read(path).ok()).unwrap_or_default();
    let sieve = Sieve {
        written: (index.timestamp().unix_seconds() as u32, index.timestamp().nanoseconds()),
        known: cached.as_chunks().0.iter().copied().collect(),
        usual,
    };
    let (mut suspects, mut facts) = (Vec::<BString>::new(), Vec::new());
    for sifted in walk(root, &folders(index), threads, |opened| sieve.sift(opened)).ok()? {
        let Sifted { paths, fact } = match sifted {
            // The folder above finds that too.
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => continue,
            sifted => sifted.ok()?,
        };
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
        let _ = crate::sharing::make_folder(folder).and_then(|()| std::fs::write(path, facts.as_flattened()));
    }
    Some(suspects)
}

/// Its files have their entries, and its folders none.
type Folder<'a> = walk::Folder<&'a [u8], Option<&'a Entry>>;
type Opened<'a> = walk::Opened<'a, &'a [u8], Option<&'a Entry>>;

/// The folders that are checked out, each before those in it.
fn folders(index: &State) -> Vec<Folder<'_>> {
    let (mut folders, mut open) = (vec![Folder { path: b"", children: Vec::new() }], vec![0]);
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
    /// When the index was written. Within that tick of the clock, a second change leaves the same times as the first.
    written: (u32, u32),
    known: HashSet<Fact>,
    usual: u32,
}

struct Sifted {
    paths: Vec<BString>,
    /// Only for a folder that holds nothing unknown, and has not changed since the index was written.
    fact: Option<Fact>,
}

impl Sieve {
    fn sift(&self, opened: Opened) -> std::io::Result<Sifted> {
        let (path, mut changed) = (opened.folder.path, Vec::new());
        let mut present = Vec::with_capacity(opened.folder.children.len());
        for (name, &entry, stat) in opened.children() {
            present.extend(stat.map(|_| name));
            if !stat.is_some_and(|stat| self.is_same(entry, &stat)) {
                changed.push(name.to_vec());
            }
        }
        let stat = opened.stat()?;
        let time = (stat.st_ctime as u32, stat.st_ctime_nsec as u32);
        let fact =
            BuildHasherDefault::<DefaultHasher>::new().hash_one((stat.st_ino, time, present.len())).to_le_bytes();
        let others = if self.known.contains(&fact) { Vec::new() } else { other_names(opened, present)? };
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
        *mode != Mode::COMMIT && stat.st_mode as u32 & self.usual == self.usual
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
fn other_names(folder: Opened, mut present: Vec<&[u8]>) -> std::io::Result<Vec<Vec<u8>>> {
    let mut others = Vec::new();
    present.sort();
    folder.list(|name| {
        if !matches!(name, b"." | b".." | b".git") && present.binary_search(&name).is_err() {
            others.push(name.to_vec());
        }
    })?;
    Ok(others)
}
