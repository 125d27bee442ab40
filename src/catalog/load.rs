//! Gathering the facts that `decide` needs about one feature.

use anyhow::Result;

use super::landing::{Fate, Landed};
use super::{Catalog, Context, Place, Source, cached, is_finished_at};
use crate::files::Files;
use crate::git::{Change, Oid, is_under};
use crate::spec::docs::depends;
use crate::spec::layout::{self, Folder, Layout};
use crate::spec::tasks;
use crate::spec::text::{fingerprint, markdown};
use crate::store::{GateResult, Progress, Recorded, State, Step};
use crate::workflow::rules::{PROGRESS_TABLE, is_instructions};
use crate::workflow::steps::WRAP_UP;
use crate::workflow::{CodeChange, Decision, Docs, Feature, TASKS, decide, open_tasks};

#[derive(Clone)]
pub struct Loaded {
    pub feature: Feature,
    pub place: Place,
    /// It was done once, and is taken up again.
    pub reopens: bool,
    /// Its record still has a landing that the base branch has lost. `feature` is without that.
    pub is_dropped: bool,
    /// It was reopened and has nothing to show for that, so it is as done as it was.
    pub(super) is_reopened_in_vain: bool,
}

impl Loaded {
    pub fn decide(&self, context: &Context) -> Result<Decision> {
        Ok(decide(&self.feature, &context.policy_for(self.feature.id())?))
    }

    fn is_written_up(&self, context: &Context) -> bool {
        WRAP_UP
            .iter()
            .all(|step| context.policy.skip.contains(step) || self.feature.state.progress.finished.contains_key(step))
    }

    /// Whether it was partly ticked before the tool saw it. Most such features shipped long ago.
    pub fn is_adopted_midway(&self) -> bool {
        self.place.branch.is_none() && self.feature.docs.tasks.done_count() > 0
    }

    /// Where a person should edit the task list.
    pub fn tasks_path(&self) -> std::path::PathBuf {
        let checkout = self.place.worktree.as_ref().or(self.place.origin.as_ref());
        checkout.map(|checkout| checkout.path.clone()).unwrap_or_default().join(self.feature.file(TASKS))
    }

    /// Whether the gates have passed on the feature as it stands, with the tasks that are ticked now.
    pub fn is_verified(&self, context: &Context) -> Result<bool> {
        let progress = &self.feature.state.progress;
        if let Some(landing) = &progress.landed {
            return Ok(landing.verified);
        }
        if progress.verified_ticks.as_ref().is_none_or(|ticks| *ticks != self.feature.docs.ticks_fingerprint()) {
            return Ok(false);
        }
        if self.ticked_without_code(context)?.is_some() {
            return Ok(false);
        }
        match &self.place.branch {
            Some((_, tip)) if progress.last_commit.is_none_or(|last| last.0 != *tip) => {
                Ok(GateResult::prove(&context.store().gate_results(context.repo.tree_of(*tip)?)?))
            }
            _ => Ok(true),
        }
    }
}

/// The code that `tree`, on top of the commit `tip`, changes since it left `start`.
pub(super) fn code_between(context: &Context, folder: &Folder, start: Oid, tip: Oid, tree: Oid) -> Result<Vec<Change>> {
    let repo = &context.repo;
    let fork = repo.merge_base(start, tip)?.map_or(Ok(repo.empty_tree()), |fork| repo.tree_of(fork))?;
    let mut changes = repo.diff(fork, tree)?;
    changes.retain(|change| {
        !is_under(&change.path, &folder.path) && !is_instructions(&change.name()) && change.path != PROGRESS_TABLE
    });
    Ok(changes)
}

/// What `tree`, on top of the commit `tip`, changes since it left the base branch.
pub fn code_change(context: &Context, folder: &Folder, tip: Oid, tree: Oid) -> Result<CodeChange> {
    let changes = code_between(context, folder, context.base_tip()?, tip, tree)?;
    let listing: String = changes
        .iter()
        .map(|change| match change.after {
            Some(leaf) => format!("{} {} {}\n", leaf.kind.octal(), leaf.id, change.path),
            None => format!("deleted {}\n", change.path),
        })
        .collect();
    Ok(CodeChange {
        fingerprint: fingerprint(&listing),
        paths: changes.iter().map(|change| change.name().into_owned()).collect(),
    })
}

