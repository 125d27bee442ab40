//! `git speckit doctor`

use anyhow::Result;

use crate::error::Exit;
use crate::git::Repo;
use crate::ops::doctor::{self, Request};
use crate::ui::Ui;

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
    ui.show(&doctor::doctor(Repo::discover(&std::env::current_dir()?)?, Request { fix, offline }))
}
