//! `git speckit gc`

use anyhow::Result;

use super::help::Help;
use crate::error::Exit;
use crate::ops::gc::{self, Request};
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "Expires checkpoints, attempts, backups, transcripts and the history of claims after the periods in \
            `speckit.keep*`, and packs the rest. The only copy of a file or a commit stays, and is named. It is safe \
            beside running work, and every 25th step starts it.",
    examples: &[("See what is due", "git speckit gc --dry-run"), ("Expire and pack now", "git speckit gc")],
};

#[derive(clap::Args)]
pub struct Args {
    /// Say what would expire, and change nothing
    #[arg(long, short = 'n')]
    dry_run: bool,

    /// Also delete these, which are due and were kept as the only copy of something
    #[arg(long, value_name = "ID", num_args = 1..)]
    discard: Vec<String>,

    /// What a step starts: it prints nothing, and does not wait for another gc
    #[arg(long, hide = true, conflicts_with_all = ["dry_run", "discard"])]
    auto: bool,
}

pub fn run(ui: &Ui, Args { dry_run, discard, auto }: Args) -> Result<Exit> {
    let context = super::open_as_it_is()?;
    if auto {
        return gc::unattended(&context).map(|()| Exit::Success);
    }
    ui.show(&gc::gc(&context, &Request { dry_run, discard })?)
}
