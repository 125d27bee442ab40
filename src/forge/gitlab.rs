//! GitLab, through `glab api`.
//!
//! The `mr` commands take a description only as an argument, open an editor for some of them, and schedule a merge
//! that was meant to happen now, so none of them is used.
//!
//! GitLab has no named workflows. Ours is a pipeline started with the variable `SPECKIT_WORKFLOW` and found again by
//! its name, which the project sets with `workflow:name`.

use std::collections::HashMap;
use std::sync::OnceLock;

use anyhow::Result;
use serde_json::{Value, json};

use super::client::{Client, escape, next_page, nodes, optional, text};
use super::locate::{Place, folder_in};
use super::model::{Check, Outcome, relevant};
use super::{Backend, Checks, Comment, Kind, Mergeable, Method, Pull, PullState, Review, Run};

pub(super) const KIND: Kind = Kind {
    id: "gitlab",
    name: "GitLab",
    program: "glab",
    public_host: "gitlab.com",
    host_variable: "GITLAB_HOST",
    repo_variable: "GITLAB_REPO",
    quiet: &[("GLAB_NO_PROMPT", "true"), ("GLAB_CHECK_UPDATE", "false")],
    host_option: Some("--hostname"),
    folder_variable: Some("GITLAB_SUBFOLDER"),
    connect: |client| Box::new(GitLab { client, folder: OnceLock::new() }),
};

const BRANCHES_PER_QUERY: usize = 50;
/// The lowest access level that can push.
const DEVELOPER: u64 = 30;

/// REST lists take one branch and leave out pipelines. The aliases are REST's names, so one reader serves both.
const LIST: &str = "query($path: ID!, $branches: [String!], $after: String) { project(fullPath: $path) {
    mergeRequests(sourceBranches: $branches, sort: CREATED_DESC, first: 50, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes {
        iid state draft web_url: webUrl sha: diffHeadSha source_branch: sourceBranch target_branch: targetBranch
        source_project_id: sourceProjectId target_project_id: targetProjectId merge_commit_sha: mergeCommitSha
        has_conflicts: conflicts detailed_merge_status: detailedMergeStatus
        merge_when_pipeline_succeeds: autoMergeEnabled approvedBy { nodes { username } } headPipeline { status }
      } } } }";

struct GitLab {
    client: Client,
    /// The folder that GitLab is served under, once that has been needed.
    folder: OnceLock<Option<String>>,
}

impl GitLab {
    fn endpoint(&self, rest: &str) -> String {
        endpoint_in(self.path(&self.client.place), rest)
    }

    /// A URL cannot tell a folder from a group, so the client's settings do.
    fn find_folder(&self) -> Option<String> {
        let host = format!("--host={}", self.client.place.host);
        let setting = |name| self.client.output(&["config", "get", name, &host], &[]).ok();
        (self.client.configured_folder())
            .or_else(|| folder_in(&format!("/{}", setting("subfolder")?)))
            .or_else(|| folder_in(&setting("api_host")?))
    }

    /// The first answer from the project, or else from the branch's fork, where its pipelines usually run.
    fn here_or_in_fork<T>(&self, branch: &str, mut ask: impl FnMut(&str) -> Result<Option<T>>) -> Result<Option<T>> {
        let paths = [self.path(&self.client.place)].into_iter().chain(self.fork(&self.client, branch));
        paths.map(&mut ask).find_map(Result::transpose).transpose()
    }

