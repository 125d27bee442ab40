//! What an agent reports besides its work: tasks that cannot go on, and work that it has found.

use anyhow::Result;
use serde_json::Value;

use super::{Answer, Open, one_line};
use crate::runner::{Session, discoveries};
use crate::store::{Happened, TaskRef};

const MOST_DISCOVERIES_IN_A_REPLY: usize = 10;

/// A string, or an object that has one under a likely name.
fn words(value: &Value) -> Option<&str> {
    let text = value.as_str().or_else(|| ["title", "reason", "description"].iter().find_map(|key| value[key].as_str()));
    text.filter(|text| !text.trim().is_empty())
}

impl Session<'_> {
    /// Records what the reply reports. Returns why the step cannot pass, if one of its tasks that is
    /// not among `ticked` is blocked, by the reply or by `block` while it ran.
    pub(super) fn hear(&self, open: &Open, answer: &Answer, ticked: &[String]) -> Result<Option<String>> {
        let own = &open.attempt.work.tasks;
        let unfinished = || own.iter().filter(|task| !ticked.contains(&task.key));
        let said = answer.data.get("blocked").unwrap_or(&Value::Null);
        let mut blocked: Vec<(&TaskRef, &str)> =
            unfinished().filter_map(|task| Some((task, words(&said[&task.id])?))).collect();
        blocked.extend(unfinished().next().zip(words(said)));
        let found = answer.data.get("discoveries").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
        if !blocked.is_empty() || !found.is_empty() {
            let redactor = self.redactor();
            let titles = found.iter().filter_map(words).take(MOST_DISCOVERIES_IN_A_REPLY);
            for found in titles.filter_map(|title| {
                discoveries::propose(&redactor.apply(title), own.first().map(|task| task.id.clone()))
            }) {
                if let Err(error) = self.write(|transaction| discoveries::record(transaction, self.id(), &found)) {
                    self.runner.warn(format!("a discovery is not recorded ({}): {error}", found.title));
                }
            }
            for (task, reason) in blocked {
                self.record(Happened::Blocked {
                    reason: one_line(&redactor.apply(reason), 600),
                    task: Some(task.clone()),
                })?;
            }
        }
        if unfinished().next().is_none() {
            return Ok(None);
        }
        let reasons = self.store().recorded(self.id())?.state.progress.blocked_tasks;
        Ok(unfinished().find_map(|task| Some(format!("{} is blocked: {}", task.id, reasons.get(&task.key)?))))
    }
}
