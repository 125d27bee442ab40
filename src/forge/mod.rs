//! Pull requests, checks and workflow runs, through the forge's own command-line client.
//!
//! The client owns the login, so no token passes through here. Each forge is one module behind [`Backend`]; the rules
//! that hold for all of them are in [`Forge`]. A user's text travels on stdin or attached to its option, so it never
//! becomes an option itself.
//!
//! Any call can fail with `forge_missing`, `forge_logged_out`, `forge_unavailable` or `interrupted`.

mod client;
mod github;
mod gitlab;
mod locate;
mod model;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::Result;

use crate::fail;
use client::Client;
pub use client::Environment;
use locate::Place;
use model::Check;
pub use model::{Checks, Comment, Mergeable, Method, Pull, PullState, Review, Run, RunState};

/// Every supported forge, in the order that they are tried.
const KINDS: [&Kind; 2] = [&github::KIND, &gitlab::KIND];

/// GitHub refuses a description of more than 65,536 characters.
const DESCRIPTION_BYTES: usize = 65_000;

/// A commit, and the branch that it was pushed to.
#[derive(Clone, Copy)]
struct Tip<'a> {
    branch: &'a str,
    commit: &'a str,
}

/// What is known about a forge before talking to it.
struct Kind {
    /// The value of `speckit.forge`, and the first label of its usual host names.
    id: &'static str,
    name: &'static str,
    program: &'static str,
    public_host: &'static str,
    host_variable: &'static str,
    repo_variable: &'static str,
    /// Variables that keep the client from asking, decorating or looking for updates.
    quiet: &'static [(&'static str, &'static str)],
    /// The option of `api` that names the host, where the variable alone does not decide.
    host_option: Option<&'static str>,
    /// Names the folder that the forge is served under.
    folder_variable: Option<&'static str>,
    connect: fn(Client) -> Box<dyn Backend>,
}

/// One forge's requests. Lists of pull requests are newest first within a branch, and leave out those from
/// any repository but the one that the branch is pushed to.
trait Backend: Send + Sync {
    fn preflight(&self) -> Result<()>;
    /// The repository's own path on the forge.
    fn path<'a>(&self, place: &'a Place) -> &'a str {
        &place.path
    }
    fn fork<'a>(&self, client: &'a Client, branch: &str) -> Option<&'a str> {
        Some(self.path(client.source(branch))).filter(|path| !path.eq_ignore_ascii_case(self.path(&client.place)))
    }
    fn is_fork(&self, path: &str) -> Result<bool>;
    fn files_url(&self) -> Result<String>;
    fn may_merge(&self, pull: &Pull) -> Result<bool>;
    fn find(&self, branch: &str) -> Result<Option<Pull>>;
    fn pulls(&self, branches: &[&str]) -> Result<Vec<(Pull, Checks)>>;
    /// Returns the new pull request's number.
    fn create(&self, branch: &str, base: &str, title: &str, body: &str) -> Result<u64>;
    fn view(&self, number: u64) -> Result<Pull>;

    fn checks(&self, pull: &Pull) -> Result<Vec<Check>>;
    /// Passes on each line of a job's log. False when the forge keeps none.
    fn job_log(&self, pull: &Pull, job: u64, on_line: &mut dyn FnMut(&[u8])) -> Result<bool>;
    fn merge(&self, pull: &Pull, method: Method) -> Result<()>;
    fn comment(&self, number: u64, body: &str) -> Result<()>;
    fn comments(&self, number: u64) -> Result<Vec<Comment>>;
    /// With `on`, runs that cannot be on that commit may be left out.
    fn workflow_runs(&self, workflow: &str, on: Option<Tip>) -> Result<Vec<Run>>;
    fn run(&self, id: u64) -> Result<Option<Run>>;
    fn start_workflow(&self, workflow: &str, branch: &str) -> Result<()>;
}

/// One repository on one forge.
pub struct Forge {
    client: Client,
    backend: Box<dyn Backend>,
}

impl Forge {
    /// The forge behind a remote, if there is one. `setting` is `speckit.forge`. Starts no process.
    pub fn detect(remote_url: &str, setting: Option<&str>, cwd: &Path) -> Result<Option<Forge>> {
        Self::detect_in(remote_url, setting, cwd, Environment::Inherited)
    }

