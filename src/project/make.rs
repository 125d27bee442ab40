//! Makefiles: their well-known targets, and everything that a target runs.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::manifest::Root;
use super::toolchain::{Check, Toolchain};

/// In the order in which make looks for them.
pub const NAMES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

const TARGETS: [(Check, &[&str]); 4] = [
    (Check::Lint, &["lint"]),
    (Check::Typecheck, &["typecheck", "type-check"]),
    (Check::Build, &["build"]),
    (Check::Test, &["test", "tests", "check"]),
];

/// A target that wraps another toolchain replaces that toolchain's gate: it has the project's own
/// flags, and the same tests need not run twice.
pub fn detect(root: &Root, others: &mut [Toolchain]) -> Result<Option<Toolchain>> {
    let Some(name) = NAMES.iter().find(|name| root.has(name)) else { return Ok(None) };
    let makefile = Makefile::parse(&root.text(name)?);
    let mut make = Toolchain { name: "make", ..Toolchain::default() };
    for (check, targets) in TARGETS {
        let Some(target) = targets.iter().find(|target| makefile.rules.contains_key(**target)) else { continue };
        let recipe = makefile.recipe(target).join("\n");
        if super::node::rewrites_files(&recipe) {
            continue;
        }
        let recipe = recipe.to_lowercase();
        for other in others.iter_mut().filter(|other| words(&recipe).any(|word| other.programs.contains(&word))) {
            other.gates.retain(|(kind, _)| *kind != check);
        }
        make.gates.push((check, format!("make {target}")));
        make.allowed.push(format!("make {target}"));
    }
    Ok(Some(make))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"_-.".contains(c)).filter(|word| !word.is_empty())
}

#[derive(Default)]
struct Rule {
    needs: Vec<String>,
    commands: Vec<String>,
}

#[derive(Default)]
pub struct Makefile {
    rules: BTreeMap<String, Rule>,
    variables: BTreeMap<String, String>,
    pub default_target: String,
}

impl Makefile {
    pub fn parse(text: &str) -> Self {
        let mut makefile = Makefile::default();
        let mut current: Vec<&str> = Vec::new();
        let text = text.replace("\r\n", "\n").replace("\\\n", " ");
        for line in text.lines().filter(|line| !line.trim_start().starts_with('#')) {
            let (mut needs, mut command) = ("", line);
            if !line.starts_with('\t') {
                let Some(at) = line.find([':', '=']) else { continue };
                let (left, right) = (&line[..at], line[at..].trim_start_matches(':'));
                if let Some(value) = right.strip_prefix('=') {
                    let name = words(left).last().unwrap_or_default();
                    makefile.variables.entry(name.to_owned()).or_default().push_str(value);
                    continue;
                }
                current = left.split_whitespace().collect();
                (needs, command) = right.split_once(';').unwrap_or((right, ""));
            }
            for target in &current {
                if makefile.default_target.is_empty() && !target.starts_with('.') {
                    makefile.default_target = (*target).to_owned();
                }
                let rule = makefile.rules.entry((*target).to_owned()).or_default();
                rule.needs.extend(needs.split_whitespace().take_while(|word| !word.starts_with('#')).map(String::from));
                rule.commands.extend(Some(command.trim()).filter(|text| !text.is_empty()).map(String::from));
            }
        }
        makefile
    }

    /// The commands of `target` and of the targets it needs or calls, with the variables they use.
    pub fn recipe(&self, target: &str) -> Vec<String> {
        let (mut lines, mut seen, mut pending) = (Vec::new(), BTreeSet::new(), vec![target]);
        while let Some(name) = pending.pop() {
            if !seen.insert(name) {
                continue;
            }
            let rule = self.rules.get(name);
            pending.extend(rule.iter().flat_map(|rule| &rule.needs).map(String::as_str));
            for line in rule.iter().flat_map(|rule| &rule.commands).chain(self.variables.get(name)) {
                pending.extend(line.split('$').skip(1).filter_map(|rest| words(rest).next()));
                pending.extend(words(line).skip_while(|word| !word.eq_ignore_ascii_case("make")));
                lines.push(line.trim().to_owned());
            }
        }
        lines
    }
}
