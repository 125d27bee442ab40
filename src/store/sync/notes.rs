//! Sending and joining notes. Each is a set of lines, so two versions of one always combine.
//!
//! A commit that was pushed stays for good, and two for each step would take more room than its
//! events. So a run sends its notes in batches, and meanwhile other clones write them from the events.

use std::collections::HashSet;

use anyhow::Result;
use bstr::ByteSlice;

use super::Remote;
use super::outgoing::Parcel;
use crate::git::Oid;
use crate::store::notes::SHARED_MESSAGE;
use crate::store::{Store, Transaction};

/// How many notes a run gathers before it sends them.
const BATCH: usize = 50;

/// The lines of both, without those that one of them has dropped since `base`.
fn combine(base: &[u8], ours: &[u8], theirs: &[u8]) -> String {
    let [in_base, in_ours, in_theirs] = [base, ours, theirs].map(|text| text.lines().collect::<HashSet<_>>());
    let kept = theirs.lines().filter(|line| in_ours.contains(line) || !in_base.contains(line));
    let added = ours.lines().filter(|line| !in_theirs.contains(line) && !in_base.contains(line));
    kept.chain(added).map(|line| format!("{}\n", line.as_bstr())).collect()
}

impl Store<'_> {
    /// The notes that the remote lacks, each ref's drafts made into one commit. With `may_wait`, none
    /// until there is a batch of them.
    pub(super) fn parcel_of_notes(&self, remote: &Remote, names: &[&str], may_wait: bool) -> Result<Parcel> {
        let repo = self.repo;
        self.write_for_sync(|transaction| {
            let mut parcel = Parcel::default();
            for name in names {
                let Some((mut tip, seen)) = transaction.unsent(remote, name)? else { continue };
                if may_wait && repo.noted_since(seen, tip)?.len() < BATCH {
                    continue;
                }
                let below = self.below_drafts(tip, seen)?;
                if below != Some(tip) {
                    tip = repo.write_commit(repo.tree_of(tip)?, below.as_slice(), SHARED_MESSAGE)?;
                    transaction.set(name, Some(tip))?;
                }
                parcel.refs.push(((*name).to_owned(), tip));
            }
            Ok(parcel)
        })
    }
}

impl Transaction<'_> {
    pub(super) fn join_notes(&mut self, name: &str, theirs: Oid) -> Result<()> {
        let repo = self.store.repo;
        let Some(ours) = self.get(name)? else { return self.set(name, Some(theirs)) };
        let fork = repo.merge_base(ours, theirs)?;
        if fork == Some(ours) {
            return self.set(name, Some(theirs));
        }
        let mut notes = Vec::new();
        for object in repo.noted_since(fork, ours)? {
            let [base, own, other] = [fork, Some(ours), Some(theirs)].map(|tip| repo.note(tip, object));
            let other = other?.unwrap_or_default();
            let joined = combine(&base?.unwrap_or_default(), &own?.unwrap_or_default(), &other);
            notes.extend((joined.as_bytes() != other).then_some((object, joined)));
        }
        // Drafts leave no trace. What is below them may be on another remote.
        let below = self.store.below_drafts(ours, fork)?.filter(|below| Some(*below) != fork);
        if below.is_none() && notes.is_empty() {
            return self.set(name, Some(theirs));
        }
        self.set(name, Some(repo.with_notes(&Vec::from_iter([theirs].into_iter().chain(below)), &notes)?))
    }
}

#[cfg(test)]
mod tests {
    use super::combine;

    #[test]
    fn lines_that_either_side_added_stay_and_those_it_dropped_go() {
        assert_eq!(combine(b"", b"a\n", b"b\n"), "b\na\n");
        assert_eq!(combine(b"old\nkept\n", b"kept\nnew\n", b"old\nkept\nother\n"), "kept\nother\nnew\n");
        assert_eq!(combine(b"", b"same\n", b"same\n"), "same\n");
    }

    #[test]
    fn combining_is_commutative_and_idempotent() {
        let mut random = fastrand::Rng::with_seed(3);
        let set = |text: String| text.lines().map(str::to_owned).collect::<std::collections::BTreeSet<_>>();
        for _ in 0..500 {
            let [base, ours, theirs] =
                [(); 3].map(|()| (b'a'..b'g').filter(|_| random.bool()).flat_map(|it| [it, b'\n']).collect::<Vec<_>>());
            let joined = combine(&base, &ours, &theirs);
            assert_eq!(combine(&base, joined.as_bytes(), joined.as_bytes()), joined);
            assert_eq!(set(combine(&base, joined.as_bytes(), &theirs)), set(joined.clone()));
            assert_eq!(set(combine(&base, &theirs, &ours)), set(joined));
        }
    }
}
