//! Ending an attempt that did not pass.

use anyhow::Result;
use serde_json::Map;

use super::{Answer, Attempt, Open, Refusal};
use crate::catalog::code_change;
use crate::error::Code;
use crate::git::{Snapshot, branch_ref};
use crate::runner::{Notice, Outcome, Session, blocked, command_for};
use crate::store::{Cause, Cost, Failed, Happened, Saved, SavedKind, Setback, Step, Transaction, Work};
use crate::wording::count;
use crate::workflow::intake::replies::autofix;
use crate::workflow::steps::profile;

const LISTED_PATHS: usize = 50;

fn with_kept_work(failed: Failed, refusal: Refusal, answer: &Answer) -> Failed {
    let mut reply = answer.data.clone();
    reply.retain(|key, _| key == "needs_person" || key == "no_change");
    Failed { conflicts: refusal.conflicts, ticked: refusal.ticked, reply, ..failed }
}

fn rolled_back(failed: Failed, mut undone: Vec<String>) -> Failed {
    undone.truncate(LISTED_PATHS);
    // With nothing kept there is nothing for a fix step to work on.
    let cause = if failed.cause == Cause::Check { Cause::Rules } else { failed.cause };
    Failed { cause, rolled_back: true, undone, ..failed }
}

impl Session<'_> {
    /// Saves the attempt in a ref, and then leaves its work in place for the next attempt if `keep`
    /// is set and the step is one that can be built on, or else rolls it back. Ticks never stay.
    pub fn set_back(&self, open: &Open, refusal: Refusal, answer: &Answer, keep: bool) -> Result<Outcome> {
        let (attempt, before) = (&open.attempt, open.before());
        let is_skipped = !attempt.required && refusal.cause != Cause::Outside;
        // Half a document would be taken for a whole one, so only its own holder may leave it there.
        let is_document = profile(attempt.work.step).writes.is_only_documents();
        let can_be_built_on =
            !is_document || refusal.cause == Cause::Check || self.held.claim.holder.worktree.is_some();
        let keep = keep && can_be_built_on && !is_skipped && attempt.merging.is_none();
        self.revive(before)?;
        self.doubt_ticks_elsewhere(open)?;
        // After a kill, a new repository may as well be the user's.
        let now = match refusal.cause {
            Cause::Outside => self.snapshot(Some(before))?,
            _ => self.snapshot_of_work(open)?,
        };
        let saved = if now == *before { None } else { Some(self.save_attempt(open, &now, keep)?) };
        let kept = if keep { Some(self.keep_work(open, &now, &refusal)?) } else { None };
        let undone = if keep { Vec::new() } else { self.roll_back(before, &now, saved.as_deref())? };

        let reason = self.redactor().apply(&refusal.reason);
        let happened = if is_skipped {
            self.skipped(open, reason.clone(), answer.cost)?
        } else {
            let failed = Failed {
                claim: attempt.claim.clone(),
                output: refusal.output.clone(),
                cost: answer.cost,
                saved,
                ..self.failure(attempt.work.clone(), attempt.number, refusal.cause, reason.clone())
            };
            Happened::StepFailed(Box::new(if keep {
                with_kept_work(failed, refusal, answer)
            } else {
                rolled_back(failed, undone)
            }))
        };
        let hold = self.settings_hold(open)?;
        let end = |transaction: &mut Transaction| {
            if keep {
                transaction.set_kept(&self.worktree, self.id(), kept)?;
            }
            transaction.clear_running(&self.worktree)
        };
        if let Err(superseded) = self.held.require() {
            // The feature is another's now, so this failure must not count against it.
            self.store().write(|transaction| end(transaction))?;
            return Err(superseded);
        }
        let stop = self.write(|transaction| {
            end(transaction)?;
            if let Some(hold) = hold {
                transaction.append(self.id(), Happened::Held(hold))?;
            }
            self.count_failure(transaction, happened)
        })?;
        let outcome = match is_skipped {
            true => Outcome::Skipped { step: attempt.work.step, reason },
            false => Outcome::Failed { work: attempt.work.clone(), reason },
        };
        self.unless_blocked(outcome, stop)
    }

    /// Saves what the agent left, with what it committed on the step's branch if HEAD has left that.
    pub(super) fn save_work(
        &self,
        transaction: &mut Transaction,
        open: &Open,
        now: &Snapshot,
        label: &str,
    ) -> Result<Saved> {
        let left = open.before().branch.as_deref().filter(|branch| now.branch.as_deref() != Some(branch));
        transaction.save(SavedKind::Attempt, label, &self.worktree, now, None, left.map(branch_ref).as_slice())
    }

    /// Returns the name of the ref.
    fn save_attempt(&self, open: &Open, now: &Snapshot, keep: bool) -> Result<String> {
        let label = format!("attempt at {}", open.attempt.work);
        self.store().write(|transaction| {
            let saved = self.save_work(transaction, open, now, &label)?;
            transaction.set_undo_point(&self.worktree, if keep { &open.checkpoint } else { &saved })?;
            if !keep && open.is_answered() {
                // Work that is half rolled back must not be taken up at the gates.
                let unanswered = Attempt { answered: None, ..open.attempt.clone() };
                transaction.set_running(&self.worktree, &open.checkpoint, now.work, &unanswered)?;
            }
            Ok(saved.ref_name())
        })
    }

    /// Returns the paths that had changed.
    fn roll_back(&self, before: &Snapshot, now: &Snapshot, saved: Option<&str>) -> Result<Vec<String>> {
        for path in self.checkout().restore(now, before)? {
            self.runner.warn(format!("{path} was not restored: an ignored or very large file is in its place"));
        }
        let undone = self.context.repo.diff(before.work, now.work)?;
        let paths: Vec<String> = undone.iter().map(|change| change.name().into_owned()).collect();
        if let Some(saved) = saved {
            let what = if paths.is_empty() { "HEAD and the index".to_owned() } else { paths.join(", ") };
            self.runner.note(format!("Rolled back {what}. The attempt is in {saved}"));
        }
        Ok(paths)
    }

    /// A review that is left out is not tried again until the code changes.
    fn skipped(&self, open: &Open, reason: String, cost: Cost) -> Result<Happened> {
        let (step, before) = (open.attempt.work.step, open.before());
        let code = match step {
            Step::Review => Some(code_change(self.context, &self.folder, before.head, before.head_tree)?.fingerprint),
            _ => None,
        };
        Ok(Happened::StepSkipped { step, reason, cost, code })
    }

    /// A failure under this claim that has cost nothing and left nothing behind.
    pub(in crate::runner) fn failure(&self, work: Work, attempt: u32, cause: Cause, reason: String) -> Failed {
        Failed {
            work,
            attempt,
            claim: self.held.claim.id.clone(),
            cause,
            reason,
            output: String::new(),
            cost: Cost::default(),
            rolled_back: false,
            saved: None,
            undone: Vec::new(),
            conflicts: Vec::new(),
            ticked: Vec::new(),
            reply: Map::new(),
        }
    }

    /// Records a failure, and blocks the work when it has had its retries. Returns the reason then.
    pub fn count_failure(&self, transaction: &mut Transaction, happened: Happened) -> Result<Option<String>> {
        let lane = match &happened {
            Happened::StepFailed(failed) if failed.cause != Cause::Outside => Some(failed.work.lane.clone()),
            _ => None,
        };
        let state = transaction.append(self.id(), happened)?.state;
        let setback = lane.and_then(|lane| state.progress.setbacks.get(&lane));
        let fix =
            setback.filter(|_| state.progress.intake.is_some()).and_then(|it| autofix(&it.work, it.attempt, false));
        crate::runner::intake::append(transaction, self.id(), fix.as_slice())?;
        let is_spent = |setback: &&Setback| match setback.cause {
            Cause::Reply => setback.malformed > 1,
            _ => setback.tries > self.context.settings.max_retries,
        };
        let Some(setback) = setback.filter(is_spent) else {
            return Ok(None);
        };
        let attempts = count(setback.tries as usize, "attempt");
        let reason = format!("{} did not pass in {attempts}: {}", setback.work.goal(), setback.reason);
        let task = setback.work.tasks.iter().find(|task| task.key == setback.work.lane).cloned();
        transaction.append(self.id(), Happened::Blocked { reason: reason.clone(), task })?;
        Ok(Some(reason))
    }

    pub fn unless_blocked(&self, outcome: Outcome, stop: Option<String>) -> Result<Outcome> {
        let Some(reason) = stop else { return Ok(outcome) };
        self.runner.observer.notice(Notice::Ended { feature: self.id(), outcome: &outcome });
        self.blocking_step.set(Some(outcome));
        let hint = format!(
            "`{}` shows what happened, and the worktree is {}. `{}` lets it try again.",
            command_for("log", self.id()),
            self.worktree.path.display(),
            command_for("unblock", self.id())
        );
        Err(blocked(Code::Blocked, reason, hint))
    }
}
