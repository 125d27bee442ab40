//! What both forges have in common: pull requests, checks and runs over a bare repository.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::process::Command;

use git_speckit::forge::{Mergeable, Method, PullState, Review, RunState};

use super::{Answer, Refusal, refuse};

/// The user who is logged in.
pub const US: &str = "dev";
pub const STRANGER: &str = "stranger";
pub const WRITERS: [&str; 2] = [US, "maintainer"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ci {
    /// Nothing has been reported.
    None,
    Pending,
    Passed,
    Failed,
    Cancelled,
    Skipped,
    /// Ended without a verdict, which only GitHub knows.
    Neutral,
    /// Runs again after it has passed.
    Restarted,
}

#[derive(Clone, Debug)]
pub struct PullRequest {
    pub number: u64,
    pub branch: String,
    pub base: String,
    pub title: String,
    pub body: String,
    pub head: String,
    pub state: PullState,
    pub draft: bool,
    /// The owner of the fork that it comes from.
    pub fork: Option<&'static str>,
    pub queued: bool,
    pub squashes: bool,
    pub merge_commit: Option<String>,
    pub remarks: Vec<Remark>,
    pub draft_review: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Remark {
    pub author: String,
    pub body: String,
    pub is_review: bool,
}

#[derive(Clone, Debug)]
pub struct WorkflowRun {
    pub id: u64,
    pub workflow: String,
    pub branch: String,
    pub head: String,
    pub state: RunState,
}

pub(super) struct Project {
    bare: PathBuf,
    tips: HashMap<String, String>,
    /// The merged tree of a base and a head commit; `None` when they conflict.
    merges: HashMap<(String, String), Option<String>>,
    /// Names and commits that were given a numeric id: the position here, plus one.
    ids: Vec<String>,
    pub pulls: Vec<PullRequest>,
    pub runs: Vec<WorkflowRun>,
    pub checks: HashMap<String, Vec<(String, Ci)>>,
    pub check_sequence: VecDeque<Ci>,
    pub logs: HashMap<String, String>,
    pub review: Review,
    pub are_reviews_advisory: bool,
    pub squashes_by_default: bool,
    pub forbids_variables: bool,
    pub is_unchecked: bool,
    pub merge_queue: bool,
    pub forbids_auto_merge: bool,
    pub require_up_to_date: bool,
    /// Whether the user who is logged in may only read the project.
    pub is_read_only: bool,
    pub outage: Option<u16>,
    pub requests: usize,
}

/// A stranger's fork has the same commits as the project.
fn label(branch: &str, fork: Option<&str>) -> String {
    if fork == Some(US) { format!("{US}:{branch}") } else { branch.to_owned() }
}

impl Project {
    pub fn at(bare: &Path) -> Self {
        Project {
            bare: bare.to_owned(),
            tips: HashMap::new(),
            merges: HashMap::new(),
            ids: Vec::new(),
            pulls: Vec::new(),
            runs: Vec::new(),
            checks: HashMap::new(),
            check_sequence: VecDeque::new(),
            logs: HashMap::new(),
            review: Review::NotRequired,
            are_reviews_advisory: false,
            squashes_by_default: false,
            forbids_variables: false,
            is_unchecked: false,
            merge_queue: false,
            forbids_auto_merge: false,
            require_up_to_date: false,
            is_read_only: false,
            outage: None,
            requests: 0,
        }
    }

    fn git(&self, args: &[&str]) -> Option<String> {
        let output = Command::new("git")
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_DIR", &self.bare)
            .args(["-c", "user.name=Forge", "-c", "user.email=forge@example.com"])
            .args(args)
            .output()
            .unwrap();
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    pub fn follow_pushes(&mut self) {
        // Our fork lies beside the project, which sees its branches as `dev:NAME`.
        let fork = self.bare.with_file_name("fork.git");
        if fork.exists() {
            self.git(&["fetch", "-q", fork.to_str().unwrap(), "+refs/heads/*:refs/forked/*"]);
        }
        let refs = self.git(&["for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/forked"]);
        let refs = refs.unwrap_or_default().replace("refs/heads/", "").replace("refs/forked/", "dev:");
        self.tips = refs.lines().filter_map(|line| line.split_once(' ')).map(|(n, id)| (n.into(), id.into())).collect();
        for pull in self.pulls.iter_mut().filter(|pull| pull.state == PullState::Open) {
            if let Some(tip) = self.tips.get(&label(&pull.branch, pull.fork)) {
                pull.head.clone_from(tip);
            }
        }
    }

    fn tip(&self, branch: &str) -> Answer<String> {
        self.tips.get(branch).cloned().ok_or_else(|| Refusal(422, format!("There is no branch {branch}")))
    }

    pub fn default_branch(&self) -> String {
        self.git(&["symbolic-ref", "--short", "HEAD"]).unwrap()
    }

    pub fn id_of(&mut self, name: &str) -> usize {
        if !self.ids.iter().any(|known| known == name) {
            self.ids.push(name.to_owned());
        }
        self.ids.iter().take_while(|known| *known != name).count() + 1
    }

    pub fn named_by(&self, id: &str) -> Answer<String> {
        let name = id.parse().ok().and_then(|id: usize| self.ids.get(id.wrapping_sub(1)));
        name.cloned().map_or(refuse(404, "Not Found"), Ok)
    }

    pub fn pull(&self, number: &str) -> Answer<PullRequest> {
        let found = self.pulls.iter().find(|pull| pull.number.to_string() == number);
        found.cloned().ok_or_else(|| Refusal(404, format!("Could not resolve to a pull request numbered {number}")))
    }

    pub fn pull_mut(&mut self, number: u64) -> &mut PullRequest {
        &mut self.pulls[number as usize - 1]
    }

    pub fn open(
        &mut self,
        branch: &str,
        base: &str,
        title: &str,
        body: &str,
        fork: Option<&'static str>,
    ) -> Answer<u64> {
        let head = self.tip(&label(branch, fork))?;
        if self.contains(&self.tip(base)?, &head) {
            return refuse(422, &format!("No commits between {base} and {branch}"));
        }
        let taken = |pull: &PullRequest| pull.branch == branch && pull.state == PullState::Open && pull.fork == fork;
        if fork != Some(STRANGER) && self.pulls.iter().any(taken) {
            return refuse(409, &format!("A pull request already exists for {branch}"));
        }
        let number = self.pulls.len() as u64 + 1;
        self.pulls.push(PullRequest {
            number,
            branch: branch.into(),
            base: base.into(),
            title: title.into(),
            body: body.into(),
            head,
            state: PullState::Open,
            draft: false,
            fork,
            queued: false,
            squashes: self.squashes_by_default,
            draft_review: None,
            merge_commit: None,
            remarks: Vec::new(),
        });
        Ok(number)
    }

    pub fn remark(&mut self, number: u64, author: &str, body: &str, is_review: bool) {
        self.pull_mut(number).remarks.push(Remark { author: author.into(), body: body.into(), is_review });
    }

    pub fn checks_of(&self, commit: &str) -> Vec<(String, Ci)> {
        let shared = self.check_sequence.front().map(|result| ("ci".to_owned(), *result));
        let mut checks = self.checks.get(commit).cloned().unwrap_or_else(|| Vec::from_iter(shared));
        checks.retain(|(_, result)| *result != Ci::None);
        checks
    }

    pub fn checks_were_read(&mut self) {
        if self.check_sequence.len() > 1 {
            self.check_sequence.pop_front();
        }
    }

    pub fn job_log(&self, id: &str) -> Answer {
        self.logs.get(&self.named_by(id)?).map_or(refuse(404, "Not Found"), |log| Ok(log.as_str().into()))
    }

    pub fn start_run(&mut self, workflow: &str, branch: &str) -> Answer<u64> {
        let (id, head) = (self.runs.len() as u64 + 9001, self.tip(branch)?);
        let (workflow, branch) = (workflow.to_owned(), branch.to_owned());
        self.runs.push(WorkflowRun { id, workflow, branch, head, state: RunState::Running });
        Ok(id)
    }

    pub fn run(&self, id: &str) -> Answer<&WorkflowRun> {
        self.runs.iter().find(|run| run.id.to_string() == id).map_or(refuse(404, "Not Found"), Ok)
    }

    fn contains(&self, commit: &str, ancestor: &str) -> bool {
        self.git(&["merge-base", "--is-ancestor", ancestor, commit]).is_some()
    }

    fn merged_tree(&mut self, pull: &PullRequest) -> Option<String> {
        let pair = (self.tip(&pull.base).ok()?, pull.head.clone());
        if !self.merges.contains_key(&pair) {
            self.merges.insert(pair.clone(), self.git(&["merge-tree", "--write-tree", &pair.0, &pair.1]));
        }
        self.merges[&pair].clone()
    }

    pub fn mergeable(&mut self, pull: &PullRequest) -> Mergeable {
        if pull.state != PullState::Open {
            Mergeable::Unknown
        } else if self.merged_tree(pull).is_none() {
            Mergeable::Conflicting
        } else if self.require_up_to_date && !self.contains(&pull.head, &self.tips[&pull.base]) {
            Mergeable::Behind
        } else if pull.draft
            || (matches!(self.review, Review::Awaited | Review::ChangesRequested) && !self.are_reviews_advisory)
        {
            Mergeable::Blocked
        } else {
            Mergeable::Yes
        }
    }

    /// A client's request to merge, which the project's rules apply to. Checks are not among those rules.
    pub fn request_merge(&mut self, pull: &PullRequest, expected_head: Option<&str>, method: Method) -> Answer<()> {
        if expected_head.is_some_and(|head| head != pull.head) {
            return refuse(409, "Head branch was modified");
        }
        if self.mergeable(pull) != Mergeable::Yes {
            return refuse(405, "The pull request is not mergeable");
        }
        if self.merge_queue {
            self.pull_mut(pull.number).queued = true;
            return Ok(());
        }
        self.merge(pull.number, method)
    }

    pub fn merge(&mut self, number: u64, method: Method) -> Answer<()> {
        let pull = self.pull_mut(number).clone();
        let base = self.tip(&pull.base)?;
        let message = format!("{} (#{number})", pull.title);
        let commit = self.merged_tree(&pull).and_then(|tree| match method {
            Method::Squash => self.git(&["commit-tree", &tree, "-p", &base, "-m", &message]),
            Method::Merge => self.git(&["commit-tree", &tree, "-p", &base, "-p", &pull.head, "-m", &message]),
            Method::Rebase => self.replay(&pull.head, &base),
        });
        let Some(commit) = commit else { return refuse(405, "The pull request has conflicts") };
        if self.git(&["update-ref", &format!("refs/heads/{}", pull.base), &commit, &base]).is_none() {
            return refuse(405, "Base branch was modified");
        }
        let merged = PullRequest { state: PullState::Merged, queued: false, merge_commit: Some(commit), ..pull };
        *self.pull_mut(number) = merged;
        Ok(())
    }

    fn replay(&self, head: &str, base: &str) -> Option<String> {
        let commits = self.git(&["rev-list", "--reverse", "--no-merges", &format!("{base}..{head}")])?;
        commits.lines().try_fold(base.to_owned(), |onto, commit| {
            // With the commit's parent as their only common ancestor, merging the two is a cherry-pick.
            let ours =
                self.git(&["commit-tree", &format!("{onto}^{{tree}}"), "-p", &format!("{commit}^"), "-m", "-"])?;
            let tree = self.git(&["merge-tree", "--write-tree", &ours, commit])?;
            self.git(&["commit-tree", &tree, "-p", &onto, "-m", &self.git(&["log", "-1", "--format=%B", commit])?])
        })
    }
}
