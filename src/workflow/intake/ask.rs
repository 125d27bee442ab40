//! What waits for the user, and what each reply to it means. A terminal, `answer`, `approve` and
//! `--yes` all come through here, so they cannot differ.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::replies::{MAX_QUESTIONS, gist, unasked};
use super::{has_passed, lacks_approval, of, on_offer};
use crate::fail;
use crate::limits;
use crate::spec::docs::markers;
use crate::spec::text::fingerprint;
use crate::store::Step;
use crate::store::intake::{Assessment, Classification, Offer, Question, Round, Route, Stage};
use crate::workflow::{Feature, Wait};

const CUSTOM: &str = "custom";
const LEFT_OPEN: &str = "No preference. Take the most conventional answer, and state it as an assumption.";
const USUAL_TOPIC: &str = "How this is best built in this codebase";
const USUAL_APPROACHES: [&str; 3] =
    ["An existing library or service", "Extending what the codebase has", "A new, purpose-built design"];

/// One decision that waits for the user.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Ask {
    #[serde(skip)]
    pub wait: Wait,
    /// Changes with what is asked, so that a reply to one decision never settles another.
    pub decision: String,
    pub questions: Vec<String>,
    /// For each question, in the same order.
    pub offers: Vec<Offer>,
    /// What to read before answering: the plan, or the reasons for a ranking.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub background: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Reply {
    /// Whatever is recommended, as `--yes` asks.
    Recommended,
    Approve,
    /// One text for all the questions.
    Text(String),
    /// A text for each question. An empty one takes the recommendation.
    Each(Vec<String>),
}

fn offered(text: impl Into<String>, choices: Vec<String>, recommended: Option<String>) -> Vec<Question> {
    vec![Question { text: text.into(), offer: Offer { choices, recommended } }]
}

fn recommended_route(classification: Classification) -> Route {
    match classification {
        Classification::Prescriptive => Route::Direct,
        Classification::Directional => Route::Light,
        Classification::OpenEnded => Route::Full,
    }
}

/// The events that set the feature on `route`.
pub(super) fn routed(assessment: &Assessment, route: Route, auto: bool) -> Vec<Stage> {
    let classification = assessment.classification;
    let mut stages =
        vec![Stage::Routing { classification, route, recommended: recommended_route(classification), auto }];
    let topics = match route {
        Route::Direct => return stages,
        Route::Full if !assessment.approaches.is_empty() => assessment.approaches.clone(),
        _ if !assessment.topics.is_empty() => assessment.topics.clone(),
        Route::Light => vec![USUAL_TOPIC.to_owned()],
        Route::Full => USUAL_APPROACHES.map(str::to_owned).into(),
    };
    stages.push(Stage::ResearchRouted { route, researchers: topics.len(), topics });
    stages
}

fn open_questions(feature: &Feature) -> Vec<Question> {
    if let Some(intake) = of(feature).filter(|_| !has_passed(feature, Step::Specify)) {
        return intake.open.clone();
    }
    let marked = markers::open_questions(feature.docs.spec.as_deref().unwrap_or_default());
    let marked = marked.into_iter().map(|text| Question { text, offer: Offer::default() });
    unasked(feature, marked).take(MAX_QUESTIONS).collect()
}

impl Ask {
    /// What the user is asked when the decision is to `wait`, unless that wait is not a question.
    pub fn of(feature: &Feature, wait: Wait) -> Option<Ask> {
        let mut background = None;
        let questions = match wait {
            Wait::Detail => offered(
                "That is too little to build from. What should it do, for whom, and how will you know that it works?",
                Vec::new(),
                None,
            ),
            Wait::Answers => open_questions(feature),
            Wait::Route => {
                let classification = of(feature)?.assessment.as_ref()?.classification;
                background = Some(
                    "direct: plan at once\nlight:  look into each open topic first\nfull:   compare approaches, and pick one".to_owned(),
                );
                offered(
                    format!("The idea is {classification}. How much research should come before the plan?"),
                    Route::WORDS.iter().map(|word| (*word).to_owned()).collect(),
                    Some(recommended_route(classification).to_string()),
                )
            }
            Wait::Approach => {
                let ranking = &of(feature)?.ranking;
                background = Some(super::papers::ranking(ranking));
                let names = ranking.iter().map(|ranked| ranked.approach.clone());
                offered(
                    "Which approach should be built?",
                    names.clone().chain([CUSTOM.to_owned()]).collect(),
                    names.take(1).next(),
                )
            }
            Wait::Approval if lacks_approval(feature) => {
                background = feature.docs.plan.clone();
                let text = match of(feature)?.approved {
                    Some(_) => "The plan or the spec changed after you approved it. Build it as it is now?",
                    None => "Build this plan?",
                };
                offered(text, Vec::new(), Some("approve".to_owned()))
            }
            _ => Vec::new(),
        };
        if questions.is_empty() {
            return None;
        }
        let subject = (wait == Wait::Approval).then(|| on_offer(feature));
        let decision = fingerprint(&format!("{} {questions:?} {subject:?}", feature.id())).chars().take(8).collect();
        let (questions, offers): (Vec<_>, _) =
            questions.into_iter().map(|question| (question.text, question.offer)).unzip();
        Some(Ask { wait, decision, questions, offers, background })
    }

