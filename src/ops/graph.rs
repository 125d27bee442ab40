//! `graph`: how the remaining work divides among teams, and what bounds the time that it takes.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::tasks::{self, State};
use crate::catalog::{Catalog, Context, Loaded, PassedOver, Selection, Target};
use crate::runner::command_for;
use crate::spec::layout::Folder;
use crate::store::Step;
use crate::workflow::TASKS;
use crate::workflow::graph::{Epic, Strategy};

const DEFAULT_TEAM_SIZE: usize = 3;
const RUN: &str = "run --jobs auto";

#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    /// Null when the epics are features.
    pub feature: Option<String>,
    pub milestone: Option<String>,
    pub strategy: Strategy,
    pub reason: String,
    /// The remaining tasks, in groups that can each start once the groups before are done.
    pub waves: Vec<Vec<String>>,
    pub critical_path: Vec<String>,
    /// The sum of the estimates on the critical path, and of all remaining tasks.
    pub critical_length: f64,
    pub total_length: f64,
    pub teams: Vec<Team>,
    pub blocked: Vec<Blocked>,
    /// Every task, the finished ones too, in file order.
    pub tasks: Vec<Node>,
    /// Features that could not be read, and those that `run --all` leaves alone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub passed_over: Vec<PassedOver>,
    pub next: Option<String>,
}

