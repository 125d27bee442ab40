//! `git speckit progress`

use anyhow::Result;

use super::help::Help;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "The note appears in `log` and in the report.",
    examples: &[("In the claim's worktree", "git speckit progress -m 'The store works; listing is next'")],
};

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
