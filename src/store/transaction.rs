//! The one way to write.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;

use super::{Notification, Store};
use crate::git::{Oid, RefEdit};

/// Ref changes that happen together or not at all. Reading through it sees its own changes.
pub struct Transaction<'a> {
    pub store: Store<'a>,
    edits: BTreeMap<String, RefEdit>,
    /// The feature and the claim that its events are recorded under, once that has been required.
    pub(super) under: Option<(String, String)>,
    pub(super) has_news: bool,
    /// Sent once the changes are made.
    pub(super) notifications: Vec<Notification>,
}

static HAS_WRITTEN: AtomicBool = AtomicBool::new(false);

/// Whether this process has written since it last asked.
pub fn take_has_written() -> bool {
    HAS_WRITTEN.swap(false, Ordering::Relaxed)
}

impl<'a> Store<'a> {
    /// Runs `build` while no other process of ours writes, and applies what it set. Keep it short:
    /// everything that writes in this clone waits for it.
    pub fn write<T>(&self, build: impl FnOnce(&mut Transaction<'a>) -> Result<T>) -> Result<T> {
        self.write_for_sync(|transaction| {
            let result = build(transaction)?;
            HAS_WRITTEN.fetch_or(transaction.changed().next().is_some(), Ordering::Relaxed);
            Ok(result)
        })
    }

    /// A write that only follows the remote, and so calls for no publishing.
    pub(super) fn write_for_sync<T>(&self, build: impl FnOnce(&mut Transaction<'a>) -> Result<T>) -> Result<T> {
        let (result, notifications) = self.propose(|transaction| {
            let result = build(transaction)?;
            self.repo.update_refs(&transaction.changed().cloned().collect::<Vec<_>>())?;
            Ok((result, std::mem::take(&mut transaction.notifications)))
        })?;
        notifications.iter().for_each(|notification| self.notify(notification));
        Ok(result)
    }

    /// Like [`Store::write`], but no ref changes.
    pub(super) fn propose<T>(&self, build: impl FnOnce(&mut Transaction<'a>) -> Result<T>) -> Result<T> {
        let _lock = self.lock("refs")?;
        build(&mut Transaction {
            store: *self,
            edits: BTreeMap::new(),
            under: None,
            has_news: false,
            notifications: Vec::new(),
        })
    }
}

impl Transaction<'_> {
    pub(super) fn changed(&self) -> impl Iterator<Item = &RefEdit> {
        self.edits.values().filter(|edit| edit.old != edit.new)
    }

    /// Whether it has added an event that other clones should hear of at once.
    pub fn has_news(&self) -> bool {
        self.has_news
    }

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
