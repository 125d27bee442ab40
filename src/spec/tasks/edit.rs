//! Changes the state of tasks and not one other byte, in the file's own encoding.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::Result;

use super::mark::{self, Field, Kind, Mark};
use super::{TaskFile, parse};
use crate::fail;
use crate::spec::docs::saved::{Splice, spliced};
use crate::spec::text::{self, Line};

/// Ticks or unticks the tasks with these keys.
pub fn set_done(bytes: &[u8], keys: &[String], done: bool) -> Result<Vec<u8>> {
    let file = parse(bytes);
    let tasks = indices(&file, keys)?.into_iter().map(|index| &file.tasks[index]).filter(|task| task.done != done);
    let marks = tasks.flat_map(|task| &task.marks).filter(|mark| mark.is_set != done);
    let tick = tick_in_use(&file);
    let splices = marks.map(|mark| match (mark.kind, done) {
        (Kind::Box, _) => (mark.range.clone(), if done { tick } else { " " }.to_owned()),
        (Kind::Check, _) => (mark.range.clone(), if done { " ✅" } else { "" }.to_owned()),
        (Kind::Status, _) => reword(&file.source, mark.range.clone(), if done { "completed" } else { "pending" }),
    });
    Ok(spliced(bytes, splices.collect()))
}

/// Sets the Verified field of these status blocks, adding it where it is missing. Other tasks have none.
pub fn set_verified(bytes: &[u8], keys: &[String], verified: bool) -> Result<Vec<u8>> {
    let file = parse(bytes);
    let changes = |index: &usize| file.status_blocks && file.tasks[*index].verified != verified;
    let splices = indices(&file, keys)?.into_iter().filter(changes).map(|index| {
        let offset = file.tasks[index].span.start;
        let lines: Vec<Line> =
            text::prose_lines(file.own_text(index)).map(|line| Line { start: offset + line.start, ..line }).collect();
        match Field::first(&lines, "Verified") {
            Some(field) => reword(
                &file.source,
                mark::value_range(field.value, field.offset()),
                if verified { "yes" } else { "no" },
            ),
            None => add_verified(&file.source, &lines),
        }
    });
    Ok(spliced(bytes, splices.collect()))
}

fn indices(file: &TaskFile, keys: &[String]) -> Result<Vec<usize>> {
    let known: HashMap<&str, usize> = file.tasks.iter().map(|task| task.key.as_str()).zip(0..).collect();
    let index_of = |key: &String| match known.get(key.as_str()) {
        Some(index) => Ok(*index),
        None => fail!(
            UnknownTask,
            format!("the task {key} is no longer in the task file, or its title has changed"),
            "Run `git speckit tasks` to see the tasks as they are now."
        ),
    };
    keys.iter().map(index_of).collect()
}

/// `X` where the file's first ticked box has it, else `x`.
fn tick_in_use(file: &TaskFile) -> &'static str {
    let is_tick = |mark: &&Mark| mark.kind == Kind::Box && mark.is_set;
    let first = file.tasks.iter().flat_map(|task| &task.marks).find(is_tick);
    if first.is_some_and(|mark| &file.source[mark.range.clone()] == "X") { "X" } else { "x" }
}

/// Replaces a field's value, keeping its capitals.
fn reword(source: &str, range: Range<usize>, word: &str) -> Splice {
    let mut letters = source[range.clone()].chars().filter(|c| c.is_alphabetic()).map(char::is_uppercase);
    let word = match (letters.next(), letters.next()) {
        (Some(true), Some(true)) => word.to_uppercase(),
        (Some(true), _) => word[..1].to_uppercase() + &word[1..],
        _ => word.to_owned(),
    };
    let lacks_space = range.is_empty() && source[..range.start].ends_with(':');
    (range, if lacks_space { format!(" {word}") } else { word })
}

/// A new line after the task's Wired or Status field, written the same way.
fn add_verified(source: &str, lines: &[Line]) -> Splice {
    let model = Field::first(lines, "Wired").or_else(|| Field::first(lines, "Status"));
    let end = model.map_or(lines[0], |field| field.line).end();
    let name = model.map_or("- **Verified**:".to_owned(), |field| {
        field.line.text[..field.offset() - field.line.start].trim_end().replacen(field.name, "Verified", 1)
    });
    let is_crlf = source[end..].starts_with("\r\n") || end == source.len() && source.contains("\r\n");
    let ending = if is_crlf { "\r\n" } else { "\n" };
    (end..end, format!("{ending}{name} yes"))
}
