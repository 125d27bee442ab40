//! A submodule's commits that are not pushed: finding them, handing them from one worktree to another,
//! and keeping them in a repository that outlives every worktree.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::Submodule;
use crate::git::command::Git;
use crate::git::{Checkout, Oid, Repo, Worktree};

/// Where a person's commits are.
const OWN_TIPS: [&str; 3] = ["HEAD", "--branches", "--glob=refs/stas[h]"];

/// The git directories at or below `folder`, with those of their own submodules.
fn git_dirs_under(folder: &Path) -> Vec<PathBuf> {
    if folder.join("HEAD").is_file() && folder.join("objects").is_dir() {
        return [folder.to_owned()].into_iter().chain(git_dirs_under(&folder.join("modules"))).collect();
    }
    std::fs::read_dir(folder).into_iter().flatten().flatten().flat_map(|entry| git_dirs_under(&entry.path())).collect()
}

fn repositories_of(worktree: &Worktree) -> Vec<PathBuf> {
    git_dirs_under(&worktree.git_dir.join("modules"))
}

/// Its own work tree may be gone, and git would then refuse to start.
fn git_in(git_dir: &Path, args: &[&str]) -> Git {
    Git::new(git_dir, args).env("GIT_DIR", git_dir).env("GIT_WORK_TREE", git_dir)
}

fn has(git_dir: &Path, commit: Oid) -> bool {
    git_in(git_dir, &["cat-file", "-e"]).oid(commit).run().is_ok()
}

/// Whether any of these refs leads to `commit`.
fn reaches(git_dir: &Path, refs: &str, commit: Oid) -> bool {
    let rest = git_in(git_dir, &["rev-list", "--max-count=1"]).oid(commit).args(["--not", refs]);
    rest.run().is_ok_and(|rest| rest.is_empty())
}

/// Whether a submodule's repository has commits that it did not get from its remote.
fn has_own_commits(git_dir: &Path) -> Result<bool> {
    let git = |args: &[&str]| git_in(git_dir, args);
    let own = [&["rev-list", "--max-count=1"], &OWN_TIPS[..], &["--not", "--remotes"]].concat();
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

fn fetch(into: &Path, from: &Path, refspecs: String) -> Result<()> {
    // Only version 2 serves a commit that no ref names.
    let fetch = git_in(into, &["-c", "protocol.version=2", "-c", "protocol.file.allow=always", "fetch", "--quiet"]);
    let fetch = fetch.args(["--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc"]);
    // The work tree of `from` may be gone too.
    let fetch = fetch.arg("--upload-pack=git --work-tree=. upload-pack");
    fetch.args(["--update-shallow", "--stdin", "--"]).arg(from).stdin(refspecs).run().map(drop)
}

impl Repo {
    fn kept_submodule_commits(&self) -> PathBuf {
        self.common_dir.join("speckit-submodules")
    }

    /// Keeps the commits that `revisions` name in the repository at `git_dir`.
    pub(super) fn keep_commits(&self, git_dir: &Path, revisions: &[&str]) -> Result<()> {
        let listed = git_in(git_dir, &["rev-list", "--parents", "--ignore-missing"]).args(revisions).run()?;
        let parents: HashSet<&[u8]> = listed.lines().flat_map(|line| line.fields().skip(1)).collect();
        let tips = listed.lines().filter_map(|line| line.fields().next()).filter(|id| !parents.contains(id));
        let tips = tips.map(Oid::from_hex).collect::<Result<Vec<_>, _>>()?;
        let (store, Some(first)) = (self.kept_submodule_commits(), tips.first()) else { return Ok(()) };
        if !store.join("objects").is_dir() {
            let init = Git::new(&self.common_dir, &["init", "--quiet", "--bare", "--template="]);
            init.arg(format!("--object-format={}", first.kind())).arg(&store).run()?;
        }
        fetch(&store, git_dir, tips.iter().map(|id| format!("{id}:refs/heads/kept/{id}\n")).collect())
    }

    /// Before the worktree goes, and its submodules' repositories with it.
    pub(in crate::git) fn keep_submodule_commits(&self, worktree: &Worktree) -> Result<()> {
        let unpushed = [&OWN_TIPS[..], &["--reflog", "--not", "--remotes"]].concat();
        repositories_of(worktree).iter().try_for_each(|git_dir| self.keep_commits(git_dir, &unpushed))
    }
}

impl Checkout<'_> {
    /// The name of a submodule that has commits which are not pushed.
    pub fn submodule_with_own_commits(&self) -> Result<Option<String>> {
        for git_dir in repositories_of(self.worktree) {
            if has_own_commits(&git_dir)? {
                let name = git_dir.strip_prefix(self.worktree.git_dir.join("modules")).unwrap_or(&git_dir);
                return Ok(Some(name.display().to_string()));
            }
        }
        Ok(None)
    }

    /// Whether the submodule has `commit`, once it has got it from wherever in this clone it was made.
    pub(super) fn obtain(&self, submodule: &Submodule, commit: Oid) -> Result<bool> {
        let own = submodule.git_dir()?;
        if has(&own, commit) {
            return Ok(true);
        }
        let mut sources = vec![self.repo.kept_submodule_commits()];
        for worktree in self.repo.worktrees()? {
            sources.extend(self.repo.checkout(&worktree).submodule(&submodule.path).and_then(|it| it.git_dir().ok()));
        }
        let mut having = sources.iter().filter(|source| source.is_dir() && has(source, commit));
        Ok(having.any(|source| fetch(&own, source, format!("{commit}\n")).is_ok()))
    }

    /// Whether the history of `commit` in the submodule at `path` has `other`.
    pub fn submodule_includes(&self, path: &[u8], commit: Oid, other: Oid) -> Result<bool> {
        let Some(submodule) = self.submodule(path) else { return Ok(false) };
        Ok(self.obtain(&submodule, other)? && reaches(&submodule.git_dir()?, &commit.to_string(), other))
    }

    /// The first submodule, of the one at `path` and its own, whose commit others could not get. With
    /// `is_local`, the main checkout's repository of it will do for a remote.
    pub fn unpublished(&self, path: &[u8], id: Oid, is_local: bool, wait: Duration) -> Result<Option<(BString, Oid)>> {
        let main = self.repo.worktrees()?.into_iter().find(|worktree| worktree.is_main && is_local);
        let lasting = main.as_ref().and_then(|main| self.repo.checkout(main).submodule(path));
        let submodule = self.submodule(path);
        let is_safe = lasting.map_or(Ok(false), |it| it.git_dir().map(|git_dir| reaches(&git_dir, "--all", id)))?
            || submodule.as_ref().map_or(Ok(false), |it| self.is_on_remote(it, id, wait))?;
        if !is_safe {
            return Ok(Some((path.into(), id)));
        }
        for (inner, id) in submodule.map_or(Ok(Vec::new()), |it| it.gitlinks())? {
            if self.submodule(&inner).is_some()
                && let Some(found) = self.unpublished(&inner, id, is_local, wait)?
            {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    fn is_on_remote(&self, submodule: &Submodule, commit: Oid, wait: Duration) -> Result<bool> {
        let git_dir = submodule.git_dir()?;
        if self.obtain(submodule, commit)? && reaches(&git_dir, "--remotes", commit) {
            return Ok(true);
        }
        // It may have been pushed from another checkout. Only the remote knows which tags are its own.
        let refspecs = ["+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/remotes/origin-tags/*"];
        let fetch = submodule.git(&["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "origin"]);
        fetch.args(refspecs).run_on_network(wait)?;
        Ok(reaches(&git_dir, "--remotes", commit))
    }
}
