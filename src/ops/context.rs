//! A task's context: the material that a worker's prompt holds, without the instructions.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::find_task;
use crate::catalog::Context;
use crate::runner::gates;
use crate::store::Gate;
use crate::workflow::Briefing;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    pub feature: String,
    pub id: String,
    pub phase: String,
    /// The task as it is written, with all that is nested in it.
    pub text: String,
    pub depends_on: Vec<String>,
    #[serde(flatten)]
    pub briefing: Briefing,
    pub gates: Vec<Gate>,
    /// Why the last attempt at it did not pass.
    pub last_attempt: Option<String>,
}

pub fn task_context(context: &Context, feature: Option<&str>, task: &str) -> Result<Report> {
    let loaded = context.catalog()?.select_one(feature)?.with_workspaces(context)?;
    let (feature, files) = (&loaded.feature, loaded.place.source.files(&context.repo));
    let ((index, task), progress) = (find_task(feature, task)?, &feature.state.progress);
    let setback = progress.setbacks.values().find(|setback| setback.work.task_keys().contains(&task.key));
    Ok(Report {
        feature: feature.id().to_owned(),
        id: task.id.clone(),
        phase: feature.docs.tasks.phases[task.phase].title.clone(),
        text: feature.docs.tasks.text_of(task).trim_end().to_owned(),
        depends_on: feature.graph().depends_on(index).iter().map(|&on| feature.tasks()[on].id.clone()).collect(),
        briefing: Briefing::of(feature, feature.monorepo(), &[task], files.as_ref())?,
        gates: gates::resolve(context, Some((feature.id(), progress)), files.as_ref())?,
        last_attempt: setback.map(|setback| setback.account()),
    })
}
