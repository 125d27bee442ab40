//! Making the state take little room, beside work that is running.
//!
//! A step writes about fifteen small objects, and each takes a block of the disk. Those that last are
//! packed. Those that the next few steps make garbage stay loose, so that they can be deleted one by
//! one. Only objects that nothing but this tool could have made are deleted: local records, and
//! superseded notes. Files, and the project's own history, are left to `git gc`.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::names::{GATE_NOTES, Local, NOTES, REMOTES};
use super::{Store, record};
use crate::git::{NOTES_MESSAGE, Oid};

/// A commit holds its time in seconds, so one that is older than this cannot be written again.
const SETTLED_AFTER: Duration = Duration::from_secs(3);

/// Notes that were never shared keep no more history than this.
const LONGEST_NOTES_HISTORY: usize = 25;

#[derive(Clone, Copy, Debug, Default)]
pub struct Compacted {
    pub packed: usize,
    pub deleted: usize,
}

/// What tells events and claims, which a fetch may be about to need, from local records.
#[derive(Deserialize)]
struct Shared {
    state: Option<IgnoredAny>,
    fence: Option<IgnoredAny>,
}

/// Our own loose commits, by what is to become of them.
#[derive(Default)]
struct Commits {
    /// Reachable, and likely to stay so.
    records: Vec<Oid>,
    /// Local records that nothing reaches.
    garbage: Vec<Oid>,
    notes: Vec<Oid>,
    /// Notes commits that nothing reaches.
    old_notes: Vec<Oid>,
}

impl Store<'_> {
    /// The local names of the refs that some remote is known to have.
    pub(super) fn fetched_names(&self) -> Result<HashSet<String>> {
        let mut names = HashSet::new();
        for (name, _) in self.repo.list_refs(REMOTES)? {
            // A remote's name may have slashes too.
            let parts: Vec<&str> = name.rsplitn(3, '/').collect();
            if let [last, folder, _] = parts[..] {
                names.insert(format!("refs/{}{folder}/{last}", if folder == "notes" { "" } else { "speckit/" }));
            }
        }
        Ok(names)
    }

    /// `is_syncing` says that other clones may have the notes' history, or be about to.
    pub fn compact(&self, is_syncing: bool) -> Result<Compacted> {
        let repo = self.repo;
        if repo.has_precious_objects() {
            return Ok(Compacted::default());
        }
        let is_private = !is_syncing && self.fetched_names()?.is_empty();
        for name in [NOTES, GATE_NOTES] {
            if is_private {
                self.fold_notes(name)?;
            }
            repo.forget_reflog(name)?;
        }

        let (settled, loose) = (SystemTime::now() - SETTLED_AFTER, repo.loose_objects());
        // Whoever wrote one of those has now pointed a ref at it, or never will.
        drop((self.lock("fetch")?, self.lock("refs")?));
        let Commits { records, mut garbage, notes, old_notes } = self.sort_commits(loose.keys().copied())?;
        let mut lasting: Vec<_> = records.into_iter().map(|id| (id, id.to_string().into_bytes())).collect();

        let tips: Vec<Oid> = [NOTES, GATE_NOTES].iter().filter_map(|name| repo.find_ref(name).ok()?).collect();
        let (mut in_notes, mut old_objects) = (repo.objects_from(&[&tips[..], &notes].concat())?, Vec::new());
        if is_private {
            let needed: HashSet<Oid> = in_notes.iter().map(|(id, _)| *id).collect();
            let trees: Vec<Oid> = old_notes.iter().filter_map(|id| repo.tree_of(*id).ok()).collect();
            let trees: Vec<Oid> = trees.into_iter().filter(|tree| repo.has_object(*tree)).collect();
            old_objects.extend(repo.objects_from(&trees)?.into_iter().map(|(id, _)| id));
            old_objects.retain(|id| !needed.contains(id) && *id != repo.empty_tree());
            // Its trees are found only through it, so a commit stays until they can all go.
            garbage.extend(old_notes.iter().filter(|id| loose[*id] < settled));
            // The next notes replace the trees, and the next fold the commits.
            in_notes.retain(|(id, _)| loose.contains_key(id) && repo.is_blob(*id));
        }
        lasting.extend(in_notes.into_iter().filter(|(id, _)| loose.contains_key(id)));

        // A writer that uses an object again renews its time, under this lock.
        let deleted = self.propose(|_| Ok(repo.remove_loose(old_objects.into_iter().chain(garbage), settled)))?;
        repo.pack(&lasting)?;
        repo.join_packs()?;
        repo.pack_refs()?;
        Ok(Compacted { packed: lasting.len(), deleted })
    }

    fn sort_commits(&self, loose: impl Iterator<Item = Oid>) -> Result<Commits> {
        let (repo, mut commits) = (self.repo, Commits::default());
        let (reachable, passing) = (repo.reachable_commits()?, self.passing_commits()?);
        let is_notes = |id| repo.commit(id).is_ok_and(|commit| commit.message == NOTES_MESSAGE);
        for id in loose.filter(|id| repo.is_commit(*id)) {
            match (record::read::<Shared>(repo, id, ""), reachable.contains(&id)) {
                (Ok(_), true) if !passing.contains(&id) => commits.records.push(id),
                (Ok((_, Shared { state: None, fence: None })), false) => commits.garbage.push(id),
                (Err(_), true) if is_notes(id) => commits.notes.push(id),
                (Err(_), false) if is_notes(id) => commits.old_notes.push(id),
                _ => {}
            }
        }
        Ok(commits)
    }

    /// The records that will soon be garbage. A pack would keep them until `git gc` runs.
    fn passing_commits(&self) -> Result<HashSet<Oid>> {
        let mut passing = HashSet::new();
        for kind in [Local::Checkpoints, Local::Running, Local::Pinned] {
            for (_, tip) in self.repo.list_refs(&kind.prefix())? {
                passing.extend(self.repo.commit(tip).map(|commit| commit.parents).unwrap_or_default());
                passing.insert(tip);
            }
        }
        Ok(passing)
    }

    /// Replaces the notes' history by one commit with the same notes. Only joining needs it.
    fn fold_notes(&self, name: &str) -> Result<()> {
        let repo = self.repo;
        self.write_for_sync(|transaction| {
            let Some(tip) = transaction.get(name)? else { return Ok(()) };
            let earlier = |id: &Oid| repo.commit(*id).ok()?.parents.first().copied();
            if std::iter::successors(Some(tip), earlier).nth(LONGEST_NOTES_HISTORY).is_none() {
                return Ok(());
            }
            transaction.set(name, Some(repo.write_commit(repo.tree_of(tip)?, &[], NOTES_MESSAGE)?))
        })
    }
}
