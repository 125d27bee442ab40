//! Reading other tools' manifests just far enough to see what they declare. One scanner serves TOML
//! and INI alike, and a broken manifest is left for its own tool to report when the gate runs.

use anyhow::Result;

use crate::files::Files;

pub fn read(files: &dyn Files, path: &str) -> Result<Option<String>> {
    Ok(files.read(path)?.map(|bytes| encoding_rs::UTF_8.decode(&bytes).0.into_owned()))
}

/// The names in the project's root folder.
pub struct Root<'a> {
    pub files: &'a dyn Files,
    names: Vec<String>,
}

impl<'a> Root<'a> {
    pub fn of(files: &'a dyn Files) -> Result<Self> {
        Ok(Root { files, names: files.list("")?.into_iter().map(|entry| entry.name).collect() })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }

    pub fn has(&self, name: &str) -> bool {
        self.names().any(|present| present == name)
    }

    pub fn has_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.has(name))
    }

    /// The file's text; empty when it is absent.
    pub fn text(&self, name: &str) -> Result<String> {
        Ok(read(self.files, name)?.unwrap_or_default())
    }
}

/// One `key = value` with its continuation lines, without comments or white space.
#[derive(Debug, PartialEq)]
pub struct Setting<'a> {
    pub section: &'a str,
    pub key: &'a str,
    pub value: String,
}

pub fn settings(text: &str) -> Vec<Setting<'_>> {
    let mut found: Vec<Setting> = Vec::new();
    let mut section = "";
    for line in text.lines() {
        let content = line.split(" #").next().unwrap_or(line).trim();
        let compact = |value: &str| value.split_whitespace().collect::<String>();
        let is_key = |key: &str| key.trim().chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
        if content.is_empty() || content.starts_with(['#', ';']) {
            continue;
        } else if line.starts_with('[') {
            section = content.trim_matches(['[', ']']);
        } else if let Some((key, value)) = content.split_once('=').filter(|(key, _)| is_key(key)) {
            found.push(Setting { section, key: key.trim(), value: compact(value) });
        } else if let Some(last) = found.last_mut() {
            last.value.push_str(&compact(content));
        }
    }
    found
}

/// Whether the text has the section `name`, or one inside it.
pub fn has_section(text: &str, name: &str) -> bool {
    text.lines()
        .filter_map(|line| line.trim_start().strip_prefix('[')?.strip_prefix(name))
        .any(|rest| rest.starts_with([']', '.']))
}
