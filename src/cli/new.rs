//! `git speckit new`

use std::path::PathBuf;

use anyhow::Result;

use super::dialogue::text_from;
use super::help::Help;
use super::shared::{AgentArgs, show_run};
use crate::config::Land;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "The agent assesses the idea, and you are asked only what it cannot work out. Then come the spec, \
            research if you want it, and a plan. Once you approve that, the feature is built on its own branch, \
            proven by the gates and reviewed. It stays on that branch unless you pass `--land`.\n\n\
            Without a terminal, a question ends the command with exit 3, and `answer` or `approve` goes on.",
    examples: &[
        ("Build from one sentence", "git speckit new 'Export invoices as CSV from /invoices, filtered by month'"),
        (
            "Build from a file, take every recommendation and land it",
            "git speckit new --file idea.md --yes --land local",
        ),
    ],
};

#[derive(clap::Args)]
pub struct Args {
    /// What to build. Without it: standard input, or on a terminal your editor
    #[arg(value_name = "TEXT")]
    text: Vec<String>,

    /// Read what to build from this file
    #[arg(long, short, value_name = "PATH", conflicts_with = "text")]
    file: Option<PathBuf>,

    /// Land it when it is verified: local, pr or push [default: speckit.land]
    #[arg(long, value_name = "HOW", num_args = 0..=1, default_missing_value = "")]
    land: Option<String>,

    /// Build the feature on this branch
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,

    #[command(flatten)]
    agent: AgentArgs,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    show_run(ui, start(ui, args))
}

fn start(ui: &Ui, mut args: Args) -> Result<ops::run::Report> {
    let mut context = args.agent.context(&[])?;
    if let Some(given) = args.land.take() {
        let how = args.landing(given)?;
        ops::intake::ask_to_land(&mut context, how)?;
    }
    let text = text_from(ui, &context, &args.text, args.file.as_deref(), "What should be built?")?;
    let mut request = ops::run::Request { describe: Some(text), is_idea: true, ..args.agent.request() };
    request.options.branch = args.branch;
    Ok(ops::run::run(&context, &ui.progress(true), &request))
}

impl Args {
    /// The way of landing that `given` names, if any. In `new --land "An idea"`, it is the idea instead.
    fn landing(&mut self, given: String) -> Result<Option<Land>> {
        let is_idea = self.text.is_empty() && self.file.is_none() && given.contains(|c: char| !c.is_ascii_alphabetic());
        let how = match given.parse() {
            Ok(how) => Some(how),
            Err(_) if given.is_empty() || is_idea => None,
            Err(why) => crate::fail!(
                BadSetting,
                format!("--land is `{given}`: {why}"),
                "Name one of those, or leave the word out."
            ),
        };
        self.text.extend(is_idea.then_some(given));
        Ok(how)
    }
}
