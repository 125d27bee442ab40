//! Whether a change can still be seen in files that may have been edited further since.

use anyhow::Result;

use crate::files::Files;
use crate::git::{Change, Leaf, Repo};
use crate::spec::likeness::keeps_added_lines;

/// Whether `files` have the changed file as it became, or at least half of the lines that it gained.
pub(super) fn shows(repo: &Repo, files: &dyn Files, change: &Change) -> Result<bool> {
    let content = |leaf: Option<Leaf>| leaf.filter(|it| it.kind.is_file()).map(|it| repo.blob(it.id)).transpose();
    let (now, after) = (files.read(&change.name()).ok().flatten(), content(change.after)?);
    let (Some(now), Some(after)) = (&now, &after) else { return Ok(now == after) };
    let before = content(change.before)?.unwrap_or_default();
    Ok(now == after || keeps_added_lines(&before, after, now))
}
