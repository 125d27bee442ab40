//! `init`: say what the project is, and set up the parts that were asked for.
//!
//! Each part is a file here and a row in [`PARTS`]. Installing one twice changes nothing, and
//! `--uninstall` takes back what this clone's `init` did and nothing else.

mod agent_hooks;
mod ci;
mod found;
mod git_hooks;
mod json;
mod ledger;
mod man;
mod mcp;
mod skill;
mod sync;

use std::path::{Path, PathBuf};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

pub use ci::Service;
pub use found::{Features, Found};
pub(super) use git_hooks::{HookState, hook_states, repair_hook};

use crate::catalog::Context;
use crate::error::{Code, Failure};
use crate::git::Repo;
use crate::runner::agent::Agent;

const PARTS: [&Part; 7] =
    [&git_hooks::PART, &man::PART, &skill::PART, &mcp::PART, &agent_hooks::PART, &ci::PART, &sync::PART];

struct Part {
    name: &'static str,
    is_wanted: fn(&Request) -> bool,
    install: fn(&Project, &mut Changes) -> Result<()>,
    uninstall: fn(&mut Changes) -> Result<()>,
}

#[derive(Debug, Default)]
pub struct Request {
    pub no_hooks: bool,
    pub skill: bool,
    pub mcp: bool,
    pub agent_hooks: bool,
    pub sync: bool,
    pub ci: Option<Service>,
    pub pages: Vec<super::man::Page>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    /// Null for `--uninstall`.
    pub found: Option<Found>,
    pub changes: Vec<Change>,
    /// What is left for the user to know or do.
    pub notes: Vec<String>,
    pub next: Option<String>,
    /// The first part that failed. The others were done all the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Change {
    pub part: &'static str,
    pub action: Action,
    /// A path or a setting.
    pub target: String,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Created,
    Changed,
    Unchanged,
    /// It could not be set up, and a note says what to add by hand.
    Inactive,
    Removed,
    Restored,
    /// It was edited after `init`, so it stays.
    Kept,
}

/// What a part is installed into.
struct Project<'a> {
    context: &'a Context,
    request: &'a Request,
    agent: Agent,
    found: &'a Found,
}

/// What the parts have done so far.
struct Changes<'a> {
    repo: &'a Repo,
    part: &'static str,
    made: Vec<Change>,
    notes: Vec<String>,
    /// Folders that `init` made. Parts share them, so they go last, if they are empty by then.
    vacated: Vec<PathBuf>,
}

impl<'a> Changes<'a> {
    fn new(repo: &'a Repo) -> Changes<'a> {
        Changes { repo, part: "", made: Vec::new(), notes: Vec::new(), vacated: Vec::new() }
    }

    /// `path` from the worktree's root, if it is inside.
    fn shown(&self, path: &Path) -> String {
        super::shown(self.repo.root().and_then(|root| path.strip_prefix(root).ok()).unwrap_or(path))
    }

    fn add(&mut self, action: Action, target: impl Into<PathBuf>, detail: impl Into<String>) {
        let target = self.shown(&target.into());
        self.made.push(Change { part: self.part, action, target, detail: detail.into() });
    }

    fn note(&mut self, text: impl Into<String>) {
        let text = text.into();
        if !self.notes.contains(&text) {
            self.notes.push(text);
        }
    }
}

/// Names the file in an error of the file system's.
fn at<T>(path: &Path, result: std::io::Result<T>) -> Result<T> {
    result.map_err(|cause| {
        let message = format!("cannot change {}: {cause}", path.display());
        Failure::new(Code::CannotWrite, message, "Check the file's type and permissions, and run the command again.")
            .into()
    })
}

fn each_part<'a>(
    repo: &Repo,
    parts: impl Iterator<Item = &'a Part>,
    act: impl Fn(&Part, &mut Changes) -> Result<()>,
) -> Report {
    let mut changes = Changes::new(repo);
    let mut error = None;
    for part in parts {
        changes.part = part.name;
        match act(part, &mut changes) {
            Err(cause) if error.is_some() => changes.note(format!("{} failed too: {cause:#}", part.name)),
            result => error = error.or(result.err().as_ref().map(Failure::of)),
        }
    }
    changes.vacated.sort();
    changes.vacated.iter().rev().for_each(|folder| drop(std::fs::remove_dir(folder)));
    Report { found: None, changes: changes.made, notes: changes.notes, next: None, error }
}

/// The context may be that of a repository without commits.
pub fn init(context: &Context, request: &Request) -> Result<Report> {
    let (found, agent) = found::detect(context)?;
    let project = Project { context, request, agent, found: &found };
    let wanted = PARTS.into_iter().filter(|part| (part.is_wanted)(request));
    let mut report = each_part(&context.repo, wanted, |part, changes| (part.install)(&project, changes));
    report.notes.extend(found.advice());
    Ok(Report { next: Some(found.next().to_owned()), found: Some(found), ..report })
}

/// It reads no setting, so it works however those are broken.
pub fn uninstall(repo: &Repo) -> Report {
    each_part(repo, PARTS.into_iter().rev(), |part, changes| (part.uninstall)(changes))
}
