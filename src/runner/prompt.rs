//! What the agent is told. The instructions never vary within a kind of step and come first, so that
//! providers can cache them. Whatever comes from files or records is data, apart from them.

use std::fmt::Write;

use anyhow::{Context as _, Result};

use super::agent::{Agent, Choice, Prompt};
use super::gates;
use crate::catalog::{Context, Loaded};
use crate::config::{PROMPT_FOLDER, Unit};
use crate::files::Files;
use crate::process::Excerpt;
use crate::project::Within;
use crate::spec::docs::journal;
use crate::spec::layout::Layout;
use crate::spec::text::decode;
use crate::store::{Happened, Step, Work};
use crate::workflow::intake::papers;
use crate::workflow::steps::{BRANCH_PROMPT, COMMON_PROMPT, JOURNAL_PROMPT, STATUS_BLOCKS_PROMPT, Writes, profile};
use crate::workflow::{Briefing, Feature, JOURNAL, Next, RESEARCH};

/// The most of one document that is put into a prompt.
const DOCUMENT_LIMIT: usize = 100_000;

const HISTORY_LINES: usize = 80;

/// The agent for this step: `speckit.agent.<step>` and its like come before the general settings.
pub fn agent_for(context: &Context, step: Step, files: &dyn Files) -> Result<Agent> {
    let (values, step) = (&context.settings.values, step.name());
    let own = |key: &str| values.text(&format!("{key}.{step}"));
    // The general model and arguments belong to the general agent.
    let is_other_agent =
        own("agent").is_some_and(|name| Some(name) != values.text("agent")) || own("agentCommand").is_some();
    let setting = |key: &str| if is_other_agent { own(key) } else { values.for_step(key, step) };
    let extra_args =
        shell_words::split(setting("agentArgs").unwrap_or_default()).map_err(|why| values.invalid("agentArgs", why))?;
    let command = if own("agent").is_some() { own("agentCommand") } else { setting("agentCommand") };
    let choice = Choice { name: setting("agent"), command, model: setting("model"), extra_args: &extra_args };
    match context.project() {
        Some(project) => Agent::choose(choice, &Within(files, project)),
        None => Agent::choose(choice, files),
    }
}

pub fn keeps_journal(context: &Context, feature: &Feature) -> bool {
    let is_usual = feature.folder.layout == Layout::StatusBlocks || feature.docs.tasks.status_blocks;
    context.settings.progress_log.unwrap_or(is_usual) && !feature.folder.is_bare_branch()
}

/// `files` is the project as the agent will find it.
pub fn build(
    context: &Context,
    loaded: &Loaded,
    next: &Next,
    files: &dyn Files,
    conflicts: &[String],
) -> Result<Prompt> {
    let (feature, work) = (&loaded.feature, &next.work);
    let project = context.subproject_of(&feature.folder.path);
    let own = match work.step {
        Step::Implement if feature.folder.is_bare_branch() => Some(BRANCH_PROMPT.to_owned()),
        step => override_for(context, project, step)?,
    };
    let has_command = profile(work.step).has_command && own.is_none() && feature.folder.layout == Layout::Speckit;
    Ok(Prompt {
        command: has_command.then(|| work.step.name()),
        project: project.map(str::to_owned),
        instructions: instructions(context, feature, work, own.as_deref()),
        data: data(context, loaded, next, files, conflicts)?,
    })
}

fn writes_journal(context: &Context, feature: &Feature, step: Step) -> bool {
    keeps_journal(context, feature) && profile(step).writes == Writes::Code && step != Step::Resolve
}

/// `own` takes the place of the step's usual prompt.
fn instructions(context: &Context, feature: &Feature, work: &Work, own: Option<&str>) -> String {
    let particular = papers::own_instructions(work);
    let mut parts = vec![COMMON_PROMPT, own.or(particular).unwrap_or(profile(work.step).prompt)];
    // A user's own prompt does not know what the reply has to hold.
    parts.extend(own.and(particular));
    parts.extend(papers::further_instructions(feature, work.step));
    parts.extend((feature.docs.tasks.status_blocks && !work.tasks.is_empty()).then_some(STATUS_BLOCKS_PROMPT));
    parts.extend(writes_journal(context, feature, work.step).then_some(JOURNAL_PROMPT));
    parts.join("\n")
}

