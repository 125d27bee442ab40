//! `step`, `run`, `land` and `complete`: the loop around the step transaction.

mod closing;
mod jobs;
mod questions;
mod report;

use std::borrow::Cow;
use std::sync::atomic::Ordering;
use std::time::Instant;

use anyhow::Result;

pub use self::closing::{complete, land};
use self::jobs::Crew;
pub use self::jobs::{Jobs, plan};
pub use self::questions::{Left, Question};
pub use self::report::{Ending, PassedOver, Report, StepReport};
use super::envelope::Envelope;
use super::{shown, terms};
use crate::catalog::{Context, Selection, Target};
use crate::config::Unit;
use crate::error::{Exit, Failure};
use crate::fail;
use crate::files::Disk;
use crate::git::Worktree;
use crate::process::{self, interrupt};
use crate::runner::transaction::Open;
use crate::runner::{
    self, Notice, Observer, Options, Outcome, Runner, Session, blocked, command_for, interrupted, limit_reached,
};
use crate::spec::layout::Folder;
use crate::store::Happened;
use crate::workflow::Decision;

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub target: Target,
    /// Start a new feature from this description.
    pub describe: Option<String>,
    /// The description is a rough idea, which goes through the steps of `new`.
    pub is_idea: bool,
    pub all: bool,
    /// Do one step, and report on that step.
    pub single: bool,
    pub max_iterations: usize,
    /// Steps that do tasks are not counted, and the others are counted for each feature.
    pub tasks_are_free: bool,
    pub jobs: Option<Jobs>,
    pub on_complete: Option<String>,
    /// Where that runs, if not in this worktree.
    pub completes_in: Option<std::path::PathBuf>,
    pub options: Options,
}

/// Whatever goes wrong is in the report, beside what was done before it.
pub fn run(context: &Context, observer: &dyn Observer, request: &Request) -> Report {
    let (mut context, crew) = (Cow::Borrowed(context), Crew::new(request.jobs));
    if request.jobs.is_some() {
        context.to_mut().policy.unit.get_or_insert(Unit::Task);
    }
    let (context, mut run) = (context.as_ref(), Run::new(request, &crew, Report::default()));
    let result = run.all(context, observer).and_then(|()| run.on_complete(context));
    run.end(context, result)
}

/// A run of a feature that is claimed already, on the terms that are recorded. `first` is its first move.
pub fn resume(session: &Session, request: &Request, first: impl FnOnce() -> Result<Option<Outcome>>) -> Report {
    interrupt::install();
    let (feature, worktree) = (Some(session.id().to_owned()), Some(shown(&session.worktree.path)));
    let crew = Crew::new(request.jobs);
    let mut run = Run::new(request, &crew, Report { feature, worktree, ..Report::default() });
    let result = run.work(session, first).and_then(|_| run.on_complete(session.context));
    run.end(session.context, result)
}

/// Refuses a merge or rebase that the user has under way. One inside an open step is recovery's to end.
fn require_settled(context: &Context, worktree: Option<&Worktree>) -> Result<()> {
    match worktree.filter(|worktree| context.repo.checkout(worktree).operation().is_some()) {
        Some(worktree) if Open::find(context, worktree)?.is_none() => {
            context.repo.checkout(worktree).require_no_operation()
        }
        _ => Ok(()),
    }
}

struct Run<'a> {
    request: &'a Request,
    report: Report,
    /// This run has taken a feature to its end, and not only found it there.
    has_finished: bool,
    crew: &'a Crew,
    /// The feature in hand is one of several.
    is_epic: bool,
}

/// How the features of a run have ended so far.
#[derive(Default)]
struct Tally {
    stops: Vec<(String, Failure)>,
    has_unmerged: bool,
}

