//! The man pages, made from the same definitions as the help. The binary makes them when it installs
//! them, so they always describe it; `man/` is a copy for packagers.

use clap::{Arg, Command};
use roff::{Inline, Roff, bold, italic, roman};

use super::{GROUPS, help};
use crate::config::table::SETTINGS;
use crate::ops::man::Page;

const SETTINGS_PAGE: &str = "git-speckit-settings";

const EXIT_STATUSES: [(&str, &str); 8] = [
    ("0", "Did what was asked"),
    ("1", "An error, or the one step did not pass"),
    ("2", "`watch --gate` and `--wait` only: there is work"),
    ("3", "Blocked, or waiting for a person"),
    ("4", "Someone else holds the claim"),
    ("5", "A limit ended the run with work left"),
    ("129", "Wrong usage"),
    ("130", "Interrupted"),
];

const VARIABLES: [(&str, &str); 2] = [
    ("NO_COLOR", "Turns colours off"),
    ("GIT_PAGER, PAGER", "The pager for long output on a terminal, with `pager.speckit` and `core.pager` as in git"),
];

pub fn pages() -> Vec<Page> {
    let mut pages = vec![settings_page()];
    add_pages(&help::definition(), &[], &mut pages);
    pages
}

fn page_name(path: &[&str]) -> String {
    [&["git-speckit"], path].concat().join("-")
}

fn summary(command: &Command) -> String {
    command.get_about().map(ToString::to_string).unwrap_or_default()
}

fn add_pages(command: &Command, path: &[&str], pages: &mut Vec<Page>) {
    let mut page = Draft::new(&page_name(path), "1", &summary(command));
    page.section("SYNOPSIS");
    for form in command.clone().render_usage().to_string().trim_start_matches("Usage:").lines() {
        page.0.text([roman(form.trim())]).control("br", []);
    }
    page.section("DESCRIPTION").paragraphs(&help::about(path).map_or(summary(command) + ".", str::to_owned));
    if help::listed(command).next().is_some() {
        page.section("COMMANDS");
    }
    for sub in help::listed(command) {
        let group = GROUPS.iter().find(|(_, entries)| path.is_empty() && entries[0].name == sub.get_name());
        group.map(|(title, _)| page.0.control("SS", [*title]));
        let path = [path, &[sub.get_name()]].concat();
        page.item(vec![bold(page_name(&path)), roman("(1)")], &summary(sub));
        add_pages(sub, &path, pages);
    }
    page.section("OPTIONS");
    let mut arguments: Vec<&Arg> = command.get_arguments().filter(|arg| !arg.is_hide_set()).collect();
    arguments.sort_by_key(|arg| (!arg.is_positional(), arg.is_global_set()));
    for arg in arguments.into_iter().filter(|arg| arg.get_id() != "help") {
        page.item(spelling(arg), &meaning(arg));
    }
    if path.is_empty() {
        for (title, rows) in [("EXIT STATUS", &EXIT_STATUSES[..]), ("ENVIRONMENT", &VARIABLES)] {
            page.section(title);
            rows.iter().for_each(|(term, text)| page.item(vec![bold(*term)], text));
        }
    }
    let above = (0..path.len()).map(|depth| (page_name(&path[..depth]), "1"));
    pages.push(page.end(&help::examples(path), above.chain([(SETTINGS_PAGE.to_owned(), "5")])));
}

fn spelling(arg: &Arg) -> Vec<Inline> {
    let flags = [arg.get_short().map(|short| format!("-{short}")), arg.get_long().map(|long| format!("--{long}"))];
    let flags = flags.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let value = arg.get_value_names().map(|names| names.join(" ")).filter(|_| arg.get_action().takes_values());
    let is_optional = arg.get_num_args().is_some_and(|range| range.min_values() == 0);
    match value.map(|value| if is_optional { format!("[{value}]") } else { value }) {
        Some(value) if arg.is_positional() => vec![italic(value)],
        Some(value) => vec![bold(flags), roman(" "), italic(value)],
        None => vec![bold(flags)],
    }
}

