//! `git speckit land`

use anyhow::Result;

use super::help::Help;
use super::shared::{FeatureArg, show_run};
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "Merges the base into the feature's branch, runs the gates on the result, and lands exactly that tree. \
            Nothing is forced. It refuses while another step is due.",
    examples: &[
        ("Land it as speckit.land says", "git speckit land 001-notes"),
        ("Land it by pull request", "git speckit land 001-notes --land pr"),
    ],
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    feature: FeatureArg,

    /// How it reaches the base branch
    #[arg(long, value_name = "HOW", value_parser = ["local", "pr", "push"])]
    land: Option<String>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let context = super::open(&Vec::from_iter(args.land.map(|how| ("land", how))))?;
    let report = ops::run::land(context, &ui.progress(false), args.feature.get());
    show_run(ui, report)
}
