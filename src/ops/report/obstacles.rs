//! What has stopped a feature, or stops it now.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Serialize;

use crate::ops::status::{Row, State};
use crate::runner::{answer_command, command_for};
use crate::store::{Event, Happened};
use crate::workflow::Feature;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Blocker {
    pub task: Option<String>,
    pub reason: String,
    /// It no longer stands in the way.
    pub cleared: bool,
    /// What clears it, once its cause is dealt with.
    pub command: Option<String>,
}

/// Those that stand now, then those that were cleared.
pub fn blockers(status: &Row, feature: Option<&Feature>, events: &[Event]) -> Vec<Blocker> {
    let mut all = feature.filter(|_| status.state != State::Done).map(standing).unwrap_or_default();
    if status.state == State::Blocked && all.is_empty() {
        let (reason, command) = (status.reason.clone(), status.command.clone());
        all.push(Blocker { task: None, reason, cleared: false, command });
    }
    let mut known: HashSet<_> = all.iter().map(|blocker| (blocker.task.clone(), blocker.reason.clone())).collect();
    for event in events {
        let (task, reason) = match &event.happened {
            Happened::Blocked { task, reason, .. } => (task.as_ref().map(|task| task.id.clone()), reason.clone()),
            Happened::Held(hold) => (None, hold.reason.clone()),
            _ => continue,
        };
        if known.insert((task.clone(), reason.clone())) {
            all.push(Blocker { task, reason, cleared: true, command: None });
        }
    }
    all
}

fn standing(feature: &Feature) -> Vec<Blocker> {
    let progress = &feature.state.progress;
    let blocker = |reason: &String, verb: &str, argument: Option<&String>| {
        let argument = argument.map(|it| format!(" {}", shell_words::quote(it))).unwrap_or_default();
        let command = Some(command_for(verb, feature.id()) + &argument);
        Blocker { task: None, reason: reason.clone(), cleared: false, command }
    };
    let whole = progress.blocked.iter().map(|reason| blocker(reason, "unblock", None));
    let decisions = progress.decisions();
    let holds = decisions.iter().map(|hold| blocker(&hold.reason, "approve", Some(&hold.id)));
    let open = feature.tasks().iter().filter(|task| !feature.docs.tasks.is_complete(task));
    let tasks = open.filter_map(|task| {
        let command = Some(answer_command(feature.id(), &task.id));
        Some(Blocker { task: Some(task.id.clone()), reason: feature.set_aside(task)?.clone(), cleared: false, command })
    });
    whole.chain(holds).chain(tasks).collect()
}
