//! Merging, by git's own algorithm and with the user's merge drivers.

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::{Change, Checkout, LeafKind, Oid, Repo};
use crate::fail;

pub struct Merged {
    /// Where there are conflicts, the files hold conflict markers.
    pub tree: Oid,
    pub conflicts: Vec<BString>,
}

/// A conflict over a folder's new name leaves no file in conflict, and only a message tells of it.
/// Each is a count, that many paths, a kind that is never translated, and a text.
fn conflicts_in_messages<'a>(mut fields: impl Iterator<Item = &'a [u8]>) -> Vec<BString> {
    let mut conflicts = Vec::new();
    while let Some(count) = fields.next().and_then(|count| count.to_str().ok()?.parse().ok()) {
        let paths: Vec<BString> = fields.by_ref().take(count).map(BString::from).collect();
        if let (Some(kind), Some(_)) = (fields.next(), fields.next())
            && kind.starts_with(b"CONFLICT")
        {
            conflicts.extend(paths);
        }
    }
    conflicts
}

impl Repo {
    /// Merges two commits without touching any worktree.
    pub fn merge_commits(&self, ours: Oid, theirs: Oid) -> Result<Merged> {
        let merge = self.git(&["merge-tree", "--write-tree", "--name-only", "--messages", "-z"]);
        let output = merge.oid(ours).oid(theirs).output()?;
        let mut fields = output.stdout.split_str("\0");
        match fields.next().map(Oid::from_hex) {
            Some(Ok(tree)) => {
                let mut conflicts: Vec<BString> =
                    fields.by_ref().take_while(|path| !path.is_empty()).map(BString::from).collect();
                if conflicts.is_empty() && !output.success() {
                    conflicts = conflicts_in_messages(fields);
                    anyhow::ensure!(!conflicts.is_empty(), "git merge-tree reports a conflict and names no path");
                }
                Ok(Merged { tree: self.wrote(tree), conflicts })
            }
            _ => fail!(
                GitFailed,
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
            let tree = self.apply(ours, &changes)?;
            // Where one side has made a file and the other a folder of one name, more than that has changed.
            let was_asked = |done: &Change| changes.binary_search_by(|asked| asked.path.cmp(&done.path)).is_ok();
            if self.diff(ours, tree)?.iter().all(was_asked) {
                return Ok(Merged { tree, conflicts: Vec::new() });
            }
        }
        let base = self.write_commit(base, &[], "base\n")?;
        self.merge_commits(self.write_commit(ours, &[base], "ours\n")?, self.write_commit(theirs, &[base], "theirs\n")?)
    }
}

impl Checkout<'_> {
    /// Starts a merge and leaves it uncommitted, with any conflicts in the files. git refuses,
    /// changing nothing, when uncommitted work is in the way; its message is then returned.
    pub fn start_merge(&self, commit: Oid) -> Result<Option<String>> {
        if let Some(path) = self.untracked_in_the_way_of(commit)? {
            return Ok(Some(format!("it would overwrite {path}, which git does not track here")));
        }
        let options = ["--no-ff", "--no-commit", "--no-squash", "--no-overwrite-ignore", "--no-autostash"];
        let merge = self.git(&["merge", "--quiet", "--no-verify-signatures"]).args(options);
        let output = merge.oid(commit).output()?;
        Ok((self.operation() != Some("merge")).then(|| output.stderr.to_str_lossy().trim().to_owned()))
    }

    /// git heeds `--no-overwrite-ignore` only in a fast-forward.
    fn untracked_in_the_way_of(&self, commit: Oid) -> Result<Option<BString>> {
        let (repo, theirs) = (self.repo, self.repo.tree_of(commit)?);
        let fork =
            repo.merge_base(self.head_commit()?, commit)?.map_or(Ok(repo.empty_tree()), |it| repo.tree_of(it))?;
        let (ours, mut taken) = (repo.files(repo.tree_of(self.head_commit()?)?), Vec::new());
        for change in repo.diff(fork, theirs)? {
            let Some(leaf) = change.after.filter(|leaf| leaf.kind != LeafKind::Submodule) else { continue };
            let full = self.path_of(change.path.as_bstr());
            let nearest = full.ancestors().find_map(|path| Some((path, path.symlink_metadata().ok()?)));
            let Some((path, found)) = nearest.filter(|(path, found)| *path == full || !found.is_dir()) else {
                continue;
            };
            let is_the_same = || anyhow::Ok(found.is_file() && repo.blob_id(&std::fs::read(path)?)? == leaf.id);
            if ours.leaf(&change.path)?.is_none() && !is_the_same()? {
                taken.push(path.strip_prefix(self.root())?.to_owned());
            }
        }
        Ok(if taken.is_empty() { None } else { self.untracked_under(&taken)?.into_iter().next() })
    }
}
