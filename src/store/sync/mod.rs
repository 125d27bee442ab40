//! Sharing state through an ordinary remote.
//!
//! The remote takes only fast-forwards, and a feature's claims, events and branch in one atomic push.
//! That is the only arbiter: a clone that is refused fetches, joins and tries again.

mod branch;
mod claims;
mod events;
mod incoming;
mod inherited;
mod notes;
mod outgoing;
mod peek;
mod remote;
mod sides;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;

pub use inherited::Lineage;
pub use remote::Remote;
pub use sides::{Rewritten, Sides};

use self::incoming::Item;
use self::outgoing::Parcel;
use super::names::{CLAIMS, FEATURES, GATE_NOTES, NOTES};
use super::{Store, Transaction};
use crate::error::{Code, Failure};
use crate::fail;
use crate::git::{Oid, branch_ref};

/// How often another clone may push first before this one gives up.
const MAX_RACES: u64 = 40;

/// How many features one command line has room for.
const FEATURES_PER_PUSH: usize = if cfg!(windows) { 40 } else { 1500 };

/// What an exchange has done so far.
#[derive(Debug, Default)]
pub struct Exchanged {
    /// Features, by name.
    pub received: BTreeSet<String>,
    pub sent: BTreeSet<String>,
    pub branches: BTreeSet<String>,
    set_aside: BTreeMap<Item, Failure>,
    /// The features whose branch alone stays here.
    held_back: BTreeMap<String, Failure>,
}

impl Exchanged {
    /// Why each thing that could be neither joined nor pushed was left as it is.
    pub fn set_aside(&self) -> impl Iterator<Item = &Failure> {
        self.set_aside.values().chain(self.held_back.values())
    }
}

/// One clone's turn with the remote. Other exchanges in the clone wait for it, and other writes do not.
pub struct Exchange<'a> {
    store: Store<'a>,
    remote: &'a Remote,
    pub report: Exchanged,
    _turn: std::fs::File,
}

impl<'a> Store<'a> {
    pub fn exchange(&self, remote: &'a Remote) -> Result<Exchange<'a>> {
        Ok(Exchange { store: *self, remote, report: Exchanged::default(), _turn: self.lock("fetch")? })
    }
}

impl<'a> Exchange<'a> {
    /// Fetches the state and the branches, and joins nothing yet.
    pub fn fetch(&self) -> Result<()> {
        let remote = self.remote;
        let refspecs: Vec<String> = remote.refspecs().into_iter().chain([remote.refspec("refs/heads/")]).collect();
        self.store.repo.mirror(&remote.name, &refspecs, remote.timeout)
    }

    pub fn join(&mut self) -> Result<()> {
        self.store.join(self.remote, &mut self.report).map(drop)
    }

    /// Pushes all that the remote lacks.
    pub fn publish(&mut self) -> Result<()> {
        self.until_accepted(|this, _| {
            let (remote, items) = (this.remote, this.store.join(this.remote, &mut this.report)?);
            let mut parcels = this.store.propose(|transaction| {
                let mut parcels = Vec::new();
                for item in items {
                    let Item::Feature(key) = &item else { continue };
                    match transaction.parcel_of_feature(remote, key) {
                        Ok(parcel) => parcels.push(parcel),
                        Err(error) => drop(this.report.set_aside.insert(item, Failure::of(&error))),
                    }
                }
                Ok(parcels)
            })?;
            let mut notes = vec![NOTES, GATE_NOTES];
            notes.retain(|name| !this.report.set_aside.contains_key(&Item::Notes(name)));
            parcels.push(this.store.parcel_of_notes(remote, &notes, parcels.iter().any(|parcel| parcel.is_mid_run))?);
            Ok(this.push_in_turns(&parcels)?.then_some(()))
        })
    }

    /// Pushes the features' branches that have changed without a step, as by the user's own commit.
    pub fn publish_branches(&mut self) -> Result<()> {
        self.until_accepted(|this, _| {
            let (store, remote, mut parcels) = (this.store, this.remote, Vec::new());
            for (key, tip) in store.repo.list_refs(FEATURES)? {
                let is_set_aside = this.report.set_aside.contains_key(&Item::Feature(key.clone()));
                let Some(recorded) = store.recorded_at(Some(tip), &key).ok().filter(|_| !is_set_aside) else {
                    continue;
                };
                let Some(branch) = store.unsent_branch(&recorded.state, remote)? else { continue };
                let mut parcel = Parcel { feature: Some(recorded.state.feature.clone()), ..Parcel::default() };
                if let Err(error) = store.pack_branch(&recorded.state, branch, remote, &mut parcel) {
                    parcel.held_back = Some(Failure::of(&error));
                }
                parcels.push(parcel);
            }
            Ok(this.push_in_turns(&parcels)?.then_some(()))
        })
    }

