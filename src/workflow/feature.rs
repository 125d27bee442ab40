//! Everything that is known about one feature, as a value.

use std::sync::{Arc, OnceLock};

use anyhow::Result;

use super::Monorepo;
use super::graph::{Graph, files_named};
use crate::files::Files;
use crate::spec::docs::roadmap::Planned;
use crate::spec::docs::template::{self, Kind};
use crate::spec::docs::traits::Traits;
use crate::spec::layout::{Folder, Layout};
use crate::spec::tasks::{self, Task, TaskFile};
use crate::spec::text::{checked_markdown, fingerprint, markdown};
use crate::store::{Setback, State, TaskRef, Work};

pub const TASKS: &str = crate::spec::layout::TASKS_FILE;
pub const RESEARCH: &str = "research.md";
pub const ANALYSIS: &str = "analysis.md";
pub const REVIEW: &str = "review.md";
pub const JOURNAL: &str = "progress.md";

/// The files in a feature's folder. One that is still an empty template counts as absent.
#[derive(Clone, Default)]
pub struct Docs {
    pub spec: Option<String>,
    pub plan: Option<String>,
    pub tasks: TaskFile,
    pub has_research: bool,
    pub has_checklist: bool,
    pub analysis: Option<String>,
    pub review: Option<Vec<u8>>,
}

/// What the feature's branch changes, apart from its specs and the tool's bookkeeping.
#[derive(Clone, Debug, Default)]
pub struct CodeChange {
    pub fingerprint: String,
    pub paths: Vec<String>,
}

#[derive(Clone)]
pub struct Feature {
    pub folder: Folder,
    pub docs: Docs,
    pub state: State,
    /// Its work is on the base branch.
    pub merged: bool,
    /// Its entry in the roadmap.
    pub planned: Option<Planned>,
    /// The features that it depends on and that are not done.
    pub waits_for: Vec<String>,
    pub is_depended_on: bool,
    /// Known once no task is left for an agent.
    pub change: Option<CodeChange>,
    monorepo: Monorepo,
    graph: OnceLock<Arc<Graph>>,
}

pub fn task_ref(task: &Task) -> TaskRef {
    TaskRef { id: task.id.clone(), title: task.title.chars().take(200).collect(), key: task.key.clone() }
}

fn wording(document: Option<&str>) -> String {
    let words = document.unwrap_or_default().split_whitespace();
    fingerprint(&words.filter(|word| !matches!(*word, "[" | "]" | "[x]" | "[X]")).collect::<Vec<_>>().join(" "))
}

impl Docs {
    pub fn read(files: &dyn Files, folder: &Folder) -> Result<Docs> {
        // Such a name could not be shared with other clones, nor typed from a suggested command.
        if folder.path.contains(char::is_control) {
            let message = format!("the name of {:?} holds a control character", folder.path);
            crate::fail!(BadFeatureName, message, "Rename the folder.");
        }
        let entries = files.list(&folder.path)?;
        let is_garbled = entries.is_empty() && folder.path.contains(char::REPLACEMENT_CHARACTER);
        if is_garbled || folder.path.contains('\\') {
            let why = if is_garbled { "is not UTF-8" } else { "holds a backslash" };
            crate::fail!(BadFeatureName, format!("the name of {} {why}", folder.path), "Rename the folder.");
        }
        let has = |name: &str| entries.iter().any(|entry| entry.name == name);
        let read = |name: &str| if has(name) { files.read(&format!("{}/{name}", folder.path)) } else { Ok(None) };
        let checked =
            |name: &str, bytes: &[u8]| checked_markdown(bytes, &format!("{}/{name}", folder.path)).map(String::from);
        let text = |name: &str| read(name)?.map(|bytes| checked(name, &bytes)).transpose();
        let written = read(TASKS)?.unwrap_or_default();
        let mut tasks = tasks::parse(&written);
        // A template's samples are no tasks. A file that only looks blank keeps the lines that say why.
        if !tasks.tasks.is_empty() && template::is_blank(Kind::Tasks, &markdown(&written)) {
            tasks = TaskFile::default();
        }
        tasks.check(&format!("{}/{TASKS}", folder.path))?;
        let document = |kind, name| {
            let Some(text) = text(name)?.filter(|text| !template::is_blank(kind, text)) else { return Ok(None) };
            // Once there are tasks, nobody asks whether the earlier files were filled in.
            let copied =
                tasks.tasks.is_empty() && Docs::template(files, folder, kind).is_some_and(|blank| blank == text);
            anyhow::Ok((!copied).then_some(text))
        };
        // Spec Kit's own specify step writes `requirements.md`, which is about the spec's form.
        let checklists =
            if has("checklists") { files.list(&format!("{}/checklists", folder.path))? } else { Vec::new() };
        Ok(Docs {
            spec: document(Kind::Spec, folder.layout.spec_file())?,
            plan: document(Kind::Plan, folder.layout.plan_file())?,
            has_research: has(RESEARCH),
            has_checklist: checklists
                .iter()
                .any(|entry| entry.name.ends_with(".md") && entry.name != "requirements.md"),
            analysis: text(ANALYSIS)?,
            review: read(REVIEW)?.map(|bytes| checked(REVIEW, &bytes).map(|_| bytes)).transpose()?,
            tasks,
        })
    }

    /// The project's template for this kind of file.
    pub fn template(files: &dyn Files, feature: &Folder, kind: Kind) -> Option<String> {
        let name = match kind {
            Kind::Spec => "spec",
            Kind::Plan => "plan",
            Kind::Tasks => "tasks",
        };
        let project = feature.project().map(|project| format!("{project}/")).unwrap_or_default();
        for folder in [".specify/templates/overrides", ".specify/templates"] {
            // A template only helps to spot an unfilled copy, so one that cannot be read counts as absent.
            if let Ok(Some(bytes)) = files.read(&format!("{project}{folder}/{name}-template.md")) {
                return Some(markdown(&bytes).into_owned());
            }
        }
        None
    }

