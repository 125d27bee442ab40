//! `git speckit claim`

use anyhow::Result;

use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

#[derive(clap::Args)]
pub struct Args {
    /// A feature's id, or its number or name if that is unique
    feature: String,

    /// Claim only this task
    task: Option<String>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let report = ops::hold::claim(&super::open(&[])?, &ui.progress(false), &args.feature, args.task.as_deref())?;
    ui.show(&report)
}
