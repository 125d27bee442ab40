//! `git speckit sync`

use anyhow::Result;

use super::help::Help;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "Does one fetch and one push. The first that succeeds turns `speckit.sync` on, and from then on every \
            command that records something publishes it. Checkpoints, backups and transcripts never leave this \
            clone.",
    examples: &[
        ("Once in each clone, and after working offline", "git speckit sync"),
        ("Through another remote", "git speckit sync upstream"),
    ],
};

#[derive(clap::Args)]
pub struct Args {
    /// The remote to share through [default: speckit.remote, else origin]
    remote: Option<String>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let context = super::open_for_work(&[])?;
    super::opening::expect_new_settings();
    let report = ops::sync::sync(&context, &ui.progress(false), args.remote.as_deref())?;
    ui.show(&report)
}
