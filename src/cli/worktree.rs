//! `git speckit worktree`

use std::path::PathBuf;

use anyhow::Result;

use super::help::Help;
use crate::error::Exit;
use crate::ops::{watch, worktree};
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "Runs make their own worktrees, under `../<repo>.worktrees/`. A backup holds the branch, the index, \
            changes, untracked files and small ignored files such as `.env`.",
    examples: &[
        ("See them all", "git speckit worktree list"),
        ("Work on a feature by hand", "git speckit worktree add 001-notes"),
        ("Save its worktree and remove it", "git speckit worktree remove 001-notes"),
        ("List the backups", "git speckit worktree restore"),
        ("Bring one back", "git speckit worktree restore 001-notes"),
    ],
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show every worktree, as `watch --all` does
    List,
    /// Give a feature its branch and a worktree that is ready to work in
    Add {
        /// A feature's id, or its number or name if that is unique
        feature: String,

        /// Build the feature on this branch
        #[arg(long, value_name = "NAME")]
        branch: Option<String>,
    },
    /// Save a worktree in a ref, then remove it; its branch stays
    Remove {
        /// The worktree's path, folder name, branch or feature
        path: PathBuf,

        /// Delete the ignored and untracked files that are too large to save
        #[arg(long)]
        discard_large: bool,
    },
    /// Bring a removed worktree back, or list the backups
    Restore {
        /// The backup's name, or its feature
        name: Option<String>,
    },
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let context = super::open(&[])?;
    match args.command {
        Command::List => {
            let request = watch::Request { stale: None, all: true, fix: false, dispatch: false };
            ui.show(&watch::watch(&context, &ui.progress(false), &request)?)
        }
        Command::Add { feature, branch } => ui.show(&worktree::add(&context, &ui.progress(false), &feature, branch)?),
        Command::Remove { path, discard_large } => ui.show(&worktree::remove(&context, &path, discard_large)?),
        Command::Restore { name: Some(name) } => ui.show(&worktree::restore(&context, &name)?),
        Command::Restore { name: None } => ui.show(&worktree::backups(&context)?),
    }
}