    fn push_in_turns(&mut self, parcels: &[Parcel]) -> Result<bool> {
        for parcels in parcels.chunks(FEATURES_PER_PUSH) {
            if !self.push(parcels)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A write of events and claims that happens on the remote first, and here only if it was accepted
    /// there. `build` runs again after each lost race. With `landing`, the remote's base branch moves
    /// to that commit in the same push, or this fails with `push_rejected`.
    pub fn write<T>(
        &mut self,
        landing: Option<Oid>,
        mut build: impl FnMut(&mut Transaction<'a>) -> Result<T>,
    ) -> Result<T> {
        self.until_accepted(|this, has_raced| {
            this.join()?;
            let (remote, repo) = (this.remote, this.store.repo);
            let (value, mut parcels) = this.store.propose(|transaction| {
                let value = build(transaction)?;
                let key_of = |name: &str| Some(name.strip_prefix(FEATURES).or(name.strip_prefix(CLAIMS))?.to_owned());
                let keys: BTreeSet<String> = transaction.changed().filter_map(|edit| key_of(&edit.name)).collect();
                let parcels =
                    keys.into_iter().map(|key| match this.report.set_aside.get(&Item::Feature(key.clone())) {
                        Some(problem) => Err(problem.clone().exit(crate::error::Exit::Blocked).into()),
                        None => transaction.parcel_of_feature(remote, &key),
                    });
                Ok((value, parcels.collect::<Result<Vec<Parcel>>>()?))
            })?;
            if let Some(commit) = landing {
                let base = branch_ref(&remote.base);
                if let Some(theirs) = repo.find_ref(&remote.seen(&base))?.filter(|_| has_raced)
                    && !repo.is_ancestor(theirs, commit)?
                {
                    fail!(PushRejected, format!("{} has moved on", remote.base), "Run the command again.");
                }
                parcels.push(Parcel { refs: vec![(base, commit)], ..Parcel::default() });
            }
            Ok(this.push(&parcels)?.then_some(value))
        })
    }

    /// `attempt` is told whether it has lost a race before, and gives none when it loses one.
    fn until_accepted<T>(&mut self, mut attempt: impl FnMut(&mut Self, bool) -> Result<Option<T>>) -> Result<T> {
        for lost in 0..MAX_RACES {
            if let Some(value) = attempt(self, lost > 0)? {
                return Ok(value);
            }
            // Clones that keep colliding have to fall out of step.
            std::thread::sleep(Duration::from_millis(fastrand::u64(0..=25 * lost)));
            self.fetch()?;
        }
        fail!(
            RemoteFailed,
            format!("{} refused {MAX_RACES} pushes in a row as out of date", self.remote.name),
            "Run `git speckit sync` when it is quieter. If that fails too, look for a stale lock file on the remote."
        )
    }

    /// Returns whether the remote took them. If so, this clone has them too afterwards.
    fn push(&mut self, parcels: &[Parcel]) -> Result<bool> {
        let (remote, repo) = (self.remote, self.store.repo);
        let refs = || parcels.iter().flat_map(|parcel| &parcel.refs);
        let branches = || refs().filter_map(|(name, tip)| Some((name.strip_prefix("refs/heads/")?, *tip)));
        let refspecs: Vec<String> = refs().map(|(name, tip)| format!("{tip}:{}", remote.there(name))).collect();
        self.report.held_back.extend(parcels.iter().filter_map(|it| it.feature.clone().zip(it.held_back.clone())));
        if refspecs.is_empty() {
            return Ok(true);
        }
        // The user's pre-push hook is about code, and may take minutes.
        match repo.push_with_hooks(&remote.name, &refspecs, remote.timeout, branches().next().is_some()) {
            Err(error) if Failure::is(&error, Code::PushRejected) => return Ok(false),
            pushed => pushed.map_err(|error| remote.explain(error))?,
        }
        self.store.write_for_sync(|transaction| {
            refs().try_for_each(|(name, tip)| transaction.set(&remote.seen(name), Some(*tip)))?;
            branches().try_for_each(|(branch, tip)| transaction.set(&remote.tracking(branch), Some(tip)))?;
            for (feature, parcel) in parcels.iter().filter_map(|parcel| Some((parcel.feature.as_ref()?, parcel))) {
                transaction.take_in(remote, &Item::Feature(super::key(feature)), &mut Exchanged::default())?;
                if parcel.shared_point.is_some() {
                    transaction.set_shared_point(feature, parcel.shared_point)?;
                }
            }
            Ok(())
        })?;
        self.report.sent.extend(
            parcels.iter().filter(|parcel| !parcel.refs.is_empty()).filter_map(|parcel| parcel.feature.clone()),
        );
        self.report.branches.extend(branches().map(|(branch, _)| branch.to_owned()));
        Ok(true)
    }
}
