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
        checkSuite { id status workflowRun { databaseId event workflow { name } } }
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
        // The queue brings the base in itself, and a push would cost the place in it.
        (_, "BEHIND") if node["isInMergeQueue"] == true => Mergeable::Yes,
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

/// The rollup keeps a run that a later one of the same workflow or app replaced, often as cancelled. Those are left
/// out. It lacks a workflow's jobs that are yet to be made, so an unfinished workflow counts as a pending check.
pub fn current_checks(contexts: &[Value]) -> Vec<Check> {
    fn run_of(context: &Value) -> ([&Value; 3], Option<u64>) {
        let (name, suite) = (&context["name"], &context["checkSuite"]);
        match &suite["workflowRun"] {
            // An app repeats a check by adding one of the same name to its suite.
            Value::Null => ([name, &suite["id"], &Value::Null], context["databaseId"].as_u64()),
            run => ([name, &run["workflow"]["name"], &run["event"]], run["databaseId"].as_u64()),
        }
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
    let mut checks: Vec<Check> = current.clone().map(check).collect();
    if checks.iter().all(|check| check.outcome != Outcome::Pending) {
        let mut suites = current.map(|context| &context["checkSuite"]).filter(|suite| suite["workflowRun"].is_object());
        let unfinished = suites.find(|suite| suite["status"].as_str().is_some_and(|status| status != "COMPLETED"));
        checks.extend(unfinished.map(|suite| Check {
            name: text(&suite["workflowRun"]["workflow"]["name"]).to_owned(),
            outcome: Outcome::Pending,
            job: None,
            url: String::new(),
        }));
    }
    checks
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
    fn an_apps_later_check_replaces_only_its_own() {
        let check = |suite: u64, id: u64, conclusion: &str| {
            let suite = json!({"id": format!("CS_{suite}"), "status": "QUEUED", "workflowRun": null});
            json!({"name": "build", "databaseId": id, "conclusion": conclusion, "checkSuite": suite})
        };
        let failed = || Checks::Failed(vec!["build".into()]);
        for (contexts, expected) in [
            ([check(1, 11, "SUCCESS"), check(1, 10, "FAILURE")], Checks::Passed),
            ([check(1, 10, "SUCCESS"), check(1, 11, "FAILURE")], failed()),
            ([check(1, 10, "FAILURE"), check(2, 11, "SUCCESS")], failed()),
        ] {
            assert_eq!(Checks::of(&current_checks(&contexts)), expected, "{contexts:?}");
        }
    }

    #[test]
    fn a_workflow_has_not_passed_before_it_ends() {
        let checks = |status: &str| {
            let suite = json!({"status": status, "workflowRun": {"databaseId": 1, "workflow": {"name": "CI"}}});
            Checks::of(&current_checks(&[json!({"name": "lint", "conclusion": "SUCCESS", "checkSuite": suite})]))
        };
        assert_eq!([checks("IN_PROGRESS"), checks("COMPLETED")], [Checks::Pending(vec!["CI".into()]), Checks::Passed]);
    }

    #[test]
    fn a_pull_request_in_the_queue_is_not_behind() {
        let behind = |is_queued| mergeable(&json!({"mergeStateStatus": "BEHIND", "isInMergeQueue": is_queued}));
        assert_eq!([behind(true), behind(false)], [Mergeable::Yes, Mergeable::Behind]);
    }

    #[test]
    fn an_objection_counts_where_no_review_is_required() {
        let reviews = json!({"nodes": [{"state": "APPROVED"}, {"state": "CHANGES_REQUESTED"}]});
        let node = json!({"reviewDecision": null, "latestOpinionatedReviews": reviews});
        assert_eq!(review(&node), Review::ChangesRequested);
    }
}
