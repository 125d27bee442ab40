//! Joining notes. Each is a set of lines, so two versions of one always combine.

use anyhow::Result;
use bstr::ByteSlice;

use crate::git::Oid;
use crate::store::Transaction;

/// The lines of both, without those that one of them has dropped since `base`.
fn combine(base: &[u8], ours: &[u8], theirs: &[u8]) -> String {
    let has = |text: &[u8], line: &[u8]| text.lines().any(|it| it == line);
    let kept = theirs.lines().filter(|line| has(ours, line) || !has(base, line));
    let added = ours.lines().filter(|line| !has(theirs, line) && !has(base, line));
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
}