fn meaning(arg: &Arg) -> String {
    let mut text = arg.get_help().map(ToString::to_string).unwrap_or_default();
    if arg.get_action().takes_values() {
        let values: Vec<String> = arg.get_possible_values().iter().map(|it| format!("`{}`", it.get_name())).collect();
        text.extend((!values.is_empty()).then(|| format!(" [one of: {}]", values.join(", "))));
        let default = arg.get_default_values().first().filter(|_| !arg.is_hide_default_value_set());
        text.extend(default.map(|default| format!(" [default: {}]", default.display())));
    }
    text
}

fn settings_page() -> Page {
    let mut page = Draft::new(SETTINGS_PAGE, "5", "The settings of git speckit");
    page.section("DESCRIPTION").paragraphs(
        "Settings are git configuration under `speckit.`. A flag wins over `git config`, that over `.speckitconfig` as \
         it is committed on the base branch, and that over what is detected.\n\n\
         A command reads its settings once, when it starts. Times take a unit (`90s`, `30m`, `2h`), and sizes may have \
         one (`k`, `m`, `g`).",
    );
    page.section("SETTINGS");
    for (title, settings) in SETTINGS {
        page.0.control("SS", [*title]);
        for setting in *settings {
            let mut text = format!("{}.", setting.meaning);
            text.extend((!setting.default.is_empty()).then(|| format!(" Default: {}.", setting.default)));
            text.extend(setting.is_personal.then_some(" Ignored in `.speckitconfig`."));
            page.item(vec![bold(format!("speckit.{}", setting.name))], &text);
        }
    }
    let examples = [
        ("Name the command that proves a step", "git config speckit.gate.test 'make check'"),
        ("Have another agent do the reviews", "git config speckit.agent.review codex"),
        ("Land by pull request, for the team once it is committed", "git config --file .speckitconfig speckit.land pr"),
    ];
    page.end(&examples, ["git-speckit", "git-config"].map(|name| (name.to_owned(), "1")))
}

/// A page that is being written, and its file's name.
struct Draft(Roff, String);

impl Draft {
    fn new(name: &str, section: &str, summary: &str) -> Draft {
        let mut page = Draft(Roff::new(), format!("{name}.{section}"));
        page.0.control("TH", [&name.to_uppercase(), section, "\"\"", "git speckit", "git speckit Manual"]);
        // A flag or a setting that is hyphenated cannot be searched for.
        page.0.control("nh", []).control("ad", ["l"]);
        page.section("NAME").0.text([roman(format!("{name} - {summary}"))]);
        page
    }

    fn section(&mut self, title: &str) -> &mut Draft {
        self.0.control("SH", [title]);
        self
    }

    fn prose(&mut self, text: &str) {
        let parts = text.split('`').enumerate().filter(|(_, part)| !part.is_empty());
        self.0.text(Vec::from_iter(parts.map(|(index, part)| if index % 2 == 1 { bold(part) } else { roman(part) })));
    }

    fn paragraphs(&mut self, text: &str) {
        for (index, paragraph) in text.split("\n\n").enumerate() {
            if index > 0 {
                self.0.control("PP", []);
            }
            self.prose(paragraph);
        }
    }

    fn item(&mut self, term: Vec<Inline>, text: &str) {
        self.0.control("TP", []).text(term);
        self.prose(text);
    }

    fn end(mut self, examples: &[(&str, &str)], related: impl IntoIterator<Item = (String, &'static str)>) -> Page {
        self.section("EXAMPLES");
        examples.iter().for_each(|(what, line)| self.item(vec![bold(*line)], what));
        let related: Vec<String> = related.into_iter().map(|(name, section)| format!("`{name}`({section})")).collect();
        self.section("SEE ALSO").prose(&related.join(", "));
        // groff reads Latin-1 unless it is told otherwise, so the pages are ASCII.
        Page { file: self.1, text: self.0.render().replace('…', "...") }
    }
}
