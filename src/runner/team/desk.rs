//! A desk is a worktree in which tasks are done one after another, each on a branch of its own. Work
//! that has not passed is parked on that branch when the desk moves on, so any desk can take it up.

use std::path::PathBuf;

use anyhow::Result;

use crate::catalog::{Context, Loaded};
use crate::git::{Oid, Worktree, branch_ref, is_valid_branch};
use crate::runner::transaction::{Open, carry};
use crate::runner::workspace::{self, Inventory, first_free, plain_name};
use crate::runner::{Runner, Session};
use crate::spec::tasks::Task;
use crate::store::{Kept, SavedKind};
use crate::wording::first_of;
use crate::workflow::Feature;

const DEFAULT_PATTERN: &str = "task/{feature}/{task}";

/// A desk's path is this and its number.
fn path_prefix(context: &Context, feature: &str) -> Result<PathBuf> {
    let home = workspace::home(context)?;
    Ok(dunce::canonicalize(&home).unwrap_or(home).join(plain_name(feature) + workspace::DESK_INFIX))
}

/// The feature's desks that exist, each with its number.
pub fn desks(context: &Context, feature: &str) -> Result<Vec<(u32, Worktree)>> {
    let prefix = path_prefix(context, feature)?.to_string_lossy().into_owned();
    let numbered =
        |worktree: Worktree| Some((worktree.path.to_string_lossy().strip_prefix(&prefix)?.parse().ok()?, worktree));
    let mut found: Vec<(u32, Worktree)> = context.repo.worktrees()?.into_iter().filter_map(numbered).collect();
    found.sort_by_key(|(number, _)| *number);
    Ok(found)
}

/// The desk with this number, made at `commit` if need be, and equipped like `source`.
pub fn open(
    runner: &Runner,
    feature: &str,
    number: u32,
    commit: Oid,
    source: &Worktree,
    mark: &str,
) -> Result<Worktree> {
    let (context, repo) = (runner.context, &runner.context.repo);
    let lock = context.store().lock("worktrees")?;
    let worktree = match desks(context, feature)?.into_iter().find(|(other, _)| *other == number) {
        Some((_, worktree)) if worktree.is_valid() => worktree,
        gone => {
            gone.map(|(_, gone)| repo.delete_worktree(&gone)).transpose()?;
            let mut path = path_prefix(context, feature)?;
            path.as_mut_os_string().push(number.to_string());
            repo.add_detached_worktree(&path, commit)?
        }
    };
    drop(lock);
    if workspace::is_pending(context, &worktree)? {
        workspace::provision(runner, feature, Some(source), &worktree, mark)?;
    }
    Ok(worktree)
}

/// `speckit.branchPattern`, filled in.
pub fn branch_name(context: &Context, feature: &Feature, task: &Task) -> Result<String> {
    let values = &context.settings.values;
    let pattern = values.text("branchPattern").unwrap_or(DEFAULT_PATTERN);
    let is_unique =
        task.has_id && feature.tasks().iter().filter(|other| other.id.eq_ignore_ascii_case(&task.id)).count() == 1;
    let id = if is_unique { task.id.clone() } else { task.key.trim_start_matches(':').replace(':', "-") };
    // Git cannot have a branch `task` beside `task/x`.
    let is_in_the_way = !values.has("branchPattern") && context.repo.find_branch("task")?.is_some();
    let pattern = if is_in_the_way { pattern.replacen('/', "-", 1) } else { pattern.to_owned() };
    let name = pattern.replace("{task}", &plain_name(&id)).replace("{feature}", &plain_name(feature.id()));
    let is_under_feature = feature.state.branch.as_ref().is_some_and(|own| name.starts_with(&format!("{own}/")));
    if !pattern.contains("{task}") || !is_valid_branch(&name) || is_under_feature {
        let why = format!(
            "expected a branch's name with {{task}} in it, not under the feature's branch, such as {DEFAULT_PATTERN}"
        );
        return Err(values.invalid("branchPattern", why));
    }
    Ok(name)
}

