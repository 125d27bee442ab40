//! `sync`, and the parts of it that hooks and other commands use.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::catalog::Context;
use crate::error::Failure;
use crate::runner::catch_up::CatchUp;
use crate::runner::{Notice, Observer, command_for, sharing};
use crate::spec::layout;
use crate::store::{Exchanged, FEATURES, NUMBERS, Remote, Timestamp};

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Report {
    pub remote: String,
    /// The features whose events or claims came in, and those whose went out.
    pub received: Vec<String>,
    pub sent: Vec<String>,
    /// The features' branches that were pushed.
    pub branches: Vec<String>,
    /// What could be neither joined nor pushed, and why.
    pub set_aside: Vec<Failure>,
    /// Groups of features that were given the same number while their clones were apart.
    pub clashes: Vec<Vec<String>>,
    /// The base branch, if it has commits that the remote lacks. `sync` never pushes it.
    pub unpushed: Option<String>,
    /// The command that ends the first of those clashes, or else pushes the base branch.
    pub next: Option<String>,
    /// This command turned `speckit.sync` on.
    pub turned_on: bool,
}

impl Report {
    fn of(remote: &Remote, exchanged: &Exchanged) -> Report {
        let features = |names: &BTreeSet<String>| names.iter().filter(|name| *name != NUMBERS).cloned().collect();
        Report {
            remote: remote.name.clone(),
            received: features(&exchanged.received),
            sent: features(&exchanged.sent),
            branches: exchanged.branches.iter().cloned().collect(),
            set_aside: exchanged.set_aside().cloned().collect(),
            ..Report::default()
        }
    }
}

/// Fetches, joins and pushes. The first one that succeeds turns `speckit.sync` on, unless that is set.
pub fn sync(context: &Context, observer: &dyn Observer, remote: Option<&str>) -> Result<Report> {
    let remote = sharing::remote_named(context, remote)?;
    let mut exchange = context.store().exchange(&remote)?;
    exchange.fetch()?;
    let published = exchange.publish().and_then(|()| exchange.publish_branches());
    let mut report = Report::of(&remote, &exchange.report);
    drop(exchange);
    CatchUp { context, observer, remote: &remote }.all()?;
    published?;
    for (group, movable) in clashes(context, &report.received)? {
        report.next.get_or_insert(command_for("renumber", &movable));
        report.clashes.push(group);
    }
    if let Some(push) = push_of_base(context)? {
        report.unpushed = Some(context.base.clone());
        report.next.get_or_insert(push);
    }
    report.turned_on = !context.settings.values.has("sync");
    if report.turned_on || (is_on(context)? && sharing::missing_remote(context).is_some()) {
        turn_on(context, &remote.name)?;
    }
    Ok(report)
}

/// The command that shares a local landing, if the base branch is ahead of the remote's as last fetched.
/// If it is behind as well, that is the pull which has to come first.
pub(super) fn push_of_base(context: &Context) -> Result<Option<String>> {
    let tips = context.repo.find_branch(&context.base)?.zip(context.remote_branch(&context.base)?);
    let Some(((own, theirs), remote)) = tips.zip(context.remote.as_ref()) else { return Ok(None) };
    // What the remote once had and has dropped is not to be pushed again.
    let was_there = || context.repo.former_tips(&format!("refs/remotes/{remote}/{}", context.base)).contains(&own);
    if context.repo.is_ancestor(own, theirs)? || was_there() {
        return Ok(None);
    }
    if context.repo.is_ancestor(theirs, own)? {
        return Ok(Some(shell_words::join(["git", "push", remote, &context.base])));
    }
    let checkout = context.repo.worktrees()?.into_iter().find(|it| it.branch.as_ref() == Some(&context.base));
    let pull = |path: &str| shell_words::join(["git", "-C", path, "pull", "--rebase", remote, &context.base]);
    Ok(checkout.map(|checkout| pull(&super::shown(&checkout.path))))
}

