//! Finding features' folders: on the base branch, in worktrees, on branches, in the recorded state
//! and in the roadmap.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::Result;

use super::{Catalog, cached};
use crate::files::{Disk, Files};
use crate::git::{Oid, Worktree};
use crate::spec::layout::{self, Folder, Layout};
use crate::store::{Recorded, State};

/// What a branch is called when it is a feature's without anyone saying so.
pub(super) const BRANCH_PREFIXES: [&str; 3] = ["feature/", "", "feat/"];

/// By feature id.
pub type Records = HashMap<String, Recorded>;

/// For commands that cover all features. Once it is there, no branch is looked up singly.
pub(super) struct Listing {
    folders: Vec<Folder>,
    remote_branches: HashMap<String, Oid>,
}

fn by_feature(recorded: Vec<Recorded>) -> Records {
    recorded.into_iter().map(|recorded| (recorded.state.feature.clone(), recorded)).collect()
}

impl Catalog<'_> {
    /// The checkouts that may hold features, the base branch's first.
    pub(super) fn checkouts(&self) -> impl Iterator<Item = &Worktree> {
        let others = self.worktrees.iter().filter(|worktree| worktree.branch.as_ref() != Some(&self.context.base));
        self.base_checkout().into_iter().chain(others)
    }

    /// Every feature that has events. From then on, none is read singly.
    pub fn records(&self) -> Result<&Arc<Records>> {
        cached(&self.read.records, || Ok(by_feature(self.context.store().all_recorded()?).into()))
    }

    pub(super) fn recorded(&self, id: &str) -> Result<Recorded> {
        match self.read.records.get() {
            Some(records) => Ok(records.get(id).cloned().unwrap_or_default()),
            None => self.context.store().recorded(id),
        }
    }

    pub(super) fn branches(&self) -> Result<&HashMap<String, Oid>> {
        cached(&self.read.branches, || Ok(self.context.repo.list_refs("refs/heads/")?.into_iter().collect()))
    }

    pub(super) fn local_branch(&self, name: &str) -> Result<Option<Oid>> {
        match self.read.listing.get() {
            Some(_) => Ok(self.branches()?.get(name).copied()),
            None => self.context.repo.find_branch(name),
        }
    }

    pub(super) fn remote_branch(&self, name: &str) -> Result<Option<Oid>> {
        match self.read.listing.get() {
            Some(listing) => Ok(listing.remote_branches.get(name).copied()),
            None => self.context.remote_branch(name),
        }
    }

    fn recorded_folder(&self, state: &State) -> Option<Folder> {
        // The path may come from a fetched record, so it has to be one that we would find ourselves.
        let path =
            state.path.as_ref().filter(|path| path.split('/').all(|part| !matches!(part, "" | "." | ".." | ".git")))?;
        let root = self.context.roots.iter().find(|root| path.starts_with(&format!("{}/", root.path)))?;
        Some(Folder { id: state.feature.clone(), path: path.clone(), layout: root.layout })
    }

    /// The folder that a feature gets when it has none yet: beside the project's others.
    pub fn new_folder(&self, id: &str) -> Result<Folder> {
        if let Some(project) = self.context.project() {
            return Ok(Folder { id: id.to_owned(), path: format!("{project}/specs/{id}"), layout: Layout::Speckit });
        }
        let checkout = self.checkouts().next().map(|checkout| Disk(checkout.path.clone()));
        let mut roots = self.context.roots.iter();
        let in_use = roots.find(|root| {
            let has_entries = |files: &dyn Files| files.list(&root.path).is_ok_and(|entries| !entries.is_empty());
            self.context.settings.spec_roots.contains(&root.path)
                || has_entries(&self.base_files)
                || checkout.as_ref().is_some_and(|disk| has_entries(disk))
        });
        let (root, layout) = in_use.map_or(("specs", Layout::Speckit), |root| (root.path.as_str(), root.layout));
        Ok(Folder { id: id.to_owned(), path: format!("{root}/{id}"), layout })
    }

    fn folder_at(&self, commit: Oid, id: &str) -> Result<Option<Folder>> {
        let repo = &self.context.repo;
        self.folder_in(&repo.files(repo.tree_of(commit)?), id)
    }

    /// The feature with exactly this id. It lists nothing, so its cost does not grow with the repository.
    pub fn folder(&self, id: &str) -> Result<Option<Folder>> {
        let Some(folder) = self.folder_anywhere(id)? else { return Ok(None) };
        let is_listed = self.read.listing.get().is_some()
            || self.is_on_base(&folder)?
            || !self.is_discarded(&folder, &self.recorded(id)?.state)?;
        Ok(is_listed.then_some(folder))
    }

    /// Whether the base branch or its checkout has the feature's files.
    pub fn is_on_base(&self, folder: &Folder) -> Result<bool> {
        let is_in_checkout = self.base_checkout().is_some_and(|checkout| checkout.path.join(&folder.path).is_dir());
        Ok(is_in_checkout || self.base_files.folder(&folder.path)?.is_some())
    }

    /// The base branch's checkout, if it has the feature's folder and that is not committed.
    pub fn holder_of_uncommitted(&self, folder: &Folder) -> Result<Option<&Worktree>> {
        let is_uncommitted = self.base_files.folder(&folder.path)?.is_none() && self.is_on_base(folder)?;
        Ok(self.base_checkout().filter(|_| is_uncommitted))
    }

    /// Whether it was cleared, and all that is left is a copy on some other branch.
    fn is_discarded(&self, folder: &Folder, state: &State) -> Result<bool> {
        Ok(state.cleared && !self.is_on_base(folder)? && self.roadmap()?.feature(&folder.id).is_none())
    }

    fn folder_anywhere(&self, id: &str) -> Result<Option<Folder>> {
        if let Some(adopted) = self.adopted(Folder::for_branch_id(id))? {
            return Ok(Some(adopted));
        }
        if let Some(Listing { folders, .. }) = self.read.listing.get() {
            return Ok(folders
                .binary_search_by(|folder| folder.id.as_str().cmp(id))
                .ok()
                .map(|at| folders[at].clone()));
        }
        for checkout in self.checkouts() {
            if let Some(folder) = self.folder_in(&Disk(checkout.path.clone()), id)? {
                return Ok(Some(folder));
            }
        }
        if let Some(folder) = self.folder_in(&self.base_files, id)? {
            return Ok(Some(folder));
        }
        for name in BRANCH_PREFIXES.map(|prefix| format!("{prefix}{id}")) {
            if let Some(folder) = self.local_branch(&name)?.map(|tip| self.folder_at(tip, id)).transpose()?.flatten() {
                return Ok(Some(folder));
            }
        }
        let recorded = self.recorded_folder(&self.recorded(id)?.state);
        let is_planned = || anyhow::Ok(self.roadmap()?.feature(id).is_some_and(|planned| planned.id == id));
        Ok(if recorded.is_none() && is_planned()? { Some(self.new_folder(id)?) } else { recorded })
    }

    /// A branch's stand-in for a feature, if `watch adopt` or `handoff` has started it.
    pub(super) fn adopted(&self, stand_in: Option<Folder>) -> Result<Option<Folder>> {
        let Some(folder) = stand_in else { return Ok(None) };
        let is_adopted = self.recorded(&folder.id)?.state.branch.is_some()
            && !self.context.is_branch_reused(self.context.store().terms(&folder.id)?.as_ref())?;
        Ok(is_adopted.then_some(folder))
    }

    /// Every feature, by id.
    pub fn folders(&self) -> Result<&[Folder]> {
        let (context, repo) = (self.context, &self.context.repo);
        let list = || {
            let fetched = context.remote.as_ref().map(|remote| repo.list_refs(&format!("refs/remotes/{remote}/")));
            let remote_branches = fetched.transpose()?.into_iter().flatten().collect();
            Ok(Listing { folders: self.gather(self.records()?, &|_| true)?, remote_branches })
        };
        Ok(&cached(&self.read.listing, list)?.folders)
    }

    /// The features with this number or name. It opens only their folders and records, and so leaves out
    /// those that are nested in another numbered feature.
    pub(super) fn named(&self, wanted: &str) -> Result<Vec<Folder>> {
        // A record's key may spell a name differently.
        let may_be_it =
            |name: &str| layout::number(name).is_none() || name.contains('_') || layout::matches(name, wanted);
        let fits = |folder: &&Folder| layout::matches(&folder.id, wanted) && folder.id.split('/').all(may_be_it);
        let among = |folders: &[Folder]| folders.iter().filter(fits).cloned().collect();
        Ok(match self.read.listing.get() {
            Some(listing) => among(&listing.folders),
            None => among(&self.gather(&by_feature(self.context.store().recorded_where(&may_be_it)?), &may_be_it)?),
        })
    }

    /// `is_wanted` judges the names of folders and branches, before they are opened.
    fn gather(&self, records: &Records, is_wanted: &dyn Fn(&str) -> bool) -> Result<Vec<Folder>> {
        let roots = &self.context.roots;
        let mut found: BTreeMap<String, Folder> = BTreeMap::new();
        let mut add = |folder: Folder| {
            found.entry(folder.id.clone()).or_insert(folder);
        };
        let checkouts: Vec<Disk> = self.checkouts().map(|checkout| Disk(checkout.path.clone())).collect();
        for files in checkouts.iter().map(|disk| disk as &dyn Files).chain([self.base_files()]) {
            for folder in layout::find_where(files, roots, is_wanted)? {
                add(self.as_recorded(folder)?);
            }
        }
        records.values().filter_map(|recorded| self.recorded_folder(&recorded.state)).for_each(&mut add);
        for (name, tip) in self.branches()? {
            let id = BRANCH_PREFIXES
                .iter()
                .filter_map(|prefix| name.strip_prefix(prefix))
                .min_by_key(|id| id.len())
                .unwrap_or(name);
            if !found.contains_key(id)
                && *tip != self.base
                && is_wanted(id)
                && let Some(folder) = self.folder_at(*tip, id)?
            {
                found.insert(id.to_owned(), folder);
            }
        }
        for Recorded { state, .. } in records.values() {
            if found.get(&state.feature).map_or(Ok(false), |folder| self.is_discarded(folder, state))? {
                found.remove(&state.feature);
            }
        }
        for planned in self.roadmap()?.features() {
            if !found.contains_key(&planned.id) {
                found.insert(planned.id.clone(), self.new_folder(&planned.id)?);
            }
        }
        Ok(found.into_values().collect())
    }
}
