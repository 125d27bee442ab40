//! A task file as values: its tasks, their phases, and whatever looked like a task but is not one.
//!
//! `outline` finds the headings and boxes, `select` decides which of them are the tasks, and `edit`
//! changes their state in place. `docs/task-files.md` gives the rules.

mod add;
pub mod dependencies;
pub mod details;
mod edit;
mod failing;
mod label;
mod mark;
mod outline;
mod phases;
mod select;
mod table;
#[cfg(test)]
mod tests;
mod unplaced;

use std::collections::HashMap;
use std::ops::Range;

use anyhow::Result;

pub use self::add::add;
pub use self::edit::{set_done, set_verified};
use self::mark::Mark;
use self::outline::Outline;
pub use self::unplaced::Unplaced;
use super::text;
use crate::fail;
use crate::limits;

#[derive(Clone, Debug, Default)]
pub struct TaskFile {
    pub tasks: Vec<Task>,
    pub phases: Vec<Phase>,
    pub unplaced: Vec<Unplaced>,
    /// The tasks are headings with Status, Wired and Verified fields.
    pub status_blocks: bool,
    dependency_sections: Vec<Range<usize>>,
    source: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Phase {
    pub title: String,
    /// The phase only writes tests that are meant to fail until a later phase.
    pub expects_failure: bool,
    /// From its heading to its first task.
    intro: Range<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Task {
    /// `L<line>` when the task has none.
    pub id: String,
    pub has_id: bool,
    /// Unique in the file, and the same after the task is moved or ticked.
    pub key: String,
    /// The rest of the task's first line, after its id and tags.
    pub title: String,
    pub line: usize,
    /// An index into [`TaskFile::phases`].
    pub phase: usize,
    /// The same for tasks directly under the same heading.
    pub section: Option<usize>,
    pub done: bool,
    pub optional: bool,
    pub parallel: bool,
    /// Such as `US1`.
    pub story: Option<String>,
    /// The index of an earlier task that this one is part of, by nesting or numbering.
    pub parent: Option<usize>,
    /// Lower comes first.
    pub priority: Option<u8>,
    /// The task writes tests that are meant to fail until a later task.
    pub expects_failure: bool,
    /// A status block says `Wired: yes` or `n/a`.
    pub wired: bool,
    /// A status block says `Verified: yes`.
    pub verified: bool,
    span: Range<usize>,
    /// The task is done when any of these is set.
    marks: Vec<Mark>,
}

pub fn parse(bytes: &[u8]) -> TaskFile {
    let source = text::markdown(bytes).into_owned();
    if let Some(excess) = unplaced::excess_line(&source) {
        return TaskFile { unplaced: vec![excess], ..TaskFile::default() };
    }
    let outline = Outline::of(&source);
    let select::Selection { mut tasks, status_blocks } = select::tasks(&outline);
    let unplaced = unplaced::find(&outline, &tasks);
    tasks.truncate(limits::TASKS);
    let phases = phases::assign(&outline, &mut tasks);
    give_keys(&mut tasks);
    adopt_by_number(&mut tasks);
    let dependency_sections = dependencies::sections(&outline);
    TaskFile { tasks, phases, unplaced, status_blocks, dependency_sections, source }
}

impl TaskFile {
    /// The first task that is neither done nor optional, whatever it depends on.
    pub fn first_open(&self) -> Option<&Task> {
        self.tasks.iter().find(|task| !task.done && !task.optional)
    }

    pub fn done_count(&self) -> usize {
        self.tasks.iter().filter(|task| task.done).count()
    }

    /// Done and, for a status block, also wired and verified.
    pub fn is_complete(&self, task: &Task) -> bool {
        task.done && (!self.status_blocks || task.wired && task.verified)
    }

    /// The whole source of one of this file's tasks, with all that is nested in it.
    pub fn text_of(&self, task: &Task) -> &str {
        self.source.get(task.span.clone()).unwrap_or_default()
    }

    /// The source of the task at `index`, up to the first task nested in it.
    pub fn own_text(&self, index: usize) -> &str {
        let span = &self.tasks[index].span;
        let next = self.tasks.get(index + 1).map(|next| next.span.start).filter(|start| span.contains(start));
        &self.source[span.start..next.unwrap_or(span.end)]
    }

    /// The source between a phase's heading and its first task.
    pub fn intro_of(&self, phase: &Phase) -> &str {
        self.source.get(phase.intro.clone()).unwrap_or_default()
    }

    /// Refuses a file whose tasks cannot be trusted: one that is not text, is in conflict, or is past the limit.
    pub fn check(&self, path: &str) -> Result<()> {
        if let Some(Unplaced { line, why, .. }) = self.unplaced.iter().find(|unplaced| unplaced.is_fatal()) {
            fail!(BadTaskFile, format!("{path}:{line}: {why}"), "Correct the file and run the command again.");
        }
        Ok(())
    }
}

/// A test of whether a line is part of any of these tasks.
fn covered_by(tasks: &[Task]) -> impl Fn(&text::Line) -> bool + use<> {
    let mut spans: Vec<_> = tasks.iter().map(|task| task.span.clone()).collect();
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|inner, outer| inner.end <= outer.end);
    move |line| {
        spans[..spans.partition_point(|span| span.start <= line.start)]
            .last()
            .is_some_and(|span| span.contains(&line.start))
    }
}

fn give_keys(tasks: &mut [Task]) {
    let mut seen: HashMap<String, usize> = HashMap::with_capacity(tasks.len());
    let mut words = String::new();
    for task in tasks {
        words.clear();
        for word in task.title.split(|c: char| c.is_whitespace() || mark::is_check_part(c)).filter(|w| !w.is_empty()) {
            words.push_str(word);
            words.push(' ');
        }
        let id = if task.has_id { &task.id } else { "" };
        let name = [id, ":", &text::fingerprint(words.trim_end())].concat();
        let occurrence = seen.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
        task.key = if *occurrence == 1 { name } else { format!("{name}:{occurrence}") };
    }
}

/// Makes `2.1` part of the latest `2` in its phase, however the two are indented.
fn adopt_by_number(tasks: &mut [Task]) {
    if !tasks.iter().any(|task| task.id.contains('.')) {
        return;
    }
    let mut latest: HashMap<(usize, &str), usize> = HashMap::new();
    for (index, Task { id, phase, parent, .. }) in tasks.iter_mut().enumerate() {
        let id: &str = id;
        let numbered = id.rmatch_indices('.').find_map(|(dot, _)| latest.get(&(*phase, &id[..dot])));
        *parent = numbered.copied().or(*parent);
        latest.insert((*phase, id), index);
    }
}
