//! The few shapes that every document shares: sections, lists and `**Label**: value` lines.

use std::ops::Range;

use crate::spec::heading::outline;
use crate::spec::text::{self, Line};

/// Whether `text` begins with these words, whatever the case and decoration.
pub fn opens_with(text: &str, words: &str) -> bool {
    let text = text.trim_start_matches(|c: char| !c.is_alphabetic());
    text.split_at_checked(words.len())
        .is_some_and(|(start, rest)| start.eq_ignore_ascii_case(words) && !rest.starts_with(char::is_alphanumeric))
}

/// The lines under every heading that opens with `title`, without subheadings; `None` without one.
pub fn section<'a>(text: &'a str, title: &str) -> Option<Vec<Line<'a>>> {
    let (mut found, mut inside) = (None::<Vec<Line>>, None);
    for (line, heading) in outline(text) {
        match heading {
            // A level 1 heading is the document's title, which may well start with the same word.
            Some((level, name)) if inside.is_none_or(|outer| level <= outer) => {
                inside = (opens_with(name, title) && (level > 1 || name.len() == title.len())).then_some(level);
                if inside.is_some() {
                    found.get_or_insert_default();
                }
            }
            None if inside.is_some() => found.get_or_insert_default().push(line),
            _ => {}
        }
    }
    found
}

pub fn indent(line: &str) -> usize {
    line.chars().take_while(|c| c.is_whitespace()).map(|c| if c == '\t' { 4 } else { 1 }).sum()
}

/// The list items among `lines` that are not nested in another, with the text after the bullet.
pub fn outer_items<'a>(lines: Vec<Line<'a>>) -> impl Iterator<Item = (Line<'a>, &'a str)> {
    let mut outer = usize::MAX;
    lines.into_iter().filter_map(move |line| {
        let item = text::list_item(line.text)?;
        outer = outer.min(indent(line.text));
        (indent(line.text) < outer + 2).then_some((line, item))
    })
}

/// Where the cells of a table row are, padding included.
pub fn cells(line: &Line) -> Vec<Range<usize>> {
    let bars = line.text.match_indices('|').map(|(at, _)| at).filter(|at| !line.text[..*at].ends_with('\\'));
    let mut from = 0;
    let mut cells: Vec<_> =
        bars.chain([line.text.len()]).map(|bar| std::mem::replace(&mut from, bar + 1)..bar).collect();
    cells.retain(|cell| cell.start > 0 && cell.end < line.text.len() || !line.text[cell.clone()].trim().is_empty());
    cells.into_iter().map(|cell| line.start + cell.start..line.start + cell.end).collect()
}

/// The label and value of `**Label**: value`, `**Label:** value` or `Label: value`, perhaps in a list.
pub fn field(line: &str) -> Option<(&str, &str)> {
    let line = text::list_item(line).unwrap_or(line).trim();
    let (label, value) = line[..].split_at(line.bytes().take(40).position(|byte| byte == b':')?);
    let value = &value[1..];
    let value = if label.ends_with(['*', '_']) { value } else { value.trim_start_matches(['*', '_']) };
    Some((label.trim_matches(['*', '_', ' ']), value.trim()))
}

/// Whether a value says that there is nothing: "None", "N/A", a dash.
pub fn says_none(value: &str) -> bool {
    let is_name = || value.split_whitespace().next().is_some_and(|word| word.trim_end_matches('-').contains('-'));
    !value.contains(char::is_alphanumeric)
        || ["none", "n/a", "no", "nothing", "not applicable"].iter().any(|word| opens_with(value, word)) && !is_name()
}

/// Lower-case words joined by hyphens.
pub fn slug(text: &str) -> String {
    let words: Vec<&str> = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("-").to_lowercase()
}

/// The number and name of an id such as `006-text-processing`.
pub fn numbered(id: &str) -> Option<(u64, &str)> {
    let (number, name) = id.split_once(['-', '_'])?;
    Some((number.parse().ok()?, name))
}

/// The text of the first link in `text`, else all of it.
pub fn unlinked(text: &str) -> &str {
    text.split_once("](").and_then(|(before, _)| before.rsplit_once('[')).map_or(text, |(_, label)| label)
}

/// The parts of a line that are outside code spans.
pub fn outside_code(line: &str) -> Vec<Range<usize>> {
    use pulldown_cmark::{Event, Parser};
    let (mut parts, mut start) = (Vec::new(), line.len() - line.trim_start().len());
    let offset = start;
    if line.contains('`') {
        for (_, span) in
            Parser::new(&line[offset..]).into_offset_iter().filter(|(event, _)| matches!(event, Event::Code(_)))
        {
            parts.push(start..offset + span.start);
            start = offset + span.end;
        }
    }
    parts.push(start..line.len());
    parts
}
