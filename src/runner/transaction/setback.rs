//! Ending an attempt that did not pass, and taking up one that a killed run left.

use anyhow::Result;
use serde_json::Map;

use super::{Answer, Attempt, Open, Refusal};
use crate::catalog::code_change;
use crate::git::Snapshot;
use crate::runner::{Notice, Outcome, Session, blocked, command_for, workspace};
use crate::store::{Cause, Failed, Happened, Kept, SavedKind, Setback, Step, Transaction};
use crate::workflow::intake::replies::autofix;
use crate::workflow::rules::PROGRESS_TABLE;
use crate::workflow::steps::{Writes, profile};
use crate::workflow::{Docs, TASKS, task_ref};

const LISTED_PATHS: usize = 50;

impl Session<'_> {
    /// Saves the attempt in a ref, and then leaves its work in place for the next attempt if `keep`
    /// is set and the step is one that can be built on, or else rolls it back. Ticks never stay.
    pub fn set_back(&self, open: &Open, refusal: Refusal, answer: &Answer, keep: bool) -> Result<Outcome> {
        let (attempt, before, checkout) = (&open.attempt, open.before(), self.checkout());
        let is_skipped = !attempt.required && refusal.cause != Cause::Outside;
        // Half a document would be taken for a whole one, so only its own holder may leave it there.
        let is_document = matches!(profile(attempt.work.step).writes, Writes::Specs | Writes::Documentation);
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
        let saved = match now == *before {
            true => None,
            false => Some(self.store().write(|transaction| {
                let saved = transaction.save(
                    SavedKind::Attempt,
                    &format!("attempt at {}", attempt.work),
                    &self.worktree,
                    &now,
                    None,
                    &[],
                )?;
                transaction.set_undo_point(&self.worktree, if keep { &open.checkpoint } else { &saved })?;
                if !keep && open.is_answered() {
                    // Work that is half rolled back must not be taken up at the gates.
                    let unanswered = Attempt { answered: None, ..attempt.clone() };
                    transaction.set_running(&self.worktree, &open.checkpoint, now.work, &unanswered)?;
                }
                Ok(saved.ref_name())
            })?),
        };
        let kept = if keep { Some(self.keep_work(open, &now, &refusal)?) } else { None };
        if !keep {
            let left = checkout.restore(&now, before)?;
            left.iter()
                .for_each(|path| self.runner.warn(format!("{path} was not restored: an ignored file is in its place")));
        }
        let undone = if keep { Vec::new() } else { self.context.repo.diff(before.work, now.work)? };
        let paths: Vec<String> = undone.iter().map(|change| change.name().into_owned()).collect();
        if let Some(saved) = saved.as_ref().filter(|_| !keep) {
            self.runner.note(format!(
                "Rolled back {}. The attempt is in {saved}",
                if paths.is_empty() { "HEAD and the index".to_owned() } else { paths.join(", ") }
            ));
        }

        let reason = self.redactor().apply(&refusal.reason);
        let happened = if is_skipped {
            let is_review = attempt.work.step == Step::Review;
            let code = is_review
                .then(|| code_change(self.context, &self.folder, before.head, before.head_tree))
                .transpose()?;
            Happened::StepSkipped {
                step: attempt.work.step,
                reason: reason.clone(),
                cost: answer.cost,
                code: code.map(|code| code.fingerprint),
            }
        } else {
            let carried =
                answer.data.iter().filter(|(key, _)| keep && ["needs_person", "no_change"].contains(&key.as_str()));
            let reply: Map<_, _> = carried.map(|(key, value)| (key.clone(), value.clone())).collect();
            Happened::StepFailed(Box::new(Failed {
                work: attempt.work.clone(),
                attempt: attempt.number,
                claim: attempt.claim.clone(),
                // With nothing kept there is nothing for a fix step to work on.
                cause: if refusal.cause == Cause::Check && !keep { Cause::Rules } else { refusal.cause },
                reason: reason.clone(),
                output: refusal.output,
                cost: answer.cost,
                rolled_back: !keep,
                saved,
                undone: paths.into_iter().take(LISTED_PATHS).collect(),
                conflicts: if keep { refusal.conflicts } else { Vec::new() },
                ticked: if keep { refusal.ticked } else { Vec::new() },
                reply,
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
        let attempts = if setback.tries == 1 { "1 attempt".to_owned() } else { format!("{} attempts", setback.tries) };
        let reason = format!("{} did not pass in {attempts}: {}", setback.work.goal(), setback.reason);
        let task = setback.work.tasks.iter().find(|task| task.key == setback.work.lane).cloned();
        transaction.append(self.id(), Happened::Blocked { reason: reason.clone(), task })?;
        Ok(Some(reason))
    }

    pub fn unless_blocked(&self, outcome: Outcome, stop: Option<String>) -> Result<Outcome> {
        let Some(reason) = stop else { return Ok(outcome) };
        self.runner.observer.notice(Notice::Ended { feature: self.id(), outcome: &outcome });
        let hint = format!(
            "`{}` shows what happened, and the worktree is {}. `{}` lets it try again.",
            command_for("log", self.id()),
            self.worktree.path.display(),
            command_for("unblock", self.id())
        );
        Err(blocked("blocked", reason, hint))
    }

    /// Puts HEAD, the index and the refused files back, and withdraws the ticks.
    fn keep_work(&self, open: &Open, now: &Snapshot, refusal: &Refusal) -> Result<Kept> {
        let (repo, before, work) = (&self.context.repo, open.before(), &open.attempt.work);
        let changes = repo.diff(before.work, now.work)?;
        let is_refused = |path: &str| path == PROGRESS_TABLE || refusal.put_back.iter().any(|refused| refused == path);
        let allowed = repo.revert(now.work, changes.iter().filter(|change| is_refused(&change.name())))?;
        let files = self.with_work(now.clone(), allowed)?;
        let mut target = Snapshot { work: allowed, unfiltered: files.unfiltered, ..before.clone() };
        target.extras.permissions = files.extras.permissions;
        self.checkout().restore(now, &target)?;

        let earlier = Docs::read(&repo.files(before.work), &self.folder)?.tasks;
        let was_done = |key: &String| earlier.tasks.iter().any(|task| task.key == *key && task.done);
        match Docs::read(&self.disk(), &self.folder) {
            Ok(docs) => {
                let ticked = docs
                    .tasks
                    .tasks
                    .iter()
                    .filter(|task| task.done)
                    .map(|task| task_ref(task).key)
                    .filter(|key| !was_done(key));
                self.set_ticks(work, &ticked.collect::<Vec<_>>(), false)?;
                self.set_ticks(work, work.finding.as_slice(), false)?;
                let was_verified = |key: &String| earlier.tasks.iter().any(|task| task.key == *key && task.verified);
                let unearned: Vec<String> = docs
                    .tasks
                    .tasks
                    .iter()
                    .filter(|task| task.verified && !was_verified(&task.key))
                    .map(|task| task.key.clone())
                    .collect();
                self.edit(&mut Default::default(), &self.file(TASKS), |bytes| {
                    crate::spec::tasks::set_verified(&bytes, &unearned, false)
                })?;
            }
            Err(_) => {
                let broken = changes.iter().filter(|change| change.path == self.file(TASKS));
                self.checkout().write_changes(&broken.map(|change| change.reversed()).collect::<Vec<_>>())?;
            }
        }
        // What the gates or the user wrote after the agent ended is not its work.
        let mut own = target.work;
        if let Some((_, answered)) = &open.attempt.answered {
            let (at_start, mut others) = (repo.files(before.work), Vec::new());
            for change in repo.diff(answered.0, now.work)? {
                let is_agents = change.before.is_some() && at_start.leaf(&change.path)? != change.before;
                others.extend((!is_agents && !crate::project::is_lockfile(&change.name())).then_some(change));
            }
            own = repo.revert(own, &others)?;
        }
        Ok(Kept { head_tree: before.head_tree, baseline: open.attempt.baseline.0, work: own })
    }

    /// Makes the worktree usable after whatever the agent did to it.
    pub fn revive(&self, before: &Snapshot) -> Result<()> {
        if let Some(branch) = before.branch.as_ref().filter(|_| !self.worktree.path.exists()) {
            self.context.repo.delete_worktree(&self.worktree)?;
            let worktree = self.context.repo.add_worktree(&self.worktree.path, branch)?;
            let catalog = self.context.catalog()?;
            workspace::provision(self.runner, self.id(), catalog.base_checkout(), &worktree, &self.held.claim.id)?;
        }
        self.checkout().clear_stale_locks();
        Ok(())
    }

    /// Ends the step that a dead holder left open here: it is finished if its agent had, and rolled
    /// back if not.
    pub fn recover(&self) -> Result<Option<Outcome>> {
        if let Some(target) = self.store().restoring(&self.worktree)? {
            return Err(blocked(
                "restore_unfinished",
                format!("a rollback or an undo in {} was cut short", self.worktree.path.display()),
                format!("Run `git speckit rollback {}` there to finish it.", target.id()),
            ));
        }
        let Some(mut open) = Open::find(self.context, &self.worktree)? else { return Ok(None) };
        if open.attempt.feature != self.id() {
            let other = &open.attempt.feature;
            return Err(blocked(
                "worktree_busy",
                format!("a step of {other} is open in {}", self.worktree.path.display()),
                format!("`{}` ends it.", command_for("step", other)),
            ));
        }
        crate::process::end_marked(&open.attempt.claim);
        self.runner.note(format!("Recovering {}, which did not end", open.attempt.work));
        let Some((answer, _)) = open.attempt.answered.clone() else {
            let refusal = Refusal::new(Cause::Outside, "its holder ended or was taken over");
            return self.set_back(&open, refusal, &Answer::default(), false).map(|_| None);
        };
        open.attempt.claim.clone_from(&self.held.claim.id);
        self.revive(open.before())?;
        let feature = self.feature_at_start(&open)?;
        self.conclude(open, &feature, &answer).map(Some)
    }
}
