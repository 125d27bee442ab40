//! The requirements that a task cites, and what the spec says under each.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::outline::opens_with;
use crate::spec::heading::outline;
use crate::spec::text;

const PREFIXES: [&str; 8] = ["FR", "NFR", "SC", "REQ", "AC", "TR", "BR", "SEC"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Requirement {
    pub id: String,
    /// Both are absent when the spec does not define the id.
    pub line: Option<usize>,
    pub text: Option<String>,
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    let words = line.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '-' | '.'));
    words.map(|word| word.trim_matches(['.', '-'])).filter(|word| !word.is_empty())
}

fn is_number(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit()) && word.chars().all(|c| c.is_ascii_digit() || c == '.')
}

/// The number in `US1` or `US-1`.
fn story_number(id: &str) -> Option<&str> {
    Some(id.strip_prefix("US")?.trim_start_matches('-')).filter(|number| is_number(number))
}

fn is_labelled(word: &str) -> bool {
    let is_numbered = |rest: &str| is_number(rest.trim_end_matches(|c: char| c.is_ascii_lowercase()));
    word.split_once('-').is_some_and(|(prefix, rest)| PREFIXES.contains(&prefix) && is_numbered(rest))
}

/// The ids in a task's text, each once: `FR-001`, `US1`, and the numbers after `Requirements:`.
pub fn cited(task: &str) -> Vec<String> {
    let (mut seen, mut ids) = (HashSet::new(), Vec::new());
    for line in task.lines() {
        let lowered = line.to_ascii_lowercase().replace(['*', '_'], " ");
        let label = lowered.find("requirement").and_then(|at| lowered[at..].split_once(':'));
        let listed = label.filter(|(label, _)| matches!(label.trim_end(), "requirement" | "requirements"));
        let numbers = listed.into_iter().flat_map(|(_, list)| words(list).take_while(|word| is_number(word)));
        let labelled = words(line).filter(|word| is_labelled(word) || story_number(word).is_some());
        ids.extend(labelled.chain(numbers).map(str::to_owned).filter(|id| seen.insert(id.clone())));
    }
    ids
}

pub fn find(spec: &str, id: &str) -> Requirement {
    let found = match story_number(id) {
        Some(number) => titled(spec, &format!("User Story {number}")).or_else(|| defined(spec, id)),
        None if is_number(id) => criterion(spec, id).or_else(|| defined(spec, id)),
        None => defined(spec, id),
    };
    let (line, text) = found.unzip();
    Requirement { id: id.to_owned(), line, text }
}

/// What follows `label` at the start of `line`, when it is not the start of a longer label.
fn after<'a>(line: &'a str, label: &str) -> Option<&'a str> {
    let rest = line.trim_start_matches(|c: char| !c.is_alphanumeric()).strip_prefix(label)?;
    let goes_on = rest.starts_with(char::is_alphanumeric)
        || rest.strip_prefix('.').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    (!goes_on).then(|| rest.trim_start_matches(|c: char| c.is_whitespace() || "*_:.|]`-–—".contains(c)))
}

fn plain(text: &str) -> String {
    text.replace("**", "").trim_end_matches([' ', '|', '\t']).to_owned()
}

/// The line that opens with the id: a list item, a table row or a heading.
fn defined(spec: &str, id: &str) -> Option<(usize, String)> {
    text::prose_lines(spec).find_map(|line| {
        let rest = after(line.text, id).or_else(|| after(text::list_item(line.text)?, id))?;
        Some((line.number, plain(rest)))
    })
}

/// The rest of the heading that opens with `label`, or else the first line under it.
fn titled(spec: &str, label: &str) -> Option<(usize, String)> {
    let mut lines = outline(spec);
    let (line, title) = lines.find_map(|(line, heading)| Some((line.number, after(heading?.1, label)?)))?;
    let below = lines.map(|(line, _)| line.text.trim()).find(|text| !text.is_empty()).unwrap_or_default();
    Some((line, plain(if title.is_empty() { below } else { title })))
}

/// In Kiro's form, `2.3` is the third acceptance criterion under the heading `Requirement 2`.
fn criterion(spec: &str, id: &str) -> Option<(usize, String)> {
    let Some((requirement, number)) = id.split_once('.') else { return titled(spec, &format!("Requirement {id}")) };
    let (start, _) = titled(spec, &format!("Requirement {requirement}"))?;
    let below = outline(spec).skip_while(|(line, _)| line.number <= start);
    let mut own = below.take_while(|(_, heading)| !heading.is_some_and(|(_, title)| opens_with(title, "Requirement")));
    own.find_map(|(line, _)| Some((line.number, plain(after(line.text, id).or_else(|| after(line.text, number))?))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn citations_are_told_from_other_numbers() {
        for (task, expected) in [
            ("- [ ] T012 [P] [US1] Save a note (FR-001, FR-010a, FR-001) as UTF-8 in 2 s", "US1 FR-001 FR-010a"),
            ("- [ ] 2.1 Store\r\n  - _Requirements: 1.2, 3, 4.10_\r\n", "1.2 3 4.10"),
            ("**Requirements:** NFR-1.2", "NFR-1.2"),
            ("Add to requirements.txt: 3 packages for USB", ""),
        ] {
            assert_eq!(cited(task).join(" "), expected);
        }
    }

    #[test]
    fn each_kind_of_id_is_found_where_it_is_defined() {
        let spec = "See FR-001.\n### User Story 10 - Late\n### User Story 1 - Save (Priority: P1)\n- **FR-0011**: No\n\
                    - **FR-001**: It is saved.\n| SC-002 | Fast |\n### Requirement 1\n\n**User Story:** As a user\n\
                    #### Acceptance Criteria\n1. WHEN a\n2. WHEN b\n### Requirement 2: List\n3. WHEN c\n";
        for (id, expected) in [
            ("FR-001", Some((5, "It is saved."))),
            ("SC-002", Some((6, "Fast"))),
            ("US1", Some((3, "Save (Priority: P1)"))),
            ("1", Some((7, "User Story: As a user"))),
            ("1.2", Some((12, "WHEN b"))),
            ("2.3", Some((14, "WHEN c"))),
            ("1.3", None),
            ("FR-002", None),
        ] {
            let found = find(spec, id);
            assert_eq!(found.line.zip(found.text.as_deref()), expected, "{id}");
        }
    }
}
