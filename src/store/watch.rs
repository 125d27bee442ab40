//! What `watch` needs to know about a feature. Hand-offs and repairs are events, which other clones
//! may read. What a run was allowed to do stays in this clone, because a fetched record must never
//! choose a command, a limit, or that something is pushed.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::named::named;
use super::names::{Local, local_ref};
use super::{Happened, Id, Progress, Step, Store, Timestamp, Transaction, record};

named! {
    /// What sets a worktree right.
    Fix {
        Prune "prune",
        FfMain "ff-main",
        Remove "remove",
        CarryReview "carry-review",
        MergeMain "merge-main",
        Merge "merge",
        Tail "tail",
        FixCi "fix-ci",
        RerunQa "rerun-qa",
        Resume "resume",
    }
}

impl Fix {
    /// Whether it takes a run in the worktree. `watch --fix` does the others itself.
    pub fn needs_worker(self) -> bool {
        !matches!(self, Fix::Prune | Fix::FfMain | Fix::Remove | Fix::CarryReview)
    }
}

/// Where the work stood when its agent ended without waiting for QA.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Handoff {
    pub pull: u64,
    pub head: Id,
    /// The forge's QA run.
    pub run: Option<u64>,
    pub note: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Repair {
    pub fix: Fix,
    pub claim: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Watched {
    pub handoff: Option<Handoff>,
    /// The latest repair, which is under way while its claim is.
    pub repair: Option<Repair>,
    /// Repairs since a task was last finished.
    pub laps: u32,
    /// The latest commit that is known to be covered by a review.
    pub reviewed_at: Option<Id>,
}

impl Watched {
    /// `progress` is the feature's before the event.
    pub(super) fn apply(&mut self, happened: &Happened, progress: &Progress) {
        match happened {
            Happened::Started { reopened: true, .. } => *self = Watched::default(),
            Happened::HandedOff(handoff) => self.handoff = Some(handoff.clone()),
            Happened::HandoffEnded => self.handoff = None,
            Happened::RepairClaimed(repair) => {
                (self.repair, self.laps) = (Some(repair.clone()), self.laps.saturating_add(1));
            }
            Happened::Unblocked { task: None, .. } => self.laps = 0,
            Happened::StepPassed(passed) => match passed.work.goal() {
                Step::Implement if !passed.work.tasks.is_empty() => self.laps = 0,
                Step::Review => self.reviewed_at = Some(passed.commit),
                // What was learned is written down straight after the review, and is part of it.
                Step::Reflect if self.reviewed_at.is_some() => self.reviewed_at = Some(passed.commit),
                Step::Feedback => self.reviewed_at = None,
                _ => {}
            },
            Happened::ReviewCarried { .. } => self.reviewed_at = self.reviewed_at.and(progress.last_commit),
            Happened::StepSkipped { step: Step::Review, .. } | Happened::Restored { .. } => self.reviewed_at = None,
            _ => {}
        }
    }
}

/// What the user allowed the feature's latest run, for whichever run resumes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Terms {
    /// Settings that were given on the command line, such as how to land.
    pub flags: Vec<(String, String)>,
    pub max_cost: Option<f64>,
    pub deadline: Option<Timestamp>,
    /// The count of the feature's steps, passed or not, at which the run has to stop.
    pub last_step: Option<u64>,
    /// `--jobs`, as it was typed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jobs: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub yes: bool,
    /// `--on-complete`, and the checkout that it runs in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_complete: Option<(String, String)>,
    /// The limit that ended the run.
    pub spent: Option<String>,
    /// The landing choice was the run's own, and wins over the feature's.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub lands_as_asked: bool,
    /// The branch that all this was allowed for, unless its name says which feature it is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<BranchMark>,
}

/// Tells a branch from a later one of the same name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BranchMark {
    pub name: String,
    pub tip: Id,
    /// The last entry of its reflog, if it has one.
    pub entry: Option<String>,
}

impl Store<'_> {
    /// None unless the feature was run or adopted in this clone.
    pub fn terms(&self, feature: &str) -> Result<Option<Terms>> {
        let name = local_ref(Local::Terms, feature);
        self.repo.find_ref(&name)?.map(|tip| Ok(record::read(self.repo, tip, &name)?.1)).transpose()
    }
}

impl Transaction<'_> {
    pub fn set_terms(&mut self, feature: &str, terms: &Terms) -> Result<()> {
        let repo = self.store.repo;
        if self.store.terms(feature)?.as_ref() == Some(terms) {
            return Ok(());
        }
        self.set(&local_ref(Local::Terms, feature), Some(record::write(repo, repo.empty_tree(), &[], feature, terms)?))
    }
}
