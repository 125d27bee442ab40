//! Work that happens outside the repository: a throwaway copy of it, and the user's editor and pager.

use std::path::Path;

use anyhow::Result;
use bstr::ByteSlice;

use super::command::Git;
use super::{Oid, Repo, Worktree};

impl Repo {
    /// Makes a repository of its own in the empty folder `path`, with HEAD at `commit` and the files
    /// of `tree`. It borrows our objects and shares nothing else, so unlike in a worktree nothing
    /// that is done there can reach our refs.
    pub fn copy_aside(&self, path: &Path, commit: Oid, tree: Oid) -> Result<Worktree> {
        let git = |args: &[&str]| Git::new(path, args).env("GIT_LFS_SKIP_SMUDGE", "1");
        git(&["init", "--quiet", "--template="]).arg(format!("--object-format={}", commit.kind())).run()?;
        let git_dir = path.join(".git");
        let objects = self.common_dir.join("objects");
        std::fs::write(git_dir.join("objects/info/alternates"), objects.as_os_str().as_encoded_bytes())?;
        if self.common_dir.join("shallow").exists() {
            std::fs::copy(self.common_dir.join("shallow"), git_dir.join("shallow"))?;
        }
        git(&["update-ref", "--no-deref", "HEAD"]).oid(commit).run()?;
        git(&["read-tree", "--reset", "-u", "--no-recurse-submodules"]).oid(tree).run()?;
        Ok(Worktree { path: path.to_owned(), git_dir, branch: None, is_main: true })
    }

    /// Opens `file` in the editor that git would use, and waits for it.
    pub fn edit(&self, file: &Path) -> Result<()> {
        let editor = self.git(&["var", "GIT_EDITOR"]).run()?;
        let editor = editor.trim().to_str_lossy();
        if !crate::process::attend(crate::process::shell(&format!("{editor} \"$@\"")).arg("sh").arg(file))? {
            crate::fail!(
                "editor_failed",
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
