//! What a project's own files say about it: its gates, its set-up, and which files are tests,
//! secrets or litter. Nothing here runs a command, and only `environment` looks past [`Files`].
//!
//! [`Files`]: crate::files::Files

mod cargo;
mod environment;
mod gate_changes;
mod go;
mod make;
mod manifest;
mod node;
mod output;
mod paths;
mod python;
mod secrets;
mod selection;
mod survey;
mod test_count;
mod toolchain;
mod workspaces;

pub use environment::gate_env;
pub use gate_changes::changes_gate;
pub use manifest::broken_manifests;
pub use output::{excerpt, has_no_tests};
pub use paths::{
    AGENT_FILES, is_agent_file, is_foreign_ignore_file, is_leftover, is_lockfile, is_security_code, is_test_file,
};
pub use secrets::is_secret;
pub use survey::survey;
pub use test_count::count_tests;
pub use toolchain::{allowed_commands, gates, setup};
pub use workspaces::{Within, Workspace, workspaces};
