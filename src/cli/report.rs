//! `git speckit report`

use std::path::PathBuf;

use anyhow::Result;

use super::help::Help;
use super::shared::TargetArgs;
use crate::error::Exit;
use crate::ops;
use crate::ui::{Ui, report};

pub const HELP: Help = Help {
    about: "Reads the recorded events and the features' files, and runs nothing.",
    examples: &[
        ("All features", "git speckit report"),
        ("One, for a pull request", "git speckit report 001-notes --markdown"),
        ("A page with the task graph and a timeline", "git speckit report --html report.html"),
    ],
};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Markdown,
    Json,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,

    /// How to print the report
    #[arg(long, value_enum, default_value = "text", conflicts_with = "json")]
    format: Format,

    /// The same as --format markdown
    #[arg(long, conflicts_with_all = ["format", "json"])]
    markdown: bool,

    /// Also write one self-contained page, with the task graph, a timeline and the cost of each step
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let ui = Ui { json: ui.json || args.format == Format::Json };
    let show = || {
        let mut report = ops::report::report(&super::open(&[])?, &args.target.get())?;
        report.html = args.html.as_deref().map(|path| report::write_page(&report, path)).transpose()?;
        match args.markdown || args.format == Format::Markdown {
            true => ui.page(&report::Markdown(&report)),
            false => ui.page(&report),
        }
    };
    Ok(show().unwrap_or_else(|error| ui.fail(&error)))
}
