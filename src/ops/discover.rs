//! `discover`: work that someone came across. It becomes a task only when a person approves it.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Acknowledgement, own_task};
use crate::catalog::Context;
use crate::fail;
use crate::runner::{command_for, discoveries};
use crate::store::Happened;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    /// What `approve` takes.
    pub id: String,
    /// The task during which it was found.
    pub found_in: Option<String>,
    #[serde(flatten)]
    pub acknowledgement: Acknowledgement,
}

/// Proposes a task. `found_in` defaults to the task that is being done in this worktree.
pub fn discover(context: &Context, feature: Option<&str>, found_in: Option<&str>, title: &str) -> Result<Report> {
    let catalog = context.catalog()?;
    let feature = catalog.select_one(feature)?.feature;
    let found_in = own_task(&catalog, &feature, found_in)?.map(|task| task.id);
    let redactor = super::redactor_here(context);
    let Some(discovery) = discoveries::propose(&redactor.apply(title), found_in.clone()) else {
        fail!(EmptyDiscovery, "the work that was found is not described", "Say what there is to do with -m.");
    };
    context.store().write(|transaction| discoveries::record(transaction, feature.id(), &discovery))?;
    let message = format!("proposed as a task: {}", discovery.title);
    let next = Some(format!("{} {}", command_for("approve", feature.id()), discovery.id));
    Ok(Report {
        id: discovery.id,
        found_in,
        acknowledgement: Acknowledgement { feature: feature.id().to_owned(), message, next },
    })
}

/// Drops a discovery that is not to become a task.
pub fn dismiss(context: &Context, feature: Option<&str>, id: &str) -> Result<Acknowledgement> {
    let feature = context.catalog()?.select_one(feature)?.feature;
    let waiting = &feature.state.progress.discoveries;
    let Some(discovery) = waiting.iter().find(|discovery| discovery.id == id) else {
        let listed: Vec<String> = waiting.iter().map(|it| format!("{} ({})", it.id, it.title)).collect();
        let hint = if listed.is_empty() {
            "None does.".to_owned()
        } else {
            format!("Those that do are {}.", listed.join("; "))
        };
        fail!(UnknownDecision, format!("no discovery `{id}` waits in {}", feature.id()), hint);
    };
    context.store().write(|transaction| transaction.append(feature.id(), Happened::Dismissed { id: id.to_owned() }))?;
    let (message, next) = (format!("dismissed: {}", discovery.title), Some(command_for("run", feature.id())));
    Ok(Acknowledgement { feature: feature.id().to_owned(), message, next })
}
