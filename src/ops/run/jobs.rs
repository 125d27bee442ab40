//! `run --jobs`: a team for each feature, and independent features side by side.

use std::str::FromStr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc;

use anyhow::Result;

use super::{Report, Request, Run, Tally};
use crate::catalog::{Context, Loaded, Selection};
use crate::error::Failure;
use crate::ops::graph;
use crate::runner::team::{self, Seats, Staffing, Supervisor};
use crate::runner::{Outcome, Runner, Session};
use crate::spec::layout::Folder;
use crate::store::Step;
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
    let catalog = context.catalog()?;
    let mut plan = match catalog.select(&request.target)? {
        _ if request.describe.is_some() => return Ok(None),
        _ if request.all && request.target.milestone.is_none() => graph::graph_of_all(context)?,
        Selection::Several(folders) => return Err(catalog.ambiguity(&folders)),
        _ => graph::graph(context, &request.target)?,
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
    /// The feature's next move: all the tasks that a team can do, or one step, or the user's answers.
    pub(super) fn advance(&mut self, session: &Session) -> Result<Option<Outcome>> {
        let mut seat = None;
        if self.request.jobs.is_some() {
            let loaded = session.load_with_inputs()?;
            // Landing mostly waits for others, and must not keep a worker from its seat meanwhile.
            let needs_seat = loaded.decide(session.context)?.step().is_some_and(|step| step != Step::Land);
            if self.team_up(session, loaded)? {
                return Ok(None);
            }
            if needs_seat {
                seat = Some(self.crew.seats.take());
                self.check_limits(session.runner)?;
            }
        }
        let outcome = session.step();
        drop(seat);
        let is_question = |error: &anyhow::Error| {
            !self.request.single && (Failure::is(error, "blocked") || Failure::is(error, "needs_approval"))
        };
        match outcome {
            Err(error) if is_question(&error) && super::questions::ask(session)? => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// Has a team do the tasks, if they are due and the strategy calls for one. Returns whether it did any.
    fn team_up(&mut self, session: &Session, loaded: Loaded) -> Result<bool> {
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

    /// Takes each feature from `left` as soon as those that it depends on have landed.
    pub(super) fn drive_together(&mut self, runner: &Runner, left: &mut Vec<Folder>, tally: &mut Tally) -> Result<()> {
        let (width, (sender, ended)) = (self.width(runner.context)?, mpsc::channel());
        std::thread::scope(|scope| {
            let (mut under_way, mut result) = (0, Ok(()));
            loop {
                let next =
                    if result.is_ok() && under_way < width { self.take_ready(runner.context, left) } else { Ok(None) };
                let settled = match next {
                    Ok(Some(folder)) => {
                        let mut run = Run { report: Report::default(), has_finished: false, ..*self };
                        let (offshoot, observer, sender) = (runner.offshoot(), runner.observer, sender.clone());
                        under_way += 1;
                        scope.spawn(move || {
                            let drive = std::panic::AssertUnwindSafe(|| run.drive(&offshoot.runner(observer), &folder));
                            let result = std::panic::catch_unwind(drive)
                                .unwrap_or_else(|_| Err(anyhow::anyhow!("a team panicked")));
                            drop(sender.send((folder, run, result)));
                        });
                        continue;
                    }
                    Ok(None) if under_way == 0 => return result,
                    Ok(None) => {
                        let (folder, run, driven) = ended.recv()?;
                        under_way -= 1;
                        self.absorb(run, result.is_ok());
                        if result.is_err() {
                            continue;
                        }
                        self.settle(runner, folder, driven, tally).map(drop)
                    }
                    Err(error) => Err(error),
                };
                self.crew.is_halted.store(settled.is_err(), Ordering::Relaxed);
                result = settled;
            }
        })
    }

    /// Adds one feature's report to the run's. That of the feature which ends the run has the last word.
    fn absorb(&mut self, other: Run, is_latest: bool) {
        let mut other_report = other.report;
        self.has_finished |= other.has_finished;
        self.report.steps.append(&mut other_report.steps);
        self.report.completed.append(&mut other_report.completed);
        self.report.left.append(&mut other_report.left);
        self.report.envelope.files.append(&mut other_report.envelope.files);
        self.report.cost += other_report.cost;
        if is_latest {
            let Report { feature, outcome, step, reason, worktree, next, .. } = other_report;
            self.report = Report { feature, outcome, step, reason, worktree, next, ..std::mem::take(&mut self.report) };
        }
    }
}
