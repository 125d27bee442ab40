//! A throwaway copy of the repository.

use std::path::Path;

use anyhow::Result;

use super::command::Git;
use super::{Checkout, Oid, Worktree};

impl Checkout<'_> {
    /// Makes a repository of its own in the empty folder `path`, with HEAD at `commit` and the files
    /// of `tree`. It borrows our objects and shares nothing else, so unlike in a worktree nothing
    /// that is done there can reach our refs.
    pub fn copy_aside(&self, path: &Path, commit: Oid, tree: Oid) -> Result<Worktree> {
        let git = |args: &[&str]| Git::new(path, args).env("GIT_LFS_SKIP_SMUDGE", "1");
        git(&["init", "--quiet", "--template="]).arg(format!("--object-format={}", commit.kind())).run()?;
        let git_dir = path.join(".git");
        let objects = self.repo.common_dir.join("objects");
        std::fs::write(git_dir.join("objects/info/alternates"), objects.as_os_str().as_encoded_bytes())?;
        if self.repo.is_shallow() {
            std::fs::copy(self.repo.common_dir.join("shallow"), git_dir.join("shallow"))?;
        }
        // A partial clone lacks the files that a sparse checkout leaves out.
        if let Ok(patterns) = std::fs::read(self.worktree.git_dir.join("info/sparse-checkout"))
            && self.is_sparse()?
        {
            std::fs::create_dir_all(git_dir.join("info"))?;
            std::fs::write(git_dir.join("info/sparse-checkout"), patterns)?;
            git(&["config", "core.sparseCheckout", "true"]).run()?;
        }
        git(&["update-ref", "--no-deref", "HEAD"]).oid(commit).run()?;
        git(&["read-tree", "--reset", "-u", "--no-recurse-submodules"]).oid(tree).run()?;
        Ok(Worktree { path: path.to_owned(), git_dir, branch: None, is_main: true })
    }
}
