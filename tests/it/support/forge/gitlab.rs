//! The project as GitLab's REST and GraphQL APIs show it.

use git_speckit::forge::{Mergeable, Method, PullState, Review, RunState};
use serde_json::{Value, json};

use super::project::{Ci, Project, PullRequest, US, WRITERS, WorkflowRun};
use super::{Answer, Call, graphql, refuse, text};

const SITE: &str = "http://127.0.0.1/acme/demo";

pub fn answer(project: &mut Project, call: &Call) -> Answer {
    let path = match call.path[..] {
        ["api", "graphql"] => {
            return Ok(graphql::execute(&call.body, &mut |_, name, with| Ok(field(project, name, with))));
        }
        ["api", "v4", "user"] => return Ok(user(project, US)),
        ["api", "v4", "projects", "acme/demo" | "1" | "dev/demo" | "3", ref rest @ ..] => rest,
        ["api", "v4", "projects", "copy/demo"] => return Ok(json!({"id": 4})),
        _ => return refuse(404, "404 Project Not Found"),
    };
    let (body, fork) = (&call.body, matches!(call.path[3], "dev/demo" | "3").then_some(US));
    let pipelines_are_here = fork.is_some() == project.pulls.iter().any(|pull| pull.fork == Some(US));
    match (call.method, path) {
        ("GET", []) if fork.is_some() => Ok(json!({"id": 3, "forked_from_project": {"id": 1}})),
        ("GET", ["pipelines", _, "jobs"] | ["jobs", ..]) if !pipelines_are_here => refuse(404, "404 Not found"),
        ("POST", ["merge_requests"]) if fork.is_some() && body["target_project_id"] != 1 => refuse(422, "No target"),
        ("GET", []) => Ok(json!({"id": 1, "web_url": SITE, "merge_trains_enabled": project.merge_queue})),
        ("GET", ["merge_requests"]) => {
            project.is_unchecked &= !call.query.contains_key("with_merge_status_recheck");
            let mut pulls = project.pulls.clone();
            pulls.retain(|pull| call.query.get("source_branch").is_none_or(|branch| *branch == pull.branch));
            Ok(pulls.iter().rev().map(|pull| merge_request(project, pull)).collect())
        }
        ("POST", ["merge_requests"]) => {
            let [branch, base, title, about] =
                ["source_branch", "target_branch", "title", "description"].map(|key| text(&body[key]));
            let number = project.open(branch, base, title, about, fork)?;
            answer_about(project, call, &number.to_string(), &[])
        }
        (_, ["merge_requests", number, action @ ..]) => answer_about(project, call, number, action),
        ("POST", ["merge_trains", "merge_requests", number]) if project.merge_queue => {
            merge(project, &project.pull(number)?, body).map(|()| json!([{"status": "idle"}]))
        }
        ("GET", ["repository", "commits", commit]) => Ok(match commit.strip_prefix("merge-") {
            Some(head) => json!({"parent_ids": ["base", head]}),
            None => json!({"parent_ids": ["base"]}),
        }),
        ("GET", ["members", "all", id]) => match project.named_by(id)?.as_str() {
            "reporter" => Ok(json!({"access_level": 20})),
            name if WRITERS.contains(&name) => Ok(json!({"access_level": 30})),
            _ => refuse(404, "404 Not found"),
        },
        ("GET", ["pipelines"]) if call.query.contains_key("name") => {
            let is_asked = |run: &&WorkflowRun| {
                run.workflow == call.query["name"] && call.query.get("sha").is_none_or(|commit| *commit == run.head)
            };
            Ok(project.runs.iter().rev().filter(is_asked).map(run).collect())
        }
        ("GET", ["pipelines"]) => {
            let found = pipeline(project, &call.query["sha"]).filter(|_| !project.merge_queue);
            if found.is_none() {
                project.checks_were_read();
            }
            Ok(found.into_iter().collect())
        }
        ("POST", ["pipeline"]) if project.forbids_variables => {
            refuse(400, r#"{"base": ["Insufficient permissions to set pipeline variables"]}"#)
        }
        ("POST", ["pipeline"]) => {
            let id = project.start_run(text(&body["variables"][0]["value"]), text(&body["ref"]))?;
            project.run(&id.to_string()).map(run)
        }
        ("GET", ["pipelines", id]) => project.run(id).map(run),
        ("GET", ["pipelines", id, "jobs"]) => {
            let checks = project.checks_of(&project.named_by(id)?);
            project.checks_were_read();
            let job = |(name, result): &(String, Ci)| json!({"id": project.id_of(name), "name": name, "status": status(*result), "web_url": SITE});
            Ok(checks.iter().rev().map(job).collect())
        }
        ("GET", ["jobs", id, "trace"]) => project.job_log(id),
        _ => refuse(404, "404 Not found"),
    }
}

fn answer_about(project: &mut Project, call: &Call, number: &str, action: &[&str]) -> Answer {
    let (pull, body) = (project.pull(number)?, &call.body);
    match (call.method, action) {
        ("PUT", []) => project.pull_mut(pull.number).squashes = body["squash"] == true,
        (_, []) => project.is_unchecked = false,
        ("PUT", ["merge"]) if project.merge_queue => return refuse(405, "This project requires the merge train"),
        ("PUT", ["merge"]) => merge(project, &pull, body)?,
        ("GET", ["approvals"]) => {
            let left = u8::from(project.review == Review::Awaited);
            let approvals: Value = approvers(project).into_iter().map(|user| json!({"user": user})).collect();
            return Ok(json!({"approvals_left": left, "approved_by": approvals}));
        }
        ("GET", ["reviewers"]) => return Ok(reviewers(project, |state| json!({"state": state}))),
        ("POST", ["notes"]) => project.remark(pull.number, US, text(&body["body"]), false),
        ("GET", ["notes"]) => {
            let mut notes = vec![json!({"system": true, "body": "added 1 commit", "author": user(project, US)})];
            for remark in &pull.remarks {
                notes.push(json!({"system": false, "body": remark.body, "author": user(project, &remark.author)}));
            }
            return Ok(notes.into());
        }
        _ => return refuse(404, "404 Not found"),
    }
    Ok(merge_request(project, &project.pull(number)?))
}

fn user(project: &mut Project, name: &str) -> Value {
    json!({"id": project.id_of(name), "username": name})
}

fn merge(project: &mut Project, pull: &PullRequest, request: &Value) -> Answer<()> {
    if project.is_read_only {
        return refuse(401, "401 Unauthorized");
    }
    let method = if pull.squashes || request["squash"] == true { Method::Squash } else { Method::Merge };
    project.request_merge(pull, request["sha"].as_str(), method)
}

fn approvers(project: &Project) -> Vec<Value> {
    (project.review == Review::Approved).then(|| json!({"username": "maintainer"})).into_iter().collect()
}

/// Each reviewer, as `show` gives it from the state of their review.
fn reviewers(project: &Project, show: impl Fn(&str) -> Value) -> Value {
    match project.review {
        Review::NotRequired => json!([]),
        Review::Approved => json!([show("approved")]),
        Review::Awaited => json!([show("unreviewed")]),
        Review::ChangesRequested => json!([show("reviewed"), show("requested_changes")]),
    }
}

fn status(result: Ci) -> &'static str {
    match result {
        Ci::None | Ci::Pending | Ci::Restarted => "running",
        Ci::Passed => "success",
        Ci::Failed => "failed",
        Ci::Cancelled => "canceled",
        Ci::Skipped | Ci::Neutral => "skipped",
    }
}

