//! A spec's open questions, and the answers recorded in it.

use super::outline::{opens_with, outer_items, outside_code, section};
use crate::spec::text;

/// Any white space may stand between the two words: pasted text often has a no-break space.
const MARKER: &str = "[NEEDS";
const SECOND_WORD: &str = "CLARIFICATION";
/// How far after the marker its colon may be, as in `[NEEDS CLARIFICATION before launch: …]`.
const MAX_QUALIFIER_BYTES: usize = 60;

/// The question of each `[NEEDS CLARIFICATION: …]` that is asked, not merely mentioned.
pub fn open_questions(text: &str) -> Vec<String> {
    let mut questions = Vec::new();
    if !text.contains(MARKER) {
        return questions;
    }
    for line in text::prose_lines(text).filter(|line| line.text.contains(MARKER)) {
        let prose = outside_code(line.text);
        for (at, _) in line.text.match_indices(MARKER) {
            if prose.get(prose.partition_point(|part| part.end <= at)).is_some_and(|part| part.contains(&at)) {
                questions.extend(question(&text[line.start + at + MARKER.len()..]));
            }
        }
    }
    questions
}

/// The question in what follows a marker. It may hold brackets, and wrap within its paragraph.
fn question(rest: &str) -> Option<String> {
    let rest = rest[..rest.floor_char_boundary(2000)].trim_start().strip_prefix(SECOND_WORD)?;
    let (qualifier, rest) = rest.split_once([':', '：'])?;
    if qualifier.len() > MAX_QUALIFIER_BYTES || qualifier.contains([']', '\n']) {
        return None;
    }
    let mut depth = 1;
    let closes = |c| {
        depth += i32::from(c == '[') - i32::from(c == ']');
        depth == 0
    };
    let inside = rest.split(closes).next()?;
    let words: Vec<&str> = inside.lines().take_while(|line| !line.is_empty()).flat_map(str::split_whitespace).collect();
    Some(words.join(" ")).filter(|question| question.contains(char::is_alphanumeric) && question != "specific question")
}

/// The number of entries under `## Clarifications`.
pub fn answers(text: &str) -> usize {
    let lines = section(text, "Clarifications").unwrap_or_default();
    let unlisted =
        lines.iter().filter(|line| text::list_item(line.text).is_none() && opens_with(line.text, "Q")).count();
    outer_items(lines).count().max(unlisted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_questions_and_not_mentions() {
        let text = "A [NEEDS CLARIFICATION: `a[0]` or\r\n  b?] [NEEDS\u{a0}CLARIFICATION soon：何]\r\n\
            No [NEEDS CLARIFICATION] left: `[NEEDS CLARIFICATION: x]` [NEEDS CLARIFICATION: specific question]\n\
            <!-- [NEEDS CLARIFICATION: y] -->";
        assert_eq!(open_questions(text), ["`a[0]` or b?", "何"]);
    }

    #[test]
    fn counts_answers_across_sessions() {
        assert_eq!(answers("## Clarifications\n### One\n- Q: a\n  - A: b\n### Two\n* Q: c\n## Next\n- d"), 2);
    }
}
