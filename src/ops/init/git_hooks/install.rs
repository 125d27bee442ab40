//! Our lines go into the script that is there. One that cannot take them is moved aside, and still runs.

use std::fs;
use std::path::Path;

use anyhow::Result;
use bstr::ByteSlice;

use super::{
    HOOKS, Hook, OWN_FILE, OWN_FOLDER, Place, earlier_of, exists, is_called_by_hand, is_executable, is_slot, shim,
};
use crate::ops::init::{Action, Changes, Project, at};

const RUN_EARLIER: &str = include_str!("../../../../hooks/earlier");

pub(super) fn install(_: &Project, changes: &mut Changes) -> Result<()> {
    let place = Place::of(changes.repo)?;
    let header = if place.folder.exists() { OWN_FILE } else { OWN_FOLDER };
    for hook in &HOOKS {
        let path = place.script(hook);
        let action = install_one(&place, hook, &path, header, changes)?;
        if action == Action::Inactive {
            let why = match place.is_off_limits {
                true => "core.hooksPath is not this repository's own folder",
                false => "it is not a shell script that can be added to",
            };
            changes.add(action, &path, why);
            let (name, path) = (hook.name, changes.shown(&path));
            changes.note(format!("To turn {name} on, have {path} run: git-speckit hook {name} -- \"$@\""));
            continue;
        }
        let is_unreached = place.wrappers.as_ref().is_some_and(|wrappers| !wrappers.join(hook.name).exists());
        if is_unreached {
            changes.note("husky is not set up in this worktree, so no hook runs until `npx husky`.");
        }
        changes.add(if is_unreached { Action::Inactive } else { action }, &path, hook.purpose);
        if place.is_in_project && action != Action::Unchanged {
            let folder = changes.shown(&place.folder);
            changes.note(format!("Commit {folder} to give other worktrees and clones the hooks too."));
        }
        if fs::read(&path).is_ok_and(|script| script.contains_str("call_lefthook") && script.contains_str(hook.block)) {
            changes.note(format!(
                "lefthook rewrites its scripts when its settings change. Run init again then, or give it a {0} \
                 job with `run: git-speckit hook {0} -- {{0}}`{1}.",
                hook.name,
                if hook.name == "pre-push" { " and `use_stdin: true`" } else { "" }
            ));
        }
    }
    if which::which("git-speckit").is_err() {
        changes.note("git-speckit is not on PATH, and the hooks do nothing until it is.");
    }
    Ok(())
}

pub(super) fn install_one(
    place: &Place,
    hook: &Hook,
    path: &Path,
    header: &str,
    changes: &mut Changes,
) -> Result<Action> {
    let current = fs::read(path).unwrap_or_default();
    let own = shim::strip(&current);
    if is_called_by_hand(changes.repo, hook, &own) {
        return Ok(Action::Unchanged);
    }
    if place.is_off_limits {
        return Ok(Action::Inactive);
    }
    let earlier = earlier_of(path);
    let file_name = earlier.file_name().unwrap_or_default();
    // A link to another of the hooks would lead nowhere from the other folder.
    let is_alias = fs::read_link(path).is_ok_and(|target| is_slot(target.strip_prefix(".").unwrap_or(&target)));
    let blocks = || match exists(&earlier) {
        true => hook.block.to_owned() + &RUN_EARLIER.replace("{hook}", &file_name.to_string_lossy()),
        false => hook.block.to_owned(),
    };
    let create = || {
        let script = shim::insert(header.as_bytes(), &blocks()).unwrap_or_default();
        at(path, fs::create_dir_all(&place.folder).and_then(|()| write_executable(path, &script)))
    };
    let Ok(metadata) = path.symlink_metadata() else { return create().map(|()| Action::Created) };
    let is_run = place.wrappers.is_some() || is_executable(&metadata);
    let is_editable = metadata.is_file() && is_run && !metadata.permissions().readonly();
    match shim::insert(&own, &blocks()).filter(|_| is_editable) {
        Some(script) if script == current => Ok(Action::Unchanged),
        Some(script) => at(path, fs::write(path, script)).map(|()| Action::Changed),
        None if place.is_in_project || is_alias || exists(&earlier) => Ok(Action::Inactive),
        None => {
            at(path, move_aside(path, &earlier))?;
            create()?;
            changes.note(format!(
                "The earlier {} hook is now {}, and runs as before.",
                hook.name,
                changes.shown(&earlier)
            ));
            Ok(Action::Changed)
        }
    }
}

/// Moves a hook, and links its neighbours beside it so that it still finds them.
fn move_aside(path: &Path, earlier: &Path) -> std::io::Result<()> {
    let to = earlier.parent().unwrap_or(earlier);
    fs::create_dir_all(to)?;
    #[cfg(unix)]
    let from = path.parent().unwrap_or(path);
    #[cfg(unix)]
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        if !is_slot(Path::new(&name)) && !name.as_encoded_bytes().ends_with(b".sample") && !exists(&to.join(&name)) {
            let target = Path::new("..").join(from.file_name().unwrap_or_default()).join(&name);
            std::os::unix::fs::symlink(target, to.join(&name))?;
        }
    }
    fs::rename(path, earlier)
}

fn write_executable(path: &Path, script: &[u8]) -> std::io::Result<()> {
    let mut options = fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o777);
    std::io::Write::write_all(&mut options.write(true).create_new(true).open(path)?, script)
}
