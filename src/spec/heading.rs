//! What a heading is, in every kind of document.
//!
//! Unlike in CommonMark, `#` marks one at any indent, and dashes under a sentence are a rule.

use std::ops::Range;

use pulldown_cmark::{Event, Parser};

use super::text::{self, Line};

#[derive(Clone, Debug)]
pub struct Heading<'a> {
    pub level: usize,
    /// As it is written, and where that is.
    pub title: &'a str,
    pub written: Range<usize>,
    /// The next line belongs to it.
    pub is_underlined: bool,
}

impl<'a> Heading<'a> {
    /// The heading that starts on this line of `source`.
    pub fn at(source: &str, line: &Line<'a>) -> Option<Heading<'a>> {
        let heading = Heading::marked(line.text).or_else(|| Heading::underlined(source, line))?;
        Some(Heading { written: line.start + heading.written.start..line.start + heading.written.end, ..heading })
    }

    /// The heading that a line is by itself, with `#`.
    pub fn marked(line: &'a str) -> Option<Heading<'a>> {
        let content = line.trim_start();
        let rest = content.trim_start_matches('#');
        let level = content.len() - rest.len();
        if !(1..=6).contains(&level) || !rest.chars().next().is_none_or(char::is_whitespace) {
            return None;
        }
        let (start, title) = (line.len() - rest.trim_start().len(), rest.trim());
        let unclosed = title.trim_end_matches('#');
        let title = if unclosed.ends_with([' ', '\t']) { unclosed.trim_end() } else { title };
        Some(Heading { level, title, written: start..start + title.len(), is_underlined: false })
    }

    fn underlined(source: &str, line: &Line<'a>) -> Option<Heading<'a>> {
        let below = source[line.end()..].trim_start_matches('\r').strip_prefix('\n')?;
        let rule = Some(below).filter(|it| it.starts_with(['=', '-']))?.lines().next().filter(|it| is_rule(it))?;
        let above = source[..line.start].lines().next_back().unwrap_or_default().trim_end();
        let opens_paragraph =
            above.is_empty() || is_rule(above) || above.ends_with("-->") || Heading::marked(above).is_some();
        let title = line.text.trim_end();
        let words = title.strip_prefix("**").and_then(|bold| bold.strip_suffix("**")).unwrap_or(title);
        let is_title = words.starts_with(char::is_alphanumeric) && !words.ends_with('.');
        (opens_paragraph && is_title && text::list_item(title).is_none()).then(|| Heading {
            level: if rule.starts_with('=') { 1 } else { 2 },
            title,
            written: 0..title.len(),
            is_underlined: true,
        })
    }

    /// The title without markup.
    pub fn words(&self) -> String {
        if !self.title.contains(['*', '_', '`', '[', '<', '&', '\\']) {
            return self.title.to_owned();
        }
        let (line, mut words) = (format!("# {}", self.title), String::new());
        for event in Parser::new(&line) {
            if let Event::Text(part) | Event::Code(part) = event {
                words.push_str(&part);
            }
        }
        words
    }
}

/// Whether the line is all dashes or all equals signs.
pub fn is_rule(line: &str) -> bool {
    let line = line.trim_end();
    line.len() >= 3 && b"-=".iter().any(|mark| line.bytes().all(|byte| byte == *mark))
}

/// Prose lines, each with its level and title if it is a heading. Underlines are left out.
pub fn outline(text: &str) -> impl Iterator<Item = (Line<'_>, Option<(usize, &str)>)> {
    let mut lines = text::prose_lines(text);
    std::iter::from_fn(move || {
        let line = lines.next()?;
        let heading = Heading::at(text, &line);
        if heading.as_ref().is_some_and(|heading| heading.is_underlined) {
            lines.next();
        }
        Some((line, heading.map(|heading| (heading.level, heading.title))))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headings_are_marked_or_underlined() {
        for (text, expected) in [
            ("# A #\n#b\n####### c\n    ## In C#\n##", "1A 2In C# 2"),
            ("A\r\n===\r\n**B**\r\n---\r\n", "1A 2**B**"),
            ("A sentence.\n---\n\none\ntwo\n---\n\n- item\n---\n\n**Status**: x\n---\n```\n# code\n```", ""),
        ] {
            let found =
                outline(text).filter_map(|(_, heading)| heading.map(|(level, title)| format!("{level}{title}")));
            assert_eq!(found.collect::<Vec<_>>().join(" "), expected);
        }
    }
}
