//! Whether a branch's own commits are on the base branch: merged, fast-forwarded, rebased or squashed.
//! It reads objects and writes none, and what it learns about the base serves every branch.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use crate::git::{Change, Leaf, Oid, Repo};

/// How many of the base's commits after a branch's last one are searched for its change.
const MAX_CANDIDATES: usize = 500;

/// How far back the base's own line is followed.
const MAX_LINE: usize = 20_000;

/// Machines' clocks differ, so a merge can seem a little older than what it merges.
const CLOCK_SLACK_SECONDS: i64 = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// Its tip is one of the base's own commits: it has made none, or was fast-forwarded into it.
    OnBase,
    Merged,
    Unmerged,
}

/// One of the base's own commits.
#[derive(Clone, Copy)]
struct Link {
    id: Oid,
    tree: Oid,
    parent: Option<Oid>,
    time: i64,
}

/// Shared by threads, each of which reads through a handle of its own.
pub struct BaseLine {
    tip: Oid,
    /// The base's first parents, newest first, as far as they were needed.
    line: Mutex<Vec<Link>>,
    changes: Mutex<HashMap<Oid, Arc<Vec<Change>>>>,
}

fn locked<T>(cache: &Mutex<T>) -> MutexGuard<'_, T> {
    cache.lock().unwrap_or_else(PoisonError::into_inner)
}

impl BaseLine {
    pub fn new(tip: Oid) -> BaseLine {
        BaseLine { tip, line: Mutex::default(), changes: Mutex::default() }
    }

    /// Follows the line back to `time`, and returns how many of its commits are not older.
    fn reach(&self, repo: &Repo, time: i64) -> Result<usize> {
        let mut line = locked(&self.line);
        while line.len() < MAX_LINE {
            let next = line.last().map_or(Some(self.tip), |link| link.parent.filter(|_| link.time >= time));
            // A shallow clone ends before the line does.
            let Some(id) = next.filter(|id| repo.has_object(*id)) else { break };
            let commit = repo.commit(id)?;
            line.push(Link { id, tree: commit.tree, parent: commit.parents.first().copied(), time: commit.time });
        }
        Ok(line.iter().rposition(|link| link.time >= time).map_or(1, |oldest| oldest + 1))
    }

    pub fn standing(&self, repo: &Repo, tip: Oid) -> Result<Standing> {
        let commit = repo.commit(tip)?;
        let later = self.reach(repo, commit.time - CLOCK_SLACK_SECONDS)?;
        if locked(&self.line).iter().any(|link| link.id == tip) {
            return Ok(Standing::OnBase);
        }
        let Some(fork) = repo.merge_base(self.tip, tip)? else { return Ok(Standing::Unmerged) };
        if fork == tip {
            return Ok(Standing::Merged);
        }
        let candidates: Vec<Link> =
            locked(&self.line).iter().take(later).take_while(|it| it.id != fork).copied().collect();
        let own = if candidates.is_empty() { Vec::new() } else { repo.diff(repo.tree_of(fork)?, commit.tree)? };
        for candidate in candidates.iter().rev().take(if own.is_empty() { 0 } else { MAX_CANDIDATES }) {
            if self.completes(repo, candidate, &own)? {
                return Ok(Standing::Merged);
            }
        }
        Ok(Standing::Unmerged)
    }

    /// Whether this commit of the base makes the same edits as `own`, or ends a series that does.
    fn completes(&self, repo: &Repo, commit: &Link, own: &[Change]) -> Result<bool> {
        let theirs = self.changes_of(repo, commit)?;
        let in_theirs = |path| theirs.binary_search_by(|change| change.path.cmp(path)).ok().map(|at| &theirs[at]);
        if !own.iter().any(|change| in_theirs(&change.path).is_some()) {
            return Ok(false);
        }
        let files = repo.files(commit.tree);
        for change in own {
            // Where the base changed other lines of the file meanwhile, only the edit is the same.
            let is_same_edit = |other: &Change| {
                anyhow::Ok(edit(repo, change)?.is_some_and(|lines| edit(repo, other).ok() == Some(Some(lines))))
            };
            if files.leaf(&change.path)? != change.after && !in_theirs(&change.path).map_or(Ok(false), is_same_edit)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn changes_of(&self, repo: &Repo, commit: &Link) -> Result<Arc<Vec<Change>>> {
        if let Some(known) = locked(&self.changes).get(&commit.id) {
            return Ok(known.clone());
        }
        let parent = commit.parent.filter(|parent| repo.has_object(*parent));
        let before = parent.map_or(Ok(commit.tree), |parent| repo.tree_of(parent))?;
        let changes = Arc::new(repo.diff(before, commit.tree)?);
        locked(&self.changes).insert(commit.id, changes.clone());
        Ok(changes)
    }
}

/// The lines that a change to a text file removes and adds, without their positions.
fn edit(repo: &Repo, change: &Change) -> Result<Option<String>> {
    let text = |leaf: Option<Leaf>| {
        let Some(leaf) = leaf.filter(|leaf| leaf.kind.is_file()) else { return Ok(None) };
        let is_small = repo.object_size(leaf.id)?.is_some_and(|size| size <= 1 << 20);
        anyhow::Ok(if is_small { String::from_utf8(repo.blob(leaf.id)?).ok() } else { None })
    };
    let Some((before, after)) = text(change.before)?.zip(text(change.after)?) else { return Ok(None) };
    let diff = similar::TextDiff::from_lines(&before, &after);
    let edits = diff.iter_all_changes().filter(|line| line.tag() != similar::ChangeTag::Equal);
    Ok(Some(edits.map(|line| format!("{}{}", line.tag(), line.value())).collect()))
}
