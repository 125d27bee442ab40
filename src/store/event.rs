//! What can happen to a feature. Events are the truth: state and notes follow from them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::intake::Stage;
use super::{Handoff, Id, Progress, Repair, Step, Timestamp};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    #[serde(flatten)]
    pub happened: Happened,
    pub timestamp: Timestamp,
    pub feature: String,
    /// One more than that of every event known when this one was written.
    pub clock: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Happened {
    /// Work on the feature began, moved to another branch, or began again after it was done.
    Started {
        path: String,
        branch: String,
        description: Option<String>,
        milestone: Option<String>,
        reopened: bool,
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
    },
    /// The feature cannot go on for now, and the next step looks again.
    Waiting {
        reason: String,
    },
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
        commit: Option<Id>,
        head: Option<Id>,
        how: String,
        verified: bool,
        tasks: Vec<String>,
    },
    /// `undo` or `rollback` took the feature back to how it stood earlier.
    Restored {
        checkpoint: String,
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
        state: Box<super::State>,
    },
    #[serde(untagged)]
    Stage(Box<Stage>),
}

/// A task as events know it. Ids can be missing or repeated, so `key` is its identity.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskRef {
    pub id: String,
    pub title: String,
    pub key: String,
}

/// What one step is to do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub step: Step,
    /// For `fix`, the step whose result it repairs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fixes: Option<Step>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
    #[serde(default)]
    pub tasks: Vec<TaskRef>,
    /// For `feedback`, the review's finding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finding: Option<String>,
    /// The key of the task that is claimed, when the work is done beside others' on the feature.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub lane: String,
    /// For one researcher of several, what to research.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub topic: Option<String>,
    /// For `review`: its result is a verdict in the reply, not a file.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub for_verdict: bool,
}

impl Work {
    pub fn new(step: Step) -> Work {
        Work {
            step,
            fixes: None,
            phase: None,
            tasks: Vec::new(),
            finding: None,
            lane: String::new(),
            topic: None,
            for_verdict: false,
        }
    }

    /// Whether its result is the agent's reply, and not files.
    pub fn is_for_reply(&self) -> bool {
        matches!(self.goal(), Step::Assess | Step::Question | Step::Evaluate)
            || self.topic.is_some()
            || self.for_verdict
    }

    /// The step whose rules judge this work.
    pub fn goal(&self) -> Step {
        self.fixes.unwrap_or(self.step)
    }

    pub fn task_ids(&self) -> Vec<String> {
        self.tasks.iter().map(|task| task.id.clone()).collect()
    }

    pub fn task_keys(&self) -> Vec<String> {
        self.tasks.iter().map(|task| task.key.clone()).collect()
    }
}

