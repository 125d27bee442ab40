//! The one step transaction.
//!
//! ```text
//! begin: checkpoint, journal -> (agent) -> finish: judge, bookkeeping, gates, commit, record
//!                                     \-> set_back: save the attempt, then keep or roll back its work
//! ```
//!
//! `step` runs the agent between the two halves; an agent that drives itself runs between two
//! commands. The journal is a ref, so either half can be taken up by another process.
//!
//! Three trees tell the step's work from the user's: HEAD, the *baseline* (HEAD plus the user's
//! uncommitted changes) and the files on disk. What gets committed is the change from the baseline
//! to the files, applied to HEAD.

mod baseline;
mod bookkeeping;
mod candidate;
mod carry;
mod commit;
mod epics;
mod escalation;
mod finish;
mod message;
mod nested;
mod queue;
mod setback;

use anyhow::Result;
use bstr::ByteSlice;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use bookkeeping::tick_summaries;
pub use carry::{carry, carry_in};
pub(super) use finish::hold;
pub use finish::{Refusal, Verdict};
pub use message::{one_line, subject};

use super::{Session, gates};
use crate::catalog::{Context, Loaded};
use crate::files::Files;
use crate::git::{Oid, Snapshot, Worktree};
use crate::spec::layout::Folder;
use crate::store::{Cost, Gate, Happened, Id, Saved, SavedKind, Step, TaskRef, Work};
use crate::workflow::steps::{Writes, profile};
use crate::workflow::{ANALYSIS, Docs, Feature, Next};

/// The journal of a step that has begun.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    pub feature: String,
    pub work: Work,
    pub required: bool,
    pub number: u32,
    pub agent: String,
    pub claim: String,
    /// The clock of its `step_started` event, which names its transcript.
    pub clock: u64,
    baseline: Id,
    /// The files that the attempt is measured from: the checkpoint's, plus a merge's changes.
    start: Id,
    merging: Option<Id>,
    /// For a task on a branch of its own, the feature's branch, which is to get its commit.
    joins: Option<String>,
    /// The files with which it was last moved onto that branch's tip.
    carried: Option<Id>,
    /// The id of the checkout in which people edit the feature, if an agent could reach into it.
    origin: Option<String>,
    pub conflicts: Vec<String>,
    gates: Vec<Gate>,
    /// The settings that guard a step, as they were when it began.
    guards: Vec<(String, String)>,
    /// Set once the agent has ended well, with the files as it left them, so that a run that is
    /// killed during the gates does not pay for the agent again.
    answered: Option<(Answer, Id)>,
}

/// What came back from the agent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    pub text: String,
    pub data: Map<String, Value>,
    pub cost: Cost,
}

pub struct Open {
    pub attempt: Attempt,
    pub checkpoint: Saved,
}

impl Open {
    pub fn find(context: &Context, worktree: &Worktree) -> Result<Option<Open>> {
        Ok(context.store().running(worktree)?.map(|(checkpoint, attempt)| Open { attempt, checkpoint }))
    }

    fn before(&self) -> &Snapshot {
        &self.checkpoint.snapshot
    }

    pub fn is_answered(&self) -> bool {
        self.attempt.answered.is_some()
    }

    /// The first of the step's tasks that is not ticked in `files`, else its first.
    pub fn task_in_hand(&self, files: &dyn Files, folder: &Folder) -> Option<TaskRef> {
        let (own, listed) = (&self.attempt.work.tasks, Docs::read(files, folder).unwrap_or_default().tasks.tasks);
        own.iter().find(|own| listed.iter().any(|task| task.key == own.key && !task.done)).or(own.first()).cloned()
    }
}

pub fn is_running_in(context: &Context, worktree: &Worktree, feature: &str) -> Result<bool> {
    Ok(Open::find(context, worktree)?.is_some_and(|open| open.attempt.feature == feature))
}

