//! The words that open a task: its id, tags such as `[P]` and `[US1]`, and its title.

use super::mark::{self, starts_with_any};

/// Numbers with these prefixes point at a requirement or name a standard.
const REFERENCES: [&str; 14] =
    ["FR", "SC", "NFR", "US", "AC", "CHK", "REQ", "UTF", "SHA", "AES", "ISO", "RFC", "CVE", "HTTP"];
const LONGEST_ID: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IdKind {
    /// `T012`, `T-1`, `T012a`, `T1.1`
    T,
    /// `TXXX`, `AB-T001`, `A1.`
    Lettered,
    /// `1.`, `1.2`
    Numbered,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Label<'a> {
    pub id: &'a str,
    pub kind: Option<IdKind>,
    pub parallel: bool,
    pub story: Option<&'a str>,
    pub priority: Option<u8>,
    rest: &'a str,
    /// Bold type opened before the id and closes in the title.
    is_in_bold: bool,
}

impl<'a> Label<'a> {
    pub fn of(text: &'a str) -> Label<'a> {
        let mut label = Label::default();
        label.rest = label.take_tags(text);
        let word = label.take_tags(label.rest.trim_start_matches(is_decoration)).trim_start_matches(is_decoration);
        let found = match word.strip_prefix('[') {
            Some(inside) => id_at(inside).filter(|(kind, _)| *kind == IdKind::T).map(|found| (inside, found)),
            None => id_at(word).map(|found| (word, found)),
        };
        if let Some((word, (kind, length))) = found {
            (label.id, label.kind) = (&word[..length], Some(kind));
            let rest = word[length..].trim_start_matches(['*', '_', '~', '`', ']', '.', ':', '：', ')']);
            label.rest = label.take_tags(rest);
            label.is_in_bold = text[..text.len() - rest.len()].bytes().filter(|byte| *byte == b'*').count() == 2;
        }
        label
    }

    pub fn title(&self) -> String {
        let title = self.rest.trim();
        let title = ["- ", "— ", "– ", ": "].iter().find_map(|dash| title.strip_prefix(dash)).unwrap_or(title);
        if self.is_in_bold { title.replacen("**", "", 1) } else { title.to_owned() }
    }

    /// Records the tags at the start of `text`, and returns what follows them.
    fn take_tags(&mut self, mut text: &'a str) -> &'a str {
        loop {
            text = text.trim_start();
            let Some((tag, rest)) = text.strip_prefix(['[', '(']).and_then(|inside| inside.split_once([']', ')']))
            else {
                return text;
            };
            match tag.as_bytes() {
                b"P" => self.parallel = true,
                [b'P', digit @ b'0'..=b'9'] => self.priority = Some(digit - b'0'),
                [b'U', b'S', b'0'..=b'9' | b'-', ..] => self.story = self.story.or(Some(tag)),
                _ => {
                    // A tag of the author's own stays in the title, and does not hide a `[P]` behind it.
                    self.parallel |= rest.trim_start().starts_with("[P]");
                    return text;
                }
            }
            text = rest;
        }
    }
}

fn is_decoration(c: char) -> bool {
    matches!(c, '*' | '_' | '~' | '`') || c.is_whitespace() || mark::is_check_part(c)
}

/// The kind and length of the id that `text` starts with.
pub fn id_at(text: &str) -> Option<(IdKind, usize)> {
    let bytes = &text.as_bytes()[..text.len().min(LONGEST_ID)];
    let run =
        |from: usize, wanted: fn(&u8) -> bool| from + bytes[from..].iter().take_while(|byte| wanted(byte)).count();
    let prefix = run(0, |byte| byte.is_ascii_uppercase() || *byte == b'-');
    let number = run(prefix, u8::is_ascii_digit);
    let mut end = number;
    while number > prefix && bytes.get(end) == Some(&b'.') && run(end + 1, u8::is_ascii_digit) > end + 1 {
        end = run(end + 1, u8::is_ascii_digit);
    }
    let is_dotted = end > number;
    let suffix = run(end, u8::is_ascii_alphanumeric);
    let next = text[suffix..].chars().next();
    let suffix_fits = suffix - end <= 1 || suffix - end == 2 && bytes[end].is_ascii_lowercase();
    let kind = match (&text[..prefix], number - prefix) {
        ("TXXX", 0) if suffix == end => IdKind::Lettered,
        (_, 0) => return None,
        _ if !suffix_fits || suffix == LONGEST_ID => return None,
        ("T" | "T-", _) => IdKind::T,
        ("", _) => {
            let is_quantity =
                suffix > end + 1 || suffix > end && !matches!(bytes[end], b'a'..=b'f') || next == Some('%');
            (!is_quantity && (is_dotted || next == Some('.'))).then_some(IdKind::Numbered)?
        }
        (letters, _) if letters.starts_with('-') || REFERENCES.contains(&letters.split('-').next()?) => return None,
        (letters, 1) => {
            let is_label = suffix == end && (is_dotted || matches!(next, Some('.' | ':' | '*')));
            (letters.len() == 1 && is_label).then_some(IdKind::Lettered)?
        }
        _ => IdKind::Lettered,
    };
    Some((kind, suffix))
}

/// `P1`, `1` or a word such as `high`, as a rank.
pub fn priority(value: &str) -> Option<u8> {
    let value = value.trim_start_matches(|c: char| !c.is_alphanumeric());
    let digit = value.strip_prefix(['P', 'p']).unwrap_or(value).bytes().next().filter(u8::is_ascii_digit);
    let word = || ["critical", "high", "medium", "low"].iter().position(|word| starts_with_any(value, &[word]));
    digit.map(|digit| digit - b'0').or_else(|| word().map(|rank| rank as u8))
}
