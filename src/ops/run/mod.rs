//! `step`, `run`, `land` and `complete`: the loop around the step transaction.
//!
//! A [`Run`] chooses its features here. `several` puts them in order, `feature` takes one through its
//! steps, and `jobs` gives it a team.

mod envelope;
mod feature;
mod jobs;
mod purposes;
mod questions;
mod report;
mod several;
pub(super) mod terms;

use std::borrow::Cow;

use anyhow::Result;

pub use self::envelope::Envelope;
use self::jobs::Crew;
pub use self::jobs::{Jobs, plan};
pub use self::purposes::{complete, go_on, land};
pub use self::questions::{Left, Question};
pub use self::report::{Ending, Report, StepReport};
use super::shown;
use crate::catalog::{Context, Selection, Target};
use crate::config::Unit;
use crate::fail;
use crate::git::Worktree;
use crate::process::{self, interrupt};
use crate::runner::transaction::Open;
use crate::runner::{self, Observer, Options, Outcome, Runner, Session};

/// How many steps a run takes at most, unless it is told otherwise.
pub const DEFAULT_STEPS: usize = 50;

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

impl Request {
    fn takes_every_feature(&self) -> bool {
        self.all && self.target.milestone.is_none()
    }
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
    /// The feature that a team last took up, and the ids of the tasks that it had at first.
    first_tasks: (String, std::collections::HashSet<String>),
    crew: &'a Crew,
    /// The feature in hand is one of several.
    is_epic: bool,
}

impl<'a> Run<'a> {
    fn new(request: &'a Request, crew: &'a Crew, report: Report) -> Run<'a> {
        Run { request, report, has_finished: false, first_tasks: Default::default(), crew, is_epic: false }
    }

    fn all(&mut self, context: &Context, observer: &dyn Observer) -> Result<()> {
        interrupt::install();
        context.repo.expect_ref_changes()?;
        super::sync::refresh(context, observer)?;
        let (request, catalog) = (self.request, context.catalog()?);
        require_settled(context, catalog.here())?;
        let mut runner = Runner::new(context, observer, request.options.clone());
        if let Some(description) = &request.describe {
            let folder = runner::create::create(&runner, description, request.is_idea)?;
            return self.drive_from(&context.catalog()?, &runner, &folder).map(drop);
        }
        let selection = match request.takes_every_feature() {
            true => Selection::Several(catalog.folders()?.to_vec()),
            false => catalog.select(&request.target)?,
        };
        match selection {
            Selection::One(folder) => {
                self.report.passed_over.extend(catalog.passed_over().into_iter().filter(|it| it.feature != folder.id));
                self.drive_from(&catalog, &runner, &folder).map(drop)
            }
            Selection::Milestone(id, folders) => {
                (runner.options.milestone, self.report.milestone) = (Some(id.clone()), Some(id.clone()));
                if self.drive_each(&runner, folders)? {
                    (self.report.outcome, self.report.reason) =
                        (Ending::MilestoneComplete, format!("every feature of {id} is done"));
                }
                Ok(())
            }
            Selection::Several(folders) if request.all => {
                self.drive_each(&runner, folders).map(|are_done| self.nothing_left(are_done))
            }
            Selection::Several(folders) => Err(catalog.ambiguity(&folders)),
            Selection::NothingLeft if catalog.folders()?.is_empty() => Err(catalog.no_features()),
            Selection::NothingLeft => {
                self.report.passed_over = catalog.passed_over();
                self.report.feature = catalog.folders()?.last().map(|folder| folder.id.clone());
                self.nothing_left(self.report.passed_over.is_empty());
                Ok(())
            }
        }
    }

    fn nothing_left(&mut self, are_done: bool) {
        self.report.reason = if are_done { "all features are done" } else { "no other feature is ready" }.to_owned();
    }

    fn end(mut self, context: &Context, result: Result<()>) -> Report {
        if let Err(error) = result {
            self.report.stop_with(&error);
        }
        // The run's own result stands even if the feature can no longer be read.
        let _ = self.report.add_intake(context);
        self.report.seal(Some(context));
        self.report
    }

    fn on_complete(&self, context: &Context) -> Result<()> {
        let is_complete = self.has_finished && self.report.outcome != Ending::StepComplete;
        let Some(script) = self.request.on_complete.as_ref().filter(|_| is_complete) else { return Ok(()) };
        let mut command = process::shell(script);
        let here = context.repo.top();
        command.current_dir(self.request.completes_in.as_deref().filter(|folder| folder.is_dir()).unwrap_or(here));
        command.env("SPECKIT_FEATURE", self.report.feature.as_deref().unwrap_or_default());
        let job =
            process::Job { command, stdin: b"", timeout: context.settings.step_timeout, mark: &crate::store::new_id() };
        match process::collect_leaving_children(job, 4000)? {
            (end, _) if end.success() => Ok(()),
            (_, output) => fail!(
                OnCompleteFailed,
                format!("the work is complete, but `{script}` failed: {}", output.trim()),
                "Run that command by hand."
            ),
        }
    }
}
