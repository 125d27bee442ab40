//! What a feature started with `new` has been through, and what the user has answered.
//!
//! Replies and answers are data in events, not files, so any clone that has the events can go on.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::named::named;
use super::{GateResult, Id, Progress, Step};
use crate::wording::count;

named!(Classification { Prescriptive "prescriptive", Directional "directional", OpenEnded "open-ended", });
named!(GapKind { Technical "technical", Criteria "criteria", Context "context", Scope "scope", });
named!(Route { Direct "direct", Light "light", Full "full", });
named!(Grade { Pass "PASS", Warn "WARN", Fail "FAIL", });

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Gap {
    pub kind: GapKind,
    pub text: String,
    pub blocking: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Assessment {
    pub classification: Classification,
    pub gaps: Vec<Gap>,
    pub topics: Vec<String>,
    /// Different ways to build it, for full research to compare.
    pub approaches: Vec<String>,
}

/// The answers that are suggested for a question.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Offer {
    pub choices: Vec<String>,
    pub recommended: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Question {
    pub text: String,
    #[serde(flatten)]
    pub offer: Offer,
}

/// One round of questions, with an answer for each or one for them all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Round {
    pub round: usize,
    pub questions: Vec<String>,
    /// What the questions are known by, since their text may be redacted.
    pub gists: Vec<String>,
    pub answers: Vec<String>,
    /// The recommendations were taken, as `--yes` asked.
    pub auto: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ranked {
    pub approach: String,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    pub verdict: Grade,
    pub findings: Vec<String>,
}

/// The fingerprints of the texts that were approved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    pub spec: String,
    pub plan: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Completion {
    pub title: String,
    /// What was built, in the words of the steps that built it.
    pub summary: Vec<String>,
    pub branch: String,
    /// The commit that the branch set out from.
    pub fork: Id,
    pub tasks: usize,
    pub verified: bool,
    pub gates: Vec<GateResult>,
    pub verdict: Option<Grade>,
    pub warnings: Vec<String>,
    pub files: Vec<String>,
    /// Each as its short id and its subject, oldest first.
    pub commits: Vec<String>,
}

/// The events of `new`. `auto` says that nobody was asked, because of `--yes`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Stage {
    Idea {
        words: usize,
        needs_detail: bool,
    },
    Detailed {
        detail: String,
        auto: bool,
    },
    Intake {
        #[serde(flatten)]
        assessment: Assessment,
        gap_count: usize,
        blocking: usize,
    },
    Asked {
        questions: Vec<Question>,
    },
    Interrogation(Round),
    /// `assumed` says that the rounds ran out with gaps left.
    SpecRefined {
        rounds: usize,
        answers: usize,
        assumed: bool,
    },
    Routing {
        classification: Classification,
        route: Route,
        recommended: Route,
        auto: bool,
    },
    ResearchRouted {
        route: Route,
        topics: Vec<String>,
        researchers: usize,
    },
    Research {
        topic: String,
        findings: String,
    },
    Evaluation {
        ranking: Vec<Ranked>,
    },
    ApproachChosen {
        approach: String,
        custom: bool,
        auto: bool,
    },
    Plan {
        revision: u32,
        lines: usize,
    },
    ChangesRequested {
        changes: String,
    },
    PlanApproved {
        #[serde(flatten)]
        approval: Approval,
        auto: bool,
    },
    Implement {
        tasks: Vec<String>,
        files: usize,
        commit: Id,
        verified: bool,
    },
    Verify(Review),
    /// `fixes` is the step whose result was at fault.
    Autofix {
        fixes: Step,
        attempt: u32,
        passed: bool,
    },
    ReviewOverruled,
    Complete(Completion),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Intake {
    pub needs_detail: bool,
    pub detail: String,
    pub assessment: Option<Assessment>,
    /// The questions that wait for answers.
    pub open: Vec<Question>,
    /// No blocking gap remains.
    pub settled: bool,
    pub route: Option<Route>,
    pub topics: Vec<String>,
    /// By topic, until they are written to `research.md`.
    pub findings: BTreeMap<String, String>,
    pub ranking: Vec<Ranked>,
    pub approach: Option<String>,
    pub plans: u32,
    /// The changes to the plan that the user has asked for and not got yet.
    pub changes: Option<String>,
    pub approved: Option<Approval>,
    pub review: Option<Review>,
    pub overruled: bool,
    /// The fixes for failed reviews, since one last passed or the feature was unblocked.
    pub fixes: u32,
    pub complete: Option<Completion>,
}

impl Progress {
    pub(super) fn reach(&mut self, stage: &Stage) {
        match stage {
            Stage::Idea { .. } => self.intake = Some(Box::default()),
            Stage::Interrogation(round) => self.answers.push(round.clone()),
            Stage::PlanApproved { approval, .. } => {
                let earlier = self.intake.as_ref().and_then(|intake| intake.approved.as_ref());
                self.tasks_stale |= earlier.is_some_and(|earlier| earlier.plan != approval.plan);
            }
            _ => {}
        }
        self.intake.iter_mut().for_each(|intake| intake.reach(stage));
    }
}

impl Intake {
    fn reach(&mut self, stage: &Stage) {
        match stage.clone() {
            Stage::Idea { needs_detail, .. } => self.needs_detail = needs_detail,
            Stage::Detailed { detail, .. } => (self.needs_detail, self.detail) = (false, detail),
            Stage::Intake { assessment, blocking, .. } => {
                (self.assessment, self.settled) = (Some(assessment), blocking == 0)
            }
            Stage::Asked { questions } => (self.settled, self.open) = (questions.is_empty(), questions),
            Stage::Interrogation(_) => self.open.clear(),
            Stage::SpecRefined { .. } => {}
            Stage::Routing { route, .. } => self.route = Some(route),
            Stage::ResearchRouted { topics, .. } => self.topics = topics,
            Stage::Research { topic, findings } => drop(self.findings.insert(topic, findings)),
            Stage::Evaluation { ranking } => self.ranking = ranking,
            Stage::ApproachChosen { approach, .. } => self.approach = Some(approach),
            Stage::Plan { revision, .. } => (self.plans, self.changes) = (revision, None),
            Stage::ChangesRequested { changes } => self.changes = Some(changes),
            Stage::PlanApproved { approval, .. } => self.approved = Some(approval),
            Stage::Implement { .. } => self.complete = None,
            Stage::Verify(review) => {
                self.fixes = if review.verdict == Grade::Fail { self.fixes } else { 0 };
                (self.review, self.overruled, self.complete) = (Some(review), false, None);
            }
            Stage::Autofix { fixes: Step::Review, passed: true, .. } => {
                (self.review, self.fixes) = (None, self.fixes.saturating_add(1));
            }
            Stage::Autofix { .. } => {}
            Stage::ReviewOverruled => self.overruled = true,
            Stage::Complete(completion) => self.complete = Some(completion),
        }
    }
}

impl Stage {
    /// One line for people.
    pub fn summary(&self) -> String {
        let by = |auto: &bool| if *auto { " (--yes)" } else { "" };
        match self {
            Stage::Idea { words, .. } => format!("described in {}", count(*words, "word")),
            Stage::Detailed { auto: true, .. } => "went on without more detail (--yes)".to_owned(),
            Stage::Detailed { .. } => "more detail was given".to_owned(),
            Stage::Intake { assessment, gap_count, blocking } => {
                format!(
                    "assessed as {}, with {} ({blocking} blocking)",
                    assessment.classification,
                    count(*gap_count, "gap")
                )
            }
            Stage::Asked { questions } if questions.is_empty() => "no question remains".to_owned(),
            Stage::Asked { questions } => format!("{} for you", count(questions.len(), "question")),
            Stage::Interrogation(Round { round, questions, auto, .. }) => {
                format!("round {round}: {} answered{}", count(questions.len(), "question"), by(auto))
            }
            Stage::SpecRefined { answers, .. } => format!("spec written, with {}", count(*answers, "answer")),
            Stage::Routing { route, auto, .. } => format!("route: {route}{}", by(auto)),
            Stage::ResearchRouted { route, topics, .. } => format!("{route} research on {}", topics.join("; ")),
            Stage::Research { topic, .. } => format!("researched {topic}"),
            Stage::Evaluation { ranking } => format!("ranked {}", count(ranking.len(), "candidate")),
            Stage::ApproachChosen { approach, auto, .. } => format!("approach: {approach}{}", by(auto)),
            Stage::Plan { revision, .. } => format!("plan {revision} written"),
            Stage::ChangesRequested { .. } => "changes to the plan were asked for".to_owned(),
            Stage::PlanApproved { auto, .. } => format!("plan approved{}", by(auto)),
            Stage::Implement { tasks, files, .. } => {
                format!("built {}, in {}", count(tasks.len(), "task"), count(*files, "file"))
            }
            Stage::Verify(Review { verdict, findings }) => {
                format!("verdict {verdict}, with {}", count(findings.len(), "finding"))
            }
            Stage::Autofix { fixes, passed, .. } => {
                format!("fix after {fixes} {}", if *passed { "passed" } else { "did not pass" })
            }
            Stage::ReviewOverruled => "accepted in spite of the review".to_owned(),
            Stage::Complete(done) => format!("complete, {}", if done.verified { "verified" } else { "unverified" }),
        }
    }
}
