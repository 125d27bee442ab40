//! `git speckit diff`

use anyhow::Result;

use super::help::Help;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "Untracked files are included.",
    examples: &[
        ("Since the latest checkpoint", "git speckit diff"),
        ("Which files, since an earlier one", "git speckit diff 4be1c0d27a --stat"),
    ],
};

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
