//! A feature's `progress.md`: entries separated by `---`, only ever added to.
//!
//! Only a `---` in the first column separates. One inside an entry is written with a space before
//! it, which renders the same and, unlike tracking fences, survives an entry that leaves one open.

use super::saved;
use crate::spec::text::{self, Region};

const SEPARATOR: &str = "---";
const MAX_ENTRY_BYTES: usize = 1500;

fn is_separator(line: &str) -> bool {
    line.trim_end() == SEPARATOR
}

/// `existing`, byte for byte, followed by the entry.
pub fn append(existing: &[u8], entry: &str) -> Vec<u8> {
    let lines: Vec<&str> = entry.lines().collect();
    let is_text = |line: &&str| !line.trim().is_empty() && !is_separator(line);
    let (Some(first), Some(last)) = (lines.iter().position(is_text), lines.iter().rposition(is_text)) else {
        return existing.to_vec();
    };
    let old = text::markdown(existing);
    let mut added = String::from(if old.is_empty() || old.ends_with('\n') { "" } else { "\n" });
    added += match old.trim_end().lines().last() {
        None => "",
        Some(line) if is_separator(line) => "\n",
        Some(_) => "\n---\n\n",
    };
    for line in &lines[first..=last] {
        added.extend([if is_separator(line) { " " } else { "" }, line, "\n"]);
    }
    saved::appended(existing, &added)
}

/// The last `count` entries, oldest first, each cut to a bounded size.
pub fn tail(bytes: &[u8], count: usize) -> Vec<String> {
    let text = text::markdown(bytes);
    let lines: Vec<&str> =
        text::lines(&text).filter(|line| line.region != Region::FrontMatter).map(|line| line.text).collect();
    let entries = lines.rsplit(|line| is_separator(line)).map(|entry| entry.join("\n").trim().to_owned());
    let is_title = |entry: &str| entry.starts_with("# ") && !entry.contains('\n');
    let mut last: Vec<String> = entries.filter(|entry| !entry.is_empty() && !is_title(entry)).take(count).collect();
    for entry in last.iter_mut().filter(|entry| entry.len() > MAX_ENTRY_BYTES) {
        entry.replace_range(entry.floor_char_boundary(MAX_ENTRY_BYTES - '…'.len_utf8()).., "…");
    }
    last.reverse();
    last
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_stay_whole_and_earlier_bytes_stay_put() {
        let first = b"# Log\r\n---\r\nOne";
        let second = append(first, "---\nTwo\n---\n```\nopen\n");
        assert_eq!(second, b"# Log\r\n---\r\nOne\r\n\r\n---\r\n\r\nTwo\r\n ---\r\n```\r\nopen\r\n");
        assert_eq!(tail(&append(&second, "Three"), 9), ["One", "Two\n ---\n```\nopen", "Three"]);
        assert!(tail(&append(&second, &"é".repeat(2000)), 1)[0].len() <= MAX_ENTRY_BYTES);
    }
}
