//! Tearing down, saving and removing one worktree.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use bstr::ByteSlice;
use schemars::JsonSchema;
use serde::Serialize;

use crate::catalog::Context;
use crate::error::{Code, Exit, Failure};
use crate::fail;
use crate::forge::PullState;
use crate::git::{Extras, Snapshot};
use crate::ops::shown;
use crate::ops::survey::{Look, Survey};
use crate::process::{self, Job};
use crate::runner::Held;
use crate::runner::workspace::Inventory;
use crate::store::{Claim, new_id};
use crate::wording::first_of;
use crate::workflow::board::{Place, PullFact};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Removed {
    pub path: String,
    /// What `worktree restore` takes.
    pub name: String,
    pub r#ref: String,
    /// The ignored files that the backup holds.
    pub ignored: Vec<String>,
    pub next: String,
}

impl Removed {
    pub fn describe(&self) -> String {
        const NAMED: usize = 8;
        let ignored = match &self.ignored[..] {
            [] => String::new(),
            files => format!(" with the ignored {}", first_of(files, NAMED, ", ")),
        };
        format!("saved in {}{ignored}; `{}` brings it back", self.r#ref, self.next)
    }
}

/// Why this worktree must stay, apart from its files.
pub(in crate::ops) fn refusal(survey: &Survey, look: &Look) -> Option<Failure> {
    let (worktree, refuse) = (&look.worktree, |code, why: &str, hint: &str| Some(Failure::new(code, why, hint)));
    let is_gone = matches!(look.facts.place, Place::Gone(_));
    let is_inside = |other: &Path| other.starts_with(&worktree.path);
    let others = &survey.catalog.worktrees;
    match (&look.facts.place, &look.facts.pull, &look.holder) {
        (Place::Main { .. }, ..) => refuse(Code::MainCheckout, "it is the main checkout", "Name a linked worktree."),
        (Place::Unreadable(why), ..) => {
            refuse(Code::InvalidWorktree, why, "Try `git worktree repair`, or move the folder away.")
        }
        _ if std::env::current_dir().and_then(dunce::canonicalize).is_ok_and(|here| is_inside(&here)) => {
            refuse(Code::CurrentDirectory, "it is the current directory", "Run the command from another worktree.")
        }
        (.., Some((name, true))) => {
            let is_its = |(feature, claim): &&(String, Claim)| {
                claim.holder.name == *name
                    && (Some(feature.as_str()) == look.feature_id() || claim.holder.worktree == Some(worktree.id()))
            };
            let hint = match survey.claims.iter().find(is_its) {
                Some((_, claim)) if claim.holder.worktree.is_some() && !claim.is_elsewhere => {
                    format!("Finish its step, or give it up with `{}`.", claim.release_command())
                }
                Some((feature, claim)) => claim.refusal(feature).hint,
                None => "Wait for that to end.".to_owned(),
            };
            refuse(Code::ClaimHeld, &format!("it is held by {name}"), &hint).map(|it| it.exit(Exit::Held))
        }
        _ if worktree.is_locked() => {
            let hint = format!("`git worktree unlock {}` unlocks it.", shell_words::quote(&shown(&worktree.path)));
            refuse(Code::WorktreeLocked, "it is locked", &hint)
        }
        (_, PullFact::Unknown { .. }, _) => survey.pulls.error.clone(),
        (_, PullFact::Known(pull, _), _) if pull.state == PullState::Open => {
            refuse(Code::PullOpen, &format!("its pull request #{} is open", pull.number), "Merge or close that first.")
        }
        _ if !is_gone && !look.is_safe_elsewhere => {
            refuse(Code::NotPushed, "it has commits that are neither pushed nor merged", "Push or merge them first.")
        }
        _ if others.iter().any(|other| other != worktree && is_inside(&other.path) && other.path.exists()) => {
            refuse(Code::HoldsWorktree, "another worktree is inside it", "Remove or move that one first.")
        }
        _ => None,
    }
}

/// With `discard_large`, files that are too large to save go with it.
pub fn remove(context: &Context, path: &Path, discard_large: bool) -> Result<Removed> {
    let worktree = super::find(context, path)?;
    let survey = Survey::of_one(context, &worktree)?;
    let remove = || {
        let look = survey.looks.first().context("it is a scratch checkout, which its run removes")?;
        if let Some(refusal) = refusal(&survey, look) {
            return Err(refusal.into());
        }
        inventory(context, look, discard_large)?;
        if needs_teardown(context, look) {
            tear_down(context, look)?;
        }
        take_away(context, look, &new_id(), discard_large)
    };
    remove().with_context(|| format!("{} is not removed", worktree.path.display()))
}

fn inventory(context: &Context, look: &Look, discard_large: bool) -> Result<Inventory> {
    look.worktree.require_not_moved()?;
    if look.worktree.is_valid() {
        context.repo.checkout(&look.worktree).require_no_operation()?;
    }
    let inventory = Inventory::take(context, &look.worktree, None)?;
    match inventory.at_risk() {
        Some(why) if inventory.foreign.is_some() || inventory.unpushed.is_some() => {
            fail!(WouldLoseWork, why, "Push or move that first.")
        }
        Some(why) if !discard_large => {
            fail!(WouldLoseWork, why, "Move it away, or pass --discard-large to delete it.")
        }
        _ => Ok(inventory),
    }
}

/// What git still knows of a worktree whose folder is gone.
fn remains(context: &Context, look: &Look) -> Result<Snapshot> {
    let (repo, head) = (&context.repo, look.head.map_or_else(|| context.base_tip(), Ok)?);
    let (head_tree, unfiltered, branch) = (repo.tree_of(head)?, repo.empty_tree(), look.worktree.branch.clone());
    let index = repo.checkout(&look.worktree).orphaned_index().unwrap_or(head_tree);
    Ok(Snapshot { branch, head, head_tree, index, work: index, unfiltered, extras: Extras::default() })
}

/// Saves the worktree and deletes it. Nothing is deleted unless the backup is in its ref.
pub(in crate::ops) fn take_away(context: &Context, look: &Look, batch: &str, discard_large: bool) -> Result<Removed> {
    let (repo, worktree, checkout) = (&context.repo, &look.worktree, context.repo.checkout(&look.worktree));
    // No run can start in it from here on.
    let _held = look.feature_id().map(|feature| Held::acquire(context, feature, None, None)).transpose()?;
    let inventory = inventory(context, look, discard_large)?;
    let snapshot = match worktree.path.exists() {
        true => checkout.snapshot(context.scope(None), None)?,
        false => remains(context, look)?,
    };
    if look.head.is_some_and(|head| head != snapshot.head) {
        fail!(WorktreeBusy, "a commit was made in it just now", "Look again with `git speckit watch`.");
    }
    let here = crate::ops::current_worktree(repo)?;
    let about = inventory.back_up(context, worktree, &snapshot, here.as_ref(), batch)?;
    let _lock = context.store().lock("worktrees")?;
    repo.delete_worktree(worktree).with_context(|| format!("its backup is in {}", about.ref_name()))?;
    context.store().write(|transaction| transaction.forget_worktree(worktree))?;
    Ok(Removed {
        path: shown(&worktree.path),
        r#ref: about.ref_name(),
        ignored: inventory.small.iter().map(|path| path.to_str_lossy().into_owned()).collect(),
        next: format!("git speckit worktree restore {}", shell_words::quote(&about.name)),
        name: about.name,
    })
}

/// Holds the commit at which the teardown last ran. It lives and dies with the worktree.
fn teardown_mark(look: &Look) -> (PathBuf, String) {
    (look.worktree.git_dir.join("speckit-torn-down"), look.head.map(|head| head.to_string()).unwrap_or_default())
}

pub(in crate::ops) fn needs_teardown(context: &Context, look: &Look) -> bool {
    let (file, head) = teardown_mark(look);
    context.settings.values.text("worktreeTeardown").is_some() && std::fs::read_to_string(file).ok() != Some(head)
}

/// Runs `speckit.worktreeTeardown` in the worktree, or here if that is gone.
pub(in crate::ops) fn tear_down(context: &Context, look: &Look) -> Result<()> {
    let (worktree, Some(script)) = (&look.worktree, context.settings.values.text("worktreeTeardown")) else {
        return Ok(());
    };
    let mut command = process::shell(script);
    let fallback = context.repo.top();
    command.current_dir(if worktree.is_valid() { &worktree.path } else { fallback });
    command
        .env("SPECKIT_WORKTREE", &worktree.path)
        .env("SPECKIT_BRANCH", worktree.branch.as_deref().unwrap_or_default());
    command.env("SPECKIT_FEATURE", look.feature_id().unwrap_or_default());
    let job = Job { command, stdin: b"", timeout: context.settings.commit_timeout, mark: &new_id() };
    let (end, output) = process::collect_leaving_children(job, 2000)?;
    if !end.success() {
        fail!(
            TeardownFailed,
            format!("`{script}` failed: {}", output.trim()),
            "Correct speckit.worktreeTeardown, and try again."
        );
    }
    let (file, head) = teardown_mark(look);
    Ok(std::fs::write(file, head)?)
}