pub fn is_all_ticked(layout: Layout, file: &tasks::TaskFile, with_optional: bool) -> bool {
    file.done_count() > 0 && open_tasks(layout, file, with_optional).is_empty()
}

impl Catalog<'_> {
    pub fn load(&self, folder: &Folder) -> Result<Loaded> {
        let mut loaded = self.load_alone(folder)?;
        if self.context.policy.wrap_up && loaded.is_reopened_in_vain {
            (loaded.feature.merged, loaded.feature.state.progress.landed) = (false, None);
        }
        // Writing up a finished feature is new work, on a new branch.
        if self.context.policy.wrap_up && loaded.feature.merged && !loaded.is_written_up(self.context) {
            (loaded.feature.merged, loaded.reopens) = (false, true);
            loaded.feature.state.progress = Progress::reopened();
            loaded.place = self.place_on_base(folder)?;
        }
        let Loaded { feature, place, .. } = &mut loaded;
        if feature.merged {
            return Ok(loaded);
        }
        feature.planned = self.roadmap()?.feature(&folder.id).cloned();
        feature.waits_for = self.dependencies(feature)?;
        let is_built =
            !feature.tasks().is_empty() && feature.workable_tasks(self.context.policy.optional_tasks).is_empty();
        if is_built && let Some((_, tip)) = &place.branch {
            feature.change = Some(code_change(self.context, folder, *tip, self.context.repo.tree_of(*tip)?)?);
        }
        // Reading every other spec is only worth it just before analyze and review. Spec Kit has no
        // `Depends On` section of its own, so a task list that we did not write goes by the roadmap.
        let is_unstarted = !feature.tasks().is_empty() && feature.docs.tasks.done_count() == 0;
        let may_be_named =
            folder.layout != Layout::Speckit || feature.state.progress.finished.contains_key(&Step::Tasks);
        feature.is_depended_on = self.roadmap()?.is_depended_on(&folder.id)
            || ((is_built || (is_unstarted && may_be_named))
                && self.named_dependencies()?.iter().any(|name| is_named(&folder.id, name)));
        Ok(loaded)
    }

    /// Loads a feature that must exist.
    pub fn load_id(&self, id: &str) -> Result<Loaded> {
        self.load(&self.find(id)?)
    }

    /// The feature's files and state, without regard to other features.
    pub fn load_alone(&self, folder: &Folder) -> Result<Loaded> {
        let repo = &self.context.repo;
        let Recorded { mut state, .. } = self.recorded(&folder.id)?;
        let read = |place: &Place| Docs::read(place.source.files(repo).as_ref(), folder);
        let mut place =
            if state.progress.landed.is_some() { self.place_on_base(folder)? } else { self.place(folder, &state)? };
        let mut docs = read(&place)?;
        let landed =
            state.progress.landed.as_ref().map(|landing| Landed { catalog: self, folder, state: &state, landing });
        let fate = landed.map(|landed| landed.fate(&docs)).transpose()?;
        let (mut merged, reopens, is_dropped) = (false, fate == Some(Fate::Reopened), fate == Some(Fate::Dropped));
        if is_dropped {
            state.progress.drop_landing();
            place = self.place(folder, &state)?;
            docs = read(&place)?;
        }
        if state.progress.landed.is_some() {
            merged = !reopens;
            if reopens {
                state.progress = Progress::reopened();
            } else if !is_all_ticked(folder.layout, &docs.tasks, false) {
                // The base branch here has not caught up, or git ignores the folder.
                place = self.place(folder, &state)?;
                let fetched = state.progress.landed.as_ref().and_then(|it| repo.tree_of(it.commit?.0).ok());
                if let Some(tree) = fetched.filter(|tree| matches!(repo.files(*tree).folder(&folder.path), Ok(Some(_))))
                {
                    place.source = Source::Tree(tree);
                }
                docs = read(&place)?;
            }
        } else if !state.progress.reopened
            && self.is_done_on_base(folder, &place, &docs)?
            && !self.doubts_base(folder, &state, &place, &docs)?
        {
            merged = true;
            if place.branch.is_some() {
                place = Place { source: Source::Tree(self.base_files.root()), ..place };
                docs = read(&place)?;
            }
        }
        let is_reopened_in_vain =
            !merged && !reopens && !is_dropped && self.adds_nothing(folder, &state, &place, &docs)?;
        if is_reopened_in_vain {
            state.progress.landed = state.progress.landed_before.as_deref().cloned();
        }
        let mut feature = Feature::new(folder.clone(), docs, state);
        feature.merged = merged || is_reopened_in_vain;
        Ok(Loaded { feature, place, reopens, is_dropped, is_reopened_in_vain })
    }

    /// Whether a reopened feature has no task left and no change on its branch, as after a write-up
    /// that was rejected, and is still done on the base branch.
    fn adds_nothing(&self, folder: &Folder, state: &State, place: &Place, docs: &Docs) -> Result<bool> {
        let (context, repo, progress) = (self.context, &self.context.repo, &state.progress);
        if !progress.reopened
            || progress.finished.contains_key(&Step::Implement)
            || !is_all_ticked(folder.layout, &docs.tasks, context.policy.optional_tasks)
        {
            return Ok(false);
        }
        if let Some((_, tip)) = &place.branch
            && repo.merge_base(self.base, *tip)?.map(|fork| repo.tree_of(fork)).transpose()?
                != Some(repo.tree_of(*tip)?)
        {
            return Ok(false);
        }
        let Some(landing) = &progress.landed_before else { return is_finished_at(context, folder, self.base) };
        let on_base = Docs::read(self.place_on_base(folder)?.source.files(repo).as_ref(), folder)?;
        Ok(Landed { catalog: self, folder, state, landing }.fate(&on_base)? == Fate::Holds)
    }

    /// Whether all of the feature's tasks are ticked on the base branch. `docs` is its current copy.
    fn is_done_on_base(&self, folder: &Folder, place: &Place, docs: &Docs) -> Result<bool> {
        let with_optional = self.context.policy.optional_tasks;
        if place.branch.is_none() && !is_all_ticked(folder.layout, &docs.tasks, with_optional) {
            return Ok(false);
        }
        let path = format!("{}/{TASKS}", folder.path);
        let Some(committed) = self.base_files.leaf(&path)? else { return Ok(false) };
        let current = place.source.files(&self.context.repo).read(&path)?.unwrap_or_default();
        if self.context.repo.blob_id(&current)? == committed.id {
            return Ok(is_all_ticked(folder.layout, &docs.tasks, with_optional));
        }
        let on_base = tasks::parse(&self.base_files.read(&path)?.unwrap_or_default());
        if !is_all_ticked(folder.layout, &on_base, with_optional) {
            return Ok(false);
        }
        // A branch that set out from the finished feature and added tasks is new work.
        let Some((_, tip)) = &place.branch else { return Ok(true) };
        let repo = &self.context.repo;
        let fork = repo.merge_base(self.base, *tip)?.map(|fork| repo.tree_of(fork)).transpose()?;
        let set_out_finished = fork.map(|fork| repo.files(fork).leaf(&path)).transpose()?.flatten() == Some(committed);
        Ok(!(set_out_finished && docs.tasks.tasks.len() > on_base.tasks.len()))
    }

    /// Whether another clone landed it on its own base branch, which it has not pushed yet.
    pub fn has_landed_only_elsewhere(&self, feature: &Feature) -> Result<bool> {
        let commit = feature.state.progress.landed.as_ref().and_then(|landing| landing.commit);
        if commit.is_none_or(|commit| self.context.repo.has_object(commit.0)) {
            return Ok(false);
        }
        let on_base = self.base_files.read(&feature.file(TASKS))?;
        Ok(on_base.is_some_and(|bytes| !is_all_ticked(feature.folder.layout, &tasks::parse(&bytes), false)))
    }

    /// Every name under `## Depends On` in the specs of the base branch and its checkout.
    fn named_dependencies(&self) -> Result<&Vec<String>> {
        cached(&self.read.depended_on, || {
            let checkout = self.base_checkout().map(|checkout| crate::files::Disk(checkout.path.clone()));
            let files: &dyn Files = checkout.as_ref().map_or(&self.base_files, |disk| disk);
            let mut names = Vec::new();
            for folder in layout::find(files, &self.context.roots)? {
                // Another feature's broken spec is reported when that feature is asked about.
                let spec = files
                    .read(&format!("{}/{}", folder.path, folder.layout.spec_file()))
                    .ok()
                    .flatten()
                    .unwrap_or_default();
                names.extend(depends::specs(&markdown(&spec)).unwrap_or_default().into_iter().map(|(name, _)| name));
            }
            Ok(names)
        })
    }
}

fn is_named(id: &str, name: &str) -> bool {
    id == name || layout::resembles(id, name)
}
