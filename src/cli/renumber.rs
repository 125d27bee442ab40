//! `git speckit renumber`

use anyhow::Result;

use super::help::Help;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "Its folder moves in one commit, and its branch, progress and uncommitted work come along. The old id ends \
            in every clone. A feature that is on the base branch or has a pull request keeps its number. If \
            its folder was renamed on the base branch, it takes that name.",
    examples: &[("End a clash that `sync` has reported", "git speckit renumber 005-search")],
};

#[derive(clap::Args)]
pub struct Args {
    /// A feature's id, or its name if that is unique
    feature: String,

    /// The new number [default: the next one that is free]
    #[arg(value_parser = clap::value_parser!(u64).range(1..100_000))]
    number: Option<u64>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    ui.show(&ops::renumber::renumber(&super::open(&[])?, &ui.progress(false), &args.feature, args.number)?)
}
