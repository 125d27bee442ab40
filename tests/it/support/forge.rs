//! A stand-in for GitHub's and GitLab's servers, so that the real `gh` and `glab` can run in tests.
//!
//! It serves one project, `acme/demo`, on loopback. The project's branches are those of a bare repository: push to
//! that path with plain git, and a merge really moves the base branch there. The clients are real; the server's rules
//! and wording only approximate the real ones. `fork.git` beside that repository is `dev/demo`, the user's fork.

// Each test module steers the server with a few of these methods.
#![allow(dead_code)]

mod github;
mod gitlab;
mod graphql;
mod project;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;

use git_speckit::forge::{Method, PullState, Review, RunState};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use project::Project;
pub use project::{Ci, PullRequest, WorkflowRun};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    GitHub,
    GitLab,
}

impl Kind {
    pub fn program(self) -> &'static str {
        match self {
            Kind::GitHub => "gh",
            Kind::GitLab => "glab",
        }
    }
}

pub struct ForgeServer {
    pub kind: Kind,
    project: Arc<Mutex<Project>>,
    http: Arc<tiny_http::Server>,
    thread: Option<JoinHandle<()>>,
}

impl ForgeServer {
    pub fn start(kind: Kind, bare: &Path) -> Self {
        let http = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let project = Arc::new(Mutex::new(Project::at(bare)));
        let (listener, served) = (http.clone(), project.clone());
        let thread = std::thread::spawn(move || {
            listener.incoming_requests().for_each(|request| serve(kind, &served, request));
        });
        ForgeServer { kind, project, http, thread: Some(thread) }
    }

    /// Writes the client's settings under `home` and returns the variables that point it here. This server is also
    /// the client's proxy, so nothing meant for a real host leaves the machine. `HOME` and `PATH` are the caller's.
    pub fn configure(&self, home: &Path) -> Vec<(String, String)> {
        let address = self.http.server_addr().to_string();
        let proxy = format!("http://{address}");
        let folder = home.join(".config").join(self.kind.program());
        std::fs::create_dir_all(&folder).unwrap();
        let mut variables = vec![("HTTP_PROXY", proxy.as_str()), ("HTTPS_PROXY", proxy.as_str())];
        match self.kind {
            Kind::GitHub => variables.extend([
                ("GH_CONFIG_DIR", folder.to_str().unwrap()),
                ("GH_HOST", "github.localhost"),
                ("GH_REPO", "acme/demo"),
                ("GH_TOKEN", "dummy"),
                ("GH_TELEMETRY", "0"),
            ]),
            Kind::GitLab => {
                let file = folder.join("config.yml");
                let hosts = format!("hosts:\n  127.0.0.1:\n    api_protocol: http\n    api_host: {address}\n");
                // glab reads its settings only from a private file, which is what a temporary one is.
                let private = tempfile::NamedTempFile::new_in(&folder).unwrap();
                std::fs::write(&private, hosts).unwrap();
                private.persist(file).unwrap();
                variables.extend([
                    ("GLAB_CONFIG_DIR", folder.to_str().unwrap()),
                    ("GITLAB_HOST", "127.0.0.1"),
                    ("GITLAB_REPO", "acme/demo"),
                    ("GITLAB_TOKEN", "dummy"),
                    ("GLAB_SEND_TELEMETRY", "false"),
                ]);
            }
        }
        variables.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    fn project(&self) -> MutexGuard<'_, Project> {
        let mut project = self.project.lock().unwrap();
        project.follow_pushes();
        project
    }

    /// The result of the one check, `ci`, on every head that has no checks of its own.
    pub fn set_checks(&self, result: Ci) {
        self.set_check_sequence(&[result]);
    }

    /// Like [`Self::set_checks`], moving on each time a client has read the checks. The last result stays.
    pub fn set_check_sequence(&self, results: &[Ci]) {
        self.project().check_sequence = results.iter().copied().collect();
    }

