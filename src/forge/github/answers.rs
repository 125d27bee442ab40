//! What is asked of GitHub about pull requests, checks and runs, and what its answers mean. Sends nothing.

use std::collections::HashMap;

use anyhow::Result;
use bstr::ByteSlice;
use serde::Deserialize;
use serde_json::Value;

use crate::forge::client::{Client, nodes, text};
use crate::forge::model::{Check, Outcome};
use crate::forge::{Mergeable, Pull, PullState, Review, Run};

pub const PULL: &str = "number url state isDraft headRefName baseRefName headRefOid isCrossRepository mergeCommit { oid }
    headRepositoryOwner { login } mergeable mergeStateStatus reviewDecision isInMergeQueue autoMergeRequest { enabledAt }
    latestOpinionatedReviews(first: 100, writersOnly: true) { nodes { state } }";

pub const COMMIT: &str = "oid statusCheckRollup { contexts(first: 100, after: $after) {
    pageInfo { hasNextPage endCursor }
    nodes {
      ... on StatusContext { name: context state targetUrl }
      ... on CheckRun {
        name databaseId status conclusion detailsUrl
        checkSuite { workflowRun { databaseId event workflow { name } } }
      }
    } } }";

pub fn pull(client: &Client, node: &Value) -> Result<Pull> {
    let string = |name: &str| client.read::<String>(&node[name]);
    let state = match text(&node["state"]) {
        "MERGED" => PullState::Merged,
        "CLOSED" => PullState::Closed,
        _ => PullState::Open,
    };
    let in_queue = node["isInMergeQueue"] == true || node["autoMergeRequest"].is_object();
    Ok(Pull {
        number: client.read(&node["number"])?,
        url: string("url")?,
        state,
        draft: node["isDraft"] == true,
        branch: string("headRefName")?,
        base: string("baseRefName")?,
        head: string("headRefOid")?,
        merge_commit: node["mergeCommit"]["oid"].as_str().map(str::to_owned),
        mergeable: mergeable(node),
        review: review(node),
        queued: state == PullState::Open && in_queue,
    })
}

/// A run as REST gives it, or as `gh run list` does.
#[derive(Deserialize)]
pub struct WorkflowRun {
    #[serde(alias = "databaseId")]
    id: u64,
    #[serde(alias = "headBranch")]
    head_branch: Option<String>,
    #[serde(alias = "headSha")]
    head_sha: String,
    conclusion: Option<String>,
    html_url: Option<String>,
    url: Option<String>,
}

impl From<WorkflowRun> for Run {
    fn from(run: WorkflowRun) -> Run {
        Run {
            id: run.id,
            branch: run.head_branch.unwrap_or_default(),
            head: run.head_sha,
            state: outcome(&run.conclusion.unwrap_or_default()).into(),
            url: run.html_url.or(run.url).unwrap_or_default(),
        }
    }
}

fn mergeable(node: &Value) -> Mergeable {
    match (text(&node["mergeable"]), text(&node["mergeStateStatus"])) {
        ("CONFLICTING", _) | (_, "DIRTY") => Mergeable::Conflicting,
        ("UNKNOWN", _) | (_, "UNKNOWN") => Mergeable::Unknown,
        (_, "BEHIND") => Mergeable::Behind,
        (_, "CLEAN" | "UNSTABLE" | "HAS_HOOKS") => Mergeable::Yes,
        _ => Mergeable::Blocked,
    }
}

fn review(node: &Value) -> Review {
    // Where no rule requires a review there is no decision, but a writer's objection still counts.
    let given = |state| nodes(&node["latestOpinionatedReviews"]).iter().any(|review| review["state"] == state);
    match text(&node["reviewDecision"]) {
        "APPROVED" => Review::Approved,
        "REVIEW_REQUIRED" => Review::Awaited,
        "CHANGES_REQUESTED" => Review::ChangesRequested,
        _ if given("CHANGES_REQUESTED") => Review::ChangesRequested,
        _ if given("APPROVED") => Review::Approved,
        _ => Review::NotRequired,
    }
}

