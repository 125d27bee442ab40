//! What GitLab's answers about merge requests and pipelines mean, from REST and GraphQL alike. Sends nothing.

use anyhow::Result;
use serde_json::Value;

use crate::forge::client::{Client, nodes, text};
use crate::forge::model::{Check, Outcome};
use crate::forge::{Mergeable, Pull, PullState, Review, Run};

/// REST lists take one branch and leave out pipelines. The aliases are REST's names, so one reader serves both.
pub const LIST: &str = "query($path: ID!, $branches: [String!], $after: String) { project(fullPath: $path) {
    mergeRequests(sourceBranches: $branches, sort: CREATED_DESC, first: 50, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes {
        iid state draft web_url: webUrl sha: diffHeadSha source_branch: sourceBranch target_branch: targetBranch
        source_project_id: sourceProjectId target_project_id: targetProjectId merge_commit_sha: mergeCommitSha
        has_conflicts: conflicts detailed_merge_status: detailedMergeStatus
        merge_when_pipeline_succeeds: autoMergeEnabled approvedBy { nodes { username } } headPipeline { status }
        reviewers { nodes { mergeRequestInteraction { reviewState } } }
      } } } }";

/// What people have said of a merge request, which REST keeps apart from it.
#[derive(Default)]
pub struct Opinions {
    is_approved: bool,
    lacks_approvals: bool,
    /// Only the paid tiers show this in the merge status.
    has_objection: bool,
}

impl Opinions {
    pub fn from_rest(approvals: &Value, reviewers: &[Value]) -> Self {
        Opinions {
            is_approved: approvals["approved_by"][0].is_object(),
            lacks_approvals: approvals["approvals_left"].as_u64().is_some_and(|left| left > 0),
            has_objection: reviewers.iter().any(|reviewer| reviewer["state"] == "requested_changes"),
        }
    }

    /// From a node of [`LIST`].
    pub fn from_list(request: &Value) -> Self {
        let objects = |reviewer: &Value| reviewer["mergeRequestInteraction"]["reviewState"] == "REQUESTED_CHANGES";
        Opinions {
            is_approved: !nodes(&request["approvedBy"]).is_empty(),
            lacks_approvals: false,
            has_objection: nodes(&request["reviewers"]).iter().any(objects),
        }
    }
}

pub fn pull(client: &Client, request: &Value, opinions: &Opinions) -> Result<Pull> {
    let string = |name: &str| client.read::<String>(&request[name]);
    let number = &request["iid"];
    let commits = ["merge_commit_sha", "squash_commit_sha"].map(|name| text(&request[name]));
    let detail = text(&request["detailed_merge_status"]).to_ascii_lowercase();
    Ok(Pull {
        number: number.as_u64().map_or_else(|| client.understood(text(number).parse()), Ok)?,
        url: string("web_url")?,
        state: state(request),
        draft: request["draft"] == true,
        branch: string("source_branch")?,
        base: string("target_branch")?,
        // Empty while GitLab still prepares a new merge request.
        head: text(&request["sha"]).to_owned(),
        merge_commit: commits.into_iter().find(|commit| !commit.is_empty()).map(str::to_owned),
        mergeable: mergeable(&detail, request["has_conflicts"] == true),
        review: review(&detail, opinions),
        queued: is_queued(request),
    })
}

pub fn is_queued(request: &Value) -> bool {
    state(request) == PullState::Open && request["merge_when_pipeline_succeeds"] == true
}

pub fn run(client: &Client, pipeline: &Value) -> Result<Run> {
    Ok(Run {
        id: client.read(&pipeline["id"])?,
        branch: text(&pipeline["ref"]).to_owned(),
        head: text(&pipeline["sha"]).to_owned(),
        state: outcome(pipeline).into(),
        url: text(&pipeline["web_url"]).to_owned(),
    })
}

pub fn state(request: &Value) -> PullState {
    match text(&request["state"]) {
        "merged" => PullState::Merged,
        "closed" => PullState::Closed,
        _ => PullState::Open,
    }
}

fn mergeable(detail: &str, has_conflicts: bool) -> Mergeable {
    match detail {
        // Until the check is done, the conflict flag is that of the previous head.
        "" | "preparing" | "checking" | "unchecked" | "approvals_syncing" | "not_open" => Mergeable::Unknown,
        "conflict" | "broken_status" => Mergeable::Conflicting,
        // The flag is also set for a branch that is gone or has no commits.
        "commits_status" => Mergeable::Blocked,
        _ if has_conflicts => Mergeable::Conflicting,
        "need_rebase" => Mergeable::Behind,
        "mergeable" => Mergeable::Yes,
        _ => Mergeable::Blocked,
    }
}

fn review(detail: &str, opinions: &Opinions) -> Review {
    // The status names only the first obstacle.
    if detail == "requested_changes" || opinions.has_objection {
        Review::ChangesRequested
    } else if matches!(detail, "not_approved" | "code_owners_approval") || opinions.lacks_approvals {
        Review::Awaited
    } else if opinions.is_approved {
        Review::Approved
    } else {
        Review::NotRequired
    }
}

/// Of a pipeline or a job.
pub fn outcome(work: &Value) -> Outcome {
    match text(&work["status"]).to_ascii_lowercase().as_str() {
        "success" => Outcome::Passed,
        "skipped" => Outcome::Skipped,
        "failed" => Outcome::Failed,
        "canceled" | "canceling" => Outcome::Cancelled,
        _ => Outcome::Pending,
    }
}

/// A whole pipeline as one check.
pub fn whole(pipeline: &Value) -> Check {
    Check { name: "pipeline".into(), outcome: outcome(pipeline), job: None, url: text(&pipeline["web_url"]).to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_merge_status_names_one_obstacle() {
        for (detail, has_conflicts, expected) in [
            ("unchecked", true, (Mergeable::Unknown, Review::NotRequired)),
            ("commits_status", true, (Mergeable::Blocked, Review::NotRequired)),
            ("not_approved", true, (Mergeable::Conflicting, Review::Awaited)),
            ("code_owners_approval", false, (Mergeable::Blocked, Review::Awaited)),
            ("requested_changes", false, (Mergeable::Blocked, Review::ChangesRequested)),
            ("discussions_not_resolved", false, (Mergeable::Blocked, Review::NotRequired)),
        ] {
            assert_eq!((mergeable(detail, has_conflicts), review(detail, &Opinions::default())), expected, "{detail}");
        }
    }
}
