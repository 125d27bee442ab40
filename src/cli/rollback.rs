//! `git speckit rollback`

use anyhow::Result;

use super::help::Help;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "Restores the branch, the index, the files and the feature's progress. Ignored files are left alone. What \
            it overwrites is saved first, so `undo` brings that back.",
    examples: &[
        ("To the latest checkpoint", "git speckit rollback"),
        ("To one that `checkpoint --list` shows", "git speckit rollback 4be1c0d27a"),
    ],
};

#[derive(clap::Args)]
pub struct Args {
    /// The checkpoint, attempt or backup [default: this worktree's latest checkpoint]
    id: Option<String>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    ui.show(&ops::recover::rollback(&super::open(&[])?, args.id.as_deref())?)
}
