//! Text as it looks to its author, who sees neither colour codes nor zero-width characters, and cannot
//! tell a no-break space from a space, a lone CR from another line ending, or a word processor's bullet
//! from `-`. Every document is read that way, so nothing unseen can hide a box, a row or a heading.

use std::borrow::Cow;
use std::ops::Range;

pub fn visible(source: &str) -> Cow<'_, str> {
    clean(source, |_| {})
}

/// Where the parts of the [`visible`] text are in its source.
pub struct Origins(Vec<Shift>);

/// The offsets just after something that looks different from how it is written.
struct Shift {
    visible: usize,
    source_end: usize,
    is_hidden: bool,
}

impl Origins {
    pub fn of(source: &str) -> Origins {
        let mut shifts = Vec::new();
        clean(source, |shift| shifts.push(shift));
        Origins(shifts)
    }

    /// What is hidden at either end of the range stays outside it.
    pub fn range(&self, range: &Range<usize>) -> Range<usize> {
        let origin = |at: usize, passed: usize| {
            self.0[..passed].last().map_or(at, |shift| shift.source_end + at - shift.visible)
        };
        let before_end = |it: &Shift| it.visible < range.end || it.visible == range.end && !it.is_hidden;
        let start = origin(range.start, self.0.partition_point(|it| it.visible <= range.start));
        start..origin(range.end, self.0.partition_point(before_end)).max(start)
    }
}

fn clean(source: &str, mut note: impl FnMut(Shift)) -> Cow<'_, str> {
    let (mut text, mut copied, mut seen) = (String::new(), 0, 0);
    while let Some(skipped) = first_unusual(&source.as_bytes()[seen..]) {
        let (at, mut after) = (seen + skipped, source[seen + skipped..].chars());
        let (c, after) = (after.next().unwrap_or_default(), after.as_str());
        seen = at + c.len_utf8();
        let mut before = source[copied..at].chars().rev().chain(text.chars().rev());
        let meant = match c {
            '\r' if after.starts_with('\n') => continue,
            // What converting a CRLF file to CRLF once more leaves.
            '\r' if after.starts_with("\r\n") => " ",
            '\r' => "\n",
            '\u{a0}' | '\u{2007}' | '\u{202f}' => " ",
            '•' | '◦' | '–' if is_bullet(&mut before, after) => "-",
            '\x1b' | '\u{9b}' => {
                seen += if c == '\x1b' { escape_length(after) } else { command_length(after) };
                ""
            }
            // They shape emoji and other scripts, and after anything else have no effect.
            '\u{200c}'..='\u{200f}' | '\u{61c}' | '\u{fe00}'..='\u{fe0f}' | '\u{e0000}'..='\u{e01ef}'
                if before.next().is_none_or(|last| last.is_ascii()) && !after.starts_with('\u{20e3}') =>
            {
                ""
            }
            _ if is_hidden(c) => "",
            _ => continue,
        };
        text.extend([&source[copied..at], meant]);
        copied = seen;
        note(Shift { visible: text.len(), source_end: seen, is_hidden: meant.is_empty() });
    }
    if copied == 0 { source.into() } else { (text + &source[copied..]).into() }
}

/// The first byte that is not printable ASCII, a tab or a line feed.
fn first_unusual(bytes: &[u8]) -> Option<usize> {
    const CHUNK: usize = 32;
    let is_unusual = |byte: &u8| !matches!(byte, b' '..=b'~' | b'\t' | b'\n');
    // Without an early exit, a whole chunk is tested at once.
    let start =
        CHUNK * bytes.chunks(CHUNK).position(|chunk| chunk.iter().fold(false, |any, it| any | is_unusual(it)))?;
    Some(start + bytes[start..].iter().position(is_unusual)?)
}

fn is_bullet(before: &mut impl Iterator<Item = char>, after: &str) -> bool {
    after.starts_with([' ', '\t', '\u{a0}', '\x1b'])
        && before.find(|c| !matches!(c, ' ' | '\t')).is_none_or(|c| c == '\n')
}

/// A NUL stays, because it shows that the file is not text.
fn is_hidden(c: char) -> bool {
    c.is_control() && c != '\0' && !c.is_whitespace()
        || matches!(c, '\u{ad}' | '\u{34f}' | '\u{180e}' | '\u{200b}' | '\u{feff}' | '\u{fff9}'..='\u{fffb}')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}')
}

/// How much of what follows ESC belongs to it. A terminal would let an unfinished sequence swallow the
/// lines after it. Here that is text.
fn escape_length(rest: &str) -> usize {
    match rest.as_bytes() {
        [b'[', ..] => Some(command_length(&rest[1..])).filter(|length| *length > 0).map_or(0, |length| length + 1),
        // A link or a window's title.
        [b']', bytes @ ..] => match bytes.iter().position(u8::is_ascii_control).map(|end| (end, &bytes[end..])) {
            Some((end, [b'\x07', ..])) => end + 2,
            Some((end, [b'\x1b', b'\\', ..])) => end + 3,
            _ => 0,
        },
        [b'(' | b')', b'0'..=b'Z', ..] => 2,
        [b'7' | b'8' | b'=' | b'>' | b'c', ..] => 1,
        _ => 0,
    }
}

/// The length of parameters and their letter, such as `1;32m`.
fn command_length(rest: &str) -> usize {
    let letter = rest.trim_start_matches(|c| matches!(c, '0'..='?'));
    if letter.starts_with(|c: char| c.is_ascii_alphabetic()) { rest.len() - letter.len() + 1 } else { 0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_cannot_be_seen_is_left_out_and_other_scripts_keep_their_shape() {
        for (source, expected) in [
            ("\x1b[1;31m- [ ] a\x1b(B\x1b[m\r\n", "- [ ] a\r\n"),
            ("\x1b]8;;file:a\x1b\\a\x1b]8;;\x07 \u{9b}0mb", "a b"),
            ("\x1b]0;open\n- [ ] a\x1b", "]0;open\n- [ ] a"),
            ("\u{feff}#\u{200b}#\u{a0}Feed\u{ad}back\u{200e}\x08", "## Feedback"),
            ("a\r\u{2060} \x1b[2m•\x1b[0m b • c", "a\n - b • c"),
            (
                "👩\u{200d}💻 ✔\u{fe0f} 1\u{fe0f}\u{20e3} می\u{200c}رود",
                "👩\u{200d}💻 ✔\u{fe0f} 1\u{fe0f}\u{20e3} می\u{200c}رود",
            ),
        ] {
            assert_eq!(visible(source), expected);
        }
    }
}
