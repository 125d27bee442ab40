//! A feature's chain of events. Every commit in it also holds the state so far.

use std::collections::HashSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::names::{FEATURES, feature_ref};
use super::{Event, Happened, State, Store, Timestamp, Transaction, record};
use crate::git::Oid;

/// A feature's state, and the commit that it was read from.
#[derive(Clone, Debug, Default)]
pub struct Recorded {
    pub tip: Option<Oid>,
    pub state: State,
}

#[derive(Serialize)]
struct Entry<'a> {
    event: Option<&'a Event>,
    state: &'a State,
}

#[derive(Deserialize)]
struct StateOnly {
    state: State,
}

#[derive(Deserialize)]
struct EventOnly {
    event: Option<Event>,
}

impl Store<'_> {
    pub fn recorded(&self, feature: &str) -> Result<Recorded> {
        let name = feature_ref(feature);
        self.recorded_at(self.repo.find_ref(&name)?, &name)
    }

    pub fn recorded_at(&self, tip: Option<Oid>, name: &str) -> Result<Recorded> {
        let state = tip.map(|tip| record::read::<StateOnly>(self.repo, tip, name)).transpose()?;
        Ok(Recorded { tip, state: state.map(|(_, entry)| entry.state).unwrap_or_default() })
    }

    /// Every feature that has events.
    pub fn all_recorded(&self) -> Result<Vec<Recorded>> {
        let refs = self.repo.list_refs(FEATURES)?;
        refs.into_iter().map(|(key, tip)| self.recorded_at(Some(tip), &format!("{FEATURES}{key}"))).collect()
    }

    /// The events reachable from `tips`, with their commits, in the order that every clone agrees on.
    pub fn events(&self, tips: &[Oid]) -> Result<Vec<(Oid, Event)>> {
        let mut pending = tips.to_vec();
        let mut seen: HashSet<Oid> = tips.iter().copied().collect();
        let mut events = Vec::new();
        while let Some(id) = pending.pop() {
            let (commit, entry) = record::read::<EventOnly>(self.repo, id, &id.to_string())?;
            events.extend(entry.event.map(|event| (id, event)));
            // A shallow clone may end before the chain does.
            pending.extend(
                commit.parents.into_iter().filter(|parent| seen.insert(*parent) && self.repo.has_object(*parent)),
            );
        }
        events.sort_by_key(|(id, event)| (event.clock, *id));
        events.dedup_by_key(|(id, _)| *id);
        Ok(events)
    }
}

impl Transaction<'_> {
    pub fn recorded(&mut self, feature: &str) -> Result<Recorded> {
        let name = feature_ref(feature);
        let tip = self.get(&name)?;
        self.store.recorded_at(tip, &name)
    }

    /// Adds an event and returns the state after it.
    pub fn append(&mut self, feature: &str, happened: Happened) -> Result<Recorded> {
        let Recorded { tip, mut state } = self.recorded(feature)?;
        let clock = state.clock.saturating_add(1);
        let event = Event { happened, timestamp: Timestamp::now(), feature: feature.to_owned(), clock };
        state.apply(&event);
        let repo = self.store.repo;
        let entry = Entry { event: Some(&event), state: &state };
        let commit = record::write(repo, repo.empty_tree(), tip.as_slice(), &event.happened.summary(), &entry)?;
        self.set(&feature_ref(feature), Some(commit))?;
        Ok(Recorded { tip: Some(commit), state })
    }
}
