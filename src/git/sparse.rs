//! Sparse checkouts. A new worktree gets the patterns of the one that it was added from.

use anyhow::Result;

use super::Checkout;

impl Checkout<'_> {
    pub fn is_sparse(&self) -> Result<bool> {
        if !self.worktree.git_dir.join("info/sparse-checkout").exists() {
            return Ok(false);
        }
        let settings = self.repo.reread_config(self.worktree, &["core"])?;
        let setting = settings.iter().rfind(|(key, _)| key == "core.sparsecheckout");
        Ok(setting.is_some_and(|(_, value)| ["true", "yes", "on", "1"].contains(&value.to_lowercase().as_str())))
    }

    /// Adds these folders to this worktree's patterns.
    pub fn widen(&self, folders: &[&str]) -> Result<()> {
        self.git(&["sparse-checkout", "add", "--skip-checks", "--stdin"]).stdin(folders.join("\n")).run().map(drop)
    }

    /// Checks out every file, in this worktree alone.
    pub fn fill(&self) -> Result<()> {
        if self.is_sparse()? {
            self.git(&["sparse-checkout", "disable"]).run()?;
        }
        Ok(())
    }
}
