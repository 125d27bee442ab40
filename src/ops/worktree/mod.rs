//! `worktree add`, `remove` and `restore`. A worktree is removed only once all that exists nowhere
//! else is in a ref, and its branch always stays.

mod remove;
mod restore;

use std::path::Path;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

pub use remove::{Removed, remove};
pub(super) use remove::{needs_teardown, refusal, take_away, tear_down};
pub(super) use restore::undo_removals;
pub use restore::{Backups, Restored, backups, restore};

use super::shown;
use crate::catalog::Context;
use crate::fail;
use crate::git::Worktree;
use crate::runner::{Observer, Options, Runner, Session, command_for};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Added {
    pub feature: String,
    pub branch: Option<String>,
    pub path: String,
    pub next: String,
}

/// Gives the feature its branch and a worktree that is set up, as a run does.
pub fn add(context: &Context, observer: &dyn Observer, feature: &str, branch: Option<String>) -> Result<Added> {
    let (catalog, runner) =
        (context.catalog()?, Runner::new(context, observer, Options { branch, ..Options::default() }));
    let feature = catalog.load_id(feature)?.feature;
    if feature.merged {
        fail!(
            AlreadyDone,
            format!("{} is done", feature.id()),
            "Add tasks to it, or pick another with `git speckit status`."
        );
    }
    let session = Session::open(&runner, &feature.folder)?;
    if !session.worktree.is_main && crate::runner::transaction::Open::find(context, &session.worktree)?.is_none() {
        session.load_with_inputs()?;
    }
    Ok(Added {
        feature: feature.id().to_owned(),
        branch: session.worktree.branch.clone(),
        path: shown(&session.worktree.path),
        next: command_for("run", feature.id()),
    })
}

/// The worktree at this path, else the only one with this branch or this folder's name, else this feature's.
pub(super) fn find(context: &Context, wanted: &Path) -> Result<Worktree> {
    let (all, absolute) = (context.repo.worktrees()?, std::path::absolute(wanted)?);
    // The folder itself may be gone.
    let beside_parent = || Some(dunce::canonicalize(absolute.parent()?).ok()?.join(absolute.file_name()?));
    let real = dunce::canonicalize(&absolute).ok().or_else(beside_parent).unwrap_or(absolute.clone());
    let is_named = |it: &&Worktree| {
        it.branch.as_deref().map(Path::new) == Some(wanted) || it.path.file_name() == Some(wanted.as_os_str())
    };
    let mut named: Vec<&Worktree> = all.iter().filter(is_named).collect();
    let at_path = all.iter().find(|worktree| worktree.path == real);
    if at_path.is_none() && named.is_empty() {
        let is_its = branches_of(context, &wanted.to_string_lossy())?;
        named.extend(all.iter().filter(|it| is_its(it.branch.as_deref())));
    }
    match (at_path, &named[..]) {
        (Some(worktree), _) | (None, &[worktree]) => Ok(worktree.clone()),
        _ => fail!(
            UnknownWorktree,
            format!("{} does not name one worktree of this repository", wanted.display()),
            "`git worktree list` shows their paths."
        ),
    }
}

/// Tells whether a branch is that of the feature which `wanted` names. If it names none, no branch is.
fn branches_of<'a>(context: &'a Context, wanted: &str) -> Result<impl Fn(Option<&str>) -> bool + use<'a>> {
    let catalog = context.catalog()?;
    let id = catalog.find(wanted).ok().map(|folder| folder.id);
    Ok(move |branch: Option<&str>| id.is_some() && catalog.of_branch(branch).ok().flatten().map(|it| it.id) == id)
}
