//! Making the state take little room, beside work that is running.
//!
//! A step writes about fifteen small objects, and each takes a block of the disk. Those that last are
//! packed. Those that the next few steps make garbage stay loose, so that they can be deleted one by
//! one. Only objects that nothing but this tool could have made are deleted: local records, and
//! drafts of notes. Files, and the project's own history, are left to `git gc`.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::names::{GATE_NOTES, Local, NOTES, REMOTES};
use super::notes::is_draft;
use super::{Store, record};
use crate::git::{NOTES_MESSAGE, Oid};

/// A commit holds its time in seconds, so one that is older than this cannot be written again.
const SETTLED_AFTER: Duration = Duration::from_secs(3);

/// Each with its line for a pack.
type Objects = Vec<(Oid, Vec<u8>)>;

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
    /// Of notes.
    drafts: Vec<Oid>,
    /// Those that nothing reaches.
    old_drafts: Vec<Oid>,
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

    pub fn compact(&self) -> Result<Compacted> {
        let repo = self.repo;
        if repo.has_precious_objects() {
            return Ok(Compacted::default());
        }
        for name in [NOTES, GATE_NOTES] {
            self.fold_drafts(name)?;
            repo.forget_reflog(name)?;
        }

        let (settled, loose) = (SystemTime::now() - SETTLED_AFTER, repo.loose_objects());
        // Whoever wrote one of those has now pointed a ref at it, or never will.
        drop((self.lock("fetch")?, self.lock("refs")?));
        let Commits { records, mut garbage, drafts, old_drafts } = self.sort_commits(loose.keys().copied())?;
        let (in_history, in_drafts) = self.objects_of_notes(drafts)?;
        let needed: HashSet<Oid> = in_history.iter().chain(&in_drafts).map(|(id, _)| *id).collect();
        let mut old_objects: Vec<Oid> = self.objects_in(&old_drafts)?.into_iter().map(|(id, _)| id).collect();
        old_objects.retain(|id| !needed.contains(id) && *id != repo.empty_tree());
        // Its trees are found only through it, so a commit stays until they can all go.
        garbage.extend(old_drafts.iter().filter(|id| loose[*id] < settled));
        // A writer or a fetch that uses an object again renews its time, under one of these locks.
        let no_exchange = self.lock("fetch")?;
        let deleted = self.propose(|_| Ok(repo.remove_loose(old_objects.into_iter().chain(garbage), settled)))?;
        drop(no_exchange);

        let mut lasting: HashMap<_, _> = records.into_iter().map(|id| (id, id.to_string().into_bytes())).collect();
        // The next notes replace a draft's trees.
        lasting.extend(in_drafts.into_iter().filter(|(id, _)| loose.contains_key(id) && repo.is_blob(*id)));
        lasting.extend(in_history.iter().filter(|(id, _)| loose.contains_key(id)).cloned());
        let packed = lasting.len();
        repo.pack(&Vec::from_iter(lasting))?;
        repo.join_packs(&in_history)?;
        repo.pack_refs()?;
        Ok(Compacted { packed, deleted })
    }

    /// What is in the notes' lasting history, and what is in the trees of `drafts` and of the newest notes.
    fn objects_of_notes(&self, mut drafts: Vec<Oid>) -> Result<(Objects, Objects)> {
        let (fetched, mut lasting) = (self.repo.list_refs(REMOTES)?, Vec::new());
        for name in [NOTES, GATE_NOTES] {
            let is_copy = |seen: &str| seen.ends_with(name.trim_start_matches("refs"));
            lasting.extend(fetched.iter().filter(|(seen, _)| is_copy(seen)).map(|(_, tip)| *tip));
            if let Some(tip) = self.repo.find_ref(name)? {
                lasting.extend(self.below_drafts(tip, None)?);
                drafts.push(tip);
            }
        }
        Ok((self.repo.objects_from(&lasting)?, self.objects_in(&drafts)?))
    }

    /// The trees and blobs of these commits, without their history.
    fn objects_in(&self, commits: &[Oid]) -> Result<Objects> {
        let trees = commits.iter().filter_map(|id| self.repo.tree_of(*id).ok());
        self.repo.objects_from(&Vec::from_iter(trees.filter(|tree| self.repo.has_object(*tree))))
    }

    fn sort_commits(&self, loose: impl Iterator<Item = Oid>) -> Result<Commits> {
        let (repo, mut commits) = (self.repo, Commits::default());
        let (reachable, passing) = (repo.reachable_commits()?, self.passing_commits()?);
        let is_draft = |id| repo.commit(id).is_ok_and(|commit| is_draft(&commit));
        for id in loose.filter(|id| repo.is_commit(*id)) {
            match (record::read::<Shared>(repo, id, ""), reachable.contains(&id)) {
                (Ok(_), true) if !passing.contains(&id) => commits.records.push(id),
                (Ok((_, Shared { state: None, fence: None })), false) => commits.garbage.push(id),
                (Err(_), true) if is_draft(id) => commits.drafts.push(id),
                (Err(_), false) if is_draft(id) => commits.old_drafts.push(id),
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

    /// Replaces the drafts by one with the same notes.
    fn fold_drafts(&self, name: &str) -> Result<()> {
        let repo = self.repo;
        self.write_for_sync(|transaction| {
            let Some(tip) = transaction.get(name)? else { return Ok(()) };
            let (newest, below) = (repo.commit(tip)?, self.below_drafts(tip, None)?);
            if below == Some(tip) || newest.parents == below.as_slice() {
                return Ok(());
            }
            transaction.set(name, Some(repo.write_commit(newest.tree, below.as_slice(), NOTES_MESSAGE)?))
        })
    }
}
