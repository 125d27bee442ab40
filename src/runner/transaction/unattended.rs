//! A step that is open with nobody at work on it. Its run was killed, or a restore brought it back, and either
//! way a person may have gone on in the worktree since.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Answer, Open, Refusal};
use crate::catalog::Context;
use crate::git::{Oid, Snapshot, Worktree};
use crate::runner::Session;
use crate::store::{Cause, Id, SavedKind, Timestamp};
use crate::workflow::Docs;
use crate::workflow::steps::profile;

/// How long after its last output a change is still taken for the agent's.
const AFTERGLOW: Duration = Duration::from_secs(2);

/// How the worktree stood when a person brought the attempt back.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct BroughtBack {
    head: Id,
    work: Id,
}

/// Has the next run build on the open step's files, which a person has asked for, instead of rolling them back.
pub fn bring_back(context: &Context, worktree: &Worktree, files: &Snapshot) -> Result<()> {
    let Some(Open { mut attempt, checkpoint }) = Open::find(context, worktree)? else { return Ok(()) };
    attempt.brought_back = Some(BroughtBack { head: Id(files.head), work: Id(files.work) });
    (attempt.answered, attempt.surroundings, attempt.origin) = (None, None, None);
    context.store().write(|transaction| match profile(attempt.work.step).writes.is_only_documents() {
        // Documents prove nothing, so these are simply the user's.
        true => transaction.clear_running(worktree),
        false => transaction.set_running(worktree, &checkpoint, files.work, &attempt),
    })
}

/// Whether the feature's own branch has new commits, and is still checked out.
fn has_moved_in_place(open: &Open, now: &Snapshot) -> bool {
    let (before, is_plain) = (open.before(), open.attempt.merging.is_none() && open.attempt.joins.is_none());
    is_plain && now.branch == before.branch && now.head != before.head
}

impl Session<'_> {
    /// Ends an attempt that has no answer. With `was_alive`, its agent was running until just now.
    pub(super) fn end_unattended(&self, mut open: Open, was_alive: bool) -> Result<()> {
        self.revive(open.before())?;
        let now = self.snapshot(Some(open.before()))?;
        if let Some(BroughtBack { head, work }) = open.attempt.brought_back {
            if now.head != head.0 && has_moved_in_place(&open, &now) {
                self.leave_commits(&mut open, &now)?;
            }
            // What changed after that is the user's.
            open.attempt.answered = Some((Answer::default(), work));
            let refusal = Refusal::new(Cause::Outside, "its files were brought back, and the next attempt has them");
            return self.set_back(&open, refusal, &Answer::default(), true).map(drop);
        }
        if !was_alive {
            self.spare_later_work(&mut open, &now)?;
        }
        let refusal = Refusal::new(Cause::Outside, "its holder ended or was taken over");
        self.set_back(&open, refusal, &Answer::default(), false).map(drop)
    }

    /// Later commits stay unless they tick a task. Later edits go with the attempt, but into a ref that lasts.
    fn spare_later_work(&self, open: &mut Open, now: &Snapshot) -> Result<()> {
        let (repo, checkout) = (&self.context.repo, self.checkout());
        let changed_at = |path: &std::path::Path| Some(Timestamp::from(path.symlink_metadata().ok()?.modified().ok()?));
        let last_output = changed_at(&self.store().transcript_path(self.id(), open.attempt.clock));
        let agent_ended = Some(last_output.unwrap_or(open.checkpoint.about.timestamp).plus(AFTERGLOW));
        let ticks = |tree: Oid| Docs::read(&repo.files(tree), &self.folder).ok().map(|docs| docs.ticks_fingerprint());
        let is_late_commit = Some(Timestamp::from_unix(repo.commit(now.head)?.time)) > agent_ended;
        if is_late_commit
            && has_moved_in_place(open, now)
            && [open.before().head_tree, open.before().work].map(ticks).contains(&ticks(now.head_tree))
        {
            self.leave_commits(open, now)?;
        }
        let changes = repo.diff(open.before().work, now.work)?;
        let drops_commit = is_late_commit && now.head != open.before().head;
        if drops_commit || changes.iter().any(|it| changed_at(&checkout.path_of(it.path.as_ref())) > agent_ended) {
            let label = format!("changes made after {} was cut short", open.attempt.work);
            let saved =
                self.write(|transaction| transaction.save(SavedKind::Backup, &label, &self.worktree, now, None, &[]))?;
            let what = if drops_commit { format!("commit {}", Id(now.head).short()) } else { "an edit".to_owned() };
            self.runner.warn(format!(
                "{what} came after the agent's last output, and is rolled back with its work. If that was you, \
                 `git restore --source {} -- PATH` brings a file back",
                saved.ref_name()
            ));
        }
        Ok(())
    }

    /// Makes it as if the attempt had begun after these commits.
    fn leave_commits(&self, open: &mut Open, now: &Snapshot) -> Result<()> {
        let (repo, before) = (&self.context.repo, &mut open.checkpoint.snapshot);
        let committed = repo.diff(before.head_tree, now.head_tree)?;
        for tree in [&mut before.index, &mut before.work, &mut open.attempt.baseline.0, &mut open.attempt.start.0] {
            *tree = repo.apply(*tree, &committed)?;
        }
        (before.head, before.head_tree) = (now.head, now.head_tree);
        super::forget_details(repo, before, &committed)?;
        self.runner.note("The commits made since then stay on the branch".to_owned());
        Ok(())
    }
}
