//! The other specs that a spec waits for.

use anyhow::Result;

use super::outline::{outer_items, says_none, section, unlinked};
use crate::fail;

/// The name and line of each bullet under `## Depends On`.
pub fn specs(text: &str) -> Result<Vec<(String, usize)>> {
    let mut names = Vec::new();
    if !["epends", "EPENDS"].iter().any(|word| text.contains(word)) {
        return Ok(names);
    }
    let mut lines = section(text, "Depends On").unwrap_or_default();
    lines.retain(|line| !line.text.trim().is_empty());
    for (line, item) in outer_items(lines) {
        let item = ["[ ] ", "[x] ", "[X] "].iter().find_map(|mark| item.strip_prefix(mark)).unwrap_or(item);
        // A remark may follow the name.
        let listed = [" - ", " — ", " – ", " (", ": ", "<!--"]
            .iter()
            .fold(item, |rest, mark| rest.split(mark).next().unwrap_or(rest));
        if says_none(listed) {
            continue;
        }
        for written in listed.split(',').filter(|written| !written.trim().is_empty()) {
            let written = unlinked(written);
            let path = written.split('`').nth(1).unwrap_or(written).trim_matches(['*', '"', ' ', '\t', '.', ':']);
            let Some(name) =
                path.rsplit('/').find(|part| part.contains(char::is_alphanumeric) && !part.ends_with(".md"))
            else {
                fail!(
                    BadDependency,
                    format!("line {} under \"Depends On\" names no spec: {item}", line.number),
                    "Start the bullet with the name of the spec's folder."
                );
            };
            names.push((name.to_owned(), line.number));
        }
    }
    Ok(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_names_however_they_are_dressed() {
        let text = "## Depends on\r\n- auth (for tokens)\r\n  - why\r\n* `no-cache` too\r\n1. [db](../db/a.md) - x\r\n- specs/ui/\r\n## B\r\n- c";
        let expected = [("auth", 2), ("no-cache", 4), ("db", 5), ("ui", 6)].map(|(name, line)| (name.to_owned(), line));
        assert_eq!(specs(text).unwrap(), expected);
        assert_eq!(specs("Depends On\n---\n- _None._\n<!-- - a -->").unwrap(), []);
    }
}
