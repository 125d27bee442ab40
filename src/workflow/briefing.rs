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

impl Briefing {
    /// `files` is the project as the worker will find it.
    pub fn of(feature: &Feature, monorepo: &Monorepo, tasks: &[&Task], files: &dyn Files) -> Result<Briefing> {
        let (file, layout, mut briefing) = (&feature.docs.tasks, feature.folder.layout, Briefing::default());
        let text = tasks.iter().map(|task| file.text_of(task)).collect::<Vec<_>>().join("\n");
        // What a task names may be a folder, huge or a link out of the project. The briefing does without it.
        let read = |path: &str| markdown(&files.read(path).ok().flatten().unwrap_or_default()).into_owned();
        let (spec_path, plan_path) = (feature.file(layout.spec_file()), feature.file(layout.plan_file()));
        let (spec, plan) =
            (feature.docs.spec.as_deref().unwrap_or_default(), feature.docs.plan.as_deref().unwrap_or_default());
        let (ids, headings) = (first_distinct(requirement_ids(&text)), first_distinct(headings_cited(tasks, &text)));
        let paths = first_distinct(files_named(&text));
        let cites = |text: &str| ids.iter().any(|id| mentions(text, id));

        for part in parts(spec) {
            if cites(part.title) || headings.iter().any(|heading| mentions(part.title, heading)) {
                add(&mut briefing.acceptance, &spec_path, part.text);
            }
        }
        add(
            &mut briefing.acceptance,
            &spec_path,
            &spec.lines().filter(|line| cites(line)).collect::<Vec<_>>().join("\n"),
        );

        let is_document =
            |path: &&String| !path.ends_with('/') && !path.split('/').any(|part| part == ".." || part.is_empty());
        for path in paths.iter().filter(is_document).take(MOST_LINKED) {
            let name = path.strip_prefix(&feature.file("")).unwrap_or(path);
            let anchor = text
                .split_once(&format!("{path}#"))
                .and_then(|(_, rest)| rest.split([' ', ')', '`', ',', '\n', '\r']).next());
            let (source, whole) = (feature.file(name), read(&feature.file(name)));
            match anchor.and_then(|anchor| parts(&whole).into_iter().find(|part| part.has_anchor(anchor))) {
                Some(part) => add(&mut briefing.linked, &source, part.text),
                None if [layout.spec_file(), layout.plan_file(), super::TASKS, super::RESEARCH].contains(&name) => {}
                None => add(&mut briefing.linked, &source, &whole),
            }
        }
        let is_about_it = |text: &str| {
            let code = paths.iter().filter(|path| !path.ends_with(".md"));
            cites(text)
                || code
                    .chain(&headings)
                    .chain(tasks.iter().map(|task| &task.id).filter(|id| id.starts_with('T')))
                    .any(|name| mentions(text, name))
        };
        let mut documents = vec![plan_path.clone()];
        let contracts = files
            .list(&feature.file("contracts"))?
            .into_iter()
            .filter(|entry| !entry.is_dir && entry.name.ends_with(".md"));
        documents.extend(contracts.map(|entry| feature.file(&format!("contracts/{}", entry.name))));
        documents[1..].sort();
        for source in &documents {
            for part in parts(&read(source)).iter().filter(|part| is_about_it(part.own_text)).take(MOST_LINKED) {
                add(&mut briefing.linked, source, part.own_text);
            }
        }
        briefing.linked.truncate(MOST_LINKED);

        let own = feature.folder.project().map(|project| format!("{project}/{}", PROJECT_CONVENTIONS[0]));
        for source in
            PROJECT_CONVENTIONS.map(str::to_owned).into_iter().chain(own).chain([feature.file("conventions.md")])
        {
            add(&mut briefing.conventions, &source, &read(&source));
        }
        let is_conventions =
            |part: &Part| CONVENTION_TITLES.iter().any(|title| part.title.to_lowercase().contains(title));
        for (source, document) in [(&spec_path, spec), (&plan_path, plan)] {
            for part in parts(document).into_iter().filter(is_conventions) {
                add(&mut briefing.conventions, source, part.text);
            }
        }
        for phase in tasks.iter().map(|task| &file.phases[task.phase]) {
            let intro = file.intro_of(phase);
            if intro.lines().any(|line| !line.trim().is_empty() && !line.starts_with('#')) {
                add(&mut briefing.conventions, &feature.file(super::TASKS), intro);
            }
        }

        let workspace = monorepo.of_task(&text).map(|index| &monorepo.workspaces[index]);
        briefing.workspace = workspace.map(|it| Place { name: it.name.clone(), path: it.path.clone() });
        Ok(briefing)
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
