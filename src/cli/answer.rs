//! `git speckit answer`

use std::path::PathBuf;

use anyhow::Result;

use super::dialogue::{GoOnArgs, text_from};
use super::help::Help;
use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "`status FEATURE` shows what is asked. One text answers a whole round of questions.",
    examples: &[
        ("Answer the questions", "git speckit answer 1 'All columns. Only admins.'"),
        ("Choose light research", "git speckit answer 1 light"),
        ("Record an answer, and run later", "git speckit answer 1 --file answers.md --no-run"),
    ],
};

#[derive(clap::Args)]
pub struct Args {
    /// A feature's id, or its number or name if that is unique
    feature: String,

    /// The answer to all that is asked, a choice, or the changes that the plan needs. With `-`:
    /// standard input. Without it: on a terminal, you are asked again
    #[arg(value_name = "TEXT")]
    text: Vec<String>,

    /// Read the answer from this file
    #[arg(long, short, value_name = "PATH", conflicts_with = "text")]
    file: Option<PathBuf>,

    /// Answer only if this is the decision that waits
    #[arg(long, value_name = "ID")]
    decision: Option<String>,

    #[command(flatten)]
    then: GoOnArgs,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let context = args.then.agent.context(&[])?;
    ops::sync::refresh(&context, &ui.progress(false))?;
    let ask = ops::intake::waiting(&context, Some(&args.feature))?.1;
    if args.text.is_empty() && args.file.is_none() {
        let progress = ui.progress(false);
        // Standard input is not read: whoever started us may hold the pipe open with nothing to send.
        if !progress.may_ask() {
            crate::fail!(
                BadAnswer,
                "no answer was given",
                "Give it as text, with --file, or as `-` for standard input."
            );
        }
        let recorded = ops::intake::ask_again(&context, &progress, &args.feature, args.decision.as_deref())?;
        return args.then.go_on(ui, context, recorded);
    }
    let text = text_from(ui, &context, &args.text, args.file.as_deref(), &ask.questions.join(" "))?;
    let recorded =
        ops::intake::answer(&context, Some(&args.feature), args.decision.as_deref().or(Some(&ask.decision)), &text)?;
    args.then.go_on(ui, context, recorded)
}