    /// Named checks on one commit.
    pub fn set_checks_of(&self, commit: &str, checks: &[(&str, Ci)]) {
        let checks = checks.iter().map(|(name, result)| (name.to_string(), *result)).collect();
        self.project().checks.insert(commit.to_owned(), checks);
    }

    pub fn set_job_log(&self, check: &str, log: &str) {
        self.project().logs.insert(check.to_owned(), log.to_owned());
    }

    /// The review decision on every pull request. A merge is refused while it is awaited or changes are requested.
    pub fn set_review(&self, review: Review) {
        self.project().review = review;
    }

    /// With a queue, a request to merge succeeds and leaves the pull request open until [`Self::merge`].
    pub fn set_merge_queue(&self, on: bool) {
        self.project().merge_queue = on;
    }

    /// GitHub refuses to turn on auto-merge, also as a way into the queue.
    pub fn forbid_auto_merge(&self) {
        self.project().forbids_auto_merge = true;
    }

    /// Refuse to merge a branch that lacks commits of its base.
    pub fn require_up_to_date(&self, on: bool) {
        self.project().require_up_to_date = on;
    }

    /// Requested changes no longer stop a merge, as without a rule on GitHub or in GitLab's free tier.
    pub fn make_reviews_advisory(&self) {
        self.project().are_reviews_advisory = true;
    }

    /// GitLab's new merge requests are marked for squashing.
    pub fn squash_by_default(&self) {
        self.project().squashes_by_default = true;
    }

    /// GitLab lets nobody start a pipeline with variables.
    pub fn forbid_pipeline_variables(&self) {
        self.project().forbids_variables = true;
    }

    /// GitLab forgets every merge status, as after a push to the base, until REST is asked for it.
    pub fn forget_merge_status(&self) {
        self.project().is_unchecked = true;
    }

    /// The user who is logged in may not merge.
    pub fn set_read_only(&self, on: bool) {
        self.project().is_read_only = on;
    }

    pub fn set_title(&self, number: u64, title: &str) {
        self.project().pull_mut(number).title = title.to_owned();
    }

    pub fn set_draft(&self, number: u64, draft: bool) {
        self.project().pull_mut(number).draft = draft;
    }

    /// Answers every request with this HTTP status, until `None`.
    pub fn set_outage(&self, status: Option<u16>) {
        self.project().outage = status;
    }

    /// Opens a pull request as a person would, and returns its number.
    pub fn open(&self, branch: &str, base: &str) -> u64 {
        self.project().open(branch, base, branch, "", None).unwrap()
    }

    /// Opens one from a stranger's fork, whose branch has the same name as one of ours.
    pub fn open_from_fork(&self, branch: &str, base: &str) -> u64 {
        self.project().open(branch, base, branch, "", Some(project::STRANGER)).unwrap()
    }

    /// Merges as an administrator or the queue would, whatever the review says.
    pub fn merge(&self, number: u64, method: Method) {
        self.project().merge(number, method).unwrap();
    }

    pub fn close(&self, number: u64) {
        self.project().pull_mut(number).state = PullState::Closed;
    }

    /// A comment by `author`. Only `dev`, who is logged in, and `maintainer` have write access.
    pub fn add_comment(&self, number: u64, author: &str, body: &str) {
        self.project().remark(number, author, body, false);
    }

    pub fn add_review(&self, number: u64, author: &str, body: &str) {
        self.project().remark(number, author, body, true);
    }

    /// A review that the user who is logged in has not submitted.
    pub fn add_draft_review(&self, number: u64, body: &str) {
        self.project().pull_mut(number).draft_review = Some(body.to_owned());
    }

    /// Starts a workflow on the tip of `branch`, and returns the run's id. GitHub knows only `qa.yml`, named `QA`.
    pub fn add_run(&self, workflow: &str, branch: &str) -> u64 {
        self.project().start_run(workflow, branch).unwrap()
    }

