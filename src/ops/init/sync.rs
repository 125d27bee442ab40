//! `init --sync`: share the state through the remote.

use anyhow::Result;

use super::{Action, Changes, Part, Project};
use crate::runner::sharing;
use crate::store::WrittenSetting;

pub(super) const PART: Part = Part { name: "sync", is_wanted: |request| request.sync, install, uninstall };

/// What turning sync on writes is read from the configuration itself, so nothing can be missed.
fn install(project: &Project, changes: &mut Changes) -> Result<()> {
    let (context, before) = (project.context, changes.repo.local_config()?);
    let remote = sharing::remote_named(context, None)?;
    let fetch_key = format!("remote.{}.fetch", remote.name);
    let mut refspecs = crate::ops::sync::fetch_refspecs(context, &remote.name);
    refspecs.retain(|refspec| !before.iter().any(|(key, value)| *key == fetch_key && value == refspec));
    let turned_on = crate::ops::sync::turn_on(context, &remote.name)
        .and_then(|()| refspecs.iter().try_for_each(|refspec| changes.repo.add_config(&fetch_key, refspec)));
    let after = changes.repo.local_config()?;
    let written = after.iter().filter(|entry| !before.contains(entry)).map(|(key, value)| {
        let replaced = before.iter().find(|old| old.0 == *key && !after.contains(old));
        WrittenSetting { key: key.clone(), value: value.clone(), before: replaced.map(|(_, old)| old.clone()) }
    });
    let written: Vec<WrittenSetting> = written.collect();
    changes.store().amend_setup(PART.name, |setup| setup.settings.extend(written.iter().cloned()))?;
    for setting in &written {
        changes.add(
            if setting.before.is_some() { Action::Changed } else { Action::Created },
            &setting.key,
            &setting.value,
        );
    }
    turned_on?;
    if written.is_empty() {
        changes.add(Action::Unchanged, "speckit.sync", "true");
    }
    changes.note(format!(
        "Claims, events, notes and the branches that runs work on now go to {}. Checkpoints and transcripts stay here.",
        remote.name
    ));
    Ok(())
}

fn uninstall(changes: &mut Changes) -> Result<()> {
    let settings = changes.store().setup(PART.name)?.settings;
    for WrittenSetting { key, value, before } in settings.iter().rev() {
        if changes.repo.local_config()?.contains(&(key.clone(), value.clone())) {
            changes.repo.replace_config_value(key, value, before.as_deref())?;
            changes.add(
                if before.is_some() { Action::Restored } else { Action::Removed },
                key,
                before.as_ref().unwrap_or(value),
            );
        }
    }
    if settings.is_empty() { Ok(()) } else { changes.store().amend_setup(PART.name, |setup| setup.settings.clear()) }
}
