//! Which features there are, where each one's files are, and what is known about it.
//!
//! The answers do not depend on the worktree that a command runs in, and nothing here writes.

mod context;
mod listing;
mod load;
mod monorepo;
mod place;
mod select;
mod shallow;
mod subprojects;
mod touched;

use std::cell::{OnceCell, RefCell};
use std::collections::HashSet;

use anyhow::Result;

pub use context::Context;
pub use load::{Loaded, code_change};
pub use place::{Place, Source};
pub use select::{Selection, Target};
pub use touched::Touched;

use crate::files::{Disk, Files};
use crate::git::{Oid, TreeFiles, Worktree};
use crate::spec::docs::roadmap::{self, Roadmap};

const ROADMAP: &str = roadmap::PATH;

/// The repository at one moment. Make a new one after anything has changed.
pub struct Catalog<'a> {
    pub context: &'a Context,
    pub worktrees: Vec<Worktree>,
    pub base: Oid,
    base_files: TreeFiles<'a>,
    roadmap: OnceCell<Roadmap>,
    survey: OnceCell<listing::Survey>,
    depended_on: OnceCell<Vec<String>>,
    /// Features whose dependencies have been followed to their end.
    acyclic: RefCell<HashSet<String>>,
}

impl Context {
    pub fn catalog(&self) -> Result<Catalog<'_>> {
        let base = self.base_tip()?;
        Ok(Catalog {
            context: self,
            worktrees: self.repo.worktrees()?,
            base,
            base_files: self.repo.files(self.repo.tree_of(base)?),
            roadmap: OnceCell::new(),
            survey: OnceCell::new(),
            depended_on: OnceCell::new(),
            acyclic: RefCell::default(),
        })
    }
}

fn cached<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    if let Some(value) = cell.get() {
        return Ok(value);
    }
    let value = make()?;
    Ok(cell.get_or_init(|| value))
}

impl Catalog<'_> {
    /// The worktree that the command runs in.
    pub fn here(&self) -> Option<&Worktree> {
        self.worktrees.iter().find(|worktree| Some(worktree.path.as_path()) == self.context.repo.root())
    }

    /// A rebase detaches HEAD, but its worktree still owns the branch.
    pub fn worktree_on(&self, branch: &str) -> Option<&Worktree> {
        self.worktrees.iter().find(|worktree| match &worktree.branch {
            Some(checked_out) => checked_out == branch,
            None => self.context.repo.checkout(worktree).is_rebasing(branch),
        })
    }

    /// The worktree that has the base branch checked out.
    pub fn base_checkout(&self) -> Option<&Worktree> {
        self.worktree_on(&self.context.base).filter(|worktree| worktree.is_valid())
    }

    pub fn base_files(&self) -> &dyn Files {
        &self.base_files
    }

    pub fn roadmap(&self) -> Result<&Roadmap> {
        cached(&self.roadmap, || {
            let edited = self.base_checkout().map(|checkout| Disk(checkout.path.clone()).read(ROADMAP)).transpose()?;
            let bytes = edited.flatten().map_or_else(|| self.base_files.read(ROADMAP), |bytes| Ok(Some(bytes)))?;
            roadmap::parse(&bytes.unwrap_or_default())
        })
    }
}
