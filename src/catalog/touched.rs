//! Which features a change is about. The cost depends on the change, not on how many there are.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;

use super::Context;
use crate::files::Files;
use crate::git::Oid;
use crate::spec::layout::{self, Folder, TASKS_FILE};
use crate::spec::tasks::{self, Task, TaskFile};

pub struct Touched {
    pub folder: Folder,
    /// The tasks that the change ticks.
    pub ticked: Vec<Task>,
}

impl Context {
    /// The features whose documents differ between two trees.
    pub fn touched(&self, before: Oid, after: Oid) -> Result<Vec<Touched>> {
        let (repo, mut folders) = (&self.repo, BTreeSet::new());
        let (old, new) = (repo.files(before), repo.files(after));
        for root in &self.roots {
            let Some(now) = new.folder(&root.path)? else { continue };
            let changes = repo.diff(old.folder(&root.path)?.unwrap_or(repo.empty_tree()), now)?;
            let names: Vec<_> = changes.iter().map(|change| change.name()).collect();
            let parents: BTreeSet<&str> = names.iter().filter_map(|name| Some(name.rsplit_once('/')?.0)).collect();
            for parent in parents {
                // Where two roots have a feature of one name, the later one goes by its path.
                let path = format!("{}/{parent}", root.path);
                for id in [parent, &path] {
                    folders.extend(layout::find_one(&new, &self.roots, id)?.filter(|folder| folder.path == path));
                }
            }
        }
        let touched = |folder: Folder| {
            let folder = self.catalog()?.as_recorded(folder)?;
            let path = format!("{}/{TASKS_FILE}", folder.path);
            let read = |files: &dyn Files| anyhow::Ok(tasks::parse(&files.read(&path)?.unwrap_or_default()));
            let is_same = old.leaf(&path)? == new.leaf(&path)?;
            Ok(Touched { ticked: if is_same { Vec::new() } else { newly_ticked(&read(&old)?, read(&new)?) }, folder })
        };
        folders.into_iter().map(touched).collect()
    }
}

/// Rewording a task that was ticked already ticks nothing.
fn newly_ticked(before: &TaskFile, after: TaskFile) -> Vec<Task> {
    let done = || before.tasks.iter().filter(|task| task.done);
    let keys: HashSet<&str> = done().map(|task| task.key.as_str()).collect();
    let has_more = after.done_count() > before.done_count();
    let open: HashSet<&str> = before.tasks.iter().filter(|task| !task.done).map(|task| task.key.as_str()).collect();
    let is_new = |task: &Task| open.contains(task.key.as_str()) || (has_more && !keys.contains(task.key.as_str()));
    after.tasks.into_iter().filter(|task| task.done && is_new(task)).collect()
}
