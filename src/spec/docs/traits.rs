//! What kind of feature a spec describes, which decides the optional steps it gets. Only statements
//! count: not comments, template placeholders, denials, or sections about what is left out.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::outline::{field, opens_with, says_none};
use crate::spec::heading::outline;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Rating {
    Low,
    Medium,
    High,
}

impl Rating {
    pub fn name(self) -> &'static str {
        match self {
            Rating::Low => "low",
            Rating::Medium => "medium",
            Rating::High => "high",
        }
    }

    /// The rating that a line such as `**Complexity**: low (one file)` gives.
    pub(super) fn stated(label: &str, value: &str) -> Option<Self> {
        let is_rating =
            ["complexity", "rating", "estimated complexity"].iter().any(|name| label.eq_ignore_ascii_case(name));
        value.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty()).filter(|_| is_rating)?.parse().ok()
    }
}

impl fmt::Display for Rating {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl FromStr for Rating {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = [Rating::Low, Rating::Medium, Rating::High]
            .into_iter()
            .find(|rating| text.trim().eq_ignore_ascii_case(rating.name()));
        found.ok_or_else(|| format!("'{text}' is not low, medium or high"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Traits {
    pub rating: Rating,
    /// The reason for the rating, as a clause: "it involves payment".
    pub why: String,
    /// The feature itself is P1, or the heading of a P1 story names a checklist topic. Every spec
    /// has some P1 story, so that alone says nothing.
    pub priority_one: bool,
    /// "security", "an API" or "UX".
    pub checklist_topic: Option<&'static str>,
    pub security: bool,
    /// Why research is needed, apart from the rating.
    pub unknowns: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Topic {
    Authentication,
    Payment,
    Learning,
    Pipeline,
    Service,
    Security,
    Api,
    Ux,
}

const DEMANDING: [(Topic, &str); 5] = [
    (Topic::Authentication, "authentication"),
    (Topic::Payment, "payment"),
    (Topic::Learning, "machine learning"),
    (Topic::Pipeline, "a data pipeline"),
    (Topic::Service, "an external service"),
];
const CHECKLISTS: [(Topic, &str); 4] =
    [(Topic::Authentication, "security"), (Topic::Security, "security"), (Topic::Api, "an API"), (Topic::Ux, "UX")];
const ASIDES: [&str; 7] = [
    "out of scope",
    "non-goals",
    "assumptions",
    "future",
    "constitution check",
    "complexity tracking",
    "review & acceptance",
];

/// Beyond these a feature is taken to pass 100 and 500 lines.
const MAX_LOW_TASKS: usize = 8;
const MAX_MEDIUM_TASKS: usize = 25;

fn topic(previous: &[u8], word: &[u8]) -> Option<Topic> {
    Some(match word {
        b"authentication" | b"authenticate" | b"authenticates" | b"oauth" | b"oauth2" | b"sso" | b"jwt" | b"login" => {
            Topic::Authentication
        }
        b"payment" | b"payments" | b"billing" | b"stripe" | b"paypal" => Topic::Payment,
        b"ml" | b"llm" | b"embeddings" | b"neural" | b"pytorch" | b"tensorflow" => Topic::Learning,
        b"learning" if previous == b"machine" => Topic::Learning,
        b"etl" => Topic::Pipeline,
        b"pipeline" | b"pipelines" if matches!(previous, b"data" | b"ingestion") => Topic::Pipeline,
        b"service" | b"services" | b"api" | b"apis" if matches!(previous, b"external" | b"party" | b"cloud") => {
            Topic::Service
        }
        b"webhook" | b"webhooks" | b"twilio" | b"sendgrid" | b"aws" | b"openai" | b"smtp" => Topic::Service,
        b"security" | b"encryption" | b"encrypted" | b"encrypt" | b"authorization" | b"password" | b"passwords"
        | b"credentials" | b"csrf" | b"xss" => Topic::Security,
        b"api" | b"endpoint" | b"endpoints" | b"graphql" | b"grpc" => Topic::Api,
        b"ux" | b"ui" | b"accessibility" | b"usability" | b"dashboard" => Topic::Ux,
        b"interface" | b"experience" if previous == b"user" => Topic::Ux,
        _ => return None,
    })
}

/// The topics that a lower-case line affirms, as a set of bits.
fn topics(line: &str) -> u8 {
    const DENIED_AFTER: [&str; 7] =
        ["not needed", "not required", "out of scope", "not applicable", ": n/a", ": none", "unchanged"];
    let (mut found, mut denied, mut previous) = (0, false, &[][..]);
    for piece in line.as_bytes().split_inclusive(|byte| !byte.is_ascii_alphanumeric()) {
        let word = if piece[piece.len() - 1].is_ascii_alphanumeric() { piece } else { &piece[..piece.len() - 1] };
        denied |= matches!(word, b"no" | b"not" | b"without" | b"never" | b"nor" | b"none" | b"nothing");
        if !denied && let Some(topic) = topic(previous, word) {
            found |= 1 << topic as u8;
        }
        denied &= !matches!(piece.last(), Some(b'.' | b';'));
        previous = word;
    }
    if found != 0 && DENIED_AFTER.iter().any(|denial| line.contains(denial)) { 0 } else { found }
}

/// Whether a value sets a speed or a load, such as "200 ms" or "1000 req/s".
fn states_performance(value: &str) -> bool {
    const UNITS: [&str; 10] = ["ms", "milliseconds", "fps", "rps", "qps", "req", "requests", "concurrent", "sec", "µs"];
    let words: Vec<&str> = value.split(|c: char| !c.is_alphanumeric()).collect();
    let is_unit =
        |word: &&str| UNITS.contains(&word.trim_start_matches(char::is_numeric)) || matches!(*word, "p95" | "p99");
    !says_none(value) && value.contains(char::is_numeric) && (words.iter().any(is_unit) || value.contains("per second"))
}

fn names_libraries(value: &str) -> bool {
    const AT_HAND: [&str; 9] = [
        "standard library",
        "stdlib",
        "std only",
        "built-in",
        "builtin",
        "existing",
        "no new",
        "no external",
        "no third",
    ];
    !says_none(value) && !AT_HAND.iter().any(|phrase| value.contains(phrase))
}

#[derive(Default)]
struct Evidence {
    /// For each topic, how much it is talked about; a title or summary weighs more than a passing line.
    weights: [usize; 8],
    stated: Option<Rating>,
    priority_one: bool,
    performance: bool,
    libraries: bool,
    unknowns: bool,
}

impl Evidence {
    fn read(&mut self, text: &str, is_plan: bool) {
        let text = text.to_ascii_lowercase();
        let (mut aside, mut section, mut open_label) = (None, "", "");
        for (line, title) in outline(&text).map(|(line, title)| (line.text, title)).filter(|(line, _)| !line.is_empty())
        {
            if let Some((level, name)) = title {
                let starts_aside = level > 1 && ASIDES.iter().any(|aside| opens_with(name, aside));
                aside = aside.filter(|outer| level > *outer).or(starts_aside.then_some(level));
                section = name;
            }
            if aside.is_some() || line.contains("[e.g.") || line.contains(", e.g., ") && line.contains('[') {
                continue;
            }
            let (mut label, mut value) = field(line).unwrap_or(("", line));
            if line.starts_with("**") || title.is_some() {
                open_label = if value.is_empty() { label } else { "" };
            } else if !open_label.is_empty() {
                (label, value) = (open_label, line);
            }
            self.stated = self.stated.or_else(|| Rating::stated(label, value).filter(|_| !is_plan));
            self.libraries |= label == "primary dependencies" && names_libraries(value);
            self.unknowns |= is_plan
                && section.starts_with("technical context")
                && value.contains("needs clarification")
                && !says_none(value);
            let sets_goal = label.starts_with("performance") || section.starts_with("performance");
            self.performance |= (sets_goal
                || label.starts_with("nfr")
                || label.starts_with("fr-")
                || label.starts_with("sc-") && !is_plan)
                && states_performance(value);
            let is_summary = title.is_some_and(|(level, _)| level == 1) || label == "input" || section == "summary";
            if is_plan && !is_summary && label != "primary dependencies" || !label.is_empty() && says_none(value) {
                continue;
            }
            let found = topics(line);
            for (bit, weight) in self.weights.iter_mut().enumerate() {
                *weight += usize::from(found >> bit & 1) * if is_summary { 2 } else { 1 };
            }
            let names_checklist = CHECKLISTS.iter().any(|(topic, _)| found >> *topic as u8 & 1 == 1);
            self.priority_one |= label == "priority"
                && value.trim_start_matches(['*', '`']).starts_with("p1")
                && !section.contains("story")
                || title.is_some() && (is_summary || names_checklist) && line.contains("p1)");
        }
    }
}

impl Traits {
    /// `files_named` is how many different files the tasks name. `plan` is empty before there is one.
    pub fn of(spec: &str, plan: &str, task_count: usize, files_named: usize) -> Traits {
        let mut evidence = Evidence::default();
        evidence.read(spec, false);
        evidence.read(plan, true);
        // One line is much of a short spec and little of a long one.
        let enough = if spec.len() < 2000 { 1 } else { 2 };
        let first = |topics: &[(Topic, &'static str)]| {
            topics.iter().find(|(topic, _)| evidence.weights[*topic as usize] >= enough).map(|(_, name)| *name)
        };
        let (rating, why) = match (evidence.stated, first(&DEMANDING)) {
            (Some(rating), _) => (rating, "the spec says so".to_owned()),
            (_, Some(topic)) => (Rating::High, format!("it involves {topic}")),
            _ if evidence.performance => (Rating::High, "it states a performance need".to_owned()),
            _ if files_named > 5 => (Rating::High, format!("its tasks name {files_named} files")),
            _ if task_count > MAX_MEDIUM_TASKS => (Rating::High, format!("it has {task_count} tasks")),
            _ if files_named > 1 => (Rating::Medium, format!("its tasks name {files_named} files")),
            _ if task_count > MAX_LOW_TASKS => (Rating::Medium, format!("it has {task_count} tasks")),
            _ if evidence.libraries => (Rating::Medium, "it uses outside libraries".to_owned()),
            _ => (Rating::Low, "it is small and needs nothing external".to_owned()),
        };
        let unknowns = [
            (evidence.unknowns, "the plan has technical unknowns"),
            (evidence.libraries, "the plan names outside libraries"),
            (evidence.weights[Topic::Service as usize] >= enough, "it uses an external service"),
        ];
        let checklist_topic = first(&CHECKLISTS);
        Traits {
            rating,
            why,
            priority_one: evidence.priority_one,
            checklist_topic,
            security: checklist_topic == Some("security"),
            unknowns: unknowns.iter().find(|(holds, _)| *holds).map(|(_, why)| (*why).to_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn boilerplate_leaves_a_tiny_feature_low() {
        let spec = "# Greet\n### User Story 1 - Greet (Priority: P1)\n<!-- payment -->\nNo authentication needed.\n\
            Login is not required.\n## Out of Scope\n- OAuth";
        let plan =
            "**Primary Dependencies**: None\n**Performance Goals**: N/A\n**Storage**: [e.g., x or NEEDS CLARIFICATION]";
        let traits = Traits::of(spec, plan, 3, 1);
        assert_eq!(
            (traits.rating, traits.priority_one, traits.security, traits.unknowns),
            (Rating::Low, false, false, None)
        );
    }

    #[test]
    fn rates_by_size_subject_and_override() {
        for (spec, plan, files, expected) in [
            ("# A", "", 2, Rating::Medium),
            ("# A", "", 6, Rating::High),
            ("# A\nTake payments by card.", "", 1, Rating::High),
            ("# A", "**Performance Goals**:\n- under 200ms", 1, Rating::High),
            ("# OAuth\r\n**Complexity:** Low\r\n", "", 9, Rating::Low),
        ] {
            assert_eq!(Traits::of(spec, plan, 3, files).rating, expected, "{spec} {plan}");
        }
        let traits = Traits::of("# Orders API\n**Priority**: P1", "**Primary Dependencies**: FastAPI", 3, 1);
        assert!(traits.priority_one && traits.checklist_topic == Some("an API") && traits.unknowns.is_some());
    }
}
