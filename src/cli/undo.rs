//! `git speckit undo`

use anyhow::Result;

use super::help::Help;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "Reverses a step, a landing, a rollback, a removal or an undo. It saves what it overwrites, so a second \
            `undo` redoes the first. To go further back, use `rollback`.",
    examples: &[
        ("Take back a landing, in the base branch's checkout", "git speckit undo"),
        ("Take back a step, in the feature's worktree", "git speckit undo -C ../app.worktrees/001-notes"),
    ],
};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(ui: &Ui, _: Args) -> Result<Exit> {
    ui.show(&ops::recover::undo(&super::open(&[])?)?)
}
