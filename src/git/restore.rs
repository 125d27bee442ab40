//! Making a worktree match a snapshot again. Only paths that differ are touched, and only those
//! that the current snapshot holds are overwritten, so ignored files are never in reach.

use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};
use bstr::{BStr, BString, ByteSlice};

use super::permissions::{create_file, set_permission_bits};
use super::scratch::ScratchIndex;
use super::{Change, Checkout, LeafKind, Oid, Snapshot};

impl Checkout<'_> {
    /// Takes HEAD, index and files from `current`, which the caller has saved, to `target`. Returns
    /// the paths that could not be restored because an ignored or very large file is in their place.
    pub fn restore(&self, current: &Snapshot, target: &Snapshot) -> Result<Vec<BString>> {
        self.quit_operation()?;
        let mut changes = self.repo.diff(current.work, target.work)?;
        // The same content for git, but other line endings or permissions on disk.
        let wanted = self.repo.files(target.work);
        let reformatted = self.repo.diff(current.unfiltered, target.unfiltered)?.into_iter().map(|it| it.path);
        let reprotected =
            current.extras.permissions.iter().filter(|it| target.extras.permissions.binary_search(it).is_err());
        for path in reformatted.chain(reprotected.map(|(path, _)| path.as_bstr().to_owned())) {
            if let (Some(leaf), Err(at)) = (wanted.leaf(&path)?, changes.binary_search_by(|it| it.path.cmp(&path))) {
                changes.insert(at, Change { path, before: Some(leaf), after: Some(leaf) });
            }
        }
        let in_the_way = self.write_changes_from(&changes, target.unfiltered)?;
        for (path, bits) in &target.extras.permissions {
            if !in_the_way.iter().any(|blocked| blocked == path.as_bstr()) {
                set_permission_bits(&self.path_of(path.as_bstr()), *bits)?;
            }
        }
        self.restore_index(current, target)?;
        self.forget_sizes(&changes, current, target)?;
        self.set_head(target.branch.as_deref(), target.head)?;
        Ok(in_the_way)
    }

    /// git calls a file modified whose size is not the one in the index, whatever its filters make of it.
    fn forget_sizes(&self, written: &[Change], current: &Snapshot, target: &Snapshot) -> Result<()> {
        let [staged, before, after] =
            [target.index, current.unfiltered, target.unfiltered].map(|it| self.repo.files(it));
        let mut entries = Vec::new();
        for Change { path, after: leaf, .. } in written {
            if before.leaf(path)?.or(after.leaf(path)?).is_some() && leaf.is_some() && staged.leaf(path)? == *leaf {
                entries.push((path.as_bstr(), *leaf));
            }
        }
        self.stage(entries)
    }

    pub fn restore_index(&self, current: &Snapshot, target: &Snapshot) -> Result<()> {
        let changes = self.repo.diff(current.index, target.index)?;
        let wanted = self.repo.files(target.index);
        let mut entries: Vec<_> = changes.iter().map(|change| (change.path.as_bstr(), change.after)).collect();
        for path in current.extras.conflicted.iter().chain(current.extras.intent_to_add.iter().map(|(path, _)| path)) {
            entries.extend([(path.as_bstr(), None), (path.as_bstr(), wanted.leaf(path.as_bstr())?)]);
        }
        self.stage(entries)?;
        self.mark_again(&target.extras.intent_to_add)
    }

    /// Carries out `changes` on the files alone, through git's filters. Returns the paths that were
    /// left because something that `changes` does not know of is in their place.
    pub fn write_changes(&self, changes: &[Change]) -> Result<Vec<BString>> {
        self.write_changes_from(changes, self.repo.empty_tree())
    }

    /// A file that is in `unfiltered` gets those bytes. No filter runs for it, as that may fail.
    fn write_changes_from(&self, changes: &[Change], unfiltered: Oid) -> Result<Vec<BString>> {
        let is_submodule = |change: &&Change| {
            [change.before, change.after].iter().flatten().any(|leaf| leaf.kind == LeafKind::Submodule)
        };
        let (submodules, changes): (Vec<&Change>, Vec<&Change>) = changes.iter().partition(is_submodule);
        for change in changes.iter().filter(|change| change.after.is_none()) {
            self.remove_file(change.path.as_bstr())?;
        }
        let (mut in_the_way, writes): (Vec<&Change>, Vec<&Change>) =
            changes.into_iter().filter(|change| change.after.is_some()).partition(|change| self.is_obstructed(change));
        let (unfiltered, mut entries) = (self.repo.files(unfiltered), Vec::new());
        for change in writes {
            match change.after.filter(|leaf| leaf.kind.is_file()).zip(unfiltered.leaf(&change.path)?) {
                Some((leaf, exact)) => self.write_anew(change.path.as_bstr(), leaf.kind, &self.repo.blob(exact.id)?)?,
                None => entries.push((change.path.as_bstr(), change.after)),
            }
        }
        if !entries.is_empty() {
            let index = ScratchIndex::new(*self, entries)?;
            index.git(&["checkout-index", "--all", "--force"]).run()?;
        }
        for change in submodules {
            let Some(leaf) = change.after.filter(|leaf| leaf.kind == LeafKind::Submodule) else { continue };
            // Without a folder, git takes a submodule that is not checked out for deleted.
            let _ = std::fs::create_dir_all(self.path_of(change.path.as_bstr()));
            if !self.move_submodule(&change.path, leaf.id)? {
                in_the_way.push(change);
            }
        }
        Ok(in_the_way.into_iter().map(|change| change.path.clone()).collect())
    }

    /// Writes a file as git does: in place of whatever file or link is there, with the usual permissions.
    fn write_anew(&self, path: &BStr, kind: LeafKind, bytes: &[u8]) -> Result<()> {
        let full = self.path_of(path);
        // If it stays, creating the file fails.
        let _ = std::fs::remove_file(&full);
        let folder = std::fs::create_dir_all(full.parent().unwrap_or(self.root()));
        let written = folder.and_then(|()| create_file(&full, kind)?.write_all(bytes));
        written.with_context(|| format!("cannot write {}", full.display()))
    }

    /// Whether writing this path would destroy something that no snapshot holds.
    fn is_obstructed(&self, change: &Change) -> bool {
        let full = self.path_of(change.path.as_bstr());
        let mut parents = full.ancestors().skip(1).take_while(|parent| *parent != self.root());
        parents.any(|parent| parent.symlink_metadata().is_ok_and(|it| !it.is_dir()))
            || full.symlink_metadata().is_ok_and(|it| match it.is_dir() {
                true => std::fs::remove_dir(&full).is_err(),
                false => change.before.is_none(),
            })
    }

    /// Removes a file and the folders that this leaves empty.
    fn remove_file(&self, path: &BStr) -> Result<()> {
        let full = self.path_of(path);
        match std::fs::remove_file(&full) {
            Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Err(error).with_context(|| format!("cannot remove {}", full.display()));
            }
            _ => {}
        }
        let here = std::env::current_dir().unwrap_or_default();
        for parent in full.ancestors().skip(1).take_while(|parent| *parent != self.root() && *parent != here) {
            if std::fs::remove_dir(parent).is_err() {
                break;
            }
        }
        Ok(())
    }
}
