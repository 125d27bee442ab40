//! Every integration test, in one binary so that gix is linked once.

mod agent_clis;
mod corpus;
mod corpus_specs;
mod forge_clis;
mod support;
