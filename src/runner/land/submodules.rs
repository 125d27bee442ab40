//! A branch names its submodules' commits, and carries none of them.

use anyhow::Result;
use bstr::ByteSlice;

use crate::error::Code;
use crate::git::{LeafKind, Oid};
use crate::runner::workspace::update_command;
use crate::runner::{Session, blocked};
use crate::store::Id;
use crate::workflow::Feature;

impl Session<'_> {
    /// Stops unless every submodule commit that the branch brings to `base` can be had by others.
    pub(super) fn require_submodules_pushed(&self, feature: &Feature, base: Oid, is_local: bool) -> Result<()> {
        let (repo, checkout) = (&self.context.repo, self.checkout());
        let tip = checkout.head_commit()?;
        let gitlinks = checkout.gitlinks(repo.tree_of(tip)?)?;
        if gitlinks.is_empty() {
            return Ok(());
        }
        let known = repo.files(repo.tree_of(repo.merge_base(base, tip)?.unwrap_or(base))?);
        for (path, id) in gitlinks {
            if known.leaf(&path)?.is_none_or(|leaf| leaf.id != id)
                && let Some((path, id)) =
                    checkout.unpublished(&path, id, is_local, self.context.settings.remote_timeout)?
            {
                let folder = checkout.path_of(path.as_bstr());
                let hint = match folder.join(".git").exists() {
                    true => {
                        let folder = shell_words::quote(&folder.to_string_lossy()).into_owned();
                        format!("Push it with `git -C {folder} push origin {id}:refs/heads/BRANCH`, then run again.")
                    }
                    false => format!("Run `{}`, then run again.", update_command(&self.worktree)),
                };
                let reason =
                    format!("the submodule {path} is at {}, which its remote is not known to have", Id(id).short());
                return Err(self.wait(feature, Code::NotPushed, reason, hint));
            }
        }
        Ok(())
    }

    /// Moves the submodules along with a merge that has just been started on `head_tree`. One that stayed
    /// behind would go into the merge's commit, and take back the other side's update.
    pub(super) fn merge_submodules(&self, head_tree: Oid, theirs: Oid) -> Result<()> {
        let repo = &self.context.repo;
        if repo.files(repo.tree_of(theirs)?).leaf(".gitmodules")?.is_none() {
            return Ok(());
        }
        let merged = self.snapshot(None)?.index;
        self.follow_submodules(&self.worktree, head_tree, merged)?;
        let on_disk = repo.files(self.snapshot(None)?.work);
        for change in repo.diff(head_tree, merged)? {
            if change.after.is_some_and(|it| it.kind == LeafKind::Submodule)
                && on_disk.leaf(&change.path)? != change.after
            {
                return Err(blocked(
                    Code::CheckoutInTheWay,
                    format!("cannot merge into the feature's branch: the submodule {} cannot follow", change.path),
                    format!(
                        "Commit or move your changes in it, run `{}`, then run again.",
                        update_command(&self.worktree)
                    ),
                ));
            }
        }
        Ok(())
    }
}
