//! What the reading steps produce: review findings, an analysis, research and learnings.

mod analysis;
mod blocks;
mod learnings;
mod review;

pub use analysis::critical;
pub use blocks::has_content;
pub use learnings::without_repeats;
pub use review::{Finding, feedback, set_done};
