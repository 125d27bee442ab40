//! `report`: how far features have come and what that took, from their events and their files.

mod attempts;
mod obstacles;

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

pub use attempts::{Attempt, Outcome, busy_periods};
pub use obstacles::Blocker;

use super::{status, tasks};
use crate::catalog::{Catalog, Context, Loaded, Target};
use crate::error::Failure;
use crate::store::{Cost, Event, Happened, Step, Timestamp};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub milestone: Option<String>,
    pub generated: Timestamp,
    pub tasks: status::Counts,
    pub cost: Cost,
    #[serde(flatten)]
    pub effort: Effort,
    /// By kind of step, in the order of the workflow.
    pub steps: Vec<StepTotal>,
    pub features: Vec<FeatureReport>,
    pub next: Option<String>,
    /// The page that was written, if one was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub html: Option<String>,
    /// The first feature that could not be read. The others are reported all the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Effort {
    pub started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    /// The time on the clock during which some step was under way.
    pub active_seconds: f64,
    /// The time of all steps added up, which is more when they ran side by side.
    pub step_seconds: f64,
    pub retries: usize,
    /// Attempts that the tool rolled back, and each `undo` or `rollback` that took progress back.
    pub rollbacks: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct StepTotal {
    pub step: Step,
    pub attempts: usize,
    pub passed: usize,
    pub seconds: f64,
    pub cost: Cost,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct FeatureReport {
    #[serde(flatten)]
    pub status: status::Row,
    pub title: String,
    #[serde(flatten)]
    pub effort: Effort,
    pub blockers: Vec<Blocker>,
    pub no_change: Vec<NoChange>,
    /// Changes to the constitution that the agent proposes.
    pub proposals: Vec<String>,
    pub attempts: Vec<Attempt>,
    /// For the page to draw. As data, that is the job of `tasks` and `graph`.
    #[serde(skip)]
    pub graph: Vec<Node>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct NoChange {
    pub tasks: Vec<String>,
    pub reason: String,
}

#[derive(Debug)]
pub struct Node {
    pub task: tasks::Row,
    /// Indexes into the same list.
    pub depends_on: Vec<usize>,
    /// Every task has a higher one than those it depends on.
    pub rank: usize,
    pub is_blocked: bool,
    /// It is on the longest chain of remaining work.
    pub is_critical: bool,
    pub failures: usize,
}

impl Effort {
    fn of<'a>(attempts: impl Iterator<Item = &'a Attempt> + Clone, rollbacks: usize) -> Effort {
        let periods = busy_periods(attempts.clone());
        Effort {
            started: periods.first().map(|(from, _)| *from),
            ended: periods.last().map(|(_, to)| *to),
            active_seconds: total(periods.iter().map(|(from, to)| to.since(*from).as_secs_f64())),
            step_seconds: total(attempts.clone().map(|attempt| attempt.seconds)),
            retries: attempts.filter(|attempt| attempt.retry).count(),
            rollbacks,
        }
    }
}

/// Seconds added up, to the millisecond in which they are recorded.
fn total(seconds: impl Iterator<Item = f64>) -> f64 {
    (seconds.fold(0.0, |sum, more| sum + more) * 1000.0).round() / 1000.0
}

impl Report {
    /// Every attempt, with its feature.
    pub fn attempts(&self) -> impl Iterator<Item = (&FeatureReport, &Attempt)> + Clone {
        self.features.iter().flat_map(|feature| feature.attempts.iter().map(move |attempt| (feature, attempt)))
    }
}

pub fn report(context: &Context, target: &Target) -> Result<Report> {
    let (catalog, generated) = (context.catalog()?, Timestamp::now());
    let status::Report { milestone, features: rows, next, error, .. } = status::of(&catalog, target)?;
    let (mut tasks, mut cost) = (status::Counts::default(), Cost::default());
    for row in &rows {
        (tasks.total, tasks.done) = (tasks.total + row.tasks.total, tasks.done + row.tasks.done);
        cost += row.cost;
    }
    // Its row says why a feature cannot be read.
    let features = catalog.map(&rows, |catalog, row| {
        FeatureReport::of(catalog.context, row.clone(), read(catalog, &row.id).ok(), generated)
    });
    let features = features.into_iter().collect::<Result<Vec<_>>>()?;
    let attempts = features.iter().flat_map(|feature| &feature.attempts);
    let effort = Effort::of(attempts.clone(), features.iter().map(|feature| feature.effort.rollbacks).sum());
    let steps = by_step(attempts);
    Ok(Report { milestone, generated, tasks, cost, effort, steps, features, next, html: None, error })
}

fn read(catalog: &Catalog, id: &str) -> Result<(Loaded, Vec<tasks::Row>)> {
    let folder = catalog.find(id)?;
    let loaded = catalog.load(&folder).or_else(|_| catalog.load_alone(&folder))?.with_workspaces(catalog.context)?;
    let rows = tasks::rows(catalog.context, &loaded)?;
    Ok((loaded, rows))
}

fn by_step<'a>(attempts: impl Iterator<Item = &'a Attempt>) -> Vec<StepTotal> {
    let mut totals = BTreeMap::new();
    for &Attempt { step, outcome, seconds, cost, .. } in attempts {
        let none = StepTotal { step, attempts: 0, passed: 0, seconds: 0.0, cost: Cost::default() };
        let so_far = totals.entry(step).or_insert(none);
        so_far.attempts += 1;
        so_far.passed += usize::from(outcome == Outcome::Passed);
        so_far.seconds = total([so_far.seconds, seconds].into_iter());
        so_far.cost += cost;
    }
    totals.into_values().collect()
}

