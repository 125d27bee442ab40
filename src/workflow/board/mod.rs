//! The board's verdict on one worktree, from facts alone. The first rule that fits wins.

mod phase;
mod review;
#[cfg(test)]
mod tests;

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

pub use phase::{Phase, Thresholds};
pub use review::review_still_covers;

use crate::forge::{Checks, Mergeable, Pull, PullState, Review};
use crate::store::Fix;

/// How many repairs may pass without a task being finished.
pub const MAX_LAPS: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Unreadable,
    Gone,
    Blocked,
    Conflict,
    Stale,
    Waiting,
    Dirty,
    Behind,
    Done,
    Ok,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Place {
    Unreadable(String),
    /// With the reason to think that the folder may come back, if there is one.
    Gone(Option<String>),
    Main {
        is_behind: bool,
    },
    #[default]
    Linked,
}

/// How far the tool's own workflow has come.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Stage {
    #[default]
    Building,
    /// All tasks are done, and a required review does not cover the head.
    ReviewDue {
        only_documentation: bool,
    },
    /// Only landing is left. A feature can get here without needing a review.
    Ready {
        is_reviewed: bool,
    },
    Blocked(String),
    Waiting(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum PullFact {
    #[default]
    None,
    /// The forge could not be asked. Only a branch that was pushed can have a pull request.
    Unknown {
        is_pushed: bool,
    },
    Known(Box<Pull>, Checks),
}

/// The forge's QA run on the pull request's head.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Qa {
    #[default]
    NotUsed,
    /// None has started, or the forge cannot report it.
    Missing,
    Running,
    Passed,
    Failed,
}

#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub place: Place,
    pub phase: Phase,
    pub stage: Stage,
    /// The time since the last activity.
    pub quiet: Duration,
    pub is_merged: bool,
    pub is_held: bool,
    pub is_clean: bool,
    pub pull: PullFact,
    pub is_at_pull_head: bool,
    /// Its pull request is for another branch than the base, so merging it lands nothing.
    pub has_other_base: bool,
    /// The forge was asked to merge, and has not yet.
    pub is_merge_asked: bool,
    pub qa: Qa,
    pub is_handed_off: bool,
    pub laps: u32,
    /// Why landing it on the base may not be what anyone wants.
    pub doubt: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ruling {
    pub verdict: Verdict,
    pub fix: Option<Fix>,
    pub reason: String,
}

fn rule(verdict: Verdict, fix: Option<Fix>, reason: impl Into<String>) -> Ruling {
    Ruling { verdict, fix, reason: reason.into() }
}

pub fn verdict(facts: &Facts, thresholds: &Thresholds) -> Ruling {
    let Ruling { verdict, fix, reason } = first_rule(facts, thresholds);
    if let Some(doubt) = facts.doubt.as_ref().filter(|_| fix.is_some_and(Fix::needs_worker)) {
        return rule(Verdict::Waiting, None, doubt);
    }
    match (fix, &facts.pull) {
        (Some(fix), PullFact::Unknown { is_pushed }) if fix == Fix::Remove || (fix.needs_worker() && *is_pushed) => {
            rule(verdict, None, format!("{reason}; the forge could not be asked about it"))
        }
        (Some(fix), _) if fix.needs_worker() && facts.laps >= MAX_LAPS => {
            rule(Verdict::Blocked, None, format!("{MAX_LAPS} repairs did not get it through: {reason}"))
        }
        _ => Ruling { verdict, fix, reason },
    }
}

fn first_rule(facts: &Facts, thresholds: &Thresholds) -> Ruling {
    match (&facts.place, &facts.stage) {
        (Place::Unreadable(why), _) => return rule(Verdict::Unreadable, None, why),
        (Place::Gone(Some(why)), _) => return rule(Verdict::Gone, None, format!("its folder is gone, but {why}")),
        (Place::Gone(None), _) => return rule(Verdict::Gone, Some(Fix::Prune), "its folder is gone"),
        (Place::Main { is_behind }, _) => return facts.main_checkout(*is_behind),
        (_, Stage::Blocked(why)) => return rule(Verdict::Blocked, None, why),
        (_, Stage::Waiting(why)) => return rule(Verdict::Waiting, None, why),
        _ => {}
    }
    let is_overdue = facts.quiet >= thresholds.of(facts.phase);
    if let Some(how) = facts.ending() {
        let is_free = !facts.is_held && facts.quiet >= thresholds.of(Phase::Done);
        let why_kept = if facts.is_held { "; it is still held" } else { "; it was active a moment ago" };
        return rule(Verdict::Done, is_free.then_some(Fix::Remove), how + if is_free { "" } else { why_kept });
    }
    if facts.is_held {
        return rule(Verdict::Ok, None, "its holder is alive");
    }
    if let PullFact::Known(pull, _) = &facts.pull
        && pull.state == PullState::Merged
    {
        return rule(Verdict::Waiting, None, format!("#{} was merged into {}, not the base", pull.number, pull.base));
    }
    if facts.qa == Qa::Running && !facts.is_handed_off {
        return rule(Verdict::Ok, None, "its QA run is in flight");
    }
    if facts.pull == PullFact::None && facts.quiet >= thresholds.idle {
        return rule(Verdict::Done, Some(Fix::Remove), "it is unfinished and only idle, with no pull request");
    }
    if let Some((pull, checks)) = facts.open_pull() {
        if !pull.draft && pull.mergeable == Mergeable::Conflicting {
            let fix = (!facts.has_other_base).then_some(Fix::MergeMain);
            return rule(Verdict::Conflict, fix, format!("it conflicts with {}", pull.base));
        }
        if facts.has_passed_review(pull) {
            return facts.after_review(pull, checks, is_overdue);
        }
    }
    match facts.qa {
        _ if !facts.is_handed_off && !is_overdue => rule(Verdict::Ok, None, "it was active recently"),
        _ if !facts.is_handed_off => facts.stalled(),
        Qa::Running => rule(Verdict::Waiting, None, "it was handed off, and its QA run is unfinished"),
        Qa::Passed => rule(Verdict::Stale, Some(Fix::Tail), "it was handed off, and its QA run has passed"),
        Qa::Failed => rule(Verdict::Stale, Some(Fix::Tail), "it was handed off, and its QA run has failed"),
        Qa::Missing | Qa::NotUsed => {
            let verdict = if is_overdue { Verdict::Stale } else { Verdict::Waiting };
            rule(verdict, is_overdue.then_some(Fix::Tail), "it was handed off, and the forge reports no QA run")
        }
    }
}

