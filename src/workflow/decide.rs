//! The one decision: what happens next to a feature, and why.

use std::cell::LazyCell;

use schemars::JsonSchema;
use serde::Serialize;

use super::intake;
use super::schedule::{assignment, with_partners};
use super::steps::{WRAP_UP, Writes, profile};
use super::{Feature, open_tasks, task_ref};
use crate::config::{Escalation, Land, Settings, Unit};
use crate::project::is_security_code;
use crate::spec::docs::traits::{Rating, Traits};
use crate::spec::docs::{findings, markers};
use crate::store::{Step, Work};

const MAX_REVIEW_LAPS: u32 = 10;

/// The user's choices that bear on the decision.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub skip: Vec<Step>,
    pub unit: Option<Unit>,
    pub optional_tasks: bool,
    pub land: Option<Land>,
    pub rating: Option<Rating>,
    pub escalation: Escalation,
    /// Run the steps of `complete` in place of landing.
    pub wrap_up: bool,
    /// Land a feature from `new` like any other.
    pub lands_new: bool,
    pub max_rounds: usize,
    pub max_retries: u32,
}

impl Policy {
    pub fn new(settings: &Settings) -> anyhow::Result<Policy> {
        let optional = || Step::ALL.iter().copied().filter(|step| profile(*step).optional);
        let named = |name: &String| {
            optional().find(|step| step.name() == name).ok_or_else(|| {
                let known = optional().map(Step::name).collect::<Vec<_>>().join(", ");
                settings.values.invalid("skip", format!("{name} is not an optional step; those are {known}"))
            })
        };
        Ok(Policy {
            skip: settings.skip.iter().map(named).collect::<Result<_, _>>()?,
            unit: settings.unit,
            optional_tasks: settings.optional_tasks,
            land: settings.land,
            rating: settings.values.parsed("rating")?,
            escalation: settings.values.parsed("escalation")?.unwrap_or_default(),
            wrap_up: false,
            lands_new: false,
            max_rounds: settings.values.parsed("maxRounds")?.unwrap_or(5),
            max_retries: settings.max_retries,
        })
    }
}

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

fn advisable(step: Step, reason: impl Into<String>) -> Decision {
    Decision::Do(Next { work: Work::new(step), reason: reason.into(), required: false })
}

fn count(number: usize, thing: &str) -> String {
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}

pub fn decide(feature: &Feature, policy: &Policy) -> Decision {
    let rate = || {
        let mut traits = feature.traits();
        if let Some(rating) = policy.rating.or(feature.planned.as_ref().and_then(|planned| planned.rating)) {
            (traits.rating, traits.why) = (rating, "you rated it so".to_owned());
        }
        traits
    };
    let case = Case { feature, policy, traits: LazyCell::new(Box::new(rate)) };
    if feature.folder.is_bare_branch() {
        return (obstacle(feature).or_else(|| repair(feature, "")))
            .or_else(|| case.bare_branch())
            .or_else(|| case.people())
            .unwrap_or_else(|| case.ending());
    }
    (obstacle(feature).or_else(|| repair(feature, "")))
        .or_else(|| case.preparation())
        .or_else(|| (policy.escalation == Escalation::Pause).then(|| case.questions()).flatten())
        .or_else(|| case.implementation())
        .or_else(|| case.questions())
        .or_else(|| case.review())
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
    let is_open = |key| {
        feature.task(key).is_some_and(|task| !feature.docs.tasks.is_complete(task))
            && !feature.state.progress.blocked_tasks.contains_key(key)
    };
    let step = if setback.conflicts.is_empty() { Step::Fix } else { Step::Resolve };
    let work = Work { step, fixes: Some(setback.work.goal()), ..setback.work.clone() };
    setback.work.tasks.iter().all(|task| is_open(&task.key)).then(|| required(work, setback.reason.clone()))
}

fn implement(feature: &Feature, indexes: &[usize]) -> Work {
    let phase = indexes.first().map(|first| feature.docs.tasks.phases[feature.tasks()[*first].phase].title.clone());
    let tasks = indexes.iter().map(|index| task_ref(&feature.tasks()[*index])).collect();
    Work { phase: phase.filter(|title| !title.is_empty()), tasks, ..Work::new(Step::Implement) }
}

