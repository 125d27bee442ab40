//! The marks that `git add -N` leaves in the index. No tree can hold them.

use anyhow::Result;
use bstr::ByteSlice;
use gix::index::entry::Flags;

use super::command::Git;
use super::scratch::ScratchIndex;
use super::status::Tracked;
use super::{Checkout, Leaf, LeafKind, RawPath};

/// A marked path, and what kind of file it was when it got the mark.
pub type Intent = (RawPath, LeafKind);

/// `git status` does not show the mark of a deleted file, and takes its empty entry for content.
pub(super) fn find(index: &gix::index::File, tracked: &mut [Tracked]) -> Vec<Intent> {
    let intent = |tracked: &mut Tracked| {
        let entry = index.entry_by_path(tracked.path.as_bstr()).filter(|it| it.flags.contains(Flags::INTENT_TO_ADD))?;
        tracked.staged = None;
        let kind = super::trees::leaf(entry.mode.to_tree_entry_mode()?, entry.id)?.kind;
        (kind != LeafKind::Submodule).then(|| (RawPath::new(&tracked.path), kind))
    };
    tracked.iter_mut().filter_map(intent).collect()
}

impl Checkout<'_> {
    /// git marks only what it finds on disk, where the file may be gone or of another kind. So it is shown stand-ins.
    pub(super) fn mark_again(&self, intents: &[Intent]) -> Result<()> {
        if intents.is_empty() {
            return Ok(());
        }
        let id = self.repo.write_blob(b"stand-in")?;
        let stand_ins = intents.iter().map(|(path, kind)| (path.as_bstr(), Some(Leaf { kind: *kind, id })));
        let (index, folder) = (ScratchIndex::new(*self, stand_ins)?, self.scratch_folder()?);
        let there = |git: Git| git.env("GIT_DIR", &self.worktree.git_dir).env("GIT_WORK_TREE", folder.path());
        there(index.git(&["checkout-index", "--all"])).run()?;
        let add = ["--literal-pathspecs", "add", "--intent-to-add", "--force", "--sparse"];
        let paths = bstr::join("\0", intents.iter().map(|(path, _)| path.as_bstr()));
        there(Git::new(folder.path(), &add))
            .args(["--pathspec-from-file=-", "--pathspec-file-nul"])
            .stdin(paths)
            .run()?;
        Ok(())
    }
}
