//! Who holds a feature or one of its tasks.
//!
//! All claims on a feature are one record, so one compare-and-swap decides every conflict between
//! them. Each change is a new commit on the last, which makes a fast-forward push a remote
//! compare-and-swap, and a record with no claims is the tombstone.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::names::{CLAIMS, Local, NUMBERS, claims_ref, key, local_ref};
use super::{Store, TaskRef, Timestamp, Transaction, record};
use crate::error::{Code, Exit, Failure};
use crate::git::{Oid, Worktree};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Claims {
    pub feature: String,
    /// Raised by every new claim, and never lowered.
    pub fence: u64,
    pub claims: Vec<Claim>,
    /// When `gc` dropped the history behind this record. Without that, a copy from before cannot be
    /// told from a new claim, so no claim whose lease had ended by then is taken in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub swept: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub id: String,
    /// None for the whole feature.
    pub task: Option<TaskRef>,
    pub holder: Holder,
    pub fence: u64,
    pub since: Timestamp,
    pub expires: Timestamp,
    /// Its holder is in another clone than the one that read it.
    #[serde(skip)]
    pub is_elsewhere: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holder {
    pub name: String,
    pub clone: String,
    /// The id of the worktree in which `done` and `release` need no token. None for a claim that a
    /// running process holds.
    pub worktree: Option<String>,
}

pub struct ClaimRequest<'a> {
    pub id: &'a str,
    pub task: Option<TaskRef>,
    pub holder: Holder,
    pub lease: Duration,
}

impl Claims {
    /// The claim with this id, or `claim_superseded`.
    pub fn require(self, feature: &str, id: &str) -> Result<Claim> {
        let claim = self.claims.into_iter().find(|claim| claim.id == id);
        claim.ok_or_else(|| Claim::superseded(format!("claim {id} on {feature} was released or taken over")).into())
    }
}

impl Claim {
    /// The refusal for a holder whose claim is gone.
    pub fn superseded(message: String) -> Failure {
        Failure::new(Code::ClaimSuperseded, message, "Ask for work again with `git speckit next --claim`.")
            .exit(Exit::Held)
    }

    /// A feature's claim excludes its tasks' and the reverse.
    pub fn excludes(&self, task_key: Option<&str>) -> bool {
        self.task.as_ref().zip(task_key).is_none_or(|(held, wanted)| held.key == wanted)
    }

    /// The holder, as the clone that read the claim should name it.
    pub fn held_by(&self) -> String {
        format!("{}{}", self.holder.name, if self.is_elsewhere { " in another clone" } else { "" })
    }

    /// What ends a worktree's claim, from any worktree of its clone.
    pub fn release_command(&self) -> String {
        format!("git speckit release --claim {}", shell_words::quote(&self.id))
    }

    pub fn refusal(&self, feature: &str) -> Failure {
        let what = self.task.as_ref().map_or(feature.to_owned(), |task| format!("{} of {feature}", task.id));
        let hint = match self.holder.worktree {
            None => format!(
                "Wait for that run to end, or ask it to with `{}`.",
                crate::inert::command_for("pause", feature)
            ),
            Some(_) if !self.is_elsewhere => {
                format!("Take other work. If its holder has ended, `{}` frees it.", self.release_command())
            }
            Some(_) => format!(
                "Take other work, or have it released there. If that clone is gone, `{}{} --force` ends the \
                 claim from here.",
                crate::inert::command_for("release", feature),
                self.task.as_ref().map(|task| format!(" {}", shell_words::quote(&task.id))).unwrap_or_default()
            ),
        };
        let message = format!("{what} is held by {} (claimed {} ago)", self.held_by(), self.since.age());
        Failure::new(Code::ClaimHeld, message, hint).exit(Exit::Held)
    }
}

/// An index from a worktree to the features on which it holds claims, so that finding them does not
/// mean reading every feature's. The claim records stay the truth.
fn held_by(worktree_id: &str) -> String {
    local_ref(Local::Held, worktree_id) + "/"
}

impl Store<'_> {
    pub fn claims(&self, feature: &str) -> Result<Claims> {
        let name = claims_ref(feature);
        self.claims_at(self.repo.find_ref(&name)?, &name)
    }

    pub(super) fn claims_at(&self, tip: Option<Oid>, name: &str) -> Result<Claims> {
        let Some(tip) = tip else { return Ok(Claims::default()) };
        let mut claims: Claims = record::read(self.repo, tip, name)?.1;
        claims.claims.iter_mut().for_each(|claim| claim.is_elsewhere = claim.holder.clone != self.clone_id());
        Ok(claims)
    }

    pub fn all_claims(&self) -> Result<Vec<Claims>> {
        let refs = self.repo.list_refs(CLAIMS)?;
        refs.into_iter().map(|(key, tip)| self.claims_at(Some(tip), &format!("{CLAIMS}{key}"))).collect()
    }

    /// The claims that belong to this worktree, expired ones too, each with its feature.
    pub fn claims_of(&self, worktree: &Worktree) -> Result<Vec<(String, Claim)>> {
        let mut own = Vec::new();
        for (_, tip) in self.repo.list_refs(&held_by(&worktree.id()))? {
            let feature = self.claims_at(Some(tip), &tip.to_string())?.feature;
            let is_own =
                |claim: &Claim| claim.holder.worktree == Some(worktree.id()) && claim.holder.clone == self.clone_id();
            own.extend(self.claims(&feature)?.claims.into_iter().filter(is_own).map(|claim| (feature.clone(), claim)));
        }
        Ok(own)
    }

    pub fn live_claims(&self, feature: &str) -> Result<Vec<Claim>> {
        Ok(self.claims(feature)?.claims.into_iter().filter(|claim| self.is_live(claim)).collect())
    }

    /// In its own clone, a process's claim lasts as long as the process. Any other lasts its lease.
    pub fn is_live(&self, claim: &Claim) -> bool {
        if claim.holder.clone != self.clone_id() {
            return Timestamp::now() < claim.expires;
        }
        self.is_present(&claim.id) || (claim.holder.worktree.is_some() && Timestamp::now() < claim.expires)
    }
}

