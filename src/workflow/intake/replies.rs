//! From an agent's reply to the events that record it. All text is redacted and bounded here, since
//! events may be synced.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::ask::routed;
use super::of;
use crate::spec::docs::reply;
use crate::spec::text::fingerprint;
use crate::store::intake::{
    Assessment, Classification, Gap, GapKind, Grade, Offer, Question, Ranked, Review, Route, Stage,
};
use crate::store::{Passed, Step, Work};
use crate::workflow::{Docs, Feature};

pub(super) const MAX_QUESTIONS: usize = 7;
const MAX_TOPICS: usize = 8;
const MAX_ITEMS: usize = 30;
const MAX_NAME_BYTES: usize = 200;
const MAX_SENTENCE_BYTES: usize = 2000;
const MAX_FINDINGS_BYTES: usize = 32 << 10;

/// The same for two questions that differ only in case, spacing and punctuation.
pub(super) fn gist(question: &str) -> String {
    fingerprint(&question.to_lowercase().replace(|c: char| !c.is_alphanumeric(), ""))
}

/// The questions that have not been asked before, each once.
pub(super) fn unasked(feature: &Feature, questions: impl Iterator<Item = Question>) -> impl Iterator<Item = Question> {
    let asked = feature.state.progress.answers.iter().flat_map(|round| &round.gists);
    let mut known: HashSet<String> = asked.cloned().collect();
    questions.filter(move |question| known.insert(gist(&question.text)))
}

/// The first of `keys` that `item` has, as models vary the names that they are given.
fn field<'a>(item: &'a Value, keys: &[&str]) -> &'a Value {
    keys.iter().find_map(|key| item.get(key)).unwrap_or(&Value::Null)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten().take(MAX_ITEMS)
}

struct Reader<'a> {
    redact: &'a dyn Fn(&str) -> String,
    data: Map<String, Value>,
}

