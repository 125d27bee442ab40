//! `git speckit approve`

use anyhow::Result;

use super::shared::FeatureArg;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    feature: FeatureArg,

    /// Which decision, when several wait
    id: Option<String>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    ui.show(&ops::decisions::approve(&super::open(&[])?, &ui.progress(false), args.feature.get(), args.id.as_deref())?)
}
