//! What a forge tells us, in words that are the same for all of them.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::{Code, Failure};
use crate::inert::on_one_line;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Pull {
    pub number: u64,
    pub url: String,
    pub state: PullState,
    pub draft: bool,
    pub branch: String,
    pub base: String,
    /// The commit at the tip of `branch`, as the forge last saw it.
    pub head: String,
    /// Can be missing even when merged: GitLab names none for a fast-forward.
    pub merge_commit: Option<String>,
    pub mergeable: Mergeable,
    pub review: Review,
    /// Auto-merge is on, or it waits in a merge queue.
    pub queued: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PullState {
    Open,
    Merged,
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mergeable {
    /// The forge would merge it, which says nothing of checks that it does not require.
    Yes,
    Conflicting,
    /// The base has to be brought in first.
    Behind,
    /// By any rule of the forge, such as a required check or review that is still to come.
    Blocked,
    /// Still being worked out, or no longer open.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Review {
    NotRequired,
    Approved,
    Awaited,
    ChangesRequested,
}

/// The checks of one commit, with the names of those that decide the state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case", tag = "state", content = "names")]
pub enum Checks {
    /// There is no CI, it has not started yet, or it skipped everything. Never a pass.
    NoneReported,
    Pending(Vec<String>),
    /// Failed or cancelled, whatever else is still running.
    Failed(Vec<String>),
    Passed,
}

impl Checks {
    pub(super) fn of(checks: &[Check]) -> Self {
        let names = |outcomes: &[Outcome]| {
            let matching = checks.iter().filter(|check| outcomes.contains(&check.outcome));
            // Whoever writes the CI files chooses the names, which end up in messages.
            Some(matching.map(|check| on_one_line(&check.name)).collect::<Vec<_>>()).filter(|names| !names.is_empty())
        };
        names(&[Outcome::Failed, Outcome::Cancelled])
            .map(Checks::Failed)
            .or_else(|| names(&[Outcome::Pending]).map(Checks::Pending))
            .or_else(|| names(&[Outcome::Passed]).map(|_| Checks::Passed))
            .unwrap_or(Checks::NoneReported)
    }
}

pub(super) struct Check {
    pub name: String,
    pub outcome: Outcome,
    /// The job whose log the forge may keep.
    pub job: Option<u64>,
    pub url: String,
}

impl Check {
    /// A failure before a cancellation, since the one usually causes the other.
    pub fn first_failure(checks: &[Check]) -> Option<&Check> {
        let first = |outcome| checks.iter().find(|check| check.outcome == outcome);
        first(Outcome::Failed).or_else(|| first(Outcome::Cancelled))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    Pending,
    Passed,
    Skipped,
    Failed,
    Cancelled,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    #[default]
    Squash,
    Merge,
    /// On GitLab this is the project's own merge method, as a rebase there would replace the checked head.
    Rebase,
}

impl FromStr for Method {
    type Err = Failure;

    fn from_str(text: &str) -> Result<Self, Failure> {
        match text.to_ascii_lowercase().as_str() {
            "squash" => Ok(Method::Squash),
            "merge" => Ok(Method::Merge),
            "rebase" => Ok(Method::Rebase),
            _ => Err(Failure::new(
                Code::BadSetting,
                format!("{text:?} is not a merge method"),
                "Choose `squash`, `merge` or `rebase`.",
            )),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Comment {
    pub author: String,
    /// The author has write access, or is the user who is logged in.
    pub trusted: bool,
    pub body: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Run {
    pub id: u64,
    pub branch: String,
    pub head: String,
    pub state: RunState,
    pub url: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    Running,
    Passed,
    /// Ended in any other way than by passing.
    Failed,
}

impl From<Outcome> for RunState {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Pending => RunState::Running,
            Outcome::Passed => RunState::Passed,
            Outcome::Skipped | Outcome::Failed | Outcome::Cancelled => RunState::Failed,
        }
    }
}

/// Of one branch's pull requests, newest first, the one that stands for the branch.
pub(super) fn relevant<T>(pulls: impl IntoIterator<Item = T>, state: impl Fn(&T) -> PullState) -> Option<T> {
    pulls.into_iter().min_by_key(|pull| state(pull) != PullState::Open)
}
