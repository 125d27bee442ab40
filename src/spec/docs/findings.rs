//! What the reading steps produce: review findings, an analysis, research and learnings.

use std::collections::HashSet;

use anyhow::Result;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::outline::{heading, indent, opens_with, says_none, section, slug};
use super::saved;
use crate::fail;
use crate::spec::text::{self, Region};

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
                found.push((finding, line.start + line.text.len() - item.len() + 1));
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
            "unknown_finding",
            format!("review.md no longer lists \"{text}\""),
            "Put the finding back under ## Feedback."
        );
    }
    let first = same.iter().find(|(finding, _)| finding.done != done);
    let mark = first.map(|(_, at)| (*at..at + 1, if done { "x" } else { " " }.to_owned()));
    Ok(saved::spliced(bytes, &review, mark.into_iter().collect()))
}

/// A block's text without markup. Struck-out and ticked text is dealt with, so it is left out.
enum Block {
    Heading(usize, String),
    Header(Vec<String>),
    Row(Vec<String>),
    /// A paragraph, or a list item with its depth.
    Text(usize, String),
}

fn blocks(text: &str) -> Vec<Block> {
    let prose = text::prose(text);
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let (mut blocks, mut cells, mut words, mut depth) = (Vec::new(), Vec::new(), String::new(), 0);
    let (mut struck, mut ticked) = (false, false);
    for event in Parser::new_ext(&prose, options) {
        let mut take = || std::mem::take(&mut words).trim().to_owned();
        match event {
            Event::Start(Tag::Item) | Event::End(TagEnd::Item | TagEnd::Paragraph) => {
                let text = take();
                blocks.extend((!std::mem::take(&mut ticked) && !text.is_empty()).then_some(Block::Text(depth, text)));
                depth = depth + usize::from(event == Event::Start(Tag::Item))
                    - usize::from(event == Event::End(TagEnd::Item));
            }
            Event::End(TagEnd::Heading(level)) => blocks.push(Block::Heading(level as usize, take())),
            Event::End(TagEnd::TableCell) => cells.push(take()),
            Event::End(TagEnd::TableHead) => blocks.push(Block::Header(std::mem::take(&mut cells))),
            Event::End(TagEnd::TableRow) => blocks.push(Block::Row(std::mem::take(&mut cells))),
            Event::Start(Tag::Strikethrough) | Event::End(TagEnd::Strikethrough) => struck = !struck,
            Event::TaskListMarker(done) => ticked = done,
            Event::Text(text) | Event::Code(text) if !struck => words.push_str(&text),
            Event::SoftBreak | Event::HardBreak => words.push(' '),
            _ => {}
        }
    }
    blocks
}

const SETTLED: [&str; 7] = ["resolved", "fixed", "closed", "addressed", "done", "dismissed", "remediated"];

/// Whether one part of the text is just a word such as "resolved". "Must be resolved" is not.
fn is_settled(text: &str) -> bool {
    text.split(['(', ')', '[', ']', ':', '|', '—', '→', '.']).flat_map(|part| part.split(" - ")).any(|part| {
        let part = slug(part);
        let (word, rest) = part.split_once('-').unwrap_or((&part, ""));
        SETTLED.contains(&word) && (rest.is_empty() || ["in-", "by-", "20"].iter().any(|next| rest.starts_with(next)))
    })
}

/// What follows the label in `CRITICAL: …`, `[CRITICAL] …`, `C1 (Critical) …` or `Severity: critical`.
fn after_label(text: &str) -> Option<&str> {
    let at = text.to_ascii_lowercase().find("critical")?;
    let (before, after) = (&text[..at], &text[at + "critical".len()..]);
    let is_id = |word: &str| {
        word.contains(char::is_alphabetic) && word.contains(char::is_numeric) || word.eq_ignore_ascii_case("finding")
    };
    let leads = before.split(|c: char| !c.is_alphanumeric()).all(|word| word.is_empty() || is_id(word));
    let is_set_off =
        after.trim_start().starts_with([':', ']', ')', '-', '—', '–', '|', '(', '[']) && !after.starts_with('-');
    let is_tagged = before.ends_with(['[', '(']) && is_set_off || slug(before).ends_with("severity");
    let is_shouted = text[at..].starts_with("CRITICAL")
        && !["issue", "issues", "finding", "findings", "count"].iter().any(|word| opens_with(after, word));
    if is_tagged {
        Some(if after.contains(char::is_alphanumeric) { after } else { before })
    } else {
        (leads && (is_set_off || is_shouted)).then_some(after)
    }
}

