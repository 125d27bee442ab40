//! The words in a step's commit.

use serde_json::Value;

use super::Answer;
use crate::catalog::Context;
use crate::store::{Step, Work};
use crate::workflow::Feature;
use crate::workflow::steps::profile;

const DEFAULT_FORMAT: &str = "{type}({scope}): {title} [{tasks}]";

/// `text` on one line of at most `limit` characters.
pub fn one_line(text: &str, limit: usize) -> String {
    let line = text
        .split(|c: char| c.is_whitespace() || crate::inert::is_harmful(c))
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ");
    match line.char_indices().nth(limit) {
        Some((end, _)) => format!("{}...", line[..line[..end].rfind(' ').unwrap_or(end)].trim_end()),
        None => line,
    }
}

/// What the agent says that it did.
pub(super) fn summary(answer: &Answer) -> String {
    let prose = || answer.text.split("```").next().unwrap_or_default().trim().rsplit("\n\n").next().unwrap_or_default();
    one_line(answer.data.get("summary").and_then(Value::as_str).unwrap_or_else(prose), 300)
}

/// A commit's subject, by `speckit.commitFormat`.
pub fn subject(context: &Context, feature: &str, kind: &str, title: &str, task_ids: &[String]) -> String {
    let format = context.settings.values.text("commitFormat").unwrap_or(DEFAULT_FORMAT);
    let format = if task_ids.is_empty() { format.replace(" [{tasks}]", "") } else { format.to_owned() };
    let name = feature.trim_start_matches(|c: char| c.is_ascii_digit() || c == '-');
    let tasks = match task_ids {
        [first, _, _, .., last] => format!("{first}..{last}"),
        _ => task_ids.join(" "),
    };
    // One pass, so that a title that contains `{tasks}` stays text.
    let mut parts = format.split('{');
    let mut subject = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_once('}') {
            Some(("type", rest)) => subject += &format!("{kind}{rest}"),
            Some(("scope", rest)) => {
                subject += &format!("{}{rest}", one_line(if name.is_empty() { feature } else { name }, 30))
            }
            Some(("feature", rest)) => subject += &format!("{}{rest}", one_line(feature, 60)),
            Some(("title", rest)) => subject += &format!("{}{rest}", one_line(title, 50)),
            Some(("tasks", rest)) => subject += &format!("{tasks}{rest}"),
            _ => subject += &format!("{{{part}"),
        }
    }
    subject
}

pub(super) fn for_step(context: &Context, feature: &Feature, work: &Work) -> String {
    let title = match (work.goal(), &work.tasks[..]) {
        (_, [task]) => task.title.clone(),
        (_, [_, ..]) => work.phase.clone().unwrap_or_else(|| feature.title()),
        (Step::Feedback, _) => work.finding.clone().unwrap_or_default(),
        (Step::Merge | Step::Resolve, _) => "merge in other changes".to_owned(),
        (Step::Addendum, _) => "record the research".to_owned(),
        (Step::Fix, _) => "deal with the review's findings".to_owned(),
        (Step::Input, _) => "record the feature's files".to_owned(),
        (Step::Land, _) => "make the gates pass before landing".to_owned(),
        (step, _) => step.to_string(),
    };
    let kind = profile(if work.goal() == Step::Land { work.step } else { work.goal() }).commit_type;
    let mut message = subject(context, feature.id(), kind, &title, &work.task_ids()) + "\n\n";
    if !work.tasks.is_empty() {
        message.extend(work.tasks.iter().map(|task| format!("- {} {}\n", task.id, one_line(&task.title, 85))));
        message.push('\n');
    }
    message + &format!("Feature: {}\nStep: {}\n", one_line(feature.id(), 200), work.goal())
}
