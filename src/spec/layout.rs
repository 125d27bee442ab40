//! Finding the folders that hold features.
//!
//! [`find`] and [`find_one`] judge a folder with the same function, so they cannot disagree.

mod branch;
mod kinds;
mod name;

use std::collections::HashSet;

use anyhow::Result;

use self::kinds::DEFAULT_ROOTS;
pub use self::kinds::Layout;
pub use self::name::{matches, number, resembles, slug};
use crate::fail;
use crate::files::{Entry, Files};
use crate::limits;

/// The task file's name in every layout.
pub const TASKS_FILE: &str = "tasks.md";

/// A folder that holds features.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Root {
    pub path: String,
    pub layout: Layout,
}

/// A feature's folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Folder {
    /// The path below the root, or the whole path when an earlier root has a feature of that name.
    pub id: String,
    pub path: String,
    pub layout: Layout,
}

impl Folder {
    /// The folder below the root whose `specs` holds this one.
    pub fn project(&self) -> Option<&str> {
        self.path.split_once("/specs/").map(|(project, _)| project).filter(|project| !project.starts_with('.'))
    }
}

/// The configured roots, then the default ones.
pub fn roots(configured: &[String]) -> Vec<Root> {
    let mut roots: Vec<Root> = Vec::new();
    for written in configured.iter().map(|path| path.trim()).filter(|path| !path.is_empty()).chain(DEFAULT_ROOTS) {
        let parts: Vec<_> = written.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect();
        let path = format!("{}{}", if written.starts_with('/') { "/" } else { "" }, parts.join("/"));
        if roots.iter().all(|root| root.path != path) {
            roots.push(Root { layout: Layout::of_folder(&path), path });
        }
    }
    roots
}

/// Every feature, sorted by id.
pub fn find(files: &dyn Files, roots: &[Root]) -> Result<Vec<Folder>> {
    find_where(files, roots, &|_| true)
}

/// [`find`], without entering the folders whose names are not wanted.
pub fn find_where(files: &dyn Files, roots: &[Root], is_wanted: &dyn Fn(&str) -> bool) -> Result<Vec<Folder>> {
    let (mut folders, mut taken) = (Vec::new(), HashSet::new());
    for root in roots {
        let mut pending = vec![(Place::top(root, roots)?, files.list(&root.path)?)];
        while let Some((place, entries)) = pending.pop() {
            for entry in entries.iter().filter(|entry| entry.is_dir && is_wanted(&entry.name)) {
                pending.extend(place.enter(files, &entry.name)?);
            }
            if place.is_feature {
                folders.push(place.folder(!taken.insert(place.id.clone())));
            }
        }
    }
    folders.sort();
    Ok(folders)
}

/// The feature that [`find`] gives this id, without listing any root.
pub fn find_one(files: &dyn Files, roots: &[Root], id: &str) -> Result<Option<Folder>> {
    let first_with = |candidates: &[Root], id: &str| -> Result<Option<Folder>> {
        let mut found = candidates.iter().map(|root| Place::top(root, roots)?.feature_at(files, id));
        found.find_map(Result::transpose).transpose()
    };
    if let Some(folder) = first_with(roots, id)? {
        return Ok(Some(folder));
    }
    for (index, root) in roots.iter().enumerate() {
        if let Some(below) = id.strip_prefix(&root.path).and_then(|rest| rest.strip_prefix('/'))
            && first_with(&roots[..index], below)?.is_some()
            && let Some(folder) = first_with(&roots[index..=index], below)?
        {
            return Ok(Some(Folder { id: id.to_owned(), ..folder }));
        }
    }
    Ok(None)
}

/// A folder at or below a root.
struct Place<'a> {
    root: &'a Root,
    roots: &'a [Root],
    id: String,
    depth: usize,
    is_feature: bool,
}

impl<'a> Place<'a> {
    fn top(root: &'a Root, roots: &'a [Root]) -> Result<Self> {
        if root.path.starts_with('/') || root.path.split('/').any(|part| part == ".." || part.ends_with(':')) {
            fail!(
                BadSetting,
                format!("speckit.specRoot is {}, which is not a folder inside the repository", root.path),
                "Give a path from the top of the repository: git config speckit.specRoot docs/specs"
            );
        }
        Ok(Place { root, roots, id: String::new(), depth: 0, is_feature: false })
    }

