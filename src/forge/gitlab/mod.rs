//! GitLab, through `glab api`.
//!
//! The `mr` commands take a description only as an argument, open an editor for some of them, and schedule a merge
//! that was meant to happen now, so none of them is used.
//!
//! GitLab has no named workflows. Ours is a pipeline started with the variable `SPECKIT_WORKFLOW` and found again by
//! its name, which the project sets with `workflow:name`.

mod answers;

use std::collections::HashMap;
use std::sync::OnceLock;

use anyhow::Result;
use serde_json::{Value, json};

use super::client::{Client, escape, next_page, nodes, optional, text};
use super::locate::{Place, folder_in};
use super::model::{Check, relevant};
use super::{Backend, Checks, Comment, Kind, Method, Pull, PullState, Run, Tip};
use crate::fail;
use answers::{LIST, Opinions, is_queued, outcome, state, whole};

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

    /// The pipeline that ran on `pull.head`, or on the result of merging it. The head pipeline can be an older one.
    fn pipeline(&self, pull: &Pull) -> Result<Value> {
        let request = self.get(&format!("/merge_requests/{}", pull.number))?;
        let pipeline = &request["head_pipeline"];
        // A push takes a merge request off its train, whose commits need not have the head as a parent.
        let is_on_train = is_queued(&request) && text(&pipeline["ref"]).ends_with("/train");
        let mut covers_head = pipeline["sha"] == *pull.head || (is_on_train && request["sha"] == *pull.head);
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

    /// GitLab works out a merge status only when REST is asked for it, and then in the background.
    fn refresh_unchecked(&self, requests: &[&Value]) -> Result<()> {
        let is_unchecked = |it: &&&Value| state(it) == PullState::Open && it["detailed_merge_status"] == "UNCHECKED";
        let numbers: String = requests
            .iter()
            .filter(is_unchecked)
            .map(|it| format!("&iids%5B%5D={}", escape(text(&it["iid"]))))
            .collect();
        if !numbers.is_empty() {
            self.get(&format!("/merge_requests?with_merge_status_recheck=true&per_page=100{numbers}"))?;
        }
        Ok(())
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

    fn files_url(&self) -> Result<String> {
        // GitLab takes a relative link for the path of a file on the default branch.
        Ok(format!("{}/-/blob", text(&self.get("")?["web_url"])))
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
                let requests: Vec<&Value> = nodes(project).iter().filter(|request| is_ours(request)).collect();
                self.refresh_unchecked(&requests)?;
                for request in requests {
                    let pull = answers::pull(&self.client, request, &Opinions::from_list(request))?;
                    let pipeline = Some(&request["headPipeline"]).filter(|pipeline| pipeline.is_object());
                    found.push((pull, Checks::of(pipeline.map(whole).as_slice())));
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
        let address = format!("/merge_requests/{number}");
        let (request, mut opinions) = (self.get(&address)?, Opinions::default());
        if state(&request) == PullState::Open {
            let approvals = optional(self.get(&format!("{address}/approvals")))?.unwrap_or_default();
            let reviewers = request["reviewers"].get(0).map(|_| self.get_all(&format!("{address}/reviewers")));
            opinions = Opinions::from_rest(&approvals, &reviewers.transpose()?.unwrap_or_default());
        }
        answers::pull(&self.client, &request, &opinions)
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
        let (address, squash) = (format!("/merge_requests/{}", pull.number), method == Method::Squash);
        // A request to merge can turn squashing on, but not off.
        if !squash && self.get(&address)?["squash"] == true {
            self.send("PUT", &address, json!({"squash": false}))?;
        }
        let request = json!({"sha": pull.head, "squash": squash});
        // A plain merge would jump the train, or be refused.
        if self.get("")?["merge_trains_enabled"] == true {
            self.send("POST", &format!("/merge_trains{address}"), request).map(drop)
        } else {
            self.send("PUT", &format!("{address}/merge"), request).map(drop)
        }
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

    fn workflow_runs(&self, workflow: &str, on: Option<Tip>) -> Result<Vec<Run>> {
        let commit = on.map(|tip| format!("&sha={}", escape(tip.commit))).unwrap_or_default();
        let pipelines = self.get(&format!("/pipelines?per_page=100&name={}{commit}", escape(workflow)))?;
        self.client
            .read::<Vec<Value>>(&pipelines)?
            .iter()
            .map(|pipeline| answers::run(&self.client, pipeline))
            .collect()
    }

    fn run(&self, id: u64) -> Result<Option<Run>> {
        let pipeline = optional(self.get(&format!("/pipelines/{id}")))?;
        pipeline.map(|pipeline| answers::run(&self.client, &pipeline)).transpose()
    }

    fn start_workflow(&self, workflow: &str, branch: &str) -> Result<()> {
        let request = json!({"ref": branch, "variables": [{"key": "SPECKIT_WORKFLOW", "value": workflow}]});
        match self.send("POST", "/pipeline", request) {
            // Nobody may in a new project on gitlab.com.
            Err(error) if error.to_string().contains("permissions to set pipeline variables") => fail!(
                ForgeUnavailable,
                format!("{workflow} cannot be started, because you may not set pipeline variables in this project"),
                "Lower the minimum role to use pipeline variables under Settings > CI/CD > Variables, or unset \
                 speckit.qaWorkflow.",
            ),
            other => other.map(drop),
        }
    }
}

fn endpoint_in(project: &str, rest: &str) -> String {
    format!("projects/{}{rest}", escape(project))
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
