//! The paths of a worktree that may differ from its index, found without hashing any file.
//!
//! Files are looked at in the index's order, which is the order that git made them in and much the
//! fastest for the kernel. A folder's names matter only when it has more than the index knows.

use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::{Duration, SystemTime};

use bstr::{BString, ByteSlice};
use gix::index::entry::{Flags, Mode};
use gix::index::{Entry, State};
use rustix::fs::{AtFlags, Dir, FileType, OFlags, Stat, openat, statat};

/// Whatever is not exactly as `index` has it. `written` is when the index was.
pub(super) fn suspects(root: &Path, index: &State, written: SystemTime) -> std::io::Result<Vec<BString>> {
    let written = written.duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
    let mut sieve = Sieve { index, written, suspects: Vec::new() };
    sieve.folder(std::fs::File::open(root)?.into(), b"", index.entries())?;
    Ok(sieve.suspects)
}

struct Sieve<'a> {
    index: &'a State,
    written: Duration,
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

    fn others(&mut self, folder: OwnedFd, prefix: &[u8], mut known: Vec<&[u8]>) -> std::io::Result<()> {
        let mut found = Dir::new(folder)?.collect::<Result<Vec<_>, _>>()?;
        found.retain(|entry| !matches!(entry.file_name().to_bytes(), b"." | b".." | b".git"));
        if found.len() != known.len() {
            known.sort_unstable();
            let names = found.iter().map(|entry| entry.file_name().to_bytes());
            let unknown = names.filter(|name| known.binary_search(name).is_err());
            self.suspects.extend(unknown.map(|name| [prefix, name].concat().into()));
        }
        Ok(())
    }

    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
    fn is_same(&self, entry: &Entry, stat: &Stat) -> bool {
        let is_executable = FileType::from_raw_mode(stat.st_mode) == FileType::RegularFile && stat.st_mode & 0o100 != 0;
        let modified = (stat.st_mtime as u32, stat.st_mtime_nsec as u32);
        // The index holds the lower 32 bits of each number.
        entry.mode != Mode::COMMIT
            && is_executable == (entry.mode == Mode::FILE_EXECUTABLE)
            && (entry.stat.size, entry.stat.ctime.secs) == (stat.st_size as u32, stat.st_ctime as u32)
            && (entry.stat.mtime.secs, entry.stat.mtime.nsecs) == modified
            // Within the tick in which the index was written, a second edit leaves the same times.
            && modified < (self.written.as_secs() as u32, self.written.subsec_nanos())
    }
}