impl std::fmt::Display for Work {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.tasks[..] {
            [] => write!(out, "{}", self.step),
            [first, _, _, .., last] => {
                write!(out, "{} {}..{} ({} tasks)", self.step, first.id, last.id, self.tasks.len())
            }
            _ => write!(out, "{} {}", self.step, self.task_ids().join(" ")),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cost {
    pub agent_calls: u64,
    pub seconds: f64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cached_tokens: u64,
    /// None when the agent reports no price.
    pub usd: Option<f64>,
}

impl std::fmt::Display for Cost {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let time = humantime::format_duration(std::time::Duration::from_secs(self.seconds as u64));
        write!(out, "{} agent call{} in {time}", self.agent_calls, if self.agent_calls == 1 { "" } else { "s" })?;
        match self.input_tokens.saturating_add(self.output_tokens) {
            0 => {}
            tokens => write!(out, ", {tokens} tokens")?,
        }
        self.usd.map_or(Ok(()), |usd| write!(out, ", ${usd:.2}"))
    }
}

/// A sum that is rounded reads back from JSON exactly, so every clone folds to the same one.
fn rounded(sum: f64) -> f64 {
    (sum.clamp(0.0, 1e9) * 1e6).round() / 1e6
}

impl std::ops::AddAssign for Cost {
    fn add_assign(&mut self, more: Cost) {
        self.agent_calls = self.agent_calls.saturating_add(more.agent_calls);
        self.seconds = rounded(self.seconds + more.seconds);
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(more.cached_tokens);
        self.usd = more.usd.map(|usd| rounded(usd + self.usd.unwrap_or(0.0))).or(self.usd);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GateOutcome {
    Passed,
    /// It ran and found nothing to test: not red, and no proof either.
    NoTests,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GateResult {
    pub name: String,
    /// For people to read. A recorded command is never run.
    pub command: String,
    /// Identifies the command, whose text may be redacted.
    pub digest: String,
    pub result: GateOutcome,
    pub seconds: f64,
}

impl GateResult {
    /// `lint passed, test failed`.
    pub fn list(results: &[GateResult]) -> String {
        results.iter().map(GateResult::to_string).collect::<Vec<_>>().join(", ")
    }

    /// Whether these results prove a tree: something was checked, and nothing failed.
    pub fn prove(results: &[GateResult]) -> bool {
        let any = |outcome| results.iter().any(|gate| gate.result == outcome);
        any(GateOutcome::Passed) && !any(GateOutcome::Failed)
    }
}

impl std::fmt::Display for GateResult {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let result = match self.result {
            GateOutcome::Passed => "passed",
            GateOutcome::NoTests => "found no tests",
            GateOutcome::Failed => "failed",
        };
        write!(out, "{} {result}", self.name)
    }
}

/// Something that a person has to approve before the feature merges.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub id: String,
    pub reason: String,
    /// The settings changed under a step, so the gates stay as they were until it is approved.
    #[serde(default)]
    pub pins_gates: bool,
}

/// Work that someone came across. It becomes a task when a person approves it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Discovery {
    pub id: String,
    pub title: String,
    /// The id of the task during which it was found.
    pub found_in: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PullRef {
    pub number: u64,
    pub url: String,
    pub head: Id,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Passed {
    #[serde(flatten)]
    pub work: Work,
    pub attempt: u32,
    pub agent: String,
    pub claim: String,
    pub commit: Id,
    pub tree: Id,
    pub cost: Cost,
    pub gates: Vec<GateResult>,
    pub verified: bool,
    pub summary: String,
    /// What came of it, for a step whose result is its reply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply: Option<String>,
    pub created: Vec<String>,
    pub changed: Vec<String>,
    pub deleted: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub no_change: Option<String>,
    /// Changes to the constitution that the agent proposes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub proposals: Vec<String>,
    /// Why each task that was left open needs a person, by task key.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub needs_person: BTreeMap<String, String>,
    /// Fingerprints after the step: of the spec, of which tasks are ticked, and of the code that a
    /// review covers.
    pub spec: String,
    pub ticks: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// A gate or a commit hook failed. The work stays, for a `fix` step.
    Check,
    /// The result broke the step's rules. What was acceptable stays, for another attempt.
    Rules,
    /// The reply lacks the data that the step is for. It is asked for once more.
    Reply,
    /// The agent crashed or ran out of time, and was rolled back.
    Crash,
    /// Stopped by something that says nothing about the work, so it costs no retry.
    Outside,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failed {
    #[serde(flatten)]
    pub work: Work,
    pub attempt: u32,
    pub claim: String,
    pub cause: Cause,
    pub reason: String,
    /// The part of the failure's output that matters, redacted.
    pub output: String,
    pub cost: Cost,
    pub rolled_back: bool,
    /// The local ref that holds the attempt.
    pub saved: Option<String>,
    /// The paths that the attempt had changed, if it was rolled back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub undone: Vec<String>,
    /// The files in which the work conflicts with tasks that were integrated meanwhile.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<String>,
    /// The keys of the tasks that the agent had ticked. The ticks are withdrawn until the work passes.
    pub ticked: Vec<String>,
    /// The data of the agent's reply, which still counts when a later attempt passes.
    pub reply: serde_json::Map<String, serde_json::Value>,
}

impl Passed {
    pub fn describe(&self) -> String {
        if let Some(reply) = &self.reply {
            return format!("{}: {reply}", self.work);
        }
        let proof = match (self.gates.is_empty(), self.verified) {
            (true, _) if self.work.tasks.is_empty() => String::new(),
            (true, _) => ", unverified: no gate".to_owned(),
            (false, true) => format!(", {}", GateResult::list(&self.gates)),
            (false, false) => format!(", unverified: {}", GateResult::list(&self.gates)),
        };
        format!("{} passed: {}{proof}", self.work, self.commit.short())
    }
}

impl Happened {
    /// What was spent stays spent.
    pub(super) fn voided(&self) -> Happened {
        let cost = match self {
            Happened::StepPassed(passed) => passed.cost,
            Happened::StepFailed(failed) => failed.cost,
            Happened::StepSkipped { cost, .. } | Happened::Void { cost, .. } => *cost,
            _ => Cost::default(),
        };
        Happened::Void { was: self.summary(), cost }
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
            Happened::StepStarted { work, attempt: 1, agent, .. } => format!("{work} started ({agent})"),
            Happened::StepStarted { work, attempt, agent, .. } => {
                format!("{work} started ({agent}, attempt {attempt})")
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
                format!(
                    "{epic} is done at {}, with {tasks} task{}: {gates}",
                    commit.short(),
                    if *tasks == 1 { "" } else { "s" }
                )
            }
            Happened::Blocked { reason, task } => format!("blocked{}: {reason}", about(task)),
            Happened::Unblocked { task } => format!("unblocked{}", about(task)),
            Happened::Waiting { reason } => format!("waiting: {reason}"),
            Happened::ReviewCarried { .. } => "the review still covers the change".to_owned(),
            Happened::HandedOff(handoff) => format!("handed off at {} (#{})", handoff.head.short(), handoff.pull),
            Happened::HandoffEnded => "the hand-off was followed up".to_owned(),
            Happened::RepairClaimed(repair) => format!("claimed for {}", repair.fix),
            Happened::Cleared => "cleared".to_owned(),
            Happened::Uncleared { .. } => "brought back".to_owned(),
            Happened::Stage(stage) => stage.summary(),
            Happened::Paused => "paused".to_owned(),
            Happened::Resumed => "resumed".to_owned(),
            Happened::PullOpened(pull) => format!("pushed {} to {}", pull.head.short(), pull.url),
            Happened::Landed { commit: Some(commit), how, .. } => format!("landed as {} ({how})", commit.short()),
            Happened::Landed { how, .. } => format!("landed ({how})"),
            Happened::Restored { checkpoint, .. } => format!("taken back to {checkpoint}"),
            Happened::Void { was, .. } => format!("void, as its claim was taken over: {was}"),
        }
    }
}
