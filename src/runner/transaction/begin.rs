//! The first half of the transaction: a checkpoint, and a journal from which any process can go on.

use anyhow::Result;
use bstr::ByteSlice;

use super::holds::guards;
use super::oversight::Surroundings;
use super::{Attempt, NO_AGENT, Open, is_gated};
use crate::catalog::Loaded;
use crate::fail;
use crate::files::{Files, require_inside};
use crate::git::{Oid, Snapshot, Worktree};
use crate::runner::{Session, gates, upkeep};
use crate::store::{Happened, Id, Saved, SavedKind, Step, Transaction, Work};
use crate::workflow::{ANALYSIS, Feature, Next};

impl Attempt {
    /// An attempt that starts from `tree`, before anything is known of its worktree.
    fn new(session: &Session, feature: &Feature, work: &Work, agent: &str, tree: Oid) -> Result<Attempt> {
        Ok(Attempt {
            feature: session.id().to_owned(),
            work: work.clone(),
            required: true,
            number: feature.setback_of(work).map_or(1, |setback| setback.attempt + 1),
            agent: agent.to_owned(),
            claim: session.held.claim.id.clone(),
            clock: 0,
            baseline: Id(tree),
            start: Id(tree),
            merging: None,
            joins: None,
            origin: None,
            carried: None,
            conflicts: Vec::new(),
            gates: Vec::new(),
            guards: Vec::new(),
            surroundings: (agent != NO_AGENT).then(|| Surroundings::of(session)).transpose()?,
            answered: None,
            brought_back: None,
        })
    }

    fn record_start(&mut self, transaction: &mut Transaction, worker: Option<u32>) -> Result<()> {
        let (work, agent, claim) = (self.work.clone(), self.agent.clone(), self.claim.clone());
        let started = Happened::StepStarted { work, attempt: self.number, agent, claim, worker };
        self.clock = transaction.append(&self.feature, started)?.state.clock;
        Ok(())
    }
}

/// Committing the feature's files runs no gate, but the rules look for changes to them.
fn notes_gates(work: &Work) -> bool {
    is_gated(work) || work.step == Step::Input
}

impl Session<'_> {
    /// With `merging`, the step's commit will be a merge of that commit.
    pub fn begin(&self, loaded: &Loaded, next: &Next, agent: &str, merging: Option<Oid>) -> Result<Open> {
        let (feature, work, progress) = (&loaded.feature, &next.work, &loaded.feature.state.progress);
        if let Some(problem) = (work.step == Step::Implement).then(|| feature.graph().problem()).flatten() {
            return Err(problem.failure(&feature.file(crate::workflow::TASKS)).into());
        }
        let mut before = self.snapshot_on_branch()?;
        let mut gates = Vec::new();
        if notes_gates(work) {
            let own_files = self.context.repo.files(self.own_tree(&before)?);
            gates = gates::resolve(self.context, Some((self.id(), progress)), &own_files)?;
        }
        let setback = feature.setback_of(work);
        // A branch that someone left half done is expected to be red.
        let is_first_work = !progress.finished.contains_key(&Step::Implement) && !self.folder.is_bare_branch();
        let own_branch = loaded.place.branch.as_ref().map(|(name, _)| name.clone());
        let joins = own_branch.filter(|own| !work.lane.is_empty() && before.branch.as_ref() != Some(own));
        if work.step == Step::Implement && joins.is_none() && is_first_work && setback.is_none() {
            before = self.require_green(loaded, before, &gates)?;
        }
        let mut attempt = Attempt {
            required: next.required,
            baseline: Id(self.baseline(&before, self.unproven_work(&before)?)?),
            merging: merging.map(Id),
            joins,
            origin: loaded.place.origin.as_ref().filter(|_| agent != NO_AGENT).map(Worktree::id),
            conflicts: setback.filter(|_| work.fixes.is_some()).map(|it| it.conflicts.clone()).unwrap_or_default(),
            guards: guards(self)?,
            gates,
            ..Attempt::new(self, feature, work, agent, before.work)?
        };
        let checkpoint = self.write(|transaction| self.open_journal(transaction, &mut attempt, &before))?;
        // `doctor` says so if the state grows, and the step matters more.
        let _ = upkeep::count_step(self.context);
        // Ticks without the work behind them, as on another machine, would mislead the agent.
        if let Some(setback) = setback.filter(|_| attempt.baseline.0 != before.work || work.fixes.is_some()) {
            self.set_ticks(work, &setback.ticked.iter().cloned().collect::<Vec<_>>(), true)?;
        }
        // The report is written afresh, by the agent or from its reply.
        if work.step == Step::Analyze && self.disk().read(&self.file(ANALYSIS))?.is_some() {
            std::fs::remove_file(self.checkout().path_of(self.file(ANALYSIS).as_bytes().as_bstr()))?;
        }
        Ok(Open { attempt, checkpoint })
    }

    /// For work in a throwaway copy of `tree`, which has nothing to save or take up again.
    pub(in crate::runner) fn begin_aside(
        &self,
        feature: &Feature,
        work: &Work,
        agent: &str,
        tree: Oid,
    ) -> Result<Attempt> {
        let mut attempt = Attempt::new(self, feature, work, agent, tree)?;
        self.write(|transaction| attempt.record_start(transaction, None))?;
        Ok(attempt)
    }

    /// Fails unless a step can begin in the worktree.
    fn snapshot_on_branch(&self) -> Result<Snapshot> {
        self.checkout().require_no_operation()?;
        require_inside(&self.worktree.path, &self.folder.path)?;
        let now = self.snapshot(None)?;
        if now.branch.as_ref().is_none_or(|branch| *branch == self.context.base) || now.branch != self.worktree.branch {
            fail!(
                WrongBranch,
                format!("{} is no longer on the feature's branch", self.worktree.path.display()),
                "Run the command again: it finds or makes the feature's worktree."
            );
        }
        Ok(now)
    }

    /// Returns the checkpoint.
    fn open_journal(&self, transaction: &mut Transaction, attempt: &mut Attempt, before: &Snapshot) -> Result<Saved> {
        let label = format!("before {}", attempt.work);
        // Going back in a task's worktree must not take back what other tasks have done meanwhile.
        let feature = attempt.joins.is_none().then_some(self.id());
        let checkpoint = transaction.save(SavedKind::Checkpoint, &label, &self.worktree, before, feature, &[])?;
        transaction.set_undo_point(&self.worktree, &checkpoint)?;
        attempt.record_start(transaction, self.runner.options.worker)?;
        if notes_gates(&attempt.work) {
            transaction.amend_memo(self.id(), |memo| {
                memo.gates.clone_from(&attempt.gates);
                memo.ignore_rules.get_or_insert_with(|| gates::private_ignore_rules(self.context));
            })?;
        }
        transaction.set_running(&self.worktree, &checkpoint, attempt.baseline.0, attempt)?;
        Ok(checkpoint)
    }
}
