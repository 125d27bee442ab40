//! `git speckit verify`

use anyhow::Result;

use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

#[derive(clap::Args)]
pub struct Args {
    /// The commit to check [default: HEAD]
    #[arg(value_name = "REV")]
    revision: Option<String>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let report = ops::verify::verify(&super::open(&[])?, &ui.progress(false), args.revision.as_deref())?;
    ui.show(&report)
}
