//! `gc`: expires what has had its time, and packs the rest.
//!
//! Time alone never deletes work. What is due and is the only copy of something stays, and is named,
//! until the user discards it by that name.

mod copies;
mod files;
mod landings;
mod refs;

use std::time::Duration;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::catalog::Context;
use crate::config::Values;
use crate::fail;
use crate::runner::upkeep;
use crate::store::{Size, Timestamp};

#[derive(Debug, Default)]
pub struct Request {
    pub dry_run: bool,
    /// The ids of things that are kept as an only copy, and are to go all the same.
    pub discard: Vec<String>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Report {
    pub dry_run: bool,
    pub expired: Vec<Item>,
    /// What is due, and stays because it is the only copy of something.
    pub kept: Vec<Item>,
    /// Objects that went into a pack.
    pub packed: usize,
    /// Objects of the tool's own that nothing led to any more.
    pub deleted: usize,
    /// What the state takes afterwards.
    pub size: Size,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Item {
    pub kind: Kind,
    /// What `--discard` knows it by.
    pub id: String,
    /// Its ref or its path.
    pub name: String,
    pub timestamp: Timestamp,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Checkpoint,
    Attempt,
    Backup,
    Pointer,
    Tombstone,
    Transcript,
    Log,
    Cache,
    NestedRepository,
}

/// How long things are kept, and how many.
pub(super) struct Limits {
    checkpoints: Duration,
    attempts: Duration,
    backups: Duration,
    tombstones: Duration,
    logs: Duration,
    /// Of those that steps take.
    most_checkpoints: usize,
    log_bytes: u64,
}

impl Limits {
    pub(super) fn new(values: &Values) -> Result<Limits> {
        let days = |count: u64| Duration::from_secs(count * 24 * 3600);
        Ok(Limits {
            checkpoints: values.duration("keepCheckpoints")?.unwrap_or(days(14)),
            attempts: values.duration("keepAttempts")?.unwrap_or(days(30)),
            backups: values.duration("keepBackups")?.unwrap_or(days(90)),
            tombstones: values.duration("keepTombstones")?.unwrap_or(days(30)),
            logs: values.duration("keepLogs")?.unwrap_or(days(14)),
            most_checkpoints: values.parsed("maxCheckpoints")?.unwrap_or(100),
            log_bytes: values.size("maxLogSize")?.unwrap_or(2 << 20),
        })
    }
}

/// Why something made at `made` is due, if it is.
fn overdue(made: Timestamp, period: Duration) -> Option<String> {
    (Timestamp::now().since(made) > period).then(|| format!("older than {}", humantime::format_duration(period)))
}

/// What one run has decided so far.
struct Plan<'a> {
    context: &'a Context,
    request: &'a Request,
    limits: Limits,
    report: Report,
}

impl Plan<'_> {
    fn is_discarded(&self, item: &Item) -> bool {
        self.request.discard.iter().any(|wanted| *wanted == item.id || *wanted == item.name)
    }

    /// Lists something that is due, and returns whether it goes. `only_copy` is what only it holds.
    fn judge(&mut self, item: Item, only_copy: Option<String>) -> bool {
        match only_copy {
            Some(what) if !self.is_discarded(&item) => {
                self.report.kept.push(Item { reason: format!("the only copy of {what}"), ..item });
                return false;
            }
            Some(what) => self.report.expired.push(Item { reason: format!("discarded, with {what}"), ..item }),
            None => self.report.expired.push(item),
        }
        true
    }
}

pub fn gc(context: &Context, request: &Request) -> Result<Report> {
    let _turn = context.store().lock(upkeep::LOCK)?;
    let report = collect(context, request)?;
    Ok(Report { size: context.store().size()?, ..report })
}

/// What a step starts. It leaves the work to a `gc` that is under way.
pub fn unattended(context: &Context) -> Result<()> {
    match context.store().try_lock(upkeep::LOCK)? {
        Some(_turn) => collect(context, &Request::default()).map(drop),
        None => Ok(()),
    }
}

fn collect(context: &Context, request: &Request) -> Result<Report> {
    let (store, limits) = (context.store(), Limits::new(&context.settings.values)?);
    // What cannot be read may be what makes another copy look spare, or its only way back.
    if let Some(damage) = store.damaged_refs()?.into_iter().next() {
        return Err(anyhow::Error::from(damage).context("nothing was deleted"));
    }
    let mut plan = Plan { context, request, limits, report: Report { dry_run: request.dry_run, ..Report::default() } };
    let (refs, tombstones, paths) = (refs::due(&mut plan)?, refs::tombstones(&mut plan)?, files::due(&mut plan)?);
    let mut report = plan.report;
    let is_listed = |wanted: &&String| report.expired.iter().any(|item| item.id == **wanted || item.name == **wanted);
    if let Some(unknown) = request.discard.iter().find(|wanted| !is_listed(wanted)) {
        fail!(
            UnknownCheckpoint,
            format!("`{unknown}` is not among the things that are due, so nothing was changed"),
            "`git speckit gc --dry-run` lists them."
        );
    }
    if !request.dry_run {
        store.expire(&refs)?;
        store.sweep(&tombstones)?;
        files::delete(&paths)?;
        let compacted = store.compact()?;
        (report.packed, report.deleted) = (compacted.packed, compacted.deleted);
        upkeep::note_success(store);
    }
    Ok(report)
}
