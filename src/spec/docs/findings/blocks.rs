//! A report as the headings, rows and paragraphs that its reader sees.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::spec::docs::outline::{cells, opens_with, slug};
use crate::spec::heading::{is_rule, outline};
use crate::spec::text;

/// A block's text without markup. Struck-out and ticked text is dealt with, so it is left out.
pub(super) enum Block {
    Heading(usize, String),
    Header(Vec<String>),
    Row(Vec<String>),
    /// A paragraph, or a list item with its depth.
    Text(usize, String),
}

/// The prose, written so that a CommonMark parser finds the headings that every other reader does, and
/// the tables whose rule has the wrong number of columns.
fn for_commonmark(text: &str) -> String {
    let is_table_rule = |line: &str| line.contains('-') && line.chars().all(|c| "|-: \t".contains(c));
    let (mut plain, mut columns) = (String::new(), None);
    for (line, heading) in outline(&text::prose(text)) {
        let margin = &line.text[..line.text.len() - line.text.trim_start().len()];
        match (heading, columns) {
            (Some((level, title)), _) => plain.extend([&"#".repeat(level), " ", title]),
            _ if is_rule(line.text) => {}
            (_, Some(count)) if is_table_rule(line.text) => plain.extend([margin, "|", &"-|".repeat(count)]),
            _ => plain.push_str(line.text),
        }
        plain.push('\n');
        columns = line.text.contains('|').then(|| cells(&line).len());
    }
    plain
}

pub(super) fn blocks(text: &str) -> Vec<Block> {
    let prose = for_commonmark(text);
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let (mut blocks, mut cells, mut words, mut depth) = (Vec::new(), Vec::new(), String::new(), 0);
    let (mut struck, mut ticked) = (false, false);
    for event in Parser::new_ext(&prose, options) {
        let mut take = || std::mem::take(&mut words).trim().to_owned();
        match event {
            Event::Start(Tag::Item) | Event::End(TagEnd::Item | TagEnd::Paragraph) => {
                let text = take();
                blocks.extend((!std::mem::take(&mut ticked) && !text.is_empty()).then_some(Block::Text(depth, text)));
                depth = depth + usize::from(event == Event::Start(Tag::Item))
                    - usize::from(event == Event::End(TagEnd::Item));
            }
            Event::End(TagEnd::Heading(level)) => blocks.push(Block::Heading(level as usize, take())),
            Event::End(TagEnd::TableCell) => cells.push(take()),
            Event::End(TagEnd::TableHead) => blocks.push(Block::Header(std::mem::take(&mut cells))),
            Event::End(TagEnd::TableRow) => blocks.push(Block::Row(std::mem::take(&mut cells))),
            Event::Start(Tag::Strikethrough) | Event::End(TagEnd::Strikethrough) => struck = !struck,
            Event::TaskListMarker(done) => ticked = done,
            Event::Text(text) | Event::Code(text) if !struck => words.push_str(&text),
            Event::SoftBreak | Event::HardBreak => words.push(' '),
            _ => {}
        }
    }
    blocks
}

/// Whether the document has more than headings and placeholders.
pub fn has_content(text: &str) -> bool {
    let is_written = |text: &String| {
        let value = text.split_once(':').map_or(text.as_str(), |(_, value)| value).trim();
        let is_placeholder = value.starts_with('[') && value.ends_with(']') || opens_with(text, "todo");
        !is_placeholder && !matches!(slug(value).as_str(), "" | "tbd" | "n-a" | "none" | "todo" | "needs-clarification")
    };
    blocks(text).iter().any(|block| match block {
        Block::Text(_, text) => is_written(text),
        Block::Row(cells) => cells.iter().any(is_written),
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_are_not_content() {
        assert!(!has_content("# Research\n## Findings\n- Decision: [what was chosen]\n\nTBD\n<!-- x -->"));
        assert!(has_content("# Research\n- Decision: use SQLite"));
    }
}
