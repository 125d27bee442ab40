//! `git speckit run`

use anyhow::Result;

use super::help::Help;
use super::shared::{WorkArgs, show_run};
use crate::catalog::Context;
use crate::error::{Code, Exit};
use crate::ops;
use crate::runner::blocked;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "Does the feature's steps in its own worktree, until it has landed, is blocked or reaches a limit. A step \
            counts only when the gates pass on the tree that is committed. After a crash or an interrupt, run it \
            again.\n\n\
            The last line is `FEATURE_COMPLETE: <id>`, `MILESTONE_COMPLETE` or `WORKER_BLOCKED: <reason>`.",
    examples: &[
        ("Build a feature that has a spec", "git speckit run 001-notes"),
        ("Start one from a description, with no interview", "git speckit run --describe 'Export notes as CSV'"),
        ("Do independent tasks with three agents", "git speckit run 001-notes --jobs 3"),
        ("Work through every ready feature overnight", "git speckit run --all --max-time 8h"),
    ],
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    work: WorkArgs,

    /// Take every feature that is ready
    #[arg(long, conflicts_with_all = ["feature", "spec_name", "describe", "branch"])]
    all: bool,

    /// Do independent tasks side by side, with N agents in all or `auto` for speckit.maxWorkers in each team
    #[arg(short, long, value_name = "N")]
    jobs: Option<ops::run::Jobs>,

    /// Show the plan, and do nothing
    #[arg(long, conflicts_with = "describe")]
    dry_run: bool,

    /// Stop after this many steps [default: 50, not counting tasks with --jobs]
    #[arg(long, value_name = "N")]
    max_iterations: Option<usize>,

    /// Run this shell command once, if the run succeeds
    #[arg(long, value_name = "CMD")]
    on_complete: Option<String>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let Args { work, all, jobs, dry_run, max_iterations, on_complete } = args;
    let tasks_are_free = jobs.is_some() && max_iterations.is_none();
    let max_iterations = max_iterations.unwrap_or(ops::run::DEFAULT_STEPS);
    let request = ops::run::Request { all, jobs, max_iterations, tasks_are_free, on_complete, ..work.request() };
    if dry_run && let Some(plan) = ops::run::plan(&work.context()?, &request)? {
        return ui.show(&plan);
    }
    show_run(ui, work.context().and_then(|context| start(ui, &context, &request)))
}

/// On a terminal, a run with teams shows its plan and asks first.
fn start(ui: &Ui, context: &Context, request: &ops::run::Request) -> Result<ops::run::Report> {
    let progress = ui.progress(true);
    let asks = request.jobs.is_some() && !request.options.yes && progress.may_ask();
    if asks
        && let Some(plan) = ops::run::plan(context, request)?
        && !plan.teams.is_empty()
        && !progress.accepts(&plan)
    {
        return Err(blocked(
            Code::Declined,
            "the plan was not accepted, so nothing was started",
            "Run it again and answer y, or add --yes.",
        ));
    }
    Ok(ops::run::run(context, &progress, request))
}
