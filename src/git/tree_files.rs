//! Looking into a tree by path, as one would into a checkout.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;
use bstr::ByteSlice;
use gix::objs::tree::{EntryKind, EntryMode};

use super::trees::leaf;
use super::{Leaf, LeafKind, Oid, Repo};
use crate::files::{Entry, Files, MOST_LINKS, check_lines, check_size};

impl Repo {
    pub fn files(&self, tree: Oid) -> TreeFiles<'_> {
        TreeFiles { repo: self, root: tree, folders: RefCell::default() }
    }
}

/// A tree as [`Files`]. Each folder is decoded once, however many of its files are asked for.
pub struct TreeFiles<'repo> {
    repo: &'repo Repo,
    root: Oid,
    folders: RefCell<HashMap<Oid, Rc<gix::objs::Tree>>>,
}

impl TreeFiles<'_> {
    pub fn root(&self) -> Oid {
        self.root
    }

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
