//! `git speckit clear`

use anyhow::Result;

use super::help::Help;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "It asks first if there is work that has not landed, and `undo` brings everything back. The base branch \
            and the remote's branches stay as they are.",
    examples: &[("Give up on a feature", "git speckit clear 001-notes")],
};

#[derive(clap::Args)]
pub struct Args {
    /// A feature's id, or its number or name if that is unique
    feature: String,

    /// Do not ask about work that has not landed
    #[arg(long, short)]
    yes: bool,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    ui.show(&ops::clear::clear(&super::open(&[])?, &ui.progress(false), &args.feature, args.yes)?)
}
