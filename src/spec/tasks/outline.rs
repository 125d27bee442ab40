//! The headings and boxes of a task file, and how they enclose each other.
//!
//! List items are found by line, because CommonMark loses boxes that their author sees: those
//! indented by four outside a list, those right after an HTML tag, and a `2.` that follows a paragraph.

use std::ops::Range;

use super::label::Label;
use super::mark::Mark;
use crate::spec::heading::{self, is_rule};
use crate::spec::text::{self, Line, Region};

#[derive(Default)]
pub struct Outline<'a> {
    pub source: &'a str,
    pub headings: Vec<Heading<'a>>,
    pub boxes: Vec<Checkbox<'a>>,
    /// The prose lines that are not blank, a heading or a box.
    pub text: Vec<Line<'a>>,
    /// The first box inside a fence.
    pub fenced_box: Option<Line<'a>>,
    /// The first box after a fence or comment that never closes.
    pub swallowed_box: Option<Line<'a>>,
}

pub struct Heading<'a> {
    pub line: Line<'a>,
    pub level: usize,
    /// Without markup.
    pub title: String,
    /// The title as it is written.
    pub written: Range<usize>,
    pub parent: Option<usize>,
    /// Where the next heading of this level or a higher one starts.
    pub end: usize,
}

pub struct Checkbox<'a> {
    pub line: Line<'a>,
    /// Where the item ends, with all that is nested in it.
    pub end: usize,
    pub mark: Mark,
    pub optional: bool,
    pub label: Label<'a>,
    pub heading: Option<usize>,
    /// The same for the items of one list.
    pub list: usize,
    /// The box that this one is nested in.
    pub parent: Option<usize>,
}

impl<'a> Outline<'a> {
    pub fn of(source: &'a str) -> Outline<'a> {
        let mut reader = Reader {
            outline: Outline { source, ..Outline::default() },
            // Beside `##` headings, dashes under a line of text are meant as a rule.
            reads_underlines: !source.contains("\n##"),
            ..Reader::default()
        };
        let mut lines = text::lines(source);
        while let Some(line) = lines.next() {
            match line.region {
                Region::Prose => reader.read(line),
                _ => reader.pass_over(line, lines.unclosed().is_some()),
            }
        }
        reader.close_items(0);
        reader.outline
    }

    /// A heading and those that enclose it, innermost first.
    pub fn enclosing(&self, heading: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(heading, |&index| self.headings[index].parent)
    }

    /// The last heading that starts before `offset`.
    pub fn heading_at(&self, offset: usize) -> Option<usize> {
        self.headings.partition_point(|heading| heading.line.start < offset).checked_sub(1)
    }

    pub fn text_in(&self, span: &Range<usize>) -> &[Line<'a>] {
        within(&self.text, span, |line| line.start)
    }

    pub fn boxes_in(&self, span: &Range<usize>) -> &[Checkbox<'a>] {
        within(&self.boxes, span, |item| item.line.start)
    }
}

pub fn within<'a, T>(sorted: &'a [T], span: &Range<usize>, start: impl Fn(&T) -> usize) -> &'a [T] {
    let position = |offset| sorted.partition_point(|item| start(item) < offset);
    &sorted[position(span.start)..position(span.end)]
}

/// The box that opens a list item, whether it is optional, and the text after it.
pub fn box_of<'a>(line: &Line<'a>) -> Option<(Mark, bool, &'a str)> {
    let item = text::list_item(line.text)?;
    let (mark, rest) = Mark::of_box(item, line.end() - item.len())?;
    let starred = rest.strip_prefix('*').or_else(|| rest.strip_prefix("\\*"));
    let rest = starred.unwrap_or(rest);
    rest.chars().next().is_none_or(char::is_whitespace).then_some((mark, starred.is_some(), rest))
}

/// A list item that later lines can still be nested in.
struct OpenItem {
    indent: usize,
    line: usize,
    own_box: Option<usize>,
    /// Its own box, or else the one it is nested in.
    nearest_box: Option<usize>,
}

#[derive(Default)]
struct Reader<'a> {
    outline: Outline<'a>,
    reads_underlines: bool,
    /// The line that underlines the last heading.
    underline: Option<usize>,
    items: Vec<OpenItem>,
    /// The line of the heading or unindented text that ended the previous list.
    list_break: usize,
    /// Where the last line with content ends.
    content_end: usize,
    /// The box that unindented text on the very next line would continue.
    continued: Option<usize>,
}

impl<'a> Reader<'a> {
    fn read(&mut self, line: Line<'a>) {
        let content = line.text.trim_start();
        let continued = self.continued.take();
        if content.is_empty() || self.underline == Some(line.number) {
            return;
        }
        let margin = &line.text[..line.text.len() - content.len()];
        let indent = margin.chars().fold(0, |column, c| if c == '\t' { column / 4 * 4 + 4 } else { column + 1 });
        if text::list_item(content).is_some() {
            self.read_item(line, indent);
        } else if (indent < 2 || indent < 4 && self.items.is_empty()) && self.read_heading(line) {
            self.list_break = line.number;
        } else {
            self.close_items(indent);
            self.outline.text.push(line);
            if indent == 0 {
                self.list_break = line.number;
                self.continued = continued.filter(|_| !is_rule(content));
                if let Some(index) = self.continued {
                    self.outline.boxes[index].end = line.end();
                }
            }
        }
        self.continued = self.items.first().map_or(self.continued, |item| item.own_box);
        self.content_end = line.end();
    }

    fn pass_over(&mut self, line: Line<'a>, is_still_open: bool) {
        let is_box = box_of(&line).is_some();
        let outline = &mut self.outline;
        outline.swallowed_box = outline.swallowed_box.or(is_box.then_some(line)).filter(|_| is_still_open);
        if line.region == Region::Fence {
            outline.fenced_box = outline.fenced_box.or(is_box.then_some(line));
            self.content_end = line.end();
        }
    }

    fn read_item(&mut self, line: Line<'a>, indent: usize) {
        self.close_items(indent.saturating_sub(1));
        let outer = self.items.last();
        let (parent, list) = (outer.and_then(|item| item.nearest_box), outer.map_or(self.list_break, |item| item.line));
        let Outline { boxes, headings, text, .. } = &mut self.outline;
        let own_box = box_of(&line).map(|(mark, optional, rest)| {
            let heading = headings.len().checked_sub(1);
            boxes.push(Checkbox { line, end: 0, mark, optional, label: Label::of(rest), heading, list, parent });
            boxes.len() - 1
        });
        if own_box.is_none() {
            text.push(line);
        }
        self.items.push(OpenItem { indent, line: line.number, own_box, nearest_box: own_box.or(parent) });
    }

    fn close_items(&mut self, from_indent: usize) {
        while let Some(item) = self.items.pop_if(|item| item.indent >= from_indent) {
            if let Some(index) = item.own_box {
                self.outline.boxes[index].end = self.content_end;
            }
        }
    }

    fn read_heading(&mut self, line: Line<'a>) -> bool {
        let source = self.outline.source;
        let found = heading::Heading::at(source, &line);
        let Some(found) = found.filter(|found| self.reads_underlines || !found.is_underlined) else { return false };
        self.close_items(0);
        self.underline = found.is_underlined.then_some(line.number + 1);
        let (headings, level) = (&mut self.outline.headings, found.level);
        let mut parent = headings.len().checked_sub(1);
        while let Some(index) = parent.filter(|&index| headings[index].level >= level) {
            headings[index].end = line.start;
            parent = headings[index].parent;
        }
        headings.push(Heading { line, level, title: found.words(), written: found.written, parent, end: source.len() });
        true
    }
}
