//! The parts of a document that a task points at.

use super::outline::slug;
use crate::spec::heading::outline;

/// A heading with all that is under it, subheadings included.
pub struct Part<'a> {
    pub title: &'a str,
    pub text: &'a str,
    /// The text up to the first subheading.
    pub own_text: &'a str,
}

impl Part<'_> {
    pub fn has_anchor(&self, anchor: &str) -> bool {
        slug(self.title) == slug(anchor)
    }
}

pub fn parts(text: &str) -> Vec<Part<'_>> {
    let headings: Vec<_> = outline(text).filter_map(|(line, heading)| Some((line.start, heading?))).collect();
    let part = |(index, &(start, (level, title))): (usize, &(usize, (usize, _)))| {
        let later = &headings[index + 1..];
        let end = later.iter().find(|(_, (other, _))| *other <= level).map_or(text.len(), |(end, _)| *end);
        let own_end = later.first().map_or(text.len(), |(end, _)| *end);
        Part { title, text: text[start..end].trim_end(), own_text: text[start..own_end].trim_end() }
    };
    headings.iter().enumerate().map(part).collect()
}

/// Whether `text` has `name` as a whole, so that `FR-1` is not found in `FR-12`.
pub fn mentions(text: &str, name: &str) -> bool {
    text.match_indices(name).any(|(at, _)| {
        !text[..at].ends_with(char::is_alphanumeric) && !text[at + name.len()..].starts_with(char::is_alphanumeric)
    })
}
