//! Looking into, comparing and editing trees. Only files, symlinks and submodules are ever named;
//! folders come and go with them, as in git.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;
use bstr::{BStr, BString, ByteSlice};
use gix::diff::tree::recorder;
use gix::objs::tree::{EntryKind, EntryMode};

use super::{Oid, Repo};
use crate::files::{Entry, Files, MOST_LINKS, check_lines, check_size};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

fn leaf(mode: EntryMode, id: Oid) -> Option<Leaf> {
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

    pub fn files(&self, tree: Oid) -> TreeFiles<'_> {
        TreeFiles { repo: self, root: tree, folders: RefCell::default() }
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

/// A tree as [`Files`]. Each folder is decoded once, however many of its files are asked for.
pub struct TreeFiles<'repo> {
    repo: &'repo Repo,
    root: Oid,
    folders: RefCell<HashMap<Oid, Rc<gix::objs::Tree>>>,
}

impl TreeFiles<'_> {
    fn decoded(&self, id: Oid) -> Result<Rc<gix::objs::Tree>> {
        if let Some(tree) = self.folders.borrow().get(&id) {
            return Ok(tree.clone());
        }
        let mut tree = self.repo.find_tree(id)?.decode()?.to_owned();
        tree.entries.sort_by(|one, two| one.filename.cmp(&two.filename));
        Ok(self.folders.borrow_mut().entry(id).or_insert(Rc::new(tree)).clone())
    }

    fn entry(&self, path: &[u8]) -> Result<Option<(EntryMode, Oid)>> {
        let mut found = (EntryMode::from(EntryKind::Tree), self.root);
        for part in path.split_str("/").filter(|part| !part.is_empty()) {
            if !found.0.is_tree() {
                return Ok(None);
            }
            let tree = self.decoded(found.1)?;
            match tree.entries.binary_search_by(|entry| entry.filename.as_slice().cmp(part)) {
                Ok(index) => found = (tree.entries[index].mode, tree.entries[index].oid),
                Err(_) => return Ok(None),
            }
        }
        Ok(Some(found))
    }

    pub fn leaf(&self, path: impl AsRef<[u8]>) -> Result<Option<Leaf>> {
        Ok(self.entry(path.as_ref())?.and_then(|(mode, id)| leaf(mode, id)))
    }

    /// The file at `path`, or the one in this tree that a link there leads to.
    fn file(&self, path: &str) -> Result<Option<Leaf>> {
        let mut path = path.to_owned();
        for _ in 0..MOST_LINKS {
            let leaf = self.leaf(&path)?;
            let Some(link) = leaf.filter(|leaf| leaf.kind == LeafKind::Symlink) else {
                return Ok(leaf.filter(|leaf| leaf.kind.is_file()));
            };
            check_size(&path, self.repo.object_size(link.id)?.unwrap_or(0))?;
            let target = self.repo.blob(link.id)?;
            let beside = std::path::Path::new(&path).with_file_name("").join(target.to_path_lossy());
            match gix::path::normalize(beside.into(), "".as_ref()).filter(|next| next.is_relative()) {
                Some(next) => path = next.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"),
                None => break,
            }
        }
        Ok(None)
    }

    /// The id of the folder at `path`.
    pub fn folder(&self, path: &str) -> Result<Option<Oid>> {
        Ok(self.entry(path.as_bytes())?.filter(|(mode, _)| mode.is_tree()).map(|(_, id)| id))
    }
}

impl Files for TreeFiles<'_> {
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let Some(leaf) = self.file(path)? else { return Ok(None) };
        check_size(path, self.repo.object_size(leaf.id)?.unwrap_or(0))?;
        check_lines(path, self.repo.blob(leaf.id)?).map(Some)
    }

    fn list(&self, dir: &str) -> Result<Vec<Entry>> {
        let Some(id) = self.folder(dir)? else { return Ok(Vec::new()) };
        let entry = |entry: &gix::objs::tree::Entry| Entry {
            name: entry.filename.to_str_lossy().into_owned(),
            is_dir: entry.mode.is_tree(),
        };
        Ok(self.decoded(id)?.entries.iter().map(entry).collect())
    }
}
