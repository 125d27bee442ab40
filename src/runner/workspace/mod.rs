//! Giving a feature a branch and a worktree that is ready to work in.

mod doubts;
mod inputs;
mod inventory;
mod provision;
mod start;
mod submodules;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;

pub use doubts::doubt_ticks;
pub use inputs::{import, is_imported};
pub use inventory::Inventory;
pub use provision::{carried, copy, is_pending, provision, reveal};
pub use submodules::{follow_submodules, update_command, work_in_submodules};

use super::Runner;
use super::transaction::Open;
use crate::catalog::{Catalog, Context, Loaded};
use crate::error::{Code, Exit, Failure};
use crate::fail;
use crate::git::{Worktree, branch_ref, is_valid_branch};
use crate::spec::layout::Folder;
use crate::store::{Happened, Id, State, key};

/// Starts the folder name of a clean checkout for gates.
pub const SCRATCH_PREFIX: &str = ".gates-";

/// Stands between the feature's name and the worker's number in the folder name of a worker's worktree.
pub const DESK_INFIX: &str = ".worker-";

/// The folder that holds the worktrees that the tool makes: `../<repo>.worktrees`.
pub fn home(context: &Context) -> Result<PathBuf> {
    let common = context.repo.common_dir();
    let main = context.repo.main_root()?;
    let is_hidden = common.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let mut project = main.unwrap_or_else(|| common.parent().filter(|_| is_hidden).unwrap_or(common).to_owned());
    if let Some(chosen) = &context.settings.worktree_root {
        return Ok(project.join(chosen));
    }
    // A submodule's neighbours are its superproject's files.
    if let Some(outer) =
        common.ancestors().skip(1).filter(|folder| folder.ends_with(".git")).last().and_then(|git| git.parent())
    {
        let name = project.file_name().unwrap_or_default().to_owned();
        project = outer.to_owned();
        project.as_mut_os_string().push(".worktrees");
        return Ok(project.join(name));
    }
    project.as_mut_os_string().push(".worktrees");
    Ok(project)
}

/// The main worktree, or in a bare repository the first one.
pub fn first_checkout(context: &Context) -> Result<Option<PathBuf>> {
    match context.repo.main_root()? {
        Some(main) => Ok(Some(main)),
        None => Ok(context.repo.worktrees()?.into_iter().next().map(|first| first.path)),
    }
}

/// `name` as one component of a branch's or a folder's name.
pub fn plain_name(name: &str) -> String {
    let plain = name.replace(['/', ' '], "-");
    if is_valid_branch(&plain) && plain.len() < 200 { plain } else { key(name) }
}

/// The first of `name`, `name-2`, `name-3`… that is free.
pub fn first_free(name: &str, is_taken: impl Fn(&str) -> Result<bool>) -> Result<String> {
    let mut candidate = name.to_owned();
    for number in 2.. {
        if !is_taken(&candidate)? {
            break;
        }
        candidate = format!("{name}-{number}");
    }
    Ok(candidate)
}

pub fn new_branch_name(context: &Context, feature: &str) -> Result<String> {
    // Git cannot have a branch `feature` beside `feature/x`.
    let prefix = if context.repo.find_branch("feature")?.is_some() { "feature-" } else { "feature/" };
    let is_taken = |name: &str| Ok(context.repo.find_branch(name)?.is_some() || context.remote_branch(name)?.is_some());
    first_free(&format!("{prefix}{}", plain_name(feature)), is_taken)
}

/// Fails unless features may be built on this branch.
pub fn check_branch(context: &Context, branch: &str) -> Result<()> {
    if branch == context.base || !is_valid_branch(branch) {
        fail!(
            BadBranch,
            format!("a feature cannot be built on `{branch}`: that is the base branch, or not a branch's name"),
            "Name another branch, or leave the choice to the tool."
        );
    }
    Ok(())
}

