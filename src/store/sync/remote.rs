//! The remote that state is shared through, and what each ref is called there and here.

use std::time::Duration;

use anyhow::Result;

use crate::config::Settings;
use crate::error::Failure;
use crate::fail;
use crate::git::{Merged, Oid, Repo, is_valid_branch};
use crate::store::names::REMOTES;
use crate::store::{CLAIMS, FEATURES, NOTES};

const OURS: &str = "refs/speckit/";

/// Merges the last two trees from the first, knowing what the files in a feature's folder mean.
pub type Merge = fn(&Repo, &str, Oid, Oid, Oid) -> Result<Merged>;

#[derive(Clone, Debug)]
pub struct Remote {
    pub name: String,
    /// The branch that features land on. No record can make it count as a feature's own.
    pub base: String,
    pub timeout: Duration,
    /// What stands for `refs/speckit/` on the remote.
    prefix: String,
    pub(super) merge: Merge,
}

impl Remote {
    pub fn new(repo: &Repo, settings: &Settings, name: Option<&str>, base: &str, merge: Merge) -> Result<Remote> {
        let Some(name) = name.filter(|name| is_valid_branch(name) && repo.remote_url(name).is_some()) else {
            fail!(
                NoRemote,
                name.map_or("there is no remote to share state through".to_owned(), |name| format!(
                    "there is no remote `{name}`"
                )),
                "`git remote` lists the remotes, and `git remote add origin URL` adds one."
            );
        };
        let prefix = settings.values.text("remotePrefix").unwrap_or(OURS).trim_end_matches('/');
        if !prefix.starts_with("refs/") || prefix == "refs/heads" || !is_valid_branch(prefix) {
            return Err(settings
                .values
                .invalid("remotePrefix", "expected a folder of refs, such as refs/heads/speckit/"));
        }
        let (name, base, prefix) = (name.to_owned(), base.to_owned(), format!("{prefix}/"));
        Ok(Remote { name, base, timeout: settings.remote_timeout, prefix, merge })
    }

    /// What the ref `local` is called on the remote.
    pub(super) fn there(&self, local: &str) -> String {
        let keeps_its_name = local.starts_with("refs/heads/") || self.prefix == OURS;
        if keeps_its_name { local.to_owned() } else { format!("{}{}", self.prefix, short(local)) }
    }

    /// The ref that holds what the remote had for `local` when it was last seen.
    pub(super) fn seen(&self, local: &str) -> String {
        format!("{REMOTES}{}/{}", self.name, short(local))
    }

    /// Git's own remote-tracking ref for a branch.
    pub(super) fn tracking(&self, branch: &str) -> String {
        format!("refs/remotes/{}/{branch}", self.name)
    }

    /// A pattern, because git refuses to fetch a named ref that does not exist yet.
    pub(super) fn refspec(&self, start: &str) -> String {
        format!("+{}*:{}*", self.there(start), self.seen(start))
    }

    /// Adds the likely remedy when the remote has refused one of our refs.
    pub(super) fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        let failure = Failure::of(&error);
        let is_refusal = |line: &str| {
            line.contains("[remote rejected]") && !line.contains(":refs/heads/") && !line.contains("(atomic ")
        };
        if !failure.message.lines().any(is_refusal) {
            return error;
        }
        let hint = "If the host accepts only branches, run `git config speckit.remotePrefix refs/heads/speckit/` in every clone.";
        Failure { hint: hint.to_owned(), ..failure }.into()
    }

    /// The refspecs that fetch all shared state.
    pub fn refspecs(&self) -> Vec<String> {
        [FEATURES, CLAIMS, NOTES].map(|start| self.refspec(start)).into()
    }
}

fn short(local: &str) -> &str {
    local.strip_prefix(OURS).or(local.strip_prefix("refs/")).unwrap_or(local)
}
