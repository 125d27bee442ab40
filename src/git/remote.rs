//! Remotes. Nothing here ever forces, and every call has a time limit.
//!
//! A push counts only where others fetch. Two URLs cannot tell whether they are one repository, so a
//! remote that has a push URL of its own is asked afterwards.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;

use super::Repo;
use crate::error::{Code, Failure};
use crate::fail;
use crate::process::{End, interrupt};

/// How long a read-only replica gets to show a push, in turn.
const REPLICA_WAITS: [Duration; 3] = [Duration::ZERO, Duration::from_millis(500), Duration::from_millis(1500)];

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
        self.rewritten_by(".insteadof", url)
    }

    /// The first URL that a push goes to, before any `insteadOf` rewriting.
    pub fn push_url(&self, remote: &str) -> Option<String> {
        self.push_urls(remote).into_iter().next()
    }

    fn push_urls(&self, remote: &str) -> Vec<String> {
        let explicit = self.remote_setting(remote, "pushurl");
        let rewrite = |url: String| self.rewritten_by(".pushinsteadof", &url).unwrap_or(url);
        if explicit.is_empty() {
            self.remote_setting(remote, "url").into_iter().map(rewrite).collect()
        } else {
            explicit
        }
    }

    fn remote_setting(&self, remote: &str, name: &str) -> Vec<String> {
        let wanted = format!("{remote}.{name}");
        self.config_section("remote").into_iter().filter(|(key, _)| *key == wanted).map(|(_, value)| value).collect()
    }

    fn rewritten_by(&self, rule: &str, url: &str) -> Option<String> {
        let rules = self.config_section("url");
        let rewrite = |(key, start): &(String, String)| {
            Some((start.len(), format!("{}{}", key.strip_suffix(rule)?, url.strip_prefix(start)?)))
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
        match self.fetch_with(&["--prune", "--no-prune-tags", &tracking], remote, refspecs, timeout) {
            // One of those can be in another's way, as a deleted `fix` is for `fix/a`. Only older gits name the ref.
            Err(error) if ["refs/remotes/", "git remote prune"].iter().any(|it| error.to_string().contains(it)) => {
                self.fetch_with(&["--prune", "--no-prune-tags"], remote, refspecs, timeout)
            }
            fetched => fetched,
        }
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
            .env("LANGUAGE", "en")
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
        let pushed = self.push_unconfirmed(remote, refspecs, timeout, hooks);
        let urls = self.push_urls(remote);
        let is_rejected = pushed.as_ref().is_err_and(|error| Failure::is(error, Code::PushRejected));
        // Of several URLs, one may fail while the one that counts has taken the push.
        let may_have_arrived = pushed.is_ok() || urls.len() > 1;
        if urls == Vec::from_iter(self.remote_url(remote)) || !(may_have_arrived || is_rejected) {
            return pushed;
        }
        for wait in REPLICA_WAITS {
            interrupt::sleep(wait);
            match self.arrival(remote, refspecs, timeout)? {
                Arrival::Complete => return Ok(()),
                Arrival::Overtaken if is_rejected => return pushed,
                _ if pushed.is_err() && !is_rejected => return pushed,
                _ => {}
            }
        }
        fail!(
            RemoteFailed,
            format!("what is pushed to {remote} does not show where {remote} is fetched from, so others cannot see it"),
            "`git remote -v` shows both URLs. Make them one repository, or set speckit.remote to a remote where they are."
        )
    }

    /// What the remote's fetch URL has of `refspecs`, each of which is `COMMIT:REF`.
    fn arrival(&self, remote: &str, refspecs: &[String], timeout: Duration) -> Result<Arrival> {
        let pushed: HashMap<&str, &str> =
            refspecs.iter().filter_map(|refspec| refspec.split_once(':')).map(|(tip, name)| (name, tip)).collect();
        let (end, output) = self.git(&["ls-remote", "--", remote]).args(pushed.keys()).run_on_network(timeout)?;
        check("fetch from", remote, end, &output, timeout)?;
        let mut arrived = 0;
        for (theirs, name) in output.lines().filter_map(|line| line.split_once('\t')) {
            let Some(ours) = pushed.get(name) else { continue };
            let (ours, theirs) = (ours.parse()?, theirs.parse()?);
            if !self.has_object(theirs) {
                self.fetch(remote, &[name.to_owned()], timeout)?;
            }
            if self.is_ancestor(ours, theirs)? {
                arrived += 1;
            } else if !self.is_ancestor(theirs, ours)? {
                return Ok(Arrival::Overtaken);
            }
        }
        Ok(if arrived == pushed.len() { Arrival::Complete } else { Arrival::Missing })
    }

    /// A push that need not show at the remote's fetch URL.
    pub fn push_unconfirmed(&self, remote: &str, refspecs: &[String], timeout: Duration, hooks: bool) -> Result<()> {
        self.flush_objects()?;
        // git also moves each ref that a pushed one is fetched into, which can be a branch or a record of ours.
        let is_a_copy = |to: &str| to.starts_with("refs/remotes/") || to.starts_with("refs/speckit/remotes/");
        let fetched = self.remote_setting(remote, "fetch");
        let moves_ours = fetched.iter().filter_map(|refspec| refspec.split_once(':')).any(|(_, to)| !is_a_copy(to));
        let (no_mirror, no_copies) =
            (format!("remote.{remote}.mirror=false"), format!("remote.{remote}.fetch=^refs/*"));
        let push = self.git(&["-c", &no_mirror]).args(["-c", &no_copies].into_iter().filter(|_| moves_ours));
        let push = push.args(["push", "--porcelain", "--no-follow-tags"]).args((!hooks).then_some("--no-verify"));
        // With `only`, git pushes nothing of this repository and reports success.
        let skips_us = self.config_value("push.recurseSubmodules").is_some_and(|it| it == "only");
        let push = push.args(skips_us.then_some("--recurse-submodules=check"));
        let push = push.args((refspecs.len() > 1).then_some("--atomic")).arg("--").arg(remote).args(refspecs);
        // Only git's wording tells a lost race from a refusal.
        let (end, output) = push.env("LANGUAGE", "en").run_on_network(timeout)?;
        if !end.success() && has_lost_a_race(&output) {
            fail!(
                PushRejected,
                format!("{remote} has commits that this clone lacks: {}", output.trim()),
                "Fetch and merge them, then run the command again."
            );
        }
        check("push to", remote, end, &output, timeout)
    }
}

enum Arrival {
    Complete,
    /// Someone else's commit is in the place of one.
    Overtaken,
    Missing,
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
    let remedy = if output.contains("couldn't find remote ref") {
        format!(
            "If that branch was renamed, run `git fetch --prune {remote}` and `git remote set-head {remote} --auto`, \
             and correct speckit.base if it is set"
        )
    } else {
        format!("Check that `git fetch {remote}` works without asking for a password")
    };
    fail!(RemoteFailed, format!("cannot {action} {remote}: {cause}"), format!("{remedy}, then run the command again."))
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
