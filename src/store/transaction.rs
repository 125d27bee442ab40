//! The one way to write.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Store;
use crate::git::{Oid, RefEdit};

/// Ref changes that happen together or not at all. Reading through it sees its own changes.
pub struct Transaction<'a> {
    pub store: Store<'a>,
    edits: BTreeMap<String, RefEdit>,
}

impl<'a> Store<'a> {
    /// Runs `build` while no other process of ours writes, and applies what it set. Keep it short:
    /// everything that writes in this clone waits for it.
    pub fn write<T>(&self, build: impl FnOnce(&mut Transaction<'a>) -> Result<T>) -> Result<T> {
        let _lock = self.lock("refs")?;
        let mut transaction = Transaction { store: *self, edits: BTreeMap::new() };
        let result = build(&mut transaction)?;
        let edits: Vec<RefEdit> = transaction.edits.into_values().filter(|edit| edit.old != edit.new).collect();
        self.repo.update_refs(&edits, "speckit")?;
        Ok(result)
    }
}

impl Transaction<'_> {
    fn edit(&mut self, name: &str) -> Result<&mut RefEdit> {
        if !self.edits.contains_key(name) {
            let old = self.store.repo.find_ref(name)?;
            self.edits.insert(name.to_owned(), RefEdit { name: name.to_owned(), old, new: old });
        }
        Ok(self.edits.get_mut(name).expect("inserted above"))
    }

    pub fn get(&mut self, name: &str) -> Result<Option<Oid>> {
        Ok(self.edit(name)?.new)
    }

    /// Points the ref at `new`, or deletes it.
    pub fn set(&mut self, name: &str, new: Option<Oid>) -> Result<()> {
        self.edit(name)?.new = new;
        Ok(())
    }
}
