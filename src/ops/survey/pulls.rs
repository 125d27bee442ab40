//! What the forge says about all worktrees' branches, asked for in pages and not one by one.

use std::collections::HashMap;

use anyhow::Result;

use crate::catalog::Context;
use crate::error::{Code, Failure};
use crate::forge::{Checks, Pull, PullState, Run, RunState};
use crate::runner::forge;
use crate::store::Handoff;
use crate::workflow::board::Qa;

/// How many handed-off runs are asked for singly, when they are not among the workflow's latest.
const MAX_SINGLE_RUNS: usize = 10;

#[derive(Default)]
pub struct Pulls {
    by_branch: HashMap<String, (Pull, Checks)>,
    /// Newest first.
    runs: Vec<Run>,
    has_workflow: bool,
    /// Why the forge could not be asked. Nothing else here counts then.
    pub error: Option<Failure>,
}

impl Pulls {
    /// `handed_off` are the ids of the runs that hand-offs wait for.
    pub fn ask(context: &Context, branches: &[String], handed_off: &[u64]) -> Result<Pulls> {
        let Some(forge) = forge(context)?.filter(|_| !branches.is_empty()) else { return Ok(Pulls::default()) };
        let workflow = context.settings.values.text("qaWorkflow");
        let ask = || {
            let found = forge.pulls(branches)?;
            let has_open = found.iter().any(|(pull, _)| pull.state == PullState::Open);
            let mut runs = workflow.filter(|_| has_open).map_or(Ok(Vec::new()), |name| forge.workflow_runs(name))?;
            let unlisted: Vec<_> = handed_off.iter().filter(|id| !runs.iter().any(|run| run.id == **id)).collect();
            for id in unlisted.into_iter().take(MAX_SINGLE_RUNS) {
                runs.extend(forge.run(*id)?);
            }
            let by_branch = found.into_iter().map(|found| (found.0.branch.clone(), found)).collect();
            anyhow::Ok(Pulls { by_branch, runs, has_workflow: workflow.is_some(), error: None })
        };
        match ask() {
            Err(error) if !Failure::is(&error, Code::Interrupted) => {
                Ok(Pulls { error: Some(Failure::of(&error)), ..Pulls::default() })
            }
            answer => answer,
        }
    }

    pub fn of(&self, branch: &str) -> Option<&(Pull, Checks)> {
        self.by_branch.get(branch)
    }

    pub fn running(&self) -> usize {
        self.runs.iter().filter(|run| run.state == RunState::Running).count()
    }

    /// The run that a hand-off names, else the branch's that is in flight, else the newest on its head.
    pub fn qa(&self, branch: &str, handoff: Option<&Handoff>) -> Qa {
        let (named, head) = (handoff.and_then(|handoff| handoff.run), self.of(branch).map(|(pull, _)| &pull.head));
        let is_in_flight = |run: &&Run| run.branch == branch && run.state == RunState::Running;
        let run = match named {
            Some(id) => self.runs.iter().find(|run| run.id == id),
            None => self.runs.iter().find(is_in_flight).or(self.runs.iter().find(|run| Some(&run.head) == head)),
        };
        match run.map(|run| run.state) {
            Some(RunState::Running) => Qa::Running,
            Some(RunState::Passed) => Qa::Passed,
            Some(RunState::Failed) => Qa::Failed,
            None if self.has_workflow || named.is_some() => Qa::Missing,
            None => Qa::NotUsed,
        }
    }
}
