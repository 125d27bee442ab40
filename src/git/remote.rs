//! Remotes. Nothing here ever forces, and every call has a time limit.

use std::time::Duration;

use anyhow::Result;
use bstr::ByteSlice;

use super::Repo;
use crate::fail;
use crate::process::End;

impl Repo {
    /// `origin`, else `upstream`, else the first remote by name.
    pub fn default_remote(&self) -> Option<String> {
        let names: Vec<String> =
            self.inner.remote_names().iter().map(|name| name.to_str_lossy().into_owned()).collect();
        let usual = ["origin", "upstream"].iter().find_map(|usual| names.iter().find(|name| name == usual));
        usual.or(names.first()).cloned()
    }

    /// The URL as configured, before any `insteadOf` rewriting.
    pub fn remote_url(&self, remote: &str) -> Option<String> {
        self.config_value(&format!("remote.{remote}.url"))
    }

    pub fn fetch(&self, remote: &str, refspecs: &[String], timeout: Duration) -> Result<()> {
        self.fetch_with(&[], remote, refspecs, timeout)
    }

    /// Makes the refs that `refspecs` fetch into an exact copy of the remote's. Git's own
    /// remote-tracking branches move along, and none of those is deleted.
    pub fn mirror(&self, remote: &str, refspecs: &[String], timeout: Duration) -> Result<()> {
        let tracking = format!("--refmap=+refs/heads/*:refs/remotes/{remote}/*");
        self.fetch_with(&["--prune", "--no-prune-tags", &tracking], remote, refspecs, timeout)
    }

    pub(super) fn fetch_with(
        &self,
        options: &[&str],
        remote: &str,
        refspecs: &[String],
        timeout: Duration,
    ) -> Result<()> {
        let fetch = self.git(&["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"]);
        let (end, output) = fetch.args(options).arg("--").arg(remote).args(refspecs).run_on_network(timeout)?;
        if !end.success() && output.contains(".lock") && self.clear_abandoned_locks() {
            return self.fetch_with(options, remote, refspecs, timeout);
        }
        check("fetch from", remote, end, &output, timeout)
    }

    /// Pushes all of `refspecs` or none. Fails with `push_rejected` when the remote has moved on.
    pub fn push(&self, remote: &str, refspecs: &[String], timeout: Duration) -> Result<()> {
        self.push_with_hooks(remote, refspecs, timeout, true)
    }

    pub fn push_with_hooks(&self, remote: &str, refspecs: &[String], timeout: Duration, hooks: bool) -> Result<()> {
        self.flush_objects()?;
        let push = self.git(&["push", "--porcelain", "--no-follow-tags"]).args((!hooks).then_some("--no-verify"));
        let push = push.args((refspecs.len() > 1).then_some("--atomic")).arg("--").arg(remote).args(refspecs);
        let (end, output) = push.run_on_network(timeout)?;
        let moved_on = [
            "(fetch first)",
            "(non-fast-forward)",
            "(atomic transaction failed)",
            "(incorrect old value provided)",
            "(reference already exists)",
            "failed to update ref",
            "cannot lock ref",
        ];
        if !matches!(end, End::Exited(0)) && moved_on.iter().any(|sign| output.contains(sign)) {
            fail!(
                "push_rejected",
                format!("{remote} has commits that this clone lacks: {}", output.trim()),
                "Fetch and merge them, then run the command again."
            );
        }
        check("push to", remote, end, &output, timeout)
    }
}

pub(super) fn check(action: &str, remote: &str, end: End, output: &str, timeout: Duration) -> Result<()> {
    let cause = match end {
        End::Exited(0) => return Ok(()),
        End::TimedOut => format!("no answer in {}", humantime::format_duration(timeout)),
        End::Interrupted => "interrupted".to_owned(),
        _ => output.trim().to_owned(),
    };
    fail!(
        "remote_failed",
        format!("cannot {action} {remote}: {cause}"),
        format!("Check that `git fetch {remote}` works without asking for a password, then run the command again.")
    )
}
