//! Finding where this clone and the remote differ, and taking in what was fetched.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;

use super::{Exchanged, Remote};
use crate::error::{Code, Failure};
use crate::git::Oid;
use crate::store::names::{CLAIMS, FEATURES, GATE_NOTES, NOTES};
use crate::store::{Happened, Store, Transaction};

/// What is joined, pushed or set aside as one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Item {
    /// They come first, so that only those which the remote lacks are written from the events.
    Notes(&'static str),
    /// The events and claims of the feature with this key.
    Feature(String),
}

impl Store<'_> {
    pub(super) fn differing(&self, remote: &Remote) -> Result<BTreeSet<Item>> {
        let mut items = BTreeSet::new();
        for prefix in [FEATURES, CLAIMS] {
            let mut seen: HashMap<String, Oid> = self.repo.list_refs(&remote.seen(prefix))?.into_iter().collect();
            let own = self.repo.list_refs(prefix)?.into_iter().filter(|(key, tip)| seen.remove(key) != Some(*tip));
            items.extend(own.map(|(key, _)| Item::Feature(key)));
            items.extend(seen.into_keys().map(Item::Feature));
        }
        for name in [NOTES, GATE_NOTES] {
            if self.repo.find_ref(name)? != self.repo.find_ref(&remote.seen(name))? {
                items.insert(Item::Notes(name));
            }
        }
        Ok(items)
    }

    /// Joins what has been fetched, without the network. While no fetched ref has changed since the
    /// last call, that costs a look at a few folders' times.
    pub fn join_fetched(&self, remote: &Remote) -> Result<Exchanged> {
        let (mut report, cache) = (Exchanged::default(), self.local_path("joined", &remote.name));
        let stamp = self.repo.refs_stamp(&[FEATURES, CLAIMS, "refs/notes/"].map(|prefix| remote.seen(prefix)));
        if stamp.is_some() && std::fs::read_to_string(&cache).ok() == stamp {
            return Ok(report);
        }
        self.join(remote, &mut report)?;
        if let Some((stamp, folder)) = stamp.zip(cache.parent()) {
            // Without the cache the next call only takes longer.
            let _ = crate::sharing::make_folder(folder).and_then(|()| std::fs::write(&cache, stamp));
        }
        Ok(report)
    }

    /// Returns the items that differed and were not set aside.
    pub(super) fn join(&self, remote: &Remote, report: &mut Exchanged) -> Result<BTreeSet<Item>> {
        let mut items = self.differing(remote)?;
        report.set_aside.clear();
        if !items.is_empty() {
            self.write_for_sync(|transaction| {
                items.iter().try_for_each(|item| transaction.take_in(remote, item, report))
            })?;
        }
        items.retain(|item| !report.set_aside.contains_key(item));
        Ok(items)
    }

    /// Why each thing that was fetched cannot be joined. No ref changes.
    pub fn set_aside(&self, remote: &Remote) -> Result<Vec<Failure>> {
        let mut report = Exchanged::default();
        for item in self.differing(remote)? {
            self.propose(|transaction| transaction.take_in(remote, &item, &mut report))?;
        }
        Ok(report.set_aside.into_values().collect())
    }

    /// The features with results, claims or commits that the remote does not have yet.
    pub fn unsynced(&self, remote: &Remote) -> Result<Vec<String>> {
        let ahead = |name: &str| -> Result<Option<(Oid, Option<Oid>)>> {
            let (Some(tip), seen) = (self.repo.find_ref(name)?, self.repo.find_ref(&remote.seen(name))?) else {
                return Ok(None);
            };
            let is_there = seen.is_some_and(|seen| self.repo.is_ancestor(tip, seen).unwrap_or(false));
            Ok((!is_there).then_some((tip, seen)))
        };
        // A step's start travels with its result.
        let is_result = |it: &Happened| !matches!(it, Happened::StepStarted { .. } | Happened::Started { .. });
        let mut features = Vec::new();
        for item in self.differing(remote)? {
            let Item::Feature(key) = item else { continue };
            let (events, claims) = (format!("{FEATURES}{key}"), format!("{CLAIMS}{key}"));
            if let Some((tip, _)) = ahead(&claims)? {
                features.push(self.claims_at(Some(tip), &claims)?.feature);
            } else if let Some((tip, seen)) = ahead(&events)?
                && (self.repo.find_ref(&claims)?.is_none()
                    || self.happened_since(seen, tip).map_or(true, |happened| happened.iter().any(is_result)))
            {
                features.push(self.recorded_at(Some(tip), &events)?.state.feature);
            }
        }
        for (key, _) in self.shared_points()? {
            if let Ok(recorded) = self.recorded_at(self.repo.find_ref(&format!("{FEATURES}{key}"))?, &key)
                && !features.contains(&recorded.state.feature)
                && self.unsent_branch(&recorded.state, remote)?.is_some()
            {
                features.push(recorded.state.feature);
            }
        }
        Ok(features)
    }
}

