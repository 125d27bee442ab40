//! `git speckit status`

use anyhow::Result;

use super::shared::TargetArgs;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

#[derive(clap::Args, Default)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    ui.show(&ops::status::status(&super::open(&[])?, &args.target.get())?)
}
