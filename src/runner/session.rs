//! A claim on a feature together with the worktree in which its steps run.

use std::cell::{Cell, RefCell};

use anyhow::Result;

use super::{Doing, Held, Notice, Outcome, Runner, sharing, workspace};
use crate::catalog::{Context, Loaded};
use crate::files::{Disk, Files};
use crate::git::{Checkout, HookLimits, Oid, Snapshot, Worktree, branch_ref};
use crate::redact::{Redactor, env_file_values};
use crate::spec::layout::Folder;
use crate::spec::text::decode;
use crate::store::{Happened, Store, Transaction};

pub struct Session<'a> {
    pub runner: &'a Runner<'a>,
    pub context: &'a Context,
    pub folder: Folder,
    pub worktree: Worktree,
    /// The clean checkout for gates, once one was needed.
    pub(super) scratch: RefCell<Option<Worktree>>,
    /// The claim ends with the next result, in the same transaction.
    pub(super) is_last_step: Cell<bool>,
    /// The failed step that used up the retries. Its caller gets the block as an error, in its place.
    pub blocking_step: Cell<Option<Outcome>>,
    pub held: Held<'a>,
}

impl<'a> Session<'a> {
    /// Claims the feature, gives it a branch and a worktree that is ready to work in. Call
    /// [`Session::recover`] before the first step.
    pub fn open(runner: &'a Runner<'a>, folder: &Folder) -> Result<Session<'a>> {
        let held = Held::acquire(runner.context, &folder.id, None, None)?;
        runner.catch_up(&folder.id)?;
        let worktree = workspace::prepare(runner, folder, &held.claim.id)?;

        Ok(Session::within(runner, folder, worktree, held))
    }

    pub fn within(runner: &'a Runner<'a>, folder: &Folder, worktree: Worktree, held: Held<'a>) -> Session<'a> {
        Session {
            runner,
            context: runner.context,
            folder: folder.clone(),
            worktree,
            scratch: RefCell::default(),
            is_last_step: Cell::new(false),
            blocking_step: Cell::default(),
            held,
        }
    }

    /// Says that no step will follow the next. A shared claim still has to be there when its result is pushed.
    pub fn end_after_next_step(&self) -> Result<()> {
        self.is_last_step.set(sharing::remote(self.context)?.is_none());
        Ok(())
    }

    /// Lets the claim outlive this process, as the worktree's.
    pub fn hand_over(&self) -> Result<()> {
        self.held.hand_over(&self.worktree, |change| self.write(|transaction| change(transaction)))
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

    /// A transaction that takes effect only while the claim is still ours. With sync on, its results
    /// go to the remote at once. They are provisional while that is out of reach, and void if it
    /// turns out to have given the claim to another.
    pub fn write<T>(&self, build: impl FnOnce(&mut Transaction) -> Result<T>) -> Result<T> {
        let (context, claim) = (self.context, &self.held.claim.id);
        let is_shared = sharing::remote(context)?.is_some();
        let (result, publishes) = self.store().write(|transaction| {
            transaction.require_claim(self.id(), claim)?;
            let (result, publishes) = (build(transaction)?, is_shared && transaction.has_news());
            if publishes {
                transaction.renew(self.id(), claim, context.settings.lease)?;
            }
            Ok((result, publishes))
        })?;
        if publishes {
            sharing::publish(context, self.runner.observer);
            self.held.require()?;
        }
        Ok(result)
    }

    /// Before what cannot be taken back: with sync on, fails unless the remote still counts the claim
    /// as ours. With `landing`, the remote's base branch moves to that commit in the same push.
    pub fn confirm_claim(&self, landing: Option<Oid>) -> Result<()> {
        let context = self.context;
        let Some(remote) = sharing::remote(context)? else {
            let Some((commit, remote)) = landing.zip(context.remote.as_ref()) else { return Ok(()) };
            let refspec = format!("{commit}:{}", branch_ref(&context.base));
            return context.repo.push(remote, &[refspec], context.settings.remote_timeout);
        };
        sharing::confirm(context, &remote, self.id(), &self.held.claim.id, landing).map_err(|error| {
            match sharing::is_outage(&error) {
                true => error.context(format!("{} lands only once the remote has confirmed its claim", self.id())),
                false => error,
            }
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
        let what = Doing { name: what.into(), command: None };
        self.runner.observer.notice(Notice::Began { feature: self.id(), what });
    }
}

/// Knows the secrets in the environment and in the checkout's `.env` files.
pub fn redactor(checkout: &Disk) -> Redactor {
    let names = checkout.list("").unwrap_or_default().into_iter().map(|entry| entry.name);
    let files = names
        .filter(|name| name.starts_with(".env"))
        .filter_map(|name| crate::files::read_anywhere(&checkout.0.join(name)).ok().flatten());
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
