//! `git speckit checkpoint`

use anyhow::Result;

use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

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
        return ui.show(&ops::recover::list(&context)?);
    }
    ui.show(&ops::recover::checkpoint(&context, args.message.as_deref())?)
}