    /// Tells whether a merge request comes from the repository that its branch is pushed to.
    fn ours_among<'a>(&'a self, branches: &[&str]) -> Result<impl Fn(&Value) -> bool + use<'a>> {
        let mut ids = HashMap::new();
        for fork in branches.iter().filter_map(|branch| self.fork(&self.client, branch)) {
            if !ids.contains_key(fork) {
                ids.insert(fork, self.client.get::<Value>(&endpoint_in(fork, ""))?["id"].clone());
            }
        }
        Ok(move |request: &Value| {
            let fork = self.fork(&self.client, text(&request["source_branch"]));
            Some(&request["source_project_id"]) == fork.map_or(Some(&request["target_project_id"]), |it| ids.get(it))
        })
    }

    fn get(&self, rest: &str) -> Result<Value> {
        self.client.get(&self.endpoint(rest))
    }

    fn get_all(&self, rest: &str) -> Result<Vec<Value>> {
        self.client.get_all(&self.endpoint(rest))
    }

    fn send(&self, method: &str, rest: &str, body: Value) -> Result<Value> {
        self.client.send(method, &self.endpoint(rest), &body)
    }

    fn pull(&self, request: &Value, approvals: &Value) -> Result<Pull> {
        let string = |name: &str| self.client.read::<String>(&request[name]);
        let number = &request["iid"];
        let commits = ["merge_commit_sha", "squash_commit_sha"].map(|name| text(&request[name]));
        let detail = text(&request["detailed_merge_status"]).to_ascii_lowercase();
        Ok(Pull {
            number: number.as_u64().map_or_else(|| self.client.understood(text(number).parse()), Ok)?,
            url: string("web_url")?,
            state: state(request),
            draft: request["draft"] == true,
            branch: string("source_branch")?,
            base: string("target_branch")?,
            // Empty while GitLab still prepares a new merge request.
            head: text(&request["sha"]).to_owned(),
            merge_commit: commits.into_iter().find(|commit| !commit.is_empty()).map(str::to_owned),
            mergeable: mergeable(&detail, request["has_conflicts"] == true),
            review: review(&detail, approvals),
            queued: state(request) == PullState::Open && request["merge_when_pipeline_succeeds"] == true,
        })
    }

    /// The pipeline that ran on `pull.head`, or on the result of merging it. The head pipeline can be an older one.
    fn pipeline(&self, pull: &Pull) -> Result<Value> {
        let request = self.get(&format!("/merge_requests/{}", pull.number))?;
        let pipeline = &request["head_pipeline"];
        let mut covers_head = pipeline["sha"] == *pull.head;
        if !covers_head && text(&pipeline["ref"]).starts_with("refs/merge-requests/") {
            let commit = format!("/repository/commits/{}", escape(text(&pipeline["sha"])));
            let tested: Value = self.client.get(&self.endpoint_beside(pipeline, &commit))?;
            covers_head = tested["parent_ids"][1] == *pull.head;
        }
        if covers_head || pull.head.is_empty() {
            return Ok(pipeline.clone());
        }
        let newest = format!("/pipelines?sha={}&per_page=1", escape(&pull.head));
        let ask = |path: &str| Ok(self.client.get::<Vec<Value>>(&endpoint_in(path, &newest))?.pop());
        Ok(self.here_or_in_fork(&pull.branch, ask)?.unwrap_or_default())
    }

    /// In the project that `pipeline` ran in.
    fn endpoint_beside(&self, pipeline: &Value, rest: &str) -> String {
        pipeline["project_id"].as_u64().map_or_else(|| self.endpoint(rest), |id| endpoint_in(&id.to_string(), rest))
    }

    fn read_run(&self, pipeline: &Value) -> Result<Run> {
        Ok(Run {
            id: self.client.read(&pipeline["id"])?,
            branch: text(&pipeline["ref"]).to_owned(),
            head: text(&pipeline["sha"]).to_owned(),
            state: outcome(pipeline).into(),
            url: text(&pipeline["web_url"]).to_owned(),
        })
    }

    fn can_write(&self, user: u64) -> Result<bool> {
        let member = optional(self.get(&format!("/members/all/{user}")))?;
        Ok(member.and_then(|member| member["access_level"].as_u64()).is_some_and(|level| level >= DEVELOPER))
    }
}

impl Backend for GitLab {
    fn preflight(&self) -> Result<()> {
        // A public project answers without a login.
        self.client.get::<Value>("user")?;
        self.get("").map(drop)
    }

