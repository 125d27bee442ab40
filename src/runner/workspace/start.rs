//! The commit that a feature's new branch starts from.

use anyhow::Result;

use crate::catalog::Context;
use crate::config::Land;
use crate::git::{Oid, is_under};
use crate::runner::{Runner, forge, sharing};
use crate::spec::layout::Folder;
use crate::store::Lineage;

pub(super) struct Start {
    /// The commit of the base branch.
    pub base: Oid,
    /// That commit, or one on top of it with the feature's folder as it is committed on the local base.
    pub tip: Oid,
}

/// The base's tip. A branch that will go to a remote starts from the remote's base instead, where the
/// local one has diverged from it or has other work that is not pushed.
pub(super) fn of_new_branch(runner: &Runner, folder: &Folder, branch: &str) -> Result<Start> {
    let (context, repo) = (runner.context, &runner.context.repo);
    let local = context.base_tip()?;
    let as_it_is = Ok(Start { base: local, tip: local });
    let Some((base, name)) = published(context)? else { return as_it_is };
    if repo.is_ancestor(local, base)? || !goes_out(context, &folder.id)? || repo.merge_base(local, base)?.is_none() {
        return as_it_is;
    }
    let lineage = Lineage { repo, branch, folder: &folder.path, base, base_name: &name };
    let foreign = lineage.foreign_commits(local, None)?;
    if foreign.is_empty() && repo.is_ancestor(base, local)? {
        return as_it_is;
    }
    // It may build on a feature that has landed only here. Its own landing then names those commits.
    for commit in &foreign {
        if context.store().is_landing(*commit)? {
            return as_it_is;
        }
    }
    let (common, theirs) = (lineage.common_tree(local)?, repo.tree_of(base)?);
    let mut own = repo.diff(common, repo.tree_of(local)?)?;
    own.retain(|change| is_under(&change.path, &folder.path));
    let merged = repo.merge_trees(common, theirs, repo.apply(common, &own)?)?;
    if !merged.conflicts.is_empty() {
        return as_it_is;
    }
    if !foreign.is_empty() {
        let (commits, local) = (lineage.list(&foreign)?, &context.base);
        runner.warn(format!("{branch} starts from {name}, without what only the local {local} has: {commits}"));
    }
    if merged.tree == theirs {
        return Ok(Start { base, tip: base });
    }
    let subject = crate::runner::transaction::subject(context, &folder.id, "docs", "add the feature's files", &[]);
    Ok(Start { base, tip: repo.commit_merge(merged.tree, &[base], &format!("{subject}\n"))? })
}

/// Where a branch that was there already left the base. What it shares with an unpushed base may be its own.
pub(super) fn of_existing_branch(context: &Context, tip: Oid) -> Result<Option<Oid>> {
    let base = published(context)?.map_or_else(|| context.base_tip(), |(base, _)| Ok(base))?;
    context.repo.merge_base(base, tip)
}

fn published(context: &Context) -> Result<Option<(Oid, String)>> {
    context.remote.as_ref().map_or(Ok(None), |remote| context.store().published_base(remote, &context.base))
}

fn goes_out(context: &Context, feature: &str) -> Result<bool> {
    Ok(match context.policy_for(feature)?.land {
        _ if sharing::remote(context)?.is_some() => true,
        Some(how) => matches!(how, Land::Push | Land::Pr),
        None => forge(context).is_ok_and(|forge| forge.is_some()),
    })
}