impl FeatureReport {
    fn of(
        context: &Context,
        status: status::Row,
        read: Option<(Loaded, Vec<tasks::Row>)>,
        now: Timestamp,
    ) -> Result<FeatureReport> {
        let store = context.store();
        let recorded = store.recorded(&status.id)?;
        let events: Vec<Event> = store.events(recorded.tip.as_slice())?.into_iter().map(|(_, event)| event).collect();
        let live: Vec<String> = store.live_claims(&status.id)?.into_iter().map(|claim| claim.id).collect();
        let attempts = attempts::of(&events, &live, now);
        let rollbacks = attempts.iter().filter(|attempt| attempt.rolled_back).count()
            + events.iter().filter(|event| matches!(event.happened, Happened::Restored { .. })).count();
        let progress = recorded.state.progress;
        let no_change = progress
            .no_change
            .into_iter()
            .map(|(ids, reason)| NoChange { tasks: ids.split_whitespace().map(str::to_owned).collect(), reason });
        let feature = read.as_ref().map(|(loaded, _)| &loaded.feature);
        Ok(FeatureReport {
            title: feature.map_or(status.id.clone(), |feature| feature.title()),
            effort: Effort::of(attempts.iter(), rollbacks),
            blockers: obstacles::blockers(&status, feature, &events),
            no_change: no_change.collect(),
            proposals: progress.proposals,
            graph: read.map(|(loaded, rows)| nodes(&loaded, rows, &attempts)).unwrap_or_default(),
            attempts,
            status,
        })
    }
}

fn nodes(Loaded { feature, .. }: &Loaded, rows: Vec<tasks::Row>, attempts: &[Attempt]) -> Vec<Node> {
    let mut failures: HashMap<&str, usize> = HashMap::new();
    for key in attempts.iter().filter(|it| it.outcome == Outcome::Failed).flat_map(|attempt| &attempt.task_keys) {
        *failures.entry(key).or_default() += 1;
    }
    let graph = feature.graph();
    let node = |(index, (row, task)): (usize, (tasks::Row, &crate::spec::tasks::Task))| Node {
        depends_on: graph.depends_on(index).to_vec(),
        rank: 0,
        is_blocked: row.state != tasks::State::Done && feature.set_aside(task).is_some(),
        is_critical: false,
        failures: failures.get(task.key.as_str()).copied().unwrap_or(0),
        task: row,
    };
    let mut nodes: Vec<Node> = rows.into_iter().zip(feature.tasks()).enumerate().map(node).collect();
    graph.order().iter().enumerate().for_each(|(rank, index)| nodes[*index].rank = rank);
    graph.critical_path(&feature.docs.tasks).into_iter().for_each(|index| nodes[index].is_critical = true);
    nodes
}
