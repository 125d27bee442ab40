//! Lines that look like tasks but were not counted, so that a miscount is never silent. Ordinary
//! checklists, and mentions of tasks that were counted, are not reported.

use std::cell::LazyCell;
use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::Task;
use super::label::{IdKind, Label};
use super::outline::{Outline, box_of};
use super::phases::is_called_phase;
use crate::limits;
use crate::spec::text::{self, Line};

const MOST_REPORTED: usize = 100;
const LONGEST_QUOTE: usize = 120;

const NOT_TEXT: &str = "the file holds NUL bytes; save it as UTF-8";
const CONFLICT: &str = "a merge conflict is not resolved";
const TOO_LONG: &str = "the file has more than 500,000 lines; split it";
const TOO_DEEP: &str = "tasks are nested more than 32 levels deep; flatten them";
const TOO_MANY: &str = "the file has more than 50,000 tasks; split it";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Unplaced {
    pub line: usize,
    pub text: String,
    pub why: &'static str,
}

impl Unplaced {
    fn new(line: usize, text: &str, why: &'static str) -> Unplaced {
        Unplaced { line, text: text.trim().chars().filter(|c| *c != '\0').take(LONGEST_QUOTE).collect(), why }
    }

    /// Whether the rest of the file cannot be trusted either.
    pub fn is_fatal(&self) -> bool {
        [NOT_TEXT, CONFLICT, TOO_LONG, TOO_MANY, TOO_DEEP].contains(&self.why)
    }
}

pub fn excess_line(source: &str) -> Option<Unplaced> {
    let may_be_too_long = source.len() > limits::LINES
        && source.bytes().filter(|byte| matches!(byte, b'\n' | b'\r')).count() >= limits::LINES;
    let line = may_be_too_long.then(|| text::lines(source).nth(limits::LINES))??;
    Some(Unplaced::new(line.number, line.text, TOO_LONG))
}

pub fn find(outline: &Outline, tasks: &[Task]) -> Vec<Unplaced> {
    if let Some(extra) = tasks.get(limits::TASKS) {
        return vec![Unplaced::new(extra.line, &extra.title, TOO_MANY)];
    }
    let mut depths: Vec<usize> = Vec::with_capacity(tasks.len());
    for task in tasks {
        depths.push(task.parent.map_or(1, |parent| depths[parent] + 1));
        if depths.last() > Some(&limits::TASK_DEPTH) {
            return vec![Unplaced::new(task.line, &task.title, TOO_DEEP)];
        }
    }
    let ids = LazyCell::new(|| tasks.iter().map(|task| task.id.as_str()).collect::<HashSet<_>>());
    let is_stray_id = |text: &str| {
        let label = Label::of(text);
        label.kind == Some(IdKind::T) && !ids.contains(label.id)
    };
    let has_nul = outline.source.contains('\0');
    let fatal = [
        has_nul
            .then(|| text::lines(outline.source).find(|line| line.text.contains('\0')))
            .flatten()
            .zip(Some(NOT_TEXT)),
        outline.text.iter().find(|line| line.text.starts_with("<<<<<<< ")).map(|line| (*line, CONFLICT)),
    ];
    let swallowed = outline.swallowed_box.zip(Some("a code fence or comment above this box is never closed"));
    let fenced = outline.fenced_box.filter(|_| tasks.is_empty()).zip(Some("every box is inside a code fence"));
    let headings = outline.headings.iter().filter(|heading| is_stray_id(&heading.title));
    let mut found: Vec<Unplaced> = (fatal.into_iter().chain([swallowed.or(fenced)]).flatten())
        .chain(outline.text.iter().filter_map(|line| Some((*line, misspelling(line, is_stray_id)?))))
        .chain(
            headings.map(|heading| (heading.line, "a heading with a task id, in a file whose tasks are not headings")),
        )
        .chain(passed_over(outline, tasks))
        .take(MOST_REPORTED)
        .map(|(line, why)| Unplaced::new(line.number, line.text, why))
        .collect();
    found.sort_by_key(|unplaced| unplaced.line);
    found
}

/// Why a line that is not a box seems to be meant as a task.
fn misspelling(line: &Line, is_stray_id: impl Fn(&str) -> bool) -> Option<&'static str> {
    let content = line.text.trim();
    if content.starts_with('>') {
        let quoted = Line { text: content.trim_start_matches(['>', ' ', '\t']), ..*line };
        return box_of(&quoted).map(|_| "a box inside a quote");
    }
    if let Some(row) = content.strip_prefix('|') {
        return row.split('|').take(2).any(is_stray_id).then_some("a table row with a task id that is not counted");
    }
    let unbulleted = content.trim_start_matches(|c: char| c.is_ascii_digit() || "-*+.)•–—\\ \t".contains(c));
    if let Some((inside, rest)) = unbulleted.strip_prefix(['[', '［']).and_then(|rest| rest.split_once([']', '］']))
        && matches!(inside.trim_matches([' ', '\u{3000}', '\\']), "" | "x" | "X")
        && !rest.starts_with(['(', '[', ':'])
    {
        return Some("a box that is not written as `- [ ] ` or `- [x] `");
    }
    let is_listed = !line.text.starts_with([' ', '\t']) && text::list_item(content).is_some();
    let is_stray = (is_listed || content.contains(super::mark::is_check))
        && is_stray_id(unbulleted.trim_start_matches(|c: char| !c.is_ascii()));
    is_stray.then_some("a task id without a box")
}

/// The boxes of a "Phase" that has no task at all, and numbered boxes outside every task.
fn passed_over<'a>(outline: &Outline<'a>, tasks: &[Task]) -> impl Iterator<Item = (Line<'a>, &'static str)> {
    let is_counted = super::covered_by(tasks);
    let mut has_tasks = vec![false; outline.headings.len()];
    for heading in tasks.iter().flat_map(|task| outline.enclosing(task.section)) {
        has_tasks[heading] = true;
    }
    let has_ids = tasks.iter().any(|task| task.has_id);
    let outer = outline.boxes.iter().filter(move |item| has_ids && item.parent.is_none() && !is_counted(&item.line));
    outer.filter_map(move |item| {
        let is_empty_phase = |index: usize| {
            let heading = &outline.headings[index];
            !has_tasks[index] && is_called_phase(heading) && heading.parent.is_none_or(|parent| has_tasks[parent])
        };
        let why = match item.label.kind {
            Some(_) => "a numbered box, in a file whose tasks have other ids",
            None if outline.enclosing(item.heading).any(is_empty_phase) => {
                "a box without an id, in a file whose tasks have ids"
            }
            None => return None,
        };
        Some((item.line, why))
    })
}
