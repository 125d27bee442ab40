//! Starting `gc` now and then.
//!
//! Each step adds one byte to a file, and its length is the count. `gc` runs in a process of its own,
//! so no step waits for it, and nothing that goes wrong here stops one. Only steps count, so a Look
//! command or a hook never starts it.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use crate::catalog::Context;
use crate::process;
use crate::store::Store;

pub const LOCK: &str = "gc";

const EVERY_STEPS: u64 = 25;
const AT_LEAST_EVERY: Duration = Duration::from_secs(24 * 3600);

/// It holds the failures since `gc` last ended well.
fn log(store: Store) -> PathBuf {
    store.local_path("logs", "gc")
}

/// The message of the last of those failures.
pub fn last_failure(store: Store) -> Option<String> {
    let message = |line: &str| {
        Some(serde_json::from_str::<serde_json::Value>(line).ok()?["error"]["message"].as_str()?.to_owned())
    };
    std::fs::read_to_string(log(store)).ok()?.lines().rev().find_map(message)
}

pub fn note_success(store: Store) {
    let _ = std::fs::remove_file(log(store));
}

pub(super) fn count_step(context: &Context) -> Result<()> {
    if context.settings.values.flag("autoGc")? == Some(false) {
        return Ok(());
    }
    let store = context.store();
    let (counter, since) = (store.local_path("gc", "steps"), store.local_path("gc", "since"));
    let mut file = process::open_log(&counter)?;
    file.write_all(b".")?;
    let steps = file.metadata()?.len();
    if steps == 1 {
        crate::sharing::open(&since, std::fs::File::options().write(true))?.write_all(b".")?;
    }
    if steps < EVERY_STEPS && since.metadata()?.modified()?.elapsed().unwrap_or_default() < AT_LEAST_EVERY {
        return Ok(());
    }
    // Of several steps that get here at once, one succeeds.
    std::fs::remove_file(counter)?;
    let mut command = Command::new(std::env::current_exe()?);
    // Not in a linked worktree, which may be removed meanwhile, and not to end with an agent around us.
    let main = context.repo.main_root()?;
    command.current_dir(main.as_deref().unwrap_or(context.repo.common_dir())).args(["gc", "--auto", "--json"]);
    for name in crate::git::LOCATION_VARIABLES.into_iter().chain([process::MARKS_VARIABLE]) {
        command.env_remove(name);
    }
    process::spawn_detached(command, &log(store)).map(drop)
}
