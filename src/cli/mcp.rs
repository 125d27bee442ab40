//! `git speckit mcp`

use anyhow::Result;

use crate::error::Exit;
use crate::ui::Ui;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: &Ui, _: Args) -> Result<Exit> {
    let serve = || crate::mcp::serve(std::env::current_dir()?);
    // Stdout is the protocol's, with or without --json.
    Ok(serve().unwrap_or_else(|error| Ui { json: false }.fail(&error)))
}
