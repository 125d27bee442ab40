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
        let options = ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--"];
        let (end, output) = self.git(&options).arg(remote).args(refspecs).run_within(timeout, &mark())?;
        check("fetch from", remote, end, &output, timeout)
    }

    /// Pushes all of `refspecs` or none. Fails with `push_rejected` when the remote has moved on.
    pub fn push(&self, remote: &str, refspecs: &[String], timeout: Duration) -> Result<()> {
        self.flush_objects()?;
        let push =
            self.git(&["push", "--porcelain", "--no-follow-tags"]).args((refspecs.len() > 1).then_some("--atomic"));
        let (end, output) = push.arg("--").arg(remote).args(refspecs).run_within(timeout, &mark())?;
        let moved_on = ["(fetch first)", "(non-fast-forward)", "failed to update ref", "cannot lock ref"];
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

fn mark() -> String {
    format!("remote-{:016x}", fastrand::u64(..))
}

fn check(action: &str, remote: &str, end: End, output: &str, timeout: Duration) -> Result<()> {
    let cause = match end {
        End::Exited(0) => return Ok(()),
        End::TimedOut => format!("no answer in {}", humantime::format_duration(timeout)),
        _ => output.trim().to_owned(),
    };
    fail!(
        "remote_failed",
        format!("cannot {action} {remote}: {cause}"),
        format!("Check that `git fetch {remote}` works without asking for a password, then run the command again.")
    )
}
