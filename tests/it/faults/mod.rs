//! Nothing is lost, whatever goes wrong. `SPECKIT_FAULTS=1000` turns each sample into a full sweep.

mod agents;
mod filters;
mod git_settings;
mod history;
mod injected;
mod jobs;
mod machine;
mod remotes;
mod repositories;
mod submodules;
mod unattended;

use crate::support::sandbox::{FEATURE, Sandbox};

fn tasks_done(sandbox: &Sandbox) -> u64 {
    sandbox.status(FEATURE)["tasks"]["done"].as_u64().unwrap()
}

/// Git finds nothing broken, and no lock is left.
#[track_caller]
fn assert_sound(sandbox: &Sandbox) {
    sandbox.sh("git fsck --no-dangling");
    assert_eq!(sandbox.sh("find \"$(git rev-parse --git-common-dir)\" -name '*.lock'"), "");
}
