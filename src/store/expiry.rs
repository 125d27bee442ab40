//! The refs that can expire, and deleting them. Whether one may is for `gc` to say.

use std::collections::HashSet;

use anyhow::Result;
use serde::de::IgnoredAny;

use super::checkpoints::OfFeature;
use super::names::{CLAIMS, Local, NUMBERS, key};
use super::{Claims, Kept, Saved, Store, Timestamp, record};
use crate::git::Oid;

/// A local ref, and all that it keeps from being pruned.
pub struct Keepsake {
    pub kind: Local,
    pub name: String,
    pub tip: Oid,
    pub made: Timestamp,
    pub saved: Option<Saved>,
    /// For a checkpoint, the work of earlier attempts that is among its files.
    pub kept: Option<Kept>,
    /// The tree of a removed worktree's ignored files.
    pub ignored: Option<Oid>,
    /// The project's commits.
    pub commits: Vec<Oid>,
}

/// A claims record without claims, and with a history that no remote is known to have.
pub struct Tombstone {
    pub name: String,
    pub made: Timestamp,
    tip: Oid,
    record: Claims,
}

impl Store<'_> {
    /// The newest first. One that cannot be read is left out, and so stays.
    pub fn keepsakes(&self) -> Result<Vec<Keepsake>> {
        use Local::{Attempts, Backups, Checkpoints, Cleared, Superseded, Worktrees};
        let mut all = Vec::new();
        for kind in [Checkpoints, Attempts, Backups, Worktrees, Cleared, Superseded] {
            let refs = self.repo.list_refs(&kind.prefix())?;
            all.extend(refs.into_iter().filter_map(|(key, tip)| self.keepsake(kind, kind.prefix() + &key, tip).ok()));
        }
        all.sort_by_key(|keepsake| std::cmp::Reverse(keepsake.made));
        Ok(all)
    }

    fn keepsake(&self, kind: Local, name: String, tip: Oid) -> Result<Keepsake> {
        let commit = self.repo.commit(tip)?;
        let saved = match (kind, commit.parents.first()) {
            (Local::Superseded, _) => None,
            (Local::Cleared, _) => record::read::<IgnoredAny>(self.repo, tip, &name).map(|_| None)?,
            (Local::Worktrees, Some(parent)) => {
                record::read::<IgnoredAny>(self.repo, tip, &name).and_then(|_| self.saved(*parent).map(Some))?
            }
            _ => Some(self.saved(tip)?),
        };
        let mut refs = saved.iter().flat_map(|saved| &saved.about.refs);
        let kept = refs.find_map(|(name, id)| id.filter(|_| name.starts_with(&Local::Kept.prefix())));
        let (mut commits, mut pending) = (Vec::new(), vec![tip]);
        while let Some(id) = pending.pop() {
            match record::read::<IgnoredAny>(self.repo, id, &name) {
                Ok((record, _)) => pending.extend(record.parents),
                Err(_) => commits.push(id),
            }
        }
        Ok(Keepsake {
            made: saved.as_ref().map_or(Timestamp::from_unix(commit.time), |saved| saved.about.timestamp),
            kept: kept.map(|id| self.kept_at(id.0, &name)).transpose()?.map(|(_, kept)| kept),
            ignored: (kind == Local::Worktrees).then_some(commit.tree),
            kind,
            name,
            tip,
            saved,
            commits,
        })
    }

    /// The saved worktrees that pointers of these kinds lead to.
    pub fn pointed_at_by(&self, kinds: &[Local]) -> Result<HashSet<Oid>> {
        let mut targets = HashSet::new();
        for kind in kinds {
            for (_, tip) in self.repo.list_refs(&kind.prefix())? {
                let journal = (*kind == Local::Running).then(|| self.repo.commit(tip)).transpose()?;
                targets.insert(journal.and_then(|journal| journal.parents.first().copied()).unwrap_or(tip));
            }
        }
        Ok(targets)
    }

    /// The pointers that nothing will follow: a pin with no step open, and the journal and kept work
    /// of a feature that `has_landed` in a worktree that no longer exists.
    pub fn idle_pointers(&self, has_landed: impl Fn(&str) -> bool) -> Result<Vec<(String, Oid, Timestamp)>> {
        let worktrees: HashSet<String> = self.repo.worktrees()?.iter().map(|worktree| key(&worktree.id())).collect();
        let mut idle = Vec::new();
        for kind in [Local::Pinned, Local::Running, Local::Kept] {
            for (owner, tip) in self.repo.list_refs(&kind.prefix())? {
                let name = kind.prefix() + &owner;
                let is_idle = match kind {
                    Local::Pinned => self.repo.find_ref(&(Local::Running.prefix() + &owner))?.is_none(),
                    _ => {
                        let record = record::read::<OfFeature>(self.repo, tip, &name);
                        !worktrees.contains(&owner) && record.is_ok_and(|(_, of)| has_landed(&of.feature))
                    }
                };
                let made = self.repo.commit(tip).ok().filter(|_| is_idle);
                idle.extend(made.map(|commit| (name, tip, Timestamp::from_unix(commit.time))));
            }
        }
        Ok(idle)
    }

    /// Deletes each ref that still has its tip, and `latest` and `undo` where they lead to one of those.
    pub fn expire(&self, refs: &[(String, Oid)]) -> Result<()> {
        // Others wait for each transaction.
        const AT_ONCE: usize = 500;
        refs.chunks(AT_ONCE).try_for_each(|refs| {
            self.write_for_sync(|transaction| {
                let mut gone = HashSet::new();
                for (name, tip) in refs {
                    if transaction.get(name)? == Some(*tip) {
                        transaction.set(name, None)?;
                        gone.insert(*tip);
                    }
                }
                for prefix in [Local::Latest, Local::Undo].map(Local::prefix) {
                    for (owner, _) in self.repo.list_refs(&prefix)?.iter().filter(|(_, tip)| gone.contains(tip)) {
                        transaction.set(&format!("{prefix}{owner}"), None)?;
                    }
                }
                Ok(())
            })
        })
    }

    /// A remote takes only fast-forwards, so a history that one has must stay.
    pub fn tombstones(&self) -> Result<Vec<Tombstone>> {
        let (shared, mut all) = (self.fetched_names()?, Vec::new());
        for (key, tip) in self.repo.list_refs(CLAIMS)? {
            let name = format!("{CLAIMS}{key}");
            let Ok((commit, record)) = record::read::<Claims>(self.repo, tip, &name) else { continue };
            let is_tombstone = record.claims.is_empty() && record.feature != NUMBERS;
            if is_tombstone && !commit.parents.is_empty() && !shared.contains(&name) {
                all.push(Tombstone { name, made: Timestamp::from_unix(commit.time), tip, record });
            }
        }
        Ok(all)
    }

    /// Drops the history behind each. One record stays, for its fencing counter.
    pub fn sweep(&self, tombstones: &[Tombstone]) -> Result<()> {
        let _no_exchange = self.lock("fetch")?;
        self.write_for_sync(|transaction| {
            for Tombstone { name, tip, record, .. } in tombstones {
                if transaction.get(name)? == Some(*tip) {
                    let swept = Claims { swept: Some(Timestamp::now()), ..record.clone() };
                    transaction
                        .set(name, Some(record::write(self.repo, self.repo.empty_tree(), &[], "swept", &swept)?))?;
                }
            }
            Ok(())
        })
    }
}
