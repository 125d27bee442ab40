//! `git speckit demo`

use anyhow::Result;

use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

#[derive(clap::Args)]
pub struct Args {
    /// A new or empty folder for the repository [default: a temporary one]
    #[arg(value_name = "DIR")]
    folder: Option<std::path::PathBuf>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let report = ops::demo::demo(&ui.progress(true), args.folder.as_deref())?;
    ui.show(&report)
}
