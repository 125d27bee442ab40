//! What a run reports.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Envelope, Left};
use crate::error::{Exit, Failure};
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
    pub fn stop_with(&mut self, error: &anyhow::Error) {
        let failure = Failure::of(error);
        self.outcome = match failure.exit {
            Exit::Blocked | Exit::Held => Ending::Blocked,
            Exit::LimitReached => Ending::LimitReached,
            _ => Ending::Failed,
        };
        self.reason.clone_from(&failure.message);
        self.stop = Some(failure);
        self.seal(None);
    }
}
