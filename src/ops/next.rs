//! `next`: the decision, without carrying it out.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::shown;
use crate::catalog::{Catalog, Context, Loaded, PassedOver, Selection, Target};
use crate::runner::{answer_command, command_for, prompt};
use crate::store::{Claim, Step};
use crate::workflow::steps::{Writes, profile};
use crate::workflow::{Decision, Feature, Wait};

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Report {
    pub feature: Option<String>,
    /// Null when nothing is left, or when the feature waits for anything but the answers that `clarify` needs.
    pub step: Option<Step>,
    pub phase: Option<String>,
    pub tasks: Vec<String>,
    /// The tasks' titles, in the same order.
    pub titles: Vec<String>,
    pub reason: String,
    pub waiting_for: Option<Wait>,
    #[serde(flatten)]
    pub ask: Option<crate::workflow::intake::Ask>,
    pub command: Option<String>,
    pub worktree: Option<String>,
    /// Who holds the feature or one of its tasks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub holders: Vec<String>,
    /// Other unfinished features, when nothing chose this one among them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub candidates: Vec<String>,
    /// Features that could not be read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub passed_over: Vec<PassedOver>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
}

/// The first task that is blocked, unless the whole feature is.
fn blocked_task(feature: &Feature) -> Option<&str> {
    let progress = &feature.state.progress;
    let task =
        feature.tasks().iter().find(|it| progress.blocked_tasks.contains_key(&it.key) && feature.is_open(&it.key));
    task.filter(|_| progress.blocked.is_none()).map(|task| task.id.as_str())
}

/// The command that moves the feature on from this decision.
pub(super) fn command(loaded: &Loaded, decision: &Decision) -> Option<String> {
    let verb = match decision {
        Decision::Do(next) if next.work.step == Step::Land => "land",
        Decision::Do(_) => "step",
        Decision::Wait(Wait::Unblock, _) => match blocked_task(&loaded.feature) {
            Some(task) => return Some(answer_command(loaded.feature.id(), task)),
            None => "unblock",
        },
        Decision::Wait(Wait::Approval, _) => "approve",
        Decision::Wait(wait @ (Wait::Detail | Wait::Answers | Wait::Route | Wait::Approach), _) => {
            return Some(crate::runner::intake::reply_command(loaded.feature.id(), *wait));
        }
        Decision::Wait(Wait::Person, _) => "run",
        Decision::Wait(Wait::TaskFile, _) => "tasks",
        Decision::Wait(Wait::Landing, _) => "land",
        Decision::Wait(Wait::Dependency, _) => return Some(command_for("run", &loaded.feature.waits_for[0])),
        Decision::Done => return None,
    };
    Some(command_for(verb, loaded.feature.id()))
}

impl Report {
    pub(super) fn of(loaded: &Loaded, decision: &Decision) -> Report {
        let mut report = Report {
            feature: Some(loaded.feature.id().to_owned()),
            step: decision.step(),
            reason: decision.reason().to_owned(),
            command: command(loaded, decision),
            worktree: loaded.place.worktree.as_ref().map(|worktree| shown(&worktree.path)),
            ..Report::default()
        };
        match decision {
            Decision::Do(next) => {
                report.phase.clone_from(&next.work.phase);
                report.tasks = next.work.task_ids();
                report.titles = next.work.tasks.iter().map(|task| task.title.clone()).collect();
            }
            Decision::Wait(wait, _) => {
                (report.waiting_for, report.ask) = (Some(*wait), super::intake::asked(loaded, decision));
                report.step = (*wait == Wait::Answers && loaded.feature.docs.spec.is_some()).then_some(Step::Clarify);
            }
            Decision::Done => {}
        }
        report
    }

    pub(super) fn nothing_left(has_features: bool) -> Report {
        let reason = if has_features { "all features are done" } else { "there are no features yet" };
        Report { reason: reason.to_owned(), command: Some("git speckit new TEXT".to_owned()), ..Report::default() }
    }
}

pub fn next(context: &Context, target: &Target, with_prompt: bool) -> Result<Report> {
    let catalog = context.catalog()?;
    decided(&catalog, target, with_prompt).map(|report| Report { passed_over: catalog.passed_over(), ..report })
}

fn decided(catalog: &Catalog, target: &Target, with_prompt: bool) -> Result<Report> {
    let context = catalog.context;
    let (loaded, others) = match catalog.select(target)? {
        Selection::One(folder) => (catalog.load(&folder)?, Vec::new()),
        Selection::Milestone(_, folders) => (catalog.first_ready(&folders)?, Vec::new()),
        Selection::Several(folders) => (catalog.first_ready(&folders)?, folders),
        Selection::NothingLeft => return Ok(Report::nothing_left(!catalog.folders()?.is_empty())),
    };
    let decision = loaded.decide(context)?;
    let mut report = Report::of(&loaded, &decision);
    if let Some(stranded) = loaded.stranded(context)? {
        (report.reason, report.command) = (stranded.reason, Some(stranded.command));
    }
    if loaded.feature.state.clock > 0 && !loaded.feature.merged {
        report.holders = context.store().live_claims(loaded.feature.id())?.iter().map(Claim::held_by).collect();
    }
    report.candidates = others.into_iter().map(|folder| folder.id).filter(|id| id != loaded.feature.id()).collect();
    if let Decision::Do(next) = &decision
        && with_prompt
        && profile(next.work.step).writes != Writes::ByTool
    {
        let files = loaded.place.source.files(&context.repo);
        // A feature that has no files yet would start with the checkout's Spec Kit files, committed or not.
        let checkout = catalog
            .base_checkout()
            .filter(|_| loaded.place.worktree.is_none())
            .map(|it| crate::files::Disk(it.path.clone()));
        let equipment = checkout.as_ref().map_or(files.as_ref(), |disk| disk);
        let built = prompt::build(context, &loaded, next, files.as_ref(), &[])?;
        report.prompt = Some(prompt::agent_for(context, next.work.step, equipment)?.preview(&built, equipment));
    }
    Ok(report)
}
