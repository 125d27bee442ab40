//! Which features there are, where each one's files are, and what is known about it.
//!
//! The answers do not depend on the worktree that a command runs in, and nothing here writes.

mod context;
mod doubts;
mod listing;
mod load;
mod monorepo;
mod needs;
mod place;
mod select;
mod shallow;
mod subprojects;
mod touched;

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use anyhow::Result;

pub use context::{Context, Sources};
pub use load::{Loaded, code_change, is_all_ticked};
pub use place::{Place, Source};
pub use select::{Selection, Target};
pub use subprojects::within;
pub use touched::Touched;

use crate::files::{Disk, Files};
use crate::git::{Oid, TreeFiles, Worktree};
use crate::parallel;
use crate::spec::docs::roadmap::{self, Roadmap};

const ROADMAP: &str = roadmap::PATH;

/// The repository at one moment. Make a new one after anything has changed.
pub struct Catalog<'a> {
    pub context: &'a Context,
    pub worktrees: Vec<Worktree>,
    pub base: Oid,
    base_tree: Oid,
    base_files: TreeFiles<'a>,
    roadmap: Arc<OnceLock<Roadmap>>,
    survey: Arc<OnceLock<listing::Survey>>,
    depended_on: Arc<OnceLock<Vec<String>>>,
    /// The features that others depend on and that have been followed to their end.
    followed: RefCell<HashMap<String, needs::Followed>>,
}

impl Context {
    pub fn catalog(&self) -> Result<Catalog<'_>> {
        let base = self.base_tip()?;
        let base_tree = self.repo.tree_of(base)?;
        Ok(Catalog {
            context: self,
            worktrees: self.repo.worktrees()?,
            base,
            base_tree,
            base_files: self.repo.files(base_tree),
            roadmap: Arc::default(),
            survey: Arc::default(),
            depended_on: Arc::default(),
            followed: RefCell::default(),
        })
    }
}

fn cached<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    if let Some(value) = cell.get() {
        return Ok(value);
    }
    let value = make()?;
    Ok(cell.get_or_init(|| value))
}

impl Catalog<'_> {
    /// `work` for each item, in their order. Many are shared out among the processors.
    pub fn map<Item: Sync, Outcome: Send>(
        &self,
        items: &[Item],
        work: impl Fn(&Catalog, &Item) -> Outcome + Sync,
    ) -> Vec<Outcome> {
        const FEWEST_PER_THREAD: usize = 16;
        let most_threads = items.len() / FEWEST_PER_THREAD;
        if most_threads < 2 {
            return items.iter().map(|item| work(self, item)).collect();
        }
        let Catalog { worktrees, base, base_tree, roadmap, survey, depended_on, .. } = self;
        let contexts = std::iter::repeat_n(self.context.clone(), most_threads.min(parallel::processors()));
        parallel::map(items, contexts, |context, share| {
            let own = Catalog {
                context: &context,
                worktrees: worktrees.clone(),
                base: *base,
                base_tree: *base_tree,
                base_files: context.repo.files(*base_tree),
                roadmap: roadmap.clone(),
                survey: survey.clone(),
                depended_on: depended_on.clone(),
                followed: RefCell::default(),
            };
            share.each(|item| work(&own, item));
        })
    }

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
            for path in self.context.places_of(ROADMAP) {
                let edited =
                    self.base_checkout().map(|checkout| Disk(checkout.path.clone()).read(&path)).transpose()?;
                if let Some(bytes) =
                    edited.flatten().map_or_else(|| self.base_files.read(&path), |bytes| Ok(Some(bytes)))?
                {
                    return roadmap::parse(&bytes);
                }
            }
            roadmap::parse(&[])
        })
    }
}
