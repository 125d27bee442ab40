//! A page of the manual, read for what can be checked.

use std::path::Path;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

/// The kinds of block that hold no commands. Any other kind is refused, so that none goes unchecked.
const DATA: [&str; 8] = ["text", "json", "ini", "toml", "yaml", "markdown", "rust", "mermaid"];

pub struct Shown {
    pub command: String,
    pub output: Vec<String>,
}

#[derive(Default)]
pub struct Page {
    /// Its path in the project.
    pub name: String,
    pub commands: Vec<Shown>,
    pub spans: Vec<String>,
    pub links: Vec<String>,
    pub anchors: Vec<String>,
}

/// A command line from its program on, without the variables that it sets.
pub fn program_of(command: &str) -> &str {
    match command.split_once(' ') {
        Some((first, rest)) if first.contains('=') => program_of(rest),
        _ => command,
    }
}

impl Page {
    pub fn all() -> Vec<Page> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let files = ["", "docs/"].into_iter().flat_map(|folder| {
            root.join(folder)
                .read_dir()
                .unwrap()
                .map(move |it| format!("{folder}{}", it.unwrap().file_name().display()))
        });
        let read = |name: String| Page::parse(&std::fs::read_to_string(root.join(&name)).unwrap(), name);
        let is_page = |name: &String| {
            ["README.md", "CONTRIBUTING.md", "CHANGELOG.md"].contains(&&**name)
                || (name.starts_with("docs/") && name.ends_with(".md"))
        };
        files.filter(is_page).map(read).collect()
    }

    fn parse(markdown: &str, name: String) -> Page {
        let (mut page, mut text, mut kind) = (Page { name, ..Page::default() }, String::new(), String::new());
        for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::Start(Tag::CodeBlock(block)) => {
                    kind = if let CodeBlockKind::Fenced(kind) = block { kind.to_string() } else { String::new() };
                    text.clear();
                }
                Event::Start(Tag::Link { dest_url, .. }) => page.links.push(dest_url.to_string()),
                Event::Text(more) => text += &more,
                Event::Code(span) => {
                    text += &span;
                    page.spans.push(span.to_string());
                }
                Event::End(TagEnd::CodeBlock) => page.add_block(&kind, &text),
                Event::End(TagEnd::Heading(_)) => {
                    let kept = text.to_lowercase().replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "");
                    page.anchors.push(kept.replace(' ', "-"));
                }
                _ => {}
            }
        }
        page
    }

    fn add_block(&mut self, kind: &str, text: &str) {
        let (name, first) = (&self.name, self.commands.len());
        let is_runnable = ["sh", "console"].contains(&kind);
        assert!(
            is_runnable || DATA.contains(&kind),
            "{name}: mark this block `sh`, `console` or one of {DATA:?}:\n{text}"
        );
        if !is_runnable {
            let hidden = text.lines().find(|line| {
                ["$ ", "git ", "git-speckit ", "cargo "].iter().any(|it| program_of(line).starts_with(it))
            });
            return assert!(hidden.is_none(), "{name}: {hidden:?} is a command, so mark its block `sh` or `console`");
        }
        for line in text.lines().filter(|line| kind == "console" || !(line.is_empty() || line.starts_with('#'))) {
            let goes_on = line.starts_with(' ') || ["done", "fi", "esac", "else"].contains(&line);
            let begins = if kind == "console" { line.strip_prefix("$ ") } else { Some(line).filter(|_| !goes_on) };
            match (begins, self.commands[first..].last_mut()) {
                (Some(command), _) => self.commands.push(Shown { command: command.to_owned(), output: Vec::new() }),
                (None, Some(shown)) if kind == "console" => shown.output.push(line.to_owned()),
                (None, Some(shown)) => shown.command += &format!("\n{line}"),
                (None, None) => panic!("{name}: this block does not begin with a command:\n{text}"),
            }
        }
    }
}
