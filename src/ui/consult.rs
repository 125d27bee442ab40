//! A decision as a conversation on a terminal. Escape or Ctrl-C leaves it open, for `answer`.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use dialoguer::Select;
use dialoguer::console::Term;

use super::text::{Text, Tone, on_one_line};
use crate::process::interrupt::{self, read_line};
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
    Ok(decode(&std::fs::read(&file)?).split(SCISSORS).next().unwrap_or_default().trim().to_owned())
}

fn say(tone: Tone, text: &str) {
    Text::default().put(tone, text.trim_end()).end().print_aside();
}

/// The menu's rows. It erases the wrong lines around a row with more bytes than the terminal has columns, so
/// such choices are printed in full above it, and cut in it.
fn menu(labels: &[String]) -> Vec<String> {
    let room = usize::from(Term::stderr().size().1).saturating_sub("> ".len());
    if labels.iter().all(|label| label.len() <= room) {
        return labels.to_vec();
    }
    let row = |(index, label): (usize, &String)| {
        let row = format!("{}. {label}", index + 1);
        if row.len() <= room {
            return row;
        }
        say(Tone::Faint, &row);
        format!("{}…", &row[..row.floor_char_boundary(room.saturating_sub("…".len()))])
    };
    labels.iter().enumerate().map(row).collect()
}

fn pick(items: &[String], default: usize) -> Option<usize> {
    let labels: Vec<String> = items.iter().map(|item| on_one_line(item)).collect();
    let picked = Select::new().items(menu(&labels)).default(default).interact_on_opt(&Term::stderr());
    // An interrupted menu leaves the cursor hidden.
    let _ = Term::stderr().show_cursor();
    // The menu reads Ctrl-C as a key and then raises the signal, which another thread takes a moment to note.
    if picked.is_err() {
        interrupt::sleep(Duration::from_secs(2));
    }
    picked.ok().flatten().inspect(|index| say(Tone::Command, &format!("> {}", labels[*index])))
}

/// A line of text, or more from the editor. `if_empty` says what no text at all means.
fn write(question: &str, if_empty: &str, edit: Edit) -> Option<String> {
    loop {
        say(Tone::Faint, &format!("Type your answer, or e for your editor. An empty line {if_empty}."));
        Text::default().put(Tone::Command, "> ").print_aside();
        match read_line()?.trim() {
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
