//! What `clear` removed, so that `undo` can bring it back. The record is local, and keeps the
//! branch's commits reachable.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::names::{Local, local_ref, memo_ref};
use super::{Happened, Id, Store, Timestamp, Transaction, record};
use crate::git::branch_ref;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Cleared {
    pub feature: String,
    pub timestamp: Timestamp,
    /// The tip of its events just before.
    events: Option<Id>,
    /// The refs that were deleted, and what they pointed at.
    refs: Vec<(String, Id)>,
    /// The name of a worktree's backup. Those of its other worktrees are in the same batch.
    pub backup: Option<String>,
}

impl Store<'_> {
    /// The feature that was cleared last, unless it has been brought back or started again.
    pub fn last_cleared(&self) -> Result<Option<Cleared>> {
        let mut all = Vec::new();
        for (key, tip) in self.repo.list_refs(&Local::Cleared.prefix())? {
            let (_, cleared) = record::read::<Cleared>(self.repo, tip, &(Local::Cleared.prefix() + &key))?;
            all.extend(self.recorded(&cleared.feature)?.state.cleared.then_some(cleared));
        }
        Ok(all.into_iter().max_by_key(|cleared| cleared.timestamp))
    }
}

impl Transaction<'_> {
    /// Ends the feature's events with a tombstone, and deletes its branches and what this clone remembers of it.
    pub fn clear(&mut self, feature: &str, branches: &[String], backup: Option<String>) -> Result<()> {
        let (name, events) = (local_ref(Local::Cleared, feature), self.recorded(feature)?.tip.map(Id));
        let mut refs = Vec::new();
        let branches = branches.iter().map(|name| branch_ref(name));
        for name in [memo_ref(feature), local_ref(Local::Shared, feature)].into_iter().chain(branches) {
            refs.extend(self.get(&name)?.map(|id| (name.clone(), Id(id))));
            self.set(&name, None)?;
        }
        // What an earlier `clear` of the same feature removed stays reachable too.
        let parents: std::collections::BTreeSet<_> = refs.iter().map(|(_, id)| id.0).chain(self.get(&name)?).collect();
        let cleared = Cleared { feature: feature.to_owned(), timestamp: Timestamp::now(), events, refs, backup };
        let (repo, subject) = (self.store.repo, format!("before clearing {feature}"));
        let commit = record::write(repo, repo.empty_tree(), &Vec::from_iter(parents), &subject, &cleared)?;
        self.set(&name, Some(commit))?;
        self.append(feature, Happened::Cleared).map(drop)
    }

    pub fn unclear(&mut self, cleared: &Cleared) -> Result<()> {
        for (name, id) in &cleared.refs {
            if name.starts_with(&branch_ref("")) && self.get(name)?.is_some_and(|now| now != id.0) {
                crate::fail!(
                    BranchInUse,
                    format!("{} is not brought back: there is another {name} now", cleared.feature),
                    "Rename that branch with `git branch -m`, and try again."
                );
            }
            self.set(name, Some(id.0))?;
        }
        let before = self.store.recorded_at(cleared.events.map(|id| id.0), &cleared.feature)?.state;
        self.append(&cleared.feature, Happened::Uncleared { state: Box::new(before) }).map(drop)
    }
}
