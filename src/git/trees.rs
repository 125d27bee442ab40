//! Comparing and editing trees. Only files, symlinks and submodules are ever named;
//! folders come and go with them, as in git.

use anyhow::Result;
use bstr::{BStr, BString, ByteSlice};
use gix::diff::tree::recorder;
use gix::objs::tree::{EntryKind, EntryMode};
use serde::{Deserialize, Serialize};

use super::{Oid, Repo};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LeafKind {
    File,
    Executable,
    Symlink,
    Submodule,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Leaf {
    pub kind: LeafKind,
    pub id: Oid,
}

impl LeafKind {
    const MODES: [(LeafKind, EntryKind, &'static str); 4] = [
        (LeafKind::File, EntryKind::Blob, "100644"),
        (LeafKind::Executable, EntryKind::BlobExecutable, "100755"),
        (LeafKind::Symlink, EntryKind::Link, "120000"),
        (LeafKind::Submodule, EntryKind::Commit, "160000"),
    ];

    pub(super) fn from_octal(mode: &[u8]) -> Option<LeafKind> {
        Self::MODES.iter().find(|row| row.2.as_bytes() == mode).map(|row| row.0)
    }

    pub fn octal(self) -> &'static str {
        Self::MODES[self as usize].2
    }

    pub fn is_file(self) -> bool {
        matches!(self, LeafKind::File | LeafKind::Executable)
    }
}

pub(super) fn leaf(mode: EntryMode, id: Oid) -> Option<Leaf> {
    LeafKind::MODES.iter().find(|row| row.1 == mode.kind()).map(|row| Leaf { kind: row.0, id })
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub path: BString,
    pub before: Option<Leaf>,
    pub after: Option<Leaf>,
}

impl Change {
    /// The path for display and for comparing with the names of spec files.
    pub fn name(&self) -> std::borrow::Cow<'_, str> {
        self.path.to_str_lossy()
    }

    pub fn reversed(&self) -> Change {
        Change { path: self.path.clone(), before: self.after, after: self.before }
    }
}

/// Whether `path` is `folder` or lies inside it.
pub fn is_under(path: impl AsRef<[u8]>, folder: impl AsRef<[u8]>) -> bool {
    let folder = folder.as_ref();
    let rest = path.as_ref().strip_prefix(folder.strip_suffix(b"/").unwrap_or(folder));
    rest.is_some_and(|rest| rest.is_empty() || rest[0] == b'/')
}

impl Repo {
    pub fn empty_tree(&self) -> Oid {
        Oid::empty_tree(self.inner.object_hash())
    }

    pub(super) fn null_id(&self) -> Oid {
        Oid::null(self.inner.object_hash())
    }

    pub(super) fn find_tree(&self, id: Oid) -> Result<gix::Tree<'_>> {
        Ok(self.inner.find_tree(id).or_else(|_| {
            // Only git can fetch what a treeless clone left out. If it cannot, gix says what is missing.
            let _ = self.git(&["cat-file", "-e"]).oid(id).output();
            self.inner.find_tree(id)
        })?)
    }

    /// What differs between two trees, sorted by path.
    pub fn diff(&self, before: Oid, after: Oid) -> Result<Vec<Change>> {
        if before == after {
            return Ok(Vec::new());
        }
        let (old, new) = (self.find_tree(before)?, self.find_tree(after)?);
        let entries = |data| gix::objs::TreeRefIter::from_bytes(data, self.inner.object_hash());
        let mut recorder = gix::diff::tree::Recorder::default();
        let state = gix::diff::tree::State::default();
        gix::diff::tree(entries(&old.data), entries(&new.data), state, &self.inner.objects, &mut recorder)?;
        let mut changes: Vec<Change> = (recorder.records.into_iter())
            .map(|record| match record {
                recorder::Change::Addition { entry_mode, oid, path, .. } => {
                    Change { path, before: None, after: leaf(entry_mode, oid) }
                }
                recorder::Change::Deletion { entry_mode, oid, path, .. } => {
                    Change { path, before: leaf(entry_mode, oid), after: None }
                }
                recorder::Change::Modification { previous_entry_mode, previous_oid, entry_mode, oid, path } => {
                    Change { path, before: leaf(previous_entry_mode, previous_oid), after: leaf(entry_mode, oid) }
                }
            })
            .filter(|change| change.before != change.after)
            .collect();
        changes.sort_by(|one, two| one.path.cmp(&two.path));
        Ok(changes)
    }

    /// `tree` with each path set to its leaf, or removed.
    pub fn edit_tree<'a>(&self, tree: Oid, edits: impl IntoIterator<Item = (&'a BStr, Option<Leaf>)>) -> Result<Oid> {
        let mut edits: Vec<_> = edits.into_iter().collect();
        if edits.is_empty() {
            return Ok(tree);
        }
        // Removals first, so that a file can take the place of a folder and the reverse.
        edits.sort_by_key(|(_, leaf)| leaf.is_some());
        let root = self.find_tree(tree)?.decode()?.to_owned();
        let mut editor = gix::objs::tree::Editor::new(root, &self.inner.objects, self.inner.object_hash());
        for (path, leaf) in edits {
            let parts = path.split_str("/").map(|part| part.as_bstr());
            match leaf {
                Some(leaf) => editor.upsert(parts, LeafKind::MODES[leaf.kind as usize].1, leaf.id)?,
                None => editor.remove_if_leaf(parts)?,
            };
        }
        editor.write(|tree| self.write_tree(tree))
    }

    /// `tree` with the result of each change.
    pub fn apply<'a>(&self, tree: Oid, changes: impl IntoIterator<Item = &'a Change>) -> Result<Oid> {
        self.edit_tree(tree, changes.into_iter().map(|change| (change.path.as_bstr(), change.after)))
    }

    /// `tree` with what each change replaced.
    pub fn revert<'a>(&self, tree: Oid, changes: impl IntoIterator<Item = &'a Change>) -> Result<Oid> {
        self.edit_tree(tree, changes.into_iter().map(|change| (change.path.as_bstr(), change.before)))
    }

    /// The patch from one tree to another, as git prints it. No configured program is run.
    pub fn patch(&self, before: Oid, after: Oid, summary_only: bool) -> Result<Vec<u8>> {
        let form = if summary_only { "--stat" } else { "--patch" };
        self.git(&["diff", "--no-ext-diff", "--no-textconv", "--no-color", form]).oid(before).oid(after).run()
    }
}
