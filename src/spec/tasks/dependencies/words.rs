//! Prose about dependencies, as the few kinds of word that matter.

use crate::spec::tasks::label::{IdKind, id_at};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word<'a> {
    /// `T012` or `2.1`
    Id(&'a str, IdKind),
    /// `US2` or `User Story 2`
    Story(&'a str),
    /// `Phase 3`
    Phase(&'a str),
    /// "depends on", "blocked by"
    Depends,
    /// "after", "requires": often about something other than a task.
    After,
    /// "blocks", "before"
    Blocks,
    /// "independent", "in parallel"
    Apart,
    /// "no", "none", "not"
    No,
    Arrow,
    /// The dash of a range.
    Dash,
    /// A comma, "and" or the like.
    And,
    Open,
    Close,
    /// The end of a sentence.
    Stop,
    Other(&'a str),
}

const ARROWS: [&str; 10] = ["→", "⇒", "⟶", "▶", "►", "➜", "➔", "->", "=>", "─>"];
const CJK_DEPENDS: [&str; 4] = ["依賴", "依赖", "依存", "相依"];

pub fn mentions_dependencies(lowered: &str) -> bool {
    lowered.contains("depend") || !lowered.is_ascii() && CJK_DEPENDS.iter().any(|word| lowered.contains(word))
}

/// The words of one line. Markup and words that only join others, such as "on", are left out.
pub fn of(line: &str) -> Vec<Word<'_>> {
    let mut words = Vec::with_capacity(32);
    let mut rest = line;
    while let Some(first) = rest.chars().next() {
        let (word, length) = match first.is_ascii_alphanumeric() {
            true => spelled(rest, &mut words),
            false => sign(rest, first, words.is_empty()),
        };
        words.extend(word);
        rest = rest[length..].trim_ascii_start();
    }
    words
}

fn sign(text: &str, first: char, is_line_start: bool) -> (Option<Word<'_>>, usize) {
    let starting =
        |options: &[&str]| options.iter().find(|option| text.starts_with(**option)).map(|option| option.len());
    if !first.is_ascii() || matches!(first, '-' | '=') {
        let arrow = starting(&ARROWS).map(|length| (Some(Word::Arrow), length));
        if let Some(found) = arrow.or_else(|| Some((Some(Word::Depends), starting(&CJK_DEPENDS)?))) {
            return found;
        }
    }
    let word = match first {
        _ if is_line_start && !first.is_alphanumeric() && first != '(' => None,
        '.' if text.starts_with("..") => return (Some(Word::Dash), text.len() - text.trim_start_matches('.').len()),
        '-' if text.starts_with("--") => None,
        '-' | '–' | '~' | '～' | '…' => Some(Word::Dash),
        ',' | '+' | '&' | '/' | '、' | '，' | '和' => Some(Word::And),
        '(' | '（' => Some(Word::Open),
        ')' | '）' => Some(Word::Close),
        '.' | ';' | '。' | '；' | '—' | '|' => Some(Word::Stop),
        '於' | '于' => None,
        _ if first.is_alphanumeric() || matches!(first, '←' | '◀' | '<' | '↔' | '‖' | '∥') => {
            Some(Word::Other(&text[..first.len_utf8()]))
        }
        _ => None,
    };
    (word, first.len_utf8())
}

fn spelled<'a>(text: &'a str, before: &mut Vec<Word<'a>>) -> (Option<Word<'a>>, usize) {
    let length = text.bytes().take_while(u8::is_ascii_alphanumeric).count();
    let plain = &text[..length];
    let is_number = |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit());
    let may_be_id = !text.as_bytes()[0].is_ascii_lowercase();
    let id = may_be_id.then(|| id_at(text)).flatten().or(is_number(plain).then_some((IdKind::Numbered, length)));
    if let Some((kind, length)) = id {
        let id = &text[..length];
        return (Some(if kind == IdKind::Numbered { numbered(id, before) } else { Word::Id(id, kind) }), length);
    }
    if let Some(number) = plain.strip_prefix("US").filter(|number| is_number(number)) {
        return (Some(Word::Story(number)), length);
    }
    let lowered = if plain.bytes().any(|byte| byte.is_ascii_uppercase()) { &plain.to_ascii_lowercase() } else { plain };
    let word = match lowered {
        "depend" | "depends" | "depending" | "dependent" | "dependency" | "dependencies" | "deps" | "prerequisite"
        | "prerequisites" | "blocked" => Word::Depends,
        "after" | "once" | "requires" | "require" | "needs" | "need" => Word::After,
        "blocks" | "block" | "before" | "unblocks" => Word::Blocks,
        "independent" | "independently" | "parallel" | "parallelize" | "alongside" | "concurrently" => Word::Apart,
        "no" | "none" | "not" | "nothing" => Word::No,
        "and" => Word::And,
        "through" | "to" if matches!(before.last(), Some(Word::Id(..))) => Word::Dash,
        "on" | "upon" | "by" | "task" | "tasks" | "only" | "both" | "is" | "are" | "must" | "be" | "complete"
        | "completed" | "completion" | "finish" => return (None, length),
        _ => Word::Other(plain),
    };
    (Some(word), length)
}

/// A number takes its meaning from what it follows: `Phase 3`, `US1/2`.
fn numbered<'a>(number: &'a str, before: &mut Vec<Word<'a>>) -> Word<'a> {
    let is = |word: &str, names: &[&str]| names.iter().any(|name| word.eq_ignore_ascii_case(name));
    let (word, replaced) = match before[..] {
        [.., Word::Other(name)] if is(name, &["phase", "phases"]) => (Word::Phase(number), 1),
        [.., Word::Other(user), Word::Other(name)] if is(user, &["user"]) && is(name, &["story", "stories"]) => {
            (Word::Story(number), 2)
        }
        [.., Word::Other(name)] if is(name, &["story", "us"]) => (Word::Story(number), 1),
        [.., Word::Other("US"), Word::Dash] => (Word::Story(number), 2),
        [.., Word::Story(_), Word::And | Word::Dash] => (Word::Story(number), 0),
        [.., Word::Phase(_), Word::And | Word::Dash] => (Word::Phase(number), 0),
        _ => (Word::Id(number, IdKind::Numbered), 0),
    };
    before.truncate(before.len() - replaced);
    word
}

/// The words after the remark in parentheses that `words` starts with.
pub fn after_remark<'a, 'w>(words: &'w [Word<'a>]) -> &'w [Word<'a>] {
    let mut depth = 0;
    let end = words.iter().position(|word| {
        depth += i32::from(*word == Word::Open) - i32::from(*word == Word::Close);
        depth == 0
    });
    &words[end.map_or(words.len(), |end| end + 1)..]
}
