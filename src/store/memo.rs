//! What this clone remembers about a feature and shares with no other.

use std::collections::BTreeSet;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::names::memo_ref;
use super::{Store, Transaction, record};
use crate::digest::digest;
use crate::git::Oid;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Gate {
    pub name: String,
    pub command: String,
}

impl Gate {
    pub fn digest(&self) -> String {
        digest(self.command.as_bytes())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Memo {
    /// The gates that the feature has seen. They are kept here, and not in its events, because a
    /// fetched record must never become a command.
    pub gates: Vec<Gate>,
    /// A fingerprint of the ignore rules that are in no commit, from when the gates were first due.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ignore_rules: Option<String>,
    /// The feature's files as they were last taken over from the base branch's checkout.
    #[serde(skip)]
    pub imported: Option<Oid>,
    /// The keys of the tasks that were ticked in that checkout while an agent ran.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub doubted: BTreeSet<String>,
}

impl Store<'_> {
    pub fn memo(&self, feature: &str) -> Result<Memo> {
        let name = memo_ref(feature);
        self.memo_at(self.repo.find_ref(&name)?, &name)
    }

    pub(super) fn memo_at(&self, tip: Option<Oid>, name: &str) -> Result<Memo> {
        let Some(tip) = tip else { return Ok(Memo::default()) };
        let (commit, memo) = record::read(self.repo, tip, name)?;
        Ok(Memo { imported: Some(commit.tree).filter(|tree| *tree != self.repo.empty_tree()), ..memo })
    }
}

impl Transaction<'_> {
    /// Call it once in a transaction: it starts from what was stored before.
    pub fn amend_memo(&mut self, feature: &str, change: impl FnOnce(&mut Memo)) -> Result<()> {
        let (repo, old) = (self.store.repo, self.store.memo(feature)?);
        let mut memo = old.clone();
        change(&mut memo);
        if memo == old {
            return Ok(());
        }
        let commit = record::write(repo, memo.imported.unwrap_or(repo.empty_tree()), &[], feature, &memo)?;
        self.set(&memo_ref(feature), Some(commit))
    }
}
