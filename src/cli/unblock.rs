//! `git speckit unblock`

use anyhow::Result;

use super::shared::FeatureArg;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    feature: FeatureArg,

    /// Unblock only this task
    task: Option<String>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    ui.show(&ops::decisions::unblock(&super::open(&[])?, args.feature.get(), args.task.as_deref())?)
}