    fn path<'a>(&self, place: &'a Place) -> &'a str {
        let may_have_folder = place.is_web && place.host != KIND.public_host && place.path.matches('/').count() > 1;
        let folder = may_have_folder.then(|| self.folder.get_or_init(|| self.find_folder()).as_deref()).flatten();
        folder.and_then(|folder| place.path.strip_prefix(folder)?.strip_prefix('/')).unwrap_or(&place.path)
    }

    fn is_fork(&self, path: &str) -> Result<bool> {
        Ok(self.client.get::<Value>(&endpoint_in(path, ""))?["forked_from_project"].is_object())
    }

    fn may_merge(&self, pull: &Pull) -> Result<bool> {
        Ok(self.get(&format!("/merge_requests/{}", pull.number))?["user"]["can_merge"] != false)
    }

    fn find(&self, branch: &str) -> Result<Option<Pull>> {
        let listed =
            self.get_all(&format!("/merge_requests?state=all&per_page=100&source_branch={}", escape(branch)))?;
        let chosen = relevant(listed.into_iter().filter(self.ours_among(&[branch])?), state);
        // A list does not bring the merge status up to date.
        chosen.map(|request| self.view(self.client.read(&request["iid"])?)).transpose()
    }

    fn pulls(&self, branches: &[&str]) -> Result<Vec<(Pull, Checks)>> {
        let (mut found, is_ours) = (Vec::new(), self.ours_among(branches)?);
        for batch in branches.chunks(BRANCHES_PER_QUERY) {
            let mut page = Some(Value::Null);
            while let Some(after) = page {
                let answer = self
                    .client
                    .graphql(LIST, json!({"path": self.path(&self.client.place), "branches": batch, "after": after}))?;
                // A project that cannot be seen is null, which must not read as "no merge requests".
                let project =
                    self.client.understood(answer["project"].get("mergeRequests").ok_or("no such project"))?;
                for request in nodes(project).iter().filter(|request| is_ours(request)) {
                    let approvals = json!({"approved_by": nodes(&request["approvedBy"])});
                    let pipeline = Some(&request["headPipeline"]).filter(|pipeline| pipeline.is_object());
                    found.push((self.pull(request, &approvals)?, Checks::of(pipeline.map(whole).as_slice())));
                }
                page = next_page(project);
            }
        }
        Ok(found)
    }

    fn create(&self, branch: &str, base: &str, title: &str, body: &str) -> Result<u64> {
        let mut request =
            json!({"source_branch": branch, "target_branch": base, "title": title, "description": inert(body)});
        if self.fork(&self.client, branch).is_some() {
            request["target_project_id"] = self.get("")?["id"].clone();
        }
        let endpoint = endpoint_in(self.path(self.client.source(branch)), "/merge_requests");
        self.client.read(&self.client.send("POST", &endpoint, &request)?["iid"])
    }

    fn view(&self, number: u64) -> Result<Pull> {
        let request = self.get(&format!("/merge_requests/{number}"))?;
        let approvals = match state(&request) {
            PullState::Open => optional(self.get(&format!("/merge_requests/{number}/approvals")))?,
            _ => None,
        };
        self.pull(&request, &approvals.unwrap_or_default())
    }

    fn checks(&self, pull: &Pull) -> Result<Vec<Check>> {
        let pipeline = self.pipeline(pull)?;
        let Some(id) = pipeline["id"].as_u64() else { return Ok(Vec::new()) };
        // The pipeline's status decides, since it knows of child pipelines too. Its jobs only supply names and logs.
        let verdict = whole(&pipeline);
        let mut jobs: Vec<Value> =
            self.client.get_all(&self.endpoint_beside(&pipeline, &format!("/pipelines/{id}/jobs?per_page=100")))?;
        jobs.retain(|job| job["allow_failure"] != true && outcome(job) == verdict.outcome);
        let check = |job: &Value| Check { name: text(&job["name"]).to_owned(), job: job["id"].as_u64(), ..whole(job) };
        Ok(if jobs.is_empty() { vec![verdict] } else { jobs.iter().rev().map(check).collect() })
    }

    fn job_log(&self, pull: &Pull, job: u64, on_line: &mut dyn FnMut(&[u8])) -> Result<bool> {
        let trace = format!("/jobs/{job}/trace");
        let read = |path: &str| optional(self.client.stream(&["api", &endpoint_in(path, &trace)], &[], on_line));
        Ok(self.here_or_in_fork(&pull.branch, read)?.is_some())
    }

    fn merge(&self, pull: &Pull, method: Method) -> Result<()> {
        let request = json!({"sha": pull.head, "squash": method == Method::Squash});
        self.send("PUT", &format!("/merge_requests/{}/merge", pull.number), request).map(drop)
    }

    fn comment(&self, number: u64, body: &str) -> Result<()> {
        self.send("POST", &format!("/merge_requests/{number}/notes"), json!({"body": inert(body)})).map(drop)
    }

    fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        let notes =
            self.get_all(&format!("/merge_requests/{number}/notes?sort=asc&order_by=created_at&per_page=100"))?;
        let us: Value = self.client.get("user")?;
        let mut trust = HashMap::from([(text(&us["username"]), true)]);
        let mut comments = Vec::new();
        for note in notes.iter().filter(|note| note["system"] != true) {
            let author = text(&note["author"]["username"]);
            let trusted = match trust.get(author) {
                Some(known) => *known,
                None => self.can_write(self.client.read(&note["author"]["id"])?)?,
            };
            trust.insert(author, trusted);
            comments.push(Comment { author: author.to_owned(), trusted, body: text(&note["body"]).to_owned() });
        }
        Ok(comments)
    }

    fn workflow_runs(&self, workflow: &str) -> Result<Vec<Run>> {
        let pipelines = self.get(&format!("/pipelines?per_page=100&name={}", escape(workflow)))?;
        self.client.read::<Vec<Value>>(&pipelines)?.iter().map(|pipeline| self.read_run(pipeline)).collect()
    }

    fn run(&self, id: u64) -> Result<Option<Run>> {
        optional(self.get(&format!("/pipelines/{id}")))?.map(|pipeline| self.read_run(&pipeline)).transpose()
    }

    fn start_workflow(&self, workflow: &str, branch: &str) -> Result<()> {
        let request = json!({"ref": branch, "variables": [{"key": "SPECKIT_WORKFLOW", "value": workflow}]});
        self.send("POST", "/pipeline", request).map(drop)
    }
}

