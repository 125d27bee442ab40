//! What a run reports.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Envelope, Left};
use crate::error::{Exit, Failure};
use crate::runner::Outcome;
use crate::store::{Cost, Step};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    StepComplete,
    #[default]
    FeatureComplete,
    MilestoneComplete,
    Blocked,
    LimitReached,
    Failed,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Report {
    pub feature: Option<String>,
    pub milestone: Option<String>,
    pub outcome: Ending,
    /// The last step that was tried.
    pub step: Option<Step>,
    pub reason: String,
    pub steps: Vec<StepReport>,
    pub completed: Vec<String>,
    pub passed_over: Vec<PassedOver>,
    /// For each feature that it stopped in the middle of.
    pub left: Vec<Left>,
    /// What the features that were worked on have cost, earlier runs included.
    pub cost: Cost,
    pub worktree: Option<String>,
    pub next: Option<String>,
    pub envelope: Envelope,
    pub waiting_for: Option<crate::workflow::Wait>,
    #[serde(flatten)]
    pub ask: Option<crate::workflow::intake::Ask>,
    /// The final report on a feature from `new`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub built: Option<crate::ops::intake::Built>,
    /// Why it did not do all that was asked.
    #[serde(rename = "error", skip_serializing_if = "Option::is_none")]
    pub stop: Option<Failure>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct StepReport {
    pub feature: String,
    pub step: Step,
    pub tasks: Vec<String>,
    pub passed: bool,
    pub commit: Option<String>,
    pub summary: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PassedOver {
    pub feature: String,
    pub reason: String,
}

impl Report {
    pub fn not_started(error: &anyhow::Error) -> Report {
        let mut report = Report::default();
        report.stop_with(error);
        report.seal(None);
        report
    }

    pub(super) fn add(&mut self, feature: &str, outcome: &Outcome) {
        self.reason = outcome.summary();
        let (tasks, commit, passed) = match outcome {
            Outcome::Passed(passed) => {
                self.envelope.add_step(passed);
                (passed.work.task_ids(), Some(passed.commit), true)
            }
            Outcome::Landed { commit, .. } => (Vec::new(), *commit, true),
            Outcome::Failed { work, .. } => (work.task_ids(), None, false),
            _ => (Vec::new(), None, false),
        };
        if let Some(step) = outcome.step() {
            let (feature, commit) = (feature.to_owned(), commit.map(|id| id.0.to_string()));
            self.steps.push(StepReport { feature, step, tasks, passed, commit, summary: self.reason.clone() });
            self.step = Some(step);
        }
    }

    /// Adds the report of a feature that ran beside others. The latest also says how the run stands.
    pub(super) fn absorb(&mut self, mut other: Report, is_latest: bool) {
        self.steps.append(&mut other.steps);
        self.completed.append(&mut other.completed);
        self.left.append(&mut other.left);
        self.envelope.files.append(&mut other.envelope.files);
        self.cost += other.cost;
        if is_latest {
            let Report { feature, outcome, step, reason, worktree, next, .. } = other;
            *self = Report { feature, outcome, step, reason, worktree, next, ..std::mem::take(self) };
        }
    }

    pub(super) fn stop_with(&mut self, error: &anyhow::Error) {
        let failure = Failure::of(error);
        self.outcome = match failure.exit {
            Exit::Blocked | Exit::Held => Ending::Blocked,
            Exit::LimitReached => Ending::LimitReached,
            _ => Ending::Failed,
        };
        self.reason.clone_from(&failure.message);
        self.stop = Some(failure);
    }
}
