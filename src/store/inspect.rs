//! Looking over all that is stored: whether it can be read, and whether the notes are complete.

use anyhow::Result;
use serde::de::IgnoredAny;

use super::names::{CLAIMS, FEATURES, GATE_NOTES, LOCAL, Local, NOTES};
use super::notes::{has_committed, unnoted_gates};
use super::{Happened, Passed, Store, record};
use crate::error::{Code, Failure};
use crate::git::Oid;

/// `git fetch` brings nothing back: it believes the refs that this clone has.
const RESTORE_OBJECTS: &str = "Delete any corrupt file that `git fsck` names, and take the objects from another copy of \
    the repository, such as a new `git clone --mirror`: `git -C COPY pack-objects --all --stdout </dev/null | git unpack-objects`.";

/// A step whose commit or tree lacks its note.
pub struct Unnoted {
    feature: String,
    passed: Box<Passed>,
}

impl Store<'_> {
    /// The first few refs that lead to an object which is missing or corrupt.
    pub fn damaged_refs(&self) -> Result<Vec<Failure>> {
        const NAMED: usize = 5;
        const OURS: &str = "refs/speckit/";
        let mut refs: Vec<_> =
            self.repo.list_refs(OURS)?.into_iter().map(|(key, tip)| (OURS.to_owned() + &key, tip)).collect();
        for name in [NOTES, GATE_NOTES] {
            refs.extend(self.repo.find_ref(name)?.map(|tip| (name.to_owned(), tip)));
        }
        if let Err(error) = self.repo.commits_in_history() {
            return Ok(vec![damaged_history(&format!("{error:#}"))]);
        }
        let damage = |refs: &[(String, Oid)]| self.repo.damage_behind(refs.iter().map(|(_, tip)| *tip));
        // Halving finds them in a few walks, where one for each ref would take thousands.
        let (mut found, mut suspects) = (Vec::new(), vec![&refs[..]]);
        while let Some(refs) = suspects.pop().filter(|_| found.len() < NAMED) {
            match (damage(refs)?, refs) {
                (None, _) | (_, []) => {}
                (Some(cause), _) if damage(&[])?.is_some() => return Ok(vec![damaged_history(&cause)]),
                (Some(cause), [(name, _)]) => found.push(damaged(name, &cause)),
                (Some(_), _) => suspects.extend([&refs[refs.len() / 2..], &refs[..refs.len() / 2]]),
            }
        }
        Ok(found)
    }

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
        let mut missing = Vec::new();
        for (_, tip) in self.repo.list_refs(FEATURES)? {
            for (_, event) in self.events(&[tip]).unwrap_or_default() {
                let Happened::StepPassed(passed) = event.happened else { continue };
                if self.repo.has_object(passed.commit.0)
                    && (has_committed(&passed) && self.commit_note(passed.commit.0)?.is_empty()
                        || !unnoted_gates(&passed, &self.gate_results(passed.tree.0)?).is_empty())
                {
                    missing.push(Unnoted { feature: event.feature, passed });
                }
            }
        }
        Ok(missing)
    }

    pub fn rebuild_notes(&self, missing: &[Unnoted]) -> Result<()> {
        // Others wait for each transaction.
        const AT_ONCE: usize = 100;
        missing.chunks(AT_ONCE).try_for_each(|steps| {
            self.write(|transaction| {
                steps.iter().try_for_each(|it| transaction.complete_notes(&it.feature, &it.passed))
            })
        })
    }
}

fn damaged_history(cause: &str) -> Failure {
    let message = format!(
        "a branch or a tag needs an object that is missing or corrupt: {}",
        cause.lines().last().unwrap_or(cause)
    );
    Failure::new(Code::DamagedObjects, message, RESTORE_OBJECTS)
}

/// `cause` is in git's words.
fn damaged(name: &str, cause: &str) -> Failure {
    let comes_back = match name {
        NOTES | GATE_NOTES => ", and `git speckit sync` or `git speckit doctor --fix` brings the notes back",
        _ if name.starts_with(LOCAL) => "",
        _ => ", and `git speckit sync` fetches what the remote has of it",
    };
    let hint = format!("{RESTORE_OBJECTS} Without a copy, `git update-ref -d {name}` gives the ref up{comes_back}.");
    Failure::new(Code::DamagedObjects, format!("{name} needs an object that is missing or corrupt: {cause}"), hint)
}

/// A failure that names the ref, whichever commit behind it is at fault.
fn unreadable(name: &str, error: &anyhow::Error) -> Failure {
    let cause = Failure::of(error);
    let message =
        if cause.message.contains(name) { cause.message.clone() } else { format!("{name}: {}", cause.message) };
    match cause.code {
        Code::Internal => {
            let hint = format!(
                "`git fsck` names what is missing. Fetch it from another clone, or run `git update-ref -d {name}`."
            );
            Failure::new(Code::DamagedRecord, message, hint)
        }
        _ => Failure { message, ..cause },
    }
}
