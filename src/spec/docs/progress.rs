//! `docs/progress.md`: a table of stages per feature, counts in headings, and a dated history.
//! Only those three are ever edited, which is also what lets two features' versions be joined.

mod merge;

use std::collections::HashSet;
use std::ops::Range;

use anyhow::Result;

pub use self::merge::merge;
use super::outline::{cells, numbered, slug, unlinked};
use super::saved::{self, Splice};
use crate::spec::heading::outline;
use crate::spec::text;
use crate::spec::visible::visible;

pub const PATH: &str = "docs/progress.md";

const COMPLETE: &str = ":white_check_mark: Complete";
const NOT_STARTED: &str = ":x: Not started";
const STAGES: [&str; 4] = ["spec", "plan", "tasks", "implemented"];
const IMPLEMENTED: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Row {
    pub id: String,
    pub spec: bool,
    pub plan: bool,
    pub tasks: bool,
    pub implemented: bool,
}

struct Feature {
    number: String,
    name: String,
    /// Where each stage's cell is, padding included.
    stages: [Option<Range<usize>>; 4],
    start: usize,
}

#[derive(Default)]
struct History {
    columns: Vec<String>,
    /// Each row with the line ending before it, so that a file without a final one needs no care.
    rows: Vec<Range<usize>>,
    /// Where the rule under the header ends.
    start: usize,
}

#[derive(Default)]
struct Page {
    headings: Vec<(usize, Range<usize>)>,
    features: Vec<Feature>,
    history: Option<History>,
}

impl Page {
    fn of(text: &str) -> Self {
        let mut page = Page::default();
        let lines: Vec<_> = outline(text).collect();
        let is_row = |(line, heading): &(text::Line, Option<_>)| line.text.contains('|') && heading.is_none();
        for block in lines.chunk_by(|first, second| is_row(first) && is_row(second)) {
            let [(header, _), (rule, _), rows @ ..] = block else {
                let (line, heading) = block[0];
                page.headings.extend(heading.map(|(level, _)| (level, line.start..line.end())));
                continue;
            };
            let columns: Vec<String> = cells(header).into_iter().map(|cell| slug(&text[cell])).collect();
            let column = |name: &str| columns.iter().position(|column| column == name);
            let under_history =
                page.headings.last().is_some_and(|(_, title)| slug(&text[title.clone()]).contains("history"));
            if let (Some(name), Some(_)) = (column("feature"), column(STAGES[IMPLEMENTED])) {
                page.features.extend(rows.iter().map(|(row, _)| {
                    let cells = cells(row);
                    let words = |index: usize| {
                        cells.get(index).map_or(String::new(), |cell| slug(unlinked(&text[cell.clone()])))
                    };
                    let stages = STAGES.map(|stage| cells.get(column(stage)?).cloned());
                    Feature { number: words(0), name: words(name), stages, start: row.start }
                }));
            } else if under_history && page.history.is_none() {
                let rows = block[1..].windows(2).map(|pair| pair[0].0.end()..pair[1].0.end()).collect();
                page.history = Some(History { columns, rows, start: rule.end() });
            }
        }
        page
    }

    /// The row that names the feature in full, else the only one with its name or its number.
    fn find(&self, id: &str) -> Option<&Feature> {
        let id = slug(id);
        let (number, name) = id.split_once('-').filter(|_| numbered(&id).is_some()).unwrap_or(("", &id));
        let only = |fits: &dyn Fn(&Feature) -> bool| {
            let mut fitting = self.features.iter().filter(|feature| fits(feature));
            fitting.next().filter(|_| fitting.next().is_none())
        };
        let has_number = |feature: &Feature| !number.is_empty() && feature.number == number;
        (self
            .features
            .iter()
            .find(|feature| feature.name == id || feature.number == id || has_number(feature) && feature.name == name))
        .or_else(|| only(&|feature| feature.name == name && feature.number.len() != number.len().max(3)))
        .or_else(|| only(&|feature| has_number(feature) && numbered(&feature.name).is_none()))
    }

