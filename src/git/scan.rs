//! What has changed in a worktree, and when, for a board that asks this of a hundred at once.
//!
//! Comparing the folders with the index sieves out the files that cannot have changed, in this
//! process and without hashing any. git then judges only what is left, so filters, ignore rules and
//! submodules mean what they do to git, and a clean worktree starts no process. No lock is taken.

use std::path::Path;
use std::time::SystemTime;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::{Checkout, Oid};

#[derive(Clone, Debug, Default)]
pub struct Scan {
    /// Staged, modified, deleted or untracked. A name that ends with a slash is another repository.
    pub changed: Vec<BString>,
    /// As the patterns name them: an ignored folder is one entry, ending with a slash.
    pub ignored: Vec<BString>,
}

impl Checkout<'_> {
    pub(super) fn index(&self) -> Result<gix::index::File> {
        super::overlooked::read_index(self.worktree, self.repo.inner.object_hash())
    }

    /// The only paths that can differ from `head_tree`, or none if that cannot be told.
    #[cfg(unix)]
    fn suspects(&self, head_tree: Oid, cache: Option<&Path>) -> Option<Vec<BString>> {
        /// With more paths than this, naming them costs git more than looking at everything.
        const MAX_SUSPECTS: usize = 100;
        let written = self.worktree.git_dir.join("index").metadata().ok()?.modified().ok()?;
        let index = self.index().ok()?;
        // git keeps the tree that the index would make, for as long as nothing is staged.
        index.tree().filter(|tree| tree.num_entries.is_some() && tree.id == head_tree)?;
        super::sieve::suspects(self.root(), &index, written, cache)
            .ok()
            .filter(|suspects| suspects.len() <= MAX_SUSPECTS)
    }

    #[cfg(not(unix))]
    fn suspects(&self, _: Oid, _: Option<&Path>) -> Option<Vec<BString>> {
        None
    }

    /// `cache` is a file of this worktree's own, which makes the next scan faster.
    pub fn scan(&self, cache: Option<&Path>) -> Result<Scan> {
        self.require_valid()?;
        let suspects = self.suspects(self.repo.tree_of(self.head_commit()?)?, cache);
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
            Some(branch) => self.repo.reflog(&self.repo.common_dir, &super::branch_ref(branch)),
            None => self.repo.reflog(&self.worktree.git_dir, "HEAD"),
        };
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
