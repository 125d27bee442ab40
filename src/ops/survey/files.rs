//! What a worktree's files add to its look: whether it is clean, and when it was last written to.

use anyhow::Result;
use bstr::BString;

use super::{Detail, Look, Survey};
use crate::git::{Scan, Worktree};
use crate::parallel;
use crate::project::is_leftover;
use crate::runner::workspace::carried;
use crate::workflow::board::{Place, Verdict, verdict};

impl Survey<'_> {
    /// Scans the worktrees that need it, side by side, and rules on them again.
    pub(super) fn add_files(&mut self) {
        let mut looks = std::mem::take(&mut self.looks);
        let needed: Vec<&mut Look> = looks.iter_mut().filter(|look| self.needs_files(look)).collect();
        let scans = self.scan(needed.iter().map(|look| &look.worktree));
        for (look, scan) in needed.into_iter().zip(scans) {
            match scan {
                Ok(scan) => self.note_scan(look, scan),
                Err(error) => look.facts.place = Place::Unreadable(format!("{error:#}")),
            }
            look.ruling = verdict(&look.facts, &self.thresholds);
        }
        self.looks = looks;
    }

    fn needs_files(&self, look: &Look) -> bool {
        match look.facts.place {
            Place::Unreadable(_) | Place::Gone(_) => false,
            Place::Main { is_behind } => is_behind || self.detail != Detail::Due,
            // Edits put off a teardown.
            Place::Linked
                if look.ruling.verdict == Verdict::Done && self.context.settings.values.has("worktreeTeardown") =>
            {
                true
            }
            Place::Linked => self.shows(look),
        }
    }

    fn scan<'w>(&self, worktrees: impl Iterator<Item = &'w Worktree>) -> Vec<Result<Scan>> {
        // `--gate` changes nothing at all.
        let cache = |worktree: &Worktree| {
            (self.detail != Detail::Due).then(|| self.context.store().local_path("scans", &worktree.id()))
        };
        let jobs: Vec<_> = worktrees.map(|worktree| (worktree, cache(worktree))).collect();
        let repos = (0..parallel::threads_for_waiting()).map(|_| self.context.repo.clone());
        parallel::map(&jobs, repos, |repo, share| share.each(|(it, cache)| repo.checkout(it).scan(cache.as_deref())))
    }

    fn note_scan(&self, look: &mut Look, scan: Scan) {
        let checkout = self.context.repo.checkout(&look.worktree);
        let carried = if scan.changed.is_empty() { Default::default() } else { carried(&look.worktree) };
        let is_worktree = |path: &BString| {
            path.ends_with(b"/") && self.catalog.worktrees.iter().any(|it| it.path == checkout.path_of(path.as_ref()))
        };
        let is_work =
            |path: &&BString| !carried.contains(*path) && !is_worktree(path) && !is_leftover(&path.to_string());
        let work: Vec<_> = scan.changed.iter().filter(is_work).cloned().collect();
        look.facts.is_clean = work.is_empty() && checkout.operation().is_none();
        look.was_active(checkout.last_written(&work));
        look.scan = Some(scan);
    }
}
