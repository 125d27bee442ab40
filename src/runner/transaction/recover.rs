//! Taking up an attempt that a killed run left.

use anyhow::Result;

use super::Open;
use crate::error::Code;
use crate::git::Snapshot;
use crate::runner::{Outcome, Session, blocked, command_for, workspace};

impl Session<'_> {
    /// Ends the step that a dead holder left open here: it is finished if its agent had, and rolled
    /// back if not.
    pub fn recover(&self) -> Result<Option<Outcome>> {
        if let Some(target) = self.store().restoring(&self.worktree)? {
            return Err(blocked(
                Code::RestoreUnfinished,
                format!("a rollback or an undo in {} was cut short", self.worktree.path.display()),
                format!(
                    "Finish it with `{} {}`.",
                    crate::inert::command_in(&self.worktree.path, "rollback"),
                    target.id()
                ),
            ));
        }
        let Some(mut open) = Open::find(self.context, &self.worktree)? else { return Ok(None) };
        if open.attempt.feature != self.id() {
            let other = &open.attempt.feature;
            return Err(blocked(
                Code::WorktreeBusy,
                format!("a step of {other} is open in {}", self.worktree.path.display()),
                format!("`{}` ends it.", command_for("step", other)),
            ));
        }
        let was_alive = crate::process::end_marked(&open.attempt.claim) > 0;
        self.runner.note(format!("Recovering {}, which did not end", open.attempt.work));
        self.oversee_late(&mut open)?;
        let Some((answer, _)) = open.attempt.answered.clone() else {
            return self.end_unattended(open, was_alive).map(|()| None);
        };
        open.attempt.claim.clone_from(&self.held.claim.id);
        self.revive(open.before())?;
        let feature = self.feature_at_start(&open)?;
        self.conclude(open, &feature, &answer).map(Some)
    }

    /// Makes the worktree usable after whatever the agent did to it.
    pub(super) fn revive(&self, before: &Snapshot) -> Result<()> {
        if let Some(branch) = before.branch.as_ref().filter(|_| !self.worktree.path.exists()) {
            self.context.repo.delete_worktree(&self.worktree)?;
            let worktree = self.context.repo.add_worktree(&self.worktree.path, branch)?;
            let catalog = self.context.catalog()?;
            workspace::provision(self.runner, self.id(), catalog.base_checkout(), &worktree, &self.held.claim.id)?;
        }
        self.checkout().clear_stale_locks();
        Ok(())
    }
}
