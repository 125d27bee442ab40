//! Settings as text, layered by precedence, and read with an error that names the setting.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use anyhow::Result;

use super::TEAM_FILE;
use crate::error::{Code, Failure};

#[derive(Clone, Debug)]
struct Value {
    /// In lower case, without `speckit.`.
    key: String,
    text: String,
    from_team: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Values(Vec<Value>);

pub(super) fn words(text: &str) -> Vec<String> {
    text.split([',', ' ']).filter(|word| !word.is_empty()).map(str::to_ascii_lowercase).collect()
}

/// A length of time such as `90s` or `1h 30m`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    const LONGEST: Duration = Duration::from_secs(3650 * 24 * 3600);
    match humantime::parse_duration(text) {
        Ok(duration) if !duration.is_zero() && duration <= LONGEST => Ok(duration),
        _ => Err("expected a length of time with its unit, such as 90s, 30m or 2h".to_owned()),
    }
}

pub fn parse_dollars(text: &str) -> Result<f64, &'static str> {
    text.trim_start_matches('$')
        .parse()
        .ok()
        .filter(|usd: &f64| usd.is_finite() && *usd >= 0.0)
        .ok_or("expected an amount such as 2.50")
}

impl Values {
    pub fn new(team: Vec<(String, String)>, personal: Vec<(String, String)>) -> Values {
        let layer = |entries: Vec<(String, String)>, from_team| {
            entries.into_iter().map(move |(key, text)| Value { key: key.to_ascii_lowercase(), text, from_team })
        };
        let is_shared = |value: &Value| !super::table::is_personal(&value.key);
        Values(layer(team, true).filter(is_shared).chain(layer(personal, false)).collect())
    }

    /// With the entries of a nearer committed file, which win over the first and lose to the user's own.
    pub fn with_team(self, nearer: Vec<(String, String)>) -> Values {
        let (team, personal): (Vec<_>, Vec<_>) = self.0.into_iter().partition(|value| value.from_team);
        Values([team, Values::new(nearer, Vec::new()).0, personal].concat())
    }

    /// Overrides a setting for this command, as a flag does.
    pub fn set(&mut self, key: &str, text: impl Into<String>) {
        self.0.push(Value { key: key.to_ascii_lowercase(), text: text.into(), from_team: false });
    }

    fn find(&self, key: &str) -> Option<&Value> {
        self.0.iter().rev().find(|value| value.key.eq_ignore_ascii_case(key))
    }

    /// Whether the setting is there at all. An empty one turns off what would be detected.
    pub fn has(&self, key: &str) -> bool {
        self.find(key).is_some()
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.find(key).map(|value| value.text.trim()).filter(|text| !text.is_empty())
    }

    /// `key.step` if that is set, else `key`.
    pub fn for_step(&self, key: &str, step: &str) -> Option<&str> {
        self.text(&format!("{key}.{step}")).or_else(|| self.text(key))
    }

    /// Every value of a setting that may be repeated.
    pub fn all(&self, key: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |value| value.key.eq_ignore_ascii_case(key)).map(|value| value.text.trim())
    }

    /// The names and winning values of `group.<name>`, in the order of their first appearance.
    pub fn group(&self, group: &str) -> Vec<(String, String)> {
        let prefix = format!("{}.", group.to_ascii_lowercase());
        let mut found: Vec<(String, String)> = Vec::new();
        for value in &self.0 {
            let Some(name) = value.key.strip_prefix(&prefix) else { continue };
            match found.iter_mut().find(|(known, _)| known == name) {
                Some(entry) => entry.1 = value.text.trim().to_owned(),
                None => found.push((name.to_owned(), value.text.trim().to_owned())),
            }
        }
        found
    }

    pub fn invalid(&self, key: &str, why: impl Display) -> anyhow::Error {
        let found = self.find(key);
        let text = found.map_or("", |value| value.text.as_str());
        let hint = if found.is_some_and(|value| value.from_team) {
            format!(
                "Correct it in {TEAM_FILE} on the base branch, or override it with `git config speckit.{key} VALUE`."
            )
        } else {
            format!(
                "Correct it with `git config speckit.{key} VALUE`, or remove it with `git config --unset speckit.{key}`."
            )
        };
        Failure::new(Code::BadSetting, format!("speckit.{key} is `{text}`: {why}"), hint).into()
    }

    fn read<T, Why: Display>(&self, key: &str, parse: impl Fn(&str) -> Result<T, Why>) -> Result<Option<T>> {
        self.text(key).map(|text| parse(text).map_err(|why| self.invalid(key, why))).transpose()
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self, key: &str) -> Result<Option<T>> {
        self.read(key, str::parse)
    }

    pub fn duration(&self, key: &str) -> Result<Option<Duration>> {
        self.read(key, parse_duration)
    }

    pub fn dollars(&self, key: &str) -> Result<Option<f64>> {
        self.read(key, parse_dollars)
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        self.read(key, |text| match text.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => Err("expected true or false"),
        })
    }

    /// A number of bytes, with git's suffixes `k`, `m` and `g`.
    pub fn size(&self, key: &str) -> Result<Option<u64>> {
        self.read(key, |text| {
            let text = text.to_ascii_lowercase();
            let suffixed = [("k", 10), ("m", 20), ("g", 30)]
                .iter()
                .find_map(|(unit, shift)| Some((text.strip_suffix(unit)?, *shift)));
            let (digits, shift) = suffixed.unwrap_or((&text, 0));
            digits
                .parse::<u64>()
                .ok()
                .and_then(|count| count.checked_mul(1 << shift))
                .ok_or("expected a size such as 25m")
        })
    }

    /// Folders inside the repository: the setting may be repeated, or list them with commas.
    pub fn folders(&self, key: &str) -> Result<Vec<String>> {
        let listed = self.all(key).flat_map(|text| text.split(',')).map(str::trim).filter(|folder| !folder.is_empty());
        listed
            .map(|folder| {
                let folder = folder.replace('\\', "/");
                let parts: Vec<&str> = folder.split('/').filter(|part| !part.is_empty() && *part != ".").collect();
                if folder.starts_with('/')
                    || parts.is_empty()
                    || parts.iter().any(|part| matches!(*part, ".." | ".git"))
                {
                    return Err(self.invalid(key, "expected a folder inside the repository, relative to its root"));
                }
                Ok(parts.join("/"))
            })
            .collect()
    }
}
