//! Joining notes. Each is a set of lines, so two versions of one always combine.

use std::collections::HashSet;

use anyhow::Result;
use bstr::ByteSlice;

use crate::git::Oid;
use crate::store::Transaction;

/// The lines of both, without those that one of them has dropped since `base`.
fn combine(base: &[u8], ours: &[u8], theirs: &[u8]) -> String {
    let [in_base, in_ours, in_theirs] = [base, ours, theirs].map(|text| text.lines().collect::<HashSet<_>>());
    let kept = theirs.lines().filter(|line| in_ours.contains(line) || !in_base.contains(line));
    let added = ours.lines().filter(|line| !in_theirs.contains(line) && !in_base.contains(line));
    kept.chain(added).map(|line| format!("{}\n", line.as_bstr())).collect()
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
            notes.push((
                object,
                combine(&base?.unwrap_or_default(), &own?.unwrap_or_default(), &other?.unwrap_or_default()),
            ));
        }
        self.set(name, Some(repo.with_notes(&[theirs, ours], &notes)?))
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
