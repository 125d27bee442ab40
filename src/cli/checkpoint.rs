//! `git speckit checkpoint`

use anyhow::Result;

use super::help::Help;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "It changes no file. Each step takes one by itself before it starts.",
    examples: &[
        ("Before an experiment", "git speckit checkpoint -m 'before the new parser'"),
        ("What there is to go back to", "git speckit checkpoint --list"),
    ],
};

#[derive(clap::Args)]
pub struct Args {
    /// A label to know it by
    #[arg(short, long, value_name = "TEXT")]
    message: Option<String>,

    /// List this worktree's checkpoints, discarded attempts and backups instead
    #[arg(long, conflicts_with = "message")]
    list: bool,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let context = super::open(&[])?;
    if args.list {
        return ui.page(&ops::recover::list(&context)?);
    }
    ui.show(&ops::recover::checkpoint(&context, args.message.as_deref())?)
}
