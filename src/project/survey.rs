//! What the codebase holds that bears on an idea: its stack, its dependencies and related files.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use anyhow::Result;
use serde_json::Value;

use super::manifest::{dependency_lists, read, toml};
use super::{is_leftover, is_lockfile, is_secret};
use crate::files::Files;

const MAX_FILES: usize = 20_000;
const MAX_BYTES_READ: usize = 8 << 20;
const MAX_DEPENDENCIES: usize = 80;
const MAX_RELATED: usize = 20;
const MAX_KEYWORDS: usize = 200;

const MANIFESTS: [(&str, &str); 10] = [
    ("Cargo.toml", "Rust"),
    ("package.json", "Node.js"),
    ("pyproject.toml", "Python"),
    ("requirements.txt", "Python"),
    ("go.mod", "Go"),
    ("Gemfile", "Ruby"),
    ("composer.json", "PHP"),
    ("pom.xml", "Maven"),
    ("build.gradle", "Gradle"),
    ("Makefile", "Make"),
];

fn package_name(requirement: &str) -> String {
    requirement
        .trim_matches(['"', '\'', '[', ' '])
        .chars()
        .take_while(|c| c.is_alphanumeric() || "-_.".contains(*c))
        .collect()
}

/// The packages in a list of requirements, or in a table of packages or of such lists.
fn names_in(listed: &Value) -> Vec<String> {
    let in_entry =
        |(name, value): (&String, &Value)| if value.is_array() { names_in(value) } else { vec![name.clone()] };
    let in_list = listed.as_array().into_iter().flatten().filter_map(Value::as_str).map(package_name);
    listed.as_object().into_iter().flatten().flat_map(in_entry).chain(in_list).collect()
}

fn dependencies(manifest: &str, text: &str) -> Vec<String> {
    match manifest {
        "package.json" | "composer.json" => {
            let json: Value = serde_json::from_str(text).unwrap_or_default();
            let tables =
                ["dependencies", "devDependencies", "require"].into_iter().filter_map(|key| json[key].as_object());
            tables.flat_map(|table| table.keys().cloned()).collect()
        }
        "Cargo.toml" | "pyproject.toml" => dependency_lists(&toml(text)).into_iter().flat_map(names_in).collect(),
        "requirements.txt" => text.lines().map(package_name).collect(),
        "go.mod" => text
            .lines()
            .filter_map(|line| Some(line.split_once(" v")?.0.split_whitespace().last()?.to_owned()))
            .collect(),
        "Gemfile" => text.lines().filter_map(|line| line.trim().strip_prefix("gem ")).map(package_name).collect(),
        _ => Vec::new(),
    }
}

/// The project's own files, those nearest the root first.
fn paths(files: &dyn Files) -> Result<Vec<String>> {
    let (mut found, mut folders) = (Vec::new(), VecDeque::from([String::new()]));
    while let Some(folder) = folders.pop_front().filter(|_| found.len() < MAX_FILES) {
        for entry in files.list(&folder)?.into_iter().filter(|entry| !entry.name.starts_with('.')) {
            let path = if folder.is_empty() { entry.name } else { format!("{folder}/{}", entry.name) };
            if entry.is_dir {
                folders.push_back(path);
            } else if !is_leftover(&path) && !is_lockfile(&path) && !is_secret(&path, b"") {
                found.push(path);
            }
        }
    }
    Ok(found)
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| word.len() > 3)
        .map(|word| word.to_lowercase().trim_end_matches('s').to_owned())
}

/// The files that share most with the idea. A word counts for more in a name, and the rarer it is.
fn related<'a>(files: &dyn Files, paths: &'a [String], idea: &str) -> Vec<&'a str> {
    let wanted: BTreeSet<String> = words(idea).take(MAX_KEYWORDS).collect();
    let mut holders: BTreeMap<String, Vec<(&str, f64)>> = BTreeMap::new();
    let mut bytes_read = 0;
    for path in paths {
        // A file that is too large to read still has a name.
        let bytes =
            if bytes_read < MAX_BYTES_READ { files.read(path).ok().flatten().unwrap_or_default() } else { Vec::new() };
        bytes_read += bytes.len();
        let in_text = words(std::str::from_utf8(&bytes).unwrap_or_default()).map(|word| (word, 1.0));
        let shared = in_text.chain(words(path).map(|word| (word, 5.0))).filter(|(word, _)| wanted.contains(word));
        for (word, weight) in BTreeMap::from_iter(shared) {
            holders.entry(word).or_default().push((path, weight));
        }
    }
    let mut scores: BTreeMap<&str, f64> = BTreeMap::new();
    for holders in holders.values() {
        holders.iter().for_each(|(path, weight)| *scores.entry(path).or_default() += weight / holders.len() as f64);
    }
    let mut ranked = Vec::from_iter(scores);
    ranked.sort_by(|(_, one), (_, other)| other.total_cmp(one));
    ranked.into_iter().take(MAX_RELATED).map(|(path, _)| path).collect()
}

pub fn survey(files: &dyn Files, idea: &str) -> Result<String> {
    let (mut stack, mut used) = (Vec::new(), BTreeSet::new());
    for (manifest, name) in MANIFESTS {
        if let Some(text) = read(files, manifest)? {
            stack.push(format!("{name} ({manifest})"));
            used.extend(dependencies(manifest, &text).into_iter().filter(|name| name.contains(char::is_alphabetic)));
        }
    }
    let paths = paths(files)?;
    let listed = |names: Vec<&str>| if names.is_empty() { "none found".to_owned() } else { names.join(", ") };
    Ok(format!(
        "Stack: {}\nDependencies: {}\nRelated files: {}\n",
        listed(stack.iter().map(String::as_str).collect()),
        listed(used.iter().take(MAX_DEPENDENCIES).map(String::as_str).collect()),
        listed(related(files, &paths, idea)),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_the_stack_the_dependencies_and_the_nearest_files_first() {
        let files = BTreeMap::from([
            ("Cargo.toml", "[package]\nname = \"a\"\n[dependencies]\nserde = \"1\"\n"),
            ("go.mod", "module a\nrequire example.com/x v1.0.0\n"),
            ("pyproject.toml", "[project]\ndependencies = [\"flask>=2,<4\", \"rich\"]\n"),
            ("src/invoice.rs", ""),
            ("src/mail.rs", "fn send(invoice: Invoice) {}"),
            ("src/other.rs", "fn main() {}"),
        ]);
        assert_eq!(
            survey(&files, "Export invoices").unwrap(),
            "Stack: Rust (Cargo.toml), Python (pyproject.toml), Go (go.mod)\n\
             Dependencies: example.com/x, flask, rich, serde\nRelated files: src/invoice.rs, src/mail.rs\n"
        );
    }
}