struct Case<'a> {
    feature: &'a Feature,
    policy: &'a Policy,
    traits: LazyCell<Traits, Box<dyn FnOnce() -> Traits + 'a>>,
}

impl Case<'_> {
    fn allows(&self, step: Step) -> bool {
        !self.policy.skip.contains(&step)
    }

    fn is_due(&self, step: Step) -> bool {
        self.allows(step) && !self.feature.state.progress.finished.contains_key(&step)
    }

    fn rated(&self, ratings: &[Rating]) -> Option<String> {
        ratings
            .contains(&self.traits.rating)
            .then(|| format!("it is rated {}: {}", self.traits.rating, self.traits.why))
    }

    fn depended_on(&self) -> Option<String> {
        self.feature.is_depended_on.then(|| "other features depend on it".to_owned())
    }

    /// Without a spec there is one step: to finish what the branch has begun.
    fn bare_branch(&self) -> Option<Decision> {
        let reason = "it has no spec, so its commits and its pull request say what is left";
        self.is_due(Step::Implement).then(|| required(Work::new(Step::Implement), reason))
    }

    /// Everything up to the first implement step, and again when the spec changes.
    fn preparation(&self) -> Option<Decision> {
        let (docs, progress, layout) = (&self.feature.docs, &self.feature.state.progress, self.feature.folder.layout);
        let step = |step, reason: String| Some(required(Work::new(step), reason));
        let has_tasks = !self.feature.tasks().is_empty();
        let is_unstarted = docs.tasks.done_count() == 0;
        if let Some(decision) = intake::opening(self.feature, self.policy) {
            return Some(decision);
        }
        if !has_tasks && docs.spec.is_none() && docs.plan.is_none() {
            return step(Step::Specify, format!("{} is not written yet", layout.spec_file()));
        }
        if let Some(spec) = docs.spec.as_ref().filter(|_| is_unstarted && self.allows(Step::Clarify)) {
            let open = markers::open_questions(spec).len();
            if open > 0 && progress.finished.get(&Step::Clarify) != Some(&docs.spec_fingerprint()) {
                let reason = format!("the spec has {}", count(open, "open question"));
                return intake::clarification(self.feature).or_else(|| step(Step::Clarify, reason));
            }
        }
        if let Some(decision) = intake::planning(self.feature) {
            return Some(decision);
        }
        if !has_tasks && progress.intake.is_none() {
            if let Some(decision) = self.groundwork() {
                return Some(decision);
            }
            if docs.plan.is_none() && !layout.plan_is_optional() {
                return step(Step::Plan, format!("{} is not written yet", layout.plan_file()));
            }
        }
        if progress
            .planned_spec
            .as_ref()
            .is_some_and(|planned| docs.spec.is_some() && *planned != docs.spec_fingerprint())
        {
            let stale = if docs.plan.is_some() { Step::Plan } else { Step::Tasks };
            return step(stale, format!("the spec changed after planning, so the {stale} file is older than the spec"));
        }
        if let Some(decision) = intake::approval(self.feature) {
            return Some(decision);
        }
        if !has_tasks {
            return step(Step::Tasks, "there are no tasks yet".to_owned());
        }
        if progress.tasks_stale {
            return step(Step::Tasks, "the plan changed, so the tasks are older than the plan".to_owned());
        }
        if !is_unstarted || docs.spec.is_none() || !self.allows(Step::Analyze) {
            return None;
        }
        match docs.analysis.as_deref().map(findings::critical) {
            Some(open) if open.is_empty() => None,
            Some(open) => {
                step(Step::Analyze, format!("analysis.md has {}", count(open.len(), "open CRITICAL finding")))
            }
            None => step(Step::Analyze, self.depended_on().or_else(|| self.rated(&[Rating::High]))?),
        }
    }

    fn groundwork(&self) -> Option<Decision> {
        let docs = &self.feature.docs;
        if !docs.has_research
            && self.is_due(Step::Research)
            && let Some(reason) = self.rated(&[Rating::High]).or(self.traits.unknowns.clone())
        {
            return Some(advisable(Step::Research, reason));
        }
        let topic = self.traits.checklist_topic.filter(|_| !docs.has_checklist && self.is_due(Step::Checklist))?;
        let priority = self.feature.planned.as_ref().and_then(|planned| planned.priority);
        priority
            .map_or(self.traits.priority_one, |priority| priority <= 1)
            .then(|| advisable(Step::Checklist, format!("it is P1 and about {topic}")))
    }

    fn implementation(&self) -> Option<Decision> {
        let (feature, file) = (self.feature, &self.feature.docs.tasks);
        let open = feature.workable_tasks(self.policy.optional_tasks);
        let by_phase = feature.folder.layout.has_phases() && !file.status_blocks;
        let unit = self.policy.unit.unwrap_or(if by_phase { Unit::Phase } else { Unit::Task });
        let (chosen, mut reason) = match unit {
            Unit::Phase => {
                // Tests that are meant to fail could never pass the gates without the code for them.
                let phase_of = |index: &usize| file.tasks[*index].phase;
                let first = phase_of(open.first()?);
                let last =
                    open.iter().map(phase_of).find(|phase| !file.phases[*phase].expects_failure).unwrap_or(usize::MAX);
                let mut chosen: Vec<usize> =
                    open.iter().copied().filter(|index| (first..=last).contains(&phase_of(index))).collect();
                let joined = if chosen.len() > crate::limits::STEP_TASKS {
                    "; that is too many for one step, which takes the first of them"
                } else if last > first {
                    "; its tests are meant to fail, so it runs with the phase that makes them pass"
                } else {
                    ""
                };
                let reason = format!("the first phase with open tasks has {}{joined}", count(chosen.len(), "task"));
                chosen.truncate(crate::limits::STEP_TASKS);
                (chosen, reason)
            }
            Unit::Task => {
                let first = self.first_ready(&open)?;
                let chosen = with_partners(file, &open, first);
                let joined = if chosen.len() > 1 {
                    "; its tests are meant to fail, so it runs with the tasks that make them pass"
                } else {
                    ""
                };
                (chosen, format!("{} is the next ready task{joined}", file.tasks[first].id))
            }
        };
        if let Some(setback) =
            feature.state.progress.setbacks.get("").filter(|setback| setback.work.goal() == Step::Implement)
        {
            reason = format!("{reason}; the last attempt did not pass: {}", setback.reason);
        }
        Some(required(implement(feature, &chosen), reason))
    }

    /// The ready task with the highest priority. A task that waits for a person holds up only those
    /// that name it, which only status blocks do for all their dependencies.
    fn first_ready(&self, open: &[usize]) -> Option<usize> {
        let (file, graph) = (&self.feature.docs.tasks, self.feature.graph());
        let ready = open.iter().copied().filter(|index| graph.is_ready(*index, file));
        let best = ready.min_by_key(|index| (file.tasks[*index].priority.unwrap_or(u8::MAX), *index));
        best.or(open.first().copied().filter(|_| !file.status_blocks))
    }

    /// Blockers and discoveries. They come before a review, which the answers would put out of date.
    fn questions(&self) -> Option<Decision> {
        let (file, progress) = (&self.feature.docs.tasks, &self.feature.state.progress);
        let open =
            file.tasks.iter().filter(|task| !file.is_complete(task) && (!task.optional || self.policy.optional_tasks));
        let blocked: Vec<String> =
            open.filter_map(|task| Some(format!("{} ({})", task.id, progress.blocked_tasks.get(&task.key)?))).collect();
        if !blocked.is_empty() {
            return Some(Decision::Wait(Wait::Unblock, format!("tasks are blocked: {}", blocked.join(", "))));
        }
        let found: Vec<String> =
            progress.discoveries.iter().map(|found| format!("{} ({})", found.title, found.id)).collect();
        (!found.is_empty() && self.policy.escalation != Escalation::Skip && !self.policy.wrap_up)
            .then(|| Decision::Wait(Wait::Approval, format!("new tasks are proposed: {}", found.join("; "))))
    }

    fn is_only_wrapping_up(&self) -> bool {
        let progress = &self.feature.state.progress;
        self.policy.wrap_up || (progress.reopened && !progress.finished.contains_key(&Step::Implement))
    }

    fn review(&self) -> Option<Decision> {
        let (feature, progress) = (self.feature, &self.feature.state.progress);
        if self.is_only_wrapping_up() {
            return None;
        }
        let reflect = || {
            self.is_due(Step::Reflect)
                .then(|| advisable(Step::Reflect, "what was learned is written down before landing"))
        };
        if progress.intake.is_some() {
            return intake::verdict(feature, self.policy).or_else(reflect);
        }
        let listed = feature.docs.review.as_deref().and_then(findings::feedback).unwrap_or_default();
        let open: Vec<_> = listed.into_iter().filter(|finding| !finding.done && self.allows(Step::Feedback)).collect();
        if let Some(finding) = open.first() {
            let left = count(open.len(), "open finding");
            if progress.review_laps > MAX_REVIEW_LAPS {
                return Some(Decision::Wait(
                    Wait::Unblock,
                    format!("review.md still has {left} after {MAX_REVIEW_LAPS} laps"),
                ));
            }
            let work = Work { finding: Some(finding.text.clone()), ..Work::new(Step::Feedback) };
            return Some(required(work, format!("review.md has {left}")));
        }
        if let Some(change) =
            feature.change.as_ref().filter(|change| !change.paths.is_empty() && self.allows(Step::Review))
        {
            let security = || {
                change.paths.iter().find(|path| is_security_code(path)).map(|path| format!("{path} is security code"))
            };
            let reason = match &progress.reviewed_code {
                Some(reviewed) if *reviewed == change.fingerprint => None,
                Some(reviewed) if reviewed.is_empty() => {
                    Some("the findings of the last review were dealt with".to_owned())
                }
                Some(_) => Some("the code changed after the last review".to_owned()),
                None => (self.rated(&[Rating::Medium, Rating::High]).or_else(|| self.depended_on()))
                    .or_else(security)
                    .or_else(|| self.traits.security.then(|| "it is about security".to_owned())),
            };
            if let Some(reason) = reason {
                let required = self.traits.rating == Rating::High;
                return Some(Decision::Do(Next { work: Work::new(Step::Review), reason, required }));
            }
        }
        reflect()
    }

    /// What only a person can do before the feature lands.
    fn people(&self) -> Option<Decision> {
        let (feature, progress) = (self.feature, &self.feature.state.progress);
        let open = open_tasks(feature.folder.layout, &feature.docs.tasks, self.policy.optional_tasks);
        let open = || open.iter().map(|index| &feature.tasks()[*index]);
        let listed: Vec<String> =
            open().filter_map(|task| Some(format!("{} ({})", task.id, feature.set_aside(task)?))).collect();
        if let Some(first) = open().next() {
            let tasks = if listed.is_empty() { first.id.clone() } else { listed.join(", ") };
            return Some(Decision::Wait(Wait::Person, format!("a person has to do and tick {tasks}")));
        }
        let holds: Vec<String> = progress.holds.iter().map(|hold| format!("{} ({})", hold.reason, hold.id)).collect();
        (!holds.is_empty() && !self.policy.wrap_up)
            .then(|| Decision::Wait(Wait::Approval, format!("needs approval: {}", holds.join("; "))))
    }

    fn ending(&self) -> Decision {
        if self.policy.wrap_up {
            return match WRAP_UP.into_iter().find(|step| self.is_due(*step)) {
                Some(step) => required(Work::new(step), "all tasks are done"),
                None => Decision::Wait(Wait::Landing, "it is accepted and written up".to_owned()),
            };
        }
        if intake::stays(self.feature, self.policy) {
            return Decision::Wait(
                Wait::Landing,
                "it is built and reviewed, and stays on its branch until you land it".to_owned(),
            );
        }
        if self.policy.land == Some(Land::None) {
            return Decision::Wait(Wait::Landing, "all tasks are done, and it is not to be landed".to_owned());
        }
        let waiting = self.feature.state.progress.waiting.clone();
        required(Work::new(Step::Land), waiting.unwrap_or_else(|| "all tasks are done".to_owned()))
    }
}