impl<'a> Run<'a> {
    fn new(request: &'a Request, crew: &'a Crew, report: Report) -> Run<'a> {
        Run { request, report, has_finished: false, crew, is_epic: false }
    }

    fn all(&mut self, context: &Context, observer: &dyn Observer) -> Result<()> {
        interrupt::install();
        context.repo.expect_ref_changes()?;
        super::sync::refresh(context, observer)?;
        let (request, catalog) = (self.request, context.catalog()?);
        require_settled(context, catalog.here())?;
        let mut runner = Runner::new(context, observer, request.options.clone());
        let selection = match &request.describe {
            Some(description) => Selection::One(runner::create::create(&runner, description, request.is_idea)?),
            None if request.all && request.target.milestone.is_none() => {
                Selection::Several(catalog.folders()?.to_vec())
            }
            None => catalog.select(&request.target)?,
        };
        match selection {
            Selection::One(folder) => self.drive(&runner, &folder).map(drop),
            Selection::Milestone(id, folders) => {
                (runner.options.milestone, self.report.milestone) = (Some(id.clone()), Some(id.clone()));
                if self.drive_each(&runner, folders)? {
                    (self.report.outcome, self.report.reason) =
                        (Ending::MilestoneComplete, format!("every feature of {id} is done"));
                }
                Ok(())
            }
            Selection::Several(folders) if request.all => {
                self.drive_each(&runner, folders).map(|_| self.nothing_left())
            }
            Selection::Several(folders) => Err(catalog.ambiguity(&folders)),
            Selection::NothingLeft if catalog.folders()?.is_empty() => Err(catalog.no_features()),
            Selection::NothingLeft => {
                self.report.feature = catalog.folders()?.last().map(|folder| folder.id.clone());
                self.nothing_left();
                Ok(())
            }
        }
    }

    fn nothing_left(&mut self) {
        self.report.reason =
            if self.report.passed_over.is_empty() { "all features are done" } else { "no other feature is ready" }
                .to_owned();
    }

    /// Takes the features in order, passing over those that cannot go on. Returns whether all are done.
    fn drive_each(&mut self, runner: &Runner, mut left: Vec<Folder>) -> Result<bool> {
        let context = runner.context;
        let mut tally = Tally::default();
        self.is_epic = true;
        if self.width(context)? > 1 {
            self.drive_together(runner, &mut left, &mut tally)?;
        }
        while let Some(folder) = self.take_ready(context, &mut left)? {
            if self.request.single && !self.report.steps.is_empty() {
                return Ok(false);
            }
            let driven = self.drive(runner, &folder);
            if !self.settle(runner, folder, driven, &mut tally)? {
                return Ok(false);
            }
        }
        let Tally { mut stops, has_unmerged } = tally;
        for folder in &left {
            let reason = context.catalog()?.load(folder)?.decide(context)?.reason().to_owned();
            stops.push((
                folder.id.clone(),
                Failure::new("dependency_unfinished", reason, "Land those first.").exit(Exit::Blocked),
            ));
        }
        self.report.passed_over.extend(
            stops
                .iter()
                .map(|(feature, failure)| PassedOver { feature: feature.clone(), reason: failure.message.clone() }),
        );
        // With `--all`, what others hold, or what waits for them, is theirs to finish.
        let others_work = self.request.all && stops.iter().any(|(_, stop)| stop.exit == Exit::Held);
        stops.retain(|(_, stop)| !others_work || (stop.exit != Exit::Held && stop.code != "dependency_unfinished"));
        match stops.into_iter().next() {
            Some((feature, failure)) => {
                Err(anyhow::Error::from(failure).context(self.report.feature.insert(feature).clone()))
            }
            None => Ok(!has_unmerged && self.report.passed_over.is_empty()),
        }
    }

    /// Notes how one feature has ended. Returns whether others may follow, and fails if the run cannot.
    fn settle(&self, runner: &Runner, folder: Folder, driven: Result<bool>, tally: &mut Tally) -> Result<bool> {
        match driven {
            Ok(false) => return Ok(false),
            Ok(true) => tally.has_unmerged |= !runner.context.catalog()?.load_alone(&folder)?.feature.merged,
            Err(error) => {
                let failure = Failure::of(&error);
                let concerns_only_it = matches!(failure.exit, Exit::Blocked | Exit::Held) && failure.code != "paused";
                if !concerns_only_it || (self.request.single && !self.report.steps.is_empty()) {
                    return Err(error);
                }
                runner.warn(format!("{} cannot go on: {}", folder.id, failure.message));
                tally.stops.push((folder.id, failure));
            }
        }
        Ok(true)
    }

    /// Removes and returns the first feature whose dependencies are done, dropping finished ones.
    fn take_ready(&mut self, context: &Context, left: &mut Vec<Folder>) -> Result<Option<Folder>> {
        let catalog = context.catalog()?;
        // Going on with the feature that is under way spares reading all the finished ones before it.
        for at in (0..left.len()).filter(|_| self.report.milestone.is_some() && self.report.steps.is_empty()) {
            let state = context.store().recorded(&left[at].id)?.state;
            if state.milestone == self.report.milestone
                && state.progress.landed.is_none()
                && catalog.load(&left[at])?.decide(context)?.step().is_some()
            {
                return Ok(Some(left.remove(at)));
            }
        }
        let mut at = 0;
        while let Some(folder) = left.get(at) {
            let loaded = catalog.load(folder)?;
            let is_adopted_midway = self.report.milestone.is_none() && loaded.is_adopted_midway();
            if loaded.feature.merged {
                runner::note_merged(context, &loaded)?;
            } else if is_adopted_midway {
                let reason = "it was partly ticked already, and may have shipped; name it to run it".to_owned();
                self.report.passed_over.push(PassedOver { feature: folder.id.clone(), reason });
            } else if loaded.feature.waits_for.is_empty() {
                return Ok(Some(left.remove(at)));
            } else {
                at += 1;
                continue;
            }
            left.remove(at);
        }
        Ok(None)
    }

    /// Works on one feature. Returns whether it has nothing left to do.
    fn drive(&mut self, runner: &Runner, folder: &Folder) -> Result<bool> {
        let (context, catalog) = (runner.context, runner.context.catalog()?);
        self.report.feature = Some(folder.id.clone());
        let loaded = catalog.load(folder)?;
        require_settled(context, loaded.place.worktree.as_ref().filter(|_| !loaded.feature.merged))?;
        match loaded.decide(context)? {
            Decision::Done => return self.take(runner, folder, runner::note_merged(context, &loaded)?),
            // With a worktree, edits made elsewhere since may have ended the wait.
            Decision::Wait(wait, reason) if loaded.place.branch.is_none() => {
                if runner.consult(&loaded, wait)? {
                    return self.drive(runner, folder);
                }
                return self.take(runner, folder, runner.stop_for(&loaded, wait, reason)?);
            }
            Decision::Wait(..) => {}
            Decision::Do(next) => {
                self.check_limits(runner)?;
                let equipped = loaded.place.worktree.as_ref().or(catalog.base_checkout()).or(catalog.here());
                runner.preflight(
                    next.work.step,
                    &Disk(equipped.map(|worktree| worktree.path.clone()).unwrap_or_default()),
                )?;
            }
        }
        let session = match Session::open(runner, folder) {
            // Another holder landed it since we looked.
            Err(error) if Failure::is(&error, "already_done") => return self.drive(runner, folder),
            opened => opened?,
        };
        self.report.worktree = Some(shown(&session.worktree.path));

        terms::record(&session, self.request, self.report.steps.len(), self.is_epic)?;
        if loaded.feature.state.paused {
            session.record(Happened::Resumed)?;
        }
        self.work(&session, || session.recover())
    }

    fn work(&mut self, session: &Session, first: impl FnOnce() -> Result<Option<Outcome>>) -> Result<bool> {
        let earlier_steps = self.report.steps.len();
        let result = first().and_then(|outcome| self.steps(session, outcome));
        self.report.cost += session.store().recorded(session.id())?.state.cost;
        if result.is_err() && !self.request.single {
            self.report.left.extend(session.load().ok().and_then(|loaded| Left::of(&loaded.feature)));
        }
        let recorded = terms::record_end(session, &result, self.report.steps.len() > earlier_steps);
        result.and_then(|is_finished| recorded.map(|()| is_finished))
    }

    fn end(mut self, context: &Context, result: Result<()>) -> Report {
        if let Err(error) = result {
            self.report.stop_with(&error);
        }
        // The run's own result stands even if the feature can no longer be read.
        let _ = super::intake::add_to(&mut self.report, context);
        self.report.seal(Some(context));
        self.report
    }

    /// `recovered` is the outcome of a step that was taken before the first one here.
    fn steps(&mut self, session: &Session, mut recovered: Option<Outcome>) -> Result<bool> {
        let (runner, folder) = (session.runner, &session.folder);
        if self.request.single {
            session.end_after_next_step()?;
        }
        for outcome in session.recover_team()? {
            self.list(folder, &outcome);
            runner.observer.notice(Notice::Ended { feature: &folder.id, outcome: &outcome });
        }
        loop {
            let outcome = if recovered.is_some() { recovered.take() } else { self.advance(session)? };
            let is_finished = outcome.map_or(Ok(false), |outcome| self.take(runner, folder, outcome))?;
            if self.request.single {
                return Ok(is_finished);
            }
            if session.store().recorded(&folder.id)?.state.paused
                && (!is_finished || self.report.milestone.is_some() || self.request.all)
            {
                return Err(blocked("paused", "paused", "Run the same command again to go on."));
            }
            if is_finished {
                return Ok(true);
            }
            if let Err(limit) = self.check_limits(runner)
                && session.load()?.decide(runner.context)?.step().is_some()
            {
                return Err(limit);
            }
        }
    }

    fn check_limits(&self, runner: &Runner) -> Result<()> {
        self.check_limits_beside(runner, 0)
    }

    /// Whether a step may start while so many others are `under_way`.
    fn check_limits_beside(&self, runner: &Runner, under_way: usize) -> Result<()> {
        let is_counted =
            |step: &&StepReport| step.tasks.is_empty() && self.report.feature.as_ref() == Some(&step.feature);
        let steps = match self.request.tasks_are_free {
            true => self.report.steps.iter().filter(is_counted).count(),
            false => self.crew.steps.load(Ordering::Relaxed) + under_way,
        };
        if interrupt::requested() || self.crew.is_halted.load(Ordering::Relaxed) {
            return Err(interrupted());
        }
        if steps >= self.request.max_iterations {
            return Err(limit_reached(
                "iteration_limit",
                format!(
                    "the limit of {} steps (--max-iterations) is reached with work left",
                    self.request.max_iterations
                ),
            ));
        }
        if runner.options.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Err(limit_reached("time_limit", "the time limit (--max-time) is reached with work left"));
        }
        Ok(())
    }

    /// Adds an outcome to the report.
    fn list(&mut self, folder: &Folder, outcome: &Outcome) {
        let report = &mut self.report;
        let (tasks, commit) = match outcome {
            Outcome::Passed(passed) => (passed.work.task_ids(), Some(passed.commit)),
            Outcome::Failed { work, .. } => (work.task_ids(), None),
            Outcome::Landed { commit, .. } => (Vec::new(), *commit),
            _ => (Vec::new(), None),
        };
        report.reason = outcome.summary();
        if let Outcome::Passed(passed) = &outcome {
            report.envelope.add_step(passed);
        }
        if let Some(step) = outcome.step() {
            let passed = matches!(outcome, Outcome::Passed(_) | Outcome::Landed { .. });
            let commit = commit.map(|id| id.0.to_string());
            report.steps.push(StepReport {
                feature: folder.id.clone(),
                step,
                tasks,
                passed,
                commit,
                summary: outcome.summary(),
            });
            report.step = Some(step);
            self.crew.steps.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// Reports and shows an outcome. Returns whether the feature has nothing left to do.
    fn take(&mut self, runner: &Runner, folder: &Folder, outcome: Outcome) -> Result<bool> {
        self.list(folder, &outcome);
        if outcome.step().is_some() {
            runner.observer.notice(Notice::Ended { feature: &folder.id, outcome: &outcome });
        }
        let report = &mut self.report;
        match outcome {
            Outcome::Landed { .. } | Outcome::Finished { .. } => {
                self.has_finished |= !report.steps.is_empty();
                let is_merged = runner.context.catalog()?.load_alone(folder)?.feature.merged;
                report.completed.push(folder.id.clone());
                (report.outcome, report.next) =
                    (Ending::FeatureComplete, (!is_merged).then(|| command_for("land", &folder.id)));
                Ok(true)
            }
            Outcome::Failed { ref work, ref reason } if self.request.single => {
                let blocked_tasks = runner.context.store().recorded(&folder.id)?.state.progress.blocked_tasks;
                if work.tasks.iter().any(|task| blocked_tasks.contains_key(&task.key)) {
                    let hint = format!("When that is dealt with, run `{}`.", command_for("unblock", &folder.id));
                    return Err(blocked("blocked", reason, hint));
                }
                fail!("step_failed", outcome.summary(), format!("`{}` tries again.", command_for("step", &folder.id)))
            }
            _ => {
                (report.outcome, report.next) = (Ending::StepComplete, Some(command_for("step", &folder.id)));
                Ok(false)
            }
        }
    }

    fn on_complete(&self, context: &Context) -> Result<()> {
        let Some(script) = self
            .request
            .on_complete
            .as_ref()
            .filter(|_| self.has_finished && self.report.outcome != Ending::StepComplete)
        else {
            return Ok(());
        };
        let mut command = process::shell(script);
        let here = context.repo.root().unwrap_or(context.repo.common_dir());
        command.current_dir(self.request.completes_in.as_deref().filter(|folder| folder.is_dir()).unwrap_or(here));
        command.env("SPECKIT_FEATURE", self.report.feature.as_deref().unwrap_or_default());
        let job =
            process::Job { command, stdin: b"", timeout: context.settings.step_timeout, mark: &crate::store::new_id() };
        match process::collect_leaving_children(job, 4000)? {
            (end, _) if end.success() => Ok(()),
            (_, output) => fail!(
                "on_complete_failed",
                format!("the work is complete, but `{script}` failed: {}", output.trim()),
                "Run that command by hand."
            ),
        }
    }
}
