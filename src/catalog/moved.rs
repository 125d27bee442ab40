//! A feature whose folder was renamed on the base branch while it was under way. A merge would follow
//! the rename, and leave the record under one name and the files under another.

use anyhow::Result;

use super::trace::shows;
use super::{Catalog, Loaded, is_removed_in};
use crate::error::{Code, Exit, Failure};
use crate::git::{Change, Oid};
use crate::inert::command_for;
use crate::spec::layout::Folder;
use crate::workflow::TASKS;

impl Catalog<'_> {
    /// Where `commit` has moved the folder since `tip` forked from it. The spec tells, as it changes least.
    fn new_path(&self, folder: &Folder, tip: Oid, commit: Oid) -> Result<Option<String>> {
        let repo = &self.context.repo;
        if folder.is_bare_branch() || !is_removed_in(repo, folder, tip, commit)? {
            return Ok(None);
        }
        let Some(fork) = repo.merge_base(tip, commit)? else { return Ok(None) };
        let (fork, theirs) = (repo.files(repo.tree_of(fork)?), repo.files(repo.tree_of(commit)?));
        for name in [folder.layout.spec_file(), TASKS] {
            let Some(old) = fork.leaf(format!("{}/{name}", folder.path))? else { continue };
            let (mut added, suffix) = (repo.diff(fork.root(), theirs.root())?, format!("/{name}"));
            added.retain(|change| change.before.is_none() && change.name().ends_with(&suffix));
            added.sort_by_key(|change| change.after != Some(old));
            for change in added {
                if shows(repo, &Change { after: Some(old), ..change.clone() }, change.after)? {
                    return Ok(change.name().strip_suffix(&suffix).map(str::to_owned));
                }
            }
            break;
        }
        Ok(None)
    }

    /// The same for the base branch, here or as it was fetched.
    fn path_on_base(&self, loaded: &Loaded) -> Result<Option<String>> {
        let Some((_, tip)) = loaded.place.branch.as_ref().filter(|_| !loaded.feature.merged) else { return Ok(None) };
        for base in [self.base].into_iter().chain(self.remote_branch(&self.context.base)?) {
            if let Some(path) = self.new_path(&loaded.feature.folder, *tip, base)? {
                return Ok(Some(path));
            }
        }
        Ok(None)
    }

    /// The folder's new name on the base branch, if the feature can go on under that.
    pub fn renamed_on_base(&self, loaded: &Loaded) -> Result<Option<Folder>> {
        let (old, Some(path)) = (&loaded.feature.folder, self.path_on_base(loaded)?) else { return Ok(None) };
        let id = old.path.strip_suffix(&old.id).and_then(|root| path.strip_prefix(root));
        let Some(id) = id.filter(|id| !id.contains('/')).map(str::to_owned) else { return Ok(None) };
        Ok(self.recorded(&id)?.state.branch.is_none().then(|| Folder { id, path, ..old.clone() }))
    }

    /// Fails if the base branch has moved this feature's folder, or has made it from that of one under way.
    pub fn require_not_moved(&self, loaded: &Loaded) -> Result<()> {
        if let Some(path) = self.path_on_base(loaded)? {
            return Err(self.moved(loaded, &path, &self.context.base)?.into());
        }
        if loaded.feature.state.branch.is_some() {
            return Ok(());
        }
        for state in self.records()?.values().map(|recorded| &recorded.state) {
            if let Some(path) = state.path.as_ref().filter(|_| state.progress.landed.is_none())
                && self.base_files.folder(path)?.is_none()
                && let Ok(other) = self.find(&state.feature).and_then(|folder| self.load_alone(&folder))
                && self.path_on_base(&other)?.as_ref() == Some(&loaded.feature.folder.path)
            {
                return Err(self.moved(&other, &loaded.feature.folder.path, &self.context.base)?.into());
            }
        }
        Ok(())
    }

    /// What stands against merging `commit`, which `name` describes, into the branch at `tip`.
    pub fn moved_by(&self, loaded: &Loaded, tip: Oid, commit: Oid, name: &str) -> Result<Option<Failure>> {
        self.new_path(&loaded.feature.folder, tip, commit)?.map(|path| self.moved(loaded, &path, name)).transpose()
    }

    fn moved(&self, loaded: &Loaded, path: &str, branch: &str) -> Result<Failure> {
        let Folder { id, path: old, .. } = &loaded.feature.folder;
        let hint = match self.renamed_on_base(loaded)? {
            Some(new) => format!("`{}` carries its work over to {}.", command_for("renumber", id), new.id),
            None => format!("Move the folder back there, or discard the work with `{}`.", command_for("clear", id)),
        };
        let message = format!("{old} was moved to {path} on {branch} while {id} was under way");
        Ok(Failure::new(Code::FolderMoved, message, hint).exit(Exit::Blocked))
    }
}
