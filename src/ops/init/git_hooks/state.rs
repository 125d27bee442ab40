//! Whether git runs our lines, for `doctor`.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use bstr::ByteSlice;

use super::install::install_one;
use super::{HOOKS, Hook, OWN_FILE, Place, is_called_by_hand, is_executable, shim};
use crate::git::Repo;
use crate::ops::init::{Action, Changes};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::ops) enum HookState {
    Active,
    Absent,
    /// It is in git's usual folder, and git looks in another.
    Bypassed,
    /// husky's wrapper for it is missing.
    Unwrapped,
    NotExecutable,
    /// Another version wrote our lines, or somebody edited them.
    Outdated,
}

/// Each hook's name, its script, and whether git runs our lines in it.
pub(in crate::ops) fn hook_states(repo: &Repo) -> Result<Vec<(&'static str, PathBuf, HookState)>> {
    let place = Place::of(repo)?;
    let has_ours = |script: &[u8]| shim::strip(script) != script;
    let state_of = |hook: &Hook| {
        let (path, usual) = (place.script(hook), repo.common_dir().join("hooks").join(hook.name));
        let script = fs::read(&path).unwrap_or_default();
        let state = if !has_ours(&script) && !is_called_by_hand(repo, hook, &script) {
            if fs::read(&usual).is_ok_and(|script| has_ours(&script)) {
                return (hook.name, usual, HookState::Bypassed);
            }
            HookState::Absent
        } else if place.wrappers.as_ref().is_some_and(|wrappers| !wrappers.join(hook.name).exists()) {
            HookState::Unwrapped
        } else if place.wrappers.is_none() && !path.metadata().is_ok_and(|file| is_executable(&file)) {
            HookState::NotExecutable
        } else if has_ours(&script) && !script.contains_str(hook.block) {
            HookState::Outdated
        } else {
            HookState::Active
        };
        (hook.name, path, state)
    };
    Ok(HOOKS.iter().map(state_of).collect())
}

/// Installs one hook again.
pub(in crate::ops) fn repair_hook(repo: &Repo, name: &str) -> Result<()> {
    let (place, mut changes) = (Place::of(repo)?, Changes::new(repo));
    for hook in HOOKS.iter().filter(|hook| hook.name == name) {
        if install_one(&place, hook, &place.script(hook), OWN_FILE, &mut changes)? != Action::Changed {
            crate::fail!(HookInactive, "the script is not ours to change", "`git speckit init` says what to add.");
        }
    }
    Ok(())
}
