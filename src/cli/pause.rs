//! `git speckit pause`

use anyhow::Result;

use super::help::Help;
use super::shared::FeatureArg;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "The step that is under way finishes and is recorded. `run` goes on from there.",
    examples: &[("From another terminal", "git speckit pause 001-notes")],
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    feature: FeatureArg,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    ui.show(&ops::decisions::pause(&super::open(&[])?, args.feature.get())?)
}