    fn history_rows<'a>(&self, text: &'a str) -> Vec<&'a str> {
        self.history
            .iter()
            .flat_map(|history| &history.rows)
            .map(|row| text[row.clone()].trim_start_matches(['\r', '\n']))
            .collect()
    }

    /// Every stage cell, by its feature and stage.
    fn stage_cells(&self) -> impl Iterator<Item = ((&str, &str, usize), Range<usize>)> {
        self.features.iter().flat_map(|feature| {
            let stages = feature.stages.iter().enumerate();
            stages.filter_map(|(stage, cell)| Some(((&*feature.number, &*feature.name, stage), cell.clone()?)))
        })
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    NotStarted,
    /// Whatever else people write.
    UnderWay,
    Complete,
}

fn rank(cell: &str) -> Rank {
    let words = slug(cell);
    if words.starts_with("white-check-mark") || words == "complete" || words == "done" || cell.contains('✅') {
        Rank::Complete
    } else if words.is_empty() || words.ends_with("not-started") {
        Rank::NotStarted
    } else {
        Rank::UnderWay
    }
}

/// The runs of digits in a heading.
fn numbers(text: &str, title: &Range<usize>) -> Vec<Range<usize>> {
    let mut at = title.start;
    let runs = text.as_bytes()[title.clone()].chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let spans = runs.map(|run| {
        at += run.len();
        at - run.len()..at
    });
    spans.filter(|span| text.as_bytes()[span.start].is_ascii_digit()).collect()
}

/// Brings `2/5`, `2 of 5` and a percentage after them up to date with the rows under their heading,
/// or with all rows for a heading that has none and counts that many.
fn new_counts(text: &str) -> Vec<Splice> {
    let page = Page::of(text);
    let mut edits = Vec::new();
    for (index, (level, title)) in page.headings.iter().enumerate() {
        let numbers = numbers(text, title);
        let is_count = |pair: &[Range<usize>]| {
            let is_date = text[..pair[0].start].ends_with('/') || text[pair[1].end..].starts_with('/');
            matches!(text[pair[0].end..pair[1].start].trim(), "/" | "of") && !is_date
        };
        let Some(at) = numbers.windows(2).rposition(is_count) else { continue };
        let total: usize = text[numbers[at + 1].clone()].parse().unwrap_or(0);
        let end = page.headings[index + 1..]
            .iter()
            .find(|(next, _)| next <= level)
            .map_or(text.len(), |(_, next)| next.start);
        let before = |offset| page.features.partition_point(|feature| feature.start < offset);
        let rows = match &page.features[before(title.start)..before(end)] {
            [] if total == page.features.len() => &page.features[..],
            rows => rows,
        };
        if rows.is_empty() || total < rows.len() {
            continue;
        }
        let done = rows
            .iter()
            .filter_map(|row| row.stages[IMPLEMENTED].clone())
            .filter(|cell| rank(&text[cell.clone()]) == Rank::Complete)
            .count();
        edits.push((numbers[at].clone(), done.to_string()));
        let percent = numbers.get(at + 2).filter(|number| text[number.end..].starts_with('%'));
        edits.extend(percent.map(|number| (number.clone(), ((done * 100 + total / 2) / total).to_string())));
    }
    edits
}

/// Adds the rows that the history lacks, at the end that has the newest dates.
fn add_history(text: &str, page: &Page, rows: &[&str]) -> Option<Splice> {
    let history = page.history.as_ref()?;
    let present = page.history_rows(text);
    let date = |row: &&str| slug(row.trim_start_matches(['|', ' ']).split('|').next().unwrap_or_default());
    let newest_first = present.first().map(date) > present.last().map(date);
    let at = history.rows.last().filter(|_| !newest_first).map_or(history.start, |row| row.end);
    let mut known: HashSet<String> = present.iter().map(|row| slug(row)).collect();
    let added =
        rows.iter().filter(|row| known.insert(slug(&visible(row)))).flat_map(|row| [saved::line_ending(text), row]);
    Some((at..at, added.collect()))
}

