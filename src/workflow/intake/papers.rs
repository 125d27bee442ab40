//! What was asked, answered and found, as text for prompts and for the feature's files.

use std::fmt::Write;

use super::{has_passed, of};
use crate::spec::text::{Region, lines};
use crate::store::intake::{Intake, Ranked, Round};
use crate::store::{Step, Work};
use crate::workflow::Feature;

const RESEARCHER: &str = include_str!("../prompts/researcher.md");
const VERDICT: &str = include_str!("../prompts/verdict.md");
const REVIEW_FIX: &str = include_str!("../prompts/review-fix.md");
const SPECIFY: &str = include_str!("../prompts/specify-idea.md");
const PLAN: &str = include_str!("../prompts/plan-approval.md");

/// The instructions that take the place of the step's usual ones.
pub fn own_instructions(work: &Work) -> Option<&'static str> {
    match work.step {
        Step::Research if work.topic.is_some() => Some(RESEARCHER),
        Step::Review if work.for_verdict => Some(VERDICT),
        Step::Fix if work.finding.is_some() && work.fixes.is_none() => Some(REVIEW_FIX),
        _ => None,
    }
}

/// The instructions that follow the step's usual ones.
pub fn further_instructions(feature: &Feature, step: Step) -> Option<&'static str> {
    of(feature).and(match step {
        Step::Specify => Some(SPECIFY),
        Step::Plan => Some(PLAN),
        _ => None,
    })
}

/// The idea as it was described, with the detail that was asked for.
pub fn description(feature: &Feature) -> String {
    let detail = of(feature).map_or("", |intake| &intake.detail);
    format!("{}\n\n{detail}", feature.description().unwrap_or_default()).trim().to_owned()
}

fn answers(rounds: &[Round]) -> String {
    let mut text = String::new();
    for round in rounds {
        let is_paired = round.answers.len() == round.questions.len();
        for (index, question) in round.questions.iter().enumerate() {
            let _ = writeln!(text, "Q{}: {question}", index + 1);
            if is_paired {
                let _ = writeln!(text, "A: {}", round.answers[index]);
            }
        }
        if !is_paired {
            let _ = writeln!(text, "A, to all of these: {}", round.answers.join("\n"));
        }
        text.push('\n');
    }
    text
}

pub(super) fn ranking(ranking: &[Ranked]) -> String {
    let line = |(index, ranked): (usize, &Ranked)| match ranked.reason.as_str() {
        "" => format!("{}. {}\n", index + 1, ranked.approach),
        reason => format!("{}. {}: {reason}\n", index + 1, ranked.approach),
    };
    ranking.iter().enumerate().map(line).collect()
}

/// Each topic under a heading, with its findings' own headings beneath that.
fn findings(intake: &Intake) -> String {
    let mut text = String::new();
    for (topic, found) in intake.topics.iter().filter_map(|topic| Some((topic, intake.findings.get(topic)?))) {
        let _ = write!(text, "\n## {topic}\n\n");
        for line in lines(found) {
            let is_heading = line.region == Region::Prose && line.text.starts_with('#');
            let _ = writeln!(text, "{}{}", if is_heading { "##" } else { "" }, line.text);
        }
    }
    text
}

/// The labelled texts that the agent needs for `work`. Empty ones are left out of the prompt.
pub fn material(feature: &Feature, work: &Work) -> Vec<(&'static str, String)> {
    let mut material = Vec::new();
    let is_before_spec = matches!(work.step, Step::Assess | Step::Question | Step::Specify);
    material.extend(is_before_spec.then(|| ("Description", description(feature))));
    material.extend(
        (is_before_spec || work.step == Step::Clarify).then(|| ("Answers", answers(&feature.state.progress.answers))),
    );
    material.extend(work.topic.clone().map(|topic| ("Topic", topic)));
    let keys = [""].into_iter().chain(work.tasks.iter().map(|task| task.key.as_str()));
    let answered = keys.filter_map(|key| feature.state.progress.block_answers.get(key));
    material.push(("What blocked this work, and the user's answers", answered.map(String::as_str).collect()));
    let Some(intake) = of(feature) else { return material };
    let gaps = intake.assessment.iter().flat_map(|assessment| &assessment.gaps);
    let gaps =
        gaps.map(|gap| format!("- {} ({}{})\n", gap.text, gap.kind, if gap.blocking { ", blocking" } else { "" }));
    match work.step {
        Step::Question | Step::Specify => material.push(("Gaps in the description", gaps.collect())),
        Step::Evaluate => material.push(("Findings", findings(intake))),
        Step::Plan => {
            material.extend(intake.changes.clone().map(|changes| ("Changes that the user asks for", changes)))
        }
        _ => {}
    }
    material
}

/// What the user should know about a feature that is built.
pub fn warnings(feature: &Feature) -> Vec<String> {
    let Some(intake) = of(feature) else { return Vec::new() };
    let assumed = (!intake.settled && has_passed(feature, Step::Specify)).then(|| ASSUMED.to_owned());
    let found =
        intake.review.iter().flat_map(|review| &review.findings).map(|finding| format!("the review found: {finding}"));
    assumed.into_iter().chain(found).collect()
}

pub const ASSUMED: &str =
    "the rounds of questions (speckit.maxRounds) ran out, so the spec rests on the assumptions that it states";

fn decision(intake: &Intake) -> String {
    let chosen = |approach| {
        format!("Chosen approach: {approach}\n\nThe candidates, best first:\n\n{}", ranking(&intake.ranking))
    };
    intake.approach.as_ref().map(chosen).unwrap_or_default()
}

/// The content of `research.md`.
pub fn research(intake: &Intake) -> String {
    let decision =
        intake.approach.as_ref().map(|_| format!("\n## Decision\n\n{}", decision(intake))).unwrap_or_default();
    format!("# Research\n{decision}{}", findings(intake))
}

/// The section that is added to the spec: the first paragraph on each topic, and the decision.
pub fn addendum(intake: &Intake) -> String {
    let mut text = "## Research Addendum\n\nThe whole findings are in [research.md](research.md).\n\n".to_owned();
    for (topic, found) in intake.topics.iter().filter_map(|topic| Some((topic, intake.findings.get(topic)?))) {
        let prose = lines(found)
            .filter(|line| line.region == Region::Prose && !line.text.starts_with('#'))
            .map(|line| line.text.trim());
        let opening: Vec<&str> = prose.skip_while(|line| line.is_empty()).take_while(|line| !line.is_empty()).collect();
        let _ = writeln!(text, "- **{topic}**: {}", opening.join(" "));
    }
    // A researcher's doubt must not turn into a question in the spec.
    format!("{text}\n{}", decision(intake)).trim_end().replace("[NEEDS CLARIFICATION", "[Open") + "\n"
}
