//! What has changed in a worktree, and when, for a board that asks this of a hundred at once.
//! No lock is taken.

use std::path::Path;
use std::time::SystemTime;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::Checkout;
use super::status::{Purpose, Status};

#[derive(Clone, Debug, Default)]
pub struct Scan {
    /// Staged, modified, deleted or untracked. A name that ends with a slash is another repository.
    pub changed: Vec<BString>,
    /// As the patterns name them: an ignored folder is one entry, ending with a slash.
    pub ignored: Vec<BString>,
}

impl Checkout<'_> {
    /// `cache` is a file of this worktree's own, which makes the next scan faster.
    pub fn scan(&self, cache: Option<&Path>) -> Result<Scan> {
        self.require_valid()?;
        let Status { tracked, untracked, ignored, .. } =
            self.status(self.index().ok().as_ref(), Purpose::Board { cache })?;
        Ok(Scan { changed: tracked.into_iter().map(|entry| entry.path).chain(untracked).collect(), ignored })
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
        let signs = ["commit", "cherry-pick", "revert", "am:"];
        log.iter().any(|entry| signs.iter().any(|sign| entry.message.starts_with(sign)))
    }

    /// Why the worktree is locked, if it is. The reason can be empty.
    pub fn lock_reason(&self) -> Option<String> {
        std::fs::read(self.worktree.git_dir.join("locked")).ok().map(|text| text.trim().to_str_lossy().into_owned())
    }

    pub fn unlock(&self) -> Result<()> {
        self.repo.git(&["worktree", "unlock", "--"]).arg(self.root()).run().map(drop)
    }
}
