//! Spec Kit projects below the repository's root: the folders that hold a `.specify`.

use std::path::Path;

use anyhow::Result;

use super::Context;
use crate::files::Files;
use crate::git::{Oid, is_under};
use crate::spec::layout::{Layout, Root};

const MARKER: &str = ".specify";
const DEEPEST: usize = 3;

impl Context {
    /// Adds the project that the command runs in, and, where the root is no project, those on the base branch.
    pub(super) fn with_subprojects(mut self, base: Oid) -> Result<Context> {
        let mut found = Vec::from_iter(self.enclosing_subproject());
        let is_there = |root: &Path| root.join(MARKER).is_dir() || root.join(&self.roots[0].path).is_dir();
        let marks_root = |files: &dyn Files| {
            let mut paths = self.roots.iter().map(|root| root.path.as_str()).chain([MARKER]);
            paths.any(|path| files.list(path).is_ok_and(|entries| !entries.is_empty()))
        };
        if !self.repo.root().is_some_and(is_there) {
            let files = self.repo.files(self.repo.tree_of(base)?);
            if !marks_root(&files) {
                search(&files, "", DEEPEST, &mut found)?;
            }
        }
        found.sort();
        found.dedup();
        for path in found.iter().map(|project| format!("{project}/specs")) {
            if self.roots.iter().all(|root| root.path != path) {
                self.roots.push(Root { path, layout: Layout::Speckit });
            }
        }
        self.subprojects = found;
        Ok(self)
    }

    pub(super) fn enclosing_subproject(&self) -> Option<String> {
        let (root, here) = (self.repo.root()?, dunce::canonicalize(&self.directory).ok()?);
        let folders = here.strip_prefix(root).ok()?.ancestors();
        let project = folders.into_iter().find(|folder| root.join(folder).join(MARKER).is_dir())?;
        project.to_str().filter(|path| !path.is_empty()).map(|path| path.replace('\\', "/"))
    }

    /// The project below the root that this path belongs to.
    pub fn subproject_of(&self, path: &str) -> Option<&str> {
        self.subprojects.iter().rfind(|project| is_under(path, project)).map(String::as_str)
    }
}

fn search(files: &dyn Files, prefix: &str, depth: usize, found: &mut Vec<String>) -> Result<()> {
    let folder = prefix.trim_end_matches('/');
    for entry in files.list(folder)?.into_iter().filter(|entry| entry.is_dir) {
        if entry.name == MARKER && !folder.is_empty() {
            found.push(folder.to_owned());
        } else if depth > 0 && !entry.name.starts_with('.') && entry.name != "node_modules" {
            search(files, &format!("{prefix}{}/", entry.name), depth - 1, found)?;
        }
    }
    Ok(())
}
