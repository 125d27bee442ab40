//! `report` as text, as Markdown and as a page. All three show the figures and tables of `content`.

mod content;
mod markdown;
mod page;
mod units;

pub use markdown::Markdown;
pub use page::write_page;

use super::{Cell, Text, Tone, View};
use crate::error::Failure;
use crate::ops::report::Report;
use content::Table;

/// A terminal shows this many of the latest rows of a table that grows with history.
const LATEST_ROWS: usize = 10;

impl View for Report {
    fn text(&self, out: &mut Text) {
        out.put(Tone::Strong, content::title(self)).end().line(content::standing(self));
        if !self.features.is_empty() {
            let row =
                |it: content::Figure| vec![(Tone::Faint, it.name.into()), (it.tone, it.value), (Tone::Faint, it.note)];
            out.end().table(content::figures(self).into_iter().map(row).collect());
        }
        content::tables(self).into_iter().for_each(|table| write_table(out, table));
        if self.html.is_some() || self.next.is_some() {
            out.end();
        }
        self.html.as_ref().map(|path| out.line(format!("Wrote {path}")));
        out.next(self.next.as_ref());
    }

    fn failure(&self) -> Option<&Failure> {
        self.error.as_ref()
    }
}

fn write_table(out: &mut Text, mut table: Table) {
    let earlier = if table.is_history { table.rows.len().saturating_sub(LATEST_ROWS) } else { 0 };
    out.end().put(Tone::Strong, table.title);
    if earlier > 0 {
        out.put(Tone::Faint, format!(" (the last {LATEST_ROWS} of {}; --markdown lists all)", table.rows.len()));
    }
    // On a terminal a command goes below its row, where it is not cut.
    let has_commands = table.rows.iter().any(|row| row.last().is_some_and(|(tone, _)| *tone == Tone::Command));
    let mut notes = vec![String::new()];
    if let Some(column) = table.columns.pop_if(|_| has_commands && super::text::room() != usize::MAX) {
        let note =
            |(_, command): Cell| if command.is_empty() { command } else { format!("  {}: `{command}`", column.name) };
        notes.extend(table.rows.iter_mut().filter_map(Vec::pop).map(note).skip(earlier));
    }
    let heads = table.columns.iter().map(|column| (Tone::Faint, column.name.to_owned())).collect();
    table.rows.splice(..earlier, [heads]);
    for (index, _) in table.columns.iter().enumerate().filter(|(_, column)| column.is_number) {
        let width = table.rows.iter().map(|row| row[index].1.len()).max().unwrap_or(0);
        table.rows.iter_mut().for_each(|row| row[index].1 = format!("{:>width$}", row[index].1));
    }
    table.rows.iter_mut().for_each(|row| row[0].1.insert_str(0, "  "));
    out.end().table_with_notes(table.rows, &notes);
}
