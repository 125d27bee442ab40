//! `git speckit approve`

use anyhow::Result;

use super::help::Help;
use super::shared::FeatureArg;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "A plan, a discovered task or a change to the gates can wait for approval. Each has an id, and approving \
            one approves no other. A feature from `new` then goes on by itself.",
    examples: &[
        ("The one thing that waits", "git speckit approve 001-notes"),
        ("One of several", "git speckit approve 001-notes 5d0c41aa"),
    ],
};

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
