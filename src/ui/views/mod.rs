//! Each report as text. A file has one command, or a few small ones that belong together.

mod graph;
mod hold;
mod intake;
mod log;
mod next;
mod proof;
mod recover;
mod setup;
mod status;
mod sync;
mod tasks;
mod upkeep;
mod watch;
mod work;
mod worktree;

use super::{Text, Tone};
use crate::catalog::PassedOver;

fn passed_over(out: &mut Text, features: &[PassedOver]) {
    for PassedOver { feature, reason } in features {
        out.put(Tone::Caution, "passed over ").line(format!("{feature}: {reason}"));
    }
}

/// About `most` of the ids. One more is named too, as that is no longer than saying so.
pub(super) fn listed(ids: &[String], most: usize, separator: &str) -> String {
    crate::wording::first_of(ids, if ids.len() == most + 1 { ids.len() } else { most }, separator)
}
