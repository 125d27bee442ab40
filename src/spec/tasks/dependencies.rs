//! What a task file says about the order of its tasks. It is read only when a graph is wanted.
//!
//! Most of it is free prose, so a reading is either *stated* or a hint. Only a stated dependency can
//! reorder tasks or be an error; a hint is used where it agrees with everything else.

mod ids;
mod stories;
mod words;

use std::ops::Range;

use self::ids::{Ids, Mention};
pub use self::stories::Story;
use self::words::Word;
use super::TaskFile;
use super::outline::{Outline, box_of, within};
use crate::limits;
use crate::spec::text::{self, Line};

/// The most words that are read from one line.
const LONGEST_LINE: usize = 2_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Need {
    pub on: usize,
    pub is_stated: bool,
    /// The line that says so.
    pub line: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownId {
    /// The index of the task that needs it, where there is one.
    pub task: Option<usize>,
    pub id: String,
    pub line: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Dependencies {
    /// For each task.
    pub needs: Vec<Vec<Need>>,
    pub unknown: Vec<UnknownId>,
    /// For each phase that is a user story.
    pub stories: Vec<Option<Story>>,
}

impl Dependencies {
    pub fn of(file: &TaskFile) -> Dependencies {
        let found = Dependencies { needs: vec![Vec::new(); file.tasks.len()], ..Dependencies::default() };
        let mut reader = Reader { file, ids: Ids::of(file), found, edges: 0 };
        let lines: Vec<Line> = text::lines(&file.source).collect();
        for (index, task) in file.tasks.iter().enumerate() {
            let first = lines.partition_point(|line| line.start < task.span.start);
            reader.read_task(index, lines[first].number - 1);
        }
        let section = if file.status_blocks { Vec::new() } else { section_lines(file, &lines) };
        let section: Vec<_> = section.into_iter().map(|line| (line.number, words_of(line.text))).collect();
        for (line, words) in &section {
            reader.read_statements(words, *line);
        }
        let stories = stories::read(file, &reader.ids, section.iter().map(|(_, words)| &words[..]));
        Dependencies { stories, ..reader.found }
    }
}

/// The words of a line, without its list number.
fn words_of(line: &str) -> Vec<Word<'_>> {
    let mut words = words::of(text::list_item(line).unwrap_or(line));
    words.truncate(LONGEST_LINE);
    words
}

/// What is under the headings about dependencies, without the headings themselves.
pub(super) fn sections(outline: &Outline) -> Vec<Range<usize>> {
    let (mut sections, mut is_section) = (Vec::new(), vec![false; outline.headings.len()]);
    for (index, heading) in outline.headings.iter().enumerate() {
        let title = heading.title.to_lowercase();
        is_section[index] = heading.parent.is_some_and(|parent| is_section[parent])
            || heading.level > 1 && words::mentions_dependencies(&title)
            || title.contains("execution order");
        let end = outline.headings.get(index + 1).map_or(outline.source.len(), |next| next.line.start);
        sections.extend(is_section[index].then_some(heading.line.start + 1..end));
    }
    sections
}

/// Fences count here: they hold the diagrams.
fn section_lines<'a>(file: &TaskFile, lines: &[Line<'a>]) -> Vec<Line<'a>> {
    let is_in_task = super::covered_by(&file.tasks);
    let lines = file.dependency_sections.iter().flat_map(|section| within(lines, section, |line| line.start));
    let is_wanted = |line: &&Line| line.region != text::Region::Comment && box_of(line).is_none() && !is_in_task(line);
    lines.filter(is_wanted).copied().collect()
}

struct Reader<'a> {
    file: &'a TaskFile,
    ids: Ids<'a>,
    found: Dependencies,
    edges: usize,
}

