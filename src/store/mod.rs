//! The tool's state, in refs and notes.
//!
//! Reading takes no lock. Writing is one `git update-ref` transaction under a file lock, with
//! everything read again inside the lock, so an event, its claim and its notes change together.

mod checkpoints;
mod claims;
mod cleared;
mod compact;
mod event;
mod expiry;
mod history;
mod inspect;
pub mod intake;
mod local;
mod memo;
mod named;
mod names;
mod notes;
mod notify;
mod record;
mod removed;
mod setup;
mod size;
mod state;
mod step;
mod sync;
mod time;
mod transaction;
mod watch;
mod work;

pub use checkpoints::{Kept, Saved, SavedKind};
pub use claims::{Claim, ClaimRequest, Claims, Holder};
pub use cleared::Cleared;
pub use event::{CUSTOM_AGENT, Event, Happened, NO_AGENT, agent_label};
pub use expiry::{Keepsake, Tombstone};
pub use history::Recorded;
pub use local::Presence;
pub use memo::{Gate, Memo};
pub use names::{CLAIMS, FEATURES, GATE_NOTES, LOCAL, Local, NOTES, NUMBERS, key, superseded_ref};
pub use notify::{Notification, silence_notifications};
pub use record::{Id, decode as decode_record};
pub use removed::{Removal, Removed};
pub use setup::{WrittenFile, WrittenSetting};
pub use size::{Size, bytes_in_words, room_of};
pub use state::{Awaited, Landing, Progress, Setback, State, Waiting};
pub use step::Step;
pub use sync::{Exchange, Exchanged, Lineage, Remote, Rewritten, Sides};
pub use time::Timestamp;
pub use transaction::{Transaction, take_has_written};
pub use watch::{BranchMark, Fix, Handoff, Repair, Terms, Watched};
pub use work::{Cause, Cost, Discovery, Failed, GateOutcome, GateResult, Hold, Passed, PullRef, TaskRef, Work};

use crate::git::Repo;

#[derive(Clone, Copy)]
pub struct Store<'a> {
    pub repo: &'a Repo,
}

/// An id that no other claim or attempt has.
pub fn new_id() -> String {
    format!("{:016x}", fastrand::u64(..))
}
