//! `git speckit mcp`

use std::io::IsTerminal;

use anyhow::Result;

use super::help::Help;
use crate::error::Exit;
use crate::runner::{Notice, Observer};
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "An agent starts this itself, then claims a step, does it, and has the tool check and commit it. No tool \
            approves, answers, unblocks or lands.",
    examples: &[
        ("Register the server with your agent", "git speckit init --mcp"),
        ("What the agent then starts", "git speckit mcp"),
    ],
};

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
