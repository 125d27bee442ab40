//! A feature's events folded into what deciding needs. Its size depends on the feature, never on the
//! length of its history.

mod progress;

use serde::{Deserialize, Serialize};

pub use self::progress::{Awaited, Landing, Progress, Setback, Waiting};
use super::{Cost, Event, Happened, Timestamp, Watched};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub feature: String,
    pub path: Option<String>,
    pub branch: Option<String>,
    pub description: Option<String>,
    pub milestone: Option<String>,
    /// The commit of the base branch that the work set out from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<super::Id>,
    pub clock: u64,
    pub last_event: Timestamp,
    /// Everything spent, on failed attempts too. Undoing a step gives none of it back.
    pub cost: Cost,
    pub steps_passed: u64,
    pub steps_failed: u64,
    pub paused: bool,
    /// It was discarded, and has not been started since.
    pub cleared: bool,
    /// The ticks on the base branch may be an agent's, so it is done only once its branch is there too.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub doubts_base: bool,
    pub progress: Progress,
    pub watched: Watched,
}

impl State {
    pub fn apply(&mut self, event: &Event) {
        let happened = &event.happened;
        self.watched.apply(happened, &self.progress);
        self.progress.apply(happened);
        if let Some(cost) = happened.cost() {
            self.cost += cost;
        }
        match happened {
            Happened::Started { path, branch, description, milestone, reopened, base } => {
                self.cleared = false;
                self.base = base.or(self.base.filter(|_| !reopened));
                self.path = Some(path.clone());
                self.branch = Some(branch.clone());
                self.description = description.clone().or(self.description.take());
                self.milestone = milestone.clone().or(self.milestone.take());
            }
            Happened::StepPassed(_) => self.steps_passed = self.steps_passed.saturating_add(1),
            Happened::StepFailed(_) => self.steps_failed = self.steps_failed.saturating_add(1),
            Happened::Paused => self.paused = true,
            Happened::Resumed => self.paused = false,
            Happened::TickedOnBase { .. } => self.doubts_base = true,
            Happened::Cleared | Happened::Renumbered { .. } => {
                *self = State { clock: self.clock, cost: self.cost, cleared: true, ..State::default() }
            }
            Happened::Uncleared { state } => *self = State { clock: self.clock, cost: self.cost, ..(**state).clone() },
            Happened::Continued { state, .. } => *self = State { clock: self.clock, ..(**state).clone() },
            _ => {}
        }
        self.feature.clone_from(&event.feature);
        self.clock = self.clock.max(event.clock);
        self.last_event = event.timestamp;
    }
}
