//! Each report as text, grouped as the commands are.

mod graph;
mod hold;
mod intake;
mod look;
mod proof;
mod recover;
mod setup;
mod sync;
mod upkeep;
mod watch;
mod work;

pub(super) use crate::wording::count;
