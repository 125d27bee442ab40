//! `git speckit complete`

use anyhow::Result;

use super::help::Help;
use super::shared::{FeatureArg, show_run};
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;
use crate::workflow::steps::WRAP_UP;

pub const HELP: Help = Help {
    about: "Runs four more steps on a feature whose tasks are done: accept, docs, release and retro. It goes on \
            where it last stopped and publishes nothing. `land` merges the results.",
    examples: &[
        ("All four", "git speckit complete 001-notes"),
        ("Without the retrospective", "git speckit complete 001-notes --skip-retro"),
    ],
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    feature: FeatureArg,

    /// Do not judge the acceptance criteria
    #[arg(long)]
    skip_accept: bool,

    /// Do not update the documentation
    #[arg(long)]
    skip_docs: bool,

    /// Do not write release notes
    #[arg(long)]
    skip_release: bool,

    /// Do not write a retrospective
    #[arg(long)]
    skip_retro: bool,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let flags = WRAP_UP.into_iter().zip([args.skip_accept, args.skip_docs, args.skip_release, args.skip_retro]);
    let skipped: Vec<_> = flags.filter_map(|(step, is_skipped)| is_skipped.then_some(step)).collect();
    let report = ops::run::complete(super::open(&[])?, &ui.progress(true), args.feature.get(), &skipped);
    show_run(ui, report)
}
