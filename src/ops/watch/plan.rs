//! The fixes that need a worker, oldest first and within the caps.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::ops::shown;
use crate::ops::survey::{Look, Survey};
use crate::store::Fix;

const DEFAULT_QA_RUNS: usize = 20;
const DEFAULT_AGENTS: usize = 2;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Entry {
    pub path: String,
    pub branch: Option<String>,
    /// For a branch without a feature, `branch:<name>`.
    pub feature: String,
    pub fix: Fix,
    pub reason: String,
    /// For an orchestrating agent that starts its own worker, after `watch claim`.
    pub prompt: String,
    /// The process and the log of the worker that `--dispatch` started.
    pub pid: Option<u32>,
    pub log: Option<String>,
    /// Which of the survey's looks it is for.
    #[serde(skip)]
    pub(super) look: usize,
}

/// How a worker that drives itself carries on from a claimed fix. The path is a JSON string, so it stays data.
pub(super) fn prompt(look: &Look, fix: Fix) -> String {
    let place = serde_json::Value::from(shown(&look.worktree.path));
    let first = match fix {
        Fix::MergeMain => {
            "A merge is open. Settle the conflicts that `git status` shows, keeping the intent of both sides."
        }
        _ => "Run `git speckit next --prompt --json`, and do what its `prompt` says. If it has none, go to 3.",
    };
    format!(
        "Work has stalled in the git worktree {place}, and `git speckit watch claim` has claimed it for you with the \
         fix `{fix}`. Work only there.\n\n\
         1. {first} Then run `git speckit done`. If that refuses, fix what it names and run it again.\n\
         2. Run `git speckit next --claim --json` and do what its `prompt` says, until it gives no prompt.\n\
         3. Run `git speckit watch work`, which lands the work if the user has asked for that.\n\
         4. End your reply with the four lines STATUS, PR, NEXT and FILES that it printed.\n\n\
         Never push, merge or force anything yourself. If you cannot go on, run `git speckit block -m REASON`.\n"
    )
}

/// A limit on how many workers of one kind run at once.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Cap {
    pub setting: String,
    pub limit: usize,
    /// Live claims and QA runs that count against it, without those in the plan.
    pub at_work: usize,
    /// The fixes that it leaves for a later pass.
    pub deferred: usize,
}

/// Which cap a worker counts against, as an index into those of [`plan`].
fn cap_of(fix: Option<Fix>) -> Option<usize> {
    match fix {
        Some(Fix::Merge) => None,
        Some(Fix::RerunQa) => Some(1),
        _ => Some(0),
    }
}

/// Also returns the caps that make fixes wait for a later pass.
pub(super) fn plan(survey: &Survey) -> Result<(Vec<Entry>, Vec<Cap>)> {
    let (values, store) = (&survey.context.settings.values, survey.context.store());
    let cap = |key: &str, default, at_work| -> Result<Cap> {
        Ok(Cap {
            setting: format!("speckit.{key}"),
            limit: values.parsed(key)?.unwrap_or(default),
            at_work,
            deferred: 0,
        })
    };
    let mut caps = [cap("maxAgents", DEFAULT_AGENTS, 0)?, cap("maxQaRuns", DEFAULT_QA_RUNS, survey.pulls.running())?];
    for (feature, claim) in survey.claims.iter().filter(|(_, claim)| store.is_live(claim)) {
        let repair = survey.subjects.state_of(feature).and_then(|state| state.watched.repair.as_ref());
        if let Some(index) = cap_of(repair.filter(|repair| repair.claim == claim.id).map(|repair| repair.fix)) {
            caps[index].at_work += 1;
        }
    }
    let mut due: Vec<(usize, &Look, Fix)> = (survey.looks.iter().enumerate())
        .filter_map(|(index, look)| Some((index, look, look.due_fix().filter(|fix| fix.needs_worker())?)))
        .collect();
    due.sort_by_key(|(_, look, _)| look.last_activity);
    let mut taken = caps.each_ref().map(|cap| cap.at_work);
    due.retain(|(_, _, fix)| {
        let Some(index) = cap_of(Some(*fix)) else { return true };
        taken[index] += 1;
        let has_room = taken[index] <= caps[index].limit;
        caps[index].deferred += usize::from(!has_room);
        has_room
    });
    let entry = |(index, look, fix): (usize, &Look, Fix)| Entry {
        path: shown(&look.worktree.path),
        branch: look.worktree.branch.clone(),
        feature: look.feature_id().unwrap_or_default().to_owned(),
        fix,
        reason: look.ruling.reason.clone(),
        prompt: prompt(look, fix),
        pid: None,
        log: None,
        look: index,
    };
    Ok((due.into_iter().map(entry).collect(), caps.into_iter().filter(|cap| cap.deferred > 0).collect()))
}
