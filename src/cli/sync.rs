//! `git speckit sync`

use anyhow::Result;

use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

#[derive(clap::Args)]
pub struct Args {
    /// The remote to share through [default: speckit.remote, else origin]
    remote: Option<String>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let report = ops::sync::sync(&super::open_for_work(&[])?, &ui.progress(false), args.remote.as_deref())?;
    ui.show(&report)
}
