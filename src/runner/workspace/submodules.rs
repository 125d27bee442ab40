//! Keeping a worktree's submodules in step with its branch, and naming what in them no commit holds.

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::carried;
use crate::git::{HookLimits, InSubmodules, Oid, Worktree};
use crate::project::is_leftover;
use crate::runner::{Runner, Session};
use crate::wording::first_of;

pub(super) fn warn_of_missing(runner: &Runner, worktree: &Worktree, failure: Option<String>) {
    let Some(output) = failure else { return };
    runner.warn(format!("submodules are missing; run `{}`: {output}", update_command(worktree)));
}

pub fn update_command(worktree: &Worktree) -> String {
    format!("git -C {} submodule update --init --recursive", shell_words::quote(&worktree.path.to_string_lossy()))
}

/// The first of the uncommitted files, unless there are only litter and what the set-up made.
pub fn work_in_submodules(worktree: &Worktree, inside: &InSubmodules) -> Option<String> {
    let carried = std::cell::LazyCell::new(|| carried(worktree));
    let is_work = |path: &&BString| !is_leftover(&path.to_str_lossy()) && !carried.contains(*path);
    let files = inside.edited.iter().chain(inside.untracked.iter().filter(is_work));
    let names: Vec<String> = files.map(BString::to_string).collect();
    (!names.is_empty()).then(|| first_of(&names, 8, ", "))
}

/// After the index of `worktree` has gone from one tree to another.
pub fn follow_submodules(runner: &Runner, worktree: &Worktree, from: Oid, to: Oid, mark: &str) -> Result<()> {
    let (repo, limits) = (&runner.context.repo, HookLimits { timeout: runner.context.settings.gate_timeout, mark });
    if repo.files(to).leaf(".gitmodules")?.is_some() {
        warn_of_missing(runner, worktree, repo.checkout(worktree).follow_submodules(&repo.diff(from, to)?, limits)?);
    }
    Ok(())
}

impl Session<'_> {
    pub(in crate::runner) fn follow_submodules(&self, worktree: &Worktree, from: Oid, to: Oid) -> Result<()> {
        follow_submodules(self.runner, worktree, from, to, &self.held.claim.id)
    }

    /// Says so if the submodules of `tree` hold files that it does not.
    pub(in crate::runner) fn left_in_submodules(&self, tree: Oid) -> Result<Option<String>> {
        let files = work_in_submodules(&self.worktree, &self.checkout().in_submodules(tree)?);
        let place = self.worktree.path.display();
        Ok(files.map(|files| format!("files inside a submodule are not committed, and stay in {place}: {files}")))
    }
}
