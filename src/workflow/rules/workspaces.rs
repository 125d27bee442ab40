//! In a monorepo, a task changes its own workspace and the paths that it names, and nothing else.

use anyhow::Result;

use super::{Evidence, PROGRESS_TABLE, Ruling, is_instructions};
use crate::git::is_under;
use crate::project::is_lockfile;
use crate::workflow::Docs;

pub(super) fn check(evidence: &Evidence, ruling: &mut Ruling) -> Result<()> {
    let monorepo = evidence.monorepo;
    if monorepo.workspaces.is_empty() {
        return Ok(());
    }
    let (file, keys) = (Docs::read(evidence.before, evidence.folder)?.tasks, evidence.work.task_keys());
    let texts = || file.tasks.iter().filter(|task| keys.contains(&task.key)).map(|task| file.text_of(task));
    let Some(own) = texts().map(|text| monorepo.of_task(text)).collect::<Option<std::collections::BTreeSet<_>>>()
    else {
        return Ok(());
    };
    let named: Vec<String> = texts().flat_map(|text| monorepo.paths_named(text)).collect();
    let is_allowed = |path: &str| {
        monorepo.holding(path).is_some_and(|workspace| own.contains(&workspace))
            || named.iter().chain([&evidence.folder.path]).any(|named| is_under(path, named))
            || is_lockfile(path)
            || is_instructions(path)
            || path == PROGRESS_TABLE
    };
    let strays: Vec<String> =
        evidence.touched.iter().filter(|path| !is_allowed(path) && !ruling.put_back.contains(path)).cloned().collect();
    if !strays.is_empty() {
        let names: Vec<&str> = own.iter().map(|&index| monorepo.workspaces[index].name.as_str()).collect();
        ruling.problems.push(format!(
            "it changed {}, which is outside the workspace {} and not named by the task",
            strays.join(", "),
            names.join(", ")
        ));
        ruling.put_back.extend(strays);
    }
    Ok(())
}
