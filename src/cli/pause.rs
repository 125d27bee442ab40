//! `git speckit pause`

use anyhow::Result;

use super::shared::FeatureArg;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    feature: FeatureArg,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    ui.show(&ops::decisions::pause(&super::open(&[])?, args.feature.get())?)
}
