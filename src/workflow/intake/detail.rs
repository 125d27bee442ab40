//! Whether an idea says enough to be worth an agent's time.

use unicode_width::UnicodeWidthChar;

use crate::spec::text::{lines, list_item};

const ENOUGH_WORDS: usize = 50;

/// A letter of a script that puts no spaces between words: the wide ones, Thai to Burmese, and Khmer.
fn stands_alone(letter: char) -> bool {
    letter.is_alphabetic()
        && (letter.width() == Some(2) || matches!(letter, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}'))
}

pub fn words(text: &str) -> usize {
    let count = |part: &str| part.chars().filter(|letter| stands_alone(*letter)).count().max(1);
    text.split_whitespace().filter(|part| part.contains(char::is_alphanumeric)).map(count).sum()
}

/// A number, a path, a flag, a quotation, or a name as code spells it.
fn is_concrete(word: &str) -> bool {
    let bare = word.trim_matches(|c: char| !c.is_alphanumeric());
    let is_camel_case =
        bare.chars().zip(bare.chars().skip(1)).any(|(one, next)| one.is_lowercase() && next.is_uppercase());
    let is_file =
        bare.rsplit_once('.').is_some_and(|(name, ending)| name.len() > 1 && !name.ends_with('.') && ending.is_ascii());
    let is_path = word.starts_with('/') || (bare.contains('/') && bare != "and/or");
    let is_marked = word.contains(['`', '"', '“']) || word.contains("()") || word.starts_with("--");
    !bare.is_empty()
        && (is_camel_case || is_file || is_path || is_marked || bare.contains(|c: char| c == '_' || c.is_ascii_digit()))
}

pub fn is_too_thin(text: &str) -> bool {
    words(text) < ENOUGH_WORDS
        && !text.split_whitespace().any(is_concrete)
        && lines(text).filter(|line| list_item(line.text).is_some()).count() < 2
}

#[cfg(test)]
mod tests {
    use super::is_too_thin;

    #[test]
    fn only_a_short_text_with_nothing_concrete_is_too_thin() {
        for (text, expected) in [
            ("Make it better, e.g. the UI and/or the docs...", true),
            ("让它更好", true),
            ("Add a --verbose flag", false),
            ("Split src/main.rs", false),
            ("Fix README.md.", false),
            ("Serve /health", false),
            ("Retry 3 times", false),
            ("Rename getUser", false),
            ("Export:\r\n* notes\r\n* tags", false),
            (&"word ".repeat(49), true),
            (&"word ".repeat(50), false),
            (&"用户可以保存笔记并按日期查看。".repeat(4), false),
            (&"ผู้ใช้สามารถบันทึกโน้ตได้".repeat(4), false),
        ] {
            assert_eq!(is_too_thin(text), expected, "{text}");
        }
    }
}
