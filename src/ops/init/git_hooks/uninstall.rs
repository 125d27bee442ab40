//! Taking our lines out again, and putting back a hook that was moved aside.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::{EARLIER_FOLDER, HOOKS, OWN_FILE, OWN_FOLDER, Place, earlier_of, exists, is_slot, shim, slots};
use crate::ops::init::{Action, Changes, at};

pub(super) fn uninstall(changes: &mut Changes) -> Result<()> {
    let place = Place::of(changes.repo)?;
    // core.hooksPath may have been set since.
    let usual = changes.repo.common_dir().join("hooks");
    let chosen = Some(place.folder).filter(|folder| !place.is_off_limits && *folder != usual);
    for folder in chosen.into_iter().chain([usual]) {
        for slot in HOOKS.iter().flat_map(slots) {
            uninstall_one(&folder, &slot, changes)?;
        }
        let earlier = folder.with_file_name(EARLIER_FOLDER);
        for entry in fs::read_dir(&earlier).into_iter().flatten().flatten() {
            match entry.path() {
                link if link.is_symlink() && !is_slot(entry.file_name().as_ref()) => at(&link, fs::remove_file(&link))?,
                hook => changes.add(Action::Kept, hook, "an earlier hook, whose place another has taken"),
            }
        }
        changes.vacated.push(earlier);
    }
    Ok(())
}

fn uninstall_one(folder: &Path, slot: &Path, changes: &mut Changes) -> Result<()> {
    let path = folder.join(slot);
    let current = fs::read(&path).unwrap_or_default();
    let own = shim::strip(&current);
    if own == current {
        return Ok(());
    }
    let earlier = Some(earlier_of(&path)).filter(|earlier| exists(earlier));
    if own != OWN_FILE.as_bytes() && own != OWN_FOLDER.as_bytes() {
        at(&path, fs::write(&path, own))?;
        changes.add(Action::Restored, path, "");
    } else if let Some(earlier) = earlier {
        at(&path, fs::rename(earlier, &path))?;
        changes.add(Action::Restored, path, "");
    } else {
        at(&path, fs::remove_file(&path))?;
        changes.vacated.extend((own == OWN_FOLDER.as_bytes()).then(|| folder.to_owned()));
        changes.add(Action::Removed, path, "");
    }
    Ok(())
}
