//! `git speckit claim`

use anyhow::Result;

use super::help::Help;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "A claim has one holder, across processes, worktrees and, with sync on, machines. It lasts for \
            `speckit.lease` unless it is renewed. A second claim exits 4. `next --claim` picks the work for you.",
    examples: &[("A whole feature", "git speckit claim 001-notes"), ("One task", "git speckit claim 001-notes T003")],
};

#[derive(clap::Args)]
pub struct Args {
    /// A feature's id, or its number or name if that is unique
    feature: String,

    /// Claim only this task
    task: Option<String>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let report =
        ops::hold::claim(&super::open_for_work(&[])?, &ui.progress(false), &args.feature, args.task.as_deref())?;
    ui.show(&report)
}
