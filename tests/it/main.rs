//! Every integration test, in one binary so that gix is linked once.

mod forge_clis;
mod support;
