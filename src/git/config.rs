//! Git's configuration. It is read once, when the repository is opened, unless a method says otherwise.

use std::path::PathBuf;

use anyhow::Result;
use bstr::ByteSlice;
use gix::config::file::Metadata;

use super::{Repo, Worktree};

impl Repo {
    pub fn config_value(&self, key: &str) -> Option<String> {
        self.inner.config_snapshot().string(key).map(|value| value.to_str_lossy().into_owned())
    }

    pub(super) fn config_flag(&self, key: &str) -> Option<bool> {
        self.inner.config_snapshot().boolean(key)
    }

    /// The `subsection.name` and value of each setting in a section, the winning ones last.
    pub fn config_section(&self, section: &str) -> Vec<(String, String)> {
        section_entries(self.inner.config_snapshot().plumbing(), section, |_| true)
    }

    /// Those of them that no file holds, as from `git -c`.
    pub fn config_overrides(&self, section: &str) -> Vec<(String, String)> {
        section_entries(self.inner.config_snapshot().plumbing(), section, |from| from.path.is_none())
    }

    pub fn set_config(&self, key: &str, value: &str) -> Result<()> {
        self.git(&["config", "--local", "--", key, value]).run().map(drop)
    }

    /// Every key and value in the repository's own configuration, as the file is now.
    pub fn local_config(&self) -> Result<Vec<(String, String)>> {
        let listed = self.git(&["config", "--local", "--list", "--null"]).run()?;
        let entry = |entry: &str| {
            let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
            (key.to_owned(), value.to_owned())
        };
        Ok(listed.to_str_lossy().split_terminator('\0').map(entry).collect())
    }

    /// Adds one more value to a key that may have several.
    pub fn add_config(&self, key: &str, value: &str) -> Result<()> {
        self.git(&["config", "--local", "--add", "--", key, value]).run().map(drop)
    }

    /// Gives the entry that has the value `old` another value, or removes it. Others of that key stay.
    pub fn replace_config_value(&self, key: &str, old: &str, new: Option<&str>) -> Result<()> {
        let action = if new.is_some() { "--replace-all" } else { "--unset-all" };
        self.git(&["config", "--local", "--fixed-value", action, "--", key]).args(new).arg(old).run().map(drop)
    }

    /// The full key and the value of each setting in these sections, as the files are now for `worktree`.
    /// The environment is left out, so every process gets the same answer.
    pub fn reread_config(&self, worktree: &Worktree, sections: &[&str]) -> Result<Vec<(String, String)>> {
        let is_ours = worktree.git_dir.starts_with(&self.common_dir) && worktree.is_valid();
        let git_dir = if is_ours { &worktree.git_dir } else { &self.common_dir };
        let fresh = match self.is_configured_by_git {
            true => self.config_by_git(git_dir)?,
            false => {
                self.inner.open_options().clone_without_trust().open(git_dir)?.config_snapshot().plumbing().clone()
            }
        };
        let entries = |section: &&str| {
            let own = section_entries(&fresh, section, |from| from.path.is_some()).into_iter();
            own.map(|(key, value)| (format!("{section}.{key}"), value)).collect::<Vec<_>>()
        };
        Ok(sections.iter().flat_map(entries).collect())
    }

    pub(super) fn config_path(&self, key: &str) -> Option<PathBuf> {
        let value = self.config_value(key)?;
        let in_home = value.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        Some(in_home.unwrap_or(value.into()))
    }

    /// The file that `key` names, or else the one of this name among the user's own for git.
    pub(super) fn users_file(&self, key: &str, name: &str) -> Option<PathBuf> {
        self.config_path(key).or_else(|| {
            let folder = std::env::var_os("XDG_CONFIG_HOME").filter(|it| !it.is_empty()).map(PathBuf::from);
            Some(folder.or(std::env::home_dir().map(|home| home.join(".config")))?.join("git").join(name))
        })
    }

    /// Whether the file system can be believed about which files are executable.
    pub(super) fn trusts_modes(&self) -> bool {
        self.config_flag("core.fileMode") != Some(false)
    }
}

/// Reads one section of a file in git's configuration syntax. Includes are not followed.
pub fn parse_config_section(text: &str, section: &str) -> Result<Vec<(String, String)>> {
    // To git a lone CR ends no line, so a comment at the top would swallow the whole file.
    let (text, metadata) = (text.replace("\r\n", "\n").replace('\r', "\n"), Metadata::api());
    let file = gix::config::File::from_bytes_no_includes(text.as_bytes(), metadata, Default::default())?;
    Ok(section_entries(&file, section, |_| true))
}

fn section_entries(file: &gix::config::File, section: &str, counts: fn(&Metadata) -> bool) -> Vec<(String, String)> {
    let mut entries = Vec::new();
    for section in file.sections_by_name(section).into_iter().flatten().filter(|section| counts(section.meta())) {
        let prefix = section.header().subsection_name().map(|name| format!("{name}.")).unwrap_or_default();
        let mut names: Vec<String> = section.value_names().map(|name| name.to_ascii_lowercase()).collect();
        let mut seen = std::collections::HashSet::new();
        names.retain(|name| seen.insert(name.clone()));
        for name in names {
            let values = match section.value_implicit(&name) {
                Some(None) => vec!["true".into()],
                _ => section.values(&name),
            };
            entries.extend(values.iter().map(|value| (format!("{prefix}{name}"), value.to_str_lossy().into_owned())));
        }
    }
    entries
}
