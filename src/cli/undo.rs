//! `git speckit undo`

use anyhow::Result;

use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(ui: &Ui, _: Args) -> Result<Exit> {
    let context = super::open(&[])?;
    match ops::clear::undo(&context)? {
        Some(brought_back) => ui.show(&brought_back),
        None => ui.show(&ops::recover::undo(&context)?),
    }
}
