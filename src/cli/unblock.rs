//! `git speckit unblock`

use anyhow::Result;

use super::help::Help;
use super::shared::FeatureArg;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "It also gives a feature that has used up its retries new ones.",
    examples: &[
        ("A feature", "git speckit unblock 001-notes"),
        ("One task, with the answer to its question", "git speckit unblock 001-notes T003 -m 'Use port 8080'"),
    ],
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    feature: FeatureArg,

    /// Unblock only this task
    task: Option<String>,

    /// An answer to what blocked it, for the agent that goes on
    #[arg(short, long = "message", value_name = "ANSWER", allow_hyphen_values = true)]
    message: Option<String>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    ui.show(&ops::decisions::unblock(
        &super::open(&[])?,
        args.feature.get(),
        args.task.as_deref(),
        args.message.as_deref(),
    )?)
}
