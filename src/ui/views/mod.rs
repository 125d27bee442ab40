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

pub(super) fn count(number: usize, thing: &str) -> String {
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}
