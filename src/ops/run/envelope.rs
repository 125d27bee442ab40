//! The four lines that end every run, for whoever started it. They come from the tool's own records,
//! never from what an agent says about itself.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Ending, Report};
use crate::catalog::Context;
use crate::store::Passed;
use crate::wording::first_of;

/// How many files the text names. The JSON has them all.
const NAMED_FILES: usize = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Success,
    Failure,
    Blocked,
    Partial,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Envelope {
    pub status: Status,
    pub summary: String,
    pub pr: Option<String>,
    pub next: Option<String>,
    /// What this run's steps committed.
    pub files: BTreeSet<String>,
}

impl Envelope {
    pub fn add_step(&mut self, passed: &Passed) {
        self.files.extend([&passed.created, &passed.changed, &passed.deleted].into_iter().flatten().cloned());
    }

    pub fn lines(&self) -> [String; 4] {
        let status = format!("{:?}", self.status).to_lowercase();
        let files = first_of(&Vec::from_iter(&self.files), NAMED_FILES, ", ");
        [
            format!("STATUS: {status} — {}", self.summary),
            format!("PR: {}", self.pr.as_deref().unwrap_or("none")),
            format!("NEXT: {}", self.next.as_deref().unwrap_or("none")),
            format!("FILES: {}", if files.is_empty() { "none" } else { &files }),
        ]
    }
}

impl Report {
    /// Fills in the envelope once the run has ended. One that could not start has no context.
    pub fn seal(&mut self, context: Option<&Context>) {
        let envelope = &mut self.envelope;
        envelope.status = match self.outcome {
            Ending::FeatureComplete | Ending::MilestoneComplete => Status::Success,
            Ending::StepComplete | Ending::LimitReached => Status::Partial,
            Ending::Blocked => Status::Blocked,
            Ending::Failed => Status::Failure,
        };
        envelope.summary = self.reason.lines().next().unwrap_or_default().to_owned();
        envelope.next = self.stop.as_ref().map(|stop| stop.hint.clone()).or(self.next.clone());
        let recorded = context.zip(self.feature.as_ref()).and_then(|(context, id)| context.store().recorded(id).ok());
        envelope.pr = recorded.and_then(|recorded| recorded.state.progress.pull).map(|pull| pull.url);
    }
}