/// The feature's worktree, made and set up if need be. `mark` goes on the processes that this starts.
pub fn prepare(runner: &Runner, folder: &Folder, mark: &str) -> Result<Worktree> {
    let (context, repo) = (runner.context, &runner.context.repo);
    let catalog = context.catalog()?;
    let branch = match settled_branch(runner, &catalog, &context.store().recorded(&folder.id)?.state)? {
        Some(branch) => branch,
        None => {
            let loaded = catalog.load(folder)?;
            if loaded.feature.merged {
                let (message, hint) = (format!("{} is done", folder.id), "`git speckit status` lists what is left.");
                return Err(Failure::new(Code::AlreadyDone, message, hint).exit(Exit::Held).into());
            }
            if let Some(commit) = loaded.feature.state.progress.dropped.filter(|_| loaded.is_dropped) {
                runner.note(format!("{} no longer has {}, so {} lands again", context.base, commit.short(), folder.id));
                context
                    .store()
                    .write(|transaction| transaction.append(&folder.id, Happened::LandingDropped { commit }))?;
                runner.catch_up(&folder.id)?;
                return prepare(runner, folder, mark);
            }
            if let Some(worktree) = left_in_a_step(&catalog, &loaded)? {
                return Ok(worktree);
            }
            ensure_branch(runner, &loaded, |branch| catalog.worktree_on(branch).is_some())?
        }
    };
    if let Err(error) = context.fetch_fork_point(&branch) {
        runner.warn(format!("this shallow clone does not show where {branch} began: {error}"));
    }
    let worktree = match catalog.worktree_on(&branch) {
        Some(worktree) if worktree.path.exists() || worktree.is_locked() => worktree.clone(),
        gone => {
            gone.map(|gone| repo.delete_worktree(gone)).transpose()?;
            add(runner, &plain_name(&folder.id), &branch)?
        }
    };
    require_restored(context, &worktree)?;
    repo.checkout(&worktree).require_valid()?;
    wait_until_added(runner, &worktree)?;
    reveal(context, &worktree, folder)?;
    if is_pending(context, &worktree)? {
        let source = catalog.base_checkout().or(catalog.here()).filter(|source| source.path != worktree.path);
        provision(runner, &folder.id, source, &worktree, mark)?;
    }
    Ok(worktree)
}

/// The branch of a feature that is under way in a worktree, unless this run may give it another or has
/// something to record. The records alone tell that, so the usual step need not load the feature for it.
fn settled_branch(runner: &Runner, catalog: &Catalog, state: &State) -> Result<Option<String>> {
    let (context, Some(branch)) = (runner.context, &state.branch) else { return Ok(None) };
    let may_reopen = state.progress.landed.is_some() || context.policy.wrap_up;
    let is_settled = !may_reopen
        && runner.options.branch.is_none()
        && !is_new_milestone(runner, state)
        && check_branch(context, branch).is_ok()
        && catalog.worktree_on(branch).is_some()
        && context.repo.find_branch(branch)?.is_some();
    Ok(is_settled.then(|| branch.clone()))
}

fn is_new_milestone(runner: &Runner, state: &State) -> bool {
    runner.options.milestone.is_some() && runner.options.milestone != state.milestone
}

/// The worktree in which an agent left the feature's branch before its run was killed. Recovery puts that right.
fn left_in_a_step(catalog: &Catalog, loaded: &Loaded) -> Result<Option<Worktree>> {
    for worktree in catalog.worktrees.iter().filter(|it| loaded.place.worktree.is_none() && it.is_valid()) {
        if let Some(open) =
            Open::find(catalog.context, worktree)?.filter(|it| it.attempt.feature == loaded.feature.id())
        {
            return Ok(Some(Worktree { branch: open.checkpoint.snapshot.branch, ..worktree.clone() }));
        }
    }
    Ok(None)
}

/// Refuses a worktree that has only a part of its backup.
pub fn require_restored(context: &Context, worktree: &Worktree) -> Result<()> {
    match worktree.being_restored_from() {
        Some(backup) if context.repo.find_ref(&backup)?.is_some() => Err(super::blocked(
            Code::RestoreUnfinished,
            format!("bringing back {} was cut short", worktree.path.display()),
            format!("Finish it with `{}`.", super::command_for("worktree restore", &backup)),
        )),
        _ => Ok(()),
    }
}

/// Git goes on filling a worktree after the run that asked for it is killed.
fn wait_until_added(runner: &Runner, worktree: &Worktree) -> Result<()> {
    let (began, path) = (Instant::now(), worktree.path.display());
    if worktree.is_being_added() {
        runner.note(format!("Waiting for git to check out {path}"));
    }
    while worktree.is_being_added() {
        if began.elapsed() > runner.context.settings.commit_timeout {
            let quoted = shell_words::quote(&path.to_string()).into_owned();
            fail!(
                InvalidWorktree,
                format!("git has not finished checking out {path}"),
                format!(
                    "If no git is at work there, run `git worktree remove --force --force {quoted}`, and run again."
                )
            );
        } else if !crate::process::interrupt::sleep(Duration::from_millis(50)) {
            return Err(super::interrupted());
        }
    }
    Ok(())
}

