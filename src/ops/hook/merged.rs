//! post-merge and post-commit: record the features that have just reached the base branch.
//!
//! A feature is done when its tasks are ticked there, however they came, so this only does early
//! what any later command would find. `git merge --squash` and a merge with conflicts end in a
//! plain commit, which is why post-commit is needed too.

use anyhow::Result;

use super::Report;
use crate::catalog::{Catalog, Context, Loaded};
use crate::git::Oid;
use crate::runner::note_merged;
use crate::spec::docs::depends;
use crate::store::Happened;
use crate::workflow::Decision;

pub fn post_merge(context: &Context, is_squash: bool) -> Result<Report> {
    let (repo, set_aside) = (&context.repo, crate::ops::sync::join_fetched(context)?.set_aside);
    let report = match repo.resolve_commit("ORIG_HEAD") {
        Ok(before) if !is_squash => settle(context, before, repo.resolve_commit("HEAD")?)?,
        _ => Report::default(),
    };
    Ok(Report { warnings: set_aside.iter().map(super::sentence).collect(), ..report })
}

pub fn post_commit(context: &Context) -> Result<Report> {
    let (repo, head) = (&context.repo, context.repo.resolve_commit("HEAD")?);
    match repo.commit(head)?.parents.first() {
        Some(parent) if repo.find_branch(&context.base)? == Some(head) && repo.has_object(*parent) => {
            settle(context, *parent, head)
        }
        _ => Ok(Report::default()),
    }
}

fn settle(context: &Context, before: Oid, after: Oid) -> Result<Report> {
    let mut touched = context.touched(context.repo.tree_of(before)?, context.repo.tree_of(after)?)?;
    touched.retain(|touched| !touched.ticked.is_empty());
    if touched.is_empty() {
        return Ok(Report::default());
    }
    let (catalog, mut done) = (context.catalog()?, Vec::new());
    for touched in touched {
        let loaded = catalog.load_alone(&touched.folder)?;
        if loaded.feature.merged {
            note_merged(context, &loaded)?;
            release_claims(context, loaded.feature.id())?;
            done.push(touched.folder.id);
        }
    }
    if done.is_empty() {
        return Ok(Report::default());
    }
    let mut message = format!("git speckit: {} {} done", done.join(", "), if done.len() == 1 { "is" } else { "are" });
    let ready = now_ready(&context.catalog()?, &done)?;
    if !ready.is_empty() {
        message += &format!("; now ready: {}", ready.join(", "));
    }
    Ok(Report { message: Some(message), ..Report::default() })
}

/// A run that is still going keeps its claim: it is about to see the merge for itself.
fn release_claims(context: &Context, feature: &str) -> Result<()> {
    let store = context.store();
    let mut claims = store.claims(feature)?.claims;
    claims.retain(|claim| claim.holder.worktree.is_some() || !store.is_live(claim));
    if claims.is_empty() {
        return Ok(());
    }
    store.write(|transaction| {
        for claim in claims {
            if transaction.release(feature, &claim.id)? {
                transaction.append(feature, Happened::Released { claim: claim.id })?;
            }
        }
        Ok(())
    })
}

/// The features that waited for one of `done` and wait for nothing now.
fn now_ready(catalog: &Catalog, done: &[String]) -> Result<Vec<String>> {
    let waited = |Loaded { feature, .. }: &Loaded| {
        let in_spec = depends::specs(feature.docs.spec.as_deref().unwrap_or_default()).unwrap_or_default();
        let planned = feature.planned.iter().flat_map(|planned| &planned.dependencies);
        let mut names = in_spec.iter().map(|(name, _)| name).chain(planned);
        names.any(|name| catalog.find(name).is_ok_and(|folder| done.contains(&folder.id)))
    };
    let is_ready = |loaded: &Loaded| matches!(loaded.decide(catalog.context), Ok(Decision::Do(_)));
    // A feature that cannot be read is for `status` to report.
    let features = catalog.folders()?.iter().filter_map(|folder| catalog.load(folder).ok());
    Ok(features.filter(|loaded| waited(loaded) && is_ready(loaded)).map(|loaded| loaded.feature.folder.id).collect())
}
