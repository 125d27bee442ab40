//! A line that is typed on a terminal, with a cursor that moves.
//!
//! It reads keys as the menus do. dialoguer's own line ignores Escape, counts a wide character as one column, and
//! takes the end of a sequence that it does not know, such as Ctrl-Left's, for text.

use dialoguer::console::{Key, Term};
use unicode_width::UnicodeWidthStr;

use super::text::{Text, Tone};
use crate::inert::is_harmful;
use crate::process::interrupt;

const PROMPT: &str = "> ";
const CTRL_D: char = '\x04';
const CTRL_U: char = '\x15';
const CTRL_W: char = '\x17';

/// The text on either side of the cursor.
#[derive(Default)]
struct Line {
    before: String,
    after: String,
}

impl Line {
    fn take_next(&mut self) -> Option<char> {
        (!self.after.is_empty()).then(|| self.after.remove(0))
    }

    fn edit(&mut self, key: Key) {
        match key {
            Key::ArrowLeft => self.before.pop().into_iter().for_each(|c| self.after.insert(0, c)),
            Key::ArrowRight => self.take_next().into_iter().for_each(|c| self.before.push(c)),
            Key::Home => self.after.insert_str(0, &std::mem::take(&mut self.before)),
            Key::End => self.before += &std::mem::take(&mut self.after),
            Key::Backspace => _ = self.before.pop(),
            Key::Del | Key::Char(CTRL_D) => _ = self.take_next(),
            Key::Char(CTRL_U) => self.before.clear(),
            Key::Char(CTRL_W) => self.before.truncate(self.before.trim_end().rfind(' ').map_or(0, |at| at + 1)),
            Key::Tab => self.before.push(' '),
            Key::Char(c) if !is_harmful(c) => self.before.push(c),
            _ => {}
        }
    }

    /// Shows as much around the cursor as fits on one row.
    fn draw(&self, term: &Term) -> std::io::Result<()> {
        let room = usize::from(term.size().1).saturating_sub(PROMPT.len() + 1);
        let left_room = room - self.after.width().min(room / 3);
        let starts = self.before.char_indices().rev().map(|(at, _)| &self.before[at..]);
        let left = starts.take_while(|part| part.width() <= left_room).last().unwrap_or_default();
        let ends = self.after.char_indices().map(|(at, c)| &self.after[..at + c.len_utf8()]);
        let right = ends.take_while(|part| left.width() + part.width() <= room).last().unwrap_or_default();
        term.clear_line()?;
        term.write_str(&format!("{PROMPT}{left}{right}"))?;
        term.move_cursor_left(right.width())?;
        term.flush()
    }
}

/// The next key. A sequence that is not known is read to its end.
fn read_key(term: &Term) -> std::io::Result<Key> {
    let (key, is_final) = (term.read_key()?, |c: char| ('@'..='~').contains(&c));
    if let Key::UnknownEscSeq(start) = &key
        && let ['[' | 'O', rest @ ..] = &start[..]
        && !rest.iter().copied().any(is_final)
    {
        while matches!(term.read_key()?, Key::Char(c) if !is_final(c)) {}
    }
    Ok(key)
}

/// None after Escape, or Ctrl-D on an empty line. Ctrl-C is an error.
pub(super) fn read_line() -> std::io::Result<Option<String>> {
    let (term, mut line) = (Term::buffered_stderr(), Line::default());
    let ending = loop {
        line.draw(&term)?;
        match read_key(&term) {
            Ok(Key::Enter) => break Ok(true),
            Ok(Key::Escape) => break Ok(false),
            Ok(Key::Char(CTRL_D)) if line.before.is_empty() && line.after.is_empty() => break Ok(false),
            Ok(_) if interrupt::requested() => break Ok(false),
            Ok(key) => line.edit(key),
            Err(error) => break Err(error),
        }
    };
    term.clear_line().and_then(|()| term.flush())?;
    let text = line.before + &line.after;
    Text::default().put(Tone::Command, PROMPT).verbatim(&text).end().print_aside();
    Ok(ending?.then_some(text))
}
