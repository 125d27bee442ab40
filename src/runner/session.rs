//! A claim on a feature together with the worktree in which its steps run.

use std::cell::{Cell, RefCell};

use anyhow::Result;

use super::{Notice, Runner, workspace};
use crate::catalog::{Context, Loaded};
use crate::files::{Disk, Files};
use crate::git::{Checkout, HookLimits, Snapshot, Worktree};
use crate::redact::{Redactor, env_file_values};
use crate::spec::layout::Folder;
use crate::spec::text::decode;
use crate::store::{self, Claim, ClaimRequest, Happened, Holder, Presence, Store, TaskRef, Transaction};

/// Releases its claim when dropped, unless that was handed over to the worktree.
pub struct Held<'a> {
    store: Store<'a>,
    feature: String,
    pub claim: Claim,
    outlives_us: Cell<bool>,
    _presence: Presence,
}

pub struct Session<'a> {
    pub runner: &'a Runner<'a>,
    pub context: &'a Context,
    pub folder: Folder,
    pub worktree: Worktree,
    /// The clean checkout for gates, once one was needed.
    pub(super) scratch: RefCell<Option<Worktree>>,
    pub held: Held<'a>,
}

impl<'a> Held<'a> {
    /// Claims the feature, or one task of it, for this process or else for `worktree`.
    pub fn acquire(
        context: &'a Context,
        feature: &str,
        task: Option<TaskRef>,
        worktree: Option<&Worktree>,
    ) -> Result<Held<'a>> {
        let (store, id) = (context.store(), store::new_id());
        let presence = store.announce(&id)?;
        let holder = holder(context, worktree);
        let (claim, superseded) = store.write(|transaction| {
            let request = ClaimRequest { id: &id, task, holder, lease: context.settings.lease };
            let (claim, superseded) = transaction.acquire(feature, request)?;
            // A run's own claims would only be noise between its steps.
            if worktree.is_some() || !superseded.is_empty() {
                let claimed = Happened::Claimed {
                    claim: id.clone(),
                    holder: claim.holder.name.clone(),
                    fence: claim.fence,
                    task: claim.task.clone(),
                    superseded: superseded.iter().map(|old| old.id.clone()).collect(),
                };
                transaction.append(feature, claimed)?;
            }
            Ok((claim, superseded))
        })?;
        // An agent outlives a run that is killed, and must not write into the tree that we now use.
        for old in superseded.iter().filter(|old| old.holder.clone == claim.holder.clone) {
            crate::process::end_marked(&old.id);
        }
        Ok(Held {
            store,
            feature: feature.to_owned(),
            claim,
            outlives_us: Cell::new(worktree.is_some()),
            _presence: presence,
        })
    }

    /// Acts under a worktree's claim, after any other command that is acting under it.
    pub fn resume(context: &'a Context, feature: &str, claim: Claim) -> Result<Held<'a>> {
        let store = context.store();
        Ok(Held {
            _presence: store.announce(&claim.id)?,
            store,
            feature: feature.to_owned(),
            claim,
            outlives_us: Cell::new(true),
        })
    }

    pub fn release(&self) -> Result<()> {
        self.outlives_us.set(true);
        self.store.write(|transaction| self.release_in(transaction))
    }

    pub fn release_in(&self, transaction: &mut Transaction) -> Result<()> {
        if transaction.release(&self.feature, &self.claim.id)? && self.claim.holder.worktree.is_some() {
            transaction.append(&self.feature, Happened::Released { claim: self.claim.id.clone() })?;
        }
        Ok(())
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        if !self.outlives_us.get() {
            // If this fails the claim still ends with the process.
            let _ = self.release();
        }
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

impl<'a> Session<'a> {
    /// Claims the feature, gives it a branch and a worktree that is ready to work in. Call
    /// [`Session::recover`] before the first step.
    pub fn open(runner: &'a Runner<'a>, folder: &Folder) -> Result<Session<'a>> {
        let held = Held::acquire(runner.context, &folder.id, None, None)?;
        let worktree = workspace::prepare(runner, folder, &held.claim.id)?;
        Ok(Session::within(runner, folder, worktree, held))
    }

    pub fn within(runner: &'a Runner<'a>, folder: &Folder, worktree: Worktree, held: Held<'a>) -> Session<'a> {
        Session { runner, context: runner.context, folder: folder.clone(), worktree, scratch: RefCell::default(), held }
    }

    /// Lets the claim outlive this process, as the worktree's.
    pub fn hand_over(&self) -> Result<()> {
        let (holder, claim) = (holder(self.context, Some(&self.worktree)), &self.held.claim);
        let expires = store::Timestamp::now().plus(self.context.settings.lease);
        self.write(|transaction| {
            transaction
                .amend_claim(self.id(), &claim.id, |claim| (claim.holder, claim.expires) = (holder.clone(), expires))?;
            let (id, fence, task) = (claim.id.clone(), claim.fence, claim.task.clone());
            transaction.append(
                self.id(),
                Happened::Claimed { claim: id, holder: holder.name.clone(), fence, task, superseded: Vec::new() },
            )
        })?;
        self.held.outlives_us.set(true);
        Ok(())
    }

    pub fn id(&self) -> &str {
        &self.folder.id
    }

    /// The path of a file in the feature's folder.
    pub fn file(&self, name: &str) -> String {
        format!("{}/{name}", self.folder.path)
    }

    pub fn store(&self) -> Store<'a> {
        self.context.store()
    }

    pub fn checkout(&self) -> Checkout<'_> {
        self.context.repo.checkout(&self.worktree)
    }

    pub fn disk(&self) -> Disk {
        Disk(self.worktree.path.clone())
    }

    pub fn load(&self) -> Result<Loaded> {
        self.context.catalog()?.load(&self.folder)
    }

    pub fn snapshot(&self, earlier: Option<&Snapshot>) -> Result<Snapshot> {
        self.checkout().snapshot(self.context.scope(Some(&self.folder.path)), earlier)
    }

    /// A transaction that takes effect only while the claim is still ours.
    pub fn write<T>(&self, build: impl FnOnce(&mut Transaction) -> Result<T>) -> Result<T> {
        self.store().write(|transaction| {
            transaction.require_claim(self.id(), &self.held.claim.id)?;
            build(transaction)
        })
    }

    pub fn record(&self, happened: Happened) -> Result<()> {
        self.write(|transaction| transaction.append(self.id(), happened).map(drop))
    }

    pub fn hook_limits(&self) -> HookLimits<'_> {
        HookLimits { timeout: self.context.settings.commit_timeout, mark: &self.held.claim.id }
    }

    /// For all text that goes into a record that may be synced.
    pub fn redactor(&self) -> Redactor {
        redactor(&self.disk())
    }

    pub fn began(&self, what: impl Into<String>) {
        self.runner.observer.notice(Notice::Began { feature: self.id(), what: what.into() });
    }
}

/// Knows the secrets in the environment and in the checkout's `.env` files.
pub fn redactor(checkout: &Disk) -> Redactor {
    let names = checkout.list("").unwrap_or_default().into_iter().map(|entry| entry.name);
    let files = names.filter(|name| name.starts_with(".env")).filter_map(|name| checkout.read(&name).ok().flatten());
    Redactor::new(files.flat_map(|bytes| env_file_values(&decode(&bytes))).collect())
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        if let Some(scratch) = self.scratch.take() {
            // One that stays behind is used again by the next run.
            let _ = self.context.repo.delete_worktree(&scratch);
        }
    }
}
