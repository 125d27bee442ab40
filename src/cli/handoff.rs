//! `git speckit handoff`

use anyhow::Result;

use super::help::Help;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "Records the pull request, its head and its QA run, posts the same as a comment, and releases this \
            worktree's claim. `watch --dispatch` takes the work up when the QA run has ended.",
    examples: &[("In the pull request's worktree", "git speckit handoff -m 'Only QA is left'")],
};

#[derive(clap::Args)]
pub struct Args {
    /// The QA run to wait for [default: the newest of speckit.qaWorkflow on the pull request's head]
    #[arg(long, value_name = "ID")]
    run: Option<u64>,

    /// A note for whoever takes the work up; it is posted on the pull request
    #[arg(short, long, value_name = "NOTE", allow_hyphen_values = true)]
    message: Option<String>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    ui.show(&ops::handoff::handoff(&super::open(&[])?, &ui.progress(false), args.run, args.message.as_deref())?)
}
