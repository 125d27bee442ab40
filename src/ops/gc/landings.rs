//! Which features have landed, and so no longer need what was saved on the way.

use std::collections::HashMap;

use anyhow::Result;

use crate::git::Oid;
use crate::store::{FEATURES, Happened, Saved, State, Store, Timestamp};

pub(super) struct Landing {
    pub time: Timestamp,
    /// The feature's folder.
    pub path: Option<String>,
    /// The commit on the base branch.
    pub commit: Option<Oid>,
    /// The last of the commits that it stands for, which a squash leaves out of the history.
    pub head: Option<Oid>,
}

pub(super) struct Landings {
    /// By feature, oldest first. A feature that was opened again has several.
    of: HashMap<String, Vec<Landing>>,
    states: HashMap<String, State>,
    /// The feature of each branch.
    branches: HashMap<String, String>,
}

impl Landings {
    /// A feature whose record cannot be read counts as not landed.
    pub fn new(store: Store) -> Result<Landings> {
        let refs = store.repo.list_refs(FEATURES)?;
        let states = refs.iter().filter_map(|(key, tip)| Some(store.recorded_at(Some(*tip), key).ok()?.state));
        let states: HashMap<_, _> = states.map(|state| (state.feature.clone(), state)).collect();
        let branches = states.values().filter_map(|state| Some((state.branch.clone()?, state.feature.clone())));
        Ok(Landings { of: HashMap::new(), branches: branches.collect(), states })
    }

    pub fn has_landed(&self, feature: &str) -> bool {
        self.states.get(feature).is_some_and(|state| state.progress.landed.is_some())
    }

    pub fn feature_of<'a>(&'a self, saved: &'a Saved) -> Option<&'a String> {
        saved.about.belongs_to.as_ref().or_else(|| self.branches.get(saved.snapshot.branch.as_ref()?))
    }

    /// Reads the landings of the feature that `saved` belongs to. That means its whole history, so it
    /// is done only for those that can matter.
    pub fn read_for(&mut self, store: Store, saved: &Saved) -> Result<()> {
        let Some(state) = self.feature_of(saved).and_then(|feature| self.states.get(feature)) else { return Ok(()) };
        let progress = &state.progress;
        if self.of.contains_key(&state.feature) || (progress.landed.is_none() && !progress.reopened) {
            return Ok(());
        }
        let mut landings = Vec::new();
        for (_, event) in store.events(store.recorded(&state.feature)?.tip.as_slice()).unwrap_or_default() {
            match event.happened {
                Happened::Landed { landing, .. } => landings.push(Landing {
                    time: event.timestamp,
                    path: state.path.clone(),
                    commit: landing.commit.map(|id| id.0),
                    head: landing.head.map(|id| id.0).filter(|head| store.repo.has_object(*head)),
                }),
                // A landing that was undone may have left the base branch, or not.
                Happened::Restored { progress, .. } if progress.landed.is_none() && !progress.reopened => {
                    landings.clear()
                }
                _ => {}
            }
        }
        self.of.insert(state.feature.clone(), landings);
        Ok(())
    }

    /// Forgets the landings whose commit is not in the project's history, as after a reset.
    pub fn confirm(&mut self, is_in_history: impl Fn(Oid) -> bool) {
        self.of.values_mut().for_each(|all| all.retain(|landing| landing.commit.is_some_and(&is_in_history)));
    }

    pub fn heads(&self) -> Vec<Oid> {
        self.of.values().flatten().filter_map(|landing| landing.head).collect()
    }

    /// The landing that ended the work during which `saved` was made.
    pub fn after(&self, saved: &Saved) -> Option<&Landing> {
        self.of.get(self.feature_of(saved)?)?.iter().find(|landing| landing.time >= saved.about.timestamp)
    }
}
