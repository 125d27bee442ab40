//! What a step may do to the task list: tick its own tasks, and nothing else.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::Value;

use super::{Evidence, Ruling};
use crate::spec::tasks::{Task, TaskFile};
use crate::store::Step;
use crate::workflow::{Docs, TASKS, summary_tasks};

fn ids<'a>(tasks: impl IntoIterator<Item = &'a Task>) -> Option<String> {
    let ids: Vec<&str> = tasks.into_iter().map(|task| task.id.as_str()).collect();
    (!ids.is_empty()).then(|| ids.join(", "))
}

fn by_key(file: &TaskFile) -> HashMap<&str, &Task> {
    file.tasks.iter().map(|task| (task.key.as_str(), task)).collect()
}

pub(super) fn check(evidence: &Evidence, ruling: &mut Ruling) -> Result<()> {
    let before = Docs::read(evidence.before, evidence.folder)?.tasks;
    let after = Docs::read(evidence.after, evidence.folder)?.tasks;
    let (old, new) = (by_key(&before), by_key(&after));
    let own = evidence.work.task_keys();
    let is_summary = summary_tasks(evidence.folder.layout, &after);

    // Only the tasks step may rewrite open tasks, and not even it may touch finished ones.
    let must_stay = |task: &&Task| task.done || evidence.work.goal() != Step::Tasks;
    let is_altered = |task: &&Task| new.get(task.key.as_str()).is_none_or(|now| now.optional != task.optional);
    let is_reopened =
        |task: &&Task| task.done && !own.contains(&task.key) && new.get(task.key.as_str()).is_some_and(|now| !now.done);
    let is_stray = |(index, task): &(usize, &Task)| {
        let was_done = old.get(task.key.as_str()).is_some_and(|earlier| earlier.done);
        task.done && !was_done && !own.contains(&task.key) && !is_summary[*index]
    };
    let altered = ids(before.tasks.iter().filter(must_stay).filter(is_altered));
    // A reworded task looks like a new one, and is already reported as rewritten.
    let strays = after.tasks.iter().enumerate().filter(is_stray).map(|(_, task)| task);
    let strays = ids(strays.filter(|task| altered.is_none() || old.contains_key(task.key.as_str())));
    let faults = [
        altered.map(|ids| format!("it deleted or rewrote {ids} in {TASKS}")),
        ids(before.tasks.iter().filter(is_reopened)).map(|ids| format!("it unticked {ids}")),
        strays.map(|ids| format!("it ticked {ids}, outside this step's tasks")),
    ];
    if faults.iter().any(Option::is_some) {
        ruling.problems.extend(faults.into_iter().flatten());
        ruling.put_back.push(evidence.file(TASKS));
    }

    let for_people = evidence.reply.get("needs_person").and_then(Value::as_object);
    let (mut unticked, mut unwired) = (Vec::new(), Vec::new());
    for task in own.iter().filter_map(|key| new.get(key.as_str()).copied()) {
        match for_people.and_then(|reasons| reasons.get(&task.id)) {
            Some(why) => {
                ruling
                    .needs_person
                    .insert(task.key.clone(), why.as_str().map_or_else(|| why.to_string(), str::to_owned));
            }
            None if !task.done => unticked.push(task),
            None if after.status_blocks && !task.wired => unwired.push(task),
            None => ruling.ticked.push(task.key.clone()),
        }
    }
    ruling.problems.extend(ids(unticked).map(|ids| format!("not ticked in {TASKS}: {ids}")));
    ruling.problems.extend(ids(unwired).map(|ids| format!("Wired is not yes or n/a for {ids}")));
    Ok(())
}
