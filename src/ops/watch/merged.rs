//! Whether a branch's own commits are on the base branch: merged, fast-forwarded, rebased or squashed.
//! It reads objects and writes none, and what it learns about the base serves every branch.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;

use crate::git::{Change, Commit, Leaf, Oid, Repo};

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

pub struct BaseLine<'a> {
    repo: &'a Repo,
    tip: Oid,
    /// The base's first parents, newest first, as far as they were needed.
    line: RefCell<Vec<(Oid, Commit)>>,
    changes: RefCell<HashMap<Oid, Rc<Vec<Change>>>>,
}

impl<'a> BaseLine<'a> {
    pub fn new(repo: &'a Repo, tip: Oid) -> BaseLine<'a> {
        BaseLine { repo, tip, line: RefCell::default(), changes: RefCell::default() }
    }

    /// Follows the line back to `time`, and returns how many of its commits are not older.
    fn reach(&self, time: i64) -> Result<usize> {
        let mut line = self.line.borrow_mut();
        while line.len() < MAX_LINE {
            let next =
                line.last().map_or(Some(self.tip), |(_, it)| it.parents.first().copied().filter(|_| it.time >= time));
            // A shallow clone ends before the line does.
            let Some(id) = next.filter(|id| self.repo.has_object(*id)) else { break };
            line.push((id, self.repo.commit(id)?));
        }
        Ok(line.iter().rposition(|(_, commit)| commit.time >= time).map_or(1, |oldest| oldest + 1))
    }

    pub fn standing(&self, tip: Oid) -> Result<Standing> {
        let (repo, commit) = (self.repo, self.repo.commit(tip)?);
        let (later, line) = (self.reach(commit.time - CLOCK_SLACK_SECONDS)?, self.line.borrow());
        if line.iter().any(|(id, _)| *id == tip) {
            return Ok(Standing::OnBase);
        }
        let Some(fork) = repo.merge_base(self.tip, tip)? else { return Ok(Standing::Unmerged) };
        if fork == tip {
            return Ok(Standing::Merged);
        }
        let candidates = &line[..line[..later].iter().position(|(id, _)| *id == fork).unwrap_or(later)];
        let own = if candidates.is_empty() { Vec::new() } else { repo.diff(repo.tree_of(fork)?, commit.tree)? };
        for (id, candidate) in candidates.iter().rev().take(if own.is_empty() { 0 } else { MAX_CANDIDATES }) {
            if self.completes(*id, candidate, &own)? {
                return Ok(Standing::Merged);
            }
        }
        Ok(Standing::Unmerged)
    }

    /// Whether this commit of the base makes the same edits as `own`, or ends a series that does.
    fn completes(&self, id: Oid, commit: &Commit, own: &[Change]) -> Result<bool> {
        let theirs = self.changes_of(id, commit)?;
        let in_theirs = |path| theirs.binary_search_by(|change| change.path.cmp(path)).ok().map(|at| &theirs[at]);
        if !own.iter().any(|change| in_theirs(&change.path).is_some()) {
            return Ok(false);
        }
        let files = self.repo.files(commit.tree);
        for change in own {
            // Where the base changed other lines of the file meanwhile, only the edit is the same.
            let is_same_edit = |other: &Change| {
                anyhow::Ok(self.edit(change)?.is_some_and(|edit| self.edit(other).ok() == Some(Some(edit))))
            };
            if files.leaf(&change.path)? != change.after && !in_theirs(&change.path).map_or(Ok(false), is_same_edit)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn changes_of(&self, id: Oid, commit: &Commit) -> Result<Rc<Vec<Change>>> {
        if let Some(known) = self.changes.borrow().get(&id) {
            return Ok(known.clone());
        }
        let parent = commit.parents.first().filter(|parent| self.repo.has_object(**parent));
        let before = parent.map_or(Ok(commit.tree), |parent| self.repo.tree_of(*parent))?;
        let changes = Rc::new(self.repo.diff(before, commit.tree)?);
        self.changes.borrow_mut().insert(id, changes.clone());
        Ok(changes)
    }

    /// The lines that a change to a text file removes and adds, without their positions.
    fn edit(&self, change: &Change) -> Result<Option<String>> {
        let text = |leaf: Option<Leaf>| {
            let Some(leaf) = leaf.filter(|leaf| leaf.kind.is_file()) else { return Ok(None) };
            let is_small = self.repo.object_size(leaf.id)?.is_some_and(|size| size <= 1 << 20);
            anyhow::Ok(if is_small { String::from_utf8(self.repo.blob(leaf.id)?).ok() } else { None })
        };
        let Some((before, after)) = text(change.before)?.zip(text(change.after)?) else { return Ok(None) };
        let diff = similar::TextDiff::from_lines(&before, &after);
        let edits = diff.iter_all_changes().filter(|line| line.tag() != similar::ChangeTag::Equal);
        Ok(Some(edits.map(|line| format!("{}{}", line.tag(), line.value())).collect()))
    }
}