impl Reader<'_> {
    fn bounded(&self, text: &str, limit: usize) -> String {
        let mut text = (self.redact)(text.trim()).replace(|c: char| c.is_control() && c != '\n' && c != '\t', "");
        if text.len() > limit {
            text.truncate(text.floor_char_boundary(limit));
            text.push('…');
        }
        text
    }

    /// The text of an item that is a string, or an object with one of `keys`, on one line.
    fn line(&self, item: &Value, keys: &[&str], limit: usize) -> Option<String> {
        let text = match if item.is_object() { field(item, keys) } else { item } {
            Value::String(text) => text.split_whitespace().collect::<Vec<_>>().join(" "),
            scalar @ (Value::Number(_) | Value::Bool(_)) => scalar.to_string(),
            _ => return None,
        };
        Some(self.bounded(&text, limit)).filter(|text| !text.is_empty())
    }

    fn get(&self, key: &str) -> &Value {
        self.data.get(key).unwrap_or(&Value::Null)
    }

    fn word<T>(&self, key: &str, named: fn(&str) -> Option<T>, words: &[&str]) -> Result<T, String> {
        self.get(key).as_str().and_then(named).ok_or_else(|| format!("`{key}` has to be one of {}", words.join(", ")))
    }

    /// Every item of a list, or which one is not `shape`.
    fn list<T>(&self, key: &str, shape: &str, read: impl Fn(&Value) -> Option<T>) -> Result<Vec<T>, String> {
        if !self.get(key).is_array() {
            return Err(format!("`{key}` has to be a list"));
        }
        let read = |(index, item)| read(item).ok_or_else(|| format!("item {} of `{key}` has to be {shape}", index + 1));
        items(self.get(key)).enumerate().map(read).collect()
    }

    fn names(&self, key: &str) -> Result<Vec<String>, String> {
        if self.get(key).is_null() {
            return Ok(Vec::new());
        }
        let names = self.list(key, "a text", |item| {
            self.line(item, &["topic", "approach", "name", "title", "text"], MAX_NAME_BYTES)
        })?;
        let mut seen = HashSet::new();
        Ok(names.into_iter().filter(|name| seen.insert(name.to_lowercase())).take(MAX_TOPICS).collect())
    }

    fn assessment(&self) -> Result<Stage, String> {
        let classification = self.word("classification", Classification::named, Classification::WORDS)?;
        let shape =
            format!("an object with `kind` ({}), `text` and `blocking` (true or false)", GapKind::WORDS.join(", "));
        let gaps = self.list("gaps", &shape, |item| {
            let (kind, blocking) = (GapKind::named(item.get("kind")?.as_str()?)?, item.get("blocking")?.as_bool()?);
            Some(Gap { kind, blocking, text: self.line(item, &["text"], MAX_SENTENCE_BYTES)? })
        })?;
        let (gap_count, blocking) = (gaps.len(), gaps.iter().filter(|gap| gap.blocking).count());
        let assessment =
            Assessment { classification, gaps, topics: self.names("topics")?, approaches: self.names("approaches")? };
        Ok(Stage::Intake { assessment, gap_count, blocking })
    }

    fn questions(&self, feature: &Feature) -> Result<Stage, String> {
        let questions = self.list("questions", "a text, or an object with `text`", |item| {
            let choice = |choice| self.line(choice, &["label", "text", "name"], MAX_NAME_BYTES);
            let offer = Offer {
                choices: items(field(item, &["choices", "options"])).filter_map(choice).take(MAX_TOPICS).collect(),
                recommended: choice(field(item, &["recommended", "recommendation", "default"])),
            };
            Some(Question { text: self.line(item, &["text", "question"], MAX_SENTENCE_BYTES)?, offer })
        })?;
        Ok(Stage::Asked { questions: unasked(feature, questions.into_iter()).take(MAX_QUESTIONS).collect() })
    }

    fn ranking(&self) -> Result<Stage, String> {
        let key = ["approaches", "candidates"]
            .into_iter()
            .find(|key| self.get(key).is_array() && self.get("ranking").is_null());
        let mut ranking = self.list(key.unwrap_or("ranking"), "an object with `approach` and `reason`", |item| {
            Some(Ranked {
                approach: self.line(item, &["approach", "name", "title", "topic"], MAX_NAME_BYTES)?,
                reason: self
                    .line(field(item, &["reason", "why", "summary"]), &[], MAX_SENTENCE_BYTES)
                    .unwrap_or_default(),
            })
        })?;
        ranking.truncate(MAX_TOPICS);
        if ranking.is_empty() { Err("`ranking` is empty".to_owned()) } else { Ok(Stage::Evaluation { ranking }) }
    }

    fn review(&self, text: &str) -> Result<Stage, String> {
        let verdict = self.word("verdict", Grade::named, Grade::WORDS)?;
        // Whatever else a reply says beside its verdict is what it found.
        let others = self
            .data
            .iter()
            .filter(|(key, value)| *key != "verdict" && value.is_array())
            .flat_map(|(_, list)| items(list));
        let finding = |item: &Value| {
            self.line(item, &["text", "finding"], MAX_SENTENCE_BYTES)
                .unwrap_or_else(|| self.bounded(&item.to_string(), MAX_SENTENCE_BYTES))
        };
        let mut findings: Vec<String> = others.map(finding).take(MAX_ITEMS).collect();
        if findings.is_empty() && verdict != Grade::Pass {
            findings.extend(self.line(&text.into(), &[], MAX_SENTENCE_BYTES));
        }
        Ok(Stage::Verify(Review { verdict, findings }))
    }
}

/// The event that holds the reply, for work whose result is its reply. The error says what is malformed.
pub fn read(
    feature: &Feature,
    work: &Work,
    text: &str,
    redact: &dyn Fn(&str) -> String,
) -> Result<Option<Stage>, String> {
    if !work.is_for_reply() {
        return Ok(None);
    }
    let mut reader = Reader { redact, data: Map::new() };
    if let Some(topic) = work.topic.clone() {
        let findings = reader.bounded(text, MAX_FINDINGS_BYTES);
        return if findings.is_empty() {
            Err("the reply has no findings".to_owned())
        } else {
            Ok(Some(Stage::Research { topic, findings }))
        };
    }
    reader.data = reply::data(text)?.ok_or("the reply does not end with a JSON block")?;
    Ok(Some(match work.goal() {
        Step::Assess => reader.assessment()?,
        Step::Question => reader.questions(feature)?,
        Step::Evaluate => reader.ranking()?,
        _ => reader.review(text)?,
    }))
}