/// Whether the text is a finding and not "None" or a count.
fn says_something(text: &str) -> bool {
    let words = slug(text);
    let is_all_clear =
        words.starts_with("no-") && ["critical", "issues", "findings"].iter().any(|word| words.contains(word));
    let is_count = words.split('-').all(|word| {
        word.parse::<u32>().is_ok()
            || ["critical", "high", "medium", "low", "issues", "findings", "found", "open"].contains(&word)
    });
    !(is_all_clear || is_count || words.starts_with("0-") || says_none(text) && !words.starts_with("no-"))
}

/// The open CRITICAL findings of an analysis.
pub fn critical(analysis: &str) -> Vec<String> {
    const ASIDES: [&str; 8] =
        ["legend", "severity", "metrics", "next actions", "next steps", "resolved", "fixed", "key"];
    let (mut found, mut header) = (Vec::new(), Vec::new());
    // The levels of the enclosing headings that switch findings off, or make every item one.
    let (mut aside, mut listing) = (None, None);
    for block in blocks(analysis) {
        let finding = match block {
            Block::Heading(level, title) => {
                let is_aside = level > 1 && (ASIDES.iter().any(|name| opens_with(&title, name)) || is_settled(&title));
                aside = aside.filter(|outer| level > *outer).or(is_aside.then_some(level));
                let is_finding =
                    after_label(&title).is_some_and(says_something) || listing.is_some_and(|outer| level > outer);
                listing = listing
                    .filter(|outer| level > *outer)
                    .or((!is_finding && opens_with(&title, "critical") && !opens_with(&title, "critical path"))
                        .then_some(level));
                let reported = (is_finding && aside.is_none()).then_some(title);
                // What stands under a finding's own heading describes it.
                aside = aside.or(is_finding.then_some(level));
                found.extend(reported);
                None
            }
            Block::Header(cells) => {
                header = cells.iter().map(|cell| slug(cell)).collect();
                None
            }
            Block::Row(cells) => {
                let is_legend =
                    header.iter().any(|name| ["meaning", "definition", "count", "criteria"].contains(&name.as_str()));
                let is_critical =
                    |cell: &String| slug(cell) == "critical" || after_label(cell).is_some() && cell.len() < 30;
                let is_marked_done = header.iter().zip(&cells).any(|(name, cell)| {
                    name == "status" && (cell.contains('✅') || SETTLED.iter().any(|word| opens_with(cell, word)))
                });
                let counts = (listing.is_some() || cells.iter().any(is_critical)) && !is_legend && !is_marked_done;
                Some(cells.join(" | ")).filter(|row| counts && says_something(row))
            }
            Block::Text(depth, text) => {
                let is_listed = listing.is_some() && depth == 1 && says_something(&text);
                let is_legend = opens_with(&text, "critical") && text.contains("Violates constitution MUST");
                (!is_legend && (is_listed || after_label(&text).is_some_and(says_something))).then_some(text)
            }
        };
        found.extend(finding.filter(|text| aside.is_none() && !is_settled(text)));
    }
    found
}

/// Whether the document has more than headings and placeholders.
pub fn has_content(text: &str) -> bool {
    let is_written = |text: &String| {
        let value = text.split_once(':').map_or(text.as_str(), |(_, value)| value).trim();
        let is_placeholder = value.starts_with('[') && value.ends_with(']') || opens_with(text, "todo");
        !is_placeholder && !matches!(slug(value).as_str(), "" | "tbd" | "n-a" | "none" | "todo" | "needs-clarification")
    };
    blocks(text).iter().any(|block| match block {
        Block::Text(_, text) => is_written(text),
        Block::Row(cells) => cells.iter().any(is_written),
        _ => false,
    })
}

