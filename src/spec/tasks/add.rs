//! Adds a task after the last one, numbered and written like the others.

use super::{TaskFile, parse};
use crate::spec::docs::saved::spliced;

/// The file with a new open task, and that task's id. None if it would not be read back as one more task.
pub fn add(bytes: &[u8], title: &str) -> Option<(Vec<u8>, String)> {
    let file = parse(bytes);
    let last = file.tasks.iter().rfind(|task| task.parent.is_none())?;
    let (model, id) = (file.text_of(last).lines().next()?, next_id(&file, &last.id).filter(|_| last.has_id));
    let entry = match &id {
        Some(id) if file.status_blocks => {
            let level: String = model.trim_start().chars().take_while(|c| *c == '#').collect();
            let fields = "- **Status**: pending\n- **Wired**: no\n- **Verified**: no\n- **Dependencies**: none";
            format!("\n\n{level} {id}: {title}\n\n{fields}")
        }
        Some(id) if model.contains(&format!("{}. ", last.id)) => format!("\n- [ ] {id}. {title}"),
        Some(id) => format!("\n- [ ] {id} {title}"),
        None => format!("\n- [ ] {title}"),
    };
    let end = file.source[..file.tasks.iter().map(|task| task.span.end).max()?].trim_end().len();
    let entry = if file.source.contains("\r\n") { entry.replace('\n', "\r\n") } else { entry };
    let edited = spliced(bytes, vec![(end..end, entry)]);
    let mut after = parse(&edited).tasks;
    let added = after
        .pop()
        .filter(|task| !task.done && after.iter().map(|it| &it.key).eq(file.tasks.iter().map(|it| &it.key)))?;
    Some((edited, added.id))
}

/// The id after the highest of those that are built like `model`.
fn next_id(file: &TaskFile, model: &str) -> Option<String> {
    let model = model.trim_end_matches(|c: char| c.is_ascii_lowercase());
    let prefix = model.trim_end_matches(|c: char| c.is_ascii_digit());
    let highest =
        file.tasks.iter().filter_map(|task| task.id.strip_prefix(prefix)?.parse::<u64>().ok()).max().unwrap_or(0);
    Some(format!("{prefix}{:0width$}", highest.checked_add(1)?, width = model.len() - prefix.len()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_task_is_added_in_the_style_of_the_file() {
        let block = "### T-9: A\n\n- **Status**: pending\n- **Wired**: no\n- **Verified**: no\n";
        for (before, added) in [
            ("- [x] T010 A\r\n- [ ] T002 B\r\n\r\n## Notes\r\n", "B\r\n- [ ] T011 New\r\n\r\n## Notes"),
            ("- [ ] 1. A\n  - [ ] 1.1 B\n    - detail", "detail\n- [ ] 2. New"),
            ("## 2. Two\n- [ ] 2.1 A\n", "A\n- [ ] 2.2 New\n"),
            ("- [ ] A\n", "A\n- [ ] New\n"),
            (block, "no\n\n### T-10: New\n\n- **Status**: pending"),
        ] {
            let (after, _) = super::add(before.as_bytes(), "New").unwrap();
            assert!(String::from_utf8_lossy(&after).contains(added), "{}", String::from_utf8_lossy(&after));
        }
        assert!(super::add(b"# Tasks\n", "New").is_none());
    }
}