/// Sets the stages of `rows`, recounts the headings, and adds `history` (date and text) once.
pub fn update(bytes: &[u8], rows: &[Row], history: Option<(&str, &str)>) -> Result<Vec<u8>> {
    let text = text::checked_markdown(bytes, PATH)?;
    let page = Page::of(&text);
    let mut edits = Vec::new();
    for row in rows {
        let cells = page.find(&row.id).into_iter().flat_map(|feature| &feature.stages);
        for (cell, done) in cells.zip([row.spec, row.plan, row.tasks, row.implemented]) {
            if let Some(cell) = cell.clone().filter(|cell| (rank(&text[cell.clone()]) == Rank::Complete) != done) {
                let old = &text[cell.clone()];
                let start = cell.start
                    + (old.len() - old.trim_start().len()).min(if old.trim().is_empty() { 1 } else { usize::MAX });
                edits.push((start..start + old.trim().len(), if done { COMPLETE } else { NOT_STARTED }.to_owned()));
            }
        }
    }
    if let (Some((date, entry)), Some(table)) = (history, &page.history) {
        let entry = entry.split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|").replace('<', "&lt;");
        let mut cells = vec![""; table.columns.len().max(2)];
        let feature = table.columns.iter().position(|name| name == "feature").filter(|_| cells.len() > 2);
        let said = (1..cells.len()).find(|index| Some(*index) != feature).unwrap_or(1);
        if let Some(index) = feature {
            cells[index] = rows.iter().find(|row| rows.len() == 1 || entry.contains(&row.id)).map_or("", |row| &row.id);
        }
        (cells[0], cells[said]) = (date, &entry);
        edits.extend(add_history(&text, &page, &[&format!("| {} |", cells.join(" | "))]));
    }
    let edited = saved::spliced(bytes, edits);
    Ok(saved::spliced(&edited, new_counts(&text::markdown(&edited))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(count: &str, first: &str, second: &str, history: &str) -> Vec<u8> {
        let row = |start: &str, cell: &str| format!("| {start} | {cell} | {cell} | {cell} | {cell} |\n");
        let (first, second) = (row("001 | Core", first), row("2 | `002-ui`", second));
        let text = format!(
            "\u{feff}# Progress\n\n## M1: Base ({count})\n\n| # | Feature | Spec | Plan | Tasks | Implemented |\n|-|-|-|-|-|-|\n\
             {first}{second}\nNotes.\n\n## Progress History\n\n| Date | Update |\n|---|---|{history}"
        );
        text.replace('\n', "\r\n").into_bytes()
    }

    fn finish(bytes: &[u8], id: &str) -> Vec<u8> {
        let row = Row { id: id.into(), spec: true, plan: true, tasks: true, implemented: true };
        update(bytes, &[row], Some(("2030-01-02", id))).unwrap()
    }

    fn replaced(bytes: &[u8], from: &str, to: &str) -> Vec<u8> {
        String::from_utf8_lossy(bytes).replace(from, to).into_bytes()
    }

    #[test]
    fn an_update_touches_only_its_own_and_is_idempotent() {
        let once = finish(&page("0/2, 0%", NOT_STARTED, NOT_STARTED, ""), "001-core");
        assert_eq!(once, page("1/2, 50%", COMPLETE, NOT_STARTED, "\n| 2030-01-02 | 001-core |"));
        assert_eq!(finish(&once, "001-core"), once);
    }

    #[test]
    fn parallel_updates_join_as_if_made_in_turn() {
        let base = page("0 of 2", NOT_STARTED, NOT_STARTED, "\n| 2030-01-01 | Began |\n");
        let (ours, theirs) = (finish(&base, "001-core"), replaced(&finish(&base, "002-ui"), "Notes", "More"));
        assert_eq!(merge(&base, &ours, &theirs), Some(replaced(&finish(&ours, "002-ui"), "Notes", "More")));
        assert_eq!(merge(&base, &replaced(&ours, "Notes", "Other"), &theirs), None);
        let coloured = |page: &[u8]| replaced(page, "\n| 2", "\n\x1b[32m|\u{a0}2");
        let joined = merge(&coloured(&base), &coloured(&ours), &coloured(&theirs));
        assert_eq!(joined, merge(&base, &ours, &theirs).as_deref().map(coloured));
    }
}
