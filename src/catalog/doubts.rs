//! Ticks on the base branch that do not make a feature done, because its own agent may have put them
//! there. A person's merge brings the feature's branch along, and that is what tells the two apart.
//! Nor do those of a pull request that was merged without the branch's latest work.

use anyhow::Result;
use serde::Deserialize;

use super::load::code_between;
use super::trace::unlanded_commits;
use super::{Catalog, Context, Place, is_all_ticked};
use crate::files::Files;
use crate::git::Oid;
use crate::spec::layout::Folder;
use crate::spec::tasks;
use crate::store::{State, Timestamp};
use crate::workflow::{Docs, TASKS};

/// As much of an open step as this layer needs to know.
#[derive(Deserialize)]
pub(super) struct Journal {
    pub feature: String,
    claim: String,
}

impl Catalog<'_> {
    /// For a feature whose tasks are all ticked on the base branch. `docs` is its own copy.
    pub(super) fn doubts_base(&self, folder: &Folder, state: &State, place: &Place, docs: &Docs) -> Result<bool> {
        let (repo, Some((_, tip))) = (&self.context.repo, &place.branch) else { return Ok(false) };
        if let Some(head) = state.progress.pull.as_ref().map(|pull| pull.head.0).filter(|head| repo.has_object(*head))
            && self.has_gone_on_from(head, folder, *tip, docs)?
        {
            return Ok(true);
        }
        if !is_all_ticked(folder.layout, &docs.tasks, self.context.policy.optional_tasks) {
            return Ok(state.doubts_base || (state.branch.is_some() && self.may_be_the_agents(folder, *tip)?));
        }
        let fork = if state.doubts_base { repo.merge_base(self.base, *tip)? } else { None };
        let Some(fork) = fork else { return Ok(false) };
        for change in repo.diff(repo.tree_of(fork)?, repo.tree_of(*tip)?)? {
            if self.base_files.leaf(&change.path)? != change.after {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the branch has gained tasks or code since `head` was proposed, which the base branch lacks.
    fn has_gone_on_from(&self, head: Oid, folder: &Folder, tip: Oid, docs: &Docs) -> Result<bool> {
        let (context, repo) = (self.context, &self.context.repo);
        let count = |commit| tasks_at(context, folder, commit).map(|file| file.tasks.len());
        if docs.tasks.tasks.len() > count(head)?.max(count(self.base)?) {
            return Ok(true);
        }
        for change in code_between(context, folder, self.base, tip, repo.tree_of(tip)?)? {
            if self.base_files.leaf(&change.path)? != change.after {
                return Ok(!unlanded_commits(context, folder, head, tip)?.is_empty());
            }
        }
        Ok(false)
    }

    /// Whether the agent of an open step may have made the ticks. `tip` is that of the feature's branch.
    fn may_be_the_agents(&self, folder: &Folder, tip: Oid) -> Result<bool> {
        let (context, store) = (self.context, self.context.store());
        for worktree in &self.worktrees {
            let running = store.running::<Journal>(worktree)?;
            let Some((checkpoint, journal)) = running.filter(|(_, it)| it.feature == folder.id) else { continue };
            if store.is_present(&journal.claim) {
                return Ok(true);
            }
            // Nobody saw this agent end, but it cannot outlast both the step's time limit and its claim.
            let claim = store.claims(&folder.id)?.claims.into_iter().find(|claim| claim.id == journal.claim);
            let limit = checkpoint.about.timestamp.plus(context.settings.step_timeout);
            let by_then = self.base_as_of(claim.map_or(limit, |claim| claim.expires.max(limit)))?;
            if !is_finished_at(context, folder, tip)? && is_finished_at(context, folder, by_then)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn base_as_of(&self, time: Timestamp) -> Result<Oid> {
        let (repo, mut id) = (&self.context.repo, self.base);
        loop {
            let commit = repo.commit(id)?;
            match commit.parents.first() {
                Some(parent) if Timestamp::from_unix(commit.time) > time && repo.has_object(*parent) => id = *parent,
                _ => return Ok(id),
            }
        }
    }
}

/// Whether all of the feature's tasks are ticked in this commit.
pub fn is_finished_at(context: &Context, folder: &Folder, commit: Oid) -> Result<bool> {
    Ok(is_all_ticked(folder.layout, &tasks_at(context, folder, commit)?, context.policy.optional_tasks))
}

pub(super) fn tasks_at(context: &Context, folder: &Folder, commit: Oid) -> Result<tasks::TaskFile> {
    let bytes = context.repo.files(context.repo.tree_of(commit)?).read(&format!("{}/{TASKS}", folder.path))?;
    Ok(tasks::parse(&bytes.unwrap_or_default()))
}
