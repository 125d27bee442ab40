//! Joining two chains of one feature's events.
//!
//! The state is always folded again from the events, so a fetched state is never believed. A result
//! is void when it was recorded under a claim while, unknown to it, that claim was being taken over.
//! The join that first brings the two together lists it, and every later fold goes by those lists.

use std::collections::HashSet;

use anyhow::{Result, ensure};

use crate::git::{Oid, is_valid_branch};
use crate::store::history::{Chain, Link};
use crate::store::names::FEATURES;
use crate::store::{Happened, Id, State, Store, Transaction, key};

/// A fetched chain that has been checked against the name of its ref.
pub(super) struct Fetched {
    tip: Oid,
    chain: Chain,
}

/// Whether a name from another clone can stand for a folder in the repository.
pub(super) fn is_inside(path: &str) -> bool {
    let is_plain = |part: &str| !matches!(part, "" | "." | "..") && !part.eq_ignore_ascii_case(".git");
    !path.contains(char::is_control) && path.split(['/', '\\']).all(is_plain)
}

impl Store<'_> {
    pub(super) fn check_events(&self, wanted: &str, tip: Oid, name: &str) -> Result<Fetched> {
        self.recorded_at(Some(tip), name)?;
        let chain = self.chain(&[tip])?;
        ensure!(chain.is_whole, "its earlier events were not fetched, as after `git fetch --depth`");
        let mut events = chain.links.iter().filter_map(|link| link.event.as_ref()).peekable();
        ensure!(events.peek().is_some(), "it holds no event");
        for event in events {
            ensure!(key(&event.feature) == wanted && is_inside(&event.feature), "it holds another feature's event");
            ensure!(event.clock <= chain.links.len() as u64, "an event's clock is past the end of its history");
            let (path, branch) = match &event.happened {
                Happened::Started { path, branch, .. } => (Some(path), Some(branch)),
                Happened::Uncleared { state } | Happened::Continued { state, .. } => {
                    (state.path.as_ref(), state.branch.as_ref())
                }
                _ => continue,
            };
            ensure!(path.is_none_or(|path| is_inside(path)), "it names a folder outside the repository");
            ensure!(branch.is_none_or(|branch| is_valid_branch(branch)), "it names a branch that cannot exist");
        }
        Ok(Fetched { tip, chain })
    }
}

/// The links of `one` that `other` lacks.
fn only_in<'a>(one: &'a Chain, other: &Chain) -> Vec<&'a Link> {
    let known: HashSet<Oid> = other.links.iter().map(|link| link.id).collect();
    one.links.iter().filter(|link| !known.contains(&link.id)).collect()
}

/// The links of `side` that were recorded under a claim which `other_side` took over.
fn overtaken<'a>(side: &[&'a Link], other_side: &[&Link]) -> Vec<&'a Link> {
    let mut lost = HashSet::new();
    for event in other_side.iter().filter_map(|link| link.event.as_ref()) {
        match &event.happened {
            Happened::Claimed { superseded, .. } => lost.extend(superseded),
            Happened::Released { claim } => lost.extend([claim]),
            _ => {}
        }
    }
    side.iter().copied().filter(|link| link.under.as_ref().is_some_and(|claim| lost.contains(claim))).collect()
}

impl Transaction<'_> {
    /// Returns the feature's name. With `lacks_notes`, those of the steps that arrive are written too.
    pub(super) fn join_events(&mut self, key: &str, theirs: Fetched, lacks_notes: bool) -> Result<String> {
        let (store, name) = (self.store, format!("{FEATURES}{key}"));
        let tip = self.get(&name)?;
        let ours = store.chain(tip.as_slice())?;
        let (only_ours, only_theirs) = (only_in(&ours, &theirs.chain), only_in(&theirs.chain, &ours));
        let lost = overtaken(&only_ours, &only_theirs);
        let void: Vec<Id> = lost.iter().chain(&overtaken(&only_theirs, &only_ours)).map(|link| Id(link.id)).collect();
        let parents: Vec<Oid> = [theirs.tip].into_iter().chain(tip.filter(|_| !only_ours.is_empty())).collect();

        let links = theirs.chain.links.iter().chain(only_ours).cloned().collect();
        let mut state = State::default();
        let unnoted: HashSet<Oid> = only_theirs.iter().filter(|_| lacks_notes).map(|link| link.id).collect();
        for (id, event) in (Chain { links, is_whole: true }).events(&void) {
            state.apply(&event);
            if let (Happened::StepPassed(passed), true) = (&event.happened, unnoted.contains(&id)) {
                self.complete_notes(&event.feature, passed)?;
            }
        }
        let is_theirs_enough = parents.len() == 1 && store.recorded_at(Some(theirs.tip), &name)?.state == state;
        let joined = if is_theirs_enough { theirs.tip } else { store.write_join(&parents, &void, &state)? };
        self.set(&name, Some(joined))?;

        let commit_of = |link: &&Link| match link.event.as_ref().map(|event| &event.happened) {
            Some(Happened::StepPassed(passed)) => Some((link.event.as_ref()?.clock, passed.commit.0)),
            _ => None,
        };
        if let Some((_, commit)) = lost.iter().filter_map(commit_of).filter(|(_, id)| store.repo.has_object(*id)).max()
        {
            self.set_void_work(&state.feature, Some(commit))?;
        }
        Ok(state.feature)
    }
}
