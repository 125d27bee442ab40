//! Remotes. Nothing here ever forces, and every call has a time limit.

use std::time::Duration;

use anyhow::Result;

use super::Repo;
use crate::fail;
use crate::process::End;

impl Repo {
    /// `origin`, else `upstream`, else the first remote by name.
    pub fn default_remote(&self) -> Option<String> {
        // A `[remote "origin"]` in the user's global settings makes no remote of it.
        let mut names: Vec<String> = self.remote_urls().map(|(name, _)| name).collect();
        names.sort();
        let usual = ["origin", "upstream"].iter().find_map(|usual| names.iter().find(|name| name == usual));
        usual.or(names.first()).cloned()
    }

    fn remote_urls(&self) -> impl Iterator<Item = (String, String)> {
        let settings = self.config_section("remote").into_iter();
        settings.filter_map(|(key, url)| Some((key.strip_suffix(".url")?.to_owned(), url)))
    }

    /// The URL as configured, before any `insteadOf` rewriting. Of several, git fetches from the first.
    pub fn remote_url(&self, remote: &str) -> Option<String> {
        self.remote_urls().find(|(name, _)| name == remote).map(|(_, url)| url)
    }

    /// What `url.<base>.insteadOf` makes of `url`, if any applies.
    pub fn rewritten_url(&self, url: &str) -> Option<String> {
        let rules = self.config_section("url");
        let rewrite = |(key, start): &(String, String)| {
            Some((start.len(), format!("{}{}", key.strip_suffix(".insteadof")?, url.strip_prefix(start)?)))
        };
        rules.iter().rev().filter_map(rewrite).max_by_key(|(length, _)| *length).map(|(_, url)| url)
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
        // Or git also updates what `remote.<name>.fetch` names, which in a bare clone can be our own branches.
        let (end, output) = fetch
            .args((!options.iter().any(|it| it.starts_with("--refmap"))).then_some("--refmap="))
            .args(options)
            .arg("--")
            .arg(remote)
            .args(refspecs)
            .run_on_network(timeout)?;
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
        if !end.success() && has_lost_a_race(&output) {
            fail!(
                "push_rejected",
                format!("{remote} has commits that this clone lacks: {}", output.trim()),
                "Fetch and merge them, then run the command again."
            );
        }
        check("push to", remote, end, &output, timeout)
    }
}

/// Whether a push failed because someone else pushed first, so that trying again can help.
fn has_lost_a_race(output: &str) -> bool {
    const MOVED_ON: [&str; 6] = [
        "(fetch first)",
        "(non-fast-forward)",
        "(incorrect old value provided)",
        "(reference already exists)",
        "failed to update ref",
        "cannot lock ref",
    ];
    let rejected: Vec<&str> = output.lines().filter(|line| line.starts_with("!\t")).collect();
    // GitHub also says this of the refs that were pushed together with one that it refuses.
    let is_unexplained = rejected.iter().all(|line| line.ends_with("(atomic transaction failed)"));
    let is_name_clash = output.contains("; cannot create") || output.contains("(refname conflict)");
    !rejected.is_empty() && !is_name_clash && (is_unexplained || MOVED_ON.iter().any(|sign| output.contains(sign)))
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

#[cfg(test)]
mod tests {
    #[test]
    fn a_refusal_is_not_a_lost_race() {
        for (before, reasons, is_race) in [
            ("", &["fetch first", "atomic push failed"][..], true),
            ("", &["atomic transaction failed", "atomic transaction failed"], true),
            ("", &["cannot lock ref 'refs/heads/main': is at 1 but expected 2", "atomic transaction failed"], true),
            ("", &["protected branch hook declined", "atomic transaction failed"], false),
            ("remote: cannot lock ref 'a/b': 'a' exists; cannot create 'a/b'\n", &["failed to update ref"], false),
            ("a hook says: cannot lock ref\n", &[], false),
        ] {
            let lines: String = reasons.iter().map(|it| format!("!\ta:b\t[remote rejected] ({it})\n")).collect();
            assert_eq!(super::has_lost_a_race(&format!("{before}{lines}")), is_race, "{before}{lines}");
        }
    }
}
