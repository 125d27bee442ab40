//! Where hooks live, and the repository's own configuration file.

use std::path::PathBuf;

use anyhow::Result;
use bstr::ByteSlice;

use super::snapshot::permission_bits;
use super::{Repo, section_entries};

impl Repo {
    /// The folder in which git looks for this worktree's hooks, with links resolved. It may not exist.
    pub fn hooks_folder(&self) -> Result<PathBuf> {
        let printed = self.git(&["rev-parse", "--path-format=absolute", "--git-path", "hooks"]).run()?;
        let folder = printed.strip_suffix(b"\n").unwrap_or(&printed).to_path()?;
        Ok(dunce::canonicalize(folder).unwrap_or_else(|_| folder.to_owned()))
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
}

/// These read the files as they are now, since an agent may have changed them, and start no process.
impl Repo {
    /// The full key and the value of each setting in these sections.
    pub fn reread_config(&self, sections: &[&str]) -> Result<Vec<(String, String)>> {
        let fresh = self.inner.open_options().clone_without_trust().open(self.inner.git_dir())?;
        let entries = |section: &&str| {
            let own = section_entries(fresh.config_snapshot().plumbing(), section).into_iter();
            own.map(|(key, value)| (format!("{section}.{key}"), value)).collect::<Vec<_>>()
        };
        Ok(sections.iter().flat_map(entries).collect())
    }

    fn config_path(&self, key: &str) -> Option<PathBuf> {
        let value = self.config_value(key)?;
        let in_home = value.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        Some(in_home.unwrap_or(value.into()))
    }

    /// The name and the script of each hook that git would run. A hooks folder inside the worktree
    /// is among the project's files, and is left out.
    pub fn active_hooks(&self) -> Vec<(String, Vec<u8>)> {
        let folder = self.config_path("core.hooksPath").unwrap_or(self.common_dir.join("hooks"));
        let entries = folder.is_absolute().then(|| std::fs::read_dir(&folder).ok()).flatten();
        let active = |entry: std::fs::DirEntry| {
            let name = entry.file_name().into_string().ok().filter(|name| !name.ends_with(".sample"))?;
            let path = entry.path();
            path.metadata().ok().filter(|it| it.is_file() && (cfg!(windows) || permission_bits(it) & 0o100 != 0))?;
            Some((name, std::fs::read(path).ok()?))
        };
        entries.into_iter().flatten().flatten().filter_map(active).collect()
    }

    /// The text of `info/exclude` and of the user's own ignore file.
    pub fn private_ignore_rules(&self) -> Vec<u8> {
        let usual = || {
            let folder = std::env::var_os("XDG_CONFIG_HOME").filter(|it| !it.is_empty()).map(PathBuf::from);
            Some(folder.or(std::env::home_dir().map(|home| home.join(".config")))?.join("git/ignore"))
        };
        let files = [Some(self.common_dir.join("info/exclude")), self.config_path("core.excludesFile").or_else(usual)];
        files.into_iter().flatten().flat_map(|path| std::fs::read(path).unwrap_or_default()).collect()
    }
}
