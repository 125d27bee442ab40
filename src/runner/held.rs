//! A claim while this process acts under it.

use std::cell::Cell;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;

use anyhow::Result;

use super::sharing;
use crate::catalog::Context;
use crate::error::{Code, Failure};
use crate::git::Worktree;
use crate::store::{self, Claim, ClaimRequest, Happened, Holder, Presence, TaskRef, Timestamp, Transaction};

/// Releases its claim when dropped, unless that was handed over to the worktree.
pub struct Held<'a> {
    context: &'a Context,
    feature: String,
    pub claim: Claim,
    outlives_us: Cell<bool>,
    _heartbeat: Option<Heartbeat>,
    _presence: Presence,
}

impl<'a> Held<'a> {
    /// Claims the feature, or one task of it, for this process or else for `worktree`. With sync on,
    /// this clone has the newest state afterwards.
    pub fn acquire(
        context: &'a Context,
        feature: &str,
        task: Option<TaskRef>,
        worktree: Option<&Worktree>,
    ) -> Result<Held<'a>> {
        Held::take(context, feature, task, worktree, false)
    }

    /// Like [`Held::acquire`], but without waiting for the lease of another clone's claim to end.
    pub fn seize(context: &'a Context, feature: &str, task: Option<TaskRef>) -> Result<Held<'a>> {
        Held::take(context, feature, task, None, true)
    }

    fn take(
        context: &'a Context,
        feature: &str,
        task: Option<TaskRef>,
        worktree: Option<&Worktree>,
        ends_leases: bool,
    ) -> Result<Held<'a>> {
        let (id, holder) = (store::new_id(), holder(context, worktree));
        let presence = context.store().announce(&id)?;
        let acquired = sharing::write_for_all(context, |transaction| {
            if ends_leases {
                transaction.end_leases_elsewhere(feature, task.as_ref().map(|task| task.key.as_str()))?;
            }
            let request =
                ClaimRequest { id: &id, task: task.clone(), holder: holder.clone(), lease: context.settings.lease };
            let (claim, superseded) = transaction.acquire(feature, request)?;
            // A run's own claims would only be noise between its steps.
            if worktree.is_some() || !superseded.is_empty() {
                transaction.append(feature, claimed(&claim, &superseded))?;
            }
            Ok((claim, superseded))
        });
        let (claim, superseded) = acquired.map_err(|error| match sharing::is_outage(&error) {
            true => error.context(format!("{feature} is not claimed, as the remote has to accept a claim first")),
            false => error,
        })?;
        // An agent outlives a run that is killed, and must not write into the tree that we now use.
        for old in superseded.iter().filter(|old| old.holder.clone == claim.holder.clone) {
            crate::process::end_marked(&old.id);
        }
        Held::new(context, feature, claim, presence)
    }

    /// Acts under a worktree's claim, after any other command that is acting under it.
    pub fn resume(context: &'a Context, feature: &str, claim: Claim) -> Result<Held<'a>> {
        let presence = context.store().announce(&claim.id)?;
        let held = Held::new(context, feature, claim, presence)?;
        held.require().map(|()| held)
    }

    /// Acts under a claim that another thread of this process holds, renews and will release.
    pub(super) fn share(context: &'a Context, feature: &str, claim: &Claim) -> Result<Held<'a>> {
        Ok(Held {
            context,
            feature: feature.to_owned(),
            claim: claim.clone(),
            outlives_us: Cell::new(true),
            _heartbeat: None,
            _presence: context.store().announce(&store::new_id())?,
        })
    }

    /// Makes a worktree's claim this process's own, so that it ends when the process does.
    pub fn take_up(context: &'a Context, feature: &str, id: &str) -> Result<Held<'a>> {
        let (store, holder) = (context.store(), holder(context, None));
        let claims = store.claims(feature)?;
        let claim = claims.require(feature, id)?;
        if claim.holder.clone != holder.clone || claim.holder.worktree.is_none() {
            return Err(claim.refusal(feature).into());
        }
        let presence = store.announce(id)?;
        store.write(|transaction| transaction.amend_claim(feature, id, |claim| claim.holder = holder.clone()))?;
        Held::new(context, feature, Claim { holder, ..claim.clone() }, presence)
    }

    fn new(context: &'a Context, feature: &str, claim: Claim, presence: Presence) -> Result<Held<'a>> {
        Ok(Held {
            context,
            feature: feature.to_owned(),
            outlives_us: Cell::new(claim.holder.worktree.is_some()),
            _heartbeat: sharing::remote(context)?.map(|_| Heartbeat::start(context, feature, &claim.id)),
            _presence: presence,
            claim,
        })
    }

    /// Fails with `claim_superseded` if the claim is known to be gone.
    pub fn require(&self) -> Result<()> {
        require(self.context, &self.feature, &self.claim.id)
    }

    /// Makes the claim the worktree's, so that it outlives this process. `write` applies the change.
    pub(super) fn hand_over(
        &self,
        worktree: &Worktree,
        write: impl FnOnce(&dyn Fn(&mut Transaction) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        let expires = Timestamp::now().plus(self.context.settings.lease);
        let handed = Claim { holder: holder(self.context, Some(worktree)), expires, ..self.claim.clone() };
        write(&|transaction| {
            transaction.amend_claim(&self.feature, &handed.id, |claim| claim.clone_from(&handed))?;
            transaction.append(&self.feature, claimed(&handed, &[])).map(drop)
        })?;
        self.outlives_us.set(true);
        Ok(())
    }

    pub fn release(&self) -> Result<()> {
        self.outlives_us.set(true);
        self.context.store().write(|transaction| {
            if transaction.release(&self.feature, &self.claim.id)? && self.claim.holder.worktree.is_some() {
                transaction.append(&self.feature, Happened::Released { claim: self.claim.id.clone() })?;
            }
            Ok(())
        })?;
        // Others may be waiting for it. The command's end tries again, and is the one to warn.
        let _ = sharing::try_publish(self.context);
        Ok(())
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        if !self.outlives_us.get() {
            // If this fails the claim still ends with the process, or for other clones with its lease.
            let _ = self.release();
        }
    }
}

fn require(context: &Context, feature: &str, id: &str) -> Result<()> {
    context.store().claims(feature)?.require(feature, id).map(drop)
}

fn claimed(claim: &Claim, superseded: &[Claim]) -> Happened {
    Happened::Claimed {
        claim: claim.id.clone(),
        holder: claim.holder.name.clone(),
        fence: claim.fence,
        task: claim.task.clone(),
        superseded: superseded.iter().map(|old| old.id.clone()).collect(),
    }
}

fn holder(context: &Context, worktree: Option<&Worktree>) -> Holder {
    let place = match worktree.and_then(|worktree| worktree.path.file_name()) {
        Some(folder) => format!("in {}", folder.to_string_lossy()),
        None => format!("process {}", std::process::id()),
    };
    let name = format!("{} ({place})", context.repo.user_name());
    Holder { name, clone: context.store().clone_id(), worktree: worktree.map(Worktree::id) }
}

/// Renews a lease on the remote until it is dropped, since other clones cannot see this process.
struct Heartbeat(Option<(Sender<()>, JoinHandle<()>)>);

impl Heartbeat {
    /// Two renewals in a row can fail before the lease ends.
    const BEATS_PER_LEASE: u32 = 3;

    fn start(context: &Context, feature: &str, id: &str) -> Heartbeat {
        let (context, feature, id) = (context.clone(), feature.to_owned(), id.to_owned());
        let (stop, stopped) = channel();
        let beat = move || {
            let lease = context.settings.lease;
            while stopped.recv_timeout(lease / Heartbeat::BEATS_PER_LEASE) == Err(RecvTimeoutError::Timeout) {
                if context.store().write(|transaction| transaction.renew(&feature, &id, lease)).is_err() {
                    continue;
                }
                // The step's own push meets the same trouble, and reports it.
                let _ = sharing::try_publish(&context);
                if require(&context, &feature, &id).is_err_and(|error| Failure::is(&error, Code::ClaimSuperseded)) {
                    // Nothing that its agent does can be accepted now.
                    crate::process::end_marked(&id);
                }
            }
        };
        Heartbeat(Some((stop, std::thread::spawn(beat))))
    }
}

impl Drop for Heartbeat {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
