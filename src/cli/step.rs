//! `git speckit step`

use anyhow::Result;

use super::help::Help;
use super::shared::{WorkArgs, show_run};
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "Does the step that `next` shows, as `run` would, and stops. The last line is `COMMAND_COMPLETE: \
            speckit.<step>`, `FEATURE_COMPLETE: <id>`, `MILESTONE_COMPLETE` or `WORKER_BLOCKED: <reason>`.",
    examples: &[
        ("Do the next step", "git speckit step 001-notes"),
        ("Do one task, not a whole phase", "git speckit step 001-notes --unit task"),
    ],
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    work: WorkArgs,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let request = ops::run::Request { single: true, max_iterations: 1, ..args.work.request() };
    show_run(ui, args.work.context().map(|context| ops::run::run(&context, &ui.progress(false), &request)))
}
