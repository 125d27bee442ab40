//! The checkout in which the user edits, which is within an agent's reach. They may have dropped an edit
//! themselves, so one that goes away is saved and named, and not put back.

use std::time::Duration;

use anyhow::Result;

use super::traces::shows;
use super::{Attempt, Open};
use crate::catalog::Loaded;
use crate::files::{Disk, Files};
use crate::git::{Change, Oid, Repo, Snapshot, Worktree, is_under};
use crate::runner::Session;
use crate::store::{SavedKind, Timestamp};
use crate::wording::first_of;

/// File times lag the clock.
const LAG: Duration = Duration::from_secs(1);

pub(in crate::runner) struct Neighbour {
    checkout: Worktree,
    files: Snapshot,
    seen: Timestamp,
    stored: Stored,
}

/// What changes when the user puts work into git: the count of the checkout's commits, and the stash.
type Stored = (usize, Vec<Oid>);

fn stored_in(repo: &Repo, checkout: &Worktree) -> Stored {
    (repo.checkout(checkout).commits_made(), repo.stashes())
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
        let look = move || {
            let files = repo.checkout(&checkout).snapshot(scope, None).ok().filter(|files| !files.is_clean())?;
            Some(Neighbour { files, stored: stored_in(&repo, &checkout), checkout, seen })
        };
        std::thread::scope(|threads| {
            let looking = threads.spawn(look);
            Ok((begin()?, looking.join().expect("looking does not panic")))
        })
    }

    pub(in crate::runner) fn save_overwritten(&self, attempt: &Attempt, neighbour: &Neighbour) -> Result<()> {
        let (repo, Neighbour { checkout, files, seen, stored }) = (&self.context.repo, neighbour);
        let is_untouched = |change: &Change| {
            let found = repo.checkout(checkout).path_of(change.path.as_ref()).symlink_metadata();
            found.and_then(|it| it.modified()).is_ok_and(|time| Timestamp::from(time).plus(LAG) < *seen)
        };
        let (disk, mut gone) = (Disk(checkout.path.clone()), Vec::new());
        for change in repo.diff(files.head_tree, files.work)? {
            // The feature's own files have come over already.
            let is_users =
                change.after.is_some_and(|it| it.kind.is_file()) && !is_under(&change.path, &self.folder.path);
            if is_users && !is_untouched(&change) && !shows(repo, &disk, &change)? {
                gone.push(change);
            }
        }
        if gone.is_empty() {
            return Ok(());
        }
        let mut lost = Vec::new();
        if *stored == stored_in(repo, checkout) {
            let replaced = gone.iter().filter(|change| self.looks_replaced(&disk, change).unwrap_or(true));
            lost.extend(replaced.map(|change| change.name().into_owned()));
        }
        // What looks like the user's own editing is kept for a while, without a word.
        let kind = if lost.is_empty() { SavedKind::Attempt } else { SavedKind::Backup };
        let label = format!("before {} of {} ran elsewhere", attempt.work, self.id());
        let saved = self.write(|transaction| transaction.save(kind, &label, checkout, files, None, &[]))?;
        if !lost.is_empty() {
            let (place, source) = (checkout.path.to_string_lossy(), saved.ref_name());
            let restore = ["git", "-C", &place, "restore", "--source", &source, "--"];
            self.runner.warn(format!(
                "your uncommitted changes to {} in {place} went away while the agent ran. If that was not you, \
                 `{}` brings them back",
                first_of(&lost, 8, ", "),
                shell_words::join(restore.into_iter().chain(lost.iter().map(String::as_str)))
            ));
        }
        Ok(())
    }

    /// Whether the file was deleted, reverted or written anew, and not just edited further.
    fn looks_replaced(&self, disk: &Disk, change: &Change) -> Result<bool> {
        let (repo, name) = (&self.context.repo, change.name());
        let Some(now) = disk.read(&name)? else { return Ok(true) };
        Ok(change.before.map(|leaf| leaf.id) == Some(repo.blob_id(&now)?)
            || self.disk().read(&name)? == Some(now)
            || !shows(repo, disk, &Change { before: None, path: change.path.clone(), after: change.after })?)
    }
}