    /// Like [`Self::detect`], where both the detection and the client see `environment`.
    pub fn detect_in(
        remote_url: &str,
        setting: Option<&str>,
        cwd: &Path,
        environment: Environment,
    ) -> Result<Option<Forge>> {
        Ok(locate::locate(remote_url, setting, &environment)?.map(|(kind, place)| {
            let client = Client { kind, place, cwd: cwd.to_owned(), environment, sources: HashMap::new() };
            Forge { backend: (kind.connect)(client.clone()), client }
        }))
    }

    /// `GitHub` or `GitLab`.
    pub fn name(&self) -> &'static str {
        self.client.kind.name
    }

    pub fn program(&self) -> &'static str {
        self.client.kind.program
    }

    /// Its path in lower case, since the forges ignore case. May ask the client for its settings.
    pub fn repository(&self) -> String {
        self.backend.path(&self.client.place).to_ascii_lowercase()
    }

    pub fn shares_host_with(&self, other: &Forge) -> bool {
        self.name() == other.name() && self.client.place.host == other.client.place.host
    }

    /// Says which repository `branch`, or else every other branch, is pushed to.
    pub fn set_source(&mut self, branch: Option<&str>, source: &Forge) {
        self.client.sources.insert(branch.map(str::to_owned), source.client.place.clone());
        self.backend = (self.client.kind.connect)(self.client.clone());
    }

    /// The repository that `branch` is pushed to, unless it is this one.
    pub fn fork(&self, branch: &str) -> Option<String> {
        self.backend.fork(&self.client, branch).map(str::to_ascii_lowercase)
    }

    /// A copy that the forge does not know as a fork cannot be the source of a pull request.
    pub fn require_source(&self, branch: &str) -> Result<()> {
        match self.fork(branch) {
            Some(fork) if !self.backend.is_fork(&fork)? => fail!(
                NotAFork,
                format!("{branch} is pushed to {fork}, which is not a fork of {}", self.repository()),
                format!(
                    "To open pull requests in {fork} itself, run `git config remote.NAME.{}-resolved base` for its remote.",
                    self.program()
                ),
            ),
            _ => Ok(()),
        }
    }

    /// In a description, this followed by `/COMMIT/PATH` is a link to a file.
    pub fn files_url(&self) -> Result<String> {
        self.backend.files_url()
    }

    /// False when only the project's maintainers can merge it, as from a fork or into a protected branch.
    pub fn may_merge(&self, pull: &Pull) -> Result<bool> {
        self.backend.may_merge(pull)
    }

    /// Checks that the client is installed and logged in, and that the repository answers.
    pub fn preflight(&self) -> Result<()> {
        self.backend.preflight()
    }

    /// The branch's open pull request, else its newest. One from someone else's fork is never the branch's.
    pub fn find(&self, branch: &str) -> Result<Option<Pull>> {
        self.backend.find(branch)
    }

    /// What [`Self::find`] gives for each branch, with its checks, in the order asked. Calls grow by pages.
    pub fn pulls(&self, branches: &[String]) -> Result<Vec<(Pull, Checks)>> {
        let mut seen = HashSet::new();
        let branches: Vec<&str> = branches.iter().map(String::as_str).filter(|branch| seen.insert(*branch)).collect();
        let mut by_branch = HashMap::<_, Vec<_>>::new();
        for found in self.backend.pulls(&branches)? {
            by_branch.entry(found.0.branch.clone()).or_default().push(found);
        }
        let chosen = |branch: &&str| model::relevant(by_branch.remove(*branch)?, |(pull, _)| pull.state);
        Ok(branches.iter().filter_map(chosen).collect())
    }

    /// Opens a pull request for a pushed branch, or returns the one that is open already.
    pub fn create(&self, branch: &str, base: &str, title: &str, body: &str) -> Result<Pull> {
        match self.backend.create(branch, base, title, whole_lines(body, DESCRIPTION_BYTES)) {
            // gh rewrites the control characters that a branch's name may have.
            Ok(number) => Ok(Pull { branch: branch.to_owned(), ..self.view(number)? }),
            // The state tells a duplicate, or a request whose answer was lost, better than any wording does.
            Err(error) => self.find(branch).ok().flatten().filter(|pull| pull.state == PullState::Open).ok_or(error),
        }
    }

    pub fn view(&self, number: u64) -> Result<Pull> {
        self.backend.view(number)
    }

    /// The checks of `pull.head`, even if the branch has moved since.
    pub fn checks(&self, pull: &Pull) -> Result<Checks> {
        Ok(Checks::of(&self.backend.checks(pull)?))
    }

    /// The last `limit_bytes` of the first failing job's log, without terminal escapes. It is empty when nothing
    /// failed, and says where to look when the forge keeps no log.
    pub fn failing_log(&self, pull: &Pull, limit_bytes: usize) -> Result<String> {
        let checks = self.backend.checks(pull)?;
        let Some(check) = Check::first_failure(&checks) else { return Ok(String::new()) };
        let mut log = String::new();
        let mut keep = |line: &[u8]| {
            log.extend(anstream::adapter::strip_str(&String::from_utf8_lossy(line)).chain(["\n"]));
            if log.len() / 2 > limit_bytes {
                keep_tail(&mut log, limit_bytes);
            }
        };
        if !check.job.map_or(Ok(false), |job| self.backend.job_log(pull, job, &mut keep))? {
            log = format!("{} failed, and {} keeps no log of it. {}\n", check.name, self.name(), check.url);
        }
        keep_tail(&mut log, limit_bytes);
        Ok(log)
    }

    /// Asks for exactly `pull.head` to be merged; `head_moved` if that is no longer the head. A queue may accept the
    /// request and merge later or never, so only [`Self::view`] tells that it is merged. Checks are not looked at.
    pub fn merge(&self, pull: &Pull, method: Method) -> Result<()> {
        let Err(error) = self.backend.merge(pull, method) else { return Ok(()) };
        match self.view(pull.number) {
            Ok(now) if now.state == PullState::Merged => Ok(()),
            Ok(now) if now.head != pull.head => fail!(
                HeadMoved,
                format!("{} is now at {}, not at the checked commit {}", now.url, now.head, pull.head),
                "Run `git speckit land` again to check the new head.",
            ),
            _ => Err(error),
        }
    }

    pub fn comment(&self, number: u64, body: &str) -> Result<()> {
        self.backend.comment(number, body)
    }

    /// Comments and review bodies, oldest first.
    pub fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        self.backend.comments(number)
    }

    /// The workflow's latest hundred runs, newest first.
    pub fn workflow_runs(&self, workflow: &str) -> Result<Vec<Run>> {
        self.backend.workflow_runs(workflow, None)
    }

    /// The workflow's newest run on a commit of `branch`, however many have run elsewhere since.
    pub fn run_on(&self, workflow: &str, branch: &str, commit: &str) -> Result<Option<Run>> {
        let runs = self.backend.workflow_runs(workflow, Some(Tip { branch, commit }))?;
        Ok(runs.into_iter().find(|run| run.head == commit))
    }

    /// `None` when the forge does not know the run.
    pub fn run(&self, id: u64) -> Result<Option<Run>> {
        self.backend.run(id)
    }

    pub fn start_workflow(&self, workflow: &str, branch: &str) -> Result<()> {
        if let Some(fork) = self.fork(branch) {
            fail!(
                ForgeUnavailable,
                format!("{workflow} cannot be started in {}, because {branch} is in {fork}", self.repository()),
                "Have the workflow run on pull requests, or unset speckit.qaWorkflow.",
            );
        }
        self.backend.start_workflow(workflow, branch)
    }
}

fn keep_tail(text: &mut String, limit: usize) {
    text.drain(..text.ceil_char_boundary(text.len().saturating_sub(limit)));
}

/// The lines that fit. Half a line could end inside the code span that keeps its text inert.
fn whole_lines(text: &str, limit: usize) -> &str {
    if text.len() <= limit {
        return text;
    }
    text[..text.floor_char_boundary(limit)].rsplit_once('\n').map_or("", |(lines, _)| lines)
}
