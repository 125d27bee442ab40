//! Whether a step did what it was for, judged by the files alone.

mod conflicts;
mod documents;
mod guards;
mod ticks;
mod workspaces;

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Map, Value};

use super::steps::{Leaves, Writes, profile};
use super::{ANALYSIS, Docs, JOURNAL, Monorepo, REVIEW, TASKS};
use crate::config::TEAM_FILE;
use crate::files::Files;
use crate::git::is_under;
use crate::spec::docs::findings;
use crate::spec::layout::{Folder, Root};
use crate::spec::text::markdown;
use crate::store::{Gate, Step, Work};

/// The table of all features' progress, where a project keeps one.
pub const PROGRESS_TABLE: &str = crate::spec::docs::progress::PATH;

pub struct Evidence<'a> {
    pub folder: &'a Folder,
    pub roots: &'a [Root],
    pub monorepo: &'a Monorepo,
    pub work: &'a Work,
    /// The files when this attempt began, and when it ended.
    pub before: &'a dyn Files,
    pub after: &'a dyn Files,
    /// The files without any of the step's work, that of earlier attempts included.
    pub baseline: &'a dyn Files,
    /// The paths that this attempt changed, and those that differ from the baseline.
    pub touched: &'a [String],
    pub changed: &'a [String],
    pub conflicts: &'a [String],
    pub gates: &'a [Gate],
    pub reply: &'a Map<String, Value>,
}

#[derive(Debug, Default)]
pub struct Ruling {
    /// Why the step does not pass. Empty when it does.
    pub problems: Vec<String>,
    /// Paths that go back to how they were, whether it passes or not.
    pub put_back: Vec<String>,
    /// The keys of the step's tasks that are ticked, or its finding if that is.
    pub ticked: Vec<String>,
    pub needs_person: BTreeMap<String, String>,
    pub no_change: Option<String>,
    /// The files that still have conflict markers.
    pub unresolved: Vec<String>,
    /// Why a person has to approve the result before it merges.
    pub holds: Vec<String>,
    /// The step did its job, and what it found stops the feature.
    pub blocks: Option<String>,
    pub warnings: Vec<String>,
}

impl Evidence<'_> {
    fn file(&self, name: &str) -> String {
        format!("{}/{name}", self.folder.path)
    }

    /// The text of the step's tasks.
    fn request(&self) -> Result<String> {
        let file = Docs::read(self.before, self.folder)?.tasks;
        let own = file.tasks.iter().filter(|task| self.work.tasks.iter().any(|own| own.key == task.key));
        Ok(own.map(|task| file.text_of(task)).collect::<Vec<_>>().join("\n"))
    }
}

fn text(files: &dyn Files, path: &str) -> Result<Option<String>> {
    Ok(files.read(path)?.map(|bytes| markdown(&bytes).into_owned()))
}

/// The files in which projects instruct agents.
pub fn is_instructions(path: &str) -> bool {
    matches!(path.rsplit('/').next(), Some("CLAUDE.md" | "AGENTS.md" | "GEMINI.md"))
        || path.ends_with(".github/copilot-instructions.md")
}

pub fn is_documentation(path: &str) -> bool {
    let is_prose = [".md", ".mdx", ".rst", ".adoc"].iter().any(|ending| path.ends_with(ending));
    is_prose
        || (path.starts_with("docs/") && [".txt", ".png", ".svg", ".jpg"].iter().any(|ending| path.ends_with(ending)))
}

fn is_protected(path: &str) -> bool {
    path.split('/').any(|part| part == TEAM_FILE || part == ".speckit")
        || path == "memory/constitution.md"
        || path.ends_with(".specify/memory/constitution.md")
}

fn is_bookkeeping(evidence: &Evidence, path: &str) -> bool {
    path == PROGRESS_TABLE || [TASKS, JOURNAL, "checklists"].iter().any(|name| is_under(path, evidence.file(name)))
}

