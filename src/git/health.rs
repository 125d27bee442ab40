//! Questions about git, the remote and the object store that no work depends on.

use std::time::Duration;

use anyhow::Result;
use bstr::ByteSlice;

use super::{Oid, Repo};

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

    /// What git finds missing or corrupt among the objects that `tips` reach, and no branch or tag does.
    pub fn damage_behind(&self, tips: impl Iterator<Item = Oid>) -> Result<Option<String>> {
        let mut listed = String::new();
        for tip in tips {
            // git passes over a tip that is missing.
            match self.object_size(tip) {
                Ok(Some(_)) => listed += &format!("{tip}\n"),
                _ => return Ok(Some(format!("cannot read {tip}"))),
            }
        }
        let walk = self.git(&["-c", "core.commitGraph=false", "rev-list", "--quiet", "--missing=allow-promisor"]);
        let walk =
            walk.env("LC_ALL", "C").args(["--verify-objects", "--stdin", "--not", "--branches", "--tags", "--remotes"]);
        let output = walk.stdin(listed).output()?;
        let said = output.stderr.to_str_lossy();
        let last = said.lines().rev().find_map(|line| line.strip_prefix("fatal: ").or(line.strip_prefix("error: ")));
        // An empty file, or contents that do not match their id, are reported, and the walk still ends well.
        let is_damage = |cause: &str| cause.starts_with("hash mismatch") || cause.starts_with("object file");
        Ok(last.filter(|cause| !output.success() || is_damage(cause)).map(str::to_owned))
    }

    /// The bytes of the objects that refs of these patterns reach, and no branch or tag does.
    pub fn size_reached_only_by(&self, patterns: &[&str]) -> Result<u64> {
        let walk = self.git(&["rev-list", "--objects", "--disk-usage", "--missing=allow-any"]);
        let walk = walk.args(patterns.iter().map(|pattern| format!("--glob={pattern}")));
        Ok(walk.args(["--not", "--branches", "--tags", "--remotes"]).run()?.trim().to_str()?.parse()?)
    }
}
