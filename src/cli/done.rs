//! `git speckit done`

use anyhow::Result;

use super::help::Help;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "Ends a step that `next --claim` began: checks the ticks, runs the gates, commits, records and releases \
            the claim. If it refuses, it exits 3, says what to fix and keeps the claim.",
    examples: &[
        ("In the claim's worktree", "git speckit done"),
        ("For a task that needed no change", "git speckit done --reply '{\"no_change\": \"the index exists\"}'"),
    ],
};

#[derive(clap::Args)]
pub struct Args {
    /// Only if this claim is still held
    #[arg(long, value_name = "ID")]
    claim: Option<String>,

    /// What the agent would reply, such as '{"no_change": "why"}'
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true, allow_hyphen_values = true)]
    reply: String,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let report = ops::hold::done(&super::open(&[])?, &ui.progress(false), args.claim.as_deref(), &args.reply)?;
    ui.show(&report)
}