    /// Changes with what the spec says, not with how it is saved or which of its boxes are ticked.
    pub fn spec_fingerprint(&self) -> String {
        wording(self.spec.as_deref())
    }

    pub fn plan_fingerprint(&self) -> String {
        wording(self.plan.as_deref())
    }

    pub fn ticks_fingerprint(&self) -> String {
        let done = self.tasks.tasks.iter().filter(|task| task.done);
        fingerprint(&done.map(|task| task.key.as_str()).collect::<Vec<_>>().join(" "))
    }
}

/// For each task, whether it only sums up others, as a Kiro parent does. The tool ticks those.
pub fn summary_tasks(layout: Layout, file: &TaskFile) -> Vec<bool> {
    let mut is_summary = vec![false; file.tasks.len()];
    if layout.has_summary_tasks() {
        for parent in file.tasks.iter().filter(|task| !task.optional).filter_map(|task| task.parent) {
            is_summary[parent] = true;
        }
    }
    is_summary
}

/// The indexes of the tasks that still have to be done.
pub fn open_tasks(layout: Layout, file: &TaskFile, with_optional: bool) -> Vec<usize> {
    let is_summary = summary_tasks(layout, file);
    let is_open = |index: &usize| {
        let task = &file.tasks[*index];
        !file.is_complete(task) && !is_summary[*index] && (with_optional || !task.optional)
    };
    (0..file.tasks.len()).filter(is_open).collect()
}

impl Feature {
    pub fn new(folder: Folder, docs: Docs, state: State) -> Feature {
        Feature {
            folder,
            docs,
            state,
            merged: false,
            planned: None,
            waits_for: Vec::new(),
            is_depended_on: false,
            change: None,
            monorepo: Monorepo::default(),
            graph: OnceLock::new(),
        }
    }

    pub fn id(&self) -> &str {
        &self.folder.id
    }

    /// The path of a file in the feature's folder.
    pub fn file(&self, name: &str) -> String {
        format!("{}/{name}", self.folder.path)
    }

    pub fn tasks(&self) -> &[Task] {
        &self.docs.tasks.tasks
    }

    pub fn task(&self, key: &str) -> Option<&Task> {
        self.tasks().iter().find(|task| task.key == key)
    }

    /// Whether the task is still in the list, and not complete.
    pub fn is_open(&self, key: &str) -> bool {
        self.task(key).is_some_and(|task| !self.docs.tasks.is_complete(task))
    }

    /// How the last attempt at the same goal went, if it did not pass.
    pub fn setback_of(&self, work: &Work) -> Option<&Setback> {
        self.state.progress.setbacks.get(&work.lane).filter(|setback| setback.work.goal() == work.goal())
    }

    pub fn graph(&self) -> &Graph {
        self.graph.get_or_init(|| Graph::across(&self.docs.tasks, &self.monorepo).into())
    }

    pub fn monorepo(&self) -> &Monorepo {
        &self.monorepo
    }

    pub fn place_in(&mut self, monorepo: Monorepo) {
        if !monorepo.workspaces.is_empty() {
            (self.monorepo, self.graph) = (monorepo, OnceLock::new());
        }
    }

    /// Why this task is not handed to an agent, if it is not.
    pub fn set_aside(&self, task: &Task) -> Option<&String> {
        let progress = &self.state.progress;
        progress.needs_person.get(&task.key).or(progress.blocked_tasks.get(&task.key))
    }

    /// The indexes of the open tasks that an agent may take, now or when those before them are done.
    pub fn workable_tasks(&self, with_optional: bool) -> Vec<usize> {
        let mut open = open_tasks(self.folder.layout, &self.docs.tasks, with_optional);
        open.retain(|index| self.set_aside(&self.tasks()[*index]).is_none());
        let (file, blocked) = (&self.docs.tasks, &self.state.progress.blocked_tasks);
        if !blocked.is_empty() {
            let mut is_held_up = vec![false; file.tasks.len()];
            for &index in self.graph().order().iter().filter(|&&index| !file.is_complete(&file.tasks[index])) {
                is_held_up[index] = blocked.contains_key(&file.tasks[index].key)
                    || self.graph().depends_on(index).iter().any(|&on| is_held_up[on]);
            }
            open.retain(|&index| !is_held_up[index]);
        }
        open
    }

    pub fn description(&self) -> Option<&str> {
        let planned = self.planned.as_ref().map(|planned| planned.definition.as_str());
        self.state.description.as_deref().or(planned).filter(|text| !text.is_empty())
    }

    /// The feature's name in words: its spec's title, else its id.
    pub fn title(&self) -> String {
        let heading = self.docs.spec.iter().flat_map(|spec| spec.lines()).find_map(|line| line.strip_prefix("# "));
        let title = heading.map(|heading| heading.split_once(": ").map_or(heading, |(_, name)| name).trim());
        let is_generic =
            |title: &str| title.is_empty() || ["Requirements", "Spec"].iter().any(|word| title.starts_with(word));
        title.filter(|title| !is_generic(title)).unwrap_or(self.id()).to_owned()
    }

    pub fn traits(&self) -> Traits {
        let named: std::collections::HashSet<String> =
            self.tasks().iter().flat_map(|task| files_named(&task.title)).collect();
        let spec = self.docs.spec.as_deref().or(self.description()).unwrap_or_default();
        Traits::of(spec, self.docs.plan.as_deref().unwrap_or_default(), self.tasks().len(), named.len())
    }
}
