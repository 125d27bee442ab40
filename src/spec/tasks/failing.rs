//! Recognises tests that are written first and meant to fail, so that no gate runs between them and
//! the code that makes them pass.

use super::mark::starts_with_any;
use super::outline::Outline;

const TEST_WORDS: [&str; 4] = ["test", "测试", "測試", "テスト"];
const FAILURE_PHRASES: [&str; 12] = [
    "must fail",
    "they fail",
    "to fail",
    "should fail",
    "will fail",
    "ensure fail",
    "confirm fail",
    "verify fail",
    "and fail",
    "tests fail",
    "必须失败",
    "必須失敗",
];
/// How many lines under a heading can be a note about all of its tasks.
const NOTE_LINES: usize = 3;

/// Whether a heading, or the note under it, says that its tests come first.
pub fn is_announced(outline: &Outline, index: usize) -> bool {
    let heading = &outline.headings[index];
    let title = heading.title.to_lowercase();
    let has_word = |wanted: &[&str]| title.split(|c: char| !c.is_alphanumeric()).any(|word| wanted.contains(&word));
    let is_about_tests = has_word(&["test", "tests"]) || contains_any(&title, &TEST_WORDS[1..]);
    if !is_about_tests || has_word(&["after", "fix", "green", "pass"]) {
        return false;
    }
    let next_heading = outline.headings.get(index + 1).map_or(heading.end, |next| next.line.start);
    let span = heading.line.start..next_heading;
    let first_box = outline.boxes_in(&span).first().map_or(span.end, |item| item.line.start);
    let mut notes = outline.text_in(&(span.start..first_box)).iter().take(NOTE_LINES);
    has_word(&["first", "tdd", "red", "failing"])
        || contains_any(&title, &FAILURE_PHRASES)
        || notes.any(|note| contains_any(&note.text.to_lowercase(), &FAILURE_PHRASES))
}

/// Whether a task writes failing tests, by its own words or because its heading `announced` them.
pub fn is_expected(title: &str, announced: bool) -> bool {
    if !announced && !contains_any(title, &["ail", "AIL", "RED", " red "]) {
        return false;
    }
    let opening = title.rsplit_once("] ").filter(|_| title.starts_with('[')).map_or(title, |(_, rest)| rest);
    let opening = opening.trim_start_matches(['*', '_']);
    if starts_with_any(opening, &["implement ", "fix ", "make ", "green", "refactor "]) && !opening.contains("test for")
    {
        return false;
    }
    let lowered = title.to_lowercase();
    let early: Vec<&str> =
        lowered.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).take(6).collect();
    let writes_failing = early
        .iter()
        .take_while(|word| !word.starts_with("test"))
        .any(|word| matches!(*word, "failing" | "red"))
        && early.iter().any(|word| word.starts_with("test"))
        && !early.iter().any(|word| matches!(*word, "remove" | "delete" | "skip" | "investigate" | "debug" | "update"));
    let is_marked_red = contains_any(title, &["RED:", "(RED", "[RED]"]);
    let says_so = contains_any(title, &["FAILS", "MUST FAIL"])
        || contains_any(
            &lowered,
            &["they fail", "must fail)", "fail first", "fail initially", "fail until", "expected to fail"],
        );
    announced || writes_failing || is_marked_red || says_so && contains_any(&lowered, &TEST_WORDS)
}

fn contains_any(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}
