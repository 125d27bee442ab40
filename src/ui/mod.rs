//! The one output layer. Results go to stdout, as text or as JSON, and everything else to stderr.

mod consult;
pub mod diagram;
mod progress;
pub mod report;
mod screen;
mod text;
mod views;

use std::io::{ErrorKind, IsTerminal, Write};

use anyhow::Result;
use serde::Serialize;

pub use progress::Progress;
pub use text::{Cell, Text, Tone};

use crate::error::{Exit, Failure};

/// The version of every JSON object that is printed.
const SCHEMA: u32 = 1;

/// A report that can be shown to a person. Its serialised form is the `--json` output.
pub trait View: Serialize {
    fn text(&self, out: &mut Text);

    /// What went wrong, in a report that also has results to show.
    fn failure(&self) -> Option<&Failure> {
        None
    }

    /// Lines that have to be the last on stdout, for other programs to read.
    fn last_lines(&self) -> Vec<String> {
        Vec::new()
    }
}

#[derive(Serialize)]
struct Versioned<'a, Body> {
    schema: u32,
    #[serde(flatten)]
    body: &'a Body,
}

/// `body` as `--json` prints it.
pub fn to_json(body: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(&Versioned { schema: SCHEMA, body })?)
}

pub struct Ui {
    pub json: bool,
}

impl Ui {
    pub fn show(&self, view: &impl View) -> Result<Exit> {
        if self.json {
            std::io::stdout().write_all((to_json(view)? + "\n").as_bytes())?;
        } else {
            let mut text = Text::default();
            view.text(&mut text);
            text.print()?;
            view.failure().inspect(|failure| report(failure));
            for line in view.last_lines() {
                writeln!(std::io::stdout(), "{}", text::on_one_line(&line))?;
            }
        }
        Ok(view.failure().map_or(Exit::Success, |failure| failure.exit))
    }

    /// Bytes for another program, such as a patch. On a terminal they are made harmless first.
    pub fn show_raw(&self, bytes: &[u8]) -> Result<Exit> {
        let mut stdout = std::io::stdout();
        if stdout.is_terminal() {
            stdout.write_all(text::harmless(&String::from_utf8_lossy(bytes)).as_bytes())?;
        } else {
            stdout.write_all(bytes)?;
        }
        Ok(Exit::Success)
    }

    pub fn warn(&self, warnings: &[String]) {
        let mut text = Text::default();
        for warning in warnings {
            text.put(Tone::Caution, "warning: ").line(warning);
        }
        text.print_aside();
    }

    pub fn fail(&self, error: &anyhow::Error) -> Exit {
        // Whoever was reading has seen enough, as with `| head`.
        if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
            return Exit::Success;
        }
        let failure = Failure::of(error);
        if self.json {
            let _ = writeln!(std::io::stdout(), "{}", serde_json::json!({ "schema": SCHEMA, "error": failure }));
        } else {
            report(&failure);
        }
        failure.exit
    }

    /// What the user writes in their editor. With `--json` nobody is asked, and that is nothing.
    pub fn compose(&self, question: &str, edit: &dyn Fn(&std::path::Path) -> Result<()>) -> Result<String> {
        if self.json { Ok(String::new()) } else { consult::compose(question, edit) }
    }

    /// Shows what a long command is doing. With `names_steps`, each step's end is a line too.
    pub fn progress(&self, names_steps: bool) -> Progress {
        Progress::new(!self.json, names_steps)
    }
}

fn report(failure: &Failure) {
    let (label, tone) = match failure.exit {
        Exit::Blocked => ("blocked", Tone::Caution),
        Exit::LimitReached | Exit::Interrupted => ("stopped", Tone::Caution),
        _ => ("error", Tone::Bad),
    };
    let mut text = Text::default();
    text.put(tone, format!("{label}: "))
        .put(Tone::Plain, &failure.message)
        .put(Tone::Faint, format!(" [{}]", failure.code))
        .end();
    text.put(Tone::Faint, "hint: ").line(&failure.hint);
    text.print_aside();
}