    pub fn set_run_state(&self, id: u64, state: RunState) {
        self.project().runs.iter_mut().find(|run| run.id == id).unwrap().state = state;
    }

    pub fn runs(&self) -> Vec<WorkflowRun> {
        self.project().runs.clone()
    }

    /// Oldest first; the first has the number 1.
    pub fn pulls(&self) -> Vec<PullRequest> {
        self.project().pulls.clone()
    }

    pub fn comments(&self, number: u64) -> Vec<String> {
        self.project().pull_mut(number).remarks.iter().map(|remark| remark.body.clone()).collect()
    }

    pub fn request_count(&self) -> usize {
        self.project().requests
    }
}

impl Drop for ForgeServer {
    fn drop(&mut self) {
        self.http.unblock();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// One API request, decoded.
struct Call<'a> {
    method: &'a str,
    path: Vec<&'a str>,
    query: HashMap<String, String>,
    body: Value,
}

/// An HTTP status and a message.
#[derive(Debug)]
struct Refusal(u16, String);

type Answer<T = Value> = Result<T, Refusal>;

fn refuse<T>(status: u16, message: &str) -> Answer<T> {
    Err(Refusal(status, message.to_owned()))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn serve(kind: Kind, project: &Mutex<Project>, mut request: tiny_http::Request) {
    let body = serde_json::from_reader(request.as_reader()).unwrap_or_default();
    let decode = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
    // A request to a proxy names the host too.
    let url = request.url().trim_start_matches("http://");
    let (path, query) = url.split_once('?').unwrap_or((url, ""));
    let path: Vec<String> = path.split('/').skip(1).skip_while(|part| *part == "folder").map(decode).collect();
    let call = Call {
        method: request.method().as_str(),
        path: path.iter().map(String::as_str).collect(),
        query: query.split('&').filter_map(|pair| pair.split_once('=')).map(|(k, v)| (decode(k), decode(v))).collect(),
        body,
    };
    let logged_in = request.headers().iter().any(|header| header.value.as_str().ends_with("dummy"));

    let mut project = project.lock().unwrap();
    project.requests += 1;
    project.follow_pushes();
    let answer = match (project.outage, kind) {
        _ if !logged_in => refuse(401, "Bad credentials"),
        (Some(status), _) => refuse(status, "The forge is having a bad day"),
        (None, Kind::GitHub) => github::answer(&mut project, &call),
        (None, Kind::GitLab) => gitlab::answer(&mut project, &call),
    };
    let mut next_page = None;
    let (status, media, content) = match answer {
        Ok(Value::Array(items)) => {
            let number = |name: &str, default: usize| call.query.get(name).map_or(default, |it| it.parse().unwrap());
            let (size, page) = (number("per_page", 20).min(100), number("page", 1));
            next_page = (page * size < items.len()).then_some(page + 1);
            let items: Value = items.into_iter().skip((page - 1) * size).take(size).collect();
            (200, "application/json", items.to_string())
        }
        Ok(Value::String(log)) => (200, "text/plain", log),
        Ok(value) => (200, "application/json", value.to_string()),
        Err(Refusal(status, message)) => {
            // GitLab's messages about a record's fields are objects.
            let message = serde_json::from_str(&message).unwrap_or(Value::String(message));
            (status, "application/json", json!({"message": message}).to_string())
        }
    };
    let header = |name: &str, value: &str| tiny_http::Header::from_bytes(name, value).unwrap();
    let mut response =
        tiny_http::Response::from_string(content).with_status_code(status).with_header(header("Content-Type", media));
    if let Some(page) = next_page {
        let host = request.headers().iter().find(|header| header.field.equiv("Host")).unwrap().value.as_str();
        let same = url.trim_start_matches(host).split("&page=").next().unwrap();
        response.add_header(header("Link", &format!("<http://{host}{same}&page={page}>; rel=\"next\"")));
    }
    let _ = request.respond(response);
}
