//! `git speckit clear`

use anyhow::Result;

use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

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
