//! Which workspace a task or a change belongs to, and what follows from that.

use crate::git::is_under;
use crate::project::Workspace;
use crate::spec::tasks::details::files_named;

/// A project's workspaces. With fewer than two it is no monorepo, and nothing is in any workspace.
#[derive(Clone, Debug, Default)]
pub struct Monorepo {
    pub workspaces: Vec<Workspace>,
    /// For each workspace, the others that it is built on, directly or not, in ascending order.
    built_on: Vec<Vec<usize>>,
}

impl Monorepo {
    pub fn new(mut workspaces: Vec<Workspace>) -> Monorepo {
        if workspaces.len() < 2 {
            workspaces.clear();
        }
        let by_name: std::collections::HashMap<_, _> =
            workspaces.iter().map(|it| it.name.to_lowercase()).zip(0..).collect();
        let direct: Vec<Vec<usize>> = (workspaces.iter())
            .map(|workspace| {
                workspace.uses.iter().filter_map(|name| by_name.get(&name.to_lowercase()).copied()).collect()
            })
            .collect();
        let reach = |start: usize| {
            let (mut seen, mut pending) = (std::collections::BTreeSet::new(), direct[start].clone());
            while let Some(next) = pending.pop() {
                if next != start && seen.insert(next) {
                    pending.extend(&direct[next]);
                }
            }
            Vec::from_iter(seen)
        };
        Monorepo { built_on: (0..workspaces.len()).map(reach).collect(), workspaces }
    }

    pub fn is_built_on(&self, workspace: usize, shared: usize) -> bool {
        self.built_on[workspace].binary_search(&shared).is_ok()
    }

    /// Higher for a workspace than for any that it is built on, unless that one is built on it too.
    pub fn height(&self, workspace: usize) -> usize {
        self.built_on[workspace].len()
    }

    /// The innermost workspace that holds this path.
    pub fn holding(&self, path: &str) -> Option<usize> {
        let holders = (0..self.workspaces.len()).filter(|&index| is_under(path, &self.workspaces[index].path));
        holders.max_by_key(|&index| self.workspaces[index].path.len())
    }

    /// The paths that a task's text names, a workspace's own folder among them.
    pub fn paths_named(&self, text: &str) -> Vec<String> {
        if self.workspaces.is_empty() {
            return Vec::new();
        }
        let words =
            text.split(|c: char| c.is_whitespace() || "`'\"(),:".contains(c)).map(|word| word.trim_end_matches('.'));
        let folders = words.filter(|word| word.contains('/') && self.holding(word).is_some());
        let mut paths = files_named(text);
        paths.extend(folders.map(str::to_owned));
        paths
    }

    /// The workspace of the first path in a task's text that lies in one.
    pub fn of_task(&self, text: &str) -> Option<usize> {
        self.paths_named(text).iter().find_map(|path| self.holding(path))
    }

    /// The workspaces that a change to these paths can break. None when it can break any.
    pub fn affected_by<'a>(&self, paths: impl IntoIterator<Item = &'a String>) -> Option<Vec<usize>> {
        let changed: std::collections::BTreeSet<usize> =
            paths.into_iter().map(|path| self.holding(path)).collect::<Option<_>>()?;
        let is_affected =
            |&index: &usize| changed.iter().any(|&shared| shared == index || self.is_built_on(index, shared));
        Some((0..self.workspaces.len()).filter(is_affected).collect())
    }
}
