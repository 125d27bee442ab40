//! Listing, adding and removing worktrees.

use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;

use super::{Oid, RefEdit, Repo};
use crate::fail;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Worktree {
    pub path: PathBuf,
    /// Its own part of the git directory, which holds its HEAD and index.
    pub git_dir: PathBuf,
    /// None when HEAD is detached.
    pub branch: Option<String>,
    pub is_main: bool,
}

/// Starts the reason for the lock on a worktree that is being filled from a backup. That one's ref follows.
const BEING_RESTORED: &str = "git speckit is restoring ";

impl Worktree {
    /// False when the folder is gone or has lost its link to the repository.
    pub fn is_valid(&self) -> bool {
        self.path.join(".git").exists()
    }

    /// Where its folder is now, if that or one above it was renamed in place without git.
    pub fn moved_to(&self) -> Option<PathBuf> {
        let missing = self.path.ancestors().take_while(|path| path.symlink_metadata().is_err()).last()?;
        let (below, own) = (self.path.strip_prefix(missing).ok()?, dunce::canonicalize(&self.git_dir).ok()?);
        let is_linked = |folder: &PathBuf| {
            let target = gix::discover::path::from_gitdir_file(&folder.join(".git"));
            target.is_ok_and(|target| dunce::canonicalize(target).is_ok_and(|target| target == own))
        };
        let beside = std::fs::read_dir(missing.parent()?).ok()?.flatten();
        beside.map(|entry| entry.path().components().chain(below.components()).collect()).find(is_linked)
    }

    /// Git's entry is all that makes a moved folder a worktree, so that has to stay.
    pub fn require_not_moved(&self) -> Result<()> {
        let Some(folder) = self.moved_to() else { return Ok(()) };
        fail!(
            InvalidWorktree,
            format!("{} was moved to {}", self.path.display(), folder.display()),
            format!("Run `git worktree repair {}`.", shell_words::quote(&folder.to_string_lossy()))
        )
    }

    pub fn is_locked(&self) -> bool {
        self.git_dir.join("locked").exists()
    }

    /// The ref of the backup that it is still being filled from.
    pub fn being_restored_from(&self) -> Option<String> {
        let reason = std::fs::read_to_string(self.git_dir.join("locked")).ok()?;
        Some(reason.trim_end().strip_prefix(BEING_RESTORED)?.to_owned())
    }

    /// Whether `git worktree add` has yet to check its files out. Git writes the index after them.
    pub fn is_being_added(&self) -> bool {
        self.is_locked() && !self.git_dir.join("index").exists()
    }

    /// A name that is unique in this clone and stays the same when the folder is moved.
    pub fn id(&self) -> String {
        match self.git_dir.file_name() {
            Some(name) if !self.is_main => format!("linked-{}", name.to_string_lossy()),
            _ => "main".to_owned(),
        }
    }
}

impl Repo {
    /// A git command for the user to paste, which acts on `branch`.
    pub fn git_on(&self, branch: &str, args: &[&str]) -> String {
        let args = shell_words::join(args);
        match self.worktrees().unwrap_or_default().iter().find(|it| it.branch.as_deref() == Some(branch)) {
            Some(worktree) => format!("git -C {} {args}", shell_words::quote(&worktree.path.to_string_lossy())),
            None => format!("git switch {} && git {args}", shell_words::quote(branch)),
        }
    }

    /// Every worktree that git knows, the main one first. A bare repository has no main one.
    pub fn worktrees(&self) -> Result<Vec<Worktree>> {
        let mut places = Vec::from_iter(self.main_root()?.map(|path| (path, self.common_dir.clone())));
        for proxy in self.inner.worktrees()? {
            // Without its `gitdir` file a worktree is still being added, or is half removed.
            let (Ok(path), Some(name)) = (proxy.base(), proxy.git_dir().file_name()) else { continue };
            // `worktree.useRelativePaths` leaves `..` in the path of a folder that is gone.
            let path = dunce::canonicalize(&path).ok().or_else(|| gix::path::realpath(&path).ok()).unwrap_or(path);
            places.push((path, self.common_dir.join("worktrees").join(name)));
        }
        (places.into_iter())
            .map(|(path, git_dir)| {
                Ok(Worktree { branch: self.head_of(&git_dir)?.0, is_main: git_dir == self.common_dir, path, git_dir })
            })
            .collect()
    }

