//! Which feature a worktree is building, and how far that has come.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::Result;

use crate::catalog::{Catalog, Context, Loaded, Records};
use crate::files::{Disk, Files};
use crate::forge::{Pull, PullState, Review};
use crate::git::{Oid, Worktree};
use crate::ops::run::terms;
use crate::runner::command_for;
use crate::runner::workspace::{DESK_INFIX, plain_name};
use crate::spec::layout::{self, Folder};
use crate::store::{Awaited, State, Step, Terms};
use crate::workflow::board::{Stage, review_still_covers};
use crate::workflow::{Decision, Wait, decide};

/// Finds worktrees' features at a cost that does not grow with the number of other worktrees.
pub struct Subjects {
    records: Arc<Records>,
    /// The feature that was last started on each branch.
    by_branch: HashMap<String, String>,
    /// The roots' entries on the base branch.
    on_base: OnceLock<HashSet<String>>,
    /// The settings under each choice that runs were given. Most worktrees have the same.
    contexts: Mutex<HashMap<Choices, Context>>,
}

/// A run's flags, whether it had `--jobs`, and whether it was asked how to land.
type Choices = (Vec<(String, String)>, bool, bool);

pub struct Subject {
    pub loaded: Loaded,
    /// As the run that would resume it decides.
    pub decision: Decision,
    pub terms: Option<Terms>,
    /// Whether the user has said how it lands.
    has_landing_choice: bool,
}

impl Subjects {
    pub(super) fn new(catalog: &Catalog) -> Result<Subjects> {
        let records = catalog.records()?;
        let mut states: Vec<&State> = records.values().map(|recorded| &recorded.state).collect();
        states.sort_by_key(|state| (state.last_event, &state.feature));
        Ok(Subjects {
            records: records.clone(),
            by_branch: states.iter().filter_map(|state| Some((state.branch.clone()?, state.feature.clone()))).collect(),
            on_base: OnceLock::new(),
            contexts: Mutex::default(),
        })
    }

    pub fn state_of(&self, feature: &str) -> Option<&State> {
        self.records.get(feature).map(|recorded| &recorded.state)
    }

    pub fn state_on(&self, worktree: &Worktree) -> Option<&State> {
        self.state_of(self.by_branch.get(worktree.branch.as_ref()?)?)
    }

    /// The unfinished feature for whose tasks the tool made this worktree, as for a worker of `--jobs`.
    pub(super) fn team_of(&self, worktree: &Worktree) -> Option<&str> {
        let (name, _) = worktree.path.file_name()?.to_str()?.rsplit_once(DESK_INFIX)?;
        let is_its =
            |state: &&State| state.progress.landed.is_none() && !state.cleared && plain_name(&state.feature) == name;
        self.records.values().map(|it| &it.state).find(is_its).map(|state| state.feature.as_str())
    }

    /// The feature whose branch this worktree has checked out.
    fn find(&self, catalog: &Catalog, worktree: &Worktree) -> Result<Option<Loaded>> {
        let (context, disk) = (catalog.context, Disk(worktree.path.clone()));
        let Some(branch) = worktree.branch.as_ref().filter(|branch| **branch != context.base) else { return Ok(None) };
        let (last, recorded) = (branch.rsplit('/').next().unwrap_or(branch), self.by_branch.get(branch));
        let own = |id: &str| {
            let folder = match layout::find_one(&disk, &context.roots, id)? {
                None if self.records.contains_key(id) => catalog.folder(id)?,
                found => found,
            };
            let is_here = |loaded: &Loaded| match &loaded.place.branch {
                Some((name, _)) => name == branch,
                None => loaded.feature.merged && loaded.feature.state.branch.as_ref() == Some(branch),
            };
            anyhow::Ok(folder.map(|folder| catalog.load(&folder)).transpose()?.filter(is_here))
        };
        for id in recorded.map(String::as_str).into_iter().chain([last]) {
            if let Some(loaded) = own(id)? {
                return Ok(Some(loaded));
            }
        }
        // A branch with a name of its own holds a folder that the base lacks, or has its number.
        let on_base = self.on_base.get_or_init(|| entries(context, catalog.base_files()).collect());
        let is_numbered_alike = |id: &str| layout::number(last).is_some() && layout::number(id) == layout::number(last);
        let is_homeless = |id: &str| {
            let branch =
                self.state_of(id).filter(|state| state.progress.landed.is_none()).and_then(|it| it.branch.as_ref());
            branch.is_some_and(|branch| catalog.worktree_on(branch).is_none())
        };
        for id in entries(context, &disk).filter(|id| !on_base.contains(id) || is_numbered_alike(id) || is_homeless(id))
        {
            if let Some(loaded) = own(&id)? {
                return Ok(Some(loaded));
            }
        }
        Ok(None)
    }

    pub(super) fn of(&self, catalog: &Catalog, worktree: &Worktree) -> Result<Option<Subject>> {
        let (context, Some(loaded)) = (catalog.context, self.find(catalog, worktree)?) else { return Ok(None) };
        let (id, terms) = (loaded.feature.id(), context.store().terms(loaded.feature.id())?);
        let policies = |context: &Context| anyhow::Ok((context.policy_for(id)?, context.policy.land.is_some()));
        let (policy, has_landing_choice) =
            match terms.as_ref().filter(|terms| !terms.flags.is_empty() || terms.lands_as_asked) {
                Some(terms) => self.on_terms(context, terms, policies)?,
                None => policies(context)?,
            };
        Ok(Some(Subject { decision: decide(&loaded.feature, &policy), has_landing_choice, loaded, terms }))
    }

