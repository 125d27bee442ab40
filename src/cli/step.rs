//! `git speckit step`

use anyhow::Result;

use super::shared::{WorkArgs, show_run};
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    work: WorkArgs,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let request = ops::run::Request { single: true, max_iterations: 1, ..args.work.request() };
    show_run(ui, args.work.context().map(|context| ops::run::run(&context, &ui.progress(false), &request)))
}
