//! The one output layer. Results go to stdout, as text or as JSON, and everything else to stderr.

mod consult;
pub mod diagram;
mod pager;
mod pasting;
mod progress;
pub mod report;
pub mod schemas;
mod screen;
mod text;
mod typing;
mod views;
mod waiting;
mod wrap;

use std::io::{ErrorKind, IsTerminal, Write};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

pub use pasting::note_folder;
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
    fn last_lines(&self) -> Vec<Cell> {
        Vec::new()
    }

    /// The end of the text, where it says what the last lines say again. A terminal shows only those.
    fn closing(&self, _: &mut Text) {}
}

#[derive(Serialize, JsonSchema)]
struct Failed {
    error: Failure,
}

#[derive(Serialize, JsonSchema)]
struct Versioned<'a, Body> {
    #[schemars(extend("const" = SCHEMA))]
    schema: u32,
    #[serde(flatten)]
    body: &'a Body,
}

/// `body` as `--json` prints it.
pub fn to_json(body: &impl Serialize) -> Result<String> {
    Ok(crate::inert::json(serde_json::to_string(&Versioned { schema: SCHEMA, body })?))
}

pub struct Ui {
    pub json: bool,
}

impl Ui {
    pub fn show(&self, view: &impl View) -> Result<Exit> {
        self.present(view, Text::print)
    }

    /// Like [`Ui::show`], through the pager if the text is taller than the terminal.
    pub fn page(&self, view: &impl View) -> Result<Exit> {
        self.present(view, |text| pager::page(&text.for_stdout()?))
    }

    fn present(&self, view: &impl View, print: fn(&Text) -> std::io::Result<()>) -> Result<Exit> {
        let exit = view.failure().map_or(Exit::Success, |failure| failure.exit);
        if self.json {
            print_json(view)?;
            return Ok(exit);
        }
        let (mut text, mut ending, last_lines) = (Text::default(), Text::default(), view.last_lines());
        view.text(&mut text);
        if !last_lines.is_empty() && std::io::stdout().is_terminal() && std::io::stderr().is_terminal() {
            // The last lines have the hint, and the message's first line.
            view.failure().filter(|failure| failure.message.contains('\n')).inspect(|it| describe(it, &mut text));
            print(text.gap())?;
        } else {
            view.closing(&mut text);
            print(&text)?;
            view.failure().inspect(|failure| report(failure));
        }
        for (tone, line) in last_lines {
            // Programs read these from a pipe, even where colours are forced.
            ending
                .put(if std::io::stdout().is_terminal() { tone } else { Tone::Plain }, text::on_one_line(&line))
                .end();
        }
        ending.print()?;
        Ok(exit)
    }

    /// Bytes for another program, such as a patch. For a person they are made harmless, and paged.
    pub fn show_raw(&self, bytes: &[u8]) -> Result<Exit> {
        match std::io::stdout().is_terminal() || text::is_paged_by_git() {
            true => pager::page(text::harmless(&String::from_utf8_lossy(bytes)).as_bytes())?,
            false => pager::page(bytes)?,
        }
        Ok(Exit::Success)
    }

    /// Until the result is dropped, a terminal that has been silent for a while shows that `command` is at work.
    pub fn waiting(&self, command: &'static str) -> waiting::Waiting {
        waiting::begin(command)
    }

    pub fn warn(&self, warnings: &[String]) {
        let mut text = Text::default();
        for warning in warnings {
            text.warning(warning);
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
            let _ = print_json(&Failed { error: failure.clone() });
        } else {
            report(&failure);
        }
        failure.exit
    }

    /// What the user writes in their editor. With `--json` nobody is asked, and that is nothing.
    pub fn compose(&self, question: &str, edit: &dyn Fn(&std::path::Path) -> Result<()>) -> Result<String> {
        waiting::pause();
        if self.json { Ok(String::new()) } else { consult::compose(question, edit) }
    }

    /// Shows what a long command is doing. With `names_steps`, each step's end is a line too.
    pub fn progress(&self, names_steps: bool) -> Progress {
        waiting::resume();
        Progress::new(!self.json, names_steps)
    }
}

/// Help, the version, or why the arguments were refused.
pub fn print_usage(error: &clap::Error) {
    if !error.use_stderr() {
        return drop(error.print());
    }
    // git takes `git speckit --help` for itself, and the man page may not be installed yet.
    let text = error.render().ansi().to_string();
    let (message, advice) = text.split_at(text.rfind("For more information").unwrap_or(text.len()));
    let _ = write!(anstream::stderr(), "{message}{}", advice.replace("--help", "-h"));
}

fn print_json(body: &impl Serialize) -> Result<()> {
    waiting::pause();
    Ok(std::io::stdout().write_all((to_json(body)? + "\n").as_bytes())?)
}

fn report(failure: &Failure) {
    let mut text = Text::default();
    describe(failure, &mut text);
    for line in failure.hint.lines() {
        text.put(Tone::Faint, "hint: ").hint(Tone::Plain, line);
    }
    text.print_aside();
}

fn describe(failure: &Failure, text: &mut Text) {
    let (label, tone) = match failure.exit {
        Exit::Blocked => ("blocked", Tone::Caution),
        Exit::LimitReached | Exit::Interrupted => ("stopped", Tone::Caution),
        _ => ("error", Tone::Bad),
    };
    text.put(tone, format!("{label}: "))
        .put(Tone::Plain, &failure.message)
        .put(Tone::Faint, format!(" [{}]", failure.code))
        .end();
}
