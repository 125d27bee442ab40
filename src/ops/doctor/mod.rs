//! `doctor`: what would stop or mislead a run, and the remedy for each thing.
//!
//! A check is one function and its row in [`CHECKS`]. It asks the engine's own code wherever that
//! has an opinion, so the two cannot disagree. None runs a command that the repository configures,
//! and none changes a ref or a file unless it was asked to fix.

mod hooks;
mod man;
mod programs;
mod remote;
mod settings;
mod state;
mod work;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::catalog::Context;
use crate::error::{Code, Failure};
use crate::files::Disk;
use crate::git::Repo;
use crate::store::Store;

type Check = fn(&Context, &mut Exam) -> Result<()>;

/// They follow those of git and of the settings, without which there is no context. An error that
/// one returns is a finding like any other.
const CHECKS: &[(&str, Check)] = &[
    ("base", work::base),
    ("agent", programs::agents),
    ("gates", programs::gates),
    ("hooks", hooks::check),
    ("man", man::check),
    ("remote", remote::answers),
    ("forge", remote::forge),
    ("sync", remote::sync),
    ("records", state::records),
    ("notes", state::notes),
    ("claims", work::claims),
    ("worktrees", work::worktrees),
    ("locks", work::locks),
    ("size", state::size),
];

#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub fix: bool,
    /// Ask neither the remote nor the forge.
    pub offline: bool,
    /// Makes this version's man pages.
    pub pages: fn() -> Vec<super::man::Page>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    pub findings: Vec<Finding>,
    pub next: Option<String>,
    /// Set while any finding is an error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Ok,
    /// Worth knowing, and nothing is wrong.
    Note,
    /// Work goes on, but perhaps not as meant.
    Warning,
    /// Work cannot go on.
    Error,
    /// `--fix` has just put it right.
    Fixed,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Finding {
    pub check: &'static str,
    pub level: Level,
    /// Stable. Null when all is well.
    #[schemars(with = "Option<String>")]
    pub code: Option<Code>,
    pub message: String,
    /// The remedy.
    pub hint: Option<String>,
    /// Whether `--fix` would put it right.
    pub fixable: bool,
}

/// What the checks have found so far.
struct Exam {
    request: Request,
    check: &'static str,
    findings: Vec<Finding>,
}

impl Exam {
    fn run<T>(&mut self, name: &'static str, check: impl FnOnce(&mut Exam) -> Result<T>) -> Option<T> {
        self.check = name;
        check(self).map_err(|error| self.add(Level::Error, Failure::of(&error))).ok()
    }

    fn push(&mut self, level: Level, message: String, problem: Option<Failure>, fixable: bool) {
        // One damaged record can get in the way of several checks.
        if problem.is_none() || self.findings.iter().all(|known| known.message != message) {
            let (code, hint) = problem.map(|problem| (problem.code, problem.hint)).unzip();
            self.findings.push(Finding { check: self.check, level, code, message, hint, fixable });
        }
    }

    fn ok(&mut self, message: impl Into<String>) {
        self.push(Level::Ok, message.into(), None, false);
    }

    /// For a check that has looked at many things.
    fn ok_unless_found(&mut self, message: impl Into<String>) {
        if self.findings.last().is_none_or(|last| last.check != self.check) {
            self.ok(message);
        }
    }

    fn add(&mut self, level: Level, problem: Failure) {
        self.push(level, problem.message.clone(), Some(problem), false);
    }

    /// A problem whose remedy loses nothing and publishes nothing. `fix` says what it did.
    fn add_fixable(&mut self, level: Level, problem: Failure, fix: impl FnOnce() -> Result<String>) {
        match self.request.fix.then(fix) {
            None => self.push(level, problem.message.clone(), Some(problem), true),
            Some(Ok(hint)) => self.add(Level::Fixed, Failure { hint, ..problem }),
            Some(Err(error)) => {
                let cause = Failure::of(&error);
                let message = format!("{}, and fixing that failed: {}", problem.message, cause.message);
                self.add(level, Failure { message, hint: cause.hint, ..problem });
            }
        }
    }
}

/// The project as a run would find it here.
fn files_here(context: &Context) -> Disk {
    Disk(context.directory.clone())
}

/// Every other check would trip over a damaged object, each in the words of whatever read it.
fn has_sound_objects(repo: &Repo, exam: &mut Exam) -> Result<bool> {
    let damage = Store { repo }.damaged_refs()?;
    let is_sound = damage.is_empty();
    damage.into_iter().for_each(|problem| exam.add(Level::Error, problem));
    Ok(is_sound)
}

pub fn doctor(repo: Repo, request: Request) -> Report {
    let mut exam = Exam { request, check: "", findings: Vec::new() };
    let has_git = exam.run("git", |exam| programs::git(&repo, exam)).is_some();
    if has_git
        && exam.run("records", |exam| has_sound_objects(&repo, exam)) == Some(true)
        && let Some(context) = exam.run("settings", |exam| settings::check(repo, exam))
    {
        for (name, check) in CHECKS {
            exam.run(name, |exam| check(&context, exam));
        }
    }
    let findings = exam.findings;
    let errors = findings.iter().filter(|finding| finding.level == Level::Error).count();
    let error = (errors > 0).then(|| {
        let message = if errors == 1 { "1 problem stops work".into() } else { format!("{errors} problems stop work") };
        Failure::new(Code::Unhealthy, message, "Follow the remedy under each, then run `git speckit doctor` again.")
    });
    let next = match findings.iter().any(|finding| finding.fixable) {
        true => Some("git speckit doctor --fix".to_owned()),
        false => error.is_none().then(|| "git speckit status".to_owned()),
    };
    Report { findings, next, error }
}
