//! The steps whose result is a document pass only when it is really written. Each check returns why
//! its step does not pass.

use anyhow::Result;
use serde_json::Value;

use super::{Evidence, Ruling, text};
use crate::files::Files;
use crate::spec::docs::template::{self, Kind};
use crate::spec::docs::{findings, markers};
use crate::spec::tasks;
use crate::workflow::{ANALYSIS, Docs, REVIEW, TASKS};

fn read(evidence: &Evidence, files: &dyn Files, name: &str) -> Result<String> {
    Ok(text(files, &evidence.file(name))?.unwrap_or_default())
}

pub(super) fn file(evidence: &Evidence, name: &str) -> Result<Option<String>> {
    Ok((!findings::has_content(&read(evidence, evidence.after, name)?)).then(|| format!("{name} is not written")))
}

pub(super) fn filled(evidence: &Evidence, kind: Kind) -> Result<Option<String>> {
    let path = evidence.file(match kind {
        Kind::Spec => evidence.folder.layout.spec_file(),
        Kind::Plan => evidence.folder.layout.plan_file(),
        Kind::Tasks => TASKS,
    });
    let Some(written) = text(evidence.after, &path)? else { return Ok(Some(format!("{path} was not written"))) };
    let blank = Docs::template(evidence.after, evidence.folder, kind);
    if let Some(why) = template::unfilled(kind, &written, blank.as_deref()) {
        return Ok(Some(format!("{path} {why}")));
    }
    let lacks_tasks = matches!(kind, Kind::Tasks) && tasks::parse(written.as_bytes()).tasks.is_empty();
    Ok(lacks_tasks.then(|| format!("{TASKS} lists no tasks")))
}

pub(super) fn clearer_spec(evidence: &Evidence) -> Result<Option<String>> {
    let name = evidence.folder.layout.spec_file();
    let (old, new) = (read(evidence, evidence.before, name)?, read(evidence, evidence.after, name)?);
    let is_clearer = markers::open_questions(&new).len() < markers::open_questions(&old).len()
        || markers::answers(&new) > markers::answers(&old);
    Ok((!is_clearer || template::is_blank(Kind::Spec, &new))
        .then(|| "no open question in the spec was answered".to_owned()))
}

pub(super) fn checklist(evidence: &Evidence) -> Result<Option<String>> {
    Ok((!Docs::read(evidence.after, evidence.folder)?.has_checklist).then(|| "no checklist was written".to_owned()))
}

pub(super) fn analysis(evidence: &Evidence, ruling: &mut Ruling) -> Result<Option<String>> {
    let analysis = read(evidence, evidence.after, ANALYSIS)?;
    let critical = findings::critical(&analysis);
    if !critical.is_empty() {
        ruling.blocks = Some(format!("{} has CRITICAL findings: {}", evidence.file(ANALYSIS), critical.join("; ")));
    }
    Ok(analysis.trim().is_empty().then(|| "the agent gave no report".to_owned()))
}

pub(super) fn review(evidence: &Evidence) -> Result<Option<String>> {
    let listed = findings::feedback(read(evidence, evidence.after, REVIEW)?.as_bytes());
    Ok(listed.is_none().then(|| format!("{REVIEW} has no `## Feedback` section")))
}

pub(super) fn acceptance(evidence: &Evidence, ruling: &mut Ruling) -> Option<String> {
    let Some(is_accepted) = evidence.reply.get("accepted").and_then(Value::as_bool) else {
        return Some("the reply does not end with a JSON block that has `accepted`".to_owned());
    };
    if !is_accepted {
        let reasons = evidence.reply.get("reasons").and_then(Value::as_array).into_iter().flatten();
        let reasons: Vec<&str> = reasons.filter_map(Value::as_str).collect();
        ruling.blocks = Some(format!("not accepted: {}", reasons.join("; ")));
    }
    None
}