fn pipeline(project: &mut Project, commit: &str) -> Option<Value> {
    let checks = project.checks_of(commit);
    let by_weight = [Ci::Pending, Ci::Restarted, Ci::Failed, Ci::Cancelled, Ci::Passed, Ci::Skipped, Ci::Neutral];
    let result = by_weight.into_iter().find(|result| checks.iter().any(|check| check.1 == *result))?;
    let home = if project.pulls.iter().any(|pull| pull.fork == Some(US)) { 3 } else { 1 };
    Some(json!({"id": project.id_of(commit), "project_id": home, "sha": commit, "status": status(result)}))
}

/// With trains, pipelines run on the result of merging, and then on the train's own commit.
fn head_pipeline(project: &mut Project, pull: &PullRequest) -> Option<Value> {
    let mut pipeline = pipeline(project, &pull.head)?;
    if project.merge_queue {
        let kind = if pull.queued { "train" } else { "merge" };
        pipeline["ref"] = format!("refs/merge-requests/{}/{kind}", pull.number).into();
        pipeline["sha"] = format!("{kind}-{}", pull.head).into();
    }
    Some(pipeline)
}

fn run(run: &WorkflowRun) -> Value {
    let status = match run.state {
        RunState::Running => "running",
        RunState::Passed => "success",
        RunState::Failed => "failed",
    };
    let url = format!("{SITE}/-/pipelines/{}", run.id);
    json!({"id": run.id, "ref": run.branch, "sha": run.head, "status": status, "web_url": url})
}

