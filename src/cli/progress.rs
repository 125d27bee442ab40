//! `git speckit progress`

use anyhow::Result;

use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

#[derive(clap::Args)]
pub struct Args {
    /// How the work stands, in a line
    #[arg(short, long, value_name = "NOTE", allow_hyphen_values = true)]
    message: String,

    /// The claim, if this worktree holds several
    #[arg(long, value_name = "ID")]
    claim: Option<String>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    ui.show(&ops::progress::progress(&super::open(&[])?, args.claim.as_deref(), &args.message)?)
}