impl Session<'_> {
    /// Puts this worktree on the task's branch, at the feature's `tip` and with any work that is parked there.
    pub fn sit_down(&mut self, loaded: &Loaded, task: &Task, tip: Oid) -> Result<()> {
        let (repo, feature, all) = (&self.context.repo, &loaded.feature, self.context.repo.worktrees()?);
        let was_tried = feature.state.progress.setbacks.contains_key(&task.key);
        let unmerged = |name: &str| match repo.find_branch(name)? {
            Some(commit) if !repo.is_ancestor(commit, tip)? => anyhow::Ok(Some(commit)),
            _ => Ok(None),
        };
        let is_taken = |name: &str| {
            let is_in_use =
                all.iter().any(|other| other.branch.as_deref() == Some(name) && other.path != self.worktree.path);
            Ok(is_in_use || name == self.context.base || !was_tried && unmerged(name)?.is_some())
        };
        let branch = first_free(&branch_name(self.context, feature, task)?, is_taken)?;
        let (mut start, mut parked) = (tip, None);
        if let Some(commit) = unmerged(&branch)? {
            let (fork, work) = (repo.merge_base(commit, tip)?.unwrap_or(tip), repo.tree_of(commit)?);
            let merged = carry(repo, &self.folder, repo.tree_of(fork)?, work, repo.tree_of(tip)?)?;
            // Conflicts are left for the queue, which has a step for them.
            (start, parked) = if merged.conflicts.is_empty() { (tip, Some(merged.tree)) } else { (fork, Some(work)) };
            self.back_up(&format!("before {branch} was taken up"), &[branch_ref(&branch)])?;
        }
        let left = repo.tree_of(self.checkout().head_commit()?)?;
        if self.checkout().switch(&branch, start, false).is_err() {
            // Git trips over a worktree that is being added, and refuses to overwrite what a gate left.
            let _lock = self.store().lock("worktrees")?;
            let is_ours = self.runner.options.worker.is_some();
            is_ours.then(|| self.back_up("before the next task", &[])).transpose()?;
            self.checkout().switch(&branch, start, is_ours)?;
        }
        self.worktree.branch = Some(branch);
        let head_tree = repo.tree_of(start)?;
        workspace::reveal(self.context, &self.worktree, &self.folder)?;
        self.follow_submodules(&self.worktree, left, head_tree)?;
        let Some(work) = parked else { return Ok(()) };
        self.write(|transaction| {
            transaction.set_kept(&self.worktree, self.id(), Some(Kept { head_tree, baseline: head_tree, work }))
        })?;
        self.checkout().write_changes(&repo.diff(head_tree, work)?).map(drop)
    }

    fn back_up(&self, label: &str, refs: &[String]) -> Result<String> {
        let now = self.snapshot(None)?;
        let saved = self
            .store()
            .write(|transaction| transaction.save(SavedKind::Backup, label, &self.worktree, &now, None, refs))?;
        Ok(saved.ref_name())
    }

    pub fn has_kept_work(&self) -> Result<bool> {
        Ok(self.store().kept(&self.worktree, self.id())?.is_some())
    }

    /// Commits the work that has not passed to the task's branch, which is never merged as it is.
    pub fn park(&self) -> Result<()> {
        self.runner.resolving.take();
        if !self.has_kept_work()? {
            return Ok(());
        }
        let (repo, now) = (&self.context.repo, self.snapshot(None)?);
        let tree = self.own_tree(&now)?;
        let commit = repo.write_commit(tree, &[now.head], "Work that has not passed\n")?;
        self.checkout().stage(repo.diff(now.index, tree)?.iter().map(|change| (change.path.as_ref(), change.after)))?;
        self.checkout().set_head(now.branch.as_deref(), commit)?;
        self.store().write(|transaction| transaction.set_kept(&self.worktree, self.id(), None))?;
        self.runner.note(format!("The unfinished work is on {}", now.branch.unwrap_or(commit.to_string())));
        Ok(())
    }

    /// Parks the task and lets go of its branch, which only one worktree can have checked out.
    pub fn get_up(&self) -> Result<()> {
        self.park()?;
        self.checkout().set_head(None, self.checkout().head_commit()?)
    }

    /// Removes the desk. It stays while it has an open step for the next run to finish, is in use as
    /// the current folder, or holds work that cannot be saved.
    pub fn clear_desk(&self) -> Result<()> {
        let (repo, desk) = (&self.context.repo, &self.worktree);
        if Open::find(self.context, desk)?.is_some() {
            return Ok(());
        }
        if desk.is_valid() {
            self.park()?;
            let (now, carried) = (self.snapshot(None)?, workspace::carried(desk));
            let is_equipment = |path: &bstr::BStr| carried.contains(path);
            if repo.root() == Some(&desk.path) || desk.is_locked() {
                return Ok(());
            }
            if !now.extras.skipped.iter().all(|path| is_equipment(path.as_bstr())) {
                self.runner.warn(format!("{} stays: it holds files that are too large to save", desk.path.display()));
                return Ok(());
            }
            let inventory = Inventory::take(self.context, desk, None)?.only_work(self.checkout());
            if let Some(why) = inventory.at_risk() {
                self.runner.warn(format!("{} stays: {why}", desk.path.display()));
                return self.get_up();
            }
            if !inventory.small.is_empty() {
                let backup = inventory.back_up(self.context, desk, &now, None, &self.held.claim.id)?;
                let names: Vec<String> = inventory.small.iter().map(ToString::to_string).collect();
                self.runner.warn(format!(
                    "git ignores {}, left in {}; `git speckit worktree restore {}` brings that back",
                    first_of(&names, 8, ", "),
                    desk.path.display(),
                    shell_words::quote(&backup.name)
                ));
            } else if !repo.diff(now.head_tree, now.work)?.iter().all(|change| is_equipment(change.path.as_ref())) {
                let saved = self.back_up("before a worker's worktree was removed", &[])?;
                self.runner.note(format!("What was left uncommitted in {} is in {saved}", desk.path.display()));
            }
        }
        let _lock = self.store().lock("worktrees")?;
        repo.delete_worktree(desk)?;
        self.store().write(|transaction| transaction.forget_worktree(desk))
    }

    /// Deletes the tasks' branches that hold nothing that the feature's branch lacks.
    pub(super) fn drop_task_branches(&self) -> Result<()> {
        let (repo, loaded, all) = (&self.context.repo, self.load()?, self.context.repo.worktrees()?);
        let Some((own, tip)) = &loaded.place.branch else { return Ok(()) };
        let mut merged = Vec::new();
        for task in loaded.feature.tasks() {
            let name = branch_name(self.context, &loaded.feature, task)?;
            let is_in_use =
                name == *own || name == self.context.base || all.iter().any(|it| it.branch.as_ref() == Some(&name));
            if let Some(commit) = repo.find_branch(&name)?.filter(|_| !is_in_use)
                && repo.is_ancestor(commit, *tip)?
            {
                merged.push(branch_ref(&name));
            }
        }
        self.store().write(|transaction| merged.iter().try_for_each(|name| transaction.set(name, None)))
    }
}