pub fn judge(evidence: &Evidence) -> Result<Ruling> {
    let mut ruling = Ruling::default();
    let goal = evidence.work.goal();
    // No gate checks a fix to a document, so it may reach no further than the document's own step.
    let writes = profile(if profile(goal).writes.is_only_documents() { goal } else { evidence.work.step }).writes;
    if writes == Writes::ByTool {
        if goal == Step::Input {
            guards::check(evidence, &mut ruling)?;
        }
        return Ok(ruling);
    }
    check_reach(evidence, writes, &mut ruling);
    if let Err(error) = Docs::read(evidence.after, evidence.folder) {
        ruling.problems.push(format!("it left a file that cannot be read: {error:#}"));
        ruling.put_back.extend(evidence.touched.iter().filter(|path| is_under(path, &evidence.folder.path)).cloned());
        return Ok(ruling);
    }
    for path in evidence.touched.iter().filter(|path| is_under(path, &evidence.folder.path) && path.ends_with(".md")) {
        if *path != evidence.file(ANALYSIS) && evidence.after.read(path)?.is_none() {
            ruling.problems.push(format!("it deleted {path}"));
            ruling.put_back.push(path.clone());
        }
    }
    if goal != Step::Resolve {
        ticks::check(evidence, &mut ruling)?;
    }
    conflicts::check(evidence, &mut ruling)?;
    if !evidence.work.is_for_reply() {
        check_result(evidence, profile(goal).leaves, &mut ruling)?;
    }
    if writes == Writes::Code {
        guards::check(evidence, &mut ruling)?;
    }
    Ok(ruling)
}

fn check_result(evidence: &Evidence, leaves: Leaves, ruling: &mut Ruling) -> Result<()> {
    let problem = match leaves {
        Leaves::NothingParticular => None,
        Leaves::File(name) => documents::file(evidence, name)?,
        Leaves::Filled(kind) => documents::filled(evidence, kind)?,
        Leaves::ClearerSpec => documents::clearer_spec(evidence)?,
        Leaves::Checklist => documents::checklist(evidence)?,
        Leaves::Analysis => documents::analysis(evidence, ruling)?,
        Leaves::Review => documents::review(evidence)?,
        Leaves::Acceptance => documents::acceptance(evidence, ruling),
        Leaves::TickedFinding => return check_finding(evidence, ruling),
        Leaves::TickedTasks => {
            workspaces::check(evidence, ruling)?;
            check_work_was_done(evidence, ruling);
            None
        }
    };
    ruling.problems.extend(problem);
    Ok(())
}

fn check_reach(evidence: &Evidence, writes: Writes, ruling: &mut Ruling) {
    let mut strays = Vec::new();
    for path in evidence.touched.iter().filter(|path| !evidence.conflicts.contains(path)) {
        let is_own = is_under(path, &evidence.folder.path);
        let is_others_tasks =
            !is_own && path.ends_with("/tasks.md") && evidence.roots.iter().any(|root| is_under(path, &root.path));
        let is_allowed = is_own
            || is_instructions(path)
            || writes == Writes::Code
            || (writes == Writes::Documentation && is_documentation(path));
        if is_protected(path) || is_others_tasks {
            ruling.problems.push(format!("it changed {path}, which a step may not change"));
        } else if !is_allowed {
            strays.push(path.as_str());
        } else {
            continue;
        }
        ruling.put_back.push(path.clone());
    }
    if !strays.is_empty() {
        ruling.warnings.push(format!(
            "{} may not change code, so this was put back: {}",
            evidence.work.step,
            strays.join(", ")
        ));
    }
}

fn check_work_was_done(evidence: &Evidence, ruling: &mut Ruling) {
    let has_work =
        evidence.changed.iter().any(|path| !is_bookkeeping(evidence, path) && !ruling.put_back.contains(path));
    if has_work || ruling.ticked.is_empty() {
        return;
    }
    match evidence.reply.get("no_change").and_then(Value::as_str).map(str::trim).filter(|why| !why.is_empty()) {
        Some(why) => ruling.no_change = Some(why.to_owned()),
        None => {
            ruling.problems.push(
                "tasks were ticked, but nothing else changed and the reply gives no `no_change` reason".to_owned(),
            );
            // Ticks with nothing behind them are not progress to carry into the next attempt.
            ruling.put_back.push(evidence.file(TASKS));
            ruling.ticked.clear();
        }
    }
}

fn check_finding(evidence: &Evidence, ruling: &mut Ruling) -> Result<()> {
    let listed = |files: &dyn Files| {
        anyhow::Ok(files.read(&evidence.file(REVIEW))?.and_then(|bytes| findings::feedback(&bytes)).unwrap_or_default())
    };
    let (before, after) = (listed(evidence.before)?, listed(evidence.after)?);
    let wanted = evidence.work.finding.as_deref().unwrap_or_default();
    // Agents add a remark to the finding that they tick.
    let ticked = |all: &[findings::Finding]| {
        all.iter().filter(|finding| finding.done && finding.text.starts_with(wanted)).count()
    };
    if after.len() < before.len() {
        ruling.problems.push("it removed findings from review.md".to_owned());
        ruling.put_back.push(evidence.file(REVIEW));
    } else if ticked(&after) > ticked(&before) {
        ruling.ticked.push(wanted.to_owned());
    } else {
        ruling.problems.push("the finding is not ticked in review.md".to_owned());
    }
    Ok(())
}