impl Facts {
    fn open_pull(&self) -> Option<(&Pull, &Checks)> {
        match &self.pull {
            PullFact::Known(pull, checks) if pull.state == PullState::Open => Some((pull, checks)),
            _ => None,
        }
    }

    fn main_checkout(&self, is_behind: bool) -> Ruling {
        match (self.is_clean, is_behind) {
            (true, false) => rule(Verdict::Ok, None, "the main checkout"),
            (true, true) => rule(Verdict::Behind, (!self.is_held).then_some(Fix::FfMain), "it is behind its remote"),
            (false, false) => rule(Verdict::Dirty, None, "it has uncommitted changes"),
            (false, true) => rule(Verdict::Dirty, None, "it has uncommitted changes, and is behind its remote"),
        }
    }

    /// How its work has ended, if it has.
    pub fn ending(&self) -> Option<String> {
        match &self.pull {
            PullFact::Known(pull, _) if pull.state == PullState::Merged && !self.has_other_base => {
                Some(format!("#{} is merged", pull.number))
            }
            _ if self.is_merged => Some("its work is merged".to_owned()),
            PullFact::Known(pull, _) if pull.state == PullState::Closed => Some(format!("#{} was closed", pull.number)),
            _ => None,
        }
    }

    /// Work that needed no review counts too, unless its hand-off says that there is more to it.
    fn has_passed_review(&self, pull: &Pull) -> bool {
        let is_through = matches!(self.stage, Stage::Ready { is_reviewed } if is_reviewed || !self.is_handed_off);
        is_through && !pull.draft && matches!(self.qa, Qa::NotUsed | Qa::Passed)
    }

    fn after_review(&self, pull: &Pull, checks: &Checks, is_overdue: bool) -> Ruling {
        let waiting = |why: &str| rule(Verdict::Waiting, None, format!("#{} {why}", pull.number));
        match (checks, pull.review) {
            (Checks::Pending(names), _) => return waiting(&format!("has pending checks: {}", names.join(", "))),
            (Checks::Failed(_), _) => {}
            _ if self.has_other_base => return waiting(&format!("goes into {}, not the base", pull.base)),
            (_, Review::Awaited) => return waiting("awaits review"),
            (_, Review::ChangesRequested) => return waiting("has changes requested"),
            _ if pull.queued || (self.is_merge_asked && !is_overdue) => return waiting("is waiting for merge"),
            (Checks::NoneReported, _) if !is_overdue => return waiting("has no checks reported yet"),
            _ if pull.mergeable == Mergeable::Blocked => return waiting("is blocked by the repository's rules"),
            (Checks::Passed, _) if self.is_clean && self.is_at_pull_head => {
                return rule(Verdict::Stale, Some(Fix::Merge), format!("#{} is green and ready to merge", pull.number));
            }
            // A run would land the pull request, and leave those changes behind.
            _ if !self.is_clean => return rule(Verdict::Stale, None, "it is ready, but has uncommitted changes"),
            _ => {}
        }
        let stalled = self.stalled();
        Ruling { fix: stalled.fix.filter(|_| is_overdue), ..stalled }
    }

    fn stalled(&self) -> Ruling {
        let stale = |fix, reason: &str| rule(Verdict::Stale, Some(fix), reason);
        match (self.open_pull(), &self.stage, self.qa) {
            (Some((_, Checks::Failed(names))), ..) => {
                stale(Fix::FixCi, &format!("checks failed: {}", names.join(", ")))
            }
            (Some(_), _, Qa::Failed) => stale(Fix::FixCi, "its QA run failed"),
            (_, Stage::ReviewDue { only_documentation: true }, _) => {
                stale(Fix::CarryReview, "only documentation was added since its review")
            }
            (_, Stage::ReviewDue { .. }, _) => stale(Fix::RerunQa, "its tasks are done, and no review covers its head"),
            (Some((pull, _)), Stage::Ready { .. }, _) if pull.draft => {
                rule(Verdict::Waiting, None, format!("#{} is a draft", pull.number))
            }
            (Some(_), Stage::Ready { .. }, Qa::Missing) => stale(Fix::RerunQa, "no QA run covers its head"),
            _ => stale(Fix::Resume, "nobody is working on it"),
        }
    }
}
