//! `git speckit release`

use anyhow::Result;

use super::help::Help;
use super::shared::FeatureArg;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "The files stay in the worktree, and the ticks that were not proven are withdrawn.",
    examples: &[
        ("This worktree's claim", "git speckit release"),
        ("The claim of a clone that is gone", "git speckit release 001-notes --force"),
    ],
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    feature: FeatureArg,

    /// The task that was claimed
    task: Option<String>,

    /// This claim, in whichever worktree, and only if it is still held
    #[arg(long, value_name = "ID")]
    claim: Option<String>,

    /// End another clone's claim before its lease is over. What it has not synced becomes void
    #[arg(long, conflicts_with = "claim")]
    force: bool,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let (context, progress) = (super::open(&[])?, ui.progress(false));
    if args.force {
        return ui.show(&ops::hold::release_by_force(&context, &progress, args.feature.get(), args.task.as_deref())?);
    }
    ui.show(&ops::hold::release(&context, &progress, args.claim.as_deref(), args.feature.get(), args.task.as_deref())?)
}
