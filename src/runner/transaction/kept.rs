//! Leaving the work of an attempt that did not pass in place, for the next attempt to build on.

use std::collections::HashSet;

use anyhow::Result;

use super::{Open, Refusal};
use crate::git::{Change, Oid, Snapshot};
use crate::project::is_lockfile;
use crate::runner::Session;
use crate::spec::tasks::{self, Task};
use crate::store::Kept;
use crate::workflow::rules::PROGRESS_TABLE;
use crate::workflow::{Docs, TASKS};

impl Session<'_> {
    /// Puts HEAD, the index and the refused files back, and withdraws the ticks.
    pub(super) fn keep_work(&self, open: &Open, now: &Snapshot, refusal: &Refusal) -> Result<Kept> {
        let (repo, before) = (&self.context.repo, open.before());
        let changes = repo.diff(before.work, now.work)?;
        let is_refused = |path: &str| path == PROGRESS_TABLE || refusal.put_back.iter().any(|refused| refused == path);
        let allowed = repo.revert(now.work, changes.iter().filter(|change| is_refused(&change.name())))?;
        self.return_with(open, now, allowed)?;
        self.withdraw_ticks(open, &changes)?;
        let own = self.without_later_changes(open, now, allowed)?;
        Ok(Kept { head_tree: before.head_tree, baseline: open.attempt.baseline.0, work: own })
    }

    /// Takes HEAD and the index back to how the attempt found them, with the files of `work`.
    pub(super) fn return_with(&self, open: &Open, now: &Snapshot, work: Oid) -> Result<()> {
        let files = self.with_work(now.clone(), work)?;
        let mut target = Snapshot { work, unfiltered: files.unfiltered, ..open.before().clone() };
        target.extras.permissions = files.extras.permissions;
        self.checkout().restore(now, &target).map(drop)
    }

    /// A task list that can no longer be read loses all its `changes`.
    fn withdraw_ticks(&self, open: &Open, changes: &[Change]) -> Result<()> {
        let work = &open.attempt.work;
        let earlier = Docs::read(&self.context.repo.files(open.before().work), &self.folder)?.tasks;
        let Ok(docs) = Docs::read(&self.disk(), &self.folder) else {
            let broken = changes.iter().filter(|change| change.path == self.file(TASKS));
            return self
                .checkout()
                .write_changes(&broken.map(|change| change.reversed()).collect::<Vec<_>>())
                .map(drop);
        };
        let newly = |is_so: fn(&Task) -> bool| -> Vec<String> {
            let before: HashSet<&String> = earlier.tasks.iter().filter(|it| is_so(it)).map(|it| &it.key).collect();
            let now = docs.tasks.tasks.iter().filter(|it| is_so(it) && !before.contains(&it.key));
            now.map(|it| it.key.clone()).collect()
        };
        self.set_ticks(work, &newly(|task| task.done), false)?;
        self.set_ticks(work, work.finding.as_slice(), false)?;
        let unearned = newly(|task| task.verified);
        self.edit(&mut Default::default(), &self.file(TASKS), |bytes| tasks::set_verified(&bytes, &unearned, false))
    }

    /// What the gates or the user wrote after the agent ended is not its work.
    fn without_later_changes(&self, open: &Open, now: &Snapshot, files: Oid) -> Result<Oid> {
        let (repo, Some((_, answered))) = (&self.context.repo, &open.attempt.answered) else { return Ok(files) };
        let (at_start, mut others) = (repo.files(open.before().work), Vec::new());
        for change in repo.diff(answered.0, now.work)? {
            let is_agents = change.before.is_some() && at_start.leaf(&change.path)? != change.before;
            if !is_agents && !is_lockfile(&change.name()) {
                others.push(change);
            }
        }
        repo.revert(files, &others)
    }
}
