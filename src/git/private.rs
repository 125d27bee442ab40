//! What steers git in this clone and is in no commit: hooks and ignore rules. They are read as they
//! are now, since an agent may have changed them.

use std::path::PathBuf;

use anyhow::Result;
use bstr::ByteSlice;

use super::Repo;
use super::permissions::permission_bits;

impl Repo {
    /// The folder in which git looks for this worktree's hooks, with links resolved. It may not exist.
    pub fn hooks_folder(&self) -> Result<PathBuf> {
        let printed = self.git(&["rev-parse", "--path-format=absolute", "--git-path", "hooks"]).run()?;
        let folder = printed.strip_suffix(b"\n").unwrap_or(&printed).to_path()?;
        Ok(dunce::canonicalize(folder).unwrap_or_else(|_| folder.to_owned()))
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
        let files = [Some(self.common_dir.join("info/exclude")), self.users_file("core.excludesFile", "ignore")];
        files.into_iter().flatten().flat_map(|path| std::fs::read(path).unwrap_or_default()).collect()
    }
}
