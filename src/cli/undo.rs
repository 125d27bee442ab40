//! `git speckit undo`

use anyhow::Result;

use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(ui: &Ui, _: Args) -> Result<Exit> {
    ui.show(&ops::recover::undo(&super::open(&[])?)?)
}
