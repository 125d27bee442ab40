//! The tree that a step would commit.

use anyhow::Result;
use bstr::BString;

use crate::git::{LeafKind, Oid, Snapshot, is_under};
use crate::project::is_secret;
use crate::redact::Redactor;
use crate::runner::Session;

pub(super) struct Candidate {
    pub tree: Oid,
    /// What the step changed and is not committed, with the reason.
    pub left_out: Vec<String>,
    /// Files in which the step's change cannot be told from the user's uncommitted one.
    pub overlaps: Vec<BString>,
}

impl Session<'_> {
    pub(super) fn candidate(
        &self,
        before: &Snapshot,
        baseline: Oid,
        work: Oid,
        merging: Option<Oid>,
    ) -> Result<Candidate> {
        let repo = &self.context.repo;
        let head = repo.files(before.head_tree);
        let merged_in = merging.map(|commit| repo.tree_of(commit)).transpose()?.map(|tree| repo.files(tree));
        let (mut changes, mut left_out) = (Vec::new(), Vec::new());
        let environment = Redactor::new(Vec::new());
        for change in repo.diff(baseline, work)? {
            let is_tracked = head.leaf(&change.path)?.is_some()
                || merged_in.as_ref().map(|files| files.leaf(&change.path)).transpose()?.flatten().is_some();
            let file = change.after.filter(|leaf| leaf.kind.is_file());
            let size = || file.map_or(Ok(None), |leaf| repo.object_size(leaf.id));
            let looks_secret = || {
                let content = file.map(|leaf| repo.blob(leaf.id)).transpose()?;
                anyhow::Ok(content.is_some_and(|it| is_secret(&change.name(), &it) || environment.finds_token_in(&it)))
            };
            if is_tracked {
                changes.push(change);
            } else if before.extras.ignored_folder.as_ref().is_some_and(|folder| is_under(&change.path, folder)) {
                continue;
            } else if change.before.is_some() {
                left_out.push(format!("{} is not committed: it was untracked before the step", change.path));
            } else if change.after.is_some_and(|leaf| leaf.kind == LeafKind::Submodule)
                && repo.files(work).leaf(".gitmodules")? == head.leaf(".gitmodules")?
            {
                left_out.push(format!("{} is not committed: it is another repository, and no submodule", change.path));
            } else if size()? > Some(self.context.settings.max_file_bytes) {
                left_out.push(format!("{} is not committed: it is larger than speckit.maxFileSize", change.path));
            } else if looks_secret()? {
                left_out.push(format!("{} is not committed: it looks like a secret", change.path));
            } else {
                changes.push(change);
            }
        }
        let merged = repo.merge_trees(baseline, before.head_tree, repo.apply(baseline, &changes)?)?;
        Ok(Candidate { tree: merged.tree, left_out, overlaps: merged.conflicts })
    }
}
