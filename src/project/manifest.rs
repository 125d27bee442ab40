//! Reading other tools' manifests just far enough to see what they declare. A broken one declares
//! nothing, and is reported by `doctor`, and by its own tool when the gate runs.

use anyhow::Result;
use serde_json::Value;
use toml_edit::{Document, Item, TableLike};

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

/// Each manifest here that cannot be parsed, and why.
pub fn broken_manifests(files: &dyn Files) -> Result<Vec<(&'static str, String)>> {
    let mut broken = Vec::new();
    for name in ["package.json", "Cargo.toml", "pyproject.toml"] {
        let Some(text) = read(files, name)? else { continue };
        let why = match is_toml(name) {
            false => serde_json::from_str::<Value>(&text).err().map(|error| error.to_string()),
            true => Document::parse(text.as_str()).err().map(|error| {
                let before = text.bytes().take(error.span().map_or(0, |span| span.start));
                format!("{} at line {}", error.message().trim(), before.filter(|byte| *byte == b'\n').count() + 1)
            }),
        };
        broken.extend(why.map(|why| (name, why)));
    }
    Ok(broken)
}

/// A TOML document as the JSON that says the same.
pub fn toml(text: &str) -> Value {
    fn of_table(table: &dyn TableLike) -> Value {
        let of_item = |item: &Item| match item {
            Item::Value(value) => of_value(value),
            Item::Table(table) => of_table(table),
            Item::ArrayOfTables(tables) => tables.iter().map(|table| of_table(table)).collect(),
            Item::None => Value::Null,
        };
        table.iter().map(|(key, item)| (key, of_item(item))).collect()
    }
    fn of_value(value: &toml_edit::Value) -> Value {
        match value {
            toml_edit::Value::String(text) => text.value().as_str().into(),
            toml_edit::Value::Integer(number) => (*number.value()).into(),
            toml_edit::Value::Float(number) => (*number.value()).into(),
            toml_edit::Value::Boolean(flag) => (*flag.value()).into(),
            toml_edit::Value::Datetime(time) => time.value().to_string().into(),
            toml_edit::Value::Array(values) => values.iter().map(of_value).collect(),
            toml_edit::Value::InlineTable(table) => of_table(table),
        }
    }
    Document::parse(text).map_or(Value::Null, |document| of_table(document.as_table()))
}

/// Every table or list in a manifest whose name ends with `dependencies`.
pub fn dependency_lists(manifest: &Value) -> Vec<&Value> {
    let fields = manifest.as_object().into_iter().flatten();
    fields
        .flat_map(|(key, value)| if key.ends_with("dependencies") { vec![value] } else { dependency_lists(value) })
        .collect()
}

/// One `key = value`, in a form that does not depend on its layout or its comments.
#[derive(Debug, PartialEq)]
pub struct Setting {
    /// The names of the tables that it is in, joined by dots.
    pub section: String,
    pub key: String,
    pub value: String,
}

/// Those of a TOML file, or of an INI file if `path` does not end with `.toml`.
pub fn settings(path: &str, text: &str) -> Vec<Setting> {
    if is_toml(path) { in_table("", &toml(text)) } else { in_ini(text) }
}

fn is_toml(path: &str) -> bool {
    // Cargo's own settings had no ending at first.
    path.ends_with(".toml") || path.ends_with(".cargo/config")
}

fn in_table(section: &str, table: &Value) -> Vec<Setting> {
    let mut found = Vec::new();
    for (key, value) in table.as_object().into_iter().flatten() {
        let inner = || if section.is_empty() { key.clone() } else { format!("{section}.{key}") };
        match value {
            Value::Object(_) => found.extend(in_table(&inner(), value)),
            Value::Array(tables) if tables.first().is_some_and(Value::is_object) => {
                found.extend(tables.iter().flat_map(|table| in_table(&inner(), table)));
            }
            _ => found.push(Setting { section: section.to_owned(), key: key.clone(), value: value.to_string() }),
        }
    }
    found
}

/// To INI and YAML readers, a lone CR ends a line too.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\r', '\n'])
}

fn ini_section(line: &str) -> Option<&str> {
    Some(line.strip_prefix('[')?.split_once(']')?.0)
}

fn in_ini(text: &str) -> Vec<Setting> {
    let (mut found, mut section) = (Vec::<Setting>::new(), "");
    for line in lines(text) {
        let content = line.split(" #").next().unwrap_or(line).trim();
        let compact = |value: &str| value.split_whitespace().collect::<String>();
        let is_key = |key: &str| key.trim().chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
        if content.is_empty() || content.starts_with(['#', ';']) {
            continue;
        } else if let Some(name) = ini_section(line) {
            section = name;
        } else if let Some((key, value)) = content.split_once('=').filter(|(key, _)| is_key(key)) {
            found.push(Setting { section: section.to_owned(), key: key.trim().to_owned(), value: compact(value) });
        } else if let Some(last) = found.last_mut() {
            last.value.push_str(&compact(content));
        }
    }
    found
}

/// Whether the file has the section `name`, such as `tool.ruff`.
pub fn has_section(path: &str, text: &str, name: &str) -> bool {
    if !is_toml(path) {
        return lines(text).any(|line| ini_section(line.trim_start()) == Some(name));
    }
    // Most manifests need no parsing to tell.
    name.split('.').all(|part| text.contains(part))
        && name.split('.').fold(&toml(text), |table, part| &table[part]).is_object()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn toml_says_the_same_however_it_is_written() {
        let plain = settings("a.toml", "[tool.pytest]\naddopts = [\"-k\", \"a #b\"]");
        assert_eq!(plain[0].value, r#"["-k","a #b"]"#);
        for text in [
            "  [ tool . 'pytest' ] # ours\r\n\"addopts\"=['-k', # why\r\n'a #b',]",
            "tool.pytest.addopts = ['-k', '''a #b''']",
            "[tool]\npytest = { addopts = ['-k', 'a #b'] }",
        ] {
            assert_eq!(settings("a.toml", text), plain, "{text}");
            assert!(has_section("a.toml", text, "tool.pytest"));
        }
        assert!(!has_section("a.toml", "readme = \"\"\"\n[tool.ruff]\n\"\"\"", "tool.ruff"));
    }
}
