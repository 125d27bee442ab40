//! What can happen to a feature. Events are the truth: state and notes follow from them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::intake::Stage;
use super::{
    Cost, Discovery, Failed, GateResult, Handoff, Hold, Id, Landing, Passed, Progress, PullRef, Repair, Step, TaskRef,
    Timestamp, Waiting, Work,
};
use crate::wording::count;

/// The agent that is recorded for a step which the tool does itself.
pub const NO_AGENT: &str = "none";
/// The one that is recorded for `speckit.agentCommand`.
pub const CUSTOM_AGENT: &str = "custom";

/// An agent's name for people.
pub fn agent_label(name: &str) -> &str {
    if name == CUSTOM_AGENT { "speckit.agentCommand" } else { name }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    #[serde(flatten)]
    pub happened: Happened,
    pub timestamp: Timestamp,
    pub feature: String,
    /// One more than that of every event known when this one was written.
    pub clock: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Happened {
    /// Work on the feature began, moved to another branch, or began again after it was done.
    Started {
        path: String,
        branch: String,
        description: Option<String>,
        milestone: Option<String>,
        reopened: bool,
        /// The commit of the base branch that the work sets out from.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        base: Option<Id>,
    },
    Claimed {
        claim: String,
        holder: String,
        fence: u64,
        task: Option<TaskRef>,
        superseded: Vec<String>,
    },
    Released {
        claim: String,
    },
    /// The holder of a claim says how its work stands.
    Noted {
        claim: String,
        note: String,
    },
    StepStarted {
        #[serde(flatten)]
        work: Work,
        attempt: u32,
        agent: String,
        claim: String,
        /// Which of the feature's workers does it, from 1. None for a step outside a team.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        worker: Option<u32>,
    },
    StepPassed(Box<Passed>),
    StepFailed(Box<Failed>),
    /// An optional step did not pass, and the feature goes on without it.
    StepSkipped {
        step: Step,
        reason: String,
        cost: Cost,
        code: Option<String>,
    },
    /// The gates ran on a commit of the feature outside a step.
    Verified {
        commit: Id,
        gates: Vec<GateResult>,
        ticks: String,
    },
    RedAllowed {
        gates: Vec<String>,
    },
    Held(Hold),
    Approved {
        id: String,
    },
    Discovered(Discovery),
    /// A discovery is not to become a task.
    Dismissed {
        id: String,
    },
    /// The last open task of a phase was integrated, and all gates ran on the result.
    EpicFinished {
        epic: String,
        tasks: usize,
        commit: Id,
        gates: Vec<GateResult>,
    },
    Blocked {
        reason: String,
        task: Option<TaskRef>,
    },
    Unblocked {
        task: Option<TaskRef>,
        /// What the user says to the reason for the block.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        answer: Option<String>,
    },
    /// The feature cannot go on for now, and the next step looks again.
    Waiting(Waiting),
    /// The last review also covers the code with this fingerprint.
    ReviewCarried {
        code: String,
    },
    Paused,
    Resumed,
    PullOpened(PullRef),
    /// The agent has ended, and `watch` takes the work up when its QA run has.
    HandedOff(Handoff),
    HandoffEnded,
    /// `watch` has set stalled work moving.
    RepairClaimed(Repair),
    Landed {
        #[serde(flatten)]
        landing: Landing,
        how: String,
    },
    /// The base branch has lost the landing, so the feature is to land again.
    LandingDropped {
        commit: Id,
    },
    /// `undo` or `rollback` took the feature back to how it stood earlier.
    Restored {
        checkpoint: String,
        /// It had landed, and now has not.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        landing_undone: bool,
        progress: Box<Progress>,
    },
    /// What an event is read as when its claim had been taken over by the time it reached the remote.
    Void {
        was: String,
        cost: Cost,
    },
    /// The feature's branch, worktree and progress were discarded. The event stays, so that no clone
    /// that still has the earlier ones brings them back.
    Cleared,
    /// `undo` brought a cleared feature back, as it stood.
    Uncleared {
        #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
        state: Box<super::State>,
    },
    /// The feature goes on under another id, and this one ends as if it was cleared.
    Renumbered {
        to: String,
    },
    /// The first event under that other id.
    Continued {
        from: String,
        #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
        state: Box<super::State>,
    },
    /// All its tasks came to be ticked on the base branch while an agent was at work on them.
    TickedOnBase {
        commit: Id,
    },
    #[serde(untagged)]
    Stage(Box<Stage>),
}

impl Happened {
    pub(super) fn cost(&self) -> Option<Cost> {
        match self {
            Happened::StepPassed(passed) => Some(passed.cost),
            Happened::StepFailed(failed) => Some(failed.cost),
            Happened::StepSkipped { cost, .. } | Happened::Void { cost, .. } => Some(*cost),
            _ => None,
        }
    }

    /// What was spent stays spent.
    pub(super) fn voided(&self) -> Happened {
        Happened::Void { was: self.summary(), cost: self.cost().unwrap_or_default() }
    }

    /// Whether it is worth a push of its own. The others always have one soon after them.
    pub(super) fn is_news(&self) -> bool {
        use Happened::{RedAllowed, Resumed, ReviewCarried, Started, StepStarted, Verified};
        !matches!(
            self,
            Started { .. } | StepStarted { .. } | Verified { .. } | ReviewCarried { .. } | RedAllowed { .. } | Resumed
        )
    }

    /// One line for people.
    pub fn summary(&self) -> String {
        let about = |task: &Option<TaskRef>| task.as_ref().map(|task| format!(" {}", task.id)).unwrap_or_default();
        match self {
            Happened::Started { branch, .. } => format!("started on {branch}"),
            Happened::Claimed { holder, task, superseded, .. } => {
                format!("{}{} by {holder}", if superseded.is_empty() { "claimed" } else { "taken over" }, about(task))
            }
            Happened::Released { .. } => "released".to_owned(),
            Happened::Noted { note, .. } => format!("note: {note}"),
            Happened::StepStarted { work, attempt, agent, .. } => {
                let agent = (agent != NO_AGENT).then(|| agent_label(agent).to_owned());
                let details =
                    Vec::from_iter(agent.into_iter().chain((*attempt > 1).then(|| format!("attempt {attempt}"))));
                if details.is_empty() {
                    format!("{work} started")
                } else {
                    format!("{work} started ({})", details.join(", "))
                }
            }
            // The event that follows has the reply.
            Happened::StepPassed(passed) if passed.reply.is_some() => format!("{} replied", passed.work),
            Happened::StepPassed(passed) => passed.describe(),
            Happened::StepFailed(failed) if failed.rolled_back => {
                format!("{} rolled back: {}", failed.work, failed.reason)
            }
            Happened::StepFailed(failed) => format!("{} did not pass: {}", failed.work, failed.reason),
            Happened::StepSkipped { step, reason, .. } => format!("{step} left out: {reason}"),
            Happened::Verified { commit, gates, .. } => {
                format!("gates on {}: {}", commit.short(), GateResult::list(gates))
            }
            Happened::RedAllowed { gates } => format!("allowed to be red: {}", gates.join(", ")),
            Happened::Held(hold) => format!("needs approval ({}): {}", hold.id, hold.reason),
            Happened::Approved { id } => format!("approved {id}"),
            Happened::Discovered(found) => format!("discovered ({}): {}", found.id, found.title),
            Happened::Dismissed { id } => format!("dismissed {id}"),
            Happened::EpicFinished { epic, tasks, commit, gates } => {
                let gates = if gates.is_empty() { "no gate".to_owned() } else { GateResult::list(gates) };
                format!("{epic} is done at {}, with {}: {gates}", commit.short(), count(*tasks, "task"))
            }
            Happened::Blocked { reason, task } => format!("blocked{}: {reason}", about(task)),
            Happened::Unblocked { task, answer: None } => format!("unblocked{}", about(task)),
            Happened::Unblocked { task, answer: Some(answer) } => format!("unblocked{}: {answer}", about(task)),
            Happened::Waiting(waiting) => format!("waiting: {}", waiting.reason),
            Happened::ReviewCarried { .. } => "the review still covers the change".to_owned(),
            Happened::HandedOff(handoff) => format!("handed off at {} (#{})", handoff.head.short(), handoff.pull),
            Happened::HandoffEnded => "the hand-off was followed up".to_owned(),
            Happened::RepairClaimed(repair) => format!("claimed for {}", repair.fix),
            Happened::Cleared => "cleared".to_owned(),
            Happened::Renumbered { to } => format!("renumbered to {to}"),
            Happened::Continued { from, .. } => format!("renumbered from {from}"),
            Happened::TickedOnBase { commit } => {
                format!("ticked on the base branch at {}, without proof", commit.short())
            }
            Happened::Uncleared { .. } => "brought back".to_owned(),
            Happened::Stage(stage) => stage.summary(),
            Happened::Paused => "paused".to_owned(),
            Happened::Resumed => "resumed".to_owned(),
            Happened::PullOpened(pull) => format!("pushed {} to {}", pull.head.short(), pull.url),
            Happened::Landed { landing: Landing { commit: Some(commit), .. }, how } => {
                format!("landed as {} ({how})", commit.short())
            }
            Happened::Landed { how, .. } => format!("landed ({how})"),
            Happened::LandingDropped { commit } => format!("{} is no longer on the base branch", commit.short()),
            Happened::Restored { landing_undone: true, .. } => "landing undone".to_owned(),
            Happened::Restored { checkpoint, .. } => format!("taken back to checkpoint {checkpoint}"),
            Happened::Void { was, .. } => format!("void, as its claim was taken over: {was}"),
        }
    }
}
