//! What comes next and what counts as done, as functions of values: no git, clock or environment.

pub mod board;
mod briefing;
mod decide;
mod feature;
pub mod graph;
pub mod intake;
mod monorepo;
mod policy;
pub mod rules;
pub mod schedule;
pub mod steps;

pub use briefing::Briefing;
pub use decide::{Decision, Next, Wait, decide, decide_task, obstacle};
pub use feature::{
    ANALYSIS, CodeChange, Docs, Feature, JOURNAL, RESEARCH, REVIEW, TASKS, open_tasks, summary_tasks, task_ref,
};
pub use monorepo::Monorepo;
pub use policy::Policy;
