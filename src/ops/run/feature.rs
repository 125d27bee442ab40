//! One feature's part of a run: step after step, until it is finished or something stops it.

use std::sync::atomic::Ordering;
use std::time::Instant;

use anyhow::Result;

use super::{Ending, Left, Run, StepReport, require_settled, terms};
use crate::catalog::{Catalog, Context, Loaded};
use crate::error::{Code, Failure};
use crate::fail;
use crate::files::Disk;
use crate::ops::shown;
use crate::process::interrupt;
use crate::runner::{self, Notice, Outcome, Runner, Session, blocked, command_for, interrupted, limit_reached};
use crate::spec::layout::Folder;
use crate::store::{Happened, Step};
use crate::workflow::Decision;

/// The checkout whose agent files the feature's next step will have.
fn equipped_checkout(context: &Context, loaded: &Loaded) -> Result<Disk> {
    if let Some(own) = &loaded.place.worktree {
        return Ok(Disk(own.path.clone()));
    }
    let catalog = context.catalog()?;
    Ok(Disk(catalog.base_checkout().or(catalog.here()).map(|source| source.path.clone()).unwrap_or_default()))
}

impl Run<'_> {
    /// [`Run::drive`] for the feature as `catalog` has it.
    pub(super) fn drive_from(&mut self, catalog: &Catalog, runner: &Runner, folder: &Folder) -> Result<bool> {
        self.report.feature = Some(folder.id.clone());
        self.drive(runner, catalog.load(folder)?)
    }

    /// Works on one feature. Returns whether it has nothing left to do.
    ///
    /// `loaded` only tells whether a claim is worth taking. Each step loads the feature again under that claim.
    pub(super) fn drive(&mut self, runner: &Runner, loaded: Loaded) -> Result<bool> {
        let (context, folder) = (runner.context, &loaded.feature.folder);
        self.report.feature = Some(folder.id.clone());
        require_settled(context, loaded.place.worktree.as_ref().filter(|_| !loaded.feature.merged))?;
        match loaded.decide(context)? {
            Decision::Done => {
                runner.end_leftover_steps(folder)?;
                return self.take(runner, folder, runner::note_merged(context, &loaded)?);
            }
            // With a worktree, edits made elsewhere since may have ended the wait.
            Decision::Wait(wait, reason) if loaded.place.branch.is_none() => {
                if runner.consult(&loaded, wait)? {
                    return self.drive_from(&context.catalog()?, runner, folder);
                }
                return self.take(runner, folder, runner.stop_for(&loaded, wait, reason)?);
            }
            Decision::Wait(..) => {}
            Decision::Do(next) => {
                self.check_limits(runner)?;
                context.catalog()?.require_not_moved(&loaded)?;
                runner.preflight(next.work.step, &equipped_checkout(context, &loaded)?)?;
            }
        }
        let session = match Session::open(runner, folder) {
            // Another holder landed it since we looked.
            Err(error) if Failure::is(&error, Code::AlreadyDone) => {
                return self.drive_from(&context.catalog()?, runner, folder);
            }
            opened => opened?,
        };
        self.report.worktree = Some(shown(&session.worktree.path));

        terms::record(&session, self.request, self.report.steps.len(), self.is_epic)?;
        if loaded.feature.state.paused {
            session.record(Happened::Resumed)?;
        }
        self.work(&session, || session.recover())
    }

    pub(super) fn work(&mut self, session: &Session, first: impl FnOnce() -> Result<Option<Outcome>>) -> Result<bool> {
        let earlier_steps = self.report.steps.len();
        let result = first().and_then(|outcome| self.steps(session, outcome));
        self.report.cost += session.store().recorded(session.id())?.state.cost;
        if result.is_err() && !self.request.single {
            self.report.left.extend(session.load().ok().and_then(|loaded| Left::of(&loaded.feature)));
        }
        let recorded = terms::record_end(session, &result, self.report.steps.len() > earlier_steps);
        if let Some(outcome) = session.blocking_step.take().filter(|_| result.is_err()) {
            self.list(&session.folder, &outcome);
        }
        result.and_then(|is_finished| recorded.map(|()| is_finished))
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
                return Err(blocked(Code::Paused, "paused", "Run the same command again to go on."));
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

    /// The feature's next move: all the tasks that a team can do, or one step, or the user's answers.
    fn advance(&mut self, session: &Session) -> Result<Option<Outcome>> {
        let mut seat = None;
        if self.request.jobs.is_some() {
            let loaded = session.load_with_inputs()?;
            let feature = &loaded.feature;
            if self.first_tasks.0 != feature.id() || self.first_tasks.1.is_empty() {
                self.first_tasks = (feature.id().to_owned(), feature.tasks().iter().map(|it| it.id.clone()).collect());
            }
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
            !self.request.single && (Failure::is(error, Code::Blocked) || Failure::is(error, Code::NeedsApproval))
        };
        match outcome {
            Err(error) if is_question(&error) && super::questions::ask(session)? => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    fn check_limits(&self, runner: &Runner) -> Result<()> {
        self.check_limits_beside(runner, 0)
    }

    /// Whether a step may start while so many others are `under_way`.
    pub(super) fn check_limits_beside(&self, runner: &Runner, under_way: usize) -> Result<()> {
        // Tasks that agents add could go on for ever.
        let is_free = |step: &StepReport| step.tasks.first().is_some_and(|id| self.first_tasks.1.contains(id));
        let is_counted = |step: &&StepReport| !is_free(step) && self.report.feature.as_ref() == Some(&step.feature);
        let steps = match self.request.tasks_are_free {
            true => self.report.steps.iter().filter(is_counted).count(),
            false => self.crew.steps.load(Ordering::Relaxed) + under_way,
        };
        if interrupt::requested() || self.crew.is_halted.load(Ordering::Relaxed) {
            return Err(interrupted());
        }
        let most = self.request.max_iterations;
        if steps >= most {
            let most = crate::wording::count(most, "step");
            let message = format!("the limit of {most} (--max-iterations) is reached with work left");
            return Err(limit_reached(Code::IterationLimit, message));
        }
        if runner.options.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Err(limit_reached(Code::TimeLimit, "the time limit (--max-time) is reached with work left"));
        }
        Ok(())
    }

    /// Adds an outcome to the report, and counts it against the limit of steps.
    pub(super) fn list(&mut self, folder: &Folder, outcome: &Outcome) {
        self.report.add(&folder.id, outcome);
        if outcome.step().is_some() {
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
                let feature = runner.context.catalog()?.load_alone(folder)?.feature;
                let landing = feature.state.progress.landed.as_ref().and_then(|landing| landing.commit);
                let is_pushed = (landing.zip(runner.context.remote_branch(&runner.context.base)?))
                    .map_or(Ok(false), |(commit, base)| runner.context.repo.is_ancestor(commit.0, base))?;
                report.completed.push(folder.id.clone());
                report.outcome = Ending::FeatureComplete;
                report.next = match feature.merged {
                    false => Some(command_for("land", &folder.id)),
                    // Other clones now count it as done, and do not have its code.
                    true if !is_pushed && crate::ops::sync::is_on(runner.context)? => {
                        crate::ops::sync::push_of_base(runner.context)?
                    }
                    true => None,
                };
                Ok(true)
            }
            Outcome::Failed { ref work, ref reason } if self.request.single => {
                let blocked_tasks = runner.context.store().recorded(&folder.id)?.state.progress.blocked_tasks;
                if work.tasks.iter().any(|task| blocked_tasks.contains_key(&task.key)) {
                    let hint = format!(
                        "When that is dealt with, run `{}`. With `-m ANSWER` the agent gets your answer.",
                        command_for("unblock", &folder.id)
                    );
                    return Err(blocked(Code::Blocked, reason, hint));
                }
                fail!(StepFailed, outcome.summary(), format!("`{}` tries again.", command_for("step", &folder.id)))
            }
            _ => {
                (report.outcome, report.next) = (Ending::StepComplete, Some(command_for("step", &folder.id)));
                Ok(false)
            }
        }
    }
}
