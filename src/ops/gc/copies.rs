//! Whether something that was saved exists anywhere else.
//!
//! A commit does when the project's history has it, or a landing stands for it. An uncommitted file
//! does when the same bytes are at the same path in a worktree, or on the base branch or its own. Both
//! do when another thing that stays has them. In doubt the answer is no.

use std::collections::HashSet;

use anyhow::Result;
use bstr::{BStr, BString, ByteSlice};

use super::landings::Landing;
use crate::catalog::Context;
use crate::git::{LeafKind, Oid, Worktree, is_under};
use crate::store::{Id, Keepsake, Local};
use crate::wording::first_of;

/// A version of a file that is in no commit.
struct Version {
    path: BString,
    blob: Oid,
    /// Its bytes on disk, where git's filters make those differ.
    unfiltered: Option<Oid>,
}

pub(super) struct Copies<'a> {
    context: &'a Context,
    worktrees: Vec<Worktree>,
    commits: HashSet<Oid>,
    files: HashSet<(BString, Oid)>,
}

impl<'a> Copies<'a> {
    pub fn new(context: &'a Context, history: HashSet<Oid>) -> Result<Copies<'a>> {
        Ok(Copies { context, worktrees: context.repo.worktrees()?, commits: history, files: HashSet::new() })
    }

    /// Counts `tips` and all before them as safe.
    pub fn add_commits(&mut self, tips: &[Oid]) {
        let mut pending = tips.to_vec();
        while let Some(id) = pending.pop() {
            if self.commits.insert(id) {
                pending.extend(self.context.repo.commit(id).map(|commit| commit.parents).unwrap_or_default());
            }
        }
    }

    /// Counts all that is in something that stays as safe. An attempt vouches for nothing, because it
    /// may go with files in it.
    pub fn add(&mut self, keepsake: &Keepsake) {
        if keepsake.kind != Local::Attempts {
            self.add_commits(&keepsake.commits);
            self.files.extend(self.versions(keepsake).unwrap_or_default().into_iter().map(|it| (it.path, it.blob)));
        }
    }

    /// What would be lost with it, in words. `landing` ended the work that it was saved during.
    pub fn only_in(&self, keepsake: &Keepsake, landing: Option<&Landing>) -> Result<Option<String>> {
        const NAMED: usize = 3;
        // What the agent tried is replaced by what landed. The user's files are in the step's checkpoint.
        if landing.is_some() && keepsake.kind == Local::Attempts {
            return Ok(None);
        }
        // A commit that a step began from and that did not land was rewritten by the user, or is in a backup.
        let is_of_step = keepsake.kind == Local::Checkpoints && keepsake.saved.iter().all(|it| it.about.automatic);
        let mut commits = keepsake.commits.iter().filter(|_| !(is_of_step && landing.is_some()));
        if let Some(commit) = commits.find(|commit| !self.commits.contains(*commit)) {
            return Ok(Some(format!("commit {}", Id(*commit).short())));
        }
        let repo = &self.context.repo;
        let mut versions = self.versions(keepsake)?;
        if let Some(landing) = landing {
            let tried = keepsake.kept.map(|kept| repo.diff(kept.baseline, kept.work)).transpose()?.unwrap_or_default();
            let tried: HashSet<_> = tried.iter().filter_map(|change| Some((&change.path, change.after?.id))).collect();
            // So are its drafts in its own folder, and what its earlier attempts left for the next.
            let is_input = |path: &BString| landing.path.as_ref().is_some_and(|folder| is_under(path, folder));
            versions.retain(|version| !is_input(&version.path) && !tried.contains(&(&version.path, version.blob)));
        }
        let branch = keepsake.saved.as_ref().and_then(|saved| saved.snapshot.branch.as_ref());
        let mut tips = vec![self.context.base_tip()?];
        tips.extend(branch.map(|branch| repo.find_branch(branch)).transpose()?.flatten());
        tips.extend(landing.and_then(|landing| landing.commit));
        let mut lost = std::collections::BTreeSet::new();
        for version in versions {
            if !self.has(&version, &tips)? {
                lost.insert(version.path.to_string());
            }
        }
        Ok((!lost.is_empty()).then(|| first_of(&Vec::from_iter(lost), NAMED, ", ")))
    }

    fn versions(&self, keepsake: &Keepsake) -> Result<Vec<Version>> {
        let Some(snapshot) = keepsake.saved.as_ref().map(|saved| &saved.snapshot) else { return Ok(Vec::new()) };
        let (repo, mut versions) = (&self.context.repo, Vec::new());
        let uncommitted = [snapshot.work, snapshot.index].map(|tree| (snapshot.head_tree, tree));
        for (before, after) in uncommitted.into_iter().chain(keepsake.ignored.map(|tree| (repo.empty_tree(), tree))) {
            for change in repo.diff(before, after)? {
                // A submodule's commit is in that repository, whatever happens here.
                let Some(leaf) = change.after.filter(|leaf| leaf.kind != LeafKind::Submodule) else { continue };
                let unfiltered = repo.files(snapshot.unfiltered).leaf(&change.path)?.filter(|_| after == snapshot.work);
                versions.push(Version { path: change.path, blob: leaf.id, unfiltered: unfiltered.map(|leaf| leaf.id) });
            }
        }
        // What a clean filter strips is in no commit, although git calls the file unchanged.
        for change in repo.diff(repo.empty_tree(), snapshot.unfiltered)? {
            let [stored, committed] = [snapshot.work, snapshot.head_tree].map(|it| repo.files(it).leaf(&change.path));
            let (Some(exact), Some(stored), committed) = (change.after, stored?, committed?) else { continue };
            let lines = |id| repo.blob(id).map(|bytes| bytes.replace("\r\n", "\n"));
            if committed == Some(stored) && exact.id != stored.id && lines(exact.id)? != lines(stored.id)? {
                versions.push(Version { path: change.path, blob: exact.id, unfiltered: None });
            }
        }
        Ok(versions)
    }

    fn has(&self, version: &Version, tips: &[Oid]) -> Result<bool> {
        let (repo, Version { path, blob, unfiltered }) = (&self.context.repo, version);
        if self.files.contains(&(path.clone(), *blob)) {
            return Ok(true);
        }
        for tip in tips {
            if repo.files(repo.tree_of(*tip)?).leaf(path)?.is_some_and(|leaf| leaf.id == *blob) {
                return Ok(true);
            }
        }
        // A worktree in which a step is open may be rolled back, and so is no place to count on.
        let is_at_rest = |worktree: &Worktree| {
            self.context.store().running::<serde::de::IgnoredAny>(worktree).is_ok_and(|open| open.is_none())
        };
        let blob = unfiltered.unwrap_or(*blob);
        Ok(self.worktrees.iter().any(|it| self.is_on_disk(it, path.as_bstr(), blob) == Some(true) && is_at_rest(it)))
    }

    fn is_on_disk(&self, worktree: &Worktree, path: &BStr, blob: Oid) -> Option<bool> {
        let repo = &self.context.repo;
        let file = repo.checkout(worktree).path_of(path);
        let found = file.symlink_metadata().ok().filter(|it| repo.object_size(blob).ok() == Some(Some(it.len())))?;
        let bytes = match found.is_file() {
            true => std::fs::read(file).ok()?,
            false => std::fs::read_link(file).ok()?.into_os_string().into_encoded_bytes(),
        };
        Some(repo.blob_id(&bytes).ok()? == blob)
    }
}
