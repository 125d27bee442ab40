//! The findings of a review, which are the boxes under its `## Feedback`.

use anyhow::Result;

use crate::fail;
use crate::spec::docs::outline::{indent, section, slug};
use crate::spec::docs::saved;
use crate::spec::text;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// With its continuation lines, as one line.
    pub text: String,
    pub done: bool,
    pub line: usize,
}

/// Each finding with the offset of the mark in its box.
fn boxes(text: &str) -> Option<Vec<(Finding, usize)>> {
    let mut found: Vec<(Finding, usize)> = Vec::new();
    let mut open = None;
    for line in section(text, "Feedback")?.into_iter().filter(|line| !line.text.trim().is_empty()) {
        let item = text::list_item(line.text).unwrap_or_default();
        let boxed = item.split_at_checked(3).filter(|(mark, _)| matches!(*mark, "[ ]" | "[x]" | "[X]"));
        open = open.filter(|outer| indent(line.text) > *outer && boxed.is_none());
        if let Some((mark, rest)) = boxed {
            // "- [ ] None" is how some reviewers say that all is well.
            if !matches!(slug(rest).as_str(), "" | "none" | "n-a" | "no-findings" | "no-issues" | "no-issues-found") {
                let finding = Finding { text: rest.trim().to_owned(), done: mark != "[ ]", line: line.number };
                found.push((finding, line.end() - item.len() + 1));
                open = Some(indent(line.text));
            }
        } else if let Some((finding, _)) = found.last_mut().filter(|_| open.is_some()) {
            finding.text.extend([" ", line.text.trim()]);
        }
    }
    Some(found)
}

/// The boxes under `## Feedback`; `None` without that section.
pub fn feedback(bytes: &[u8]) -> Option<Vec<Finding>> {
    Some(boxes(&text::markdown(bytes))?.into_iter().map(|(finding, _)| finding).collect())
}

/// Ticks or clears the finding with this text; of several, the first that needs it.
pub fn set_done(bytes: &[u8], text: &str, done: bool) -> Result<Vec<u8>> {
    let review = text::markdown(bytes);
    let same: Vec<_> = boxes(&review).into_iter().flatten().filter(|(finding, _)| finding.text == text).collect();
    if same.is_empty() {
        fail!(
            UnknownFinding,
            format!("review.md no longer lists \"{text}\""),
            "Put the finding back under ## Feedback."
        );
    }
    let first = same.iter().find(|(finding, _)| finding.done != done);
    let mark = first.map(|(_, at)| (*at..at + 1, if done { "x" } else { " " }.to_owned()));
    Ok(saved::spliced(bytes, mark.into_iter().collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticking_a_finding_changes_one_byte() {
        let review = "\u{feff}# Review\r\n- [ ] other\r\n## Feedback\r\n* [ ] Fix it\r\n  now\r\n- [X] Old\r\n## Notes\r\n- [ ] no";
        let found = feedback(review.as_bytes()).unwrap();
        assert_eq!(
            found.iter().map(|one| (one.text.as_str(), one.done, one.line)).collect::<Vec<_>>(),
            [("Fix it now", false, 4), ("Old", true, 6)]
        );
        assert_eq!(
            set_done(review.as_bytes(), "Fix it now", true).unwrap(),
            review.replace("* [ ]", "* [x]").as_bytes()
        );
        assert_eq!((feedback(b"# Review"), feedback(b"## Feedback\nNone.")), (None, Some(vec![])));
    }
}
