//! A landing is undone only while it is this clone's own, and the last thing on the base branch.

use anyhow::Result;
use bstr::ByteSlice;

use crate::catalog::Context;
use crate::fail;
use crate::git::{Oid, branch_ref};
use crate::runner::before_landing;
use crate::store::{Id, Saved};
use crate::wording::first_of;

/// Where the base branch goes when `point` is restored, if that moves it.
pub(super) fn base_at(context: &Context, point: &Saved) -> Option<Oid> {
    let listed = point.about.refs.iter().find(|(name, _)| *name == branch_ref(&context.base));
    let checked_out = (point.snapshot.branch.as_ref() == Some(&context.base)).then_some(point.snapshot.head);
    checked_out.or(listed.and_then(|(_, id)| id.map(|id| id.0)))
}

/// Refuses a `point` from before a landing that has been pushed or built on.
pub(super) fn require_undoable(context: &Context, point: &Saved) -> Result<()> {
    let (repo, base) = (&context.repo, &context.base);
    let landed = point.about.feature.as_ref().filter(|(feature, _)| point.about.label == before_landing(feature));
    let (Some((feature, _)), Some(before), Some(tip)) = (landed, base_at(context, point), repo.find_branch(base)?)
    else {
        return Ok(());
    };
    let mut lost = repo.commits_since(before, tip)?;
    // A landing that was cut short, or whose feature has begun again, is not in the state.
    let recorded = context.store().recorded(feature)?.state.progress.landed.and_then(|landing| landing.commit);
    let Some(landing) = recorded.map(|id| id.0).or(lost.last().copied()) else { return Ok(()) };
    let is_there = lost.contains(&landing);
    lost.retain(|id| *id != landing);
    let mut fetched = repo.list_refs("refs/remotes/")?.into_iter();
    let pushed = fetched.find(|(name, tip)| {
        name.split_once('/').is_some_and(|(_, branch)| branch == base)
            && repo.is_ancestor(landing, *tip).unwrap_or(false)
    });
    let why = match pushed {
        Some((name, _)) => format!("it is on {name} already"),
        None if lost.is_empty() => return Ok(()),
        None => {
            let named = |id: &Oid| {
                let message = repo.commit(*id)?.message;
                Ok(format!("{} {}", Id(*id).short(), message.lines().next().unwrap_or_default().as_bstr()))
            };
            let commits = lost.iter().map(named).collect::<Result<Vec<_>>>()?;
            format!("{base} would also lose {}", first_of(&commits, 5, "; "))
        }
    };
    let revert = if is_there { format!("`git revert {}`", Id(landing).short()) } else { "`git revert`".to_owned() };
    fail!(
        LandingStays,
        format!("the landing of {feature} is not undone: {why}"),
        format!(
            "Take it back with {revert} on {base}. `git speckit rollback {}` moves {base} back all the same.",
            point.id()
        )
    )
}
