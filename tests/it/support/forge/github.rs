//! The project as GitHub's GraphQL and REST APIs show it.

use git_speckit::forge::{Mergeable, Method, PullState, Review, RunState};
use serde_json::{Value, json};

use super::project::{Ci, Project, PullRequest, US, WRITERS, WorkflowRun};
use super::{Answer, Call, graphql, refuse, text};

const SITE: &str = "http://github.localhost/acme/demo";
/// A fork in the project's own organisation, with the same commits.
const SIBLING: &str = "acme/copy";
const WORKFLOW: &str = "qa.yml";

pub fn answer(project: &mut Project, call: &Call) -> Answer {
    let workflow = json!({"id": 1, "name": "QA", "path": format!(".github/workflows/{WORKFLOW}"), "state": "active"});
    let path = match call.path[..] {
        ["graphql"] => return Ok(graphql::execute(&call.body, &mut |on, name, with| field(project, on, name, with))),
        [""] | ["user"] => return Ok(json!({"login": US})),
        ["repos", "acme", "demo", ref rest @ ..] => rest,
        _ => return refuse(404, "Not Found"),
    };
    match *path {
        ["collaborators", login, "permission"] if !login.ends_with("bot") => {
            Ok(json!({"permission": if WRITERS.contains(&login) { "write" } else { "read" }}))
        }
        ["pulls"] if call.body["head_repo"] == SIBLING => {
            let [head, base, title, body] = ["head", "base", "title", "body"].map(|key| text(&call.body[key]));
            Ok(json!({"number": project.open(head.trim_start_matches("acme:"), base, title, body, Some("acme"))?}))
        }
        ["actions", "workflows"] => Ok(json!({"total_count": 1, "workflows": [workflow]})),
        ["actions", "workflows", "1" | WORKFLOW] => Ok(workflow),
        ["actions", "workflows", "1", "dispatches"] => {
            project.start_run(WORKFLOW, text(&call.body["ref"])).map(|id| json!({"workflow_run_id": id}))
        }
        ["actions", "workflows", "1", "runs"] => {
            let is_asked = |run: &&WorkflowRun| {
                run.workflow == WORKFLOW && call.query.get("branch").is_none_or(|branch| *branch == run.branch)
            };
            let runs: Vec<Value> = project.runs.iter().rev().filter(is_asked).take(100).map(run).collect();
            Ok(json!({"total_count": runs.len(), "workflow_runs": runs}))
        }
        ["actions", "runs", id] => project.run(id).map(run),
        ["actions", "jobs", id, "logs"] => project.job_log(id),
        _ => refuse(404, "Not Found"),
    }
}

fn run(run: &WorkflowRun) -> Value {
    let (status, conclusion) = match run.state {
        RunState::Running => ("in_progress", None),
        RunState::Passed => ("completed", Some("success")),
        RunState::Failed => ("completed", Some("failure")),
    };
    json!({
        "id": run.id, "workflow_id": 1, "head_branch": run.branch, "head_sha": run.head, "status": status,
        "conclusion": conclusion, "html_url": format!("{SITE}/actions/runs/{}", run.id),
    })
}

fn field(project: &mut Project, parent: &Value, name: &str, arguments: &Value) -> Answer<Option<Value>> {
    let input = &arguments["input"];
    let subject = [&input["pullRequestId"], &input["subjectId"], &arguments["id"]].map(text).concat();
    let subject = project.pull(subject.trim_start_matches("PR_"));
    let changed = |project: &mut Project, number: u64| {
        let pull = project.pull_mut(number).clone();
        json!({"pullRequest": pull_request(project, &pull), "commentEdge": {"node": {"url": SITE}}})
    };
    Ok(Some(match name {
        "viewer" => json!({"login": US}),
        "__type" => json!({"fields": [{"name": "isInMergeQueue"}, {"name": "mergeQueue"}, {"name": "event"}]}),
        "repository" if arguments["name"] == "copy" => {
            json!({"nameWithOwner": SIBLING, "owner": {"login": "acme"}, "isFork": true, "isInOrganization": true})
        }
        "repository" if arguments["name"] != "demo" => return refuse(404, "Could not resolve to a Repository"),
        "repository" => json!({
            "id": "R_1", "name": "demo", "owner": {"login": "acme"}, "url": SITE, "viewerPermission": if project.is_read_only { "READ" } else { "WRITE" }, "isFork": arguments["owner"] == US,
        }),
        "defaultBranchRef" => json!({"name": project.default_branch()}),
        "node" if arguments.is_object() => pull_request(project, &subject?),
        "pullRequest" if arguments.is_object() => {
            pull_request(project, &project.pull(&arguments["number"].to_string())?)
        }
        "pullRequests" => list(project, arguments),
        "object" => commit(text(&arguments["oid"])),
        "statusCheckRollup" if parent["__typename"] == "Commit" => rollup(project, text(&parent["oid"])),
        "createPullRequest" => {
            let [branch, base, title, body] = ["headRefName", "baseRefName", "title", "body"].map(|k| text(&input[k]));
            if body.chars().count() > 65_536 {
                return refuse(422, "Body is too long");
            }
            let forked = branch.strip_prefix("dev:");
            let number = project.open(forked.unwrap_or(branch), base, title, body, forked.map(|_| US))?;
            changed(project, number)
        }
        "enablePullRequestAutoMerge" if project.forbids_auto_merge => {
            return refuse(422, "Auto merge is not allowed for this repository");
        }
        "mergePullRequest" | "enablePullRequestAutoMerge" | "enqueuePullRequest" => {
            let (pull, method) = (subject?, text(&input["mergeMethod"]).parse().unwrap_or(Method::Merge));
            project.request_merge(&pull, input["expectedHeadOid"].as_str(), method)?;
            changed(project, pull.number)
        }

        "addComment" => {
            let number = subject?.number;
            project.remark(number, US, text(&input["body"]), false);
            changed(project, number)
        }
        _ => return Ok(None),
    }))
}

