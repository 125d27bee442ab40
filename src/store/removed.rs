//! Backups of removed worktrees. Each is a commit whose parent is an ordinary saved worktree, and
//! whose own tree holds the ignored files. Like all that is local, they are never synced.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::names::{LOCAL, local_ref};
use super::{Saved, Store, Timestamp, Transaction, record};
use crate::git::{Oid, RawPath, Worktree};

const KIND: &str = "worktrees";

/// The refs in which a worktree keeps its place, by their kind.
const POINTERS: [&str; 6] = ["running", "kept", "undo", "latest", "restoring", "pinned"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Removal {
    /// What `worktree restore` knows it by.
    pub name: String,
    pub path: RawPath,
    pub timestamp: Timestamp,
    /// The worktree in which the command ran, and an id that all of that command's removals share.
    pub removed_from: Option<String>,
    pub batch: String,
    /// The ignored files' permissions.
    pub permissions: Vec<(RawPath, u32)>,
}

impl Removal {
    pub fn ref_name(&self) -> String {
        local_ref(KIND, &self.name)
    }
}

#[derive(Clone, Debug)]
pub struct Removed {
    pub about: Removal,
    pub saved: Saved,
    pub ignored: Oid,
}

impl Store<'_> {
    /// The newest first.
    pub fn removed(&self) -> Result<Vec<Removed>> {
        let mut all = Vec::new();
        for (key, tip) in self.repo.list_refs(&format!("{LOCAL}{KIND}/"))? {
            let (commit, about) = record::read::<Removal>(self.repo, tip, &format!("{LOCAL}{KIND}/{key}"))?;
            if let Some(parent) = commit.parents.first() {
                all.push(Removed { about, saved: self.saved(*parent)?, ignored: commit.tree });
            }
        }
        all.sort_by_key(|removed| std::cmp::Reverse(removed.about.timestamp));
        Ok(all)
    }
}

impl Transaction<'_> {
    /// Keeps the backup under its name, or under `name-2` and so on when that is taken.
    pub fn keep_removed(&mut self, mut about: Removal, saved: &Saved, ignored: Oid) -> Result<Removal> {
        let name = about.name.clone();
        for number in 2.. {
            if self.get(&about.ref_name())?.is_none() {
                break;
            }
            about.name = format!("{name}-{number}");
        }
        let subject = format!("ignored files of {name}; its other files are in the parent");
        let commit = record::write(self.store.repo, ignored, &[saved.commit], &subject, &about)?;
        self.set(&about.ref_name(), Some(commit))?;
        Ok(about)
    }

    /// A later worktree can get the same id, and must not inherit this one's step or undo point.
    pub fn forget_worktree(&mut self, worktree: &Worktree) -> Result<()> {
        POINTERS.iter().try_for_each(|kind| self.set(&local_ref(kind, &worktree.id()), None))
    }
}
