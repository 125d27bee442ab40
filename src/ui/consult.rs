//! A decision as a conversation on a terminal. Escape or Ctrl-C leaves it open, for `answer`.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use dialoguer::Select;
use dialoguer::console::Term;
use dialoguer::theme::Theme;

use super::text::{Text, Tone, broken, fitted, on_one_line};
use super::typing;
use crate::process::interrupt;
use crate::runner::intake::{Consultation, Response};
use crate::spec::text::decode;
use crate::store::intake::Offer;
use crate::workflow::Wait;
use crate::workflow::intake::Reply;

type Edit<'a> = &'a dyn Fn(&Path) -> Result<()>;

const SCISSORS: &str = "<!-- Write above this line. What is below it is left out. -->";

/// What the user writes in their editor, with `question` shown below it.
pub fn compose(question: &str, edit: Edit) -> Result<String> {
    let file = tempfile::Builder::new()
        .prefix("speckit-")
        .suffix(".md")
        .tempfile()
        .context("cannot create a temporary file")?;
    std::fs::write(&file, format!("\n\n{SCISSORS}\n{}\n", on_one_line(question)))?;
    edit(file.path())?;
    // What is pasted from a terminal brings its colour codes.
    let written = anstream::adapter::strip_str(&decode(&std::fs::read(&file)?)).to_string();
    Ok(written.split(SCISSORS).next().unwrap_or_default().trim().to_owned())
}

fn say(tone: Tone, text: &str) {
    Text::default().put(tone, text.trim_end()).end().print_aside();
}

/// Draws a menu's rows. The menu itself gets only their numbers: it measures in bytes, and would erase the wrong
/// lines around a row with more of those than the terminal has columns.
struct Rows(Vec<Vec<String>>);

impl Rows {
    /// A long choice goes on in further lines, unless the menu would then be taller than the terminal.
    fn of(labels: &[String]) -> Rows {
        let (height, width) = Term::stderr().size();
        let room = usize::from(width).saturating_sub("    ".len() + 1).max(2);
        let whole: Vec<Vec<String>> = labels.iter().map(|label| broken(label, room)).collect();
        match whole.iter().map(Vec::len).sum::<usize>() < usize::from(height) {
            true => Rows(whole),
            false => Rows(labels.iter().map(|label| vec![fitted(label, room).into_owned()]).collect()),
        }
    }
}

impl Theme for Rows {
    fn format_select_prompt_item(&self, out: &mut dyn fmt::Write, number: &str, is_active: bool) -> fmt::Result {
        let lines = number.parse().ok().and_then(|index: usize| self.0.get(index)).ok_or(fmt::Error)?;
        write!(out, "{} {}", if is_active { ">" } else { " " }, lines.join("\n    "))
    }
}

/// What was read from the keyboard. Ctrl-C is read as a key and then raised, which another thread takes a moment to note.
fn unless_interrupted<T, E>(read: Result<Option<T>, E>) -> Option<T> {
    read.inspect_err(|_| _ = interrupt::sleep(Duration::from_secs(2))).ok().flatten()
}

fn pick(items: &[String], default: usize) -> Option<usize> {
    let labels: Vec<String> = items.iter().map(|item| on_one_line(item)).collect();
    let rows = Rows::of(&labels);
    let picked = Select::with_theme(&rows).items(0..labels.len()).default(default).interact_on_opt(&Term::stderr());
    // An interrupted menu leaves the cursor hidden.
    let _ = Term::stderr().show_cursor();
    unless_interrupted(picked).inspect(|index| say(Tone::Command, &format!("> {}", labels[*index])))
}

/// A line of text, or more from the editor. `if_empty` says what no text at all means.
fn write(question: &str, if_empty: &str, edit: Edit) -> Option<String> {
    loop {
        say(Tone::Faint, &format!("Type your answer, or e for your editor. An empty line {if_empty}."));
        match unless_interrupted(typing::read_line())?.trim() {
            "e" => match compose(question, edit) {
                Ok(text) => return Some(text),
                Err(error) => say(Tone::Caution, &format!("{error:#}")),
            },
            line => return Some(line.to_owned()),
        }
    }
}

/// The offer's choices with the recommended one marked, and where that is.
fn labelled(offer: &Offer) -> (Vec<String>, usize) {
    let mut labels = offer.choices.clone();
    let recommended = labels.iter().position(|choice| Some(choice) == offer.recommended.as_ref());
    recommended.inspect(|index| labels[*index].push_str(" (recommended)"));
    (labels, recommended.unwrap_or(0))
}

fn answer(question: &str, offer: &Offer, edit: Edit) -> Option<String> {
    if !offer.choices.is_empty() {
        let (mut labels, default) = labelled(offer);
        labels.push("Something else".to_owned());
        if let Some(choice) = offer.choices.get(pick(&labels, default)?) {
            return Some(choice.clone());
        }
    }
    let if_empty =
        offer.recommended.as_ref().map_or("leaves it to the agent".to_owned(), |answer| format!("means: {answer}"));
    write(question, &if_empty, edit)
}

fn approval(Consultation { plan, edit, .. }: &Consultation) -> Option<Response> {
    let mut items = vec!["Approve".to_owned(), "Ask for changes".to_owned()];
    items.extend(plan.as_ref().map(|_| "Edit the plan".to_owned()));
    items.push("Decide later".to_owned());
    match (pick(&items, 0)?, plan) {
        (0, _) => Some(Response::Reply(Reply::Approve)),
        (1, _) => match write("What should change in the plan?", "goes back", edit)? {
            text if text.is_empty() => Some(Response::Edited),
            text => Some(Response::Reply(Reply::Text(text))),
        },
        (2, Some(plan)) => {
            edit(plan).unwrap_or_else(|error| say(Tone::Caution, &format!("{error:#}")));
            Some(Response::Edited)
        }
        _ => None,
    }
}

pub(super) fn converse(consultation: &Consultation) -> Option<Response> {
    let (ask, edit) = (consultation.ask, consultation.edit);
    ask.background.iter().for_each(|background| say(Tone::Plain, &format!("\n{background}")));
    let mut answers = Vec::new();
    for (index, (question, offer)) in ask.questions.iter().zip(&ask.offers).enumerate() {
        let number =
            if ask.questions.len() > 1 { format!("({}/{}) ", index + 1, ask.questions.len()) } else { String::new() };
        say(Tone::Strong, &format!("\n{number}{question}"));
        answers.push(match ask.wait {
            Wait::Approval => return approval(consultation),
            Wait::Detail => write(question, "goes on with what you gave", edit)?,
            Wait::Unblock => write(question, "gives none", edit)?,
            Wait::Route | Wait::Approach => {
                let (labels, default) = labelled(offer);
                let index = pick(&labels, default)?;
                match ask.wait == Wait::Approach && index + 1 == labels.len() {
                    true => format!("custom {}", write("How should it be built?", "leaves it to the agent", edit)?),
                    false => offer.choices[index].clone(),
                }
            }
            _ => answer(question, offer, edit)?,
        });
    }
    Some(Response::Reply(Reply::Each(answers)))
}
