//! `git speckit land`

use anyhow::Result;

use super::shared::{FeatureArg, show_run};
use crate::config::Land;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    feature: FeatureArg,

    /// How it reaches the base branch
    #[arg(long, value_name = "HOW", value_parser = ["local", "pr", "push"])]
    land: Option<String>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let mut context = super::open(&Vec::from_iter(args.land.map(|how| ("land", how))))?;
    // `none` keeps runs from landing, and this is the user asking for it.
    context.policy.land.take_if(|how| *how == Land::None);
    let report = ops::run::land(&context, &ui.progress(false), args.feature.get());
    show_run(ui, report)
}
