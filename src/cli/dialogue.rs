//! What `new`, `answer` and `approve` have in common: text from the user, and going on after a reply.

use std::io::{IsTerminal, Read};
use std::path::Path;

use anyhow::Result;

use super::shared::AgentArgs;
use crate::catalog::Context;
use crate::error::{Code, Exit, Failure};
use crate::files::read_within_limit;
use crate::ops::{self, Acknowledgement};
use crate::spec::text::decode;
use crate::ui::Ui;

fn read(name: &str, source: std::io::Result<impl Read>) -> Result<String> {
    let source = source.map_err(|cause| {
        Failure::new(Code::UnreadableFile, format!("cannot read {name}: {cause}"), "Check the path after --file.")
    })?;
    let bytes = read_within_limit(name, source, 0)?;
    let text = decode(&bytes);
    if let Some(at) = text.find(['\0', '\u{fffd}']) {
        let line = text[..at].matches('\n').count() + 1;
        crate::fail!(
            BadEncoding,
            format!("{name}:{line} is not UTF-8 text"),
            "Save it as plain text or Markdown, in UTF-8."
        );
    }
    Ok(text.into_owned())
}

/// The words, else the file, else what is piped in, else what the user writes in their editor.
pub fn text_from(ui: &Ui, context: &Context, words: &[String], file: Option<&Path>, question: &str) -> Result<String> {
    let text = match file.filter(|file| *file != Path::new("-")) {
        Some(file) => read(&file.display().to_string(), std::fs::File::open(file))?,
        None if !words.is_empty() && words != ["-"] => words.join(" "),
        None if !std::io::stdin().is_terminal() => read("standard input", Ok(std::io::stdin()))?,
        None => ui.compose(question, &|file| context.repo.edit(file))?,
    };
    // What is pasted from a terminal brings its colour codes.
    Ok(anstream::adapter::strip_str(&text).to_string().replace("\r\n", "\n").replace('\r', "\n"))
}

#[derive(clap::Args)]
pub struct GoOnArgs {
    /// Only record it, and leave the work to a later run
    #[arg(long)]
    pub no_run: bool,

    #[command(flatten)]
    pub agent: AgentArgs,
}

impl GoOnArgs {
    /// Runs the feature on from the reply that is recorded.
    pub fn go_on(&self, ui: &Ui, context: Context, recorded: Acknowledgement) -> Result<Exit> {
        if self.no_run {
            return ui.show(&recorded);
        }
        let report = ops::run::go_on(context, &ui.progress(true), recorded, self.agent.request())?;
        ui.show(&report)
    }
}
