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
mod begin;
mod bookkeeping;
mod candidate;
mod carry;
mod commit;
mod epics;
mod escalation;
mod finish;
mod holds;
mod judge;
mod kept;
mod message;
mod neighbour;
mod nested;
mod oversight;
mod proof;
mod queue;
mod record;
mod recover;
mod rewound;
mod setback;
mod stash;
mod traces;
mod unattended;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use bookkeeping::tick_summaries;
pub use carry::{carry, carry_in, forget_details};
pub use finish::{Refusal, Verdict};

pub use message::{one_line, subject};
pub use unattended::bring_back;

use super::Session;
use crate::catalog::Context;
use crate::files::Files;
use crate::git::{Oid, Snapshot, Worktree};
use crate::spec::layout::Folder;
use crate::store::{Cost, Gate, Id, Saved, TaskRef, Work};
use crate::workflow::steps::{Writes, profile};
use crate::workflow::{Docs, Feature};

/// The name that is recorded for the agent of a step that the tool does itself.
pub(super) const NO_AGENT: &str = crate::store::NO_AGENT;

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
    /// What lay outside the worktree when its agent was last overseen. None for a step without one.
    surroundings: Option<oversight::Surroundings>,
    /// Set once the agent has ended well, with the files as it left them, so that a run that is
    /// killed during the gates does not pay for the agent again.
    answered: Option<(Answer, Id)>,
    brought_back: Option<unattended::BroughtBack>,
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

    pub fn is_at_a_desk(&self) -> bool {
        self.attempt.joins.is_some()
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

/// A claim that a worktree holds lets in every command that is run there, so those that end or undo its step take turns.
pub fn step_lock(worktree: &Worktree) -> String {
    format!("step {}", worktree.id())
}

/// Whether the gates have to pass before this work is committed.
fn is_gated(work: &Work) -> bool {
    profile(work.step).writes == Writes::Code && !profile(work.goal()).writes.is_only_documents()
}

impl Session<'_> {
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

    fn origin_of(&self, attempt: &Attempt) -> Result<Option<Worktree>> {
        let Some(id) = &attempt.origin else { return Ok(None) };
        Ok(self.context.repo.worktrees()?.into_iter().find(|worktree| worktree.id() == *id))
    }

    fn doubt_ticks_elsewhere(&self, open: &Open) -> Result<()> {
        let origin = if open.is_answered() { None } else { self.origin_of(&open.attempt)? };
        origin.map_or(Ok(()), |origin| super::workspace::doubt_ticks(self, &origin))
    }
}
