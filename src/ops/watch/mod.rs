//! `watch`: one board of every worktree, safe clean-up, and stalled work set moving.

mod armed;

pub use armed::{arm, is_watched, open_board};
