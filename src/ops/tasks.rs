//! `tasks`: the tasks of features, or of any file.

use std::path::Path;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::shown;
use crate::catalog::{Catalog, Context, Loaded, Target};
use crate::fail;
use crate::files::read_anywhere;
use crate::runner::transaction::Open;
use crate::spec::layout::{Folder, Layout};
use crate::spec::tasks::{self, Task, TaskFile};
use crate::workflow::graph::Graph;
use crate::workflow::{Feature, TASKS, obstacle};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Pending,
    Ready,
    Active,
    Done,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            State::Pending => "pending",
            State::Ready => "ready",
            State::Active => "active",
            State::Done => "done",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Filter {
    #[default]
    All,
    Ready,
    Blocked,
}

impl Filter {
    fn shows(self, state: State) -> bool {
        match self {
            Filter::All => true,
            Filter::Ready => state == State::Ready,
            Filter::Blocked => state == State::Pending,
        }
    }
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Report {
    pub tasks: Vec<Row>,
    pub total: usize,
    pub done: usize,
    #[serde(flatten)]
    pub file: Option<FileSummary>,
    /// What looks like a task and was not counted, and dependencies that make no sense.
    pub warnings: Vec<Warning>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct FileSummary {
    pub format: Layout,
    pub phases: usize,
    pub first_open_phase: Option<usize>,
    pub first_open_task: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Warning {
    pub path: String,
    pub line: Option<usize>,
    pub message: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Row {
    pub feature: Option<String>,
    pub id: String,
    pub title: String,
    pub phase: String,
    /// The phase's position in the file, from 1.
    pub phase_number: usize,
    pub line: usize,
    pub done: bool,
    pub optional: bool,
    pub state: State,
    pub depends_on: Vec<String>,
    /// For a pending task: the unfinished tasks before it, or else why it cannot start.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waits_for: Vec<String>,
    /// `waits_for` holds a reason, not tasks.
    #[serde(skip)]
    pub is_stopped: bool,
}

/// What is known about a file's tasks besides the file.
#[derive(Default)]
struct Circumstances<'a> {
    loaded: Option<&'a Loaded>,
    active: Vec<String>,
    /// Why nothing in the feature can start.
    halted: Option<String>,
}

impl Report {
    fn of_feature(context: &Context, loaded: &Loaded, halted: Option<String>, filter: Filter) -> Result<Report> {
        let (feature, active) = (&loaded.feature, active_tasks(context, loaded)?);
        let known = Circumstances { loaded: Some(loaded), active, halted };
        Ok(Report::of(&feature.file(TASKS), &feature.docs.tasks, || feature.graph(), filter, &known))
    }

    fn of<'a>(
        path: &str,
        file: &TaskFile,
        graph: impl FnOnce() -> &'a Graph,
        filter: Filter,
        known: &Circumstances,
    ) -> Report {
        let mut report = Report { total: file.tasks.len(), done: file.done_count(), ..Report::default() };
        let warning = |line, message| Warning { path: path.to_owned(), line, message };
        report.warnings.extend(
            file.unplaced.iter().map(|it| warning(Some(it.line), format!("not counted ({}): {}", it.why, it.text))),
        );
        if filter != Filter::All && file.tasks.iter().all(|task| file.is_complete(task)) {
            return report;
        }
        let graph = graph();
        report.warnings.extend(graph.problem().map(|problem| warning(None, problem.to_string())));
        let ids = |indexes: &[usize]| indexes.iter().map(|index| file.tasks[*index].id.clone()).collect::<Vec<_>>();
        let hindrance =
            |task: &Task| known.halted.as_ref().or(known.loaded.and_then(|loaded| loaded.feature.set_aside(task)));
        for (index, task) in file.tasks.iter().enumerate() {
            let state = if file.is_complete(task) {
                State::Done
            } else if known.active.contains(&task.key) {
                State::Active
            } else if hindrance(task).is_none() && graph.is_ready(index, file) {
                State::Ready
            } else {
                State::Pending
            };
            if !filter.shows(state) {
                continue;
            }
            report.tasks.push(Row {
                feature: known.loaded.map(|loaded| loaded.feature.id().to_owned()),
                id: task.id.clone(),
                title: task.title.clone(),
                phase: file.phases[task.phase].title.clone(),
                phase_number: task.phase + 1,
                line: task.line,
                done: task.done,
                optional: task.optional,
                state,
                depends_on: ids(graph.depends_on(index)),
                is_stopped: hindrance(task).is_some(),
                waits_for: match (state, hindrance(task)) {
                    (State::Pending, Some(why)) => vec![why.clone()],
                    (State::Pending, None) => ids(&graph.waits_for(index, file)),
                    _ => Vec::new(),
                },
            });
        }
        report
    }
}

pub fn tasks(context: &Context, target: &Target, filter: Filter) -> Result<Report> {
    let (catalog, mut report) = (context.catalog()?, Report::default());
    let folders = super::status::covered(&catalog, target)?.1;
    for part in catalog.map(&folders, |catalog, folder| of_feature(catalog, folder, target, filter)) {
        let Report { tasks, total, done, warnings, .. } = part?;
        (report.total, report.done) = (report.total + total, report.done + done);
        report.tasks.extend(tasks);
        report.warnings.extend(warnings);
    }
    Ok(report)
}

fn of_feature(catalog: &Catalog, folder: &Folder, target: &Target, filter: Filter) -> Result<Report> {
    // One feature's wrong dependency or unreadable file does not hide the others' tasks.
    let (loaded, halted) = match catalog.load(folder) {
        Ok(loaded) => {
            let halted = halted(&loaded.feature);
            (loaded, halted)
        }
        Err(cause) if target.feature.is_some() => return Err(cause),
        Err(cause) => match (catalog.load_alone(folder), format!("{cause:#}")) {
            (Ok(loaded), message) => (loaded, Some(message)),
            (Err(_), message) => {
                let warnings = vec![Warning { path: folder.path.clone(), line: None, message }];
                return Ok(Report { warnings, ..Report::default() });
            }
        },
    };
    Report::of_feature(catalog.context, &loaded.with_workspaces(catalog.context)?, halted, filter)
}

/// A row for each of the feature's tasks.
pub(super) fn rows(context: &Context, loaded: &Loaded) -> Result<Vec<Row>> {
    Ok(Report::of_feature(context, loaded, halted(&loaded.feature), Filter::All)?.tasks)
}

fn halted(feature: &Feature) -> Option<String> {
    obstacle(feature).filter(|_| !feature.merged).map(|wait| wait.reason().to_owned())
}

/// The keys of the tasks that someone is working on.
fn active_tasks(context: &Context, loaded: &Loaded) -> Result<Vec<String>> {
    if loaded.feature.state.clock == 0 {
        return Ok(Vec::new());
    }
    let claims = context.store().live_claims(loaded.feature.id())?;
    let mut under_way = Vec::new();
    for worktree in if claims.is_empty() { Vec::new() } else { context.repo.worktrees()? } {
        under_way.extend(
            Open::find(context, &worktree)?.filter(|open| claims.iter().any(|claim| claim.id == open.attempt.claim)),
        );
    }
    let claimed = claims.into_iter().filter_map(|claim| claim.task).map(|task| task.key);
    Ok(claimed.chain(under_way.into_iter().flat_map(|open| open.attempt.work.task_keys())).collect())
}

/// The tasks of any file. It needs no repository.
pub fn tasks_of_file(path: &Path, filter: Filter) -> Result<Report> {
    let name = shown(path);
    let Some(bytes) = read_anywhere(path)? else {
        fail!(UnreadableFile, format!("there is no file {name}"), "Give the path of a tasks.md.");
    };
    let file = tasks::parse(&bytes);
    file.check(&name)?;
    let first_open = file.first_open();
    let summary = FileSummary {
        format: Layout::of_file(&shown(&std::path::absolute(path)?).replace('\\', "/"), &file),
        phases: file.phases.len(),
        first_open_phase: first_open.map(|task| task.phase + 1),
        first_open_task: first_open.map(|task| task.id.clone()),
    };
    let graph = Graph::of(&file);
    Ok(Report { file: Some(summary), ..Report::of(&name, &file, || &graph, filter, &Circumstances::default()) })
}
