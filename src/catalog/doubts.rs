//! Ticks on the base branch that do not make a feature done, because its own agent may have put them
//! there. A person's merge brings the feature's branch along, and that is what tells the two apart.

use anyhow::Result;
use serde::Deserialize;

use super::{Catalog, Place, is_all_ticked};
use crate::spec::layout::Folder;
use crate::store::State;
use crate::workflow::Docs;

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
        if !is_all_ticked(folder.layout, &docs.tasks, self.context.policy.optional_tasks) {
            return Ok(state.doubts_base || (state.branch.is_some() && self.has_live_step(&folder.id)?));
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

    fn has_live_step(&self, feature: &str) -> Result<bool> {
        let store = self.context.store();
        for worktree in &self.worktrees {
            if store
                .running::<Journal>(worktree)?
                .is_some_and(|(_, it)| it.feature == feature && store.is_present(&it.claim))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
