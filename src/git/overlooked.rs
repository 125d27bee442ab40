//! Files that the index tells git not to look at, by `assume-unchanged` or `skip-worktree`.
//! `git status` is silent about their edits, which are somebody's work all the same.

use anyhow::Result;
use bstr::{BStr, BString, ByteSlice};
use gix::index::entry::{Flags, Mode};

use super::{Checkout, LeafKind, Worktree};

pub(super) struct Overlooked {
    pub path: BString,
    /// What the index says that it is.
    pub kind: LeafKind,
    /// The option of `git update-index` that hides it.
    option: &'static str,
}

const BITS: [(Flags, &str); 2] =
    [(Flags::SKIP_WORKTREE, "--skip-worktree"), (Flags::ASSUME_VALID, "--assume-unchanged")];

/// Without those that a sparse checkout leaves out.
pub(super) fn list(worktree: &Worktree, index: &gix::index::File) -> Vec<Overlooked> {
    let overlooked = |entry: &gix::index::Entry| {
        let (bit, option) = BITS.into_iter().find(|(bit, _)| entry.flags.contains(*bit))?;
        let kind = match entry.mode {
            Mode::FILE => LeafKind::File,
            Mode::FILE_EXECUTABLE => LeafKind::Executable,
            Mode::SYMLINK => LeafKind::Symlink,
            _ => return None,
        };
        let path = entry.path(index);
        let is_expected = bit == Flags::ASSUME_VALID || worktree.path.join(path.to_path_lossy()).exists();
        is_expected.then(|| Overlooked { path: path.into(), kind, option })
    };
    index.entries().iter().filter_map(overlooked).collect()
}

impl Checkout<'_> {
    /// Judging an unreadable index is left to git.
    pub(super) fn overlooked(&self) -> Vec<Overlooked> {
        self.index().map(|index| list(self.worktree, &index)).unwrap_or_default()
    }

    /// The files on disk whose changes `git status` is told not to see.
    pub fn overlooked_files(&self) -> Vec<BString> {
        self.overlooked()
            .into_iter()
            .map(|file| file.path)
            .filter(|path| self.path_of(path.as_bstr()).is_file())
            .collect()
    }

    /// Sets the bits again, which git drops with an entry that it replaces.
    pub(super) fn overlook_again(&self, files: &[Overlooked], was_replaced: impl Fn(&BStr) -> bool) -> Result<()> {
        for (_, option) in BITS {
            let hidden = files.iter().filter(|file| file.option == option && was_replaced(file.path.as_bstr()));
            let paths = bstr::join("\0", hidden.map(|file| &file.path));
            if !paths.is_empty() {
                self.git(&["update-index", option, "-z", "--stdin"]).stdin(paths).run()?;
            }
        }
        Ok(())
    }
}