    fn on_terms<T>(&self, context: &Context, terms: &Terms, read: impl Fn(&Context) -> Result<T>) -> Result<T> {
        let mut contexts = self.contexts.lock().unwrap_or_else(PoisonError::into_inner);
        read(match contexts.entry((terms.flags.clone(), terms.jobs.is_some(), terms.lands_as_asked)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(terms::context_for(context, terms)?),
        })
    }
}

/// The names of the folders in the features' roots.
fn entries(context: &Context, files: &dyn Files) -> impl Iterator<Item = String> + use<> {
    let entries: Vec<_> = context.roots.iter().flat_map(|root| files.list(&root.path).unwrap_or_default()).collect();
    entries.into_iter().filter(|entry| entry.is_dir).map(|entry| entry.name)
}

/// The worktree's feature, else its branch standing in for one.
pub fn folder_or_branch(catalog: &Catalog, worktree: &Worktree) -> Result<Folder> {
    let (context, subjects) = (catalog.context, Subjects::new(catalog)?);
    if let Some(feature) = subjects.team_of(worktree) {
        crate::fail!(
            WorkersWorktree,
            format!("{} is for single tasks of {feature}", worktree.path.display()),
            format!("`{}` takes its work up.", command_for("run", feature))
        );
    }
    match worktree.branch.as_ref().filter(|branch| **branch != context.base) {
        Some(branch) => {
            Ok(subjects.find(catalog, worktree)?.map_or_else(|| Folder::for_branch(branch), |it| it.feature.folder))
        }
        None => crate::fail!(
            WrongBranch,
            format!("{} is on {} or on no branch, where no agent works", worktree.path.display(), context.base),
            format!(
                "Give its work a branch with `git -C {} switch -c NAME`.",
                shell_words::quote(&worktree.path.to_string_lossy())
            )
        ),
    }
}

impl Subject {
    pub fn state(&self) -> &State {
        &self.loaded.feature.state
    }

    /// Whether the tool has a part in this work. Other work is only shown.
    pub fn is_adopted(&self, context: &Context) -> Result<bool> {
        let state = self.state();
        let has_steps = state.steps_passed > 0 || state.steps_failed > 0 || state.watched.handoff.is_some();
        // Anyone can push a record that names a branch, so a branch is ours only by our own word.
        let is_ours = self.terms.is_some() || (has_steps && !self.loaded.feature.folder.is_bare_branch());
        Ok(is_ours && !context.is_branch_reused(self.terms.as_ref())?)
    }

    /// `has_forge` says that landing would publish, which takes the user's word.
    pub fn stage(
        &self,
        context: &Context,
        tip: Oid,
        pull: Option<&Pull>,
        has_forge: bool,
        is_held: bool,
    ) -> Result<Stage> {
        let (feature, state, progress) = (&self.loaded.feature, self.state(), &self.state().progress);
        // Once its pull request has ended, only a person's block still holds it.
        let is_over = pull.is_some_and(|pull| pull.state != PullState::Open);
        let next = match &self.decision {
            Decision::Wait(Wait::Unblock, why) => return Ok(Stage::Blocked(why.clone())),
            _ if is_over => return Ok(Stage::Building),
            Decision::Done => {
                let why = self.loaded.ticked_without_code(context)?.map(|_| "only its ticks are on the base branch");
                return Ok(why.map_or(Stage::Building, |why| Stage::Waiting(why.to_owned())));
            }
            _ if state.paused => return Ok(Stage::Waiting("paused".to_owned())),
            Decision::Wait(Wait::Landing, _) if state.watched.handoff.is_some() => return Ok(Stage::Building),
            Decision::Wait(_, why) => return Ok(Stage::Waiting(why.clone())),
            Decision::Do(next) => next.work.step,
        };
        // What the forge says about a pull request now is newer than what was recorded about it.
        let recorded = progress.waiting.as_ref().filter(|it| pull.is_none() || it.on == Awaited::Repository);
        let recorded = recorded.map(|waiting| waiting.reason.clone());
        let spent = self.terms.as_ref().and_then(|terms| terms::spent(terms, state));
        let is_unasked = next == Step::Land && has_forge && !self.has_landing_choice && progress.pull.is_none();
        let unasked = is_unasked.then(|| "it is finished, and was not asked to land".to_owned());
        if let Some(why) = spent.or(recorded).or(unasked).filter(|_| !is_held) {
            return Ok(Stage::Waiting(why));
        }
        let is_approved = pull.is_some_and(|pull| pull.review == Review::Approved);
        Ok(match next {
            Step::Land => Stage::Ready { is_reviewed: state.watched.reviewed_at.is_some() || is_approved },
            Step::Implement if feature.folder.is_bare_branch() && is_approved => Stage::Ready { is_reviewed: true },
            Step::Review => Stage::ReviewDue { only_documentation: self.only_documentation_is_new(context, tip)? },
            _ => Stage::Building,
        })
    }

    fn only_documentation_is_new(&self, context: &Context, tip: Oid) -> Result<bool> {
        let (repo, feature) = (&context.repo, &self.loaded.feature);
        let Some(reviewed) = self.state().watched.reviewed_at.filter(|id| repo.has_object(id.0)) else {
            return Ok(false);
        };
        let tree = repo.tree_of(tip)?;
        let gates =
            crate::runner::gates::resolve(context, Some((feature.id(), &feature.state.progress)), &repo.files(tree))?;
        Ok(review_still_covers(&repo.diff(repo.tree_of(reviewed.0)?, tree)?, &context.roots, &gates))
    }
}
