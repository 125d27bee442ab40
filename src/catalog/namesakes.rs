//! Features of one name in several roots. The order of the roots gives one of them the short id, but
//! records and branches go by id, so a feature that has events keeps the id that it had.

use anyhow::Result;

use super::Catalog;
use crate::files::Files;
use crate::spec::layout::{self, Folder};

impl Catalog<'_> {
    /// The id that records call for, if they have a say.
    fn recorded_id(&self, folder: &Folder) -> Result<Option<String>> {
        let below = |root: &layout::Root| folder.path.strip_prefix(&root.path)?.strip_prefix('/');
        let Some(short) = self.context.roots.iter().filter_map(below).min_by_key(|short| short.len()) else {
            return Ok(None);
        };
        let is_taken = match self.recorded(short)?.state.path {
            Some(path) if path == folder.path => return Ok(Some(short.to_owned())),
            // A record whose folder is gone has moved with it.
            Some(path) => self.is_on_base(&Folder { path, ..folder.clone() })?,
            None => false,
        };
        Ok((is_taken || self.recorded(&folder.path)?.state.path.is_some()).then(|| folder.path.clone()))
    }

    pub(super) fn as_recorded(&self, folder: Folder) -> Result<Folder> {
        Ok(Folder { id: self.recorded_id(&folder)?.unwrap_or(folder.id), ..folder })
    }

    /// The feature with this id among `files`.
    pub(super) fn folder_in(&self, files: &dyn Files, id: &str) -> Result<Option<Folder>> {
        let roots = &self.context.roots;
        let usual = layout::find_one(files, roots, id)?.map(|folder| self.as_recorded(folder)).transpose()?;
        if usual.as_ref().is_some_and(|folder| folder.id == id) || usual.is_none() && !id.contains('/') {
            return Ok(usual);
        }
        for root in roots {
            let short = id.strip_prefix(&root.path).and_then(|rest| rest.strip_prefix('/')).unwrap_or(id);
            if let Some(folder) = layout::find_one(files, std::slice::from_ref(root), short)?
                && self.recorded_id(&folder)?.as_deref() == Some(id)
            {
                return Ok(Some(Folder { id: id.to_owned(), ..folder }));
            }
        }
        Ok(None)
    }
}
