//! Which features there are, where each one's files are, and what is known about it.
//!
//! The answers do not depend on the worktree that a command runs in, and nothing here writes.

mod context;
mod doubts;
mod landing;
mod listing;
mod load;
mod monorepo;
mod moved;
mod namesakes;
mod needs;
mod numbers;
mod place;
mod reuse;
mod select;
mod shallow;
mod subprojects;
mod touched;
mod trace;
mod unreadable;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use anyhow::Result;

pub use context::{Context, Sources};
pub use doubts::is_finished_at;
pub use listing::Records;
pub use load::{Loaded, code_change, is_all_ticked};
pub use place::{Place, Source, is_removed_in};
pub use select::{Selection, Target};
pub use subprojects::within;
pub use touched::Touched;
pub use trace::Stranded;
pub use unreadable::PassedOver;

use crate::error::Failure;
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
    base_files: TreeFiles<'a>,
    read: Arc<ReadOnce>,
    /// The features that others depend on and that have been followed to their end.
    followed: RefCell<HashMap<String, needs::Followed>>,
    /// The features that a choice among several had to leave out.
    unreadable: RefCell<BTreeMap<String, Failure>>,
}

/// What is read when it is first needed, for all threads.
#[derive(Default)]
struct ReadOnce {
    roadmap: OnceLock<Roadmap>,
    branches: OnceLock<HashMap<String, Oid>>,
    records: OnceLock<Arc<Records>>,
    listing: OnceLock<listing::Listing>,
    depended_on: OnceLock<Vec<String>>,
}

impl Context {
    pub fn catalog(&self) -> Result<Catalog<'_>> {
        let base = self.base_tip()?;
        Ok(Catalog::new(self, self.repo.worktrees()?, base, self.repo.tree_of(base)?, Arc::default()))
    }
}

fn cached<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    if let Some(value) = cell.get() {
        return Ok(value);
    }
    let value = make()?;
    Ok(cell.get_or_init(|| value))
}

impl<'a> Catalog<'a> {
    fn new(context: &'a Context, worktrees: Vec<Worktree>, base: Oid, tree: Oid, read: Arc<ReadOnce>) -> Catalog<'a> {
        let (followed, unreadable) = Default::default();
        Catalog { context, worktrees, base, base_files: context.repo.files(tree), read, followed, unreadable }
    }

    /// `work` for each item, in their order. Many are shared out among the processors.
    pub fn map<Item: Sync, Outcome: Send>(
        &self,
        items: &[Item],
        work: impl Fn(&Catalog, &Item) -> Outcome + Sync,
    ) -> Vec<Outcome> {
        const FEWEST_PER_THREAD: usize = 16;
        let threads = parallel::threads_for(items.len(), FEWEST_PER_THREAD);
        if threads == 1 {
            return items.iter().map(|item| work(self, item)).collect();
        }
        let (Catalog { worktrees, base, read, .. }, tree) = (self, self.base_files.root());
        parallel::map(items, std::iter::repeat_n(self.context.clone(), threads), |context, share| {
            let own = Catalog::new(&context, worktrees.clone(), *base, tree, read.clone());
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
        cached(&self.read.roadmap, || {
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
