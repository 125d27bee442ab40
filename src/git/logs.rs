//! What git notes of its own doings: where HEAD has been, what is being merged, and what is in the stash.

use bstr::ByteSlice;

use super::{Checkout, Oid, Repo, branch_ref};
use crate::digest::digest;

const STASH: &str = "refs/stash";

pub(super) struct LogEntry {
    /// What the ref pointed at before. A reftable does not tell.
    before: Option<Oid>,
    /// What the ref pointed at afterwards.
    pub commit: Oid,
    pub message: String,
    /// Who made it, and when.
    stamp: Vec<u8>,
}

impl LogEntry {
    fn id(&self) -> String {
        digest(&[self.commit.as_bytes(), &self.stamp, self.message.as_bytes()].concat())
    }
}

/// How HEAD got to where it is.
pub enum Route {
    /// By commits and amends alone, so no file was replaced on the way.
    Committed,
    /// By a reset, a checkout or a rebase that began anew from this commit, which was there before.
    From(Oid),
    Unknown,
}

impl Repo {
    /// A ref's log in this git directory, the oldest entry first.
    pub(super) fn reflog(&self, git_dir: &std::path::Path, name: &str) -> Vec<LogEntry> {
        let entry = |line: &[u8]| {
            let (fields, message) = line.split_once_str("\t").unwrap_or((line, b""));
            let mut ids = fields.split_str(" ").map(|id| Oid::from_hex(id).ok());
            let (before, commit) = (ids.next()?, ids.next()??);
            let stamp = fields.splitn_str(3, " ").nth(2).unwrap_or_default().to_vec();
            Some(LogEntry { before, commit, message: message.to_str_lossy().into_owned(), stamp })
        };
        if !self.reftable {
            return std::fs::read(git_dir.join("logs").join(name))
                .unwrap_or_default()
                .lines()
                .filter_map(entry)
                .collect();
        }
        let show =
            self.git(&["reflog", "show", "--no-show-signature", "--date=unix", "--format=- %H %gD%x09%gs", name, "--"]);
        show.env("GIT_DIR", git_dir).run().unwrap_or_default().lines().rev().filter_map(entry).collect()
    }

    /// Whether the branch's reflog says that it was once renamed from `old`.
    pub fn was_renamed(&self, branch: &str, old: &str) -> bool {
        let sign = format!("Branch: renamed {} to ", branch_ref(old));
        self.reflog(&self.common_dir, &branch_ref(branch)).iter().any(|entry| entry.message.starts_with(&sign))
    }

    /// All that the ref's log says it has pointed at, the latest first. Those commits may have been pruned since.
    pub fn former_tips(&self, name: &str) -> Vec<Oid> {
        let ids = self.reflog(&self.common_dir, name).into_iter().flat_map(|entry| [entry.before, Some(entry.commit)]);
        let mut seen = std::collections::HashSet::new();
        ids.flatten().rev().filter(|id| !id.is_null() && seen.insert(*id)).collect()
    }

    /// Identifies each entry of the branch's log since it was made, or made anew as by `git checkout -B`.
    pub fn life_of(&self, branch: &str) -> Vec<String> {
        let log = self.reflog(&self.common_dir, &branch_ref(branch));
        let is_birth = |entry: &LogEntry| {
            ["branch: Created from", "branch: Reset to"].iter().any(|sign| entry.message.starts_with(sign))
        };
        log[log.iter().rposition(is_birth).unwrap_or(0)..].iter().map(LogEntry::id).collect()
    }

    /// The entries of `git stash list`, which all worktrees share.
    pub fn stashes(&self) -> Vec<Oid> {
        self.reflog(&self.common_dir, STASH).into_iter().map(|entry| entry.commit).collect()
    }
}

impl Checkout<'_> {
    /// The other commit of a merge that is under way. It is a file with reftable too.
    pub fn merge_head(&self) -> Option<Oid> {
        Oid::from_hex(std::fs::read(self.worktree.git_dir.join("MERGE_HEAD")).ok()?.lines().next()?).ok()
    }

    /// How many commits were made here, on any branch, as far as HEAD's log goes back.
    pub fn commits_made(&self) -> usize {
        self.repo.reflog(&self.worktree.git_dir, "HEAD").iter().filter(|it| it.message.starts_with("commit")).count()
    }

    /// Since HEAD was last at `start`.
    pub fn route_since(&self, start: Oid) -> Route {
        let log = self.repo.reflog(&self.worktree.git_dir, "HEAD");
        let Some(at) = log.iter().rposition(|entry| entry.commit == start) else { return Route::Unknown };
        let (mut made, mut route) = (Vec::new(), Route::Committed);
        for LogEntry { commit, message, .. } in &log[at + 1..] {
            let action = message.split(':').next().unwrap_or_default();
            if !(matches!(action, "reset" | "checkout") || action.ends_with("(start)")) {
                made.push(commit);
            } else if !made.contains(&commit) {
                route = Route::From(*commit);
            }
        }
        route
    }
}
