//! A worktree's row on the board.

use schemars::JsonSchema;
use serde::Serialize;

use crate::forge::{Checks, PullState};
use crate::inert::command_for;
use crate::ops::shown;
use crate::ops::status::Counts;
use crate::ops::survey::Look;
use crate::store::{Fix, Timestamp};
use crate::workflow::board::{Phase, Place, PullFact, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum HolderState {
    Live,
    Dead,
    None,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PullSummary {
    pub number: u64,
    pub url: String,
    pub state: PullState,
    pub draft: bool,
    pub checks: Checks,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Row {
    pub path: String,
    pub branch: Option<String>,
    pub feature: Option<String>,
    /// None for the main checkout, and for a worktree that cannot be read.
    pub phase: Option<Phase>,
    pub tasks: Option<Counts>,
    /// The step that is open, with its tasks, and when it began.
    pub step: Option<String>,
    pub step_started: Option<Timestamp>,
    pub holder: HolderState,
    pub held_by: Option<String>,
    pub last_activity: Option<Timestamp>,
    pub pr: Option<PullSummary>,
    pub verdict: Verdict,
    /// It is `done` only because it has been quiet for long, and its work is unfinished.
    pub idle: bool,
    pub fix: Option<Fix>,
    /// The fix is not carried out, and `reason` ends with why.
    pub withheld: bool,
    pub reason: String,
}

impl Row {
    pub(super) fn of(look: &Look) -> Row {
        let feature = look.subject.as_ref().map(|it| &it.loaded.feature).filter(|it| !it.folder.is_bare_branch());
        // With `--jobs`, a task is done on a branch that is not the feature's own.
        let of_step = look.step.as_ref().filter(|_| look.subject.is_none()).map(|(attempt, _)| attempt.feature.clone());
        let tasks = feature.filter(|feature| !feature.tasks().is_empty());
        let pr = match &look.facts.pull {
            PullFact::Known(pull, checks) => Some(PullSummary {
                number: pull.number,
                url: pull.url.clone(),
                state: pull.state,
                draft: pull.draft,
                checks: checks.clone(),
            }),
            _ => None,
        };
        let idle = look.ruling.verdict == Verdict::Done && look.facts.ending().is_none();
        let is_unattended = look.ruling.verdict == Verdict::Ok && !look.facts.is_held;
        let cut_short = look.step.as_ref().filter(|_| is_unattended).map(|(attempt, _)| attempt);
        let mut reasons =
            vec![cut_short.map_or_else(|| look.ruling.reason.clone(), |it| format!("{} was cut short", it.work))];
        let resumable = cut_short.map(|it| it.feature.as_str()).or(feature.filter(|_| idle).map(|it| it.id()));
        reasons.extend(resumable.map(|id| format!("`{}` goes on with it", command_for("run", id))));
        reasons.extend(look.withheld.clone());
        Row {
            path: shown(&look.worktree.path),
            branch: look.worktree.branch.clone(),
            feature: feature.map(|feature| feature.id().to_owned()).or(of_step).or(look.team.clone()),
            phase: (look.facts.place == Place::Linked).then_some(look.facts.phase),
            tasks: tasks.map(|it| Counts { total: it.tasks().len(), done: it.docs.tasks.done_count() }),
            step: look.step.as_ref().map(|(attempt, _)| attempt.work.to_string()),
            step_started: look.step.as_ref().map(|(_, began)| *began),
            holder: match look.holder {
                Some((_, true)) => HolderState::Live,
                Some((_, false)) => HolderState::Dead,
                None => HolderState::None,
            },
            held_by: look.holder.as_ref().map(|(name, _)| name.clone()),
            last_activity: look.last_activity,
            pr,
            verdict: look.ruling.verdict,
            idle,
            fix: look.ruling.fix,
            withheld: look.withheld.is_some(),
            reason: reasons.join("; "),
        }
    }
}
