//! `git speckit tasks`

use anyhow::Result;

use super::help::Help;
use super::shared::TargetArgs;
use crate::error::Exit;
use crate::ops;
use crate::ops::tasks::Filter;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "A task is pending, ready, active or done. Lines that look like tasks but are not counted are named, with \
            the reason.",
    examples: &[
        ("What can start now", "git speckit tasks --ready"),
        ("How a file is read", "git speckit tasks --file specs/001-notes/tasks.md"),
    ],
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,

    /// Only the tasks that can start now
    #[arg(long)]
    ready: bool,

    /// Only the tasks that wait, with what they wait for
    #[arg(long, conflicts_with = "ready")]
    blocked: bool,

    /// Read this file, in or outside a repository
    #[arg(long, value_name = "PATH", conflicts_with_all = ["feature", "spec_name", "milestone"])]
    file: Option<std::path::PathBuf>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let filter = match (args.ready, args.blocked) {
        (true, _) => Filter::Ready,
        (_, true) => Filter::Blocked,
        _ => Filter::All,
    };
    ui.page(&match &args.file {
        Some(path) => ops::tasks::tasks_of_file(path, filter)?,
        None => ops::tasks::tasks(&super::open(&[])?, &args.target.get(), filter)?,
    })
}
