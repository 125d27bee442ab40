//! Merging, by git's own algorithm and with the user's merge drivers.

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::{Checkout, Oid, Repo};
use crate::fail;

pub struct Merged {
    /// Where there are conflicts, the files hold conflict markers.
    pub tree: Oid,
    pub conflicts: Vec<BString>,
}

impl Repo {
    /// Merges two commits without touching any worktree.
    pub fn merge_commits(&self, ours: Oid, theirs: Oid) -> Result<Merged> {
        let merge = self.git(&["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z"]);
        let output = merge.oid(ours).oid(theirs).output()?;
        let mut fields = output.stdout.split_str("\0").filter(|field| !field.is_empty());
        match fields.next().map(Oid::from_hex) {
            Some(Ok(tree)) => Ok(Merged { tree: self.wrote(tree), conflicts: fields.map(BString::from).collect() }),
            _ => fail!(
                "git_failed",
                format!("git merge-tree failed: {}", output.stderr.to_str_lossy().trim()),
                "Merging needs git 2.38 or later, and in a shallow clone `git fetch --unshallow`."
            ),
        }
    }

    /// Applies the change from `base` to `theirs` on `ours`.
    pub fn merge_trees(&self, base: Oid, ours: Oid, theirs: Oid) -> Result<Merged> {
        let changes = self.diff(base, theirs)?;
        let existing = self.files(ours);
        let mut overlaps = false;
        for change in &changes {
            let leaf = existing.leaf(&change.path)?;
            overlaps |= leaf != change.before && leaf != change.after;
        }
        if !overlaps {
            return Ok(Merged { tree: self.apply(ours, &changes)?, conflicts: Vec::new() });
        }
        let base = self.write_commit(base, &[], "base\n")?;
        self.merge_commits(self.write_commit(ours, &[base], "ours\n")?, self.write_commit(theirs, &[base], "theirs\n")?)
    }
}

impl Checkout<'_> {
    /// Starts a merge and leaves it uncommitted, with any conflicts in the files. git refuses,
    /// changing nothing, when uncommitted work is in the way; its message is then returned.
    pub fn start_merge(&self, commit: Oid) -> Result<Option<String>> {
        let options = ["--no-ff", "--no-commit", "--no-squash", "--no-overwrite-ignore", "--no-autostash"];
        let merge = self.git(&["merge", "--quiet", "--no-verify-signatures"]).args(options);
        let output = merge.oid(commit).output()?;
        Ok((self.operation() != Some("merge")).then(|| output.stderr.to_str_lossy().trim().to_owned()))
    }
}
