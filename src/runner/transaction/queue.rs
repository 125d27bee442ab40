//! The integration queue, for a task that is done on a branch of its own.
//!
//! When its turn comes, the attempt moves onto the tip of the feature's branch with its work still
//! uncommitted. From there it is an ordinary step, whose commit the feature's branch then follows. So
//! the gates run once, on the merged tree and with the worker's warm build; a failure or a conflict
//! is already where the worker can repair it; and history has no merge commits. Committing first and
//! merging afterwards would run the gates twice and leave two commits.

use std::fs::File;

use anyhow::Result;
use bstr::ByteSlice;

use super::{Open, carry, forget_details, tip_lock};
use crate::catalog::Loaded;
use crate::error::Code;
use crate::fail;
use crate::git::{Leaf, LeafKind, Oid, Snapshot, Worktree, branch_ref};
use crate::process::interrupt;
use crate::runner::{Outcome, Session, blocked, gates, interrupted};
use crate::store::{Id, SavedKind, Step, Work};
use crate::workflow::Next;

/// Nothing else is added to the feature's branch while this is held.
pub(super) struct Turn {
    branch: String,
    /// The files in which the work now has conflict markers.
    pub conflicts: Vec<String>,
    _queue: File,
}

impl Session<'_> {
    fn queue(&self) -> Result<File> {
        self.store().lock(&format!("queue {}", self.id()))
    }

    /// In the feature's own worktree: gets the branch ready for tasks to start from. Its files are
    /// committed and its gates are green. Returns the step that committed them, if there was one.
    pub fn open_for_tasks(&self) -> Result<Option<Outcome>> {
        let is_first = !self.store().recorded(self.id())?.state.progress.finished.contains_key(&Step::Implement);
        // Most of the time there is nothing to do, and then no need to wait for another task's gates.
        if !is_first && self.snapshot(None).and_then(|now| Ok(self.own_tree(&now)? == now.head_tree))? {
            return Ok(None);
        }
        let _turn = self.queue()?;
        let (loaded, mut now) = (self.load()?, self.snapshot(None)?);
        self.require_idle(&self.worktree)?;
        let progress = &loaded.feature.state.progress;
        if !progress.finished.contains_key(&Step::Implement) {
            let all = gates::resolve(
                self.context,
                Some((self.id(), progress)),
                &self.context.repo.files(self.own_tree(&now)?),
            )?;
            now = self.require_green(&loaded, now, &all)?;
        }
        if self.own_tree(&now)? == now.head_tree {
            return Ok(None);
        }
        let _steady = self.store().lock(&tip_lock(self.id()))?;
        self.perform(&loaded, &Next { work: Work::new(Step::Input), reason: String::new(), required: true }, None)
            .map(Some)
    }

    /// The feature, at a moment when no task is half integrated.
    pub fn load_steady(&self, load: impl FnOnce(&Self) -> Result<Loaded>) -> Result<Loaded> {
        let _steady = self.store().lock(&tip_lock(self.id()))?;
        load(self)
    }

    /// The commit of a step that is open on the feature's branch would drop whatever was added under it.
    fn require_idle(&self, worktree: &Worktree) -> Result<()> {
        match Open::find(self.context, worktree)? {
            None => self.context.repo.checkout(worktree).require_no_operation(),
            Some(open) => Err(blocked(
                Code::WorktreeBusy,
                format!("{} is open on the feature's branch, in {}", open.attempt.work, worktree.path.display()),
                "Try again when `done` or `release` has ended it there.",
            )),
        }
    }

    fn checkout_of(&self, branch: &str) -> Result<Option<Worktree>> {
        Ok(self.context.repo.worktrees()?.into_iter().find(|it| it.branch.as_deref() == Some(branch) && it.is_valid()))
    }

    fn tip_of(&self, branch: &str) -> Result<Oid> {
        match self.context.repo.find_branch(branch)? {
            Some(tip) => Ok(tip),
            None => fail!(
                WrongBranch,
                format!("the feature's branch {branch} is gone"),
                "Bring it back under that name, then try again."
            ),
        }
    }

    /// Whether the feature's branch has this attempt's commit, as after a kill just before the record.
    pub fn has_joined(&self, open: &Open, head: Oid) -> Result<bool> {
        let (repo, start) = (&self.context.repo, open.before().head);
        let Some(branch) = open.attempt.joins.as_ref().filter(|_| head != start) else { return Ok(false) };
        Ok(repo.commit(head)?.parents == [start] && repo.is_ancestor(head, self.tip_of(branch)?)?)
    }

    /// Waits for the attempt's turn, and moves it onto the feature's tip. None for a step that is on
    /// the feature's branch already.
    pub(super) fn take_turn(&self, open: &mut Open, now: &mut Snapshot, baseline: &mut Oid) -> Result<Option<Turn>> {
        let (repo, Some(branch)) = (&self.context.repo, open.attempt.joins.clone()) else { return Ok(None) };
        loop {
            let mut turn = Turn { _queue: self.queue()?, branch: branch.clone(), conflicts: Vec::new() };
            if interrupt::requested() {
                return Err(interrupted());
            }
            self.checkout_of(&branch)?.map(|worktree| self.require_idle(&worktree)).transpose()?;
            let tip = self.tip_of(&branch)?;
            if tip == open.before().head || self.has_joined(open, now.head)? {
                return Ok(Some(turn));
            }
            let mut merged = carry(repo, &self.folder, open.before().head_tree, now.work, repo.tree_of(tip)?)?;
            // A submodule cannot show both sides. It stays at the task's commit, into which the other is to be merged.
            for (path, id) in self.checkout().gitlinks(now.work)?.iter().filter(|it| merged.conflicts.contains(&it.0)) {
                let own = Leaf { kind: LeafKind::Submodule, id: *id };
                merged.tree = repo.edit_tree(merged.tree, [(path.as_bstr(), Some(own))])?;
            }
            // Conflicts are resolved one task at a time, or each resolution would spoil all the others.
            if !merged.conflicts.is_empty() && self.runner.resolving.borrow().is_none() {
                drop(turn);
                self.runner.resolving.replace(Some(self.store().lock(&format!("resolve {}", self.id()))?));
                continue;
            }
            turn.conflicts = merged.conflicts.iter().map(|path| path.to_str_lossy().into_owned()).collect();
            let start = self.moved(&Snapshot { work: *baseline, ..open.before().clone() }, tip, &self.worktree)?;
            let attempt = &mut open.attempt;
            (*baseline, attempt.baseline, attempt.start) = (start.work, Id(start.work), Id(start.work));
            (attempt.carried, attempt.conflicts) = (Some(Id(merged.tree)), turn.conflicts.clone());
            attempt.answered.iter_mut().for_each(|(_, files)| *files = Id(merged.tree));
            open.checkpoint = self.write(|transaction| {
                transaction.set_kept(&self.worktree, self.id(), None)?;
                let label = format!("before {}", attempt.work);
                let checkpoint = transaction.save(SavedKind::Checkpoint, &label, &self.worktree, &start, None, &[])?;
                transaction.set_undo_point(&self.worktree, &checkpoint)?;
                transaction.set_running(&self.worktree, &checkpoint, merged.tree, attempt).map(|()| checkpoint)
            })?;
            *now = self.arrive(open, now, merged.tree)?;
            return Ok(Some(turn));
        }
    }

    /// The journal moves before the files do, so a process that is killed between them is caught up here.
    pub(super) fn complete_move(&self, open: &Open, now: Snapshot) -> Result<Snapshot> {
        match open.attempt.carried {
            Some(Id(files)) if !self.context.repo.is_ancestor(open.before().head, now.head)? => {
                self.write(|transaction| {
                    transaction.save(SavedKind::Backup, "before a move was completed", &self.worktree, &now, None, &[])
                })?;
                self.arrive(open, &now, files)
            }
            _ => Ok(now),
        }
    }

    fn arrive(&self, open: &Open, now: &Snapshot, files: Oid) -> Result<Snapshot> {
        let Snapshot { branch, head, head_tree, index, .. } = open.before().clone();
        let target = self.with_work(Snapshot { branch, head, head_tree, index, ..now.clone() }, files)?;
        self.checkout().restore(now, &target)?;
        self.follow_submodules(&self.worktree, now.head_tree, head_tree)?;
        Ok(target)
    }

    /// `snapshot` with other files.
    pub(super) fn with_work(&self, mut snapshot: Snapshot, work: Oid) -> Result<Snapshot> {
        let changed = self.context.repo.diff(snapshot.work, work)?;
        forget_details(&self.context.repo, &mut snapshot, &changed)?;
        snapshot.extras.conflicted.clear();
        Ok(Snapshot { work, ..snapshot })
    }

    /// `from` on the commit `head`, with the user's uncommitted changes in `worktree` as they were.
    fn moved(&self, from: &Snapshot, head: Oid, worktree: &Worktree) -> Result<Snapshot> {
        let (repo, head_tree) = (&self.context.repo, self.context.repo.tree_of(head)?);
        let [index, work] =
            [from.index, from.work].map(|tree| carry(repo, &self.folder, from.head_tree, tree, head_tree));
        let (index, work) = (index?, work?);
        if let Some(path) = work.conflicts.iter().chain(&index.conflicts).next() {
            return Err(blocked(
                Code::UncommittedOverlap,
                format!(
                    "a task changed the same lines of {path} as your uncommitted edit in {}",
                    worktree.path.display()
                ),
                "The task's work is kept. Commit or move your edit, then try again.",
            ));
        }
        self.with_work(Snapshot { head, head_tree, index: index.tree, ..from.clone() }, work.tree)
    }

    /// Lets the feature's branch and its worktree follow `commit`. Record the step before dropping the result.
    pub(super) fn advance(&self, turn: &Turn, open: &Open, commit: Oid) -> Result<File> {
        let (repo, steady) = (&self.context.repo, self.store().lock(&tip_lock(self.id()))?);
        let tip = self.tip_of(&turn.branch)?;
        self.write(|_| Ok(()))?;
        if tip != open.before().head && !repo.is_ancestor(commit, tip)? {
            fail!(
                BranchMoved,
                format!("{} moved while the gates ran", turn.branch),
                "The task's work is kept. Try again."
            );
        }
        let follower = self.checkout_of(&turn.branch)?;
        match follower.clone() {
            _ if tip != open.before().head => {}
            None => self.write(|transaction| transaction.set(&branch_ref(&turn.branch), Some(commit)))?,
            // A team leaves one undo point for all its tasks, which spares each a look at this worktree.
            Some(worktree)
                if self.runner.options.worker.is_some() && repo.checkout(&worktree).fast_forward(commit).is_ok() => {}
            Some(worktree) => {
                let checkout = repo.checkout(&worktree);
                checkout.clear_stale_locks();
                let now = self.checkpoint(&worktree, &format!("before {}", open.attempt.work))?;
                checkout.restore(&now, &self.moved(&now, commit, &worktree)?)?;
                checkout.refresh_index()?;
            }
        }
        if let Some(worktree) = follower {
            self.follow_submodules(&worktree, open.before().head_tree, repo.tree_of(commit)?)?;
        }
        Ok(steady)
    }

    /// Makes the feature's worktree, as it stands, what `undo` goes back to there.
    pub fn checkpoint(&self, worktree: &Worktree, label: &str) -> Result<Snapshot> {
        let now = self.context.repo.checkout(worktree).snapshot(self.context.scope(Some(&self.folder.path)), None)?;
        self.write(|transaction| {
            let saved = transaction.save(SavedKind::Checkpoint, label, worktree, &now, Some(self.id()), &[])?;
            transaction.set_undo_point(worktree, &saved)
        })?;
        Ok(now)
    }
}
