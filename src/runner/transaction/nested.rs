//! Repositories that an agent makes inside the worktree, as `cargo new` and its like do. Git looks
//! into none of them, so their files would be neither committed nor rolled back.

use anyhow::Result;
use bstr::{BStr, ByteSlice};

use super::Open;
use crate::git::{LeafKind, Snapshot, parse_config_section};
use crate::runner::Session;
use crate::store::new_id;

impl Session<'_> {
    /// The worktree as the agent left it, with each repository that it made turned into a plain
    /// folder. A clone is someone else's code, and stays as it is.
    pub(super) fn snapshot_of_work(&self, open: &Open) -> Result<Snapshot> {
        let (checkout, before) = (self.checkout(), open.before());
        let now = self.snapshot(Some(before))?;
        if open.is_answered() {
            return Ok(now);
        }
        let added = self.context.repo.diff(before.work, now.work)?;
        let staged = added
            .iter()
            .filter(|it| it.before.is_none() && it.after.is_some_and(|leaf| leaf.kind == LeafKind::Submodule))
            .map(|change| change.path.as_bstr());
        let untracked = now.extras.skipped.iter().map(|path| path.as_bstr().trim_end_with(|c| c == '/').as_bstr());
        let is_new = |folder: &&BStr| {
            !before.extras.skipped.iter().any(|path| path.as_bstr().strip_suffix(b"/") == Some(folder))
        };
        let mut has_changed = false;
        for folder in staged.chain(untracked).filter(is_new) {
            let git_dir = checkout.path_of(folder).join(".git");
            let Ok(config) = std::fs::read_to_string(git_dir.join("config")) else { continue };
            if !parse_config_section(&config, "remote").is_ok_and(|remotes| remotes.is_empty()) {
                continue;
            }
            let home = self.store().nested_folder();
            let aside = home.join(new_id());
            if std::fs::create_dir_all(&home).and_then(|()| std::fs::rename(&git_dir, &aside)).is_ok() {
                checkout.stage([(folder, None)])?;
                self.runner.warn(format!(
                    "the step made {folder} a repository of its own; its files count as the step's, and its .git is now {}",
                    aside.display()
                ));
                has_changed = true;
            }
        }
        if has_changed { self.snapshot_of_work(open) } else { Ok(now) }
    }
}
