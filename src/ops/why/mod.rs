//! `why`: from a line to the task, requirement, agent and gates behind it.
//!
//! Blame gives a commit, `trace` follows that to the recorded steps, and this file describes them.
//! Whatever is inferred and not recorded is said to be so.

mod trace;

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;
use schemars::JsonSchema;
use serde::Serialize;

use crate::catalog::{Catalog, Context};
use crate::fail;
use crate::git::{Blamed, Oid};
use crate::spec::docs::requirements::{self, Requirement};
use crate::spec::layout::Folder;
use crate::spec::tasks::details::files_named;
use crate::store::{GateResult, Id, Passed, Step, TaskRef};
use crate::workflow::Docs;
use trace::{Trace, Tracer};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    pub path: String,
    pub line: Option<usize>,
    /// In the order of their first lines. For one line, there is one.
    pub origins: Vec<Origin>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Origin {
    /// The first and last line of each run of lines that has this origin.
    pub lines: Vec<[usize; 2]>,
    /// What blame says. Null for lines that are not committed.
    pub commit: Option<Id>,
    pub subject: String,
    pub feature: Option<String>,
    /// The file in which the requirements' lines are.
    pub spec: Option<String>,
    /// One step, or each that may have written the lines, the latest first.
    pub steps: Vec<StepOrigin>,
    /// The results that are recorded for the tree of `commit`.
    pub gates: Vec<GateResult>,
    pub certain: bool,
    /// What the records cannot tell, or why there are none.
    pub remark: Option<String>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct StepOrigin {
    /// These three are null when only the commit's ticks are known.
    pub step: Option<Step>,
    pub commit: Option<Id>,
    pub agent: Option<String>,
    pub summary: String,
    pub tasks: Vec<TaskOrigin>,
    pub gates: Vec<GateResult>,
    pub verified: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct TaskOrigin {
    pub id: String,
    pub title: String,
    /// The task's text names the file, which makes it the likeliest of its step's tasks.
    pub names_file: bool,
    pub requirements: Vec<Requirement>,
}

/// `wanted` is `PATH` or `PATH:LINE`, from the folder `within`.
pub fn why(context: &Context, within: &Path, wanted: &str) -> Result<Report> {
    let catalog = context.catalog()?;
    let (path, line) = locate(&super::here(&catalog)?.path, within, wanted)?;
    let blamed = context.repo.blame(None, path.as_bytes(), line.map(|line| line..=line))?;
    let mut by_commit: HashMap<(Option<Oid>, &[u8]), Vec<&Blamed>> = HashMap::new();
    for line in &blamed {
        by_commit.entry((line.commit, &line.path)).or_default().push(line);
    }
    let (tracer, mut origins) = (Tracer::new(&catalog), Vec::new());
    for ((commit, path), lines) in by_commit {
        let Some(commit) = commit else {
            let remark = Some("not committed yet".to_owned());
            let lines = runs(lines.iter().map(|it| it.line));
            origins.push(Origin { lines, remark, certain: true, ..Origin::default() });
            continue;
        };
        for trace in tracer.follow(commit, path, &lines)? {
            origins.push(describe(&catalog, commit, &path.to_str_lossy(), trace)?);
        }
    }
    origins.sort_by_key(|origin| origin.lines.first().copied());
    Ok(Report { path, line, origins })
}

/// The path from the root, and the line. A file whose name ends like a line number wins.
fn locate(root: &Path, within: &Path, wanted: &str) -> Result<(String, Option<usize>)> {
    fn numbered(text: &str) -> Option<(&str, usize)> {
        text.rsplit_once(':').and_then(|(path, number)| Some((path, number.parse().ok()?)))
    }
    let within = dunce::canonicalize(within)?;
    let split = |text| numbered(text).filter(|_| !within.join(text).exists());
    // Compilers add a column.
    let (path, line) = split(wanted).map_or((wanted, None), |(rest, last)| {
        split(rest).map_or((rest, Some(last)), |(path, line)| (path, Some(line)))
    });
    let mut full = PathBuf::new();
    for part in within.join(path).components() {
        match part {
            Component::ParentDir => drop(full.pop()),
            part => full.push(part),
        }
    }
    let real = full.parent().and_then(|folder| Some(dunce::canonicalize(folder).ok()?.join(full.file_name()?)));
    match real.as_ref().and_then(|real| real.strip_prefix(root).ok()).filter(|_| !full.is_dir()) {
        Some(relative) => Ok((super::shown(relative).replace(std::path::MAIN_SEPARATOR, "/"), line)),
        None => fail!(
            CannotBlame,
            format!("{path} is not a file of this worktree"),
            "Name a committed file and, if you like, one of its lines, as in src/main.rs:12."
        ),
    }
}

fn runs(lines: impl Iterator<Item = usize>) -> Vec<[usize; 2]> {
    let mut runs: Vec<[usize; 2]> = Vec::new();
    for line in lines {
        match runs.last_mut() {
            Some([_, last]) if *last + 1 == line => *last = line,
            _ => runs.push([line, line]),
        }
    }
    runs
}

fn describe(catalog: &Catalog, commit: Oid, path: &str, trace: Trace) -> Result<Origin> {
    let (context, stored) = (catalog.context, catalog.context.repo.commit(commit)?);
    let docs = trace.folder.as_ref().map(|folder| documents(catalog, folder, stored.tree)).unwrap_or_default();
    let tasks = |tasks: &[TaskRef]| tasks.iter().map(|task| task_origin(&docs, task, path)).collect();
    let of_step = |passed: &Passed| StepOrigin {
        step: Some(passed.work.step),
        commit: Some(passed.commit),
        agent: Some(passed.agent.clone()),
        summary: passed.summary.clone(),
        tasks: tasks(&passed.work.tasks),
        gates: passed.gates.clone(),
        verified: passed.verified,
    };
    let ticks = (!trace.ticked.is_empty()).then(|| StepOrigin { tasks: tasks(&trace.ticked), ..StepOrigin::default() });
    Ok(Origin {
        lines: runs(trace.lines.into_iter()),
        commit: Some(Id(commit)),
        subject: stored.message.lines().next().unwrap_or_default().to_str_lossy().into_owned(),
        spec: trace.folder.as_ref().map(|folder| format!("{}/{}", folder.path, folder.layout.spec_file())),
        steps: trace.steps.iter().map(of_step).chain(ticks).collect(),
        feature: trace.folder.map(|folder| folder.id),
        gates: context.store().gate_results(stored.tree)?,
        certain: trace.certain,
        remark: trace.remark,
    })
}

/// The feature's documents as the commit had them, else as they are now.
fn documents(catalog: &Catalog, folder: &Folder, tree: Oid) -> Docs {
    let then = Docs::read(&catalog.context.repo.files(tree), folder).ok().filter(|docs| docs.spec.is_some());
    then.or_else(|| Some(catalog.load_alone(folder).ok()?.feature.docs)).unwrap_or_default()
}

fn task_origin(docs: &Docs, wanted: &TaskRef, path: &str) -> TaskOrigin {
    let all = &docs.tasks.tasks;
    let at = (all.iter().position(|task| task.key == wanted.key))
        .or_else(|| all.iter().position(|task| task.id == wanted.id));
    let text = at.map_or(wanted.title.as_str(), |at| docs.tasks.own_text(at));
    // A sub-task that cites nothing serves what its parent cites.
    let parents = std::iter::successors(at.and_then(|at| all[at].parent), |at| all[*at].parent);
    let texts = [text].into_iter().chain(parents.map(|at| docs.tasks.own_text(at)));
    let cited = texts.map(requirements::cited).find(|cited| !cited.is_empty()).unwrap_or_default();
    TaskOrigin {
        id: wanted.id.clone(),
        title: wanted.title.clone(),
        names_file: files_named(text).iter().any(|named| Path::new(path).ends_with(named)),
        requirements: cited.iter().map(|id| requirements::find(docs.spec.as_deref().unwrap_or_default(), id)).collect(),
    }
}
