//! Where a feature lives: its branch, its worktree, and which copy of its files counts.

use std::path::PathBuf;

use anyhow::Result;
use serde::de::IgnoredAny;

use super::Catalog;
use super::listing::BRANCH_PREFIXES;
use crate::files::{Disk, Files};
use crate::git::{Oid, Repo, Worktree};
use crate::spec::layout::{self, Folder};
use crate::store::State;
use crate::workflow::Docs;

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Disk(PathBuf),
    Tree(Oid),
}

impl Source {
    pub fn files<'a>(&self, repo: &'a Repo) -> Box<dyn Files + 'a> {
        match self {
            Source::Disk(root) => Box::new(Disk(root.clone())),
            Source::Tree(tree) => Box::new(repo.files(*tree)),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Place {
    /// The feature's branch and its tip, once it has one. It may be only on the remote so far.
    pub branch: Option<(String, Oid)>,
    /// The worktree that has that branch checked out.
    pub worktree: Option<Worktree>,
    /// Another checkout in which people edit the feature's folder.
    pub origin: Option<Worktree>,
    pub source: Source,
}

fn holds(worktree: &Worktree, folder: &Folder) -> bool {
    worktree.path.join(&folder.path).is_dir()
}

/// Whether `other` has removed the feature's folder since the branch at `tip` left it.
pub fn is_removed_in(repo: &Repo, folder: &Folder, tip: Oid, other: Oid) -> Result<bool> {
    let has_it = |commit| anyhow::Ok(repo.files(repo.tree_of(commit)?).folder(&folder.path)?.is_some());
    Ok(!has_it(other)? && has_it(tip)? && repo.merge_base(tip, other)?.map_or(Ok(false), has_it)?)
}

impl Catalog<'_> {
    /// Where the feature is when no branch of its own is considered.
    pub(super) fn place_on_base(&self, folder: &Folder) -> Result<Place> {
        let committed = self.base_files.folder(&folder.path)?;
        let mut candidates =
            self.checkouts().filter(|checkout| committed.is_none() || Some(*checkout) == self.base_checkout());
        let origin = candidates.find(|checkout| holds(checkout, folder)).cloned();
        let source = match &origin {
            Some(origin) if committed.is_none() || !self.is_behind(origin, folder)? => {
                Source::Disk(origin.path.clone())
            }
            _ => Source::Tree(self.base_files.root()),
        };
        Ok(Place { branch: None, worktree: None, origin, source })
    }

    /// Whether the remote's base has a newer version of the folder than this checkout.
    fn is_behind(&self, checkout: &Worktree, folder: &Folder) -> Result<bool> {
        let repo = &self.context.repo;
        let tip = checkout.branch.as_deref().map_or(Ok(None), |branch| self.local_branch(branch))?;
        let Some(tip) = tip.filter(|tip| *tip != self.base) else { return Ok(false) };
        Ok(repo.files(repo.tree_of(tip)?).folder(&folder.path)? != self.base_files.folder(&folder.path)?)
    }

    pub(super) fn place(&self, folder: &Folder, state: &State) -> Result<Place> {
        let repo = &self.context.repo;
        let mut place = self.place_on_base(folder)?;
        let Some((name, tip)) = self.branch_of(folder, state)? else { return Ok(place) };
        let worktree = self.worktree_on(&name).cloned();
        let is_shared = self.context.settings.values.flag("sync")? == Some(true);
        match worktree.as_ref().filter(|worktree| worktree.is_valid()) {
            // The branch is taken off its void results by the next command that writes.
            _ if is_shared && self.context.store().void_work(&folder.id)?.is_some() => {
                place.source = Source::Tree(repo.tree_of(self.remote_branch(&name)?.unwrap_or(self.base))?);
            }
            // Ticks that an unfinished step has made prove nothing yet.
            Some(worktree) => match self.context.store().running::<IgnoredAny>(worktree)? {
                Some((checkpoint, _)) => place.source = Source::Tree(checkpoint.snapshot.work),
                None if holds(worktree, folder) => place.source = Source::Disk(worktree.path.clone()),
                None => {}
            },
            None => {
                let tree = repo.tree_of(tip)?;
                if repo.files(tree).folder(&folder.path)?.is_some() && !repo.is_ancestor(tip, self.base)? {
                    place.source = Source::Tree(tree);
                }
            }
        }
        place.origin = place.origin.filter(|origin| Some(origin) != worktree.as_ref());
        Ok(Place { branch: Some((name, tip)), worktree, ..place })
    }

    /// Whether the feature has come further in this worktree since its branch left the base. Rewording is no progress.
    fn is_advanced_in(&self, worktree: &Worktree, branch: &str, folder: &Folder) -> Result<bool> {
        let repo = &self.context.repo;
        let Some(tip) = self.local_branch(branch)? else { return Ok(false) };
        let Some(fork) = repo.merge_base(self.base, tip)? else { return Ok(false) };
        let progress = |files: &dyn Files| {
            let Docs { spec, plan, tasks, .. } = Docs::read(files, folder)?;
            anyhow::Ok((spec.is_some(), plan.is_some(), tasks.done_count(), tasks.tasks.len()))
        };
        Ok(progress(&Disk(worktree.path.clone()))? > progress(&repo.files(repo.tree_of(fork)?))?)
    }

    fn branch_of(&self, folder: &Folder, state: &State) -> Result<Option<(String, Oid)>> {
        let (repo, base) = (&self.context.repo, &self.context.base);
        // What is left of its work, on the remote or in another clone, is not to be built on.
        if state.cleared {
            return Ok(None);
        }
        let usual = BRANCH_PREFIXES.map(|prefix| format!("{prefix}{}", folder.id));
        let names = || state.branch.iter().chain(&usual).filter(|name| *name != base);
        for name in names() {
            if let Some(tip) = self.local_branch(name)? {
                return Ok(Some((name.clone(), tip)));
            }
        }
        let is_on_base = self.base_files.folder(&folder.path)?.is_some();
        let is_own = |worktree: &Worktree, name: &str| {
            let last = name.rsplit('/').next().unwrap_or(name);
            let sibling = folder.path.strip_suffix(&folder.id).map(|root| worktree.path.join(root).join(last));
            // A branch that is another feature's may hold this one's folder too.
            let is_namesakes = || self.recorded(last).is_ok_and(|it| it.state.branch.as_deref() == Some(name));
            let is_others = last != folder.id && (sibling.is_some_and(|sibling| sibling.is_dir()) || is_namesakes());
            // Spec Kit's branch has the folder's number, but may have another name. So has a branch for an issue.
            let is_numbered_for_it = || {
                layout::number(last).is_some_and(|number| Some(number) == layout::number(&folder.id))
                    && (layout::matches(&folder.id, last)
                        || self.is_advanced_in(worktree, name, folder).unwrap_or(false))
            };
            let only_here = !is_on_base && !self.base_checkout().is_some_and(|checkout| holds(checkout, folder));
            let is_renamed = || state.branch.as_ref().is_some_and(|old| repo.was_renamed(name, old));
            last == folder.id
                || is_renamed()
                || (!is_others && (only_here || is_numbered_for_it()) && holds(worktree, folder))
        };
        for worktree in &self.worktrees {
            if let Some(name) = worktree.branch.as_ref().filter(|name| *name != base && is_own(worktree, name))
                && let Some(tip) = self.local_branch(name)?
            {
                return Ok(Some((name.clone(), tip)));
            }
        }
        // A renamed branch still has the last step's commit.
        if let Some(last) = state.progress.last_commit.map(|id| id.0)
            && repo.has_object(last)
            && !repo.is_ancestor(last, self.base)?
        {
            for (name, tip) in repo.list_refs("refs/heads/")? {
                if name != *base && repo.is_ancestor(last, tip)? {
                    return Ok(Some((name, tip)));
                }
            }
        }
        for name in names() {
            if let Some(tip) = self.remote_branch(name)? {
                return Ok(Some((name.clone(), tip)));
            }
        }
        Ok(None)
    }
}
