//! `git speckit mcp`

use std::io::IsTerminal;

use anyhow::Result;

use crate::error::Exit;
use crate::runner::{Notice, Observer};
use crate::ui::Ui;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(ui: &Ui, _: Args) -> Result<Exit> {
    if std::io::stdin().is_terminal() {
        let note = "Waiting for an MCP client on stdin. `git speckit init --mcp` has your agent start this itself.";
        ui.progress(false).notice(Notice::Note(note.to_owned()));
    }
    let serve = || crate::mcp::serve(std::env::current_dir()?);
    // Stdout is the protocol's, with or without --json.
    Ok(serve().unwrap_or_else(|error| Ui { json: false }.fail(&error)))
}