/// The event for an attempt at `work`, if that was a fix.
pub fn autofix(work: &Work, attempt: u32, passed: bool) -> Option<Stage> {
    let fixes = if work.goal() == Step::Fix { Step::Review } else { work.goal() };
    (work.step == Step::Fix).then_some(Stage::Autofix { fixes, attempt, passed })
}

/// The events that follow from the files of a step that has passed.
pub fn reached(feature: &Feature, passed: &Passed, docs: &Docs) -> Vec<Stage> {
    let Some(intake) = of(feature) else { return Vec::new() };
    let mut stages = Vec::from_iter(autofix(&passed.work, passed.attempt, true));
    match passed.work.goal() {
        goal @ (Step::Specify | Step::Clarify) => {
            let rounds = &feature.state.progress.answers;
            let answers = rounds.iter().map(|round| round.questions.len()).sum();
            stages.push(Stage::SpecRefined {
                rounds: rounds.len(),
                answers,
                assumed: goal == Step::Specify && !intake.settled,
            });
            let is_plain = |assessment: &&Assessment| assessment.classification == Classification::Prescriptive;
            if let Some(assessment) = intake.assessment.as_ref().filter(is_plain).filter(|_| intake.route.is_none()) {
                stages.extend(routed(assessment, Route::Direct, false));
            }
        }
        Step::Plan => stages.push(Stage::Plan {
            revision: intake.plans.saturating_add(1),
            lines: docs.plan.as_deref().unwrap_or_default().lines().count(),
        }),
        Step::Implement => stages.push(Stage::Implement {
            tasks: passed.work.task_ids(),
            files: passed.created.len() + passed.changed.len() + passed.deleted.len(),
            commit: passed.commit,
            verified: passed.verified,
        }),
        _ => {}
    }
    stages
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spec::layout::{Folder, Layout};

    fn heard(step: Step, text: &str) -> Result<Option<Stage>, String> {
        let folder = Folder { id: "001-a".into(), path: "specs/001-a".into(), layout: Layout::Speckit };
        let work = Work { for_verdict: step == Step::Review, ..Work::new(step) };
        read(&Feature::new(folder, Docs::default(), Default::default()), &work, text, &|text| {
            text.replace("hunter2", "***")
        })
    }

    #[test]
    fn a_malformed_reply_is_told_what_is_wrong() {
        for (step, text, expected) in [
            (Step::Assess, "Looks fine.", "JSON block"),
            (Step::Assess, r#"{"classification": "vague", "gaps": []}"#, "open-ended"),
            (Step::Assess, r#"{"classification": "Open_Ended", "gaps": ["x"]}"#, "item 1 of `gaps`"),
            (Step::Question, r#"{"questions": "Why?"}"#, "has to be a list"),
            (Step::Question, r#"{"questions": ["Why?", {}]}"#, "item 2"),
            (Step::Evaluate, r#"{"ranking": []}"#, "empty"),
            (Step::Review, r#"{"verdict": "OK"}"#, "PASS, WARN, FAIL"),
        ] {
            let error = heard(step, text).unwrap_err();
            assert!(error.contains(expected), "{text}: {error}");
        }
    }

    #[test]
    fn questions_are_distinct_redacted_and_bounded() {
        let mut listed =
            vec!["Is hunter2 right?".to_owned(), "is  HUNTER2 right".replace("HUNTER2", "hunter2"), "é".repeat(5000)];
        listed.extend((0..20).map(|number| format!("And {number}?")));
        let Ok(Some(Stage::Asked { questions })) =
            heard(Step::Question, &serde_json::json!({ "questions": listed }).to_string())
        else {
            panic!("the reply was refused")
        };
        assert_eq!((questions.len(), questions[0].text.as_str()), (MAX_QUESTIONS, "Is *** right?"));
        assert_eq!(questions[1].text.len(), MAX_SENTENCE_BYTES + "…".len());
    }
}
