//! Breaking lines between words, where a terminal would break them anywhere.
//!
//! A command is never broken, because it would no longer paste as one. It is known by its backticks or its colour.

use anstream::adapter::strip_str;
use unicode_width::UnicodeWidthStr;

use super::Tone;

const LEAST_INDENT: usize = 2;

fn width(styled: &str) -> usize {
    strip_str(styled).map(UnicodeWidthStr::width).sum()
}

/// Where a line goes on: under its last column, as long as that leaves most of the room.
fn indent(line: &str, room: usize) -> usize {
    let plain = strip_str(line).to_string();
    let starts = plain.match_indices(|c| c != ' ').filter(|(at, _)| plain[..*at].ends_with("  "));
    let columns = starts.map(|(at, _)| plain[..at].width()).take_while(|column| *column <= room * 2 / 5);
    columns.last().unwrap_or(LEAST_INDENT)
}

/// The parts between the spaces at which the line may break.
fn words(line: &str) -> Vec<&str> {
    let style = Tone::Command.style();
    let (colour, reset) = (format!("{style}"), format!("{style:#}"));
    let has_pairs = line.matches('`').count().is_multiple_of(2);
    let (mut words, mut start, mut is_quoted, mut is_coloured) = (Vec::new(), 0, false, false);
    for (at, mark) in line.match_indices([' ', '`', '\x1b']) {
        match mark {
            " " if !is_quoted && !is_coloured => words.push(&line[std::mem::replace(&mut start, at + 1)..at]),
            "`" => is_quoted ^= has_pairs,
            _ => is_coloured = line[at..].starts_with(&colour) || (is_coloured && !line[at..].starts_with(&reset)),
        }
    }
    words.push(&line[start..]);
    words
}

/// One line, which may have colours, in lines of at most `room` columns. What fits on none is left to the terminal.
pub(super) fn wrap(line: &str, room: usize) -> String {
    if width(line) <= room {
        return line.to_owned();
    }
    let (indent, mut wrapped, mut used) = (indent(line, room), String::new(), 0);
    for (index, word) in words(line).into_iter().enumerate() {
        let (gap, needed) = (usize::from(index > 0), width(word));
        if needed > 0 && used + gap + needed > room && indent + needed <= room {
            wrapped.truncate(wrapped.trim_end_matches(' ').len());
            wrapped += &format!("\n{:indent$}", "");
            used = indent;
        } else {
            wrapped += &" ".repeat(gap);
            used += gap;
        }
        wrapped += word;
        used += needed;
    }
    wrapped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_break_between_words_and_never_in_a_command() {
        let command = Tone::Command.style();
        for (line, expected) in [
            ("it fits in twenty, so", "it fits in twenty,\n  so"),
            ("exactly twenty wide.", "exactly twenty wide."),
            ("then run `git speckit gc` again", "then run\n  `git speckit gc`\n  again"),
            ("an odd ` does not keep the rest together", "an odd ` does not\n  keep the rest\n  together"),
            (&format!("Go on with {command}git speckit gc{command:#} now"), "Go on with\n  git speckit gc now"),
            ("in /a/path/that/fits/on/no/line at all", "in /a/path/that/fits/on/no/line\n  at all"),
            ("Gates   none is set for it", "Gates   none is set\n        for it"),
            ("a long first cell   and more", "a long first cell\n  and more"),
            ("保存する 保存する 保存する", "保存する 保存する\n  保存する"),
            ("Shall it be added now? [y/N] ", "Shall it be added\n  now? [y/N] "),
        ] {
            assert_eq!(strip_str(&wrap(line, 20)).to_string(), expected);
        }
    }
}
