//! `git speckit next`

use anyhow::Result;

use super::help::Help;
use super::shared::{PolicyArgs, TargetArgs};
use crate::error::Exit;
use crate::ops;
use crate::runner::Options;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "Decides from the feature's files and records, and calls no agent. With `--claim` it also begins the \
            step, so that an agent can do it by itself and end it with `done`.",
    examples: &[
        ("What comes next, and why", "git speckit next"),
        ("What the agent would be told", "git speckit next 001-notes --prompt"),
        ("Take work, as an agent that drives itself", "git speckit next --claim --json"),
    ],
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,

    /// Claim the step and begin it, for an agent that drives itself and ends it with `done`
    #[arg(long)]
    claim: bool,

    /// Print what the agent would be told
    #[arg(long)]
    prompt: bool,

    #[command(flatten)]
    policy: PolicyArgs,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let open = if args.claim { super::open_for_work } else { super::open };
    let (context, target) = (open(&args.policy.flags())?, args.target.get());
    if args.claim {
        let options = Options { allow_red: args.policy.allow_red, ..Options::default() };
        let report = ops::hold::next_claim(&context, &ui.progress(false), &target, options)?;
        return ui.show(&report);
    }
    let report = ops::next::next(&context, &target, args.prompt)?;
    match &report.prompt {
        Some(prompt) if !ui.json => ui.show_raw(prompt.as_bytes()),
        _ => ui.show(&report),
    }
}
