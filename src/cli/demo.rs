//! `git speckit demo`

use anyhow::Result;

use super::help::Help;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "No model is called, and nothing outside the scratch repository changes. The agent crashes once and fails \
            a gate once, so that you see both caught.",
    examples: &[
        ("In a temporary folder", "git speckit demo"),
        ("In one to look around in", "git speckit demo greeter"),
    ],
};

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
