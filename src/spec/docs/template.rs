//! Telling a written document from the template that Spec Kit's scripts copy into place. A marker
//! counts only where the template has it, because a real spec may well talk about `$ARGUMENTS`.

use super::outline::outside_code;
use crate::spec::heading::{Heading, is_rule};
use crate::spec::text::{self, Line, Region};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Spec,
    Plan,
    Tasks,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Heading,
    /// On a line that starts with this label.
    After(&'static str),
    Comment,
    /// In a list item, outside code spans.
    Item,
    Anywhere,
}

const PLAN_TITLE_BLOCK: [&str; 2] = ["[FEATURE]", "[###-feature-name]"];
const FULL_PLAN_LINES: usize = 40;

fn markers(kind: Kind) -> &'static [(&'static str, Place)] {
    match kind {
        Kind::Spec => &[
            ("[FEATURE NAME]", Place::Heading),
            ("[Brief Title]", Place::Heading),
            ("[DATE]", Place::After("**Created")),
            ("\"$ARGUMENTS\"", Place::After("**Input")),
            ("ACTION REQUIRED", Place::Comment),
        ],
        Kind::Plan => &[
            ("[FEATURE]", Place::Heading),
            ("[###-feature-name]", Place::After("**Branch")),
            ("[e.g., Python 3.11", Place::After("**Language")),
            ("# [REMOVE IF UNUSED]", Place::Anywhere),
            ("ACTION REQUIRED", Place::Comment),
        ],
        Kind::Tasks => &[
            ("[FEATURE NAME]", Place::Heading),
            ("] TXXX", Place::Item),
            ("SAMPLE TASKS", Place::Comment),
            ("[Entity1]", Place::Item),
        ],
    }
}

/// Sample content that goes as soon as anyone writes the document, however carelessly.
fn samples(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::Spec => &["[FEATURE NAME]", "System MUST [specific capability"],
        Kind::Plan => &["[FEATURE]", "[Extract from feature spec", "[e.g., Python 3.11"],
        Kind::Tasks => &["Create [Entity1] model", "] TXXX"],
    }
}

fn holds(line: &Line, marker: &str, place: Place) -> bool {
    let is_prose = line.region == Region::Prose;
    line.text.contains(marker)
        && match place {
            Place::Anywhere if !is_prose => true,
            Place::Comment => line.region == Region::Comment,
            Place::After(label) => is_prose && line.text.starts_with(label),
            Place::Heading if Heading::marked(line.text).is_none() => false,
            Place::Item if text::list_item(line.text).is_none() => false,
            _ => is_prose && outside_code(line.text).into_iter().any(|part| line.text[part].contains(marker)),
        }
}

fn has_body(kind: Kind, text: &str) -> bool {
    text::lines(text).any(|line| match (line.region, Heading::at(text, &line)) {
        // Some layouts write each task as a heading.
        (Region::Prose, Some(Heading { level, title, .. })) => {
            let is_task =
                title.strip_prefix('T').is_some_and(|id| id.trim_start_matches('-').starts_with(char::is_numeric));
            kind == Kind::Tasks && level > 1 && is_task
        }
        (Region::Prose | Region::Fence, _) => !line.text.trim().is_empty() && !is_rule(line.text),
        _ => false,
    })
}

/// Why the document is not really filled in, to follow its name in a sentence.
pub fn unfilled(kind: Kind, text: &str, template: Option<&str>) -> Option<String> {
    if !has_body(kind, text) {
        return Some(if text.trim().is_empty() { "is empty" } else { "has only headings" }.to_owned());
    }
    if template.is_some_and(|template| template.split_whitespace().eq(text.split_whitespace())) {
        return Some("is still its template".to_owned());
    }
    // Finished plans do turn up with the title block untouched.
    let is_forgiven = |marker| PLAN_TITLE_BLOCK.contains(marker) && text.lines().count() >= FULL_PLAN_LINES;
    markers(kind).iter().filter(|(marker, _)| text.contains(marker) && !is_forgiven(marker)).find_map(
        |(marker, place)| {
            let line = text::lines(text).find(|line| holds(line, marker, *place))?;
            Some(format!(
                "still has the template's {} on line {}",
                marker.trim_start_matches([']', '#', ' ']),
                line.number
            ))
        },
    )
}

/// Whether the document is empty or an essentially untouched template. Files that people already
/// have are judged by this: a forgotten placeholder is no reason to write one again.
pub fn is_blank(kind: Kind, text: &str) -> bool {
    !has_body(kind, text) || samples(kind).iter().all(|sample| text.contains(sample))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_marker_counts_only_where_the_template_has_it() {
        for (kind, text, expected) in [
            (Kind::Spec, " \r\n", Some("is empty")),
            (Kind::Spec, "# A\n<!-- b -->\n## C\n", Some("has only headings")),
            (Kind::Spec, "# Own\r\nFill me\r\n", Some("is still its template")),
            (Kind::Spec, "# Spec: [FEATURE NAME]\nText", Some("still has the template's [FEATURE NAME] on line 1")),
            (Kind::Spec, "# Logs\nPrint [DATE], \"$ARGUMENTS\" and ACTION REQUIRED.", None),
            (Kind::Tasks, "# T\n- [ ] TXXX Polish", Some("still has the template's TXXX on line 2")),
            (Kind::Tasks, "- [ ] T001 Reject `[Entity1]`", None),
        ] {
            assert_eq!(unfilled(kind, text, Some("# Own\nFill me\n")).as_deref(), expected, "{text}");
        }
        assert!(!is_blank(Kind::Spec, "# Spec: [FEATURE NAME]\nReal text"));
    }
}
