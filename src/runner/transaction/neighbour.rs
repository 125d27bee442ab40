//! The checkout in which the user edits, which is within an agent's reach. They may have dropped an edit
//! themselves, so one that goes away is saved and named, and not put back.

use std::time::Duration;

use anyhow::Result;

use super::traces::shows;
use super::{Attempt, Open};
use crate::catalog::Loaded;
use crate::files::Disk;
use crate::git::{Change, Snapshot, Worktree, is_under};
use crate::runner::Session;
use crate::store::{SavedKind, Timestamp};
use crate::wording::first_of;

/// File times lag the clock.
const LAG: Duration = Duration::from_secs(1);

pub(in crate::runner) struct Neighbour {
    checkout: Worktree,
    files: Snapshot,
    seen: Timestamp,
}

impl Session<'_> {
    /// Runs `begin`, which mostly waits for the disk, and looks at the user's checkout in the same time.
    pub(in crate::runner) fn look_around(
        &self,
        loaded: &Loaded,
        begin: impl FnOnce() -> Result<Open>,
    ) -> Result<(Open, Option<Neighbour>)> {
        let Some(checkout) = loaded.place.origin.clone() else { return Ok((begin()?, None)) };
        let (repo, scope, seen) = (self.context.repo.clone(), self.context.scope(None), Timestamp::now());
        let look =
            move || Some(Neighbour { files: repo.checkout(&checkout).snapshot(scope, None).ok()?, checkout, seen });
        std::thread::scope(|threads| {
            let looking = threads.spawn(look);
            Ok((begin()?, looking.join().expect("looking does not panic")))
        })
    }

    pub(in crate::runner) fn save_overwritten(&self, attempt: &Attempt, neighbour: &Neighbour) -> Result<()> {
        let (repo, Neighbour { checkout, files, seen }) = (&self.context.repo, neighbour);
        let is_untouched = |change: &Change| {
            let found = repo.checkout(checkout).path_of(change.path.as_ref()).symlink_metadata();
            found.and_then(|it| it.modified()).is_ok_and(|time| Timestamp::from(time).plus(LAG) < *seen)
        };
        let (disk, mut lost) = (Disk(checkout.path.clone()), Vec::new());
        for change in repo.diff(files.head_tree, files.work)? {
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
        let saved = self.store().write(|it| it.save(SavedKind::Backup, &label, checkout, files, None, &[]))?;
        self.runner.warn(format!(
            "your uncommitted changes to {} in {} went away while the agent ran. If that was not you, \
             `git restore --source {} -- PATH` there brings one back",
            first_of(&lost, 8, ", "),
            checkout.path.display(),
            saved.ref_name()
        ));
        Ok(())
    }
}
