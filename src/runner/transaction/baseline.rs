//! How things stand before a step: which uncommitted changes are the user's, and whether the gates
//! are green.

use anyhow::Result;
use bstr::ByteSlice;

use crate::catalog::Loaded;
use crate::error::Code;
use crate::git::{Oid, Snapshot, is_under};
use crate::runner::{Session, blocked, command_for};
use crate::store::{Gate, Happened, Kept, Waiting};
use crate::workflow::Docs;

impl Session<'_> {
    /// The files of `now` without the feature's own uncommitted work: its folder, and what `kept` holds.
    pub(super) fn baseline(&self, now: &Snapshot, kept: Option<Kept>) -> Result<Oid> {
        let repo = &self.context.repo;
        let mut baseline = now.work;
        if let Some(kept) = kept {
            let (then, head) = (repo.files(kept.head_tree), repo.files(now.head_tree));
            let mut changes = repo.diff(kept.baseline, kept.work)?;
            for change in &mut changes {
                // The user had not changed this file, and may have committed since.
                if then.leaf(&change.path)? == change.before {
                    change.before = head.leaf(&change.path)?;
                }
            }
            baseline = repo.revert(baseline, &changes)?;
        }
        let inputs = repo.diff(now.head_tree, baseline)?;
        repo.revert(baseline, inputs.iter().filter(|change| is_under(&change.path, &self.folder.path)))
    }

    /// The work that an attempt left in place, or that was rolled back and has been fetched again with plain git.
    pub(super) fn unproven_work(&self, now: &Snapshot) -> Result<Option<Kept>> {
        let (repo, kept) = (&self.context.repo, self.store().kept(&self.worktree, self.id())?);
        if kept.is_some() || now.work == now.head_tree {
            return Ok(kept);
        }
        let Some(setback) = self.store().recorded(self.id())?.state.progress.setbacks.remove("") else {
            return Ok(None);
        };
        // Its ticks count as the user's, so its code must not stay behind.
        let (listed, tried) = (Docs::read(&repo.files(now.work), &self.folder)?.tasks.tasks, setback.work.task_keys());
        if !listed.iter().any(|task| task.done && tried.contains(&task.key)) {
            return Ok(None);
        }
        let changes = repo.diff(now.head_tree, now.work)?;
        let own = changes.iter().filter(|change| setback.undone.iter().any(|path| change.path == *path));
        Ok(Some(Kept { head_tree: now.head_tree, baseline: repo.revert(now.work, own)?, work: now.work }))
    }

    /// HEAD with the feature's own uncommitted work, and without the user's.
    pub fn own_tree(&self, now: &Snapshot) -> Result<Oid> {
        let baseline = self.baseline(now, self.unproven_work(now)?)?;
        Ok(self.candidate(now, baseline, now.work, None)?.tree)
    }

    /// Stops before any agent call if a gate is red already. Returns how the worktree stands after.
    pub(super) fn require_green(&self, loaded: &Loaded, before: Snapshot, gates: &[Gate]) -> Result<Snapshot> {
        let (progress, tree) = (&loaded.feature.state.progress, self.own_tree(&before)?);
        let to_run: Vec<Gate> =
            gates.iter().filter(|gate| !progress.allowed_red.contains(&gate.name)).cloned().collect();
        let checked = self.check(tree, &before, &to_run, &Default::default(), true)?;
        let kept = self.unproven_work(&before)?;
        // A lockfile that the gates wrote is the feature's to commit, not a change of the user's.
        let with_lockfiles = self.context.repo.apply(before.work, &checked.written)?;
        let kept = Kept { head_tree: before.head_tree, baseline: self.baseline(&before, kept)?, work: with_lockfiles };
        let names = checked.failed_names();
        let reason = format!("the gate {names} fails before any work is done");
        let waiting = Waiting::on_repository(reason.clone());
        self.write(|transaction| {
            transaction.note_gates(tree, &checked.results)?;
            if !checked.written.is_empty() {
                transaction.set_kept(&self.worktree, self.id(), Some(kept))?;
            }
            if !checked.failures.is_empty() && progress.waiting.as_ref() != Some(&waiting) {
                transaction.append(self.id(), Happened::Waiting(waiting))?;
            }
            Ok(())
        })?;
        if checked.failures.is_empty() {
            return Ok(checked.after.unwrap_or(before));
        }
        self.runner.note(checked.output());
        let flags: String =
            checked.failures.iter().map(|(name, _)| format!(" --allow-red {}", shell_words::quote(name))).collect();
        let place = self.worktree.path.as_os_str().as_encoded_bytes().to_str_lossy();
        Err(blocked(
            Code::GateRed,
            format!("{reason}; fix it, or pass{flags}"),
            format!(
                "Fix it in {place}, or go on unverified with `{}`.",
                command_for(&format!("run{flags}"), self.id())
            ),
        ))
    }
}
