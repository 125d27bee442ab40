//! What `init` changed in this clone, so that it can be taken back. It is never synced.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::names::{Local, local_ref};
use super::{Id, Store, record};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub files: Vec<WrittenFile>,
    pub settings: Vec<WrittenSetting>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WrittenFile {
    /// The worktree's id, and the path from its root.
    pub worktree: String,
    pub path: String,
    /// None if there was no such file.
    pub before: Option<String>,
    /// The blob id of what was written.
    pub after: Id,
    /// The folders that were made for it, innermost first.
    pub folders: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WrittenSetting {
    pub key: String,
    pub value: String,
    /// The value that it replaced.
    pub before: Option<String>,
}

impl Store<'_> {
    pub fn setup(&self, part: &str) -> Result<Setup> {
        let name = local_ref(Local::Init, part);
        self.repo.find_ref(&name)?.map_or(Ok(Setup::default()), |tip| Ok(record::read(self.repo, tip, &name)?.1))
    }

    pub fn amend_setup(&self, part: &str, change: impl FnOnce(&mut Setup)) -> Result<()> {
        self.write(|transaction| {
            let mut setup = self.setup(part)?;
            change(&mut setup);
            let record = || record::write(self.repo, self.repo.empty_tree(), &[], &format!("init: {part}"), &setup);
            transaction.set(&local_ref(Local::Init, part), (setup != Setup::default()).then(record).transpose()?)
        })
    }
}