fn merge_request(project: &mut Project, pull: &PullRequest) -> Value {
    let state = match pull.state {
        PullState::Open => "opened",
        PullState::Merged => "merged",
        PullState::Closed => "closed",
    };
    let detail = match project.mergeable(pull) {
        _ if project.is_unchecked => "unchecked",
        Mergeable::Yes => "mergeable",
        Mergeable::Conflicting => "conflict",
        Mergeable::Behind => "need_rebase",
        Mergeable::Blocked if pull.draft => "draft_status",
        Mergeable::Blocked if project.review == Review::Awaited => "not_approved",
        Mergeable::Blocked => "requested_changes",
        Mergeable::Unknown => "not_open",
    };
    json!({
        "iid": pull.number, "title": pull.title, "description": pull.body, "state": state, "draft": pull.draft,
        "source_project_id": pull.fork.map_or(1, |owner| if owner == US { 3 } else { 2 }), "user": {"can_merge": !project.is_read_only}, "target_project_id": 1,
        "source_branch": pull.branch, "target_branch": pull.base, "sha": pull.head,
        "has_conflicts": detail == "conflict", "detailed_merge_status": detail,
        "squash": pull.squashes, "reviewers": reviewers(project, |_| json!({"username": "maintainer"})),
        "head_pipeline": head_pipeline(project, pull), "merge_commit_sha": pull.merge_commit,
        "merge_when_pipeline_succeeds": pull.queued, "web_url": format!("{SITE}/-/merge_requests/{}", pull.number),
    })
}

fn field(project: &mut Project, name: &str, arguments: &Value) -> Option<Value> {
    match name {
        "project" => (arguments["fullPath"] == "acme/demo").then(|| json!({})),
        "mergeRequests" => {
            let (branches, mut pulls) = (arguments["sourceBranches"].as_array()?, project.pulls.clone());
            pulls.retain(|pull| branches.iter().any(|branch| *branch == pull.branch));
            let nodes: Value = pulls.iter().rev().map(|pull| node(project, pull)).collect();
            project.checks_were_read();
            Some(json!({"nodes": nodes}))
        }
        _ => None,
    }
}

/// GraphQL has other names than REST, a string for the number, and most states in capitals.
fn node(project: &mut Project, pull: &PullRequest) -> Value {
    let rest = merge_request(project, pull);
    let pipeline = rest["head_pipeline"]["status"].as_str().map(|status| json!({"status": status.to_uppercase()}));
    let reviewers =
        reviewers(project, |state| json!({"mergeRequestInteraction": {"reviewState": state.to_uppercase()}}));
    json!({
        "iid": pull.number.to_string(), "state": rest["state"], "draft": pull.draft, "webUrl": rest["web_url"],
        "sourceProjectId": rest["source_project_id"], "targetProjectId": 1, "sourceBranch": pull.branch,
        "targetBranch": pull.base, "diffHeadSha": pull.head, "conflicts": rest["has_conflicts"],
        "detailedMergeStatus": text(&rest["detailed_merge_status"]).to_uppercase(), "headPipeline": pipeline,
        "mergeCommitSha": pull.merge_commit, "autoMergeEnabled": pull.queued,
        "approvedBy": {"nodes": approvers(project)}, "reviewers": {"nodes": reviewers},
    })
}
