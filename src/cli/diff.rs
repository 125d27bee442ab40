//! `git speckit diff`

use anyhow::Result;

use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

#[derive(clap::Args)]
pub struct Args {
    /// The checkpoint [default: this worktree's latest]
    id: Option<String>,

    /// Show only which files changed, and by how much
    #[arg(long)]
    stat: bool,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let diff = ops::recover::diff(&super::open(&[])?, args.id.as_deref(), args.stat)?;
    if ui.json { ui.show(&diff) } else { ui.show_raw(&diff.raw) }
}
