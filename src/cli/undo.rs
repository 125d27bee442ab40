//! `git speckit undo`

use anyhow::Result;

use super::help::Help;
use super::shared::FeatureArg;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "Reverses a step, a landing, a rollback, a removal or an undo. It saves what it overwrites, so a second \
            `undo` redoes the first. To go further back, use `rollback`.\n\n\
            With a feature it works from any worktree, and takes back that feature's last step or its landing. \
            Without one it takes back what the tool last did in this worktree.",
    examples: &[
        ("Take back a feature's last step", "git speckit undo 001-notes"),
        ("Take back a landing, in the base branch's checkout", "git speckit undo"),
    ],
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    feature: FeatureArg,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let context = super::open(&[])?;
    ui.show(&match args.feature.get() {
        Some(feature) => ops::recover::undo_feature(&context, feature)?,
        None => ops::recover::undo(&context)?,
    })
}
