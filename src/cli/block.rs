//! `git speckit block`

use anyhow::Result;

use super::help::Help;
use super::shared::FeatureArg;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "Blocked work is never handed out. A blocked task holds up only the tasks that depend on it.",
    examples: &[
        ("A feature", "git speckit block 001-notes -m 'Waits for the API key'"),
        ("One task", "git speckit block 001-notes T003 -m 'Which port?'"),
    ],
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    feature: FeatureArg,

    /// Block only this task
    task: Option<String>,

    /// Why the work has stopped
    #[arg(short, long = "message", value_name = "REASON", allow_hyphen_values = true)]
    message: String,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let (context, progress) = (super::open(&[])?, ui.progress(false));
    ui.show(&ops::decisions::block(&context, &progress, args.feature.get(), args.task.as_deref(), &args.message)?)
}
