//! The ways a file says that a task is done: a box, a status, or a check mark in a heading.

use std::ops::Range;

use crate::spec::text::{self, Line};

const CHECKS: [char; 5] = ['✅', '✓', '✔', '☑', '🗹'];
/// Follows a check mark to ask for its emoji form.
const EMOJI_FORM: char = '\u{fe0f}';

pub fn is_check(c: char) -> bool {
    CHECKS.contains(&c)
}

pub fn is_check_part(c: char) -> bool {
    !c.is_ascii() && (is_check(c) || c == EMOJI_FORM)
}

/// The text to replace in order to change a task's state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    pub kind: Kind,
    pub range: Range<usize>,
    pub is_set: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// What is between the brackets.
    Box,
    /// The words of a Status field or cell.
    Status,
    /// A heading's check mark and the space before it, or the place for one.
    Check,
}

impl Mark {
    /// The box at the start of `text`, which is at `offset` in the file, and the text after it.
    pub fn of_box(text: &str, offset: usize) -> Option<(Mark, &str)> {
        let inside = text.strip_prefix('[').or_else(|| text.strip_prefix("`["))?;
        let sign = inside.chars().next().filter(|sign| *sign != 'P')?;
        let after = &inside[sign.len_utf8()..];
        let after = after.strip_prefix(EMOJI_FORM).unwrap_or(after);
        let rest = after.strip_prefix(']')?;
        let end = offset + text.len();
        let is_set = matches!(sign, 'x' | 'X') || is_check(sign);
        let mark = Mark { kind: Kind::Box, range: end - inside.len()..end - after.len(), is_set };
        Some((mark, if text.starts_with('`') { rest.strip_prefix('`').unwrap_or(rest) } else { rest }))
    }

    /// The state in a Status field or cell. A remark after it is not part of the mark.
    pub fn of_status(value: &str, offset: usize) -> Mark {
        if let Some((mark, _)) = Mark::of_box(value, offset) {
            return mark;
        }
        let range = value_range(value, offset);
        let state = &value[range.start - offset..];
        let is_set = state.starts_with(is_check) || starts_with_any(state, &["complete", "done"]);
        Mark { kind: Kind::Status, range, is_set }
    }

    /// The boxes and check marks in a heading's text.
    pub fn in_heading(text: &str, offset: usize) -> Vec<Mark> {
        let mut marks = Vec::new();
        let mut read = 0;
        for (at, c) in text.char_indices() {
            if at < read {
                continue;
            }
            if text[at..].starts_with('[')
                && let Some((mark, rest)) = Mark::of_box(&text[at..], offset + at)
                && (mark.is_set || text[at + 1..].starts_with([' ', '~', '-']))
            {
                read = text.len() - rest.len();
                marks.push(mark);
            } else if is_check(c) {
                let start = at - usize::from(at > read && text[..at].ends_with(' '));
                let rest = text[at..].trim_start_matches(is_check_part);
                read = text.len() - if at == 0 { rest.trim_start() } else { rest }.len();
                marks.push(Mark { kind: Kind::Check, range: offset + start..offset + read, is_set: true });
            }
        }
        marks
    }
}

/// The words of a field's value, without the emphasis around them or a remark after them.
pub fn value_range(value: &str, offset: usize) -> Range<usize> {
    let words = value.trim_start_matches(['*', '_', '`', ' ', '\t']);
    let start = offset + value.len() - words.len();
    let remark = words.find(['(', ',', ';', '—', '–', '*', '`', '|', '<']).into_iter().chain(words.find(" - ")).min();
    start..start + words[..remark.unwrap_or(words.len())].trim_end_matches(['_', ' ', '\t']).len()
}

pub fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix)))
}

/// A line such as `- **Status**: pending`, with or without the bullet and the emphasis.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub line: Line<'a>,
    pub name: &'a str,
    pub value: &'a str,
}

impl<'a> Field<'a> {
    pub fn first(lines: &[Line<'a>], name: &str) -> Option<Field<'a>> {
        lines.iter().find_map(|&line| {
            let content = text::list_item(line.text).unwrap_or(line.text).trim_start_matches(['*', '_', ' ', '\t']);
            let (name, rest) =
                content.split_at_checked(name.len()).filter(|(start, _)| start.eq_ignore_ascii_case(name))?;
            let after_colon = rest.trim_start_matches(['*', '_', ' ']).strip_prefix([':', '：'])?;
            Some(Field { line, name, value: after_colon.trim_start_matches(['*', '_']).trim_start() })
        })
    }

    /// Where the value starts in the file.
    pub fn offset(&self) -> usize {
        self.line.end() - self.value.len()
    }

    pub fn says(&self, answers: &[&str]) -> bool {
        let value = &self.value[value_range(self.value, 0).start..];
        value.starts_with(is_check) || starts_with_any(value, answers)
    }
}
