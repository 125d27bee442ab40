//! `git speckit verify`

use anyhow::Result;

use super::help::Help;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "The result is noted on the commit's tree, so it survives an amend, a rebase or a squash that leaves the \
            files the same. The pre-push hook and `--check` read that note.",
    examples: &[
        ("Prove your own commit", "git speckit verify"),
        ("Require proof, as in CI", "git speckit verify --check"),
    ],
};

#[derive(clap::Args)]
pub struct Args {
    /// The commit to check [default: HEAD]
    #[arg(value_name = "REV")]
    revision: Option<String>,

    /// Run nothing: succeed only if every gate is recorded as passed on exactly these files
    #[arg(long)]
    check: bool,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let (context, revision) = (super::open_for_proof()?, args.revision.as_deref());
    if args.check {
        return ui.show(&ops::proof::check(&context, revision)?);
    }
    let report = ops::verify::verify(&context, &ui.progress(false), revision)?;
    ui.show(&report)
}
