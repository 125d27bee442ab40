//! When a command talks to the remote, and what it does when that fails.
//!
//! What has to be decided for everyone, such as a new claim, needs the remote. Anything else is
//! recorded here first and published as soon as it can be, with one warning for each outage.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Notice, Observer};
use crate::catalog::Context;
use crate::error::{Code, Failure};
use crate::git::Oid;
use crate::store::{Exchange, Remote, Transaction};

const SYNC_TIMEOUT: Duration = Duration::from_secs(20);

/// A remote that hangs is left alone for this many times as long as it took to fail.
const PATIENCE: u32 = 5;

struct Outage {
    failure: Failure,
    retry_at: Instant,
    is_reported: bool,
}

/// One for the whole process, whose threads and operations all wait for the same network.
fn outage() -> MutexGuard<'static, Option<Outage>> {
    static OUTAGE: Mutex<Option<Outage>> = Mutex::new(None);
    OUTAGE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What `speckit.remote` names, if that has been renamed or removed. No other is used unasked.
pub fn missing_remote(context: &Context) -> Option<&str> {
    context.remote.as_deref().filter(|name| context.repo.remote_url(name).is_none())
}

/// The remote with this name, else the one that the settings choose.
pub fn remote_named(context: &Context, name: Option<&str>) -> Result<Remote> {
    if let Some(gone) = missing_remote(context).filter(|_| name.is_none())
        && let Some(other) = context.repo.default_remote()
    {
        let command = shell_words::join(["git", "config", "speckit.remote", &other]);
        let hint = format!("If it was renamed, run `{command}`. `git remote` lists the remotes.");
        crate::fail!(NoRemote, format!("there is no remote `{gone}`, which speckit.remote names"), hint);
    }
    Remote::new(
        &context.repo,
        &context.settings,
        name.or(context.remote.as_deref()),
        &context.base,
        super::transaction::carry_in,
    )
}

/// The remote that state is shared through, while `speckit.sync` is on.
pub fn remote(context: &Context) -> Result<Option<Remote>> {
    let is_on = context.settings.values.flag("sync")? == Some(true);
    is_on.then(|| remote_named(context, None)).transpose()
}

pub fn is_outage(error: &anyhow::Error) -> bool {
    Failure::is(error, Code::RemoteFailed)
}

/// Runs `talk`, and remembers whether the remote answered.
fn exchange<T>(context: &Context, remote: &Remote, talk: impl FnOnce(&mut Exchange) -> Result<T>) -> Result<T> {
    let mut exchange = context.store().exchange(remote)?;
    let started = Instant::now();
    let (result, mut outage) = (talk(&mut exchange), outage());
    *outage = result.as_ref().err().filter(|error| is_outage(error)).map(|error| {
        let has_hung = started.elapsed() >= remote.timeout;
        Outage {
            failure: Failure::of(error),
            retry_at: started + started.elapsed() * if has_hung { 1 + PATIENCE } else { 0 },
            is_reported: outage.as_ref().is_some_and(|earlier| earlier.is_reported),
        }
    });
    result
}

/// For what the work can go on without: it waits only briefly, and not at all for a remote that has
/// just hung. Does nothing while sync is off.
fn try_exchange<T: Default>(context: &Context, talk: impl FnOnce(&mut Exchange) -> Result<T>) -> Result<T> {
    let Some(mut remote) = remote(context)? else { return Ok(T::default()) };
    remote.timeout = context.settings.values.duration("syncTimeout")?.unwrap_or(remote.timeout.min(SYNC_TIMEOUT));
    if let Some(outage) = outage().as_ref().filter(|outage| Instant::now() < outage.retry_at) {
        return Err(outage.failure.clone().into());
    }
    exchange(context, &remote, talk)
}

/// Brings in what other clones have done. An outage is left for whatever needs the remote to report.
pub fn refresh(context: &Context) -> Result<()> {
    match try_exchange(context, |exchange| exchange.fetch().and_then(|()| exchange.join())) {
        Err(error) if is_outage(&error) => Ok(()),
        other => other,
    }
}

/// A write that counts only once the remote has accepted it, decided on the newest state. Without
/// sync it is an ordinary one.
pub fn write_for_all<T>(context: &Context, mut build: impl FnMut(&mut Transaction) -> Result<T>) -> Result<T> {
    let Some(remote) = remote(context)? else { return context.store().write(|transaction| build(transaction)) };
    exchange(context, &remote, |exchange| {
        exchange.fetch()?;
        exchange.write(None, |transaction| build(transaction))
    })
}

/// Renews a claim on the remote, which proves that it is still held. With `landing`, the remote's
/// base branch moves to that commit in the same push.
pub fn confirm(context: &Context, remote: &Remote, feature: &str, claim: &str, landing: Option<Oid>) -> Result<()> {
    let renew = |transaction: &mut Transaction| transaction.renew(feature, claim, context.settings.lease);
    exchange(context, remote, |exchange| exchange.write(landing, |transaction| renew(transaction)))
}

/// Pushes what has been recorded. Returns why anything had to be left out.
pub fn try_publish(context: &Context) -> Result<Vec<Failure>> {
    try_exchange(context, |exchange| exchange.publish().map(|()| exchange.report.set_aside().cloned().collect()))
}

/// Pushes what has been recorded. If that cannot be done, it stays recorded here and there is a warning.
pub fn publish(context: &Context, observer: &dyn Observer) {
    static SAID: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let problems = match try_publish(context) {
        Ok(problems) => problems,
        Err(error) if is_outage(&error) => return report_outage(observer, &error),
        Err(error) => vec![Failure::of(&error)],
    };
    let mut said = SAID.lock().unwrap_or_else(PoisonError::into_inner);
    for problem in problems {
        if !said.contains(&problem.message) {
            observer.notice(Notice::Warning(format!("not synced: {}. {}", problem.message, problem.hint)));
            said.push(problem.message);
        }
    }
}

pub fn report_outage(observer: &dyn Observer, error: &anyhow::Error) {
    if outage().as_mut().is_none_or(|outage| !std::mem::replace(&mut outage.is_reported, true)) {
        observer.notice(Notice::Warning(format!(
            "the state is recorded here but not synced, and `git speckit sync` tries again: {error:#}"
        )));
    }
}
