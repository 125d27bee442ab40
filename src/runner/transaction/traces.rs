//! Whether a change can still be seen in files that may have been edited further since.

use std::collections::HashSet;

use anyhow::Result;
use bstr::ByteSlice;

use crate::files::Files;
use crate::git::{Change, Leaf, Repo};

/// Whether `files` have the changed file as it became, or at least half of the lines that it gained.
pub(super) fn shows(repo: &Repo, files: &dyn Files, change: &Change) -> Result<bool> {
    let content = |leaf: Option<Leaf>| leaf.filter(|it| it.kind.is_file()).map(|it| repo.blob(it.id)).transpose();
    let (now, after) = (files.read(&change.name()).ok().flatten(), content(change.after)?);
    let (Some(now), Some(after)) = (&now, &after) else { return Ok(now == after) };
    let before = content(change.before)?.unwrap_or_default();
    let gained = &lines(after) - &lines(&before);
    Ok(now == after || (!gained.is_empty() && gained.intersection(&lines(now)).count() * 2 >= gained.len()))
}

fn lines(text: &[u8]) -> HashSet<&[u8]> {
    text.lines().map(|line| line.trim()).filter(|line| !line.is_empty()).collect()
}
