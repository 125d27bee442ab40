//! Which of a file's boxes, headings or table rows are its tasks. A file has tasks of one kind only:
//! beside them, other boxes are steps or checklists.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::label::{self, IdKind, Label};
use super::mark::{Field, Kind, Mark};
use super::outline::{Checkbox, Heading, Outline};
use super::{Task, table};
use crate::limits;
use crate::spec::text::Line;

const CHECKLIST_HEADINGS: [&str; 4] = ["checklist", "definition of done", "acceptance criteria", "success criteria"];

pub struct Selection {
    pub tasks: Vec<Task>,
    pub status_blocks: bool,
}

pub fn tasks(outline: &Outline) -> Selection {
    let plain = |tasks| Selection { tasks, status_blocks: false };
    if let Some(tasks) = boxes_with_ids(outline, &[IdKind::T, IdKind::Lettered]) {
        return plain(tasks);
    }
    let headed = heading_tasks(outline);
    let any_has = |name| headed.iter().any(|task| Field::first(outline.text_in(&task.span), name).is_some());
    let rows = if any_has("Status") { Vec::new() } else { table::tasks(outline) };
    if !rows.is_empty() {
        return plain(with_details(rows, &headed));
    }
    if !headed.is_empty() {
        return Selection { status_blocks: any_has("Wired"), tasks: headed };
    }
    plain(boxes_with_ids(outline, &[IdKind::Numbered]).unwrap_or_else(|| outer_boxes(outline)))
}

impl Task {
    pub(super) fn new(label: &Label, line: Line, span: Range<usize>, marks: Vec<Mark>) -> Task {
        let has_id = label.kind.is_some();
        Task {
            id: if has_id { label.id.to_owned() } else { format!("L{}", line.number) },
            has_id,
            title: label.title(),
            line: line.number,
            done: marks.iter().any(|mark| mark.is_set),
            parallel: label.parallel,
            story: label.story.map(str::to_owned),
            priority: label.priority,
            span,
            marks,
            ..Task::default()
        }
    }
}

/// The boxes with an id of these kinds, and the other boxes of their lists.
fn boxes_with_ids(outline: &Outline, kinds: &[IdKind]) -> Option<Vec<Task>> {
    let has_id = |item: &&Checkbox| item.label.kind.is_some_and(|kind| kinds.contains(&kind));
    let mut lists: Vec<usize> = outline.boxes.iter().filter(has_id).map(|item| item.list).collect();
    lists.dedup();
    let lists = HashSet::<usize>::from_iter(lists);
    (!lists.is_empty()).then(|| box_tasks(outline, |item| lists.contains(&item.list)))
}

fn outer_boxes(outline: &Outline) -> Vec<Task> {
    let names_checklist = |heading: &Heading| {
        let title = heading.title.to_lowercase();
        heading.level >= 2 && CHECKLIST_HEADINGS.iter().any(|words| title.contains(words))
    };
    let is_checklist: Vec<bool> = outline.headings.iter().map(names_checklist).collect();
    let in_checklist = |item: &Checkbox| outline.enclosing(item.heading).any(|index| is_checklist[index]);
    let tasks = box_tasks(outline, |item| item.parent.is_none() && !in_checklist(item));
    if tasks.is_empty() { box_tasks(outline, |item| item.parent.is_none()) } else { tasks }
}

fn box_tasks(outline: &Outline, is_task: impl Fn(&Checkbox) -> bool) -> Vec<Task> {
    let mut tasks = Vec::with_capacity(outline.boxes.len().min(limits::TASKS));
    // For each box, the task that it is or is nested in.
    let mut owners: Vec<Option<usize>> = Vec::with_capacity(outline.boxes.len());
    for item in &outline.boxes {
        let parent = item.parent.and_then(|outer| owners[outer]);
        if !is_task(item) || tasks.len() > limits::TASKS {
            owners.push(parent);
            continue;
        }
        owners.push(Some(tasks.len()));
        let task = Task::new(&item.label, item.line, item.line.start..item.end, vec![item.mark.clone()]);
        let priority = task.priority.or_else(|| priority_in(outline, item));
        tasks.push(Task { parent, optional: item.optional, section: item.heading, priority, ..task });
    }
    tasks
}

