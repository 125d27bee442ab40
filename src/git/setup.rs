//! Where hooks live, and the repository's own configuration file.

use std::path::PathBuf;

use anyhow::Result;
use bstr::ByteSlice;

use super::Repo;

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
