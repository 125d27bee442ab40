//! Every integration test, in one binary so that gix is linked once.

mod agent_clis;
mod ci;
mod corpus;
mod corpus_specs;
mod crashes;
mod forge_clis;
mod gates;
mod hooks;
mod init;
mod landing;
mod layouts;
mod long_runs;
mod look;
mod milestones;
mod new;
mod new_resuming;
mod new_terminal;
mod optional_steps;
mod proof;
mod pull_requests;
mod real_agents;
mod recovery;
mod steps;
mod support;
mod user_changes;
