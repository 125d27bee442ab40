//! `run --jobs`: how many agents work at once, and when a feature gets a team.

use std::str::FromStr;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use anyhow::Result;

use super::{Request, Run};
use crate::catalog::{Context, Loaded, Selection};
use crate::ops::graph;
use crate::runner::team::{self, Seats, Staffing, Supervisor};
use crate::runner::{Outcome, Session};
use crate::workflow::graph::Strategy;

const MOST_JOBS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Jobs {
    /// This many agents at once, over all teams.
    InAll(usize),
    /// `speckit.maxWorkers` for each team.
    Auto,
}

impl FromStr for Jobs {
    type Err = String;

    fn from_str(text: &str) -> Result<Jobs, String> {
        match text.parse() {
            Ok(count @ 1..=MOST_JOBS) => Ok(Jobs::InAll(count)),
            _ if text == "auto" => Ok(Jobs::Auto),
            _ => Err(format!("expected `auto` or a number from 1 to {MOST_JOBS}")),
        }
    }
}

impl std::fmt::Display for Jobs {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Jobs::InAll(count) => count.fmt(out),
            Jobs::Auto => out.write_str("auto"),
        }
    }
}

/// What all the features of a run have in common.
pub(super) struct Crew {
    pub seats: Seats,
    pub steps: AtomicUsize,
    /// One feature has met something that ends the whole run.
    pub is_halted: AtomicBool,
}

impl Crew {
    pub fn new(jobs: Option<Jobs>) -> Crew {
        let seats = Seats::new(if let Some(Jobs::InAll(count)) = jobs { count } else { MOST_JOBS });
        Crew { seats, steps: AtomicUsize::new(0), is_halted: AtomicBool::new(false) }
    }
}

/// What the request would do. None when it starts a new feature.
pub fn plan(context: &Context, request: &Request) -> Result<Option<graph::Report>> {
    if request.describe.is_some() {
        return Ok(None);
    }
    let catalog = context.catalog()?;
    let mut plan = if request.takes_every_feature() {
        graph::graph_of_all(context)?
    } else if let Selection::Several(folders) = catalog.select(&request.target)? {
        return Err(catalog.ambiguity(&folders));
    } else {
        graph::graph(context, &request.target)?
    };
    match request.jobs {
        None | Some(Jobs::InAll(1)) => {
            (plan.strategy, plan.reason) =
                (Strategy::SingleSession, "it takes --jobs to do tasks side by side".to_owned());
            plan.staff(1);
        }
        Some(Jobs::InAll(count)) => {
            plan.reason += &format!("; at most {count} workers in all");
            plan.staff(count);
        }
        Some(Jobs::Auto) => {}
    }
    Ok(Some(graph::Report { next: None, ..plan }))
}

fn chosen_strategy(context: &Context) -> Result<Option<Strategy>> {
    context.settings.values.parsed("strategy")
}

struct Supervision<'a, 'run> {
    run: &'a mut Run<'run>,
    session: &'a Session<'a>,
}

impl Supervisor for Supervision<'_, '_> {
    fn check_limits(&self, under_way: usize) -> Result<()> {
        self.run.check_limits_beside(self.session.runner, under_way)
    }

    fn ended(&mut self, outcome: &Outcome) {
        self.run.list(&self.session.folder, outcome);
    }
}

impl Run<'_> {
    /// Has a team do the tasks, if they are due and the strategy calls for one. Returns whether it did any.
    pub(super) fn team_up(&mut self, session: &Session, loaded: Loaded) -> Result<bool> {
        let (context, Some(jobs)) = (session.context, self.request.jobs) else { return Ok(false) };
        if jobs == Jobs::InAll(1) || !team::is_divisible(context, &loaded)? {
            return Ok(false);
        }
        let (loaded, chosen) = (loaded.with_workspaces(context)?, chosen_strategy(context)?);
        let (feature, size) = (&loaded.feature, graph::team_size(context)?);
        let is_one_team = self.is_epic || chosen == Some(Strategy::SpecAsTeam);
        // Work that is parked on a task's branch is taken up by a worker, however few tasks are left.
        let has_parked = feature.state.progress.setbacks.keys().any(|lane| feature.task(lane).is_some());
        if chosen.unwrap_or_else(|| feature.graph().strategy(&feature.docs.tasks).0) == Strategy::SingleSession
            && !has_parked
        {
            return Ok(false);
        }
        let (in_all, per_epic) = match jobs {
            Jobs::InAll(count) => (count, count),
            Jobs::Auto => (if is_one_team { size } else { MOST_JOBS }, size),
        };
        let whole_epics = chosen == Some(Strategy::Phased) && !self.is_epic;
        let staffing = Staffing { in_all, per_epic, whole_epics, seats: &self.crew.seats };
        session.lead(&loaded, &staffing, &mut Supervision { run: self, session })
    }

    /// How many features may be under way at once.
    pub(super) fn width(&self, context: &Context) -> Result<usize> {
        Ok(match (self.request.jobs, chosen_strategy(context)?) {
            (None, _) | (_, Some(Strategy::SingleSession | Strategy::SpecAsTeam)) => 1,
            (Some(Jobs::InAll(count)), _) => count,
            (Some(Jobs::Auto), _) => MOST_JOBS,
        })
    }
}
