//! `git speckit run`

use anyhow::Result;

use super::shared::{WorkArgs, show_run};
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    work: WorkArgs,

    /// Take every feature that is ready
    #[arg(long, conflicts_with_all = ["feature", "spec_name", "describe", "branch"])]
    all: bool,

    /// Stop after this many steps
    #[arg(long, value_name = "N", default_value_t = super::shared::MAX_ITERATIONS)]
    max_iterations: usize,

    /// Run this shell command once, if the run succeeds
    #[arg(long, value_name = "CMD")]
    on_complete: Option<String>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let Args { work, all, max_iterations, on_complete } = args;
    let request = ops::run::Request { all, max_iterations, on_complete, ..work.request() };
    show_run(ui, work.context().map(|context| ops::run::run(&context, &ui.progress(true), &request)))
}
