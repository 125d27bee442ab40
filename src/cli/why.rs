//! `git speckit why`

use anyhow::Result;

use super::help::Help;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "Follows `git blame` to the step that made the line, through rebases and squashes. An answer that is not \
            certain says so.",
    examples: &[("One line", "git speckit why src/store.rs:12"), ("A whole file", "git speckit why src/store.rs")],
};

#[derive(clap::Args)]
pub struct Args {
    /// A file, or one of its lines
    #[arg(value_name = "PATH[:LINE]")]
    place: String,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let report = ops::why::why(&super::open_for_proof()?, &std::env::current_dir()?, &args.place)?;
    ui.page(&report)
}