/// `after` without the added lines that repeat one in `before` or an earlier added one, whatever
/// their bullet, case or punctuation. Headings, tables and code repeat for good reasons, and stay.
pub fn without_repeats(before: &[u8], after: &[u8]) -> Vec<u8> {
    let (old, Some(new)) = (text::decode(before), saved::editable(after)) else { return after.to_vec() };
    let learning = |line: &text::Line| {
        let words = text::list_item(line.text).unwrap_or(line.text).replace(['`', '*'], "").to_lowercase();
        let words: Vec<&str> = words.trim_end().trim_end_matches(['.', '!']).split_whitespace().collect();
        let is_sentence = words.len() > 2 && heading(line.text).is_none() && !line.text.starts_with('|');
        let is_learning = line.region == Region::Prose
            && indent(line.text) < 2
            && (is_sentence || text::list_item(line.text).is_some());
        is_learning.then(|| words.join(" "))
    };
    let (old_lines, new_lines): (Vec<_>, Vec<_>) = (text::lines(&old).collect(), text::lines(&new).collect());
    let [old_texts, new_texts] =
        [&old_lines, &new_lines].map(|lines| lines.iter().map(|line| line.text).collect::<Vec<_>>());
    let mut added = vec![true; new_lines.len()];
    for step in similar::capture_diff_slices(similar::Algorithm::Myers, &old_texts, &new_texts) {
        added[step.new_range()].fill(step.tag() != similar::DiffTag::Equal);
    }
    // Only lines that are still there count as known, so that a moved line is not lost.
    let mut known: HashSet<String> =
        new_lines.iter().zip(&added).filter(|(_, added)| !**added).filter_map(|(line, _)| learning(line)).collect();
    let mut kept = String::new();
    for (index, line) in new_lines.iter().enumerate() {
        let next = new_lines.get(index + 1);
        let continues = next.is_some_and(|next| indent(next.text) >= 2 && !next.text.trim().is_empty());
        if !added[index] || learning(line).is_none_or(|words| known.insert(words)) || continues {
            kept.push_str(&new[line.start..next.map_or(new.len(), |next| next.start)]);
        }
    }
    saved::replace(after, &kept)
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

    #[test]
    fn counts_only_open_critical_findings() {
        let table = "| ID | Severity | Summary |\n|-|-|-|\n";
        for (analysis, expected) in [
            (format!("{table}| C1 | **CRITICAL** | Must be resolved |\n| C2 | LOW | A critical path |"), 1),
            (format!("{table}| C1 | CRITICAL | Gap (resolved) |\n| C2 | ~~CRITICAL~~ | Gap |"), 0),
            ("| Severity | N |\n|-|-|\n| CRITICAL | 0 |".into(), 0),
            ("- Critical issues: 0\n- CRITICAL: 0\n- No CRITICAL findings.\n- CRITICAL: none\n\nIf CRITICAL issues exist, stop.".into(), 0),
            ("- [ ] CRITICAL: no task covers FR-1\n- [x] CRITICAL: gap\n- C3 (Critical) gap\n- HIGH: x".into(), 2),
            ("## Critical Issues\n- Gap\n  - detail\n## High\n- Other\n## Legend\n- CRITICAL: blocks".into(), 1),
            ("## Critical Issues (0)\n- None\n".into(), 0),
            ("### C1 Gap\n- **Severity**: CRITICAL".into(), 1),
        ] {
            assert_eq!(critical(&analysis).len(), expected, "{analysis}");
        }
    }

    #[test]
    fn placeholders_are_not_content() {
        assert!(!has_content("# Research\n## Findings\n- Decision: [what was chosen]\n\nTBD\n<!-- x -->"));
        assert!(has_content("# Research\n- Decision: use SQLite"));
    }

    #[test]
    fn drops_only_added_repeats() {
        let before = "- Run `make` first.\r\n- Same\r\n- Same\r\n";
        let after = format!("{before}* run make first\r\n- New\r\n- New\r\n");
        assert_eq!(without_repeats(before.as_bytes(), after.as_bytes()), format!("{before}- New\r\n").as_bytes());
    }
}