/// The Priority field among the lines that directly follow a box.
fn priority_in(outline: &Outline, item: &Checkbox) -> Option<u8> {
    if item.end == item.line.end() {
        return None;
    }
    let span = item.line.start..item.end;
    let own_end = outline.boxes_in(&span).get(1).map_or(item.end, |nested| nested.line.start);
    label::priority(Field::first(outline.text_in(&(span.start..own_end)), "Priority")?.value)
}

fn heading_tasks(outline: &Outline) -> Vec<Task> {
    let mut found: Vec<(usize, Task)> = outline
        .headings
        .iter()
        .enumerate()
        .filter_map(|(index, heading)| Some((index, named_by(outline, heading)?)))
        .take(limits::TASKS + 1)
        .collect();
    let task_of: HashMap<usize, usize> =
        found.iter().enumerate().map(|(task, (heading, _))| (*heading, task)).collect();
    let mut next_start = outline.source.len();
    for (index, task) in found.iter_mut().rev() {
        let heading = &outline.headings[*index];
        read_body(outline, heading, heading.line.start..heading.end.min(next_start), task);
        next_start = heading.line.start;
        task.parent = outline.enclosing(heading.parent).find_map(|outer| task_of.get(&outer).copied());
        task.section = outline.enclosing(heading.parent).find(|outer| !task_of.contains_key(outer));
    }
    found.into_iter().map(|(_, task)| task).collect()
}

/// The task that a heading starts, as far as the heading itself tells.
fn named_by(outline: &Outline, heading: &Heading) -> Option<Task> {
    let written = &heading.written;
    let marks = Mark::in_heading(&outline.source[written.clone()], written.start);
    let (mut words, mut read) = (String::new(), written.start);
    for Mark { kind, range, .. } in &marks {
        let brackets = usize::from(*kind == Kind::Box);
        // Without a check mark the words are just what unticking leaves, so the task keeps its key.
        let before = &outline.source[read..range.start - brackets];
        words.push_str(if *kind == Kind::Box { before.trim_end() } else { before });
        read = range.end + brackets;
    }
    words.push_str(&outline.source[read..written.end]);
    let label = Label::of(&words);
    let body = outline.source[heading.line.start..heading.end].trim_end();
    let span = heading.line.start..heading.line.start + body.strip_suffix("---").unwrap_or(body).trim_end().len();
    let task = (label.kind == Some(IdKind::T)).then(|| Task::new(&label, heading.line, span, marks))?;
    Some(Task { parallel: task.parallel || words.contains("[P]"), ..task })
}

/// Reads the fields and boxes between a task's heading and the next task.
fn read_body(outline: &Outline, heading: &Heading, body: Range<usize>, task: &mut Task) {
    let lines = outline.text_in(&body);
    let field = |name| Field::first(lines, name);
    if let Some(status) = field("Status") {
        task.marks = vec![Mark::of_status(status.value, status.offset())];
    } else if task.marks.iter().all(|mark| mark.kind != Kind::Box) {
        let boxes = outline.boxes_in(&body);
        if boxes.iter().all(|item| item.mark.is_set) {
            task.marks.extend(boxes.iter().map(|item| item.mark.clone()));
        }
        if task.marks.is_empty() {
            task.marks.push(Mark { kind: Kind::Check, range: heading.written.end..heading.written.end, is_set: false });
        }
    }
    task.done = task.marks.iter().any(|mark| mark.is_set);
    task.wired = field("Wired").is_some_and(|wired| wired.says(&["yes", "n/a"]));
    task.verified = field("Verified").is_some_and(|verified| verified.says(&["yes"]));
    task.priority = field("Priority").and_then(|priority| label::priority(priority.value)).or(task.priority);
    task.parallel |= lines.first().is_some_and(|line| line.text.starts_with("[P]"));
}

/// A table often only sums up sections that describe its tasks.
fn with_details(mut rows: Vec<Task>, headed: &[Task]) -> Vec<Task> {
    let sections: HashMap<&str, &Task> = headed.iter().rev().map(|task| (task.id.as_str(), task)).collect();
    for row in &mut rows {
        if let Some(section) = sections.get(row.id.as_str()) {
            row.span = section.span.clone();
            row.priority = row.priority.or(section.priority);
        }
    }
    rows
}
