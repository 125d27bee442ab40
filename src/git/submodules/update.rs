//! Bringing submodules to the commits that are recorded for them. Git leaves them behind in a merge or
//! a checkout, and the old commit would then be taken for a change that someone made.

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::Gitlink;
use crate::git::{Change, Checkout, HookLimits, LeafKind, Oid};

impl Checkout<'_> {
    /// Checks out `commit` in the submodule at `path`, without the network, and returns whether that
    /// could be done. Git carries uncommitted files along or refuses, and the commit that is left is kept.
    pub(in crate::git) fn move_submodule(&self, path: &[u8], commit: Oid) -> Result<bool> {
        let Some(submodule) = self.submodule(path) else { return Ok(true) };
        if !self.obtain(&submodule, commit)? {
            return Ok(false);
        }
        let (target, earlier) = (commit.to_string(), submodule.gitlinks()?);
        let git_dir = submodule.git_dir()?;
        // A clone that is not checked out yet has no index.
        if submodule.head() == Some(commit) && git_dir.join("index").exists() {
            return Ok(true);
        }
        self.repo.keep_commits(&git_dir, &["HEAD", "--not", "--branches", "--tags", "--remotes", &target])?;
        let checkout = submodule.git(&["checkout", "--quiet", "--detach", "--no-recurse-submodules"]);
        checkout.args(["--no-overwrite-ignore", &target]).run_with_hook("post-checkout", self.repo.hook_timeout()?)?;
        if submodule.head() != Some(commit) {
            return Ok(false);
        }
        let mut has_moved = true;
        for (inner, id) in submodule.gitlinks()?.into_iter().filter(|link| !earlier.contains(link)) {
            has_moved &= self.move_submodule(&inner, id)?;
        }
        Ok(has_moved)
    }

    /// Checks out the submodules that the index has, and returns git's message if that fails.
    pub fn init_submodules(&self, limits: HookLimits) -> Result<Option<String>> {
        self.update_submodules(self.gitlinks(self.repo.tree_of(self.head_commit()?)?)?, limits)
    }

    /// After the index has had these changes: checks out the submodules that are new, and moves those
    /// that are still at their old commit. Returns git's message if that fails.
    pub fn follow_submodules(&self, changes: &[Change], limits: HookLimits) -> Result<Option<String>> {
        let mut due = Vec::new();
        for Change { path, before, after } in changes {
            let Some(after) = after.filter(|leaf| leaf.kind == LeafKind::Submodule) else { continue };
            let is_due = match before.filter(|leaf| leaf.kind == LeafKind::Submodule) {
                None => self.submodule(path).is_none(),
                Some(before) => self.submodule(path).is_some_and(|it| it.head() == Some(before.id)),
            };
            if is_due {
                self.move_submodule(path, after.id)?;
                due.push((path.clone(), after.id));
            }
        }
        self.update_submodules(due, limits)
    }

    fn update_submodules(&self, gitlinks: Vec<Gitlink>, limits: HookLimits) -> Result<Option<String>> {
        let mut moved = Vec::<BString>::new();
        while !gitlinks.is_empty() {
            let update = self.git(&["--literal-pathspecs", "submodule", "update", "--init", "--recursive", "--"]);
            let update = update.args(gitlinks.iter().map(|(path, _)| path.to_os_str_lossy()));
            let (end, output) = update.run_within(limits.timeout, limits.mark)?;
            if end.success() {
                break;
            }
            // The remote lacks a commit that was made in another worktree. Each round reaches one level deeper.
            let (known, mut pending) = (moved.len(), gitlinks.clone());
            while let Some((path, id)) = pending.pop() {
                let Some(submodule) = self.submodule(&path) else { continue };
                if !moved.contains(&path) && self.move_submodule(&path, id)? {
                    moved.push(path);
                }
                pending.extend(submodule.gitlinks()?);
            }
            if moved.len() == known {
                return Ok(Some(output.trim().to_owned()));
            }
        }
        Ok(None)
    }
}
