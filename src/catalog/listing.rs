//! Finding features' folders: on the base branch, in worktrees, on branches, in the recorded state
//! and in the roadmap.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use super::{Catalog, cached};
use crate::files::{Disk, Files};
use crate::git::{Oid, Worktree};
use crate::spec::layout::{self, Folder, Layout};
use crate::store::{Recorded, State};

/// What a branch is called when it is a feature's without anyone saying so.
pub(super) const BRANCH_PREFIXES: [&str; 3] = ["feature/", "", "feat/"];

/// Everything read at once, for commands that cover all features.
pub(super) struct Survey {
    pub branches: HashMap<String, Oid>,
    pub remote_branches: HashMap<String, Oid>,
    pub recorded: HashMap<String, Recorded>,
    folders: Vec<Folder>,
}

impl Catalog<'_> {
    /// The checkouts that may hold features, the base branch's first.
    pub(super) fn checkouts(&self) -> impl Iterator<Item = &Worktree> {
        let others = self.worktrees.iter().filter(|worktree| worktree.branch.as_ref() != Some(&self.context.base));
        self.base_checkout().into_iter().chain(others)
    }

    pub(super) fn recorded(&self, id: &str) -> Result<Recorded> {
        match self.survey.get() {
            Some(survey) => Ok(survey.recorded.get(id).cloned().unwrap_or_default()),
            None => self.context.store().recorded(id),
        }
    }

    pub(super) fn local_branch(&self, name: &str) -> Result<Option<Oid>> {
        self.survey
            .get()
            .map_or_else(|| self.context.repo.find_branch(name), |survey| Ok(survey.branches.get(name).copied()))
    }

    pub(super) fn remote_branch(&self, name: &str) -> Result<Option<Oid>> {
        self.survey
            .get()
            .map_or_else(|| self.context.remote_branch(name), |survey| Ok(survey.remote_branches.get(name).copied()))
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
        layout::find_one(&repo.files(repo.tree_of(commit)?), &self.context.roots, id)
    }

    /// The feature with exactly this id. It lists nothing, so its cost does not grow with the repository.
    pub fn folder(&self, id: &str) -> Result<Option<Folder>> {
        let Some(folder) = self.folder_anywhere(id)? else { return Ok(None) };
        let is_listed = self.survey.get().is_some()
            || self.is_on_base(&folder)?
            || !self.is_discarded(&folder, &self.recorded(id)?.state)?;
        Ok(is_listed.then_some(folder))
    }

    /// Whether the base branch or its checkout has the feature's files.
    pub fn is_on_base(&self, folder: &Folder) -> Result<bool> {
        let is_in_checkout = self.base_checkout().is_some_and(|checkout| checkout.path.join(&folder.path).is_dir());
        Ok(is_in_checkout || self.base_files.folder(&folder.path)?.is_some())
    }

    /// Whether it was cleared, and all that is left is a copy on some other branch.
    fn is_discarded(&self, folder: &Folder, state: &State) -> Result<bool> {
        Ok(state.cleared && !self.is_on_base(folder)? && self.roadmap()?.feature(&folder.id).is_none())
    }

    fn folder_anywhere(&self, id: &str) -> Result<Option<Folder>> {
        if let Some(adopted) = self.adopted(Folder::for_branch_id(id))? {
            return Ok(Some(adopted));
        }
        if let Some(survey) = self.survey.get() {
            return Ok(survey
                .folders
                .binary_search_by(|folder| folder.id.as_str().cmp(id))
                .ok()
                .map(|at| survey.folders[at].clone()));
        }
        let roots = &self.context.roots;
        for checkout in self.checkouts() {
            if let Some(folder) = layout::find_one(&Disk(checkout.path.clone()), roots, id)? {
                return Ok(Some(folder));
            }
        }
        if let Some(folder) = layout::find_one(&self.base_files, roots, id)? {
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
        Ok(self.recorded(&folder.id)?.state.branch.map(|_| folder))
    }

    /// Every feature, by id.
    pub fn folders(&self) -> Result<&[Folder]> {
        Ok(&self.survey()?.folders)
    }

    /// The features with this number or name. It opens only their folders and records, and so leaves out
    /// those that are nested in another numbered feature.
    pub(super) fn named(&self, wanted: &str) -> Result<Vec<Folder>> {
        // A record's key may spell a name differently.
        let may_be_it =
            |name: &str| layout::number(name).is_none() || name.contains('_') || layout::matches(name, wanted);
        let mut folders = self
            .survey
            .get()
            .map_or_else(|| self.gather(&may_be_it).map(|it| it.folders), |it| Ok(it.folders.clone()))?;
        folders.retain(|folder| layout::matches(&folder.id, wanted) && folder.id.split('/').all(may_be_it));
        Ok(folders)
    }

    pub(super) fn survey(&self) -> Result<&Survey> {
        cached(&self.survey, || self.gather(&|_| true))
    }

    /// `is_wanted` judges the names of folders, branches and records, before they are opened.
    fn gather(&self, is_wanted: &dyn Fn(&str) -> bool) -> Result<Survey> {
        let (repo, roots) = (&self.context.repo, &self.context.roots);
        let branches: HashMap<String, Oid> = repo.list_refs("refs/heads/")?.into_iter().collect();
        let fetched = self.context.remote.as_ref().map(|remote| repo.list_refs(&format!("refs/remotes/{remote}/")));
        let recorded = self.context.store().recorded_where(is_wanted)?;

        let mut found: BTreeMap<String, Folder> = BTreeMap::new();
        let mut add = |folder: Folder| {
            found.entry(folder.id.clone()).or_insert(folder);
        };
        let checkouts: Vec<Disk> = self.checkouts().map(|checkout| Disk(checkout.path.clone())).collect();
        for files in checkouts.iter().map(|disk| disk as &dyn Files).chain([self.base_files()]) {
            layout::find_where(files, roots, is_wanted)?.into_iter().for_each(&mut add);
        }
        recorded.iter().filter_map(|recorded| self.recorded_folder(&recorded.state)).for_each(&mut add);
        for (name, tip) in &branches {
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
        for Recorded { state, .. } in &recorded {
            if found.get(&state.feature).map_or(Ok(false), |folder| self.is_discarded(folder, state))? {
                found.remove(&state.feature);
            }
        }
        for planned in self.roadmap()?.features() {
            if !found.contains_key(&planned.id) {
                found.insert(planned.id.clone(), self.new_folder(&planned.id)?);
            }
        }
        Ok(Survey {
            branches,
            remote_branches: fetched.transpose()?.into_iter().flatten().collect(),
            recorded: recorded.into_iter().map(|recorded| (recorded.state.feature.clone(), recorded)).collect(),
            folders: found.into_values().collect(),
        })
    }

    /// The highest feature number in use in any folder, on any branch or in any branch's name.
    pub fn highest_number(&self) -> Result<u64> {
        let (repo, survey) = (&self.context.repo, self.survey()?);
        let mut names: Vec<String> = survey.folders.iter().map(|folder| folder.id.clone()).collect();
        names.extend(survey.recorded.values().filter(|it| it.state.cleared).map(|it| it.state.feature.clone()));
        let mut tips: Vec<Oid> = Vec::new();
        for (name, tip) in repo.list_refs("refs/heads/")?.into_iter().chain(repo.list_refs("refs/remotes/")?) {
            // Issue branches such as `fix/4711-crash` are not features.
            let last = name.rsplit('/').next().unwrap_or(&name);
            let is_feature = last.split('-').next().is_some_and(|digits| digits.len() == 3);
            names.extend(is_feature.then(|| last.to_owned()));
            tips.push(tip);
        }
        tips.sort();
        tips.dedup();
        let mut listed = std::collections::HashSet::new();
        for tip in tips {
            let files = repo.files(repo.tree_of(tip)?);
            for root in self.context.roots.iter().flat_map(|root| [root.path.clone(), format!("{}/archive", root.path)])
            {
                if files.folder(&root)?.is_some_and(|tree| listed.insert(tree)) {
                    names.extend(files.list(&root)?.into_iter().filter(|entry| entry.is_dir).map(|entry| entry.name));
                }
            }
        }
        Ok(names.iter().filter_map(|name| layout::number(name)).max().unwrap_or(0))
    }
}
