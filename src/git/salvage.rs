//! What a snapshot does not hold, and deleting a worktree would destroy all the same: ignored files,
//! edits that the index is told to overlook, and submodules' own repositories.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};
use gix::index::entry::Mode;

use super::command::Git;
use super::permissions::{permission_bits, set_permission_bits};
use super::{Checkout, Leaf, LeafKind, Oid, RawPath};

/// The git directories at or below `folder`, with those of their own submodules.
fn git_dirs_under(folder: &Path, found: &mut Vec<PathBuf>) {
    if folder.join("HEAD").is_file() && folder.join("objects").is_dir() {
        found.push(folder.to_owned());
        return git_dirs_under(&folder.join("modules"), found);
    }
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        git_dirs_under(&entry.path(), found);
    }
}

/// Whether a submodule's repository has commits that it did not get from its remote.
fn has_own_commits(git_dir: &Path) -> Result<bool> {
    // Its own work tree may be gone, and git would then refuse to start.
    let git = |args: &[&str]| Git::new(git_dir, args).env("GIT_DIR", git_dir).env("GIT_WORK_TREE", git_dir);
    let own = ["rev-list", "--max-count=1", "HEAD", "--branches", "--glob=refs/stas[h]", "--not", "--remotes"];
    if git(&own).run()?.is_empty() {
        return Ok(false);
    }
    // What a project pins need not be on a branch. The first checkout after cloning came from the
    // remote all the same, and so did the tags while HEAD has seen nothing but checkouts.
    let log = git(&["reflog", "show", "--no-show-signature", "--format=%H %gs", "HEAD", "--"]).output()?.stdout;
    let log = log.to_str_lossy();
    let moves: Vec<(&str, &str)> = log.lines().rev().filter_map(|line| line.split_once(' ')).collect();
    let [(_, first), later @ ..] = &moves[..] else { return Ok(true) };
    let is_checkout = |(_, action): &&(&str, &str)| action.starts_with("checkout:");
    let pinned = later.first().filter(is_checkout).map(|(commit, _)| *commit);
    let tags = later.iter().all(|it| is_checkout(&it)).then_some("--tags");
    Ok(!first.starts_with("clone:") || !git(&own).args(pinned).args(tags).run()?.is_empty())
}

impl Checkout<'_> {
    /// Stores these files byte for byte, past git's filters. Returns their tree and permissions.
    pub fn store_exactly(&self, paths: &[BString]) -> Result<(Oid, Vec<(RawPath, u32)>)> {
        let (mut leaves, mut permissions) = (Vec::new(), Vec::new());
        for path in paths {
            let full = self.path_of(path.as_bstr());
            let metadata = full.symlink_metadata()?;
            let (kind, bytes) = if metadata.is_symlink() {
                (LeafKind::Symlink, std::fs::read_link(&full)?.into_os_string().into_encoded_bytes())
            } else {
                permissions.push((RawPath::new(path), permission_bits(&metadata)));
                (LeafKind::File, std::fs::read(&full).with_context(|| format!("cannot read {}", full.display()))?)
            };
            leaves.push((path.as_bstr(), Some(Leaf { kind, id: self.repo.write_blob(&bytes)? })));
        }
        Ok((self.repo.edit_tree(self.repo.empty_tree(), leaves)?, permissions))
    }

    /// The reverse of [`Self::store_exactly`], in a worktree that was just added.
    pub fn write_exactly(&self, tree: Oid, permissions: &[(RawPath, u32)]) -> Result<()> {
        let (links, files): (Vec<_>, Vec<_>) = (self.repo.diff(self.repo.empty_tree(), tree)?.into_iter())
            .partition(|file| file.after.is_some_and(|leaf| leaf.kind == LeafKind::Symlink));
        for (path, leaf) in files.iter().filter_map(|file| Some((&file.path, file.after?))) {
            self.write_file(path.as_bstr(), &self.repo.blob(leaf.id)?)?;
        }
        for (path, bits) in permissions {
            set_permission_bits(&self.path_of(path.as_bstr()), *bits)?;
        }
        self.write_changes(&links).map(drop)
    }

    /// The tree in the index of a worktree whose folder is gone, if it makes one.
    pub fn orphaned_index(&self) -> Option<Oid> {
        let index = Some(self.worktree.git_dir.join("index")).filter(|index| index.is_file())?;
        self.repo.git(&["write-tree"]).env("GIT_INDEX_FILE", index).run_for_oid().ok().map(|id| self.repo.wrote(id))
    }

    /// Names a submodule that holds something which exists nowhere else. Each worktree has its own
    /// copy of a submodule's repository, which goes when the worktree does.
    pub fn submodule_at_risk(&self) -> Result<Option<String>> {
        let (modules, mut git_dirs) = (self.worktree.git_dir.join("modules"), Vec::new());
        git_dirs_under(&modules, &mut git_dirs);
        for git_dir in git_dirs {
            if has_own_commits(&git_dir)? {
                let name = git_dir.strip_prefix(&modules).unwrap_or(&git_dir).display();
                return Ok(Some(format!("the submodule {name} has commits that are not pushed")));
            }
        }
        if !self.worktree.is_valid() {
            return Ok(None);
        }
        let index = self.index()?;
        for path in index.entries().iter().filter(|entry| entry.mode == Mode::COMMIT).map(|entry| entry.path(&index)) {
            let (folder, status) = (self.path_of(path), ["--no-optional-locks", "status", "--porcelain", "--ignored"]);
            let link = folder.join(".git");
            if link.is_dir() {
                return Ok(Some(format!("{path} is a repository of its own")));
            }
            let is_used = match link.exists() {
                true => !Git::new(&folder, &status).arg("--untracked-files=normal").run()?.is_empty(),
                false => std::fs::read_dir(&folder).is_ok_and(|mut entries| entries.next().is_some()),
            };
            if is_used {
                return Ok(Some(format!("the submodule {path} has files that are not committed")));
            }
        }
        Ok(None)
    }
}
