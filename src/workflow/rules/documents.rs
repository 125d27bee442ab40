//! The steps whose result is a document pass only when it is really written.

use anyhow::Result;
use serde_json::Value;

use super::{Evidence, Ruling, text};
use crate::spec::docs::template::{self, Kind};
use crate::spec::docs::{findings, markers};
use crate::spec::tasks;
use crate::store::Step;
use crate::workflow::{ANALYSIS, Docs, RESEARCH, REVIEW, TASKS};

pub(super) fn check(evidence: &Evidence, ruling: &mut Ruling) -> Result<()> {
    let layout = evidence.folder.layout;
    let read = |name: &str| anyhow::Ok(text(evidence.after, &evidence.file(name))?.unwrap_or_default());
    let lacks_content =
        |name: &str| anyhow::Ok((!findings::has_content(&read(name)?)).then(|| format!("{name} is not written")));
    let problem = match evidence.work.goal() {
        Step::Specify => unfilled(evidence, Kind::Spec, layout.spec_file())?,
        Step::Plan => unfilled(evidence, Kind::Plan, layout.plan_file())?,
        Step::Tasks => unfilled(evidence, Kind::Tasks, TASKS)?
            .or(tasks::parse(read(TASKS)?.as_bytes()).tasks.is_empty().then(|| format!("{TASKS} lists no tasks"))),
        Step::Clarify => {
            let (old, new) = (
                text(evidence.before, &evidence.file(layout.spec_file()))?.unwrap_or_default(),
                read(layout.spec_file())?,
            );
            let is_clearer = markers::open_questions(&new).len() < markers::open_questions(&old).len()
                || markers::answers(&new) > markers::answers(&old);
            (!is_clearer || template::is_blank(Kind::Spec, &new))
                .then(|| "no open question in the spec was answered".to_owned())
        }
        Step::Research => lacks_content(RESEARCH)?,
        Step::Checklist => {
            (!Docs::read(evidence.after, evidence.folder)?.has_checklist).then(|| "no checklist was written".to_owned())
        }
        Step::Analyze => {
            let analysis = read(ANALYSIS)?;
            let critical = findings::critical(&analysis);
            if !critical.is_empty() {
                ruling.blocks =
                    Some(format!("{} has CRITICAL findings: {}", evidence.file(ANALYSIS), critical.join("; ")));
            }
            analysis.trim().is_empty().then(|| "the agent gave no report".to_owned())
        }
        Step::Review => findings::feedback(read(REVIEW)?.as_bytes())
            .is_none()
            .then(|| format!("{REVIEW} has no `## Feedback` section")),
        Step::Accept => match evidence.reply.get("accepted").and_then(Value::as_bool) {
            Some(true) => None,
            Some(false) => {
                let reasons = evidence.reply.get("reasons").and_then(Value::as_array).into_iter().flatten();
                ruling.blocks =
                    Some(format!("not accepted: {}", reasons.filter_map(Value::as_str).collect::<Vec<_>>().join("; ")));
                None
            }
            None => Some("the reply does not end with a JSON block that has `accepted`".to_owned()),
        },
        Step::Release => lacks_content("release.md")?,
        Step::Retro => lacks_content("retro.md")?,
        _ => None,
    };
    ruling.problems.extend(problem);

    Ok(())
}

fn unfilled(evidence: &Evidence, kind: Kind, name: &str) -> Result<Option<String>> {
    let path = evidence.file(name);
    let Some(written) = text(evidence.after, &path)? else { return Ok(Some(format!("{path} was not written"))) };
    let blank = Docs::template(evidence.after, evidence.folder, kind);
    Ok(template::unfilled(kind, &written, blank.as_deref()).map(|why| format!("{path} {why}")))
}
