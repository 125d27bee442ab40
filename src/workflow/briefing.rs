//! What someone who does one task needs from the feature's documents, so that each of many workers
//! does not read all of them.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::graph::files_named;
use super::{Feature, Monorepo};
use crate::files::Files;
use crate::process::Excerpt;
use crate::spec::docs::parts::{Part, mentions, parts};
use crate::spec::tasks::Task;
use crate::spec::text::markdown;

const EXCERPT_LIMIT: usize = 12_000;
const MOST_LINKED: usize = 12;
const PROJECT_CONVENTIONS: [&str; 3] = [".specify/memory/constitution.md", "memory/constitution.md", "CONVENTIONS.md"];
const CONVENTION_TITLES: [&str; 3] = ["convention", "coding standard", "code style"];

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Briefing {
    pub acceptance: Vec<Passage>,
    /// The parts of the plan, the contracts and other documents that the task names or that name it.
    pub linked: Vec<Passage>,
    /// The project's, then the feature's, then the epic's. A later one overrides an earlier.
    pub conventions: Vec<Passage>,
    pub workspace: Option<Place>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Passage {
    pub source: String,
    pub text: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Place {
    pub name: String,
    pub path: String,
}

fn add(to: &mut Vec<Passage>, source: &str, text: &str) {
    if !text.trim().is_empty() && !to.iter().any(|known| known.text.contains(text.trim())) {
        to.push(Passage { source: source.to_owned(), text: Excerpt::of(text.trim(), EXCERPT_LIMIT) });
    }
}

/// Each of these is looked for in every document, so there must not be thousands.
fn first_distinct<Name: Clone + Ord>(names: impl IntoIterator<Item = Name>) -> Vec<Name> {
    const MOST_CITED: usize = 100;
    let mut seen = std::collections::BTreeSet::new();
    names.into_iter().filter(|name| seen.insert(name.clone())).take(MOST_CITED).collect()
}

/// Ids such as `FR-012`.
fn requirement_ids(text: &str) -> Vec<&str> {
    let is_id = |word: &&str| {
        word.split_once('-').is_some_and(|(kind, number)| {
            kind.len() > 1
                && kind.bytes().all(|it| it.is_ascii_uppercase())
                && number.starts_with(|c: char| c.is_ascii_digit())
        })
    };
    text.split(|c: char| !c.is_alphanumeric() && c != '-').filter(is_id).collect()
}

/// The headings of the spec that these tasks answer to: `User Story 2` for `[US2]`, and
/// `Requirement 3` for `Requirements: 3.1`.
fn headings_cited(tasks: &[&Task], text: &str) -> Vec<String> {
    let stories = tasks.iter().filter_map(|task| task.story.as_ref()?.strip_prefix("US"));
    let lists = text.split("Requirements").skip(1).filter_map(|rest| rest.lines().next()?.split_once(':'));
    let numbers = lists
        .flat_map(|(_, list)| list.split(','))
        .filter_map(|item| item.trim_matches([' ', '_', '*']).split('.').next()?.parse::<u32>().ok());
    stories
        .map(|story| format!("User Story {story}"))
        .chain(numbers.map(|number| format!("Requirement {number}")))
        .collect()
}

/// Some tasks, with the requirements, headings and paths that their `text` cites.
struct Search<'a> {
    feature: &'a Feature,
    files: &'a dyn Files,
    tasks: &'a [&'a Task],
    text: &'a str,
    ids: Vec<&'a str>,
    headings: Vec<String>,
    paths: Vec<String>,
}