/// The branches that were made for the feature's tasks: those at its desks, those with parked work, and
/// those that hold nothing that `tip`, of the feature's own branch, lacks. None that is in use elsewhere.
pub fn task_branches(context: &Context, feature: &Feature, tip: Option<Oid>) -> Result<Vec<(String, Oid)>> {
    let (repo, desks) = (&context.repo, desks(context, feature.id())?);
    let mut others = repo.worktrees()?;
    others.retain(|worktree| desks.iter().all(|(_, desk)| desk != worktree));
    let mut found = std::collections::BTreeMap::new();
    for name in desks.into_iter().filter_map(|(_, desk)| desk.branch) {
        found.extend(repo.find_branch(&name)?.map(|commit| (name, commit)));
    }
    for task in feature.tasks() {
        let name = branch_name(context, feature, task)?;
        if let Some(commit) = repo.find_branch(&name)?
            && (feature.state.progress.setbacks.contains_key(&task.key)
                || tip.map_or(Ok(false), |tip| repo.is_ancestor(commit, tip))?)
        {
            found.insert(name, commit);
        }
    }
    found.retain(|name, _| {
        let mut in_use = others.iter().filter_map(|it| it.branch.as_ref()).chain(&feature.state.branch);
        *name != context.base && in_use.all(|other| other != name)
    });
    Ok(found.into_iter().collect())
}
