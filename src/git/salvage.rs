//! What a snapshot does not hold, and deleting a worktree would destroy all the same: ignored files,
//! edits that the index is told to overlook, and the files in submodules.

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};
use gix::index::entry::Mode;

use super::permissions::{permission_bits, set_permission_bits};
use super::{Checkout, InSubmodules, Leaf, LeafKind, Oid, RawPath};

impl Checkout<'_> {
    /// Stores these files byte for byte, past git's filters. Returns their tree and permissions.
    pub fn store_exactly(&self, paths: &[BString]) -> Result<(Oid, Vec<(RawPath, u32)>)> {
        let (mut leaves, mut permissions) = (Vec::new(), Vec::new());
        for path in paths {
            let full = self.path_of(path.as_bstr());
            let metadata = full.symlink_metadata()?;
            let (kind, bytes) = if metadata.is_symlink() {
                (LeafKind::Symlink, std::fs::read_link(&full)?.into_os_string().into_encoded_bytes())
            } else {
                permissions.push((RawPath::new(path), permission_bits(&metadata)));
                (LeafKind::File, std::fs::read(&full).with_context(|| format!("cannot read {}", full.display()))?)
            };
            leaves.push((path.as_bstr(), Some(Leaf { kind, id: self.repo.write_blob(&bytes)? })));
        }
        Ok((self.repo.edit_tree(self.repo.empty_tree(), leaves)?, permissions))
    }

    /// The reverse of [`Self::store_exactly`], in a worktree that was just added.
    pub fn write_exactly(&self, tree: Oid, permissions: &[(RawPath, u32)]) -> Result<()> {
        let (links, files): (Vec<_>, Vec<_>) = (self.repo.diff(self.repo.empty_tree(), tree)?.into_iter())
            .partition(|file| file.after.is_some_and(|leaf| leaf.kind == LeafKind::Symlink));
        for (path, leaf) in files.iter().filter_map(|file| Some((&file.path, file.after?))) {
            self.write_file(path.as_bstr(), &self.repo.blob(leaf.id)?)?;
        }
        for (path, bits) in permissions {
            set_permission_bits(&self.path_of(path.as_bstr()), *bits)?;
        }
        self.write_changes(&links).map(drop)
    }

    /// The tree in the index of a worktree whose folder is gone, if it makes one.
    pub fn orphaned_index(&self) -> Option<Oid> {
        let index = Some(self.worktree.git_dir.join("index")).filter(|index| index.is_file())?;
        self.repo.git(&["write-tree"]).env("GIT_INDEX_FILE", index).run_for_oid().ok().map(|id| self.repo.wrote(id))
    }

    /// The first submodule whose repository is inside its folder, and what all of them hold. Unlike
    /// [`Self::in_submodules`], this also finds those that `.gitmodules` does not name.
    pub fn salvage_submodules(&self) -> Result<(Option<BString>, InSubmodules)> {
        let index = self.index()?;
        let entries = index.entries().iter().filter(|entry| entry.mode == Mode::COMMIT);
        let gitlinks: Vec<(BString, Oid)> = entries.map(|entry| (entry.path(&index).into(), entry.id)).collect();
        let embedded = gitlinks.iter().find(|(path, _)| self.path_of(path.as_bstr()).join(".git").is_dir());
        Ok((embedded.map(|(path, _)| path.clone()), self.look_into(gitlinks)?))
    }
}
