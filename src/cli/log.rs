//! `git speckit log`

use anyhow::Result;

use super::help::Help;
use super::shared::FeatureArg;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "Lists the recorded events, oldest first. With `--json`, each is an object on a line of its own.",
    examples: &[
        ("Everything so far", "git speckit log"),
        ("Follow a run from another terminal", "git speckit log 001-notes --follow"),
    ],
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    feature: FeatureArg,

    /// Go on showing new events, and what running agents do
    #[arg(long, short)]
    follow: bool,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let mut lines = Vec::new();
    ops::log::log(&super::open(&[])?, args.feature.get(), args.follow, &mut |line| {
        if args.follow || ui.json {
            return ui.show(&line).map(drop);
        }
        lines.push(line);
        Ok(())
    })?;
    if args.follow || ui.json { Ok(Exit::Success) } else { ui.page(&lines) }
}
