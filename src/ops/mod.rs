//! What each command does. An operation takes a context and a request and returns a report; it never
//! prints, asks or exits, so the command line and other front ends share it.

pub mod clear;
pub mod completions;
pub mod context;
pub mod decisions;
pub mod demo;
pub mod discover;
pub mod doctor;
pub mod gc;
pub mod graph;
pub mod handoff;
pub mod hold;
pub mod hook;
pub mod init;
pub mod intake;
pub mod locate;
pub mod log;
mod lookup;
pub mod man;
pub mod next;
pub mod progress;
pub mod proof;
pub mod recover;
pub mod renumber;
pub mod report;
pub mod run;
pub mod status;
mod survey;
pub mod sync;
pub mod tasks;
pub mod verify;
pub mod watch;
pub mod why;
pub mod worktree;

use schemars::JsonSchema;
use serde::Serialize;

use self::lookup::{current_worktree, every_claim, find_task, here, live_claim_of, named_task, own_task};
use crate::catalog::Context;
use crate::files::Disk;
use crate::redact::Redactor;

/// The report of a command that records one thing.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Acknowledgement {
    pub feature: String,
    pub message: String,
    /// The command to run next.
    pub next: Option<String>,
}

/// For text that the caller typed and that goes into a record.
fn redactor_here(context: &Context) -> Redactor {
    crate::runner::redactor(&Disk(context.repo.top().to_owned()))
}

/// A path in a report, whatever its bytes.
fn shown(path: &std::path::Path) -> String {
    path.to_string_lossy().into_owned()
}
