//! `git speckit log`

use anyhow::Result;

use super::shared::FeatureArg;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    feature: FeatureArg,

    /// Go on showing new events, and what running agents do
    #[arg(long, short)]
    follow: bool,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    ops::log::log(&super::open(&[])?, args.feature.get(), args.follow, &mut |line| ui.show(&line).map(drop))?;
    Ok(Exit::Success)
}
