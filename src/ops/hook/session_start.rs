//! An agent's session starts: remind the main checkout of worktrees that nothing looks after.

use std::time::Duration;

use anyhow::Result;

use super::Report;
use crate::catalog::{Catalog, Context};
use crate::git::Worktree;

const IDLE_AFTER: Duration = Duration::from_secs(7 * 24 * 3600);

pub fn session_start(context: &Context) -> Result<Report> {
    // The agent of one of our own steps reads the same settings.
    if std::env::var_os("SPECKIT_STEP").is_some() {
        return Ok(Report::default());
    }
    let catalog = context.catalog()?;
    let main = catalog.worktrees.iter().find(|worktree| worktree.is_main).or(catalog.base_checkout());
    if main.is_none() || main != catalog.here() {
        return Ok(Report::default());
    }
    let others = catalog.worktrees.iter().filter(|worktree| Some(*worktree) != main);
    let active = others.filter(|worktree| is_active(&catalog, worktree)).count();
    let message = (active >= 2 && !crate::ops::watch::is_watched(context)).then(|| {
        format!(
            "git speckit: {active} worktrees are active and nothing watches them. `git speckit watch` shows them, \
             and `git speckit watch --wait`, run in the background, ends when one needs attention."
        )
    });
    Ok(Report { message, ..Report::default() })
}

/// Judged by git's own files, because reading every worktree would hold up the session.
fn is_active(catalog: &Catalog, worktree: &Worktree) -> bool {
    let Some(branch) = worktree.branch.as_deref().filter(|_| worktree.is_valid()) else { return false };
    let is_recent = |name: &&str| {
        let changed = worktree.git_dir.join(name).metadata().and_then(|metadata| metadata.modified());
        changed.is_ok_and(|time| time.elapsed().unwrap_or_default() < IDLE_AFTER)
    };
    let recorded = catalog.context.store().recorded(branch.rsplit('/').next().unwrap_or(branch));
    let has_landed = recorded.is_ok_and(|recorded| recorded.state.progress.landed.is_some());
    !has_landed && ["HEAD", "index", "logs/HEAD"].iter().any(is_recent)
}
