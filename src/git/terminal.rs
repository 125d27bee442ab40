//! The user's editor and pager, chosen as git would choose them.

use std::path::Path;

use anyhow::Result;
use bstr::ByteSlice;

use super::Repo;
use super::command::Git;

impl Repo {
    /// Opens `file` in the editor that git would use, and waits for it.
    pub fn edit(&self, file: &Path) -> Result<()> {
        let editor = self.git(&["var", "GIT_EDITOR"]).run()?;
        let editor = editor.trim().to_str_lossy();
        if !crate::process::attend(crate::process::shell(&format!("{editor} \"$@\"")).arg("sh").arg(file))? {
            crate::fail!(
                EditorFailed,
                format!("the editor `{editor}` failed"),
                "Choose another with `git config core.editor`."
            );
        }
        Ok(())
    }

    /// The pager that git would use here, in a repository or not.
    /// That is the first of `GIT_PAGER`, `pager.speckit`, `core.pager`, `PAGER` and git's default. None if paging is
    /// off: by `pager.speckit`, or by `git --no-pager`, which sets `GIT_PAGER` to `cat`.
    pub fn pager() -> Option<String> {
        let repo = Repo::discover(&std::env::current_dir().ok()?).ok();
        let git = |args: &[&str]| {
            let git = repo.as_ref().map_or_else(|| Git::new(Path::new("."), args), |repo| repo.git(args));
            Some(git.run().ok()?.trim().to_str_lossy().into_owned())
        };
        let own = match git(&["config", "--type=bool-or-str", "--get", "pager.speckit"]) {
            Some(switch) if switch == "false" => return None,
            own => own.filter(|own| own != "true" && std::env::var_os("GIT_PAGER").is_none()),
        };
        own.or_else(|| git(&["var", "GIT_PAGER"])).filter(|pager| !pager.is_empty() && pager != "cat")
    }
}
