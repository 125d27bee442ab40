//! Fetching what a CI checkout leaves out.

use std::time::Duration;

use anyhow::Result;

use super::Repo;
use super::remote::check;

impl Repo {
    pub fn is_shallow(&self) -> bool {
        self.common_dir.join("shallow").exists()
    }

    /// Fetches this many more commits of history, or all of it.
    pub fn deepen(&self, remote: &str, refspecs: &[String], by: Option<u32>, timeout: Duration) -> Result<()> {
        let option = by.map_or("--unshallow".to_owned(), |count| format!("--deepen={count}"));
        self.fetch_with(&[&option], remote, refspecs, timeout)
    }

    /// The branch that the remote's HEAD names.
    pub fn ask_default_branch(&self, remote: &str, timeout: Duration) -> Result<Option<String>> {
        let (end, output) = self.git(&["ls-remote", "--symref", "--", remote, "HEAD"]).run_on_network(timeout)?;
        check("fetch from", remote, end, &output, timeout)?;
        let named = output.lines().find_map(|line| line.strip_prefix("ref: refs/heads/")?.strip_suffix("\tHEAD"));
        Ok(named.filter(|name| super::is_valid_branch(name)).map(str::to_owned))
    }

    /// Remembers the remote's default branch, as a clone does.
    pub fn set_default_branch(&self, remote: &str, branch: &str) -> Result<()> {
        self.git(&["remote", "set-head", "--", remote, branch]).run().map(drop)
    }
}