/// An epic that has work left.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Team {
    pub epic: String,
    pub tasks: Vec<String>,
    /// The next step of a feature that has no open tasks.
    pub step: Option<Step>,
    /// The epics that it waits for.
    pub depends_on: Vec<String>,
    /// The most of its tasks that are in one wave, up to `speckit.maxWorkers`.
    pub workers: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Blocked {
    pub id: String,
    pub reason: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Node {
    /// Unique in the report: `T012`, `T012#2` for a repeated id, `001-notes:T012` among several features.
    pub id: String,
    pub feature: String,
    pub title: String,
    pub epic: String,
    pub state: State,
    pub depends_on: Vec<String>,
    pub estimate: f64,
    /// The length of the longest chain of tasks before it, finished or not.
    pub level: usize,
    /// An index into `waves`. Null for a task that is done or optional.
    pub wave: Option<usize>,
    pub critical: bool,
    pub workspace: Option<String>,
}

/// `speckit.maxWorkers`.
pub fn team_size(context: &Context) -> Result<usize> {
    let size: Option<std::num::NonZeroUsize> = context.settings.values.parsed("maxWorkers")?;
    Ok(size.map_or(DEFAULT_TEAM_SIZE, usize::from))
}

/// The graph of one feature; or, with features as epics, of a milestone or of all that are unfinished.
pub fn graph(context: &Context, target: &Target) -> Result<Report> {
    let catalog = context.catalog()?;
    let report = match catalog.select(target)? {
        Selection::One(folder) => of_feature(context, catalog.load(&folder)?),
        Selection::Milestone(id, folders) => of_features(&catalog, Some(id), &folders),
        Selection::Several(_) => return of_unfinished(&catalog),
        Selection::NothingLeft => of_feature(context, catalog.select_one(None)?),
    };
    Ok(Report { passed_over: catalog.passed_over(), ..report? })
}

/// The features that `run --all` takes.
pub fn graph_of_all(context: &Context) -> Result<Report> {
    of_unfinished(&context.catalog()?)
}

/// A feature that `run --all` leaves alone, and why.
pub(super) fn adopted_midway(folder: &Folder) -> PassedOver {
    let reason = "it was partly ticked already, and may have shipped; name it to run it".to_owned();
    PassedOver { feature: folder.id.clone(), reason }
}

fn of_unfinished(catalog: &Catalog) -> Result<Report> {
    let (mut folders, mut midway) = (Vec::new(), Vec::new());
    for folder in catalog.folders()? {
        match catalog.among_several(folder, catalog.load_alone(folder))? {
            Ok(loaded) if loaded.feature.merged => {}
            Ok(loaded) if loaded.is_adopted_midway() => midway.push(adopted_midway(folder)),
            Ok(_) => folders.push(folder.clone()),
            Err(_) => {}
        }
    }
    let report = of_features(catalog, None, &folders)?;
    Ok(Report { passed_over: catalog.passed_over().into_iter().chain(midway).collect(), ..report })
}

impl Report {
    fn new(context: &Context, epics: &[Epic]) -> Result<Report> {
        let (strategy, reason) = match context.settings.values.parsed("strategy")? {
            Some(chosen) => (chosen, "speckit.strategy says so".to_owned()),
            None => Strategy::suiting(epics),
        };
        Ok(Report {
            feature: None,
            milestone: None,
            strategy,
            reason,
            waves: Vec::new(),
            critical_path: Vec::new(),
            critical_length: 0.0,
            total_length: 0.0,
            teams: Vec::new(),
            blocked: Vec::new(),
            tasks: Vec::new(),
            passed_over: Vec::new(),
            next: None,
        })
    }

    /// Adds a feature's tasks, whose ids start with `prefix`, and returns those ids.
    fn add(&mut self, context: &Context, loaded: &Loaded, prefix: &str, first_wave: usize) -> Result<Vec<String>> {
        let (feature, file, graph) = (&loaded.feature, &loaded.feature.docs.tasks, loaded.feature.graph());
        if let Some(problem) = graph.problem() {
            return Err(problem.failure(&feature.file(TASKS)).into());
        }
        let mut seen: HashMap<&str, usize> = HashMap::new();
        let ids: Vec<String> = (file.tasks.iter())
            .map(|task| match *seen.entry(&task.id).and_modify(|count| *count += 1).or_insert(1) {
                1 => format!("{prefix}{}", task.id),
                nth => format!("{prefix}{}#{nth}", task.id),
            })
            .collect();
        let (mut levels, mut wave_of) = (vec![0; ids.len()], vec![None; ids.len()]);
        for &index in graph.order() {
            levels[index] = graph.depends_on(index).iter().map(|&on| levels[on] + 1).max().unwrap_or(0);
        }
        for (wave, tasks) in (first_wave..).zip(graph.waves(file)) {
            self.waves.resize(self.waves.len().max(wave + 1), Vec::new());
            for index in tasks {
                self.waves[wave].push(ids[index].clone());
                self.total_length += graph.estimate(index);
                wave_of[index] = Some(wave);
            }
        }
        for (index, row) in tasks::rows(context, loaded)?.into_iter().enumerate() {
            let reason = feature.set_aside(&file.tasks[index]).filter(|_| row.state != State::Done);
            self.blocked.extend(reason.map(|reason| Blocked { id: ids[index].clone(), reason: reason.clone() }));
            let workspace = feature.monorepo().of_task(file.own_text(index));
            self.tasks.push(Node {
                id: ids[index].clone(),
                feature: feature.id().to_owned(),
                title: row.title,
                epic: if prefix.is_empty() && !row.phase.is_empty() { row.phase } else { feature.id().to_owned() },
                state: row.state,
                depends_on: graph.depends_on(index).iter().map(|&on| ids[on].clone()).collect(),
                estimate: graph.estimate(index),
                level: levels[index],
                wave: wave_of[index],
                critical: false,
                workspace: workspace.map(|at| feature.monorepo().workspaces[at].name.clone()),
            });
        }
        let whole = feature.state.progress.blocked.clone();
        self.blocked.extend(whole.map(|reason| Blocked { id: feature.id().to_owned(), reason }));
        Ok(ids)
    }

    /// Gives each team as many workers as it can keep busy, and at `most` so many.
    pub(super) fn staff(&mut self, most: usize) {
        let most = if self.strategy == Strategy::SingleSession { 1 } else { most };
        let wave_of: HashMap<&String, _> = self.tasks.iter().map(|node| (&node.id, node.wave)).collect();
        for team in &mut self.teams {
            let mut waves: Vec<_> = team.tasks.iter().map(|id| wave_of[id]).collect();
            waves.sort_unstable();
            team.workers = waves.chunk_by(|one, other| one == other).map(<[_]>::len).max().unwrap_or(1).min(most);
        }
    }

    fn finish(mut self, context: &Context, command: String) -> Result<Report> {
        let critical: HashSet<&String> = self.critical_path.iter().collect();
        for node in self.tasks.iter_mut().filter(|node| critical.contains(&node.id)) {
            node.critical = true;
            self.critical_length += node.estimate;
        }
        self.staff(team_size(context)?);
        let has_work = !self.teams.is_empty() || self.tasks.is_empty() && self.feature.is_some();
        Ok(Report { next: has_work.then_some(command), ..self })
    }
}

fn of_feature(context: &Context, loaded: Loaded) -> Result<Report> {
    let loaded = loaded.with_workspaces(context)?;
    let (feature, file) = (&loaded.feature, &loaded.feature.docs.tasks);
    let epics = feature.graph().epics(file);
    let mut report = Report { feature: Some(feature.id().to_owned()), ..Report::new(context, &epics)? };
    let ids = report.add(context, &loaded, "", 0)?;
    let named = |indexes: &[usize]| indexes.iter().map(|&index| ids[index].clone()).collect::<Vec<_>>();
    let title = |phase: usize| {
        Some(file.phases[phase].title.as_str()).filter(|it| !it.is_empty()).unwrap_or(feature.id()).to_owned()
    };
    report.critical_path = named(&feature.graph().critical_path(file));
    report.teams.extend(epics.iter().map(|epic| Team {
        epic: title(epic.phase),
        tasks: named(&epic.tasks),
        step: None,
        depends_on: epic.depends_on.iter().copied().map(title).collect(),
        workers: 1,
    }));
    report.finish(context, command_for(RUN, feature.id()))
}

/// Where a feature's work ends: its last wave, and the longest chain of tasks that leads there.
#[derive(Clone, Default)]
struct End {
    wave: usize,
    length: f64,
    path: Vec<String>,
}

fn of_features(catalog: &Catalog, milestone: Option<String>, folders: &[Folder]) -> Result<Report> {
    let (context, mut left) = (catalog.context, Vec::new());
    for folder in folders {
        left.extend(catalog.load_among_several(folder)?.ok().map(|it| it.with_workspaces(context)).transpose()?);
    }
    if left.iter().all(|loaded| loaded.feature.merged) {
        catalog.require_none_passed_over()?;
    }
    let included: Vec<String> = left.iter().map(|loaded| loaded.feature.id().to_owned()).collect();
    let epic = |feature: &crate::workflow::Feature| Epic {
        tasks: feature.graph().waves(&feature.docs.tasks).concat(),
        depends_on: (0..included.len()).filter(|&at| feature.waits_for.contains(&included[at])).collect(),
        ..Epic::default()
    };
    let epics: Vec<Epic> = left.iter().filter(|it| !it.feature.merged).map(|it| epic(&it.feature)).collect();
    let mut report = Report { milestone, passed_over: catalog.passed_over(), ..Report::new(context, &epics)? };
    let mut ends: HashMap<String, End> = HashMap::new();
    // Loading has refused any cycle, so one of those left always waits for none of the others.
    while let Some(at) =
        left.iter().position(|it| it.feature.waits_for.iter().all(|id| ends.contains_key(id) || !included.contains(id)))
    {
        let loaded = left.remove(at);
        let (feature, file, graph) = (&loaded.feature, &loaded.feature.docs.tasks, loaded.feature.graph());
        let before = || feature.waits_for.iter().filter_map(|id| ends.get(id));
        let mut end = before().max_by(|one, other| one.length.total_cmp(&other.length)).cloned().unwrap_or_default();
        end.wave = before().map(|end| end.wave).max().unwrap_or(0);
        let ids = report.add(context, &loaded, &format!("{}:", feature.id()), end.wave)?;
        let waves = graph.waves(file);
        end.wave += waves.len();
        for index in graph.critical_path(file) {
            end.length += graph.estimate(index);
            end.path.push(ids[index].clone());
        }
        if !feature.merged {
            let tasks: Vec<String> = waves.concat().into_iter().map(|index| ids[index].clone()).collect();
            report.teams.push(Team {
                epic: feature.id().to_owned(),
                step: if tasks.is_empty() { loaded.decide(context)?.step() } else { None },
                tasks,
                depends_on: feature.waits_for.clone(),
                workers: 1,
            });
        }
        ends.insert(feature.id().to_owned(), end);
    }
    let longest = folders
        .iter()
        .rev()
        .filter_map(|folder| ends.get(&folder.id))
        .max_by(|one, other| one.length.total_cmp(&other.length));
    report.critical_path = longest.map(|end| end.path.clone()).unwrap_or_default();
    let scope =
        report.milestone.as_ref().map_or("--all".to_owned(), |id| format!("--milestone {}", shell_words::quote(id)));
    report.finish(context, format!("git speckit {RUN} {scope}"))
}