/// From the conclusion of a check or a run, which is empty until it ends, or from the state of a commit status.
fn outcome(conclusion: &str) -> Outcome {
    match conclusion.to_ascii_lowercase().as_str() {
        "" | "pending" | "expected" => Outcome::Pending,
        "success" => Outcome::Passed,
        "skipped" | "neutral" => Outcome::Skipped,
        "cancelled" => Outcome::Cancelled,
        _ => Outcome::Failed,
    }
}

/// The rollup keeps a run that a later one of the same workflow replaced, often as cancelled. Those are left out.
pub fn current_checks(contexts: &[Value]) -> Vec<Check> {
    fn run_of(context: &Value) -> ([&str; 3], Option<u64>) {
        let run = &context["checkSuite"]["workflowRun"];
        ([&context["name"], &run["workflow"]["name"], &run["event"]].map(text), run["databaseId"].as_u64())
    }
    let mut latest = HashMap::<_, Option<u64>>::new();
    for (job, run) in contexts.iter().map(run_of) {
        latest.entry(job).and_modify(|known| *known = run.max(*known)).or_insert(run);
    }
    let current = contexts.iter().filter(|context| {
        let (job, run) = run_of(context);
        latest[&job] == run
    });
    let check = |context: &Value| Check {
        name: text(&context["name"]).to_owned(),
        outcome: match context["status"].as_str() {
            // A check that runs again can still carry its earlier conclusion.
            Some(status) if status != "COMPLETED" => Outcome::Pending,
            _ => outcome(context["state"].as_str().unwrap_or(text(&context["conclusion"]))),
        },
        job: context["databaseId"].as_u64(),
        url: context["detailsUrl"].as_str().unwrap_or(text(&context["targetUrl"])).to_owned(),
    };
    current.map(check).collect()
}

/// Passes on a job's log without the time on each line, and without the clean-up that follows an error. Both would
/// crowd the error out of the log's tail.
pub fn up_to_the_error(on_line: &mut dyn FnMut(&[u8])) -> impl FnMut(&[u8]) {
    let (mut has_failed, mut is_over) = (false, false);
    move |line| {
        let is_time = |word: &[u8]| word.to_str().is_ok_and(|word| chrono::DateTime::parse_from_rfc3339(word).is_ok());
        let line = line.split_once_str(" ").filter(|(time, _)| is_time(time)).map_or(line, |(_, rest)| rest);
        has_failed |= line.starts_with(b"##[error]");
        is_over |= has_failed && line.starts_with(b"Post job cleanup.");
        if !is_over {
            on_line(line);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::forge::Checks;

    #[test]
    fn a_later_run_replaces_only_the_same_job_of_the_same_workflow() {
        let job = |workflow: &str, run: u64, conclusion: &str| {
            let run = json!({"databaseId": run, "event": "push", "workflow": {"name": workflow}});
            json!({"name": "build", "conclusion": conclusion, "checkSuite": {"workflowRun": run}})
        };
        let status = |state: &str| json!({"name": "deploy", "state": state});
        for (contexts, expected) in [
            ([job("CI", 2, "SUCCESS"), job("CI", 1, "CANCELLED")], Checks::Passed),
            ([job("CI", 1, "FAILURE"), job("Docs", 2, "SUCCESS")], Checks::Failed(vec!["build".into()])),
            ([job("CI", 1, "SUCCESS"), job("CI", 1, "TIMED_OUT")], Checks::Failed(vec!["build".into()])),
            ([job("CI", 1, "SUCCESS"), status("PENDING")], Checks::Pending(vec!["deploy".into()])),
            ([job("CI", 1, ""), status("ERROR")], Checks::Failed(vec!["deploy".into()])),
        ] {
            assert_eq!(Checks::of(&current_checks(&contexts)), expected, "{contexts:?}");
        }
    }

    #[test]
    fn an_objection_counts_where_no_review_is_required() {
        let reviews = json!({"nodes": [{"state": "APPROVED"}, {"state": "CHANGES_REQUESTED"}]});
        let node = json!({"reviewDecision": null, "latestOpinionatedReviews": reviews});
        assert_eq!(review(&node), Review::ChangesRequested);
    }
}
