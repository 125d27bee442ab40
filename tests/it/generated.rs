//! The files that are made from the definitions: `man/`, `schemas/` and the tables in `docs/settings.md`.
//! With `SPECKIT_REGENERATE=1` these tests write them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};

use git_speckit::cli::{help, man};
use git_speckit::config::table;
use git_speckit::ui::schemas;
use regex_lite::Regex;

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// With no text, the file must not exist.
fn require(path: &Path, text: Option<&str>) {
    if std::fs::read_to_string(path).ok().map(|text| text.replace("\r\n", "\n")).as_deref() == text {
        return;
    }
    let remedy = "SPECKIT_REGENERATE=1 cargo test --test it generated";
    assert!(std::env::var_os("SPECKIT_REGENERATE").is_some(), "{} is out of date. Run `{remedy}`", path.display());
    text.map_or_else(|| std::fs::remove_file(path), |text| std::fs::write(path, text)).unwrap();
}

fn require_folder(folder: &str, files: BTreeMap<String, String>) {
    let folder = in_project(folder);
    let present = folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    for name in present.chain(files.keys().cloned()).collect::<BTreeSet<_>>() {
        require(&folder.join(&name), files.get(&name).map(String::as_str));
    }
}

/// Each listed command as its words, and whether it can be run without a further word.
pub fn commands() -> Vec<(Vec<String>, bool)> {
    fn below(command: &clap::Command, path: &[String]) -> Vec<(Vec<String>, bool)> {
        let each = help::listed(command).flat_map(|sub| {
            let path = [path, &[sub.get_name().to_owned()]].concat();
            [(path.clone(), !sub.is_subcommand_required_set())].into_iter().chain(below(sub, &path))
        });
        each.collect()
    }
    below(&help::definition(), &[])
}

#[test]
fn the_man_pages_are_current() {
    let pages: BTreeMap<_, _> = man::pages().into_iter().map(|page| (page.file, page.text)).collect();
    pages.iter().for_each(|(file, text)| assert!(text.is_ascii(), "{file} is not ASCII"));
    require_folder("man", pages);
}

#[test]
fn every_command_has_examples() {
    for path in commands().into_iter().map(|(path, _)| path).chain([Vec::new()]) {
        let examples = help::examples(&Vec::from_iter(path.iter().map(String::as_str)));
        assert!(!examples.is_empty(), "`{}` has no example in its HELP", path.join(" "));
    }
}

#[test]
fn the_schemas_are_current_and_cover_every_command() {
    let all = schemas::all();
    for name in commands().into_iter().filter(|(_, runs)| *runs).map(|(path, _)| path.join("-")) {
        // Its stdout is the protocol's.
        let has_schema = name == "mcp" || all.iter().any(|(known, _)| *known == name);
        assert!(has_schema, "{name} has no row in src/ui/schemas.rs");
    }
    require_folder("schemas", all.iter().map(|(name, it)| (format!("{name}.json"), format!("{it:#}\n"))).collect());
}

#[test]
fn the_settings_page_is_current() {
    const MARK: &str = "<!-- The rest of this page is generated from src/config/table.rs. -->\n";
    let path = in_project("docs/settings.md");
    let page = std::fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
    let mut text = page.split_once(MARK).expect("the page has its mark").0.to_owned() + MARK;
    for (title, settings) in table::SETTINGS {
        write!(text, "\n## {title}\n\n| Setting | Default | Meaning |\n|---|---|---|\n").unwrap();
        for it in *settings {
            let star = if it.is_personal { "*" } else { "" };
            writeln!(text, "| `{}`{star} | {} | {} |", it.name, it.default, it.meaning).unwrap();
        }
    }
    require(&path, Some(&text));
}

#[test]
fn the_table_has_the_settings_that_the_code_reads() {
    let files = crate::layers::rust_files(&in_project("src")).into_iter().filter(|it| !it.ends_with("config/table.rs"));
    let code: String = files.map(|path| std::fs::read_to_string(path).unwrap()).collect();
    let key = |name: &'static str| name.split('.').find(|part| !part.starts_with('<')).unwrap();
    let known: BTreeSet<&str> = table::all().map(|setting| key(setting.name)).collect();
    let reading = r#"(?:values\s*\.\w+(?:::<[\w:]+>)?\((?:&format!\()?"|config_\w+\("speckit\.)(\w+)"#;
    for found in Regex::new(reading).unwrap().captures_iter(&code) {
        assert!(known.contains(&found[1]), "speckit.{} is not in src/config/table.rs", &found[1]);
    }
    for name in known {
        let is_read =
            [format!("\"{name}\""), format!("\"{name}."), format!(".{name}\"")].iter().any(|it| code.contains(it));
        assert!(is_read, "nothing reads speckit.{name}");
    }
}