impl Reader<'_> {
    /// Reads `(depends on T012)`, and a Dependencies field with its ids on the same line or in bullets below.
    fn read_task(&mut self, task: usize, lines_above: usize) {
        let mut is_under_field = false;
        for line in text::prose_lines(self.file.own_text(task)) {
            let (words, number) = (words_of(line.text), lines_above + line.number);
            is_under_field &= words.first().is_none_or(|word| self.ids.in_word(word).is_some());
            if is_under_field {
                self.read_field(task, &words, number);
            } else if words.first() == Some(&Word::Depends) {
                is_under_field = words.len() == 1;
                self.read_field(task, &words[1..], number);
            } else if !self.file.status_blocks {
                self.read_remarks(task, &words, number);
            }
        }
    }

    fn read_field(&mut self, task: usize, mut words: &[Word], line: usize) {
        let mut is_stated = true;
        while !matches!(words.first(), None | Some(Word::No | Word::Apart | Word::Blocks | Word::Stop)) {
            let (mentions, rest) = self.ids.list(words);
            self.add(task, &mentions, is_stated && !is_foreign(&mentions, rest), line);
            words = match rest.first() {
                _ if !mentions.is_empty() => rest,
                Some(Word::Open) => words::after_remark(rest),
                _ => &rest[1..],
            };
            is_stated &= self.file.status_blocks && !mentions.is_empty();
        }
    }

    fn read_remarks(&mut self, task: usize, words: &[Word], line: usize) {
        for (at, cue) in words.iter().enumerate().filter(|(_, word)| matches!(word, Word::Depends | Word::After)) {
            let is_about_another = match words[..at].last() {
                Some(Word::Id(id, _)) => *id != self.file.tasks[task].id,
                Some(Word::No | Word::Other("that" | "which")) => true,
                _ => false,
            };
            let (mentions, rest) = self.ids.list(&words[at + 1..]);
            // "after 2 seconds" names no task.
            let is_quantity =
                *cue == Word::After && mentions.iter().any(|mention| mention.first.parse::<u64>().is_ok());
            if !is_about_another && !is_quantity {
                self.add(task, &mentions, *cue == Word::Depends && !is_foreign(&mentions, rest), line);
            }
        }
    }

    /// Reads `T1 → T2, T3`, `T2 depends on T1` and `T1 blocks T2`. Only a line that starts so is stated.
    fn read_statements(&mut self, mut words: &[Word], line: usize) {
        let mut is_stated = true;
        while !words.is_empty() {
            let (left, rest) = self.ids.list(words);
            let (right, after) = self.ids.list(rest.get(1..).unwrap_or_default());
            is_stated &= !is_foreign(&right, after);
            match rest.first() {
                Some(Word::Arrow | Word::Blocks) if !left.is_empty() => self.link(&right, &left, is_stated, line),
                Some(Word::Depends | Word::After) if !left.is_empty() => self.link(&left, &right, is_stated, line),
                _ => {}
            }
            is_stated &= rest.first() == Some(&Word::Arrow) && !left.is_empty();
            words = rest.get(1..).unwrap_or_default();
        }
    }

    fn link(&mut self, waiting: &[Mention], needed: &[Mention], is_stated: bool, line: usize) {
        for mention in waiting.iter().filter(|_| !needed.is_empty()) {
            for task in self.resolve(mention, None, is_stated, line) {
                self.add(task, needed, is_stated, line);
            }
        }
    }

    fn add(&mut self, task: usize, mentions: &[Mention], is_stated: bool, line: usize) {
        for mention in mentions {
            let needed = self.resolve(mention, Some(task), is_stated, line);
            // A range or a group may well include the task that names it.
            let is_alone = needed.len() == 1;
            self.found.needs[task].extend(needed.into_iter().filter(|on| is_alone || *on != task).map(|on| Need {
                on,
                is_stated,
                line,
            }));
        }
    }

    fn resolve(&mut self, mention: &Mention, task: Option<usize>, is_stated: bool, line: usize) -> Vec<usize> {
        let (first, last) =
            (self.ids.find(mention.first, task.unwrap_or(0)), self.ids.find(mention.last, task.unwrap_or(0)));
        let ends = first.and_then(<[usize]>::first).zip(last.and_then(<[usize]>::last));
        let tasks: Vec<usize> = match (first.or(last), ends) {
            (None, _) => {
                if is_stated
                    && self.found.unknown.len() < limits::RANGE_DEPENDENCIES
                    && !self.ids.is_unplaced(mention.first)
                {
                    self.found.unknown.push(UnknownId { task, id: mention.first.to_owned(), line });
                }
                Vec::new()
            }
            (_, Some((&from, &to))) if from != to && self.edges > limits::RANGE_DEPENDENCIES => vec![from, to],
            (_, Some((&from, &to))) if mention.first != mention.last => (from.min(to)..=from.max(to)).collect(),
            (Some(tasks), _) => tasks.to_vec(),
        };
        self.edges += tasks.len();
        tasks
    }
}

/// Whether the words after a list show that it may not be about this file's tasks: "T012 from the
/// billing feature", "3 packages".
fn is_foreign(mentions: &[Mention], rest: &[Word]) -> bool {
    match rest.first() {
        Some(Word::Other("from" | "in" | "of")) => true,
        Some(Word::Other(_) | Word::Dash) => mentions.last().is_some_and(|mention| mention.last.parse::<u64>().is_ok()),
        _ => false,
    }
}
