//! `git speckit graph`

use anyhow::Result;

use super::help::Help;
use super::shared::TargetArgs;
use crate::error::Exit;
use crate::ops;
use crate::ui::{Ui, diagram};

pub const HELP: Help = Help {
    about: "Shows how `run --jobs` would divide the work, and how much faster than one agent that can be.",
    examples: &[
        ("The plan for one feature", "git speckit graph 001-notes"),
        ("As a diagram", "git speckit graph 001-notes --format mermaid"),
    ],
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,

    /// Every feature that `run --all` takes, each as an epic
    #[arg(long, conflicts_with_all = ["feature", "spec_name", "milestone"])]
    all: bool,

    /// How to show it
    #[arg(long, value_parser = ["text", "json", "mermaid", "dot"], default_value = "text")]
    format: String,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let context = super::open(&[])?;
    let report =
        if args.all { ops::graph::graph_of_all(&context)? } else { ops::graph::graph(&context, &args.target.get())? };
    match args.format.as_str() {
        "mermaid" if !ui.json => ui.show_raw(diagram::mermaid(&report).as_bytes()),
        "dot" if !ui.json => ui.show_raw(diagram::dot(&report).as_bytes()),
        "json" => Ui { json: true }.show(&report),
        _ => ui.page(&report),
    }
}
