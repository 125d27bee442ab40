//! `git speckit block`

use anyhow::Result;

use super::shared::FeatureArg;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    feature: FeatureArg,

    /// Block only this task
    task: Option<String>,

    /// Why the work has stopped
    #[arg(short, long = "message", value_name = "REASON", allow_hyphen_values = true)]
    message: String,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let (context, progress) = (super::open(&[])?, ui.progress(false));
    ui.show(&ops::decisions::block(&context, &progress, args.feature.get(), args.task.as_deref(), &args.message)?)
}
