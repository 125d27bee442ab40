//! `status`: where each feature stands.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::shown;
use crate::catalog::{Catalog, Context, Loaded, Target};
use crate::error::Failure;
use crate::runner::sharing;
use crate::spec::layout::{Folder, Layout};
use crate::store::{Cost, Step};
use crate::workflow::{Decision, Wait};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub milestone: Option<String>,
    pub features: Vec<Row>,
    /// With sync on, the features with records or claims that the remote does not have yet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unsynced: Vec<String>,
    pub next: Option<String>,
    /// The first feature that could not be read. The others are reported all the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Todo,
    Active,
    Blocked,
    Done,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            State::Todo => "todo",
            State::Active => "active",
            State::Blocked => "blocked",
            State::Done => "done",
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Counts {
    pub total: usize,
    pub done: usize,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Row {
    pub id: String,
    pub path: String,
    pub layout: Layout,
    pub state: State,
    pub step: Option<Step>,
    pub reason: String,
    pub waiting_for: Option<Wait>,
    #[serde(flatten)]
    pub ask: Option<crate::workflow::intake::Ask>,
    pub tasks: Counts,
    /// The gates have passed on the feature as it stands.
    pub verified: bool,
    pub paused: bool,
    pub branch: Option<String>,
    pub worktree: Option<String>,
    pub holders: Vec<String>,
    pub pull_request: Option<String>,
    pub cost: Cost,
    /// How many of the open tasks are optional.
    #[serde(skip)]
    pub optional: usize,
    /// Its code is only on another clone's base branch. That is looked into for a feature that is named.
    #[serde(skip)]
    pub is_only_elsewhere: bool,
    #[serde(skip)]
    pub(super) command: Option<String>,
}

impl Row {
    /// The state for a person. As on the board, only what needs `unblock` or cannot be read is called blocked.
    pub fn state_name(&self) -> &'static str {
        let waits = self.step.is_some() || self.waiting_for.is_some_and(|wait| wait != Wait::Unblock);
        if self.state == State::Blocked && waits { "waiting" } else { self.state.name() }
    }

    fn unreadable(folder: &Folder, reason: String) -> Row {
        Row {
            id: folder.id.clone(),
            path: folder.path.clone(),
            layout: folder.layout,
            state: State::Blocked,
            step: None,
            waiting_for: None,
            ask: None,
            reason,
            tasks: Counts::default(),
            verified: false,
            paused: false,
            branch: None,
            worktree: None,
            holders: Vec::new(),
            pull_request: None,
            cost: Cost::default(),
            optional: 0,
            is_only_elsewhere: false,
            command: None,
        }
    }

    fn of(context: &Context, loaded: &Loaded, decision: &Decision) -> Result<Row> {
        let Loaded { feature, place, .. } = loaded;
        let tasks = Counts { total: feature.tasks().len(), done: feature.docs.tasks.done_count() };
        let has_events = feature.state.clock > 0;
        let claims =
            if has_events && !feature.merged { context.store().live_claims(feature.id())? } else { Vec::new() };
        let waiting =
            feature.state.progress.waiting.as_ref().filter(|_| decision.step().is_some() && claims.is_empty());
        let state = match decision {
            Decision::Done => State::Done,
            Decision::Wait(wait, _) if !matches!(wait, Wait::Dependency | Wait::Landing) => State::Blocked,
            _ if waiting.is_some() => State::Blocked,
            _ if place.branch.is_some() || !claims.is_empty() || tasks.done > 0 => State::Active,
            _ => State::Todo,
        };
        Ok(Row {
            state,
            step: decision.step(),
            waiting_for: if let Decision::Wait(wait, _) = decision { Some(*wait) } else { None },
            ask: super::intake::asked(loaded, decision),
            // Green gates say nothing of a feature of which nothing is built.
            verified: (tasks.done > 0 || tasks.total == 0) && loaded.is_verified(context)?,
            tasks,
            paused: feature.state.paused && !feature.merged,
            branch: place.branch.as_ref().map(|(name, _)| name.clone()),
            worktree: place.worktree.as_ref().map(|worktree| shown(&worktree.path)),
            holders: claims.iter().map(crate::store::Claim::held_by).collect(),
            pull_request: feature.state.progress.pull.as_ref().map(|pull| pull.url.clone()),
            cost: feature.state.cost,
            optional: feature.tasks().iter().filter(|task| task.optional && !task.done).count(),
            command: super::next::command(loaded, decision),
            ..Row::unreadable(&feature.folder, waiting.map_or(decision.reason(), |it| &it.reason).to_owned())
        })
    }
}

/// The features that a Look command covers: the one or the milestone named, else all.
pub(super) fn covered(catalog: &Catalog, target: &Target) -> Result<(Option<String>, Vec<Folder>)> {
    Ok(match (&target.feature, &target.milestone) {
        (Some(wanted), _) => (None, vec![catalog.find(wanted)?]),
        (None, Some(wanted)) => {
            catalog.milestone(wanted).map(|(milestone, folders)| (Some(milestone.id.clone()), folders))?
        }
        (None, None) => (None, catalog.folders()?.to_vec()),
    })
}

fn row(catalog: &Catalog, folder: &Folder, target: &Target) -> Result<Row> {
    let context = catalog.context;
    let of_loaded = |loaded: Loaded| {
        let is_only_elsewhere =
            target.feature.is_some() && loaded.feature.merged && catalog.has_landed_only_elsewhere(&loaded.feature)?;
        Ok(Row { is_only_elsewhere, ..Row::of(context, &loaded, &loaded.decide(context)?)? })
    };
    match catalog.load(folder).and_then(of_loaded) {
        Err(cause) if target.feature.is_none() => {
            // If the feature itself can be read, what is wrong is one of its dependencies.
            let wait = Decision::Wait(Wait::Unblock, format!("{cause:#}"));
            Ok(Row { command: None, ..Row::of(context, &catalog.load_alone(folder)?, &wait)? })
        }
        row => row,
    }
}

pub fn status(context: &Context, target: &Target) -> Result<Report> {
    of(&context.catalog()?, target)
}

pub(super) fn of(catalog: &Catalog, target: &Target) -> Result<Report> {
    let (context, (milestone, folders)) = (catalog.context, covered(catalog, target)?);
    let (mut features, mut error) = (Vec::new(), None);
    for (folder, row) in folders.iter().zip(catalog.map(&folders, |catalog, folder| row(catalog, folder, target))) {
        features.push(match row {
            Ok(row) => row,
            Err(cause) if target.feature.is_some() => return Err(cause),
            Err(cause) => {
                error.get_or_insert(Failure::of(&cause));
                Row::unreadable(folder, format!("{cause:#}"))
            }
        });
    }
    let urgency = |row: &&Row| {
        (row.branch.is_none(), row.step.is_none(), row.tasks.total == 0, (row.tasks.done > 0) != row.branch.is_some())
    };
    let next = features
        .iter()
        .filter(|row| row.command.is_some() && row.holders.is_empty())
        .min_by_key(urgency)
        .and_then(|row| row.command.clone());
    let is_whole = target.feature.is_none() && milestone.is_none();
    let has_no_work = is_whole && features.iter().all(|row| row.state == State::Done);
    let next = next.or(has_no_work.then(|| "git speckit new TEXT".to_owned()));
    let remote = if sharing::missing_remote(context).is_some() { None } else { sharing::remote(context)? };
    let unsynced = remote.map_or(Ok(Vec::new()), |remote| context.store().unsynced(&remote))?;
    Ok(Report { milestone, features, unsynced, next, error })
}
