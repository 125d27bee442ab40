//! Backups of removed worktrees. Each is a commit whose parent is an ordinary saved worktree, and
//! whose own tree holds the ignored files. Like all that is local, they are never synced.

use anyhow::Result;
use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::names::{Local, local_ref};
use super::{Saved, Store, Timestamp, Transaction, record};
use crate::git::{Oid, RawPath, Worktree};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Removal {
    /// What `worktree restore` knows it by.
    pub name: String,
    /// Absolute. The record has it from the git directory where it can, so the two can move together.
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
        local_ref(Local::Worktrees, &self.name)
    }
}

#[derive(Clone, Debug)]
pub struct Removed {
    pub about: Removal,
    pub saved: Saved,
    pub ignored: Oid,
}

impl Store<'_> {
    /// From the git directory, for a path that is inside or beside the repository's folder.
    fn relative(&self, path: &RawPath) -> RawPath {
        let whole = path.as_bstr().to_path().ok();
        let mut around = self.repo.common_dir().ancestors().enumerate().take(3);
        match around.find_map(|(up, folder)| Some((up, whole?.strip_prefix(folder).ok()?))) {
            Some((up, rest)) => {
                RawPath::new(&["../".repeat(up).as_bytes(), rest.as_os_str().as_encoded_bytes()].concat())
            }
            None => path.clone(),
        }
    }

    fn absolute(&self, path: &RawPath) -> RawPath {
        let (mut folder, mut rest) = (self.repo.common_dir(), path.as_bstr().as_bytes());
        while let Some(inner) = rest.strip_prefix(b"../") {
            (folder, rest) = (folder.parent().unwrap_or(folder), inner);
        }
        rest.to_path().map_or(path.clone(), |rest| RawPath::new(folder.join(rest).as_os_str().as_encoded_bytes()))
    }

    /// The newest first.
    pub fn removed(&self) -> Result<Vec<Removed>> {
        let mut all = Vec::new();
        for (key, tip) in self.repo.list_refs(&Local::Worktrees.prefix())? {
            let (commit, mut about) = record::read::<Removal>(self.repo, tip, &(Local::Worktrees.prefix() + &key))?;
            about.path = self.absolute(&about.path);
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
        let stored = Removal { path: self.store.relative(&about.path), ..about.clone() };
        let commit = record::write(self.store.repo, ignored, &[saved.commit], &subject, &stored)?;
        self.set(&about.ref_name(), Some(commit))?;
        Ok(about)
    }

    /// A later worktree can get the same id, and must not inherit this one's step or undo point.
    pub fn forget_worktree(&mut self, worktree: &Worktree) -> Result<()> {
        Local::POINTERS.into_iter().try_for_each(|kind| self.set(&local_ref(kind, &worktree.id()), None))
    }
}