impl Transaction<'_> {
    /// What `check` makes of the fetched version of `name`, if that has anything new.
    fn fetched<T>(
        &mut self,
        remote: &Remote,
        name: &str,
        check: impl FnOnce(Oid, &str) -> Result<T>,
    ) -> Result<Result<Option<(Oid, T)>, Failure>> {
        let (repo, seen) = (self.store.repo, remote.seen(name));
        let Some(theirs) = self.get(&seen)? else { return Ok(Ok(None)) };
        let fits = crate::store::record::check_size(repo, theirs, &seen);
        if fits.is_ok() && self.get(name)?.is_some_and(|ours| repo.is_ancestor(theirs, ours).unwrap_or(false)) {
            return Ok(Ok(None));
        }
        Ok(fits.and_then(|()| check(theirs, &seen)).map(|checked| Some((theirs, checked))).map_err(|cause| {
            let (cause, there) = (Failure::of(&cause), remote.there(name));
            let message = format!("{there} on {} is set aside: {}", remote.name, cause.message);
            if cause.code == Code::FormatTooNew {
                return Failure { message, ..cause };
            }
            let delete = shell_words::join(["git", "push", &remote.name, "--delete", &there]);
            let hint = format!("Look at it with `git log {seen}`. To replace it, run `{delete}` and sync again.");
            Failure::new(Code::DamagedRecord, message, hint)
        }))
    }

    pub(super) fn take_in(&mut self, remote: &Remote, item: &Item, report: &mut Exchanged) -> Result<()> {
        let store = self.store;
        let problem = match item {
            Item::Notes(name) => match self.fetched(remote, name, |tip, _| store.repo.tree_of(tip))? {
                Ok(found) => return found.map_or(Ok(()), |(tip, _)| self.join_notes(name, tip)),
                Err(problem) => problem,
            },
            Item::Feature(key) => {
                let [events, claims] = [FEATURES, CLAIMS].map(|prefix| format!("{prefix}{key}"));
                let events = self.fetched(remote, &events, |tip, name| store.check_events(key, tip, name))?;
                let claims = self.fetched(remote, &claims, |tip, name| store.check_claims(key, tip, name))?;
                match (events, claims) {
                    (Err(problem), _) | (_, Err(problem)) => problem,
                    (Ok(events), Ok(claims)) => {
                        if let Some((_, chain)) = events {
                            // A run that is at work, or was killed, has notes that it has not sent.
                            let lacks_notes = claims.as_ref().is_some_and(|(_, record)| !record.claims.is_empty());
                            report.received.insert(self.join_events(key, chain, lacks_notes)?);
                        }
                        if let Some((tip, record)) = claims {
                            self.join_claims(key, tip, &record)?;
                            report.received.insert(record.feature);
                        }
                        return Ok(());
                    }
                }
            }
        };
        report.set_aside.insert(item.clone(), problem);
        Ok(())
    }
}
