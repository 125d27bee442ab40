//! The critical findings of an analysis, which agents write as tables, lists or headings.

use super::blocks::{Block, blocks};
use crate::spec::docs::outline::{opens_with, says_none, slug};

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

/// The levels of the enclosing headings that change how a block is read.
#[derive(Default)]
struct Scope {
    /// Nothing under it is a finding.
    aside: Option<usize>,
    /// Every item under it is one.
    listing: Option<usize>,
}

impl Scope {
    /// Goes on under this heading, and returns whether it is an open finding itself.
    fn enter(&mut self, level: usize, title: &str) -> bool {
        const ASIDES: [&str; 8] =
            ["legend", "severity", "metrics", "next actions", "next steps", "resolved", "fixed", "key"];
        self.aside = self.aside.filter(|outer| level > *outer);
        self.listing = self.listing.filter(|outer| level > *outer);
        let is_aside = level > 1 && (ASIDES.iter().any(|name| opens_with(title, name)) || is_settled(title));
        let is_finding = after_label(title).is_some_and(says_something) || self.listing.is_some();
        let is_open = is_finding && !is_aside && self.aside.is_none();
        if !is_finding && opens_with(title, "critical") && !opens_with(title, "critical path") {
            self.listing = Some(level);
        }
        // What stands under a finding's own heading describes it.
        if is_aside || is_finding {
            self.aside.get_or_insert(level);
        }
        is_open
    }

    fn finding_in_row(&self, header: &[String], cells: &[String]) -> Option<String> {
        let is_legend =
            header.iter().any(|name| ["meaning", "definition", "count", "criteria"].contains(&name.as_str()));
        let is_critical = |cell: &String| slug(cell) == "critical" || after_label(cell).is_some() && cell.len() < 30;
        let is_marked_done = header.iter().zip(cells).any(|(name, cell)| {
            name == "status" && (cell.contains('✅') || SETTLED.iter().any(|word| opens_with(cell, word)))
        });
        let counts = (self.listing.is_some() || cells.iter().any(is_critical)) && !is_legend && !is_marked_done;
        Some(cells.join(" | ")).filter(|row| counts && says_something(row))
    }

    fn finding_in_text(&self, depth: usize, text: String) -> Option<String> {
        let is_listed = self.listing.is_some() && depth == 1 && says_something(&text);
        let is_legend = opens_with(&text, "critical") && text.contains("Violates constitution MUST");
        (!is_legend && (is_listed || after_label(&text).is_some_and(says_something))).then_some(text)
    }
}

/// The open CRITICAL findings of an analysis.
pub fn critical(analysis: &str) -> Vec<String> {
    let (mut found, mut header, mut scope) = (Vec::new(), Vec::new(), Scope::default());
    let is_open = |text: &String| !is_settled(text);
    for block in blocks(analysis) {
        match block {
            Block::Heading(level, title) => found.extend(scope.enter(level, &title).then_some(title)),
            Block::Header(cells) => header = cells.iter().map(|cell| slug(cell)).collect(),
            _ if scope.aside.is_some() => {}
            Block::Row(cells) => found.extend(scope.finding_in_row(&header, &cells).filter(is_open)),
            Block::Text(depth, text) => found.extend(scope.finding_in_text(depth, text).filter(is_open)),
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_only_open_critical_findings() {
        let table = "| ID | Severity | Summary |\n|-|-|-|\n";
        for (analysis, expected) in [
            (format!("{table}| C1 | **CRITICAL** | Must be resolved |\n| C2 | LOW | A critical path |"), 1),
            (format!("{table}| C1 | CRITICAL | Gap (resolved) |\n| C2 | ~~CRITICAL~~ | Gap |"), 0),
            ("Findings:\n| ID | Severity | Summary | Fix\n|-|-|\n| C1 | CRITICAL | Gap |".into(), 1),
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
}
