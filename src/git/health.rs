//! Questions about git, the remote and the object store that no work depends on.

use std::time::Duration;

use anyhow::Result;
use bstr::ByteSlice;

use super::Repo;

impl Repo {
    /// Such as `2.47.3`, or `2.39.5 (Apple Git-154)`.
    pub fn git_version(&self) -> Result<String> {
        Ok(self.git(&["version"]).run()?.to_str_lossy().trim().trim_start_matches("git version ").to_owned())
    }

    /// Fails unless the remote can be read. Nothing is fetched.
    pub fn ask_remote(&self, remote: &str, timeout: Duration) -> Result<()> {
        let (end, output) = self.git(&["ls-remote", "--", remote, "HEAD"]).run_on_network(timeout)?;
        super::remote::check("reach", remote, end, output.trim().lines().next().unwrap_or_default(), timeout)
    }

    /// The bytes of the objects that refs of these patterns reach, and no branch or tag does.
    pub fn size_reached_only_by(&self, patterns: &[&str]) -> Result<u64> {
        let walk = self.git(&["rev-list", "--objects", "--disk-usage", "--missing=allow-any"]);
        let walk = walk.args(patterns.iter().map(|pattern| format!("--glob={pattern}")));
        Ok(walk.args(["--not", "--branches", "--tags", "--remotes"]).run()?.trim().to_str()?.parse()?)
    }
}
