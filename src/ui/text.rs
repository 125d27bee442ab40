//! Text for a terminal. Everything that goes in is made harmless, so no title, branch name or gate
//! output can move the cursor or change colours.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::io::Write as _;

use anstyle::{AnsiColor, Style};
use terminal_size::{Height, Width, terminal_size_of};
use unicode_width::UnicodeWidthStr;

use super::wrap::wrap;
use super::{pasting, waiting};
pub(super) use crate::inert::{harmless, on_one_line};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tone {
    #[default]
    Plain,
    Strong,
    Faint,
    Good,
    Caution,
    Bad,
    Command,
}

impl Tone {
    pub(super) fn style(self) -> Style {
        match self {
            Tone::Plain => Style::new(),
            Tone::Strong => Style::new().bold(),
            Tone::Faint => Style::new().dimmed(),
            Tone::Good => AnsiColor::Green.on_default(),
            Tone::Caution => AnsiColor::Yellow.on_default(),
            Tone::Bad => AnsiColor::Red.on_default().bold(),
            Tone::Command => AnsiColor::Cyan.on_default(),
        }
    }
}

pub type Cell = (Tone, String);

/// `text` cut to at most `width` columns.
pub(super) fn fitted(text: &str, width: usize) -> Cow<'_, str> {
    if text.width() <= width {
        return text.into();
    }
    // Whole prefixes are measured, because an emoji is not as wide as its characters added up.
    let ends: Vec<usize> = text.char_indices().map(|(at, _)| at).collect();
    let fitting = ends.partition_point(|end| text[..*end].width() < width);
    format!("{}…", &text[..ends[fitting.saturating_sub(1)]]).into()
}

/// `text` in lines of at most `width` columns. A longer word has a line to itself.
pub(super) fn wrapped(text: &str, width: usize) -> Vec<String> {
    let (mut lines, mut used) = (Vec::<String>::new(), 0);
    for word in text.split(' ') {
        used += 1 + word.width();
        match lines.last_mut().filter(|_| used <= width) {
            Some(line) => line.extend([" ", word]),
            None => {
                lines.push(word.to_owned());
                used = word.width();
            }
        }
    }
    lines
}

/// Like [`wrapped`], but a longer word is broken too.
pub(super) fn broken(text: &str, width: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for whole in wrapped(text, width) {
        let mut line = String::new();
        for c in whole.chars() {
            if format!("{line}{c}").width() > width {
                lines.push(std::mem::take(&mut line));
            }
            line.push(c);
        }
        lines.push(line);
    }
    lines
}

/// Below this width a table leaves out details, so that its rows can be told apart by name.
pub(super) const ROOM_FOR_DETAILS: usize = 72;

/// The columns that stdout has, which in a pipe have no end.
pub(super) fn room() -> usize {
    terminal_size_of(std::io::stdout()).map_or(usize::MAX, |(it, _)| usize::from(it.0))
}

/// Whether git has put a pager between us and the terminal, as for `git -p` and `pager.speckit`.
pub(super) fn is_paged_by_git() -> bool {
    std::env::var_os("GIT_PAGER_IN_USE").is_some_and(|value| value == "true")
}

#[derive(Default)]
pub struct Text(String);

impl Text {
    pub fn put(&mut self, tone: Tone, text: impl AsRef<str>) -> &mut Text {
        let (style, text) = (tone.style(), text.as_ref());
        let text = if tone == Tone::Command { pasting::command(text) } else { pasting::prose(text) };
        let _ = write!(self.0, "{style}{}{style:#}", harmless(&text));
        self
    }

    /// Text whose commands are not for this user's shell, such as a prompt.
    pub fn verbatim(&mut self, text: &str) -> &mut Text {
        self.0 += &harmless(text);
        self
    }

    /// A line of a remedy.
    pub fn hint(&mut self, tone: Tone, text: &str) -> &mut Text {
        self.put(tone, pasting::hint(text)).end()
    }

    pub fn end(&mut self) -> &mut Text {
        self.0.push('\n');
        self
    }

    /// An empty line, unless there is one already.
    pub fn gap(&mut self) -> &mut Text {
        if self.0.ends_with("\n\n") { self } else { self.end() }
    }

