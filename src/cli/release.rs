//! `git speckit release`

use anyhow::Result;

use super::shared::FeatureArg;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    feature: FeatureArg,

    /// The task that was claimed
    task: Option<String>,

    /// Only if this claim is still held
    #[arg(long, value_name = "ID")]
    claim: Option<String>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let (context, progress) = (super::open(&[])?, ui.progress(false));
    ui.show(&ops::hold::release(&context, &progress, args.claim.as_deref(), args.feature.get(), args.task.as_deref())?)
}