fn endpoint_in(project: &str, rest: &str) -> String {
    format!("projects/{}{rest}", escape(project))
}

fn state(request: &Value) -> PullState {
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
        _ if has_conflicts => Mergeable::Conflicting,
        "need_rebase" => Mergeable::Behind,
        "mergeable" => Mergeable::Yes,
        _ => Mergeable::Blocked,
    }
}

fn review(detail: &str, approvals: &Value) -> Review {
    match detail {
        "requested_changes" => Review::ChangesRequested,
        "not_approved" => Review::Awaited,
        // The status names only the first obstacle.
        _ if approvals["approvals_left"].as_u64().is_some_and(|left| left > 0) => Review::Awaited,
        _ if approvals["approved_by"][0].is_object() => Review::Approved,
        _ => Review::NotRequired,
    }
}

/// Of a pipeline or a job.
fn outcome(work: &Value) -> Outcome {
    match text(&work["status"]).to_ascii_lowercase().as_str() {
        "success" => Outcome::Passed,
        "skipped" => Outcome::Skipped,
        "failed" => Outcome::Failed,
        "canceled" | "canceling" => Outcome::Cancelled,
        _ => Outcome::Pending,
    }
}

/// A whole pipeline as one check.
fn whole(pipeline: &Value) -> Check {
    Check { name: "pipeline".into(), outcome: outcome(pipeline), job: None, url: text(&pipeline["web_url"]).to_owned() }
}

/// GitLab carries out a line such as `/merge` in a description or a comment. Escaped, it is only shown.
fn inert(markdown: &str) -> String {
    let is_action = |line: &str| {
        let name = line.strip_prefix('/').and_then(|rest| rest.split(char::is_whitespace).next());
        name.is_some_and(|name| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
    };
    // GitLab drops carriage returns before it looks.
    let markdown = markdown.replace('\r', "");
    markdown.split_inclusive('\n').flat_map(|line| [if is_action(line) { "\\" } else { "" }, line]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quick_action_is_escaped_and_a_path_is_not() {
        assert_eq!(
            inert("/merge\r\n\r/label ~bug\n/usr/bin/env\na /close"),
            "\\/merge\n\\/label ~bug\n/usr/bin/env\na /close"
        );
    }
}
