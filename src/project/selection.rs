//! The settings by which a test runner leaves tests out.

use serde_json::Value;

use super::manifest::{Setting, settings};
use super::paths::file_name;

/// Parts of the names of settings that choose which tests run.
const SELECTORS: [&str; 14] = [
    "addopts",
    "testpaths",
    "norecursedirs",
    "python_",
    "ignore",
    "include",
    "exclude",
    "testmatch",
    "testregex",
    "testname",
    "roots",
    "passwithnotests",
    "grep",
    "spec",
];
const CARGO_SELECTORS: [&str; 7] = ["test", "doctest", "autotests", "harness", "exclude", "default-members", "runner"];

/// Whether `tool` takes settings from the file at `path`.
pub fn is_read_by(tool: &str, path: &str) -> bool {
    let name = file_name(path);
    let is_own = name.trim_start_matches('.').starts_with(tool) && (name.contains(".config.") || name.contains("rc."));
    match tool {
        "pytest" => {
            ["pyproject.toml", "pytest.ini", "pytest.toml", "setup.cfg", "tox.ini", "conftest.py"].contains(&name)
        }
        "cargo" => name == "Cargo.toml" || path.contains(".cargo/config"),
        "jest" | "mocha" | "vitest" => is_own || name == "package.json" || name.starts_with("vite.config."),
        _ => false,
    }
}

/// Those in `text`, which `tool` reads from `path`, in a form that can be compared across an edit.
pub fn settings_of(tool: &str, path: &str, text: &str) -> Vec<String> {
    match (file_name(path), tool) {
        ("conftest.py", _) => {
            let hooks = ["collect_ignore", "pytest_ignore_collect", "pytest_collection_modifyitems", "exitstatus"];
            text.lines().filter(|line| hooks.iter().any(|hook| line.contains(hook))).map(String::from).collect()
        }
        ("package.json", _) => {
            let package: Value = serde_json::from_str(text).unwrap_or_default();
            let chosen = package[tool].as_object().into_iter().flatten().filter(|(key, _)| selects(key));
            chosen.map(|(key, value)| format!("{key}={value}")).collect()
        }
        (_, "pytest") => in_manifest(path, text, |setting| setting.section.contains("pytest") && selects(&setting.key)),
        (_, "cargo") => in_manifest(path, text, selects_for_cargo),
        _ => in_script(text),
    }
}

fn selects(key: &str) -> bool {
    SELECTORS.iter().any(|part| key.to_lowercase().contains(part))
}

fn selects_for_cargo(setting: &Setting) -> bool {
    CARGO_SELECTORS.contains(&&*setting.key)
        && !setting.section.contains("dependencies")
        && !matches!((&*setting.section, &*setting.key), ("package", "exclude") | ("bench", _))
}

fn in_manifest(path: &str, text: &str, is_wanted: fn(&Setting) -> bool) -> Vec<String> {
    settings(path, text)
        .into_iter()
        .filter(is_wanted)
        .map(|setting| format!("{}={}", setting.key, setting.value))
        .collect()
}

/// Each `key: value` in JavaScript, JSON or YAML. A list counts up to its closing bracket.
fn in_script(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    for (colon, _) in text.match_indices(':') {
        let key = text[..colon].trim_end_matches(['"', '\'']).rsplit(|c: char| !c.is_alphanumeric()).next();
        let value = text[colon + 1..].trim_start();
        if let Some(key) = key.filter(|key| selects(key)) {
            let value = value.split(if value.starts_with('[') { ']' } else { '\n' }).next().unwrap_or(value);
            found.push(format!("{key}={}", value.split_whitespace().collect::<String>()));
        }
    }
    found
}
