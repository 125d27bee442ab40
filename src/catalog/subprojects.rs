//! Spec Kit projects below the repository's root: the folders that hold a `.specify`.

use std::path::Path;

use anyhow::Result;

use super::Context;
use crate::config::{Settings, TEAM_FILE};
use crate::error::{Code, Failure};
use crate::files::Files;
use crate::git::{Oid, is_under};
use crate::spec::layout::{Layout, Root};
use crate::spec::text::decode;
use crate::workflow::Policy;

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
        self.with_projects_settings()
    }

    /// The project that the command runs in, else the only one.
    pub fn project(&self) -> Option<&str> {
        match &self.subprojects[..] {
            [] => None,
            [only] => Some(only),
            _ => self.enclosing_subproject().and_then(|enclosing| self.subproject_of(&enclosing)),
        }
    }

    /// What a project has committed in a settings file of its own.
    fn settings_of(&self, project: &str) -> Result<Vec<(String, String)>> {
        let path = format!("{project}/{TEAM_FILE}");
        let bytes = self.repo.files(self.repo.tree_of(self.base_tip()?)?).read(&path)?.unwrap_or_default();
        crate::git::parse_config_section(&decode(&bytes), "speckit").map_err(|cause| {
            let hint = "Correct it, and commit that on the base branch.";
            Failure::new(Code::BadSetting, format!("cannot read {path}: {cause:#}"), hint).into()
        })
    }

    /// The name and the command of each gate that the project in this folder sets. They count wherever
    /// the command runs.
    pub fn gates_of(&self, folder: &str) -> Result<Vec<(String, String)>> {
        let is_project = self.subprojects.iter().any(|project| project == folder);
        let own = if is_project { self.settings_of(folder)? } else { Vec::new() };
        Ok(own.into_iter().filter_map(|(key, text)| Some((key.strip_prefix("gate.")?.to_owned(), text))).collect())
    }

    /// Other settings are for the command as a whole, so only those of [`Context::project`] count, and
    /// none that name branches or folders.
    fn with_projects_settings(mut self) -> Result<Context> {
        let Some(project) = self.project() else { return Ok(self) };
        let general = |(key, text): (String, String)| match key.split('.').next() {
            Some("base" | "gate" | "specroot" | "workspace") => None,
            Some("worktreesetup" | "worktreeteardown") if !text.is_empty() => Some((key, within(project, &text))),
            _ => Some((key, text)),
        };
        let own = self.settings_of(project)?.into_iter().filter_map(general).collect();
        self.settings = Settings::new(self.settings.values.with_team(own))?;
        self.policy = Policy::new(&self.settings)?;
        Ok(self)
    }

    /// Where a file that belongs in a project's root can be, the likelier place first.
    pub fn places_of(&self, path: &str) -> impl Iterator<Item = String> + use<> {
        self.project().map(|project| format!("{project}/{path}")).into_iter().chain([path.to_owned()])
    }

    fn enclosing_subproject(&self) -> Option<String> {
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

/// `command`, run in this folder of the repository.
pub fn within(folder: &str, command: &str) -> String {
    format!("cd {} && {command}", shell_words::quote(&format!("./{folder}")))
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
