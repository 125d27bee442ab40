//! What the shells are given: a script, and the names in this repository that a word can be.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::catalog::Context;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Script {
    pub script: &'static str,
}

/// What may stand in place of a word, and a few words about it.
pub type Candidate = (String, String);

pub fn features(context: &Context) -> Result<Vec<Candidate>> {
    Ok(context.catalog()?.folders()?.iter().map(|folder| (folder.id.clone(), String::new())).collect())
}

/// The feature's open tasks.
pub fn tasks(context: &Context, feature: Option<&str>) -> Result<Vec<Candidate>> {
    let feature = context.catalog()?.select_one(feature)?.feature;
    let open = feature.tasks().iter().filter(|task| !feature.docs.tasks.is_complete(task));
    Ok(open.map(|task| (task.id.to_string(), task.title.to_string())).collect())
}

pub fn milestones(context: &Context) -> Result<Vec<Candidate>> {
    Ok(context.catalog()?.roadmap()?.milestones.iter().map(|it| (it.id.clone(), String::new())).collect())
}

pub fn checkpoints(context: &Context) -> Result<Vec<Candidate>> {
    Ok(super::recover::list(context)?.checkpoints.into_iter().map(|saved| (saved.id, saved.label)).collect())
}

/// The linked worktrees, by their folders' names.
pub fn worktrees(context: &Context) -> Result<Vec<Candidate>> {
    let linked = context.repo.worktrees()?.into_iter().filter(|worktree| !worktree.is_main);
    Ok(linked
        .filter_map(|it| Some((it.path.file_name()?.to_str()?.to_owned(), it.branch.unwrap_or_default())))
        .collect())
}

pub fn backups(context: &Context) -> Result<Vec<Candidate>> {
    Ok(super::worktree::backups(context)?
        .backups
        .into_iter()
        .map(|it| (it.name, it.branch.unwrap_or_default()))
        .collect())
}
