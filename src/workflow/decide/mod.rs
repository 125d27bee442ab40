//! The one decision: what happens next to a feature, and why.
//!
//! [`decide`] asks a row of questions in the order of the workflow, and the first answer wins.

mod building;
mod closing;
mod planning;

use std::cell::OnceCell;

use schemars::JsonSchema;
use serde::Serialize;

use super::schedule::assignment;
use super::steps::{Occasion, Writes, profile};
use super::{Feature, Policy, intake, task_ref};
use crate::config::Escalation;
use crate::spec::docs::traits::{Rating, Traits};
use crate::store::{Step, Work};

#[derive(Clone, Debug)]
pub struct Next {
    pub work: Work,
    pub reason: String,
    /// When false, the feature goes on with a warning if the step does not pass.
    pub required: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    Unblock,
    Dependency,
    Person,
    /// The task file has lines that look like tasks, and none of them counts.
    TaskFile,
    Detail,
    Answers,
    Route,
    Approach,
    Approval,
    /// Everything that was asked for is finished, and landing was not.
    Landing,
}

#[derive(Clone, Debug)]
pub enum Decision {
    Do(Next),
    Wait(Wait, String),
    Done,
}

impl Decision {
    pub fn step(&self) -> Option<Step> {
        match self {
            Decision::Do(next) => Some(next.work.step),
            _ => None,
        }
    }

    pub fn reason(&self) -> &str {
        match self {
            Decision::Do(Next { reason, .. }) | Decision::Wait(_, reason) => reason,
            Decision::Done => "its work is on the base branch",
        }
    }
}

pub(super) fn required(work: Work, reason: impl Into<String>) -> Decision {
    Decision::Do(Next { work, reason: reason.into(), required: true })
}

pub fn decide(feature: &Feature, policy: &Policy) -> Decision {
    let case = Case { feature, policy, traits: OnceCell::new() };
    obstacle(feature)
        .or_else(|| repair(feature, ""))
        .or_else(|| if feature.folder.is_bare_branch() { case.bare_branch() } else { case.own_work() })
        .or_else(|| case.people())
        .unwrap_or_else(|| case.ending())
}

/// What to do for one task that is claimed by itself.
pub fn decide_task(feature: &Feature, index: usize) -> Decision {
    let task = &feature.tasks()[index];
    let set_aside = || Some(Decision::Wait(Wait::Unblock, format!("{}: {}", task.id, feature.set_aside(task)?)));
    obstacle(feature)
        .or_else(|| intake::approval(feature))
        .or_else(set_aside)
        .or_else(|| repair(feature, &task.key))
        .unwrap_or_else(|| {
            let work = Work { lane: task.key.clone(), ..implement(feature, &assignment(feature, index)) };
            required(work, format!("{} is claimed, and others may be doing other tasks meanwhile", task.id))
        })
}

/// What keeps the whole feature from going on, if anything does.
pub fn obstacle(feature: &Feature) -> Option<Decision> {
    if feature.merged {
        return Some(Decision::Done);
    }
    if let Some(reason) = &feature.state.progress.blocked {
        return Some(Decision::Wait(Wait::Unblock, reason.clone()));
    }
    (!feature.waits_for.is_empty()).then(|| {
        Decision::Wait(Wait::Dependency, format!("it depends on {}, not done yet", feature.waits_for.join(", ")))
    })
}

fn repair(feature: &Feature, lane: &str) -> Option<Decision> {
    let setback = feature.state.progress.setbacks.get(lane).filter(|setback| setback.needs_fix)?;
    if profile(setback.work.goal()).writes != Writes::Specs && intake::lacks_approval(feature) {
        return None;
    }
    // The user may have finished or rewritten the tasks since.
    let is_open = |key: &String| feature.is_open(key) && !feature.state.progress.blocked_tasks.contains_key(key);
    let step = if setback.conflicts.is_empty() { Step::Fix } else { Step::Resolve };
    let work = Work { step, fixes: Some(setback.work.goal()), ..setback.work.clone() };
    setback.work.tasks.iter().all(|task| is_open(&task.key)).then(|| required(work, setback.reason.clone()))
}

fn implement(feature: &Feature, indexes: &[usize]) -> Work {
    let phase = indexes.first().map(|first| feature.docs.tasks.phases[feature.tasks()[*first].phase].title.clone());
    let tasks = indexes.iter().map(|index| task_ref(&feature.tasks()[*index])).collect();
    Work { phase: phase.filter(|title| !title.is_empty()), tasks, ..Work::new(Step::Implement) }
}

/// One feature under one policy.
pub(super) struct Case<'a> {
    pub feature: &'a Feature,
    policy: &'a Policy,
    /// They take a reading of the whole spec, which most decisions do without.
    traits: OnceCell<Traits>,
}

impl Case<'_> {
    /// What the feature's documents call for.
    fn own_work(&self) -> Option<Decision> {
        self.planning()
            .or_else(|| if self.policy.escalation == Escalation::Pause { self.questions() } else { None })
            .or_else(|| self.implementation())
            .or_else(|| self.questions())
            .or_else(|| self.review())
    }

    /// The first of these steps that has not run and has a reason to.
    fn first_advisable(&self, steps: &[(Step, Occasion)]) -> Option<Decision> {
        steps.iter().filter(|(step, _)| self.is_due(*step)).find_map(|(step, occasion)| {
            Some(Decision::Do(Next { work: Work::new(*step), reason: occasion(self)?, required: false }))
        })
    }

    fn allows(&self, step: Step) -> bool {
        !self.policy.skip.contains(&step)
    }

    fn is_due(&self, step: Step) -> bool {
        self.allows(step) && !self.feature.state.progress.finished.contains_key(&step)
    }

    pub fn traits(&self) -> &Traits {
        self.traits.get_or_init(|| {
            let planned = self.feature.planned.as_ref().and_then(|planned| planned.rating);
            match self.policy.rating.or(planned) {
                Some(rating) => Traits { rating, why: "you rated it so".to_owned(), ..self.feature.traits() },
                None => self.feature.traits(),
            }
        })
    }

    pub fn rated(&self, ratings: &[Rating]) -> Option<String> {
        let Traits { rating, why, .. } = self.traits();
        ratings.contains(rating).then(|| format!("it is rated {rating}: {why}"))
    }

    fn depended_on(&self) -> Option<String> {
        self.feature.is_depended_on.then(|| "other features depend on it".to_owned())
    }
}
