//! What a run that stops halfway leaves to a person, and asking them at once where there is one.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::config::Escalation;
use crate::runner::intake::{Consultation, Response};
use crate::runner::{Session, answer_command, command_for, discoveries};
use crate::store::Happened;
use crate::workflow::intake::{Ask, Reply, check_answer_size};
use crate::workflow::{Feature, Wait, open_tasks, task_ref};

/// How far a feature has got.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Left {
    pub feature: String,
    pub done: usize,
    /// The ids of the open tasks.
    pub tasks: Vec<String>,
    pub questions: Vec<Question>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Question {
    /// A blocked task's id, or a discovery's.
    pub id: String,
    pub text: String,
    /// What answers it.
    pub command: String,
}

impl Left {
    /// None when there is neither an open task nor a question.
    pub(super) fn of(feature: &Feature) -> Option<Left> {
        let (file, progress) = (&feature.docs.tasks, &feature.state.progress);
        let open: Vec<_> =
            open_tasks(feature.folder.layout, file, false).into_iter().map(|index| &file.tasks[index]).collect();
        let blocked = open.iter().filter_map(|task| {
            let text = format!("{} is blocked: {}", task.id, progress.blocked_tasks.get(&task.key)?);
            Some(Question { id: task.id.clone(), text, command: answer_command(feature.id(), &task.id) })
        });
        let found = progress.discoveries.iter().map(|found| Question {
            id: found.id.clone(),
            text: format!("A new task is proposed: {}", found.title),
            command: format!("{} {}", command_for("approve", feature.id()), shell_words::quote(&found.id)),
        });
        let left = Left {
            feature: feature.id().to_owned(),
            done: file.done_count(),
            questions: blocked.chain(found).collect(),
            tasks: open.iter().map(|task| task.id.clone()).collect(),
        };
        (!left.tasks.is_empty() || !left.questions.is_empty()).then_some(left)
    }
}

/// Puts the blockers and discoveries to the user. Returns whether an answer lets the feature go on.
pub(super) fn ask(session: &Session) -> Result<bool> {
    if session.context.policy.escalation != Escalation::Ask {
        return Ok(false);
    }
    let (loaded, mut goes_on) = (session.load()?, false);
    let (feature, progress) = (&loaded.feature, &loaded.feature.state.progress);
    let agrees =
        |question: String| session.runner.observer.confirm(&format!("{}: {question}", feature.id())) == Some(true);
    for task in feature.tasks().iter().filter(|task| !task.done) {
        let Some(reason) = progress.blocked_tasks.get(&task.key) else { continue };
        let question = format!("{}: {} is blocked: {reason}", feature.id(), task.id);
        let Some(typed) = typed_answer(session, question) else { continue };
        check_answer_size(typed.len())?;
        if !typed.is_empty() || agrees(format!("{} has no answer. Try it again as it is?", task.id)) {
            let answer = (!typed.is_empty()).then(|| crate::ops::redactor_here(session.context).apply(&typed));
            session.record(Happened::Unblocked { task: Some(task_ref(task)), answer })?;
            goes_on = true;
        }
    }
    for found in &progress.discoveries {
        if agrees(format!("a new task is proposed: {}\nAdd it?", found.title)) {
            discoveries::adopt(session.runner, &loaded, found)?;
            goes_on = true;
        }
    }
    Ok(goes_on)
}

/// None when there is nobody to ask, or they leave the question open.
fn typed_answer(session: &Session, question: String) -> Option<String> {
    let (questions, offers) = (vec![question], vec![Default::default()]);
    let ask = Ask { wait: Wait::Unblock, decision: String::new(), questions, offers, background: None };
    let consultation = Consultation { ask: &ask, plan: None, edit: &|file| session.context.repo.edit(file) };
    match session.runner.observer.consult(&consultation)? {
        Response::Reply(Reply::Each(mut answers)) => answers.pop(),
        _ => None,
    }
}
