//! The documents around a task list: specs, plans, reviews, the roadmap, progress files and an
//! agent's reply. What `next` reads is scanned by line; reports go through a Markdown parser.

pub mod depends;
pub mod findings;
pub mod journal;
pub mod markers;
pub mod progress;
pub mod reply;
pub mod roadmap;
pub mod template;
pub mod traits;

mod outline;
mod saved;
