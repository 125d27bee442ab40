//! Looking over all that is stored: whether it can be read, and whether the notes are complete.

use std::collections::HashSet;

use anyhow::Result;
use serde::de::IgnoredAny;

use super::names::{CLAIMS, FEATURES, GATE_NOTES, Local, NOTES};
use super::{GateResult, Happened, Passed, Store, record};
use crate::error::Failure;
use crate::git::Oid;

/// A step whose commit or tree lacks its note.
pub struct Unnoted {
    feature: String,
    passed: Box<Passed>,
    lacks_commit_note: bool,
}

impl Store<'_> {
    /// The number of refs, and what is wrong with each that cannot be read.
    pub fn read_all_records(&self) -> Result<(usize, Vec<Failure>)> {
        let (mut count, mut problems) = (0, Vec::new());
        let mut read = |prefix: &str, decode: &dyn Fn(Oid, &str) -> Result<()>| {
            for (key, tip) in self.repo.list_refs(prefix)? {
                let name = format!("{prefix}{key}");
                problems.extend(decode(tip, &name).err().map(|error| unreadable(&name, &error)));
                count += 1;
            }
            anyhow::Ok(())
        };
        read(FEATURES, &|tip, name| self.recorded_at(Some(tip), name).and_then(|_| self.chain(&[tip])).map(drop))?;
        read(CLAIMS, &|tip, name| self.claims_at(Some(tip), name).map(drop))?;
        for &kind in Local::ALL {
            read(&kind.prefix(), &|tip, name| match kind {
                Local::Shared | Local::Void | Local::Superseded => self.repo.commit(tip).map(drop),
                Local::Checkpoints | Local::Attempts | Local::Backups => self.saved_at(tip, name).map(drop),
                _ => record::read::<IgnoredAny>(self.repo, tip, name).map(drop),
            })?;
        }
        for name in [NOTES, GATE_NOTES] {
            let Some(tip) = self.repo.find_ref(name)? else { continue };
            problems.extend(self.repo.tree_of(tip).err().map(|error| unreadable(name, &error)));
            count += 1;
        }
        Ok((count, problems))
    }

    /// The steps in this clone's history whose notes are gone. Features that cannot be read are left out.
    pub fn missing_notes(&self) -> Result<Vec<Unnoted>> {
        let (mut missing, mut commits) = (Vec::new(), HashSet::new());
        for (_, tip) in self.repo.list_refs(FEATURES)? {
            for (_, event) in self.events(&[tip]).unwrap_or_default() {
                let Happened::StepPassed(passed) = event.happened else { continue };
                if !self.repo.has_object(passed.commit.0) {
                    continue;
                }
                // A step that changed nothing names a commit that it did not make.
                let has_committed = [&passed.created, &passed.changed, &passed.deleted].iter().any(|it| !it.is_empty());
                let lacks_commit_note =
                    has_committed && commits.insert(passed.commit.0) && self.commit_note(passed.commit.0)?.is_empty();
                if lacks_commit_note || !self.unnoted_gates(&passed)?.is_empty() {
                    missing.push(Unnoted { feature: event.feature, passed, lacks_commit_note });
                }
            }
        }
        Ok(missing)
    }

    /// A result that the tree has is newer than the event's, or the same.
    fn unnoted_gates(&self, passed: &Passed) -> Result<Vec<GateResult>> {
        let noted = self.gate_results(passed.tree.0)?;
        Ok(passed.gates.iter().filter(|gate| noted.iter().all(|it| it.digest != gate.digest)).cloned().collect())
    }

    pub fn rebuild_notes(&self, missing: &[Unnoted]) -> Result<()> {
        // Others wait for each transaction.
        const AT_ONCE: usize = 100;
        missing.chunks(AT_ONCE).try_for_each(|steps| {
            self.write(|transaction| {
                for Unnoted { feature, passed, lacks_commit_note } in steps {
                    if *lacks_commit_note {
                        transaction.note_step(feature, passed)?;
                    }
                    transaction.note_gates(passed.tree.0, &self.unnoted_gates(passed)?)?;
                }
                Ok(())
            })
        })
    }
}

/// A failure that names the ref, whichever commit behind it is at fault.
fn unreadable(name: &str, error: &anyhow::Error) -> Failure {
    let cause = Failure::of(error);
    let message =
        if cause.message.contains(name) { cause.message.clone() } else { format!("{name}: {}", cause.message) };
    match cause.code {
        "internal" => {
            let hint = format!(
                "`git fsck` names what is missing. Fetch it from another clone, or run `git update-ref -d {name}`."
            );
            Failure::new("damaged_record", message, hint)
        }
        _ => Failure { message, ..cause },
    }
}