/// The lock under which a feature's branch, the files of its worktree and its state move together.
pub fn tip_lock(feature: &str) -> String {
    format!("tip {feature}")
}

/// Whether the gates have to pass before this work is committed.
fn is_gated(work: &Work) -> bool {
    profile(work.step).writes == Writes::Code
        && profile(work.goal()).writes != Writes::Specs
        && profile(work.goal()).writes != Writes::Documentation
}

/// The settings through which an agent could loosen its own checks.
fn guards(context: &Context) -> Result<Vec<(String, String)>> {
    let is_guard = |key: &str| {
        ["gate", "skip", "land", "base", "agentcommand", "agentargs", "allow", "rating"]
            .iter()
            .any(|part| key.split('.').any(|it| it == *part))
    };
    let mut settings = context.repo.reread_config(&["speckit"])?;
    settings.retain(|(key, _)| is_guard(key));
    Ok(settings)
}

impl Session<'_> {
    /// The first half. With `merging`, the step's commit will be a merge of that commit.
    pub fn begin(&self, loaded: &Loaded, next: &Next, agent: &str, merging: Option<Oid>) -> Result<Open> {
        let (repo, progress) = (&self.context.repo, &loaded.feature.state.progress);
        self.checkout().require_no_operation()?;
        crate::files::require_inside(&self.worktree.path, &self.folder.path)?;
        let mut before = self.snapshot(None)?;
        if before.branch.as_ref().is_none_or(|branch| *branch == self.context.base)
            || before.branch != self.worktree.branch
        {
            crate::fail!(
                "wrong_branch",
                format!("{} is no longer on the feature's branch", self.worktree.path.display()),
                "Run the command again: it finds or makes the feature's worktree."
            );
        }
        let needs_gates = is_gated(&next.work) || next.work.step == Step::Input;
        let own_files = repo.files(self.own_tree(&before)?);
        let gates = if needs_gates {
            gates::resolve(self.context, Some((self.id(), progress)), &own_files)?
        } else {
            Vec::new()
        };
        let setback = progress.setbacks.get(&next.work.lane).filter(|setback| setback.work.goal() == next.work.goal());
        // A branch that someone left half done is expected to be red.
        let is_first_work = !progress.finished.contains_key(&Step::Implement) && !self.folder.is_bare_branch();
        let own_branch = loaded.place.branch.as_ref().map(|(name, _)| name.clone());
        let joins = own_branch.filter(|own| !next.work.lane.is_empty() && before.branch.as_ref() != Some(own));
        if next.work.step == Step::Implement && joins.is_none() && is_first_work && setback.is_none() {
            before = self.require_green(loaded, before, &gates)?;
        }
        let mut attempt = Attempt {
            feature: self.id().to_owned(),
            work: next.work.clone(),
            required: next.required,
            number: setback.map_or(1, |setback| setback.attempt + 1),
            agent: agent.to_owned(),
            claim: self.held.claim.id.clone(),
            clock: 0,
            baseline: Id(self.baseline(&before, self.store().kept(&self.worktree, self.id())?)?),
            start: Id(before.work),
            merging: merging.map(Id),
            joins,
            origin: loaded.place.origin.as_ref().filter(|_| agent != "none").map(Worktree::id),
            carried: None,
            conflicts: setback.filter(|_| next.work.fixes.is_some()).map(|it| it.conflicts.clone()).unwrap_or_default(),
            guards: guards(self.context)?,
            gates,
            answered: None,
        };
        let checkpoint = self.write(|transaction| {
            let label = format!("before {}", next.work);
            // Going back in a task's worktree must not take back what other tasks have done meanwhile.
            let feature = attempt.joins.is_none().then_some(self.id());
            let checkpoint = transaction.save(SavedKind::Checkpoint, &label, &self.worktree, &before, feature, &[])?;
            transaction.set_undo_point(&self.worktree, &checkpoint)?;
            let (work, claim) = (attempt.work.clone(), attempt.claim.clone());
            let started = Happened::StepStarted {
                work,
                attempt: attempt.number,
                agent: agent.to_owned(),
                claim,
                worker: self.runner.options.worker,
            };
            attempt.clock = transaction.append(self.id(), started)?.state.clock;
            if needs_gates {
                transaction.amend_memo(self.id(), |memo| {
                    memo.gates.clone_from(&attempt.gates);
                    memo.ignore_rules.get_or_insert_with(|| gates::private_ignore_rules(self.context));
                })?;
            }
            transaction.set_running(&self.worktree, &checkpoint, attempt.baseline.0, &attempt)?;
            Ok(checkpoint)
        })?;
        // `doctor` says so if the state grows, and the step matters more.
        let _ = super::upkeep::count_step(self.context);
        if let Some(setback) = setback {
            // Ticks without the work behind them, as on another machine, would mislead the agent.
            if attempt.baseline.0 != before.work || next.work.fixes.is_some() {
                self.set_ticks(&attempt.work, &setback.ticked.iter().cloned().collect::<Vec<_>>(), true)?;
            }
        }
        // The report is written afresh, by the agent or from its reply.
        if next.work.step == Step::Analyze && self.disk().read(&self.file(ANALYSIS))?.is_some() {
            std::fs::remove_file(self.checkout().path_of(self.file(ANALYSIS).as_bytes().as_bstr()))?;
        }
        Ok(Open { attempt, checkpoint })
    }

    /// The first half for work in a throwaway copy of `tree`, which has nothing to save or take up again.
    pub(super) fn begin_aside(&self, feature: &Feature, work: &Work, agent: &str, tree: Oid) -> Result<Attempt> {
        let number = feature.state.progress.setbacks.get(&work.lane).map_or(1, |setback| setback.attempt + 1);
        let (agent, claim) = (agent.to_owned(), self.held.claim.id.clone());
        let started = Happened::StepStarted {
            work: work.clone(),
            attempt: number,
            agent: agent.clone(),
            claim: claim.clone(),
            worker: None,
        };
        Ok(Attempt {
            feature: self.id().to_owned(),
            work: work.clone(),
            required: true,
            number,
            agent,
            claim,
            clock: self.write(|transaction| transaction.append(self.id(), started))?.state.clock,
            baseline: Id(tree),
            start: Id(tree),
            merging: None,
            joins: None,
            origin: None,
            carried: None,
            conflicts: Vec::new(),
            gates: Vec::new(),
            guards: Vec::new(),
            answered: None,
        })
    }

    /// The feature as it was when this attempt began, with its state as it is now.
    pub fn feature_at_start(&self, open: &Open) -> Result<Feature> {
        let docs = Docs::read(&self.context.repo.files(open.before().work), &self.folder)?;
        Ok(Feature::new(self.folder.clone(), docs, self.store().recorded(self.id())?.state))
    }

    /// Notes that a merge is now in the worktree, so that its changes are not taken for the agent's.
    pub fn merge_is_started(&self, open: &mut Open, conflicts: Vec<String>) -> Result<()> {
        open.attempt.start = Id(self.snapshot(Some(open.before()))?.work);
        open.attempt.conflicts = conflicts;
        self.journal(open, open.attempt.start.0)
    }

    /// Records how the attempt stands now, and keeps `tree` reachable.
    fn journal(&self, open: &Open, tree: Oid) -> Result<()> {
        self.write(|transaction| transaction.set_running(&self.worktree, &open.checkpoint, tree, &open.attempt))
    }

    fn doubt_ticks_elsewhere(&self, open: &Open) -> Result<()> {
        let Some(id) = open.attempt.origin.as_ref().filter(|_| !open.is_answered()) else { return Ok(()) };
        let origin = self.context.repo.worktrees()?.into_iter().find(|worktree| worktree.id() == *id);
        origin.map_or(Ok(()), |origin| super::workspace::doubt_ticks(self, &origin))
    }
}