fn list(project: &mut Project, filter: &Value) -> Value {
    let mut pulls = project.pulls.clone();
    pulls.retain(|pull| {
        filter["headRefName"].as_str().is_none_or(|branch| branch == pull.branch)
            && filter["states"].as_array().is_none_or(|states| states.contains(&state(pull).into()))
    });
    json!({"nodes": pulls.iter().rev().map(|pull| pull_request(project, pull)).collect::<Value>()})
}

fn state(pull: &PullRequest) -> &'static str {
    match pull.state {
        PullState::Open => "OPEN",
        PullState::Merged => "MERGED",
        PullState::Closed => "CLOSED",
    }
}

fn pull_request(project: &mut Project, pull: &PullRequest) -> Value {
    let (mergeable, status) = match project.mergeable(pull) {
        Mergeable::Yes => ("MERGEABLE", "CLEAN"),
        Mergeable::Conflicting => ("CONFLICTING", "DIRTY"),
        Mergeable::Behind => ("MERGEABLE", "BEHIND"),
        Mergeable::Blocked => ("MERGEABLE", "BLOCKED"),
        Mergeable::Unknown => ("UNKNOWN", "UNKNOWN"),
    };
    let decision = match project.review {
        Review::NotRequired => None,
        Review::Approved => Some("APPROVED"),
        Review::Awaited => Some("REVIEW_REQUIRED"),
        Review::ChangesRequested => Some("CHANGES_REQUESTED"),
    };
    let opinions: Value =
        decision.filter(|it| *it != "REVIEW_REQUIRED").map(|it| json!({"state": it})).into_iter().collect();
    let remarks = |reviews: bool| {
        let chosen = pull.remarks.iter().enumerate().filter(|(_, remark)| remark.is_review == reviews);
        let nodes = chosen.map(|(order, remark)| {
            let time = chrono::DateTime::from_timestamp(order as i64, 0);
            json!({
                "author": {"login": remark.author}, "body": remark.body, "viewerDidAuthor": remark.author == US,
                "createdAt": time, "submittedAt": time,
            })
        });
        let draft = pull.draft_review.iter().filter(|_| reviews);
        let draft = draft.map(|body| json!({"author": {"login": US}, "body": body, "state": "PENDING"}));
        json!({"nodes": nodes.chain(draft).collect::<Value>()})
    };
    json!({
        "__typename": "PullRequest", "id": format!("PR_{}", pull.number), "number": pull.number,
        "url": format!("{SITE}/pull/{}", pull.number), "title": pull.title, "body": pull.body, "state": state(pull),
        "isDraft": pull.draft, "headRefName": pull.branch, "headRefOid": pull.head, "baseRefName": pull.base,
        "isCrossRepository": pull.fork.is_some(),
        "headRepositoryOwner": {"login": pull.fork.unwrap_or("acme")},
        "mergeable": mergeable, "mergeStateStatus": status, "latestOpinionatedReviews": {"nodes": opinions},
        "reviewDecision": decision.filter(|_| !project.are_reviews_advisory),
        "mergeCommit": pull.merge_commit.as_deref().map(commit),
        "isMergeQueueEnabled": project.merge_queue, "isInMergeQueue": pull.queued,
        "commits": {"nodes": [{"commit": commit(&pull.head)}]}, "comments": remarks(false), "reviews": remarks(true),
    })
}

fn commit(id: &str) -> Value {
    json!({"__typename": "Commit", "oid": id})
}

fn rollup(project: &mut Project, commit: &str) -> Value {
    let checks = project.checks_of(commit);
    project.checks_were_read();
    let runs = checks.iter().enumerate().map(|(order, (name, result))| {
        let conclusion = match result {
            Ci::None | Ci::Pending => None,
            Ci::Passed | Ci::Restarted => Some("SUCCESS"),
            Ci::Neutral => Some("NEUTRAL"),
            Ci::Failed => Some("FAILURE"),
            Ci::Cancelled => Some("CANCELLED"),
            Ci::Skipped => Some("SKIPPED"),
        };
        let status = if matches!(result, Ci::Pending | Ci::Restarted) { "IN_PROGRESS" } else { "COMPLETED" };
        json!({
            "__typename": "CheckRun", "databaseId": project.id_of(name), "name": name, "conclusion": conclusion,
            "status": status, "detailsUrl": format!("{SITE}/runs/{order}"),
            "checkSuite": {"workflowRun": {"databaseId": 1, "event": "pull_request", "workflow": {"name": "CI"}}},
        })
    });
    if checks.is_empty() { Value::Null } else { json!({"contexts": {"nodes": runs.collect::<Value>()}}) }
}
