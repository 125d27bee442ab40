//! A step as events record it: what it was to do, what it cost, and how it ended.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Id, Step};
use crate::wording::count;

/// A task as events know it. Ids can be missing or repeated, so `key` is its identity.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TaskRef {
    pub id: String,
    pub title: String,
    pub key: String,
}

/// What one step is to do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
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
        write!(out, "{} in {time}", count(self.agent_calls as usize, "agent call"))?;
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GateOutcome {
    Passed,
    /// It ran and found nothing to test: not red, and no proof either.
    NoTests,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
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
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hold {
    pub id: String,
    pub reason: String,
    /// The settings changed under a step, so the gates stay as they were until it is approved.
    #[serde(default)]
    pub pins_gates: bool,
}

/// Work that someone came across. It becomes a task when a person approves it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Discovery {
    pub id: String,
    pub title: String,
    /// The id of the task during which it was found.
    pub found_in: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PullRef {
    pub number: u64,
    pub url: String,
    pub head: Id,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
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
