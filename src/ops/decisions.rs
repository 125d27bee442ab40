//! `block`, `unblock`, `approve` and `pause`: what a person decides about a feature.

use anyhow::Result;

use super::{Acknowledgement, named_task, own_task};
use crate::catalog::Context;
use crate::fail;
use crate::runner::{Observer, Options, Runner, command_for, discoveries, sharing};
use crate::store::Happened;
use crate::workflow::Feature;

fn record(
    context: &Context,
    feature: &Feature,
    events: Vec<Happened>,
    message: String,
    next: &str,
) -> Result<Acknowledgement> {
    context.store().write(|transaction| {
        events.into_iter().try_for_each(|event| transaction.append(feature.id(), event).map(drop))
    })?;
    Ok(Acknowledgement { feature: feature.id().to_owned(), message, next: Some(command_for(next, feature.id())) })
}

/// Records why work stopped. A claim of this worktree on that work ends, with its files left as they are.
pub fn block(
    context: &Context,
    observer: &dyn Observer,
    feature: Option<&str>,
    task: Option<&str>,
    reason: &str,
) -> Result<Acknowledgement> {
    let catalog = context.catalog()?;
    let feature = catalog.select_one(feature)?.feature;
    if reason.trim().is_empty() || feature.merged {
        fail!(
            CannotBlock,
            format!("{} is done, or no reason was given", feature.id()),
            "Block an unfinished feature, and say why with -m."
        );
    }
    let mut own = catalog.here().map(|here| context.store().claims_of(here)).transpose()?.unwrap_or_default();
    own.retain(|(id, _)| id == feature.id());
    let task = own_task(&catalog, &feature, task)?;
    let reason = super::redactor_here(context).apply(reason.trim());
    let blocked = Happened::Blocked { reason, task: task.clone() };
    let report = record(context, &feature, vec![blocked.clone()], blocked.summary(), "unblock")?;
    for (_, claim) in own.into_iter().filter(|(_, claim)| task.is_none() || claim.task == task) {
        super::hold::give_up(context, observer, feature.id(), claim)?;
    }
    Ok(report)
}

/// Lets blocked work go on. The agents that take it up are given `answer`.
pub fn unblock(
    context: &Context,
    feature: Option<&str>,
    task: Option<&str>,
    answer: Option<&str>,
) -> Result<Acknowledgement> {
    let answer = answer.map(str::trim).filter(|answer| !answer.is_empty());
    crate::workflow::intake::check_answer_size(answer.map_or(0, str::len))?;
    sharing::refresh(context)?;
    let feature = context.catalog()?.select_one(feature)?.feature;
    let task = named_task(&feature, task)?;
    let progress = &feature.state.progress;
    let is_stopped = progress.blocked.is_some() || progress.waiting.is_some() || progress.review_laps > 0;
    if !is_stopped
        && answer.is_none()
        && feature.state.watched.laps == 0
        && progress.blocked_tasks.is_empty()
        && progress.needs_person.is_empty()
    {
        return record(context, &feature, Vec::new(), "it was not blocked".to_owned(), "run");
    }
    let answer = answer.map(|answer| super::redactor_here(context).apply(answer));
    let unblocked = Happened::Unblocked { task, answer };
    record(context, &feature, vec![unblocked.clone()], unblocked.summary(), "run")
}

/// Approves the decision with this id, or the only one that waits.
pub fn approve(
    context: &Context,
    observer: &dyn Observer,
    feature: Option<&str>,
    id: Option<&str>,
) -> Result<Acknowledgement> {
    sharing::refresh(context)?;
    let loaded = context.catalog()?.select_one(feature)?;
    if let Some(approved) = super::intake::approve(context, &loaded, id)? {
        return Ok(approved);
    }
    let (feature, progress) = (&loaded.feature, &loaded.feature.state.progress);
    let holds = progress.decisions();
    let listed = || holds.iter().map(|hold| format!("{} ({})", hold.id, hold.reason)).collect::<Vec<_>>().join("; ");
    let hint = || format!("Approve one with `{} ID`.", command_for("approve", feature.id()));
    let hold = match (id, &holds[..]) {
        (_, []) => fail!(
            NothingToApprove,
            format!("nothing in {} waits for approval", feature.id()),
            format!("`{}` says what comes next.", command_for("next", feature.id()))
        ),
        (None, [only]) => only,
        (None, _) => fail!(AmbiguousDecision, format!("several decisions wait: {}", listed()), hint()),
        (Some(id), _) => match holds.iter().find(|hold| hold.id == id) {
            Some(hold) => hold,
            None => {
                fail!(UnknownDecision, format!("no decision `{id}` waits; those that do are {}", listed()), hint())
            }
        },
    };
    let next = if holds.len() > 1 { "approve" } else { "run" };
    if let Some(discovery) = progress.discoveries.iter().find(|discovery| discovery.id == hold.id) {
        let task = discoveries::adopt(&Runner::new(context, observer, Options::default()), &loaded, discovery)?;
        return record(context, feature, Vec::new(), format!("added {task}: {}", discovery.title), next);
    }
    record(
        context,
        feature,
        vec![Happened::Approved { id: hold.id.clone() }],
        format!("approved: {}", hold.reason),
        next,
    )
}

/// Ends the feature's run after its current step. Without a feature, that of this worktree, else every run.
pub fn pause(context: &Context, feature: Option<&str>) -> Result<Acknowledgement> {
    let (catalog, store) = (context.catalog()?, context.store());
    let mut running: Vec<String> = Vec::new();
    if feature.is_none() && catalog.of_this_worktree()?.is_none() {
        let is_run = |claim: &crate::store::Claim| claim.holder.worktree.is_none() && store.is_live(claim);
        running.extend(
            store
                .all_claims()?
                .into_iter()
                .filter(|claims| claims.claims.iter().any(is_run))
                .map(|claims| claims.feature),
        );
    }
    if running.is_empty() {
        running.push(catalog.select_one(feature)?.feature.folder.id);
    }
    store.write(|transaction| {
        running.iter().try_for_each(|feature| transaction.append(feature, Happened::Paused).map(drop))
    })?;
    let message = "paused: its run ends after the current step".to_owned();
    Ok(Acknowledgement { next: Some(command_for("run", &running[0])), feature: running.join(", "), message })
}
