//! One worktree's HEAD, index and files.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bstr::{BStr, BString, ByteSlice};

use super::command::Git;
use super::{Leaf, Oid, RefEdit, Repo, Worktree, branch_ref};
use crate::fail;

#[derive(Clone, Copy)]
pub struct Checkout<'a> {
    pub repo: &'a Repo,
    pub worktree: &'a Worktree,
}

/// What git leaves in the git directory during an operation, and the command that owns it.
const OPERATIONS: [(&str, &str); 6] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply/applying", "am"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
];

impl Repo {
    pub fn checkout<'a>(&'a self, worktree: &'a Worktree) -> Checkout<'a> {
        Checkout { repo: self, worktree }
    }
}

impl Checkout<'_> {
    pub fn root(&self) -> &Path {
        &self.worktree.path
    }

    pub(super) fn git(&self, args: &[&str]) -> Git {
        Git::new(self.root(), args)
    }

    pub fn path_of(&self, path: &BStr) -> PathBuf {
        self.root().join(path.to_path_lossy())
    }

    /// The branch that is checked out now, if any, and its commit.
    pub fn head(&self) -> Result<(Option<String>, Option<Oid>)> {
        match self.repo.head_of(&self.worktree.git_dir)? {
            (Some(branch), _) => Ok((Some(branch.clone()), self.repo.find_branch(&branch)?)),
            detached => Ok(detached),
        }
    }

    pub fn head_commit(&self) -> Result<Oid> {
        match self.head()?.1 {
            Some(commit) => Ok(commit),
            None => fail!(NoCommits, "this branch has no commits yet", "Make a first commit, then try again."),
        }
    }

    /// Points HEAD at `branch` and that at `commit`, leaving index and files as they are.
    pub fn set_head(&self, branch: Option<&str>, commit: Oid) -> Result<()> {
        let (current, at) = self.head()?;
        let Some(branch) = branch else {
            if current.is_some() || at != Some(commit) {
                self.git(&["update-ref", "--no-deref", "-m", "speckit: restore", "HEAD"]).oid(commit).run()?;
            }
            return Ok(());
        };
        let edit = RefEdit { name: branch_ref(branch), old: self.repo.find_branch(branch)?, new: Some(commit) };
        if edit.old != edit.new {
            self.repo.update_refs(std::slice::from_ref(&edit))?;
        }
        if current.as_deref() != Some(branch) {
            self.git(&["symbolic-ref", "-m", "speckit: restore", "HEAD", &edit.name]).run()?;
        }
        Ok(())
    }

    /// Checks out `branch`, made or reset at `commit`. Git refuses, changing nothing, if that would
    /// overwrite uncommitted or ignored files, unless the caller has saved them and says to `discard`.
    pub fn switch(&self, branch: &str, commit: Oid, discard: bool) -> Result<()> {
        let care = if discard { "--discard-changes" } else { "--no-overwrite-ignore" };
        let switch = self.git(&["switch", "--quiet", "--no-recurse-submodules", care]);
        let switch = switch.arg(format!("--force-create={branch}")).oid(commit);
        switch.check_out(self.repo.hook_timeout()?, |message| self.has_arrived(Some(branch), commit, message))
    }

    /// Whether a checkout that failed with `message` has done its work. HEAD also moves when a file
    /// could not be written, and a hook can word its errors as git does.
    fn has_arrived(&self, branch: Option<&str>, commit: Oid, message: &str) -> Result<bool> {
        let has_error = message.lines().any(|line| line.starts_with("error:") || line.starts_with("fatal:"));
        let compare = self.git(&["diff", "--quiet", "--no-ext-diff", "--ignore-submodules", "HEAD", "--"]);
        Ok(self.head()? == (branch.map(str::to_owned), Some(commit)) && (!has_error || compare.output()?.success()))
    }

    /// The merge, rebase or the like that is under way.
    pub fn operation(&self) -> Option<&'static str> {
        OPERATIONS.iter().find(|(sign, _)| self.shows(sign)).map(|(_, command)| *command)
    }

    fn shows(&self, sign: &str) -> bool {
        let has = |name: &str| self.worktree.git_dir.join(name).exists();
        // With reftable these are refs and not files. The message that git has prepared still is one.
        if self.repo.reftable && matches!(sign, "CHERRY_PICK_HEAD" | "REVERT_HEAD") {
            let verify = || self.git(&["rev-parse", "--verify", "--quiet", sign]).output();
            return has("MERGE_MSG") && verify().is_ok_and(|output| output.success());
        }
        has(sign)
    }

    pub fn is_rebasing(&self, branch: &str) -> bool {
        let head_name = |folder: &str| std::fs::read(self.worktree.git_dir.join(folder).join("head-name"));
        ["rebase-merge", "rebase-apply"]
            .into_iter()
            .any(|folder| head_name(folder).is_ok_and(|name| name.trim() == branch_ref(branch).as_bytes()))
    }

    /// Lets the index know which files match it, which git's merges go by.
    pub fn refresh_index(&self) -> Result<()> {
        self.git(&["update-index", "-q", "--refresh"]).output().map(drop)
    }

    pub fn require_valid(&self) -> Result<()> {
        if !self.worktree.is_valid() {
            fail!(
                InvalidWorktree,
                format!("{} is not a valid worktree: its folder or its .git file is missing", self.root().display()),
                "Run `git worktree repair`, or move the folder away and run `git worktree prune`."
            );
        }
        Ok(())
    }

    pub fn require_no_operation(&self) -> Result<()> {
        self.require_valid()?;
        if let Some(command) = self.operation() {
            fail!(
                OperationInProgress,
                format!("a {command} is in progress in {}", self.root().display()),
                format!("Finish it with `git {command} --continue`, or give it up with `git {command} --abort`.")
            );
        }
        Ok(())
    }

    /// Forgets an operation under way, leaving HEAD, index and files as they are.
    pub fn quit_operation(&self) -> Result<()> {
        for (sign, command) in OPERATIONS {
            if self.shows(sign) {
                self.git(&[command, "--quit"]).run()?;
            }
        }
        Ok(())
    }

    /// Removes locks that killed processes left. The caller has ended everything that it started
    /// here; a lock of the user's own git gets a moment to go away by itself.
    pub fn clear_stale_locks(&self) {
        // `git commit` holds the index for as long as its editor is open.
        let message = self.worktree.git_dir.join("COMMIT_EDITMSG");
        if self.worktree.git_dir.join("index.lock").exists() && crate::process::is_named_by_a_process(&message) {
            return;
        }
        for lock in self.locks() {
            let deadline = std::time::Instant::now() + std::time::Duration::from_secs(1);
            while lock.exists() && std::time::Instant::now() < deadline {
                std::thread::sleep(std::time::Duration::from_millis(20));
            }
            let _ = std::fs::remove_file(lock);
        }
    }

    pub(super) fn index_entries<'p>(&self, entries: impl IntoIterator<Item = (&'p BStr, Option<Leaf>)>) -> Vec<u8> {
        let mut entries: Vec<_> = entries.into_iter().collect();
        entries.sort_by_key(|(_, leaf)| leaf.is_some());
        let mut input = Vec::new();
        for (path, leaf) in entries {
            let (mode, id) = leaf.map_or(("0", self.repo.null_id()), |leaf| (leaf.kind.octal(), leaf.id));
            input.extend([format!("{mode} {id}\t").as_bytes(), path, b"\0"].concat());
        }
        input
    }

    /// Sets or removes these index entries, and no others.
    pub fn stage<'p>(&self, entries: impl IntoIterator<Item = (&'p BStr, Option<Leaf>)>) -> Result<()> {
        let entries: Vec<_> = entries.into_iter().collect();
        if entries.is_empty() {
            return Ok(());
        }
        let (overlooked, input) = (self.overlooked(), self.index_entries(entries.iter().copied()));
        self.git(&["update-index", "--add", "--replace", "-z", "--index-info"]).stdin(input).run()?;
        let kept: HashSet<&BStr> = entries.iter().filter_map(|(path, leaf)| leaf.and(Some(*path))).collect();
        self.overlook_again(&overlooked, |path| kept.contains(path))
    }

    /// Replaces a file in one move, keeping its permissions. It never writes through a symlink to
    /// somewhere outside the worktree.
    pub fn write_file(&self, path: &BStr, bytes: &[u8]) -> Result<()> {
        let target = crate::files::require_inside(self.root(), path.to_path_lossy())?;
        let write = || -> std::io::Result<()> {
            let folder = target.parent().unwrap_or(self.root());
            std::fs::create_dir_all(folder)?;
            let Ok(old) = target.metadata() else { return std::fs::File::create_new(&target)?.write_all(bytes) };
            let mut file = tempfile::Builder::new().prefix(".speckit-").tempfile_in(folder)?;
            file.write_all(bytes)?;
            file.as_file().set_permissions(old.permissions())?;
            file.persist(&target).map(drop).map_err(|error| error.error)
        };
        write().with_context(|| format!("cannot write {}", target.display()))
    }

    /// The untracked files, ignored or not, under these paths.
    pub fn untracked_under(&self, paths: &[impl AsRef<std::ffi::OsStr>]) -> Result<Vec<BString>> {
        self.listed(self.git(&["--literal-pathspecs", "ls-files", "-z", "--others", "--"]).args(paths))
    }

    /// The untracked files that the patterns in `file`, in `.gitignore` syntax, match.
    pub fn untracked_matching(&self, file: &Path) -> Result<Vec<BString>> {
        self.listed(self.git(&["ls-files", "-z", "--others", "--ignored", "--exclude-from"]).arg(file))
    }

    /// The untracked files that no `.gitignore` matches, whatever other ignore rules say.
    pub fn untracked_by_gitignore_alone(&self) -> Result<Vec<BString>> {
        self.listed(self.git(&["ls-files", "-z", "--others", "--exclude-per-directory=.gitignore"]))
    }

    fn listed(&self, git: Git) -> Result<Vec<BString>> {
        // A name that ends with a slash is another repository.
        let is_file = |path: &&[u8]| !path.is_empty() && !path.ends_with(b"/");
        Ok(git.run()?.split_str("\0").filter(is_file).map(BString::from).collect())
    }

    /// Checks out `commit`, discarding other changes. Only for checkouts that the tool alone uses.
    pub fn reset_scratch(&self, commit: Oid) -> Result<()> {
        let checkout = self.git(&["checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules"]);
        checkout.oid(commit).check_out(self.repo.hook_timeout()?, |message| self.has_arrived(None, commit, message))?;
        // Twice, for the folder of a submodule that is no more.
        self.git(&["clean", "--quiet", "--force", "--force", "-d"]).run()?;
        if self.root().join(".gitmodules").exists() {
            let reset = "git reset --quiet --hard && git clean --quiet --force --force -d";
            self.git(&["submodule", "--quiet", "foreach", "--recursive", reset]).run()?;
        }
        Ok(())
    }
}
