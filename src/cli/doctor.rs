//! `git speckit doctor`

use anyhow::Result;

use super::help::Help;
use crate::error::Exit;
use crate::git::Repo;
use crate::ops::doctor::{self, Request};
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "Looks for whatever would stop or mislead a run, and gives the remedy under each finding. It exits 1 only \
            if work cannot go on. It runs no command that the repository configures.",
    examples: &[
        ("Check everything", "git speckit doctor"),
        ("Free dead claims, rebuild notes and remove abandoned locks", "git speckit doctor --fix"),
    ],
};

#[derive(clap::Args)]
pub struct Args {
    /// Put right what can be without losing anything
    #[arg(long)]
    fix: bool,

    /// Ask neither the remote nor the forge
    #[arg(long)]
    offline: bool,
}

pub fn run(ui: &Ui, Args { fix, offline }: Args) -> Result<Exit> {
    ui.show(&doctor::doctor(
        Repo::discover(&std::env::current_dir()?)?,
        Request { fix, offline, pages: super::man::pages },
    ))
}
