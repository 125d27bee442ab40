//! Which gates a task has to pass in the queue: those of the workspaces that it can break, and all of
//! them when it is the last of its epic.

use anyhow::Result;

use super::Open;
use crate::git::{Oid, is_under};
use crate::project::Workspace;
use crate::runner::{Session, gates};
use crate::store::Gate;
use crate::workflow::rules::PROGRESS_TABLE;
use crate::workflow::{Docs, open_tasks};

#[derive(Default)]
pub(super) struct Reach {
    /// The title and the number of tasks of each phase that has no open task after this step.
    pub finished_epics: Vec<(String, usize)>,
    unaffected: Vec<Workspace>,
}

impl Reach {
    pub fn spares(&self, gate: &Gate) -> bool {
        self.unaffected.iter().any(|workspace| gates::belongs_to(gate, workspace))
    }
}

impl Session<'_> {
    /// `files` are the step's result, and `changed` the paths in which they differ from its start.
    pub(super) fn reach(&self, open: &Open, files: Oid, changed: &[String]) -> Result<Reach> {
        if open.attempt.joins.is_none() {
            return Ok(Reach::default());
        }
        let (files, own) = (self.context.repo.files(files), open.attempt.work.task_keys());
        let file = Docs::read(&files, &self.folder)?.tasks;
        let left = open_tasks(self.folder.layout, &file, false);
        let mut phases: Vec<usize> =
            file.tasks.iter().filter(|task| own.contains(&task.key) && !task.optional).map(|task| task.phase).collect();
        phases.dedup();
        phases.retain(|phase| left.iter().all(|&index| file.tasks[index].phase != *phase));
        let summary = |phase: usize| {
            let title = Some(file.phases[phase].title.as_str()).filter(|title| !title.is_empty()).unwrap_or(self.id());
            (title.to_owned(), file.tasks.iter().filter(|task| task.phase == phase && task.done).count())
        };
        let mut reach = Reach { finished_epics: phases.into_iter().map(summary).collect(), unaffected: Vec::new() };
        if reach.finished_epics.is_empty() {
            let monorepo = self.context.monorepo(&files)?;
            let code = changed.iter().filter(|path| !is_under(path, &self.folder.path) && *path != PROGRESS_TABLE);
            if let Some(affected) = monorepo.affected_by(code).filter(|affected| !affected.is_empty()) {
                let all = monorepo.workspaces.into_iter().enumerate();
                reach
                    .unaffected
                    .extend(all.filter(|(index, _)| !affected.contains(index)).map(|(_, workspace)| workspace));
            }
        }
        Ok(reach)
    }
}