impl Search<'_> {
    /// What a task names may be a folder, huge or a link out of the project. The briefing does without it.
    fn read(&self, path: &str) -> String {
        markdown(&self.files.read(path).ok().flatten().unwrap_or_default()).into_owned()
    }

    fn has_id(&self, text: &str) -> bool {
        self.ids.iter().any(|id| mentions(text, id))
    }

    fn acceptance(&self) -> Vec<Passage> {
        let (feature, mut found) = (self.feature, Vec::new());
        let (source, spec) =
            (feature.file(feature.folder.layout.spec_file()), feature.docs.spec.as_deref().unwrap_or_default());
        for part in parts(spec) {
            if self.has_id(part.title) || self.headings.iter().any(|heading| mentions(part.title, heading)) {
                add(&mut found, &source, part.text);
            }
        }
        add(&mut found, &source, &spec.lines().filter(|line| self.has_id(line)).collect::<Vec<_>>().join("\n"));
        found
    }

    /// The feature's documents that the tasks name, or the parts of them that a `#` leads to.
    fn named_by_tasks(&self) -> Vec<Passage> {
        let (feature, layout, mut found) = (self.feature, self.feature.folder.layout, Vec::new());
        let is_document = |path: &&String| !path.split('/').any(|part| part == ".." || part.is_empty());
        for path in self.paths.iter().filter(is_document).take(MOST_LINKED) {
            let name = path.strip_prefix(&feature.file("")).unwrap_or(path);
            let after_hash = self.text.split_once(&format!("{path}#")).map(|(_, rest)| rest);
            let anchor = after_hash.and_then(|rest| rest.split([' ', ')', '`', ',', '\n', '\r']).next());
            let (source, whole) = (feature.file(name), self.read(&feature.file(name)));
            match anchor.and_then(|anchor| parts(&whole).into_iter().find(|part| part.has_anchor(anchor))) {
                Some(part) => add(&mut found, &source, part.text),
                None if [layout.spec_file(), layout.plan_file(), super::TASKS, super::RESEARCH].contains(&name) => {}
                None => add(&mut found, &source, &whole),
            }
        }
        found
    }

    /// The parts of the plan and the contracts that are about the tasks.
    fn add_naming_tasks(&self, found: &mut Vec<Passage>) -> Result<()> {
        let feature = self.feature;
        let code = self.paths.iter().filter(|path| !path.ends_with(".md"));
        let task_ids = self.tasks.iter().map(|task| &task.id).filter(|id| id.starts_with('T'));
        let names: Vec<&String> = code.chain(&self.headings).chain(task_ids).collect();
        let is_about_them = |text: &str| self.has_id(text) || names.iter().any(|name| mentions(text, name));
        let mut contracts = self.files.list(&feature.file("contracts"))?;
        contracts.retain(|entry| !entry.is_dir && entry.name.ends_with(".md"));
        contracts.sort();
        let contracts = contracts.iter().map(|entry| feature.file(&format!("contracts/{}", entry.name)));
        for source in [feature.file(feature.folder.layout.plan_file())].into_iter().chain(contracts) {
            for part in parts(&self.read(&source)).iter().filter(|part| is_about_them(part.own_text)).take(MOST_LINKED)
            {
                add(found, &source, part.own_text);
            }
        }
        Ok(())
    }

    fn conventions(&self) -> Vec<Passage> {
        let (feature, docs, mut found) = (self.feature, &self.feature.docs, Vec::new());
        let own = feature.folder.project().map(|project| format!("{project}/{}", PROJECT_CONVENTIONS[0]));
        for source in
            PROJECT_CONVENTIONS.map(str::to_owned).into_iter().chain(own).chain([feature.file("conventions.md")])
        {
            add(&mut found, &source, &self.read(&source));
        }
        let is_conventions =
            |part: &Part| CONVENTION_TITLES.iter().any(|title| part.title.to_lowercase().contains(title));
        let layout = feature.folder.layout;
        for (name, document) in [(layout.spec_file(), &docs.spec), (layout.plan_file(), &docs.plan)] {
            for part in parts(document.as_deref().unwrap_or_default()).into_iter().filter(is_conventions) {
                add(&mut found, &feature.file(name), part.text);
            }
        }
        for task in self.tasks {
            let intro = docs.tasks.intro_of(&docs.tasks.phases[task.phase]);
            if intro.lines().any(|line| !line.trim().is_empty() && !line.starts_with('#')) {
                add(&mut found, &feature.file(super::TASKS), intro);
            }
        }
        found
    }
}

impl Briefing {
    /// `files` is the project as the worker will find it.
    pub fn of(feature: &Feature, monorepo: &Monorepo, tasks: &[&Task], files: &dyn Files) -> Result<Briefing> {
        let text = &tasks.iter().map(|task| feature.docs.tasks.text_of(task)).collect::<Vec<_>>().join("\n");
        let search = Search {
            feature,
            files,
            tasks,
            text,
            ids: first_distinct(requirement_ids(text)),
            headings: first_distinct(headings_cited(tasks, text)),
            paths: first_distinct(files_named(text)),
        };
        let mut linked = search.named_by_tasks();
        search.add_naming_tasks(&mut linked)?;
        linked.truncate(MOST_LINKED);
        let workspace = monorepo.of_task(text).map(|index| &monorepo.workspaces[index]);
        Ok(Briefing {
            acceptance: search.acceptance(),
            linked,
            conventions: search.conventions(),
            workspace: workspace.map(|it| Place { name: it.name.clone(), path: it.path.clone() }),
        })
    }

    /// The labelled blocks of a prompt. Some may be empty.
    pub fn blocks(&self) -> [(&'static str, String); 4] {
        let joined =
            |passages: &[Passage]| passages.iter().map(|it| format!("From {}:\n{}\n\n", it.source, it.text)).collect();
        let workspace = self.workspace.as_ref().map(|Place { name, path }| {
            format!("{name}, in {path}/. A change outside it does not pass unless the task names that path.")
        });
        [
            ("Conventions, of which a later one overrides an earlier", joined(&self.conventions)),
            ("Acceptance criteria", joined(&self.acceptance)),
            ("Linked documents", joined(&self.linked)),
            ("Workspace", workspace.unwrap_or_default()),
        ]
    }
}