/// The labelled texts, without those that are empty.
fn data(
    context: &Context,
    loaded: &Loaded,
    next: &Next,
    files: &dyn Files,
    conflicts: &[String],
) -> Result<Vec<(String, String)>> {
    let (feature, work) = (&loaded.feature, &next.work);
    let (is_bare, has_journal) = (feature.folder.is_bare_branch(), writes_journal(context, feature, work.step));
    let mut data = Vec::new();
    let mut add = |label: &str, text: String| data.extend((!text.trim().is_empty()).then(|| (label.to_owned(), text)));
    let document = |name: &str| {
        anyhow::Ok(Excerpt::of(&decode(&files.read(&feature.file(name))?.unwrap_or_default()), DOCUMENT_LIMIT))
    };
    if work.step == Step::Implement {
        add("Research", document(RESEARCH)?);
        if has_journal && !feature.state.progress.finished.contains_key(&Step::Implement) {
            add("Requirements", document(feature.folder.layout.spec_file())?);
            add("Design", document(feature.folder.layout.plan_file())?);
        }
    }
    let own_tasks: Vec<_> = work.tasks.iter().filter_map(|task| feature.task(&task.key)).collect();
    if work.step == Step::Implement && (!work.lane.is_empty() || context.policy.unit == Some(Unit::Task)) {
        let blocks = Briefing::of(feature, &context.monorepo(files)?, &own_tasks, files)?.blocks();
        blocks.into_iter().for_each(|(label, text)| add(label, text));
    }
    add("Assignment", assignment(context, loaded, next, files)?);
    papers::material(feature, work).into_iter().for_each(|(label, text)| add(label, text));
    if matches!(work.step, Step::Assess | Step::Question) {
        let tip = loaded.place.branch.as_ref().map_or_else(|| context.base_tip(), |(_, tip)| Ok(*tip))?;
        let committed = context.repo.files(context.repo.tree_of(tip)?);
        add("Codebase", crate::project::survey(&committed, &papers::description(feature))?);
    }
    add("Tasks", own_tasks.iter().map(|task| format!("{}\n", feature.docs.tasks.text_of(task).trim_end())).collect());
    if let Some((_, tip)) = loaded.place.branch.as_ref().filter(|_| is_bare) {
        add("Commits", commit_messages(context, *tip)?);
        add("Pull request", feature.state.progress.pull.as_ref().map(|pull| pull.url.clone()).unwrap_or_default());
    }
    add("Hand-off note", feature.state.watched.handoff.as_ref().and_then(|it| it.note.clone()).unwrap_or_default());
    add("Finding", work.finding.clone().unwrap_or_default());
    add("Files with conflicts", conflicts.join("\n"));
    if has_journal {
        let entries =
            journal::tail(&files.read(&feature.file(JOURNAL))?.unwrap_or_default(), context.settings.progress_tail);
        add("Recent progress", entries.join("\n---\n"));
    }
    if matches!(work.step, Step::Reflect | Step::Retro) {
        add("History", history(context, feature)?);
    }
    if let Some(setback) = feature.setback_of(work) {
        add("Why the last attempt did not pass", setback.account());
    }
    Ok(data)
}

/// The user's prompt for this step: the file in `speckit.prompt.<step>`, else the team's.
fn override_for(context: &Context, project: Option<&str>, step: Step) -> Result<Option<String>> {
    let (repo, key) = (&context.repo, format!("prompt.{step}"));
    let bytes = match context.settings.values.text(&key) {
        Some(path) => {
            let main = super::workspace::first_checkout(context)?.unwrap_or_default();
            Some(std::fs::read(main.join(path)).map_err(|why| context.settings.values.invalid(&key, why))?)
        }
        None => {
            let (files, path) = (repo.files(repo.tree_of(context.base_tip()?)?), format!("{PROMPT_FOLDER}/{step}.md"));
            let own = project.map(|project| Within(&files, project).read(&path)).transpose()?.flatten();
            own.map_or_else(|| files.read(&path), |bytes| Ok(Some(bytes)))?
        }
    };
    Ok(bytes.map(|bytes| decode(&bytes).into_owned()))
}

fn assignment(context: &Context, loaded: &Loaded, next: &Next, files: &dyn Files) -> Result<String> {
    let (feature, work, layout) = (&loaded.feature, &next.work, loaded.feature.folder.layout);
    let (mut text, is_bare) = (format!("Feature: {}\n", feature.id()), feature.folder.is_bare_branch());
    if !is_bare {
        let (spec, plan) = (feature.file(layout.spec_file()), feature.file(layout.plan_file()));
        writeln!(text, "Folder: {}\nSpec file: {spec}\nPlan file: {plan}", feature.folder.path)?;
    }
    if let Some(project) = context.subproject_of(&feature.folder.path) {
        writeln!(text, "The project is in `{project}`, where its .specify folder is and the paths in its tasks start")?;
    }
    if profile(work.step).writes == Writes::Code || work.step == Step::Accept {
        for gate in gates::resolve(context, Some((feature.id(), &feature.state.progress)), files)? {
            writeln!(text, "Gate {}: {}", gate.name, gate.command)?;
        }
    }
    if work.step == Step::Tasks {
        writeln!(text, "Form of a task: {}", layout.task_form())?;
    }
    if let Some((_, tip)) = loaded.place.branch.as_ref().filter(|_| feature.change.is_some() || is_bare) {
        let fork = context
            .repo
            .merge_base(context.base_tip()?, *tip)?
            .context("the feature's branch shares no history with the base")?;
        writeln!(text, "Range of the change: {fork}..HEAD")?;
    }
    if let Some(phase) = &work.phase {
        writeln!(text, "Phase: {phase}")?;
    }
    if !work.tasks.is_empty() {
        writeln!(text, "Task ids: {}", work.task_ids().join(" "))?;
    }
    writeln!(text, "Why now: {}", next.reason)?;
    Ok(text)
}

/// What the branch's own commits say, the oldest first.
fn commit_messages(context: &Context, tip: crate::git::Oid) -> Result<String> {
    let mut text = String::new();
    for id in context.repo.commits_since(context.base_tip()?, tip)?.into_iter().take(HISTORY_LINES).rev() {
        writeln!(text, "{} {}", crate::store::Id(id).short(), context.repo.commit(id)?.message)?;
    }
    Ok(Excerpt::of(&text, DOCUMENT_LIMIT))
}

fn history(context: &Context, feature: &Feature) -> Result<String> {
    let events = context.store().events(context.store().recorded(feature.id())?.tip.as_slice())?;
    let is_telling = |happened: &&Happened| {
        !matches!(happened, Happened::StepStarted { .. } | Happened::Claimed { .. } | Happened::Released { .. })
    };
    let mut lines: Vec<String> =
        events.iter().map(|(_, event)| &event.happened).filter(is_telling).map(Happened::summary).collect();
    lines.drain(..lines.len().saturating_sub(HISTORY_LINES));
    lines.push(format!("In all: {}", feature.state.cost));
    Ok(lines.join("\n"))
}
