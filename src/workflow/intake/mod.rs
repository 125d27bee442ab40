//! The part of the decision that takes an idea to an approved plan, and judges what was built from it.
//!
//! `decide` calls each function here at its place in the order of steps. For a feature that was not
//! started with `new`, only `clarification` has anything to say.

mod ask;
pub mod detail;
pub mod papers;
pub mod replies;

pub use ask::{Ask, Reply, check_answer_size};

use super::decide::required;
use super::{Decision, Feature, Policy, Wait};
use crate::store::intake::{Approval, Grade, Intake, Route};
use crate::store::{Step, Work};

pub fn of(feature: &Feature) -> Option<&Intake> {
    feature.state.progress.intake.as_deref()
}

fn has_passed(feature: &Feature, step: Step) -> bool {
    feature.state.progress.finished.contains_key(&step)
}

fn step(step: Step, reason: impl Into<String>) -> Option<Decision> {
    Some(required(Work::new(step), reason))
}

fn wait(feature: &Feature, wait: Wait) -> Option<Decision> {
    Ask::of(feature, wait).map(|ask| Decision::Wait(wait, ask.reason()))
}

/// From the idea to the spec.
pub(super) fn opening(feature: &Feature, policy: &Policy) -> Option<Decision> {
    let intake = of(feature).filter(|_| !has_passed(feature, Step::Specify))?;
    if intake.needs_detail {
        wait(feature, Wait::Detail)
    } else if intake.assessment.is_none() {
        step(Step::Assess, "the idea is not assessed yet")
    } else if !intake.open.is_empty() {
        wait(feature, Wait::Answers)
    } else if intake.settled {
        step(Step::Specify, "nothing that matters is unknown")
    } else if feature.state.progress.answers.len() < policy.max_rounds {
        step(Step::Question, "blocking gaps may remain")
    } else {
        step(Step::Specify, "the rounds of questions are used up, so assumptions fill the gaps")
    }
}

/// The spec's open questions go to the user before the clarify step writes the answers in.
pub(super) fn clarification(feature: &Feature) -> Option<Decision> {
    wait(feature, Wait::Answers)
}

/// The researchers that have not returned, each with its own lane.
pub fn researchers(feature: &Feature) -> Vec<Work> {
    let Some(intake) = of(feature) else { return Vec::new() };
    let open = intake.topics.iter().enumerate().filter(|(_, topic)| !intake.findings.contains_key(*topic));
    open.map(|(index, topic)| Work {
        topic: Some(topic.clone()),
        lane: format!("research-{}", index + 1),
        ..Work::new(Step::Research)
    })
    .collect()
}

/// From the spec to a plan that the user has had every say in.
pub(super) fn planning(feature: &Feature) -> Option<Decision> {
    let intake = of(feature)?;
    let Some(route) = intake.route else { return wait(feature, Wait::Route) };
    if route != Route::Direct && !has_passed(feature, Step::Addendum) {
        return match researchers(feature).into_iter().next() {
            Some(work) => Some(required(work, format!("the route is {route} research"))),
            None if route == Route::Full && intake.ranking.is_empty() => {
                step(Step::Evaluate, "the approaches are researched")
            }
            None if route == Route::Full && intake.approach.is_none() => wait(feature, Wait::Approach),
            None => step(Step::Addendum, "the findings are not written down yet"),
        };
    }
    if !has_passed(feature, Step::Plan) || feature.docs.plan.is_none() {
        return step(Step::Plan, format!("{} is not written yet", feature.folder.layout.plan_file()));
    }
    intake.changes.as_ref().and_then(|_| step(Step::Plan, "you asked for changes to the plan"))
}

fn on_offer(feature: &Feature) -> Approval {
    Approval { spec: feature.docs.spec_fingerprint(), plan: feature.docs.plan_fingerprint() }
}

/// Whether no code may be written, because the spec and the plan are not those that were approved.
pub(super) fn lacks_approval(feature: &Feature) -> bool {
    of(feature).is_some_and(|intake| intake.approved.as_ref() != Some(&on_offer(feature)))
}

pub(super) fn approval(feature: &Feature) -> Option<Decision> {
    wait(feature, Wait::Approval)
}

/// The review against the spec, and the fixes that it calls for.
pub(super) fn verdict(feature: &Feature, policy: &Policy) -> Option<Decision> {
    let (intake, change) = (of(feature)?, feature.change.as_ref()?);
    let is_current = feature.state.progress.reviewed_code.as_ref() == Some(&change.fingerprint);
    let Some(review) = intake.review.as_ref().filter(|_| is_current) else {
        return Some(required(
            Work { for_verdict: true, ..Work::new(Step::Review) },
            "the code is not reviewed against the spec yet",
        ));
    };
    if review.verdict != Grade::Fail || intake.overruled {
        return None;
    }
    if intake.fixes < policy.max_retries {
        let work = Work { finding: Some(review.findings.join("\n")), ..Work::new(Step::Fix) };
        return Some(required(work, "the review's verdict is FAIL"));
    }
    let fixes = if intake.fixes == 1 { "1 fix".to_owned() } else { format!("{} fixes", intake.fixes) };
    Some(Decision::Wait(
        Wait::Unblock,
        format!("the verdict is still FAIL after {fixes}: {}", review.findings.join("; ")),
    ))
}

/// Whether the feature waits because its review still fails after every fix that it was allowed.
pub fn is_escalated(feature: &Feature, policy: &Policy) -> bool {
    feature.state.progress.blocked.is_none() && matches!(verdict(feature, policy), Some(Decision::Wait(..)))
}

/// Whether the feature stays on its branch, because nobody has asked to land it.
pub(super) fn stays(feature: &Feature, policy: &Policy) -> bool {
    of(feature).is_some() && !policy.lands_new && feature.state.progress.pull.is_none()
}
