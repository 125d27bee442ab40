//! `undo FEATURE`: the same undo, in whichever worktree the tool last worked on that feature.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::landing::base_at;
use super::restore::undo_change;
use super::{Restored, Undone};
use crate::catalog::{Context, Loaded};
use crate::fail;
use crate::git::Worktree;
use crate::ops::locate::locate;
use crate::ops::{clear, shown};
use crate::runner::command_for;
use crate::spec::layout;
use crate::store::{Holder, Saved};

#[derive(Debug, Serialize, JsonSchema)]
pub struct RestoredFeature {
    pub feature: String,
    /// Where it was taken back.
    pub worktree: String,
    #[serde(flatten)]
    pub restored: Restored,
}

pub fn undo_feature(context: &Context, wanted: &str) -> Result<Undone> {
    let (store, catalog) = (context.store(), context.catalog()?);
    let found = catalog.find(wanted);
    // A cleared feature may be in the catalog no more.
    let is_meant = |id: &str| found.as_ref().map_or(id == wanted || layout::matches(id, wanted), |it| it.id == id);
    if store.last_cleared()?.is_some_and(|cleared| is_meant(&cleared.feature))
        && let Some(brought_back) = clear::undo(context)?
    {
        return Ok(Undone::Clear(brought_back));
    }
    let loaded = catalog.load_alone(&found?)?;
    let (id, mut points) = (loaded.feature.id(), Vec::new());
    for worktree in catalog.worktrees.iter().filter(|worktree| worktree.is_valid()) {
        // A saved attempt names no feature.
        let is_own = loaded.place.worktree.as_ref() == Some(worktree);
        let is_its = |point: &Saved| point.about.feature.as_ref().map_or(is_own, |(feature, _)| feature == id);
        points.extend(store.undo_point(worktree)?.filter(is_its).map(|point| (point, worktree)));
    }
    let Some((point, worktree)) = points.into_iter().max_by_key(|(point, _)| point.about.timestamp) else {
        fail!(
            NothingToUndo,
            format!("no worktree has a step or a landing of {id} to take back"),
            "If its worktree was removed, `git speckit worktree restore` lists the backups."
        );
    };
    // Only from inside is it the holder itself that goes back.
    if catalog.here() != Some(worktree) {
        let (clone, here) = (store.clone_id(), catalog.here().map(Worktree::id));
        let is_callers = |holder: &Holder| holder.clone == clone && here.is_some() && holder.worktree == here;
        if let Some(claim) = store.live_claims(id)?.iter().find(|claim| !is_callers(&claim.holder)) {
            return Err(claim.refusal(id).into());
        }
    }
    if is_behind_landing(context, &loaded, &point)? {
        fail!(
            NothingToUndo,
            format!("{id} is on {}, and its landing is not the last thing that the tool did there", context.base),
            format!("Take it back with `git revert`. `{}` names the commit.", command_for("log", id))
        );
    }
    let there = locate(context.clone(), None, Some(&worktree.path))?.context;
    let restored = undo_change(&there.catalog()?)?;
    Ok(Undone::Feature(Box::new(RestoredFeature { feature: id.to_owned(), worktree: shown(&worktree.path), restored })))
}

/// Whether going back to `point` would take back a step whose work stays on the base branch.
fn is_behind_landing(context: &Context, loaded: &Loaded, point: &Saved) -> Result<bool> {
    if base_at(context, point).is_some() || !loaded.feature.merged {
        return Ok(false);
    }
    let Some((feature, tip)) = &point.about.feature else { return Ok(true) };
    Ok(context.store().recorded_at(tip.map(|id| id.0), feature)?.state.progress.landed.is_none())
}
