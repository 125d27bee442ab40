//! Whether a recorded landing still holds. The record says what was done, and the base branch has the
//! last word. A landing counts as dropped only if this clone once had it: otherwise it may be on its way.

use anyhow::Result;

use super::trace::Trace;
use super::{Catalog, is_finished_at};
use crate::git::{Oid, branch_ref};
use crate::spec::layout::Folder;
use crate::spec::tasks::{Task, TaskFile};
use crate::store::{Id, Landing, State};
use crate::workflow::{Docs, TASKS, open_tasks};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    Holds,
    /// The base has it, and tasks that are new or open again.
    Reopened,
    /// A reset, a rollback or a forced push has taken it off the base.
    Dropped,
}

pub(super) struct Landed<'a> {
    pub catalog: &'a Catalog<'a>,
    pub folder: &'a Folder,
    pub state: &'a State,
    pub landing: &'a Landing,
}

impl Landed<'_> {
    /// `docs` is the feature's copy on the base branch, with the edits in its checkout.
    pub fn fate(&self, docs: &Docs) -> Result<Fate> {
        let (catalog, context) = (self.catalog, self.catalog.context);
        let Some(Id(commit)) = self.landing.commit else { return Ok(Fate::Holds) };
        let open = self.open(&docs.tasks, context.policy.optional_tasks);
        let has_new = open.iter().any(|task| task.optional || !self.landing.tasks.contains(&task.key));
        let if_there = if has_new { Fate::Reopened } else { Fate::Holds };
        // The usual case, which reads nothing more.
        let on_base = catalog.base_files.folder(&self.folder.path)?.map(Id);
        if on_base.is_some() && on_base == self.landing.folder && !self.state.doubts_base {
            return Ok(if_there);
        }
        let committed = self.tasks_at(catalog.base)?;
        if self.trusts_ticks() && self.is_shown_by(&committed) {
            return Ok(if_there);
        }
        if !context.repo.is_ancestor(commit, catalog.base)? {
            let fetched = catalog.remote_branch(&context.base)?.filter(|tip| *tip != catalog.base);
            if fetched.map_or(Ok(false), |tip| context.repo.is_ancestor(commit, tip))? || !self.was_here(commit)? {
                return Ok(Fate::Holds);
            }
            if !self.is_rewritten_in(commit, catalog.base)? {
                let is_elsewhere = fetched.map_or(Ok(false), |tip| self.is_rewritten_in(commit, tip))?;
                return Ok(if is_elsewhere { Fate::Holds } else { Fate::Dropped });
            }
        }
        // Where a merged pull request could not be fetched, `commit` is the base from before it.
        let is_reverted = !open.is_empty()
            && !self.open(&committed, false).is_empty()
            && (!context.repo.has_object(commit) || is_finished_at(context, self.folder, commit)?);
        Ok(if is_reverted { Fate::Reopened } else { if_there })
    }

    /// Whether another clone made it, and no base branch that this one knows has its work.
    pub fn is_only_elsewhere(&self, commit: Oid) -> Result<bool> {
        let (catalog, context) = (self.catalog, self.catalog.context);
        for tip in [catalog.base].into_iter().chain(catalog.remote_branch(&context.base)?) {
            if context.repo.is_ancestor(commit, tip)? || self.is_rewritten_in(commit, tip)? {
                return Ok(false);
            }
        }
        Ok(!self.was_here(commit)?)
    }

    /// Whether the base can have the ticks only from this landing.
    fn trusts_ticks(&self) -> bool {
        !self.state.progress.reopened && !self.state.doubts_base
    }

    fn open<'f>(&self, file: &'f TaskFile, with_optional: bool) -> Vec<&'f Task> {
        open_tasks(self.folder.layout, file, with_optional).into_iter().map(|index| &file.tasks[index]).collect()
    }

    fn tasks_at(&self, commit: Oid) -> Result<TaskFile> {
        super::doubts::tasks_at(self.catalog.context, self.folder, commit)
    }

    /// Whether this list is finished, but for tasks that were added to those that landed.
    fn is_shown_by(&self, file: &TaskFile) -> bool {
        let (open, landed) = (self.open(file, false), &self.landing.tasks);
        let is_done =
            |key: &String| file.tasks.iter().any(|task| task.key == *key) && open.iter().all(|task| task.key != *key);
        file.done_count() > 0 && (open.is_empty() || landed.iter().all(is_done))
    }

    /// Whether this clone's base branch, or its copy of the remote's, has ever had the commit.
    fn was_here(&self, commit: Oid) -> Result<bool> {
        let (context, repo) = (self.catalog.context, &self.catalog.context.repo);
        if self.landing.seen_in == Some(context.store().clone_id()) {
            return Ok(true);
        }
        // Having the object proves nothing: it also comes with a branch that another clone began there.
        if !repo.has_object(commit) {
            return Ok(false);
        }
        let fetched = context.remote.as_ref().map(|remote| format!("refs/remotes/{remote}/{}", context.base));
        let made = repo.commit(commit)?.time;
        for tip in fetched.into_iter().chain([branch_ref(&context.base)]).flat_map(|name| repo.former_tips(&name)) {
            if repo.has_object(tip) && repo.commit(tip)?.time >= made && repo.is_ancestor(commit, tip)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether `tip` has it in another commit, as after a rebase or an amend. Its code or its ticks tell.
    fn is_rewritten_in(&self, commit: Oid, tip: Oid) -> Result<bool> {
        let (context, repo) = (self.catalog.context, &self.catalog.context.repo);
        let existing = |id: Option<Oid>| id.filter(|id| repo.has_object(*id));
        let commit = existing(Some(commit));
        let Some(head) = existing(self.landing.head.map(|id| id.0)).or(commit) else {
            // With nothing left to compare, only open tasks speak against it.
            return Ok(self.open(&self.tasks_at(tip)?, false).is_empty());
        };
        let before = existing(commit.map(|id| repo.commit(id)).transpose()?.and_then(|it| it.parents.first().copied()));
        let code = Trace::of(context, self.folder, before.unwrap_or(tip), head, tip)?;
        if code.is_mostly_there() || (code.changes == 0 && self.landing.folder.is_none()) {
            return Ok(true);
        }
        if code.changes > 0 && !self.trusts_ticks() {
            return Ok(false);
        }
        // The folder may have been archived since.
        let (path, mut read) = (format!("{}/{TASKS}", self.folder.path), std::collections::HashSet::new());
        for later in repo.commits_since(commit.unwrap_or(head), tip)? {
            let version = repo.files(repo.tree_of(later)?).leaf(&path)?;
            if version.is_some_and(|leaf| read.insert(leaf.id)) && self.is_shown_by(&self.tasks_at(later)?) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