    pub fn headline(&self) -> String {
        let wanted = match self.wait {
            Wait::Detail => "more detail",
            Wait::Route => "your choice of route",
            Wait::Approach => "your choice of approach",
            Wait::Approval => "your approval of the plan",
            _ => "your answers",
        };
        format!("waiting for {wanted} (decision {})", self.decision)
    }

    /// The headline with the questions, for where one line is all that is shown.
    pub fn reason(&self) -> String {
        format!("{}: {}", self.headline(), self.questions.join(" "))
    }

    /// The choice that `text` names or numbers.
    fn chosen(&self, text: &str) -> Option<&String> {
        let choices = &self.offers.first()?.choices;
        let numbered = || choices.get(text.parse::<usize>().ok()?.checked_sub(1)?);
        choices.iter().find(|choice| choice.to_lowercase() == text.to_lowercase()).or_else(numbered)
    }

    /// The events that record `reply`. `redact` is applied to all that the user wrote.
    pub fn settle(&self, feature: &Feature, reply: Reply, redact: &dyn Fn(&str) -> String) -> Result<Vec<Stage>> {
        let auto = matches!(reply, Reply::Recommended);
        let given = match reply {
            Reply::Recommended | Reply::Approve => vec![String::new(); self.questions.len()],
            Reply::Text(text) if text.trim().is_empty() => {
                fail!(BadAnswer, "the answer is empty", "Give it as text, or in a file with --file.")
            }
            Reply::Text(text) => vec![text],
            Reply::Each(texts) => texts,
        };
        check_answer_size(given.iter().map(String::len).sum())?;
        let or_recommended = |(text, offer): (&String, &Offer)| match text.trim() {
            "" => offer.recommended.clone().unwrap_or_default(),
            text => redact(&text.replace("\r\n", "\n")),
        };
        let answers: Vec<String> = given.iter().zip(&self.offers).map(or_recommended).collect();
        let text = answers.first().cloned().unwrap_or_default();
        let stage = match self.wait {
            Wait::Detail => Stage::Detailed { detail: text, auto },
            Wait::Route => {
                let route = self.chosen(&text).and_then(|word| Route::named(word));
                return match route.zip(of(feature).and_then(|intake| intake.assessment.as_ref())) {
                    Some((route, assessment)) => Ok(routed(assessment, route, auto)),
                    None => fail!(BadAnswer, format!("`{text}` is not a route"), "Answer direct, light or full."),
                };
            }
            Wait::Approach => self.approach(&text, auto)?,
            Wait::Approval if is_consent(&text) => Stage::PlanApproved { approval: on_offer(feature), auto },
            Wait::Approval => Stage::ChangesRequested { changes: text },
            _ => Stage::Interrogation(Round {
                round: feature.state.progress.answers.len() + 1,
                questions: self.questions.iter().map(|question| redact(question)).collect(),
                gists: self.questions.iter().map(|question| gist(question)).collect(),
                answers: answers.into_iter().map(|text| self.spelt_out(text)).collect(),
                auto,
            }),
        };
        Ok(vec![stage])
    }

    fn spelt_out(&self, answer: String) -> String {
        match self.chosen(&answer).filter(|_| self.questions.len() == 1) {
            Some(choice) => choice.clone(),
            None if answer.is_empty() => LEFT_OPEN.to_owned(),
            None => answer,
        }
    }

    fn approach(&self, text: &str, auto: bool) -> Result<Stage> {
        let custom =
            |wishes: &str| Stage::ApproachChosen { approach: format!("A custom build{wishes}"), custom: true, auto };
        let (first, rest) = text.split_once([':', ' ', '\n']).unwrap_or((text, ""));
        Ok(match self.chosen(text) {
            Some(choice) if choice == CUSTOM => custom(""),
            Some(choice) => Stage::ApproachChosen { approach: choice.clone(), custom: false, auto },
            None if first.eq_ignore_ascii_case(CUSTOM) => custom(&format!(": {}", rest.trim())),
            None => fail!(
                BadAnswer,
                format!("`{text}` is none of the approaches: {}", self.offers[0].choices.join("; ")),
                "Give its name or its number, or `custom: how to build it`."
            ),
        })
    }
}

/// Only the word by itself: "yes, but use Redis" asks for a change.
fn is_consent(text: &str) -> bool {
    let word = text.trim_end_matches(['.', '!']).to_lowercase();
    ["approve", "approved", "yes", "y", "ok", "lgtm"].contains(&word.as_str())
}

pub fn check_answer_size(bytes: usize) -> Result<()> {
    if bytes > limits::ANSWER_BYTES {
        let message = format!("the answer is longer than {} KiB", limits::ANSWER_BYTES >> 10);
        fail!(BadAnswer, message, "Commit long material as a file, and name that file in the answer.");
    }
    Ok(())
}