/// The features that share their number with one of `received`, and the one to renumber. Numbers that
/// are all on the base branch have been lived with.
fn clashes(context: &Context, received: &[String]) -> Result<Vec<(Vec<String>, String)>> {
    let mut groups: BTreeMap<u64, Vec<String>> =
        received.iter().filter_map(|id| Some((layout::number(id)?, Vec::new()))).collect();
    let features = if groups.is_empty() { Vec::new() } else { context.repo.list_refs(FEATURES)? };
    for (key, tip) in features {
        if let Some(group) = layout::number(&key).and_then(|number| groups.get_mut(&number)) {
            let state = context.store().recorded_at(Some(tip), &key)?.state;
            group.extend(state.branch.is_some().then_some(state.feature));
        }
    }
    let mut clashes = Vec::new();
    for group in groups.into_values().filter(|group| group.len() > 1) {
        let catalog = context.catalog()?;
        let is_movable = |id: &&String| {
            let loaded = catalog.find(id).and_then(|folder| catalog.load_alone(&folder));
            loaded.and_then(|loaded| catalog.why_number_stays(&loaded)).is_ok_and(|why| why.is_none())
        };
        // The last in order, so that every clone names the same one.
        clashes.extend(group.iter().rfind(is_movable).cloned().map(|movable| (group, movable)));
    }
    Ok(clashes)
}

pub fn is_on(context: &Context) -> Result<bool> {
    Ok(context.settings.values.flag("sync")? == Some(true))
}

/// From the next command on, claims and records in this clone go through `remote`.
pub fn turn_on(context: &Context, remote: &str) -> Result<()> {
    context.repo.set_config("speckit.remote", &sharing::remote_named(context, Some(remote))?.name)?;
    context.repo.set_config("speckit.sync", "true")
}

/// What to add to `remote.<remote>.fetch` for a plain `git fetch` to bring the state. None if there is
/// no such remote or `speckit.remotePrefix` is wrong, both of which [`turn_on`] reports.
pub fn fetch_refspecs(context: &Context, remote: &str) -> Vec<String> {
    sharing::remote_named(context, Some(remote)).map(|remote| remote.refspecs()).unwrap_or_default()
}

/// Joins what a plain `git fetch` has brought, without the network.
pub fn join_fetched(context: &Context) -> Result<Report> {
    struct Quiet;
    impl Observer for Quiet {
        fn notice(&self, _: Notice) {}
    }
    let Ok(remote) = sharing::remote_named(context, None) else { return Ok(Report::default()) };
    let exchanged = context.store().join_fetched(&remote)?;
    CatchUp { context, observer: &Quiet, remote: &remote }.withdraw_all_void()?;
    Ok(Report::of(&remote, &exchanged))
}

/// With sync on, brings in what other clones have done before a command chooses its work.
pub fn refresh(context: &Context, observer: &dyn Observer) -> Result<()> {
    let Some(remote) = &sharing::remote(context)? else { return Ok(()) };
    sharing::refresh(context)?;
    CatchUp { context, observer, remote }.all()
}

/// What every front end does after an operation that wrote something: that activity renews the
/// worktree's claims, and with sync on, all that is new goes to the remote.
pub fn after_writing(context: &Context, observer: &dyn Observer) {
    if let Err(error) = renew_and_publish(context, observer) {
        let failure = Failure::of(&error);
        observer.notice(Notice::Warning(format!("not synced: {}. {}", failure.message, failure.hint)));
    }
}

/// Renews this worktree's claims, but not those that have used less than a tenth of their lease.
pub fn renew_claims(context: &Context) -> Result<()> {
    let Some(here) = super::current_worktree(&context.repo)? else { return Ok(()) };
    let (store, lease) = (context.store(), context.settings.lease);
    for (feature, claim) in store.claims_of(&here)? {
        if claim.expires.since(Timestamp::now()) < lease - lease / 10 {
            store.write(|transaction| transaction.renew(&feature, &claim.id, lease))?;
        }
    }
    Ok(())
}

fn renew_and_publish(context: &Context, observer: &dyn Observer) -> Result<()> {
    renew_claims(context)?;
    let Some(remote) = sharing::remote(context)? else { return Ok(()) };
    sharing::publish(context, observer);
    CatchUp { context, observer, remote: &remote }.withdraw_all_void()
}