    /// The subfolder and its entries, unless no feature can be there.
    fn enter(&self, files: &dyn Files, name: &str) -> Result<Option<(Place<'a>, Vec<Entry>)>> {
        let layout = self.root.layout;
        let id = join(&self.id, name);
        let path = join(&self.root.path, &id);
        let belongs_to_feature =
            self.is_feature && (!layout.nests_features() || matches!(name, "contracts" | "checklists"));
        if name.is_empty()
            || name.starts_with('.')
            || name.contains(['\0', std::path::MAIN_SEPARATOR])
            || name.trim_start_matches('_').eq_ignore_ascii_case("archive")
            || belongs_to_feature
            || self.depth == limits::FOLDER_DEPTH
            || self.roots.iter().any(|root| root.path == path)
        {
            return Ok(None);
        }
        let entries = files.list(&path)?;
        let own_files = [layout.spec_file(), layout.plan_file(), TASKS_FILE];
        // Git keeps no empty folder, and listing one cannot tell it from a missing one.
        let is_numbered =
            layout.numbers_features() && self.depth == 0 && name::is_numbered(name) && !entries.is_empty();
        // A name that is not UTF-8 cannot be opened as it is listed. As a feature, it is refused by name.
        let is_garbled = !self.is_feature && entries.is_empty() && name.contains(char::REPLACEMENT_CHARACTER);
        let is_feature =
            is_numbered || is_garbled || entries.iter().any(|entry| !entry.is_dir && own_files.contains(&&*entry.name));
        Ok(Some((Place { id, depth: self.depth + 1, is_feature, ..*self }, entries)))
    }

    fn feature_at(mut self, files: &dyn Files, id: &str) -> Result<Option<Folder>> {
        for name in id.split('/') {
            match self.enter(files, name)? {
                Some((place, _)) => self = place,
                None => return Ok(None),
            }
        }
        Ok(self.is_feature.then(|| self.folder(false)))
    }

    fn folder(&self, id_is_taken: bool) -> Folder {
        let path = join(&self.root.path, &self.id);
        Folder { id: if id_is_taken { &path } else { &self.id }.clone(), path, layout: self.root.layout }
    }
}

fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::error::{Code, Failure};

    #[test]
    fn both_searches_find_the_same_features() {
        let features = [
            (".kiro/specs/login", ".kiro/specs/login/requirements.md", Layout::Kiro),
            ("001-a", "specs/001-a/notes.txt", Layout::Speckit),
            ("001-b", "specs/001-b/spec.md", Layout::Speckit),
            ("001-b/v1.1", "specs/001-b/v1.1/tasks.md", Layout::Speckit),
            ("add-cache", "openspec/changes/add-cache/proposal.md", Layout::Openspec),
            ("billing", ".codex/specs/billing/design.md", Layout::StatusBlocks),
            ("login", "specs/extra/login/plan.md", Layout::Speckit),
            ("team/002-c", "specs/team/002-c/spec.md", Layout::Speckit),
        ];
        let others = [
            "specs/001-b/contracts/spec.md",
            "specs/archive/000-old/spec.md",
            "specs/.draft/spec.md",
            "specs/team/003-notes/a.txt",
            "specs/a/b/c/d/e/spec.md",
            "openspec/changes/add-cache/specs/cache/design.md",
            "elsewhere/spec.md",
        ];
        let files: BTreeMap<_, _> = features.iter().map(|row| row.1).chain(others).map(|path| (path, "")).collect();
        let roots = roots(&["./specs/extra/".to_owned(), "specs/extra".to_owned()]);
        let found = find(&files, &roots).unwrap();
        let expected = features.map(|(id, file, layout)| Folder {
            id: id.to_owned(),
            path: file.rsplit_once('/').unwrap().0.to_owned(),
            layout,
        });
        assert_eq!(found, expected);
        for folder in found {
            assert_eq!(find_one(&files, &roots, &folder.id).unwrap(), Some(folder));
        }
        for id in [
            "",
            "team",
            "009-no",
            "001-b/contracts",
            "extra/login",
            "specs/001-b",
            "../elsewhere",
            "/001-b",
            "a/b/c/d/e",
        ] {
            assert_eq!(find_one(&files, &roots, id).unwrap(), None, "{id}");
        }
    }

    #[test]
    fn a_root_outside_the_repository_is_refused() {
        for path in ["../specs", "/srv/specs", "C:\\specs"] {
            let error = find(&BTreeMap::<&str, &str>::new(), &roots(&[path.to_owned()])).unwrap_err();
            assert!(Failure::is(&error, Code::BadSetting), "{path}");
        }
    }
}
