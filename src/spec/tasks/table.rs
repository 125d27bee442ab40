//! Tasks that are the rows of a table.

use std::collections::HashSet;
use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::Task;
use super::label::{self, IdKind, Label};
use super::mark::Mark;
use super::outline::Outline;
use crate::spec::text::Line;

/// The rows with a T id and a state, each id once.
pub fn tasks(outline: &Outline) -> Vec<Task> {
    let (mut tasks, mut seen) = (Vec::new(), HashSet::new());
    let is_one_table = |above: &Line, below: &Line| {
        above.number + 1 == below.number && above.text.contains('|') && below.text.contains('|')
    };
    for lines in outline.text.chunk_by(is_one_table).filter(|lines| lines.len() > 2) {
        let offset = lines[0].start;
        let table = &outline.source[offset..lines[lines.len() - 1].end()];
        let (mut columns, mut cells) = (Columns::default(), Vec::new());
        for (event, range) in Parser::new_ext(table, Options::ENABLE_TABLES).into_offset_iter() {
            let range = offset + range.start..offset + range.end;
            match event {
                Event::Start(Tag::TableHead | Tag::TableRow) => cells.clear(),
                Event::Start(Tag::TableCell) => cells.push(range),
                Event::End(TagEnd::TableHead) => columns = Columns::of(outline.source, &cells),
                Event::End(TagEnd::TableRow) => {
                    let line = lines[lines.partition_point(|line| line.start <= range.start) - 1];
                    let task = columns.task(outline, line, &cells);
                    tasks.extend(task.filter(|task| seen.insert(task.id.clone())));
                }
                _ => {}
            }
        }
    }
    tasks
}

#[derive(Default)]
struct Columns {
    status: Option<usize>,
    priority: Option<usize>,
    title: Option<usize>,
}

impl Columns {
    fn of(source: &str, cells: &[Range<usize>]) -> Columns {
        let named = |names: &[&str]| {
            let name = |cell: &Range<usize>| source[cell.clone()].trim_matches(|c: char| !c.is_alphanumeric());
            cells.iter().map(name).position(|name| names.iter().any(|wanted| name.eq_ignore_ascii_case(wanted)))
        };
        Columns {
            status: named(&["status", "done"]),
            priority: named(&["priority"]),
            title: named(&["title", "description", "name"]),
        }
    }

    fn task(&self, outline: &Outline, line: Line, cells: &[Range<usize>]) -> Option<Task> {
        // The parser pads a short row with cells that are not in the file.
        let is_written = |cell: &&Range<usize>| {
            !cell.is_empty() || outline.source[..line.end()].get(cell.end..).is_some_and(|rest| rest.starts_with('|'))
        };
        let cells = &cells[..cells.iter().take_while(is_written).count()];
        let text = |column: usize| cells.get(column).map(|cell| outline.source[cell.clone()].trim_start());
        let offset = |column: usize, text: &str| cells[column].end - text.len();
        let box_in = |column| text(column).and_then(|text| Mark::of_box(text, offset(column, text)));
        let label_in = |column| Some(Label::of(box_in(column).map(|(_, rest)| rest).or(text(column))?));
        let (id_column, label) = (0..2)
            .find_map(|column| Some((column, label_in(column).filter(|label| label.kind == Some(IdKind::T))?)))?;

        let is_box_cell =
            |column| box_in(column).is_some_and(|(_, rest)| column == id_column || rest.trim().is_empty());
        let others = || (0..cells.len()).filter(|column| Some(*column) != self.status);
        let status = self
            .status
            .filter(|column| *column != id_column)
            .and_then(|column| text(column).map(|text| Mark::of_status(text, offset(column, text))));
        let boxed = others().find(|column| is_box_cell(*column)).and_then(box_in).map(|(mark, _)| mark);
        let marks: Vec<Mark> = status.into_iter().chain(boxed).collect();
        if marks.is_empty() {
            return None;
        }

        let is_words = |column: &usize| {
            let is_tag = text(*column).is_some_and(|text| Label::of(text).title().is_empty());
            *column > id_column && !is_box_cell(*column) && !is_tag
        };
        let described = self.title.filter(|column| *column != id_column).or_else(|| others().find(is_words));
        let mut task = Task::new(&label, line, line.start..line.end(), marks);
        if task.title.is_empty() {
            task.title = described.and_then(text).unwrap_or_default().trim().to_owned();
        }
        task.parallel |= line.text.contains("[P]");
        task.priority = self.priority.and_then(text).and_then(label::priority).or(task.priority);
        task.section = outline.heading_at(line.start);
        Some(task)
    }
}