/// Checks out `branch` in a new folder of the tool's, named after `name`.
pub fn add(runner: &Runner, name: &str, branch: &str) -> Result<Worktree> {
    let (repo, home) = (&runner.context.repo, home(runner.context)?);
    let _lock = runner.context.store().lock("worktrees")?;
    let known = repo.worktrees()?;
    let is_taken =
        |name: &str| Ok(home.join(name).exists() || known.iter().any(|worktree| worktree.path == home.join(name)));
    let worktree = repo.add_worktree(&home.join(first_free(name, is_taken)?), branch)?;
    runner.note(format!("Working on {branch} in {}", worktree.path.display()));
    Ok(worktree)
}

fn ensure_branch(runner: &Runner, loaded: &Loaded, is_checked_out: impl Fn(&str) -> bool) -> Result<String> {
    let (context, repo, feature) = (runner.context, &runner.context.repo, &loaded.feature);
    let reopened = loaded.reopens;
    let found = loaded.place.branch.clone().filter(|_| !reopened);
    let (branch, tip) = match (&runner.options.branch, found) {
        (Some(chosen), Some((name, _))) if *chosen != name && feature.state.progress.last_commit.is_some() => {
            fail!(
                BadBranch,
                format!("{} is being built on {name}", feature.id()),
                "Leave out the branch, or rename that one with `git branch -m`."
            )
        }
        (Some(chosen), _) => (chosen.clone(), repo.find_branch(chosen)?.or(context.remote_branch(chosen)?)),
        (None, Some((name, tip))) => (name, Some(tip)),
        (None, None) => (new_branch_name(context, feature.id())?, None),
    };
    check_branch(context, &branch)?;
    let is_recorded =
        feature.state.branch.as_ref() == Some(&branch) && !reopened && !is_new_milestone(runner, &feature.state);
    if is_recorded && is_checked_out(&branch) {
        return Ok(branch);
    }
    if !is_checked_out(&branch)
        && let Err(error) = context.fetch_branch(&context.base)
    {
        runner.warn(format!("starting from the base as it was last fetched: {error}"));
    }
    let base = context.base_tip()?;
    // A branch with nothing of its own starts afresh too.
    let (start, set_out, has_own_files) = match tip {
        Some(tip) if is_checked_out(&branch) || !repo.is_ancestor(tip, base)? => {
            let is_new = reopened || feature.state.base.is_none();
            (tip, start::of_existing_branch(context, tip)?.filter(|_| is_new), false)
        }
        _ => {
            let start = start::of_new_branch(runner, &feature.folder, &branch)?;
            (start.tip, Some(start.base), start.tip != start.base)
        }
    };
    // The local base's version of those files then conflicts with nothing, if it is merged in later.
    let imported = has_own_files.then(|| repo.tree_of(base)).transpose()?;
    let theirs = super::sharing::remote(context)?.and(context.remote_branch(&branch)?);
    context.store().write(|transaction| {
        if reopened || tip.is_none() {
            transaction.set_shared_point(feature.id(), None)?;
        }
        // A branch that is made from the remote's follows it, even if no step comes of this.
        if let Some(theirs) = theirs
            && transaction.get(&branch_ref(&branch))?.is_none()
            && repo.is_ancestor(theirs, start)?
        {
            transaction.set_shared_point(feature.id(), Some(theirs))?;
        }
        transaction.set(&branch_ref(&branch), Some(start))?;
        if !is_recorded {
            let (path, milestone) = (feature.folder.path.clone(), runner.options.milestone.clone());
            transaction.append(
                feature.id(),
                Happened::Started {
                    path,
                    branch: branch.clone(),
                    description: None,
                    milestone,
                    reopened,
                    base: set_out.map(Id),
                },
            )?;
        }
        if reopened || has_own_files {
            transaction.amend_memo(feature.id(), |memo| (memo.imported, memo.doubted) = (imported, [].into()))?;
        }
        Ok(())
    })?;
    Ok(branch)
}
