//! The second half of the transaction: from what the agent left to a recorded commit, or to the
//! reason why not.

use anyhow::Result;

use super::bookkeeping::Edits;
use super::proof::{Passing, Rejection};
use super::{Answer, Open};
use crate::error::Code;
use crate::git::{Oid, Snapshot};
use crate::project::is_lockfile;
use crate::runner::{Session, blocked};
use crate::store::{Cause, Id, Kept, Passed, Step};
use crate::workflow::intake::replies;
use crate::workflow::rules::{self, Ruling};
use crate::workflow::{ANALYSIS, Feature};

pub enum Verdict {
    Passed(Box<Passed>),
    Refused(Refusal),
}

#[derive(Clone, Debug)]
pub struct Refusal {
    pub cause: Cause,
    pub reason: String,
    pub output: String,
    /// The keys of the tasks that the agent finished, as far as it is concerned.
    pub ticked: Vec<String>,
    /// Paths whose change is not kept.
    pub put_back: Vec<String>,
    /// The files in which the work has conflict markers.
    pub conflicts: Vec<String>,
}

impl Refusal {
    pub fn new(cause: Cause, reason: impl Into<String>) -> Refusal {
        Refusal {
            cause,
            reason: reason.into(),
            output: String::new(),
            ticked: Vec::new(),
            put_back: Vec::new(),
            conflicts: Vec::new(),
        }
    }

    fn under(ruling: &Ruling, cause: Cause, reason: String) -> Refusal {
        let (ticked, put_back, conflicts) = (ruling.ticked.clone(), ruling.put_back.clone(), ruling.unresolved.clone());
        Refusal { ticked, put_back, conflicts, ..Refusal::new(cause, reason) }
    }
}

impl Session<'_> {
    /// Judges the attempt, and commits and records it if it passes. On a refusal or an error the
    /// attempt stays open, with the files as the agent left them.
    pub fn finish(&self, open: &mut Open, feature: &Feature, answer: &Answer) -> Result<Verdict> {
        let mut edits = Edits::default();
        let verdict = self.judge_and_commit(open, feature, answer, &mut edits);
        if !matches!(verdict, Ok(Verdict::Passed(_))) && self.checkout().head_commit().is_ok() {
            self.withdraw(edits)?;
        }
        verdict
    }

    fn judge_and_commit(
        &self,
        open: &mut Open,
        feature: &Feature,
        answer: &Answer,
        edits: &mut Edits,
    ) -> Result<Verdict> {
        self.file_report(open, answer, edits)?;
        self.doubt_ticks_elsewhere(open)?;
        let mut now = self.replant(open, self.complete_move(open, self.snapshot_of_work(open)?)?)?;
        let (mut baseline, left) = self.delimit_work(open, &mut now, answer)?;
        let (mut ruling, changed) = self.apply_rules(open, &now, baseline, left, answer)?;
        ruling.warnings.iter().for_each(|warning| self.runner.warn(warning));
        if let Some(reason) = self.hear(open, answer, &ruling.ticked)? {
            return Ok(Verdict::Refused(Refusal::under(&ruling, Cause::Outside, reason)));
        }
        if !ruling.problems.is_empty() {
            return Ok(Verdict::Refused(Refusal::under(&ruling, Cause::Rules, ruling.problems.join("; "))));
        }
        let reply = match replies::read(feature, &open.attempt.work, &answer.text, &|text| self.redactor().apply(text))
        {
            Ok(reply) => reply,
            Err(why) => return Ok(Verdict::Refused(Refusal::under(&ruling, Cause::Reply, why))),
        };
        if open.attempt.work.goal() == Step::Accept
            && let Some(reason) = ruling.blocks.take()
        {
            return Err(blocked(
                Code::NotAccepted,
                reason,
                "Add tasks for what is missing and run them, then run `git speckit complete` again.",
            ));
        }
        if !ruling.put_back.is_empty() {
            now = self.put_back(open, now, &ruling.put_back)?;
        }
        let turn = self.take_turn(open, &mut now, &mut baseline)?;
        if let Some(turn) = turn.as_ref().filter(|turn| !turn.conflicts.is_empty()) {
            let reason = format!("it conflicts with a task that got in first, in {}", turn.conflicts.join(", "));
            let refusal =
                Refusal { conflicts: turn.conflicts.clone(), ..Refusal::under(&ruling, Cause::Check, reason) };
            return Ok(Verdict::Refused(refusal));
        }
        let (open, moved) = (&*open, open.attempt.carried.map(|_| self.feature_at_start(open)).transpose()?);
        let feature = moved.as_ref().unwrap_or(feature);
        self.keep_books(edits, open, feature, &ruling, answer, &changed)?;
        now.work = self.checkout().with_files(now.work, &edits.paths())?;
        let reach = self.reach(open, now.work, &changed)?;
        let mut passing = Passing { open, feature, baseline, reply, work: now.work, now, reach };
        let (commit, checked) = match self.prove_and_commit(&mut passing)? {
            Ok(committed) => committed,
            Err(Rejection { reason, output }) => {
                return Ok(Verdict::Refused(Refusal { output, ..Refusal::under(&ruling, Cause::Check, reason) }));
            }
        };
        let _steady = turn.as_ref().map(|turn| self.advance(turn, open, commit)).transpose()?;
        // The commit stands now, so its bookkeeping must not be withdrawn even if recording fails.
        *edits = Edits::default();
        self.record_pass(&passing, commit, checked, ruling, answer).map(Verdict::Passed)
    }

    /// Spec Kit's analyze command changes no file, so its reply is the report.
    fn file_report(&self, open: &Open, answer: &Answer, edits: &mut Edits) -> Result<()> {
        if open.attempt.work.step == Step::Analyze {
            let report = answer.text.trim();
            self.edit(edits, &self.file(ANALYSIS), |own| {
                Ok(if own.is_empty() && !report.is_empty() { format!("{report}\n").into() } else { own })
            })?;
        }
        Ok(())
    }

    /// The baseline, and the files as the agent left them. The first time, those go into the journal.
    fn delimit_work(&self, open: &mut Open, now: &mut Snapshot, answer: &Answer) -> Result<(Oid, Oid)> {
        let (repo, baseline) = (&self.context.repo, open.attempt.baseline.0);
        if let Some((_, Id(left))) = open.attempt.answered {
            // What changed after the agent ended is the user's, unless we or the gates wrote it.
            let then = Snapshot { work: now.work, ..open.before().clone() };
            let later = repo.diff(left, now.work)?;
            let ours = later.iter().filter(|it| it.path == rules::PROGRESS_TABLE || is_lockfile(&it.name()));
            let kept = Kept { head_tree: then.head_tree, baseline, work: repo.apply(left, ours)? };
            return Ok((self.baseline(&then, Some(kept))?, left));
        }
        let left = now.work;
        if answer.cost.agent_calls > 0 {
            open.attempt.answered = Some((answer.clone(), Id(left)));
            self.staging_meanwhile(open, now, || self.journal(open, left))?;
        }
        Ok((baseline, left))
    }
}
