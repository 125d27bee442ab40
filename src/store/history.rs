//! A feature's chain of events. Every commit in it also holds the state so far.

use std::collections::HashSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::names::{FEATURES, feature_ref};
use super::{Event, Happened, Id, Notification, State, Store, Timestamp, Transaction, record};
use crate::git::Oid;

/// A feature's state, and the commit that it was read from.
#[derive(Clone, Debug, Default)]
pub struct Recorded {
    pub tip: Option<Oid>,
    pub state: State,
}

#[derive(Serialize)]
struct Entry<'a> {
    /// None in a commit that joins two chains.
    event: Option<&'a Event>,
    #[serde(skip_serializing_if = "Option::is_none")]
    under: Option<&'a str>,
    #[serde(skip_serializing_if = "<[Id]>::is_empty")]
    void: &'a [Id],
    state: &'a State,
}

#[derive(Deserialize)]
struct StateOnly {
    state: State,
}

#[derive(Deserialize)]
struct WithoutState {
    event: Option<Event>,
    under: Option<String>,
    #[serde(default)]
    void: Vec<Id>,
}

/// One commit of a chain.
#[derive(Clone)]
pub(super) struct Link {
    pub id: Oid,
    pub event: Option<Event>,
    /// The claim that the event was recorded under.
    pub under: Option<String>,
    /// The events that this join found to be void.
    void: Vec<Id>,
}

pub(super) struct Chain {
    pub links: Vec<Link>,
    /// A shallow fetch may end before the chain does.
    pub is_whole: bool,
}

impl Chain {
    /// In the order that every clone agrees on.
    pub fn events(self, also_void: &[Id]) -> Vec<(Oid, Event)> {
        let void: HashSet<Oid> =
            self.links.iter().flat_map(|link| &link.void).chain(also_void).map(|id| id.0).collect();
        let mut events: Vec<_> = self.links.into_iter().filter_map(|link| Some((link.id, link.event?))).collect();
        for (_, event) in events.iter_mut().filter(|(id, _)| void.contains(id)) {
            event.happened = event.happened.voided();
        }
        events.sort_by_key(|(id, event)| (event.clock, *id));
        events
    }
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
        self.recorded_where(&|_| true)
    }

    /// Those whose keys are wanted.
    pub fn recorded_where(&self, is_wanted: &dyn Fn(&str) -> bool) -> Result<Vec<Recorded>> {
        let mut refs = self.repo.list_refs(FEATURES)?;
        refs.retain(|(key, _)| is_wanted(key));
        refs.into_iter().map(|(key, tip)| self.recorded_at(Some(tip), &format!("{FEATURES}{key}"))).collect()
    }

    /// The events reachable from `tips`, with their commits, in the order that every clone agrees on.
    pub fn events(&self, tips: &[Oid]) -> Result<Vec<(Oid, Event)>> {
        Ok(self.chain(tips)?.events(&[]))
    }

    /// The link and its parents.
    pub(super) fn link(&self, id: Oid) -> Result<(Link, Vec<Oid>)> {
        let (commit, WithoutState { event, under, void }) = record::read(self.repo, id, &id.to_string())?;
        Ok((Link { id, event, under, void }, commit.parents))
    }

    pub(super) fn chain(&self, tips: &[Oid]) -> Result<Chain> {
        let (mut pending, mut seen) = (tips.to_vec(), HashSet::new());
        let mut chain = Chain { links: Vec::new(), is_whole: true };
        while let Some(id) = pending.pop() {
            if !self.repo.has_object(id) {
                chain.is_whole = false;
            } else if seen.insert(id) {
                let (link, parents) = self.link(id)?;
                chain.links.push(link);
                pending.extend(parents);
            }
        }
        Ok(chain)
    }

    pub(super) fn write_join(&self, parents: &[Oid], void: &[Id], state: &State) -> Result<Oid> {
        let entry = Entry { event: None, under: None, void, state };
        record::write(self.repo, self.repo.empty_tree(), parents, "joined", &entry)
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
        self.notifications.extend(Notification::of(&event, &state));
        let repo = self.store.repo;
        self.has_news |= event.happened.is_news();
        let under = self.under.as_ref().filter(|(held, _)| held == feature).map(|(_, claim)| claim.as_str());
        let entry = Entry { event: Some(&event), under, void: &[], state: &state };
        let commit = record::write(repo, repo.empty_tree(), tip.as_slice(), &event.happened.summary(), &entry)?;
        self.set(&feature_ref(feature), Some(commit))?;
        Ok(Recorded { tip: Some(commit), state })
    }
}
