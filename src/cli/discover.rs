//! `git speckit discover`

use anyhow::Result;

use super::help::Help;
use super::shared::FeatureArg;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "The proposal waits until `approve` adds it to the task list, or `--dismiss` drops it.",
    examples: &[
        ("Propose a task", "git speckit discover 001-notes -m 'Add an index on notes.date'"),
        ("Drop a proposal", "git speckit discover 001-notes --dismiss 5d0c41aa"),
    ],
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    feature: FeatureArg,

    /// The task during which it was found [default: the one being done in this worktree]
    task: Option<String>,

    /// What there is to do, as a task would say it
    #[arg(
        short,
        long = "message",
        value_name = "TEXT",
        allow_hyphen_values = true,
        required_unless_present = "dismiss"
    )]
    message: Option<String>,

    /// Drop the discovery with this id, so that it becomes no task
    #[arg(long, value_name = "ID", conflicts_with_all = ["message", "task"])]
    dismiss: Option<String>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let (context, feature) = (super::open(&[])?, args.feature.get());
    match &args.dismiss {
        Some(id) => ui.show(&ops::discover::dismiss(&context, feature, id)?),
        None => ui.show(&ops::discover::discover(
            &context,
            feature,
            args.task.as_deref(),
            &args.message.unwrap_or_default(),
        )?),
    }
}
