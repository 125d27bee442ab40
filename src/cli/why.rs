//! `git speckit why`

use anyhow::Result;

use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

#[derive(clap::Args)]
pub struct Args {
    /// A file, or one of its lines
    #[arg(value_name = "PATH[:LINE]")]
    place: String,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let report = ops::why::why(&super::open_for_proof()?, &std::env::current_dir()?, &args.place)?;
    ui.show(&report)
}
