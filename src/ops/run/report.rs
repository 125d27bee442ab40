//! What a run reports.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Envelope, Left};
use crate::catalog::{Context, PassedOver};
use crate::error::{Code, Exit, Failure};
use crate::ops::intake::{Built, is_from_idea};
use crate::runner::Outcome;
use crate::runner::intake::reply_command;
use crate::store::{Cost, Step};
use crate::workflow::intake::Ask;
use crate::workflow::{Decision, Wait};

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
    pub waiting_for: Option<Wait>,
    #[serde(flatten)]
    pub ask: Option<Ask>,
    /// The final report on a feature from `new`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub built: Option<Built>,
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

    /// Adds what its feature now asks, or what was built.
    pub(super) fn add_intake(&mut self, context: &Context) -> Result<()> {
        let Some(feature) = self.feature.as_ref() else { return Ok(()) };
        if self.stop.as_ref().is_some_and(|stop| [Code::NeedsAnswer, Code::NeedsApproval].contains(&stop.code)) {
            let loaded = context.catalog()?.load_id(feature)?;
            if let Decision::Wait(wait, _) = loaded.decide(context)? {
                (self.waiting_for, self.ask) = (Some(wait), Ask::of(&loaded.feature, wait));
                self.next = Some(reply_command(feature, wait));
            }
        } else if is_from_idea(context, feature)? {
            self.built = Built::of(context, &context.catalog()?.load_id(feature)?)?;
        }
        Ok(())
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
