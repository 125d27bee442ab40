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

    #[command(flatten)]
    then: super::dialogue::GoOnArgs,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let context = args.then.agent.context(&[])?;
    ops::sync::refresh(&context, &ui.progress(false))?;
    let approved = ops::decisions::approve(&context, &ui.progress(false), args.feature.get(), args.id.as_deref())?;
    match ops::intake::is_from_idea(&context, &approved.feature)? {
        true => args.then.go_on(ui, context, approved),
        false => ui.show(&approved),
    }
}