impl Transaction<'_> {
    pub fn claims(&mut self, feature: &str) -> Result<Claims> {
        let name = claims_ref(feature);
        let tip = self.get(&name)?;
        Ok(Claims { feature: feature.to_owned(), ..self.store.claims_at(tip, &name)? })
    }

    pub(super) fn put_claims(&mut self, claims: &Claims, subject: &str) -> Result<()> {
        let (repo, name) = (self.store.repo, claims_ref(&claims.feature));
        let commit = record::write(repo, repo.empty_tree(), self.get(&name)?.as_slice(), subject, claims)?;
        self.point_claims(claims, commit)
    }

    /// Makes `commit`, which holds `claims`, the feature's record.
    pub(super) fn point_claims(&mut self, claims: &Claims, commit: Oid) -> Result<()> {
        let clone = self.store.clone_id();
        for (record, tip) in [(&self.claims(&claims.feature)?, None), (claims, Some(commit))] {
            let local = record.claims.iter().filter(|claim| claim.holder.clone == clone);
            for worktree in local.filter_map(|claim| claim.holder.worktree.as_ref()) {
                self.set(&(held_by(worktree) + &key(&claims.feature)), tip)?;
            }
        }
        self.set(&claims_ref(&claims.feature), Some(commit))
    }

    /// Lets only one of the clones that number a feature at the same moment do so.
    pub fn take_turn_at_numbering(&mut self) -> Result<()> {
        let claims = self.claims(NUMBERS)?;
        self.put_claims(&claims, &format!("numbered a feature ({})", super::new_id()))
    }

    /// Ends the leases of other clones' claims that are in the way of this one, so it can take them over.
    pub fn end_leases_elsewhere(&mut self, feature: &str, task_key: Option<&str>) -> Result<()> {
        let (mut claims, clone) = (self.claims(feature)?, self.store.clone_id());
        let theirs = claims.claims.iter_mut().filter(|claim| claim.holder.clone != clone && claim.excludes(task_key));
        theirs.for_each(|claim| claim.expires = Timestamp::default());
        self.put_claims(&claims, "lease ended by hand")
    }

    /// Takes the claim, or fails with `claim_held`. Also returns the dead claims that it replaced.
    pub fn acquire(&mut self, feature: &str, request: ClaimRequest) -> Result<(Claim, Vec<Claim>)> {
        let mut claims = self.claims(feature)?;
        let wanted = request.task.as_ref().map(|task| task.key.as_str());
        let in_the_way: Vec<Claim> = claims.claims.extract_if(.., |claim| claim.excludes(wanted)).collect();
        if let Some(live) = in_the_way.iter().find(|claim| self.store.is_live(claim)) {
            return Err(live.refusal(feature).into());
        }
        claims.fence = claims.fence.saturating_add(1);
        let now = Timestamp::now();
        let claim = Claim {
            is_elsewhere: false,
            id: request.id.to_owned(),
            task: request.task,
            holder: request.holder,
            fence: claims.fence,
            since: now,
            expires: now.plus(request.lease),
        };
        claims.claims.push(claim.clone());
        self.put_claims(&claims, &format!("claimed by {}", claim.holder.name))?;
        Ok((claim, in_the_way))
    }

    /// Fails with `claim_superseded` unless the claim is still in the record. An expired claim that
    /// nobody has taken over still counts, so no clock decides whose result is accepted.
    pub fn require_claim(&mut self, feature: &str, id: &str) -> Result<Claim> {
        self.under = Some((feature.to_owned(), id.to_owned()));
        self.claims(feature)?.require(feature, id)
    }

    /// Changes a claim that is still held.
    pub fn amend_claim(&mut self, feature: &str, id: &str, change: impl Fn(&mut Claim)) -> Result<()> {
        self.require_claim(feature, id)?;
        let mut claims = self.claims(feature)?;
        claims.claims.iter_mut().filter(|claim| claim.id == id).for_each(change);
        self.put_claims(&claims, "renewed")
    }

    pub fn renew(&mut self, feature: &str, id: &str, lease: Duration) -> Result<()> {
        let expires = Timestamp::now().plus(lease);
        self.amend_claim(feature, id, |claim| claim.expires = expires)
    }

    /// Returns whether the claim was still there.
    pub fn release(&mut self, feature: &str, id: &str) -> Result<bool> {
        let mut claims = self.claims(feature)?;
        let held = claims.claims.extract_if(.., |claim| claim.id == id).count() > 0;
        if held {
            self.put_claims(&claims, "released")?;
        }
        Ok(held)
    }
}
