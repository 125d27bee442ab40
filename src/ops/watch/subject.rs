//! Which feature a worktree is building, and how far that has come.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use anyhow::Result;

use crate::catalog::{Catalog, Context, Loaded};
use crate::files::{Disk, Files};
use crate::forge::{Pull, PullState, Review};
use crate::git::{Oid, Worktree};
use crate::ops::run::terms;
use crate::runner::command_for;
use crate::runner::workspace::{DESK_INFIX, plain_name};
use crate::spec::layout::{self, Folder};
use crate::store::{Awaited, State, Step, Terms};
use crate::workflow::board::{Stage, review_still_covers};
use crate::workflow::{Decision, Wait};

/// Finds worktrees' features at a cost that does not grow with the number of other worktrees.
pub struct Subjects<'a> {
    pub catalog: Catalog<'a>,
    pub states: HashMap<String, State>,
    /// The feature that was last started on each branch.
    by_branch: HashMap<String, String>,
    /// The roots' entries on the base branch.
    on_base: OnceCell<HashSet<String>>,
}

pub struct Subject {
    pub loaded: Loaded,
    /// As the run that would resume it decides.
    pub decision: Decision,
    pub terms: Option<Terms>,
    /// Whether the user has said how it lands.
    has_landing_choice: bool,
}

impl<'a> Subjects<'a> {
    pub fn new(context: &'a Context) -> Result<Subjects<'a>> {
        let mut states: Vec<State> = context.store().all_recorded()?.into_iter().map(|it| it.state).collect();
        states.sort_by_key(|state| state.last_event);
        Ok(Subjects {
            catalog: context.catalog()?,
            by_branch: states.iter().filter_map(|state| Some((state.branch.clone()?, state.feature.clone()))).collect(),
            states: states.into_iter().map(|state| (state.feature.clone(), state)).collect(),
            on_base: OnceCell::new(),
        })
    }

    pub fn state_on(&self, worktree: &Worktree) -> Option<&State> {
        self.states.get(self.by_branch.get(worktree.branch.as_ref()?)?)
    }

    /// The unfinished feature for whose tasks the tool made this worktree, as for a worker of `--jobs`.
    pub fn team_of(&self, worktree: &Worktree) -> Option<&str> {
        let (name, _) = worktree.path.file_name()?.to_str()?.rsplit_once(DESK_INFIX)?;
        let is_its =
            |state: &&State| state.progress.landed.is_none() && !state.cleared && plain_name(&state.feature) == name;
        self.states.values().find(is_its).map(|state| state.feature.as_str())
    }

    /// The feature whose branch this worktree has checked out.
    pub fn find(&self, worktree: &Worktree) -> Result<Option<Loaded>> {
        let (context, disk) = (self.catalog.context, Disk(worktree.path.clone()));
        let Some(branch) = worktree.branch.as_ref().filter(|branch| **branch != context.base) else { return Ok(None) };
        let (last, recorded) = (branch.rsplit('/').next().unwrap_or(branch), self.by_branch.get(branch));
        let own = |id: &str| {
            let folder = match layout::find_one(&disk, &context.roots, id)? {
                None if self.states.contains_key(id) => self.catalog.folder(id)?,
                found => found,
            };
            let is_here = |loaded: &Loaded| match &loaded.place.branch {
                Some((name, _)) => name == branch,
                None => loaded.feature.merged && loaded.feature.state.branch.as_ref() == Some(branch),
            };
            anyhow::Ok(folder.map(|folder| self.catalog.load(&folder)).transpose()?.filter(is_here))
        };
        for id in recorded.map(String::as_str).into_iter().chain([last]) {
            if let Some(loaded) = own(id)? {
                return Ok(Some(loaded));
            }
        }
        // A branch with a name of its own holds a folder that the base lacks, or has its number.
        let on_base = self.on_base.get_or_init(|| self.entries(self.catalog.base_files()).collect());
        let is_numbered_alike = |id: &str| layout::number(last).is_some() && layout::number(id) == layout::number(last);
        let is_homeless = |id: &str| {
            let branch =
                self.states.get(id).filter(|state| state.progress.landed.is_none()).and_then(|it| it.branch.as_ref());
            branch.is_some_and(|branch| self.catalog.worktree_on(branch).is_none())
        };
        for id in self.entries(&disk).filter(|id| !on_base.contains(id) || is_numbered_alike(id) || is_homeless(id)) {
            if let Some(loaded) = own(&id)? {
                return Ok(Some(loaded));
            }
        }
        Ok(None)
    }

    /// The worktree's feature, else its branch standing in for one.
    pub fn folder_or_branch(&self, worktree: &Worktree) -> Result<Folder> {
        let context = self.catalog.context;
        if let Some(feature) = self.team_of(worktree) {
            crate::fail!(
                "workers_worktree",
                format!("{} is for single tasks of {feature}", worktree.path.display()),
                format!("`{}` takes its work up.", command_for("run", feature))
            );
        }
        match worktree.branch.as_ref().filter(|branch| **branch != context.base) {
            Some(branch) => Ok(self.find(worktree)?.map_or_else(|| Folder::for_branch(branch), |it| it.feature.folder)),
            None => crate::fail!(
                "wrong_branch",
                format!("{} is on {} or on no branch, where no agent works", worktree.path.display(), context.base),
                "Give its work a branch with `git switch -c NAME`."
            ),
        }
    }

    fn entries(&self, files: &dyn Files) -> impl Iterator<Item = String> + use<> {
        let roots = self.catalog.context.roots.iter();
        let entries: Vec<_> = roots.flat_map(|root| files.list(&root.path).unwrap_or_default()).collect();
        entries.into_iter().filter(|entry| entry.is_dir).map(|entry| entry.name)
    }

    pub fn of(&self, worktree: &Worktree) -> Result<Option<Subject>> {
        let (context, Some(loaded)) = (self.catalog.context, self.find(worktree)?) else { return Ok(None) };
        let terms = context.store().terms(loaded.feature.id())?;
        let chosen =
            terms.as_ref().filter(|it| !it.flags.is_empty()).map(|it| terms::context_for(context, it)).transpose()?;
        let context = chosen.as_ref().unwrap_or(context);
        Ok(Some(Subject {
            decision: loaded.decide(context)?,
            has_landing_choice: context.policy.land.is_some(),
            loaded,
            terms,
        }))
    }
}

impl Subject {
    pub fn state(&self) -> &State {
        &self.loaded.feature.state
    }

    /// Whether the tool has a part in this work. Other work is only shown.
    pub fn is_adopted(&self) -> bool {
        let state = self.state();
        let has_steps = state.steps_passed > 0 || state.steps_failed > 0 || state.watched.handoff.is_some();
        // Anyone can push a record that names a branch, so a branch is ours only by our own word.
        self.terms.is_some() || (has_steps && !self.loaded.feature.folder.is_bare_branch())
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
            Decision::Done => return Ok(Stage::Building),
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
