//! A report that is shown again and again. A terminal is redrawn in place; anything else gets each
//! version that differs from the last.

use std::io::{IsTerminal, Write};

use anyhow::Result;

use super::{Text, Tone, Ui, View, to_json};
use crate::wording::count;

const HOME: &[u8] = b"\x1b[H";
/// A line that wrapped would push the top of the report off the screen.
const CUT_LINES: &[u8] = b"\x1b[?7l";
const WRAP_LINES: &[u8] = b"\x1b[?7h";
const CLEAR_LINE: &[u8] = b"\x1b[K";
const CLEAR_BELOW: &[u8] = b"\x1b[J";

pub struct Screen {
    json: bool,
    shown: Vec<u8>,
}

impl Ui {
    pub fn screen(&self) -> Screen {
        Screen { json: self.json, shown: Vec::new() }
    }
}

impl Screen {
    pub fn show(&mut self, view: &impl View) -> Result<()> {
        let (mut text, mut stdout) = (Text::default(), std::io::stdout());
        view.text(&mut text);
        let mut frame = if self.json { (to_json(view)? + "\n").into_bytes() } else { text.for_stdout()? };
        if !self.json && stdout.is_terminal() {
            let height = terminal_size::terminal_size_of(&stdout).map_or(usize::MAX, |(_, rows)| usize::from(rows.0));
            let mut lines = Vec::from_iter(bstr::ByteSlice::lines(&frame[..]));
            // One row is for the last line, and one for the cursor.
            let hidden = lines.drain(lines.len().min(height.saturating_sub(2).max(1))..).count();
            let more = if hidden > 0 { format!("… {}; ", count(hidden, "more line")) } else { String::new() };
            let last = Text::default().put(Tone::Faint, more + "Ctrl-C ends").for_stdout()?;
            lines.push(&last);
            frame = [HOME, CUT_LINES]
                .into_iter()
                .chain(lines.into_iter().flat_map(|line| [CLEAR_LINE, line, b"\n"]))
                .chain([CLEAR_BELOW, WRAP_LINES])
                .collect::<Vec<_>>()
                .concat();
        }
        if frame != self.shown {
            super::waiting::pause();
            stdout.write_all(&frame)?;
            stdout.flush()?;
            self.shown = frame;
        }
        Ok(())
    }
}