    pub fn line(&mut self, text: impl AsRef<str>) -> &mut Text {
        self.put(Tone::Plain, text).end()
    }

    /// The start of a line that is about one feature.
    pub fn about(&mut self, subject: &str) -> &mut Text {
        self.put(Tone::Strong, format!("{subject}: "))
    }

    pub fn warning(&mut self, text: impl AsRef<str>) -> &mut Text {
        self.put(Tone::Caution, "warning: ").line(text)
    }

    /// The closing line that names the command to run next.
    pub fn next(&mut self, command: Option<&String>) -> &mut Text {
        match command {
            Some(command) => self.put(Tone::Plain, "Next: ").put(Tone::Command, command).end(),
            None => self,
        }
    }

    /// Aligned columns. On a terminal the widest ones are cut until the rows fit.
    pub fn table(&mut self, rows: Vec<Vec<Cell>>) -> &mut Text {
        self.table_with_notes(rows, &[])
    }

    /// A table in which each row that has a note is followed by it, in full, on lines of its own.
    pub fn table_with_notes(&mut self, mut rows: Vec<Vec<Cell>>, notes: &[String]) -> &mut Text {
        const GAP: usize = 2;
        const NARROWEST: usize = 8;
        /// A wider cell overflows its column, so that it does not pad every other row.
        const WIDEST: usize = 400;
        let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
        for (column, (_, text)) in rows.iter_mut().flat_map(|row| row.iter_mut().enumerate()) {
            *text = on_one_line(text);
            widths[column] = widths[column].max(text.width().min(WIDEST));
        }
        let room = room();
        let needed: usize = widths.iter().filter(|width| **width > 0).map(|width| width + GAP).sum();
        for _ in room..needed.saturating_sub(GAP) {
            widths.iter_mut().filter(|width| **width > NARROWEST).max().into_iter().for_each(|widest| *widest -= 1);
        }
        for (index, row) in rows.iter().enumerate() {
            let used = row.iter().rposition(|(_, text)| !text.is_empty()).map_or(0, |last| last + 1);
            for (column, (tone, text)) in row[..used].iter().enumerate().filter(|(column, _)| widths[*column] > 0) {
                let text = if room == usize::MAX { text.into() } else { fitted(text, widths[column]) };
                self.put(*tone, &text);
                if column + 1 < used {
                    self.0.extend(std::iter::repeat_n(' ', widths[column].saturating_sub(text.width()) + GAP));
                }
            }
            self.end();
            if let Some(note) = notes.get(index).filter(|note| !note.is_empty()) {
                self.put(Tone::Faint, format!("  {}", on_one_line(note))).end();
            }
        }
        self
    }

    /// A terminal gets lines that fit, and a pipe gets them whole.
    fn for_terminal(&self, size: Option<(Width, Height)>) -> Cow<'_, str> {
        let Some((Width(room), _)) = size else { return self.0.as_str().into() };
        Vec::from_iter(self.0.split('\n').map(|line| wrap(line, room.into()))).join("\n").into()
    }

    pub(super) fn print(&self) -> std::io::Result<()> {
        waiting::pause();
        // One write, where line buffering would make one for each line.
        std::io::stdout().write_all(&self.for_stdout()?)
    }

    /// With colours only if stdout takes them.
    pub(super) fn for_stdout(&self) -> std::io::Result<Vec<u8>> {
        let choice = match is_paged_by_git() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()) {
            true => anstream::ColorChoice::AlwaysAnsi,
            false => anstream::AutoStream::choice(&std::io::stdout()),
        };
        let mut buffer = anstream::AutoStream::new(Vec::new(), choice);
        buffer.write_all(self.for_terminal(terminal_size_of(std::io::stdout())).as_bytes())?;
        Ok(buffer.into_inner())
    }

    /// Prints to stderr. If nobody is reading that, the work goes on all the same.
    pub(super) fn print_aside(&self) {
        waiting::pause();
        let _ = anstream::stderr().write_all(self.for_terminal(terminal_size_of(std::io::stderr())).as_bytes());
    }
}
