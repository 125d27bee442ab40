//! What has changed in a worktree, and when, for a board that asks this of a hundred at once.
//!
//! Comparing the folders with the index sieves out the files that cannot have changed, in this
//! process and without hashing any. git then judges only what is left, so filters, ignore rules and
//! submodules mean what they do to git, and a clean worktree starts no process. No lock is taken.

use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use bstr::{BString, ByteSlice};
use gix::index::entry::{Flags, Mode};

use super::{Checkout, Oid};

/// With more paths than this, naming them costs git more than looking at everything.
const MAX_SUSPECTS: usize = 100;

#[derive(Clone, Debug, Default)]
pub struct Scan {
    /// Staged, modified, deleted or untracked. A name that ends with a slash is another repository.
    pub changed: Vec<BString>,
    /// As the patterns name them: an ignored folder is one entry, ending with a slash.
    pub ignored: Vec<BString>,
}

struct Sieve<'a> {
    index: &'a gix::index::State,
    suspects: Vec<BString>,
    /// How many of the index's entries were found on disk, of those that should be.
    seen: usize,
}

impl Sieve<'_> {
    /// `path` is the folder's, with its closing slash, and is left as it was found.
    fn folder(&mut self, folder: &Path, path: &mut Vec<u8>) -> std::io::Result<()> {
        let (length, index) = (path.len(), self.index);
        // Searching only this folder's entries, past what they all begin with, is several times faster.
        let entries =
            if path.is_empty() { index.entries() } else { index.prefixed_entries(path.as_bstr()).unwrap_or_default() };
        for found in std::fs::read_dir(folder)? {
            let found = found?;
            path.truncate(length);
            path.extend_from_slice(found.file_name().as_encoded_bytes());
            let at = entries.binary_search_by(|entry| entry.path(index)[length..].as_bytes().cmp(&path[length..]));
            let is_same = match at.ok().map(|at| &entries[at]) {
                Some(entry) => {
                    self.seen += usize::from(!entry.flags.contains(Flags::SKIP_WORKTREE));
                    entry.mode != Mode::COMMIT && is_untouched(entry, &found.metadata()?)
                }
                None if found.file_type()?.is_dir() && self.index.path_is_directory(path.as_bstr()) => {
                    path.push(b'/');
                    self.folder(&found.path(), path)?;
                    true
                }
                None => path == b".git",
            };
            if !is_same {
                self.suspects.push(path.as_slice().into());
            }
        }
        path.truncate(length);
        Ok(())
    }
}

fn is_untouched(entry: &gix::index::Entry, metadata: &std::fs::Metadata) -> bool {
    let stat = &entry.stat;
    // The index holds the lower 32 bits of each number.
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let is_executable = metadata.is_file() && metadata.mode() & 0o100 != 0;
        if stat.ctime.secs != metadata.ctime() as u32 || is_executable != (entry.mode == Mode::FILE_EXECUTABLE) {
            return false;
        }
    }
    let modified = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
    stat.size == metadata.len() as u32
        && (stat.mtime.secs, stat.mtime.nsecs) == (modified.as_secs() as u32, modified.subsec_nanos())
}

impl Checkout<'_> {
    pub(super) fn index(&self) -> Result<gix::index::File> {
        let options = gix::index::decode::Options { thread_limit: Some(1), ..Default::default() };
        Ok(gix::index::File::at(self.worktree.git_dir.join("index"), self.repo.inner.object_hash(), true, options)?)
    }

    /// The only paths that can differ from `head_tree`, or none if that cannot be told.
    fn suspects(&self, head_tree: Oid) -> Option<Vec<BString>> {
        let index = self.index().ok()?;
        // git keeps the tree that the index would make, for as long as nothing is staged.
        index.tree().filter(|tree| tree.num_entries.is_some() && tree.id == head_tree)?;
        let mut sieve = Sieve { index: &index, suspects: Vec::new(), seen: 0 };
        sieve.folder(self.root(), &mut Vec::new()).ok()?;
        let expected = index.entries().iter().filter(|entry| !entry.flags.contains(Flags::SKIP_WORKTREE)).count();
        (sieve.seen == expected && sieve.suspects.len() <= MAX_SUSPECTS).then_some(sieve.suspects)
    }

    pub fn scan(&self) -> Result<Scan> {
        self.require_valid()?;
        let suspects = self.suspects(self.repo.tree_of(self.head_commit()?)?);
        if suspects.as_ref().is_some_and(Vec::is_empty) {
            return Ok(Scan::default());
        }
        let status = self.git(&["--no-optional-locks", "--literal-pathspecs", "status", "--porcelain", "-z"]);
        let status = status.args(["--untracked-files=all", "--ignored=matching", "--no-renames", "--"]);
        let output = status.args(suspects.iter().flatten().map(|path| path.to_os_str_lossy())).run()?;
        let mut scan = Scan::default();
        for (state, path) in output.split_str("\0").filter_map(|line| line.split_at_checked(3)) {
            if state == b"!! " { &mut scan.ignored } else { &mut scan.changed }.push(path.into());
        }
        Ok(scan)
    }

    /// When the newest of these paths was written. For a deleted file, its folder tells.
    pub fn last_written(&self, paths: &[BString]) -> Option<SystemTime> {
        let written = |path: &BString| {
            self.path_of(path.as_bstr()).ancestors().find_map(|path| path.symlink_metadata().ok())?.modified().ok()
        };
        paths.iter().filter_map(written).max()
    }

    /// When the worktree was added.
    pub fn added_at(&self) -> Option<SystemTime> {
        self.worktree.git_dir.join("commondir").metadata().ok()?.modified().ok()
    }

    /// Whether the branch's log shows a commit that was made on it.
    pub fn has_made_commits(&self) -> bool {
        let log = match &self.worktree.branch {
            Some(branch) => self.repo.common_dir.join("logs").join(super::branch_ref(branch)),
            None => self.worktree.git_dir.join("logs/HEAD"),
        };
        let log = std::fs::read(log).unwrap_or_default();
        ["\tcommit", "\tcherry-pick", "\trevert", "\tam:"].iter().any(|sign| log.contains_str(sign))
    }

    /// Why the worktree is locked, if it is. The reason can be empty.
    pub fn lock_reason(&self) -> Option<String> {
        std::fs::read(self.worktree.git_dir.join("locked")).ok().map(|text| text.trim().to_str_lossy().into_owned())
    }

    pub fn unlock(&self) -> Result<()> {
        self.repo.git(&["worktree", "unlock", "--"]).arg(self.root()).run().map(drop)
    }
}
