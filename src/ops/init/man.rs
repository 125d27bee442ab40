//! The man pages. The tool works without them, so nothing here fails `init`.

use anyhow::Result;

use super::{Action, Changes, Part, Project};
use crate::ops::man::Shelf;

pub(super) const PART: Part = Part { name: "man", is_wanted: |_| true, install, uninstall };

const PURPOSE: &str = "the pages for `git speckit --help`";

fn install(project: &Project, changes: &mut Changes) -> Result<()> {
    let (pages, Some(shelf)) = (&project.request.pages, Shelf::find()) else { return Ok(()) };
    let action = match shelf.outdated(pages) {
        0 => Action::Unchanged,
        outdated if outdated == pages.len() => Action::Created,
        _ => Action::Changed,
    };
    match shelf.install(pages, changes.repo.common_dir()) {
        Ok(()) => {
            changes.add(action, &shelf.0, PURPOSE);
            shelf.manpath_advice().into_iter().for_each(|advice| changes.note(advice));
        }
        Err(cause) => {
            changes.add(Action::Inactive, &shelf.0, PURPOSE);
            changes.note(format!(
                "The man pages cannot be written: {cause}. `git speckit help COMMAND` has the same text."
            ));
        }
    }
    Ok(())
}

fn uninstall(changes: &mut Changes) -> Result<()> {
    let Some(shelf) = Shelf::find() else { return Ok(()) };
    match shelf.withdraw(changes.repo.common_dir()) {
        Ok(None) => {}
        Ok(Some(0)) => changes.add(Action::Removed, &shelf.0, "the tool's man pages"),
        Ok(Some(_)) => changes.add(Action::Kept, &shelf.0, "another repository uses the man pages"),
        Err(cause) => changes.add(Action::Kept, &shelf.0, format!("the man pages cannot be removed: {cause}")),
    }
    Ok(())
}
