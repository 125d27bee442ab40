//! `git speckit rollback`

use anyhow::Result;

use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

#[derive(clap::Args)]
pub struct Args {
    /// The checkpoint, attempt or backup [default: this worktree's latest checkpoint]
    id: Option<String>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    ui.show(&ops::recover::rollback(&super::open(&[])?, args.id.as_deref())?)
}
