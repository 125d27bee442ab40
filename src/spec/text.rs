//! Bytes as text, and the part of a Markdown file that its author means: everything but front
//! matter, fenced code and comments.
//!
//! Fences are matched by line, at any indent. CommonMark ends a fence where its list item ends, so
//! one under-indented example would turn the rest of a hand-written file inside out.

use std::borrow::Cow;

use anyhow::Result;

use super::visible::visible;

/// UTF-8, or the UTF-16 that a BOM announces. The BOM is dropped and bad bytes become U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// A Markdown file as it [looks](visible) to its author.
pub fn markdown(bytes: &[u8]) -> Cow<'_, str> {
    match decode(bytes) {
        Cow::Borrowed(text) => visible(text),
        Cow::Owned(text) => visible(&text).into_owned().into(),
    }
}

/// [`markdown`], unless the file is not text. Most often it is UTF-16 without a BOM, whole or in part.
pub fn checked_markdown<'a>(bytes: &'a [u8], path: &str) -> Result<Cow<'a, str>> {
    let text = markdown(bytes);
    if let Some(at) = text.find('\0') {
        let line = text[..at].matches('\n').count() + 1;
        crate::fail!(BadEncoding, format!("{path}:{line}: the file holds NUL bytes"), "Save it as UTF-8.");
    }
    Ok(text)
}

/// What a record knows a text by.
pub fn fingerprint(text: &str) -> String {
    crate::digest::digest(text.as_bytes())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Region {
    Prose,
    FrontMatter,
    Fence,
    Comment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line<'a> {
    /// Counted from 1.
    pub number: usize,
    /// The byte offset of the line in the text.
    pub start: usize,
    /// Without its line ending.
    pub text: &'a str,
    pub region: Region,
}

impl Line<'_> {
    /// The byte offset of its line ending.
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

/// Every line, with the region it belongs to.
pub fn lines(text: &str) -> Lines<'_> {
    let ending = if text.contains('\n') { '\n' } else { '\r' };
    Lines {
        rest: text.split_inclusive(ending),
        number: 0,
        start: 0,
        front_matter: front_matter(text, ending),
        open: None,
    }
}

/// The lines outside front matter, fenced code and comments that open at the start of a line.
pub fn prose_lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    lines(text).filter(|line| line.region == Region::Prose)
}

/// The text with LF endings and all but its [`prose_lines`] emptied, so line numbers still hold.
pub fn prose(text: &str) -> String {
    lines(text).flat_map(|line| [if line.region == Region::Prose { line.text } else { "" }, "\n"]).collect()
}

/// What follows the bullet or number of a list item, at any indent.
pub fn list_item(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let unnumbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let rest = match unnumbered.len() == line.len() {
        true => line.strip_prefix(['-', '*', '+'])?,
        false => unnumbered.strip_prefix(['.', ')'])?,
    };
    rest.starts_with(char::is_whitespace).then(|| rest.trim_start())
}

pub struct Lines<'a> {
    rest: std::str::SplitInclusive<'a, char>,
    number: usize,
    start: usize,
    /// How many lines the front matter has.
    front_matter: usize,
    /// The fence or comment that is open, and the line that opened it.
    open: Option<(Open, usize)>,
}

#[derive(Clone, Copy)]
enum Open {
    Fence { mark: char, length: usize },
    Comment,
}

impl Lines<'_> {
    /// The line that opened a fence or comment which no line read so far has closed.
    pub fn unclosed(&self) -> Option<usize> {
        self.open.map(|(_, line)| line)
    }

    fn region_of(&mut self, line: &str) -> Region {
        if self.number <= self.front_matter {
            return Region::FrontMatter;
        }
        let line = line.trim();
        let Some(open) = self.open.map(|(open, _)| open).or_else(|| opening(line)) else {
            return Region::Prose;
        };
        let (region, closes) = match open {
            Open::Comment => (Region::Comment, line.contains("-->")),
            Open::Fence { mark, length } => {
                (Region::Fence, self.open.is_some() && line.len() >= length && line.chars().all(|c| c == mark))
            }
        };
        self.open = if closes { None } else { self.open.or(Some((open, self.number))) };
        region
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = Line<'a>;

    fn next(&mut self) -> Option<Line<'a>> {
        let whole = self.rest.next()?;
        let start = self.start;
        self.start += whole.len();
        self.number += 1;
        let text = whole.trim_end_matches(['\n', '\r']);
        Some(Line { number: self.number, start, text, region: self.region_of(text) })
    }
}

fn opening(line: &str) -> Option<Open> {
    if line.starts_with("<!--") {
        return Some(Open::Comment);
    }
    let line = list_item(line).unwrap_or(line);
    let mark = line.chars().next().filter(|c| matches!(c, '`' | '~'))?;
    let info = line.trim_start_matches(mark);
    let length = line.len() - info.len();
    // With the mark again further on, it is a code span or struck-out text.
    (length >= 3 && !info.contains(mark)).then_some(Open::Fence { mark, length })
}

/// The number of lines of front matter. A file may also open with a plain rule, so the block has to
/// close, and to start with a YAML key.
fn front_matter(text: &str, ending: char) -> usize {
    let mut lines = text.split(ending).map(str::trim_end);
    if lines.next() != Some("---") {
        return 0;
    }
    let Some(length) = lines.clone().position(|line| line == "---" || line == "...") else {
        return 0;
    };
    let is_key = |line: &str| line.trim_start().starts_with(|c: char| c.is_alphanumeric() || "\"'_$".contains(c));
    match lines.take(length).find(|line| !line.is_empty() && !line.starts_with('#')) {
        Some(first) if !(is_key(first) && first.contains(':')) => 0,
        _ => length + 2,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_leaves_out_front_matter_fences_and_comments() {
        for (text, expected) in [
            ("---\ntitle: x\n---\na\n", "a"),
            ("---\r\n# note\r\ntitle: x\r\n...\r\na\r\n", "a"),
            ("---\n- a\n---\n", "---|- a|---"),
            ("---\ntitle: x\n", "---|title: x"),
            ("a\n````md\n```\nb\n```\n````\nc", "a|c"),
            ("a\n        ~~~\nb\n```\n~~~~\nc", "a|c"),
            ("- ```sh\n  b\n  ```\nc", "c"),
            ("```\nb\n```sh\nc", ""),
            ("```a``` b\nc", "```a``` b|c"),
            ("<!-- a\nb\n-->\nc <!-- d\ne", "c <!-- d|e"),
            ("<!-- a -->\nb", "b"),
            ("a\rb\r", "a|b"),
        ] {
            let kept: Vec<_> = prose_lines(text).map(|line| line.text).collect();
            assert_eq!(kept.join("|"), expected, "{text:?}");
        }
        assert_eq!(prose("a\r\n```\nb\n```\nc"), "a\n\n\n\nc\n");
    }

    #[test]
    fn a_bom_chooses_the_encoding() {
        for bytes in [&b"\xef\xbb\xbfhi"[..], b"\xff\xfeh\0i\0", b"\xfe\xff\0h\0i"] {
            assert_eq!(decode(bytes), "hi");
        }
    }

    #[test]
    fn the_fingerprint_is_fnv_1a() {
        assert_eq!(fingerprint("foobar"), "85944171f73967e8");
    }
}
