//! `git speckit status`

use anyhow::Result;

use super::help::Help;
use super::shared::TargetArgs;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "Lists each feature as todo, active, blocked or done, with its tasks and its next step. For one feature \
            it adds the reason, branch, worktree and cost. It uses no network.",
    examples: &[("All features", "git speckit status"), ("One, by its number", "git speckit status 1")],
};

#[derive(clap::Args, Default)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    ui.page(&ops::status::status(&super::open(&[])?, &args.target.get())?)
}