    /// The main worktree, found without listing the others. A bare repository has none.
    pub fn main_root(&self) -> Result<Option<PathBuf>> {
        if self.inner.git_dir() == self.inner.common_dir() {
            return Ok(self.root.clone());
        }
        if self.config_flag("core.bare") == Some(true) {
            return Ok(None);
        }
        // With that extension, as after `git sparse-checkout`, only the main worktree's settings say `bare`.
        if self.common_dir.ends_with(".git") && self.config_flag("extensions.worktreeConfig") != Some(true) {
            return Ok(self.common_dir.parent().map(Path::to_owned));
        }
        Ok(super::workdir(&self.inner.main_repo()?).and_then(|path| dunce::canonicalize(path).ok()))
    }

    /// After `git init --separate-git-dir` nothing tells a linked worktree where the main one is. Moving
    /// its branch would leave its files behind, and its next commit would take the change back.
    pub(super) fn require_checkouts_known(&self, edits: &[RefEdit]) -> Result<()> {
        let moved: Vec<&str> =
            edits.iter().filter(|it| it.old != it.new).filter_map(|it| it.name.strip_prefix("refs/heads/")).collect();
        if moved.is_empty() || self.main_root()?.is_some() || !self.common_dir.join("index").exists() {
            return Ok(());
        }
        if let Some(branch) = self.head_of(&self.common_dir)?.0.filter(|branch| moved.contains(&branch.as_str()))
            && self.inner.main_repo()?.config_snapshot().boolean("core.bare") != Some(true)
        {
            fail!(
                CheckoutInTheWay,
                format!("{branch} is checked out in the main checkout, and git does not record where that is"),
                "Run the command from the main checkout."
            );
        }
        Ok(())
    }

    /// The branch that HEAD names in this git directory, or else the commit it is detached at.
    pub(super) fn head_of(&self, git_dir: &Path) -> Result<(Option<String>, Option<Oid>)> {
        let head = if self.reftable {
            let ask = |args: &[&str]| self.git(args).env("GIT_DIR", git_dir).output().map(|output| output.stdout);
            let named = ask(&["symbolic-ref", "--quiet", "HEAD"])?;
            if named.is_empty() { ask(&["rev-parse", "HEAD"])? } else { named }
        } else if let Some(target) = std::fs::read_link(git_dir.join("HEAD")).ok().filter(|it| it.starts_with("refs")) {
            // As with `core.preferSymlinkRefs`.
            target.into_os_string().into_encoded_bytes()
        } else {
            std::fs::read(git_dir.join("HEAD")).unwrap_or_default()
        };
        let head = head.to_str_lossy();
        let head = head.trim().trim_start_matches("ref: ");
        Ok((head.strip_prefix("refs/heads/").map(str::to_owned), head.parse().ok()))
    }

    /// Checks out an existing branch in a new folder.
    pub fn add_worktree(&self, path: &Path, branch: &str) -> Result<Worktree> {
        self.add_worktree_with(path, &[], branch)
    }

    pub fn add_detached_worktree(&self, path: &Path, commit: Oid) -> Result<Worktree> {
        self.add_worktree_with(path, &["--detach"], &commit.to_string())
    }

    /// One on `branch`, or else detached at `head`, that is locked from the start as unfinished.
    pub fn add_worktree_to_restore(
        &self,
        path: &Path,
        branch: Option<&str>,
        head: Oid,
        backup: &str,
    ) -> Result<Worktree> {
        let reason = format!("--reason={BEING_RESTORED}{backup}");
        match branch {
            Some(branch) => self.add_worktree_with(path, &["--lock", &reason], branch),
            None => self.add_worktree_with(path, &["--lock", &reason, "--detach"], &head.to_string()),
        }
    }

    fn add_worktree_with(&self, path: &Path, options: &[&str], revision: &str) -> Result<Worktree> {
        let add = self.git(&["-c", "checkout.workers=0", "worktree", "add", "--quiet"]);
        // git removes a worktree whose files it could not write.
        let (link, add) = (path.join(".git"), add.args(options).arg("--").arg(path).arg(revision));
        let is_new = !link.exists();
        add.check_out(self.hook_timeout()?, |_| Ok(is_new && link.exists()))?;
        let path = dunce::canonicalize(path)?;
        let added = self.worktrees()?.into_iter().find(|worktree| worktree.path == path);
        added.ok_or_else(|| anyhow::anyhow!("git does not list the new worktree {}", path.display()))
    }

    /// Deletes the folder with all that is in it, ignored files too, or forgets one that is gone.
    /// The caller has saved the files that matter. A locked worktree is refused.
    pub fn delete_worktree(&self, worktree: &Worktree) -> Result<()> {
        worktree.require_not_moved()?;
        self.keep_submodule_commits(worktree)?;
        self.git(&["worktree", "remove", "--force", "--"]).arg(&worktree.path).run().map(drop)
    }
}
