//! The user's uncommitted work that lies outside an agent's worktree and within its reach: the checkout in which
//! they edit, and the stash. They may have dropped it themselves, so it is saved and named, and not put back.

use anyhow::Result;

use super::holds::hold;
use super::traces::shows;
use super::{Attempt, Open};
use crate::catalog::Loaded;
use crate::files::{Disk, Files};
use crate::git::{Change, Oid, Snapshot, Worktree, is_under};
use crate::runner::Session;
use crate::store::{Happened, Id, SavedKind, Timestamp, superseded_ref};
use crate::wording::first_of;

pub(in crate::runner) struct Neighbour {
    checkout: Option<(Worktree, Snapshot)>,
    stashes: Vec<Oid>,
    seen: Timestamp,
}

impl Session<'_> {
    /// Runs `begin`, which mostly waits for the disk, and looks around in the same time.
    pub(in crate::runner) fn look_around(
        &self,
        loaded: &Loaded,
        begin: impl FnOnce() -> Result<Open>,
    ) -> Result<(Open, Neighbour)> {
        let (repo, scope, seen) = (self.context.repo.clone(), self.context.scope(None), Timestamp::now());
        let origin = loaded.place.origin.clone().filter(|origin| *origin != self.worktree);
        let look = move || {
            let snapshot = origin.as_ref().and_then(|origin| repo.checkout(origin).snapshot(scope, None).ok());
            Neighbour { checkout: origin.zip(snapshot), stashes: repo.stashes(), seen }
        };
        std::thread::scope(|threads| {
            let looking = threads.spawn(look);
            Ok((begin()?, looking.join().expect("looking does not panic")))
        })
    }

    pub(in crate::runner) fn save_what_is_gone(&self, attempt: &Attempt, neighbour: &Neighbour) -> Result<()> {
        if let Some((checkout, then)) = &neighbour.checkout {
            self.save_overwritten(attempt, checkout, then, neighbour.seen)?;
        }
        let stashes = if neighbour.stashes.is_empty() { Vec::new() } else { self.context.repo.stashes() };
        let users = neighbour.checkout.as_ref().map(|(checkout, _)| Disk(checkout.path.clone()));
        let mut gone = neighbour.stashes.iter().filter(|stash| !stashes.contains(stash));
        gone.try_for_each(|stash| self.save_stash(attempt, *stash, users.as_ref()))
    }

    fn save_overwritten(&self, attempt: &Attempt, checkout: &Worktree, then: &Snapshot, seen: Timestamp) -> Result<()> {
        let (repo, disk, mut lost) = (&self.context.repo, Disk(checkout.path.clone()), Vec::new());
        let is_untouched = |change: &Change| {
            let written = repo.checkout(checkout).path_of(change.path.as_ref()).symlink_metadata();
            // File times lag the clock by some milliseconds.
            let margin = std::time::Duration::from_secs(1);
            written.and_then(|it| it.modified()).is_ok_and(|time| Timestamp::from(time).plus(margin) < seen)
        };
        for change in repo.diff(then.head_tree, then.work)? {
            // The feature's own files have come over already.
            let is_users =
                change.after.is_some_and(|it| it.kind.is_file()) && !is_under(&change.path, &self.folder.path);
            if is_users && !is_untouched(&change) && !shows(repo, &disk, &change)? {
                lost.push(change.name().into_owned());
            }
        }
        if lost.is_empty() {
            return Ok(());
        }
        let label = format!("before {} of {} ran elsewhere", attempt.work, self.id());
        let saved = self.store().write(|it| it.save(SavedKind::Backup, &label, checkout, then, None, &[]))?;
        self.runner.warn(format!(
            "your uncommitted changes to {} in {} went away while the agent ran. If that was not you, \
             `git restore --source {} -- PATH` there brings one back",
            first_of(&lost, 8, ", "),
            checkout.path.display(),
            saved.ref_name()
        ));
        Ok(())
    }

    fn save_stash(&self, attempt: &Attempt, stash: Oid, users: Option<&Disk>) -> Result<()> {
        let repo = &self.context.repo;
        let commit = repo.commit(stash)?;
        let Some(parent) = commit.parents.first() else { return Ok(()) };
        let changes = repo.diff(repo.tree_of(*parent)?, commit.tree)?;
        let is_in = |files: &dyn Files| {
            !changes.is_empty() && changes.iter().all(|change| shows(repo, files, change).unwrap_or(false))
        };
        let came_here = is_in(&self.disk()) && !is_in(&repo.files(attempt.start.0));
        if !came_here && users.is_some_and(|files| is_in(files)) {
            return Ok(());
        }
        let name = superseded_ref(self.id(), stash);
        self.store().write(|transaction| transaction.set(&name, Some(stash)))?;
        let gone = format!("the stash entry {} went away during {}", Id(stash).short(), attempt.work);
        self.runner.warn(format!("{gone}. If that was not you, `git stash store {name}` brings it back"));
        if came_here {
            let reason = format!("{gone}, and its changes are among the step's");
            self.record(Happened::Held(hold(reason, attempt.clock, false)))?;
        }
        Ok(())
    }
}
