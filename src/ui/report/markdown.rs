//! The report as Markdown, for a pull request or a wiki.

use serde::Serialize;

use super::content::{self, Table, plain};
use crate::error::Failure;
use crate::ops::report::Report;
use crate::ui::text::on_one_line;
use crate::ui::{Text, View};

#[derive(Serialize)]
pub struct Markdown<'a>(pub &'a Report);

impl View for Markdown<'_> {
    fn text(&self, out: &mut Text) {
        let report = self.0;
        out.line(format!("# {}\n\n{}", literal(&content::title(report)), literal(&content::standing(report))));
        let figures =
            content::figures(report).into_iter().map(|it| [it.name.into(), it.value, it.note].map(plain).into());
        if !report.features.is_empty() {
            write_table(out, &Table::new("Summary", &["Measure", "#Value", "Detail"], figures.collect()));
        }
        content::tables(report).iter().for_each(|table| write_table(out, table));
    }

    fn failure(&self) -> Option<&Failure> {
        self.0.failure()
    }
}

fn write_table(out: &mut Text, table: &Table) {
    out.line(format!("\n## {}\n", table.title));
    let mut row = |cells: Vec<String>| {
        out.line(format!("| {} |", cells.join(" | ")));
    };
    row(table.columns.iter().map(|column| column.name.to_owned()).collect());
    row(table.columns.iter().map(|column| if column.is_number { "--:" } else { "---" }.to_owned()).collect());
    table.rows.iter().for_each(|cells| row(cells.iter().map(|(_, text)| literal(text)).collect()));
}

/// `text` on one line, with nothing in it that a renderer would take for markup, a link or a mention.
fn literal(text: &str) -> String {
    let (text, mut out) = (on_one_line(text), String::new());
    for (index, c) in text.char_indices() {
        let starts_link = text[index..].starts_with("://") || (c == '.' && text[..index].ends_with("www"));
        let starts_emoji = c == ':' && text[index + 1..].starts_with(|next: char| !next.is_whitespace());
        if starts_link || starts_emoji || "\\`*_[]<>|~&#$".contains(c) {
            out.push('\\');
        }
        out.push(c);
        // Forges find mentions and references in the rendered text, where no escape is left to stop them.
        if "@#".contains(c) {
            out.push_str("&#8288;");
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Event, Options, Parser};

    use super::literal;

    #[test]
    fn any_text_in_a_cell_is_rendered_as_itself() {
        let pieces =
            ["<b>", "|", "`", "\\", "**", "_", "[a](b)", "![", "&lt;", "~~", "$", "#1", "@a", "http://a", "x", "é"];
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..500 {
            let text: String = (0..random.usize(1..8)).map(|_| random.choice(pieces).unwrap()).collect();
            let table = format!("| {} |\n|---|\n", literal(&text));
            let events: Vec<Event> =
                Parser::new_ext(&table, Options::all() - Options::ENABLE_SMART_PUNCTUATION).collect();
            let shown = events[3..events.len() - 3].iter().map(|event| match event {
                Event::Text(text) => text.replace('\u{2060}', ""),
                other => panic!("{text} gave {other:?}"),
            });
            assert_eq!(shown.collect::<String>(), text);
        }
    }
}
