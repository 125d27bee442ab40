//! What each task waits for, and what follows from that: readiness, waves and the critical path.
//!
//! The graph never has a cycle. `stated` puts the tasks in an order that honours what the file says
//! outright, and `implied` adds the edges of file order along that order, so the two cannot clash.

mod implied;
mod stated;
mod strategy;
#[cfg(test)]
mod tests;
mod workspaces;

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

pub use self::strategy::{Epic, Strategy};
use super::Monorepo;
use crate::error::{Code, Failure};
use crate::spec::tasks::dependencies::Dependencies;
pub use crate::spec::tasks::details::files_named;
use crate::spec::tasks::{TaskFile, details};

/// Tasks are known by their index in [`TaskFile::tasks`]. A graph stays right while tasks are completed;
/// build a new one after any other change to the file.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    edges: Vec<Vec<usize>>,
    /// Every task comes after those it depends on.
    order: Vec<usize>,
    estimates: Vec<f64>,
    chains: Vec<f64>,
    problem: Option<Problem>,
}

/// A dependency that cannot be met. The graph is built without it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Problem {
    /// Each task of the chain depends on the next, and the last is the first.
    Cycle {
        chain: Vec<String>,
        line: usize,
    },
    UnknownId {
        task: Option<String>,
        id: String,
        line: usize,
    },
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Problem::Cycle { chain, line } => write!(out, "dependency cycle on line {line}: {}", chain.join(" -> ")),
            Problem::UnknownId { task, id, line } => {
                let from = task.as_ref().map(|task| format!("{task} -> ")).unwrap_or_default();
                write!(out, "unknown dependency on line {line}: {from}{id}, which is not a task")
            }
        }
    }
}

impl Problem {
    /// The error for the task file at `path`.
    pub fn failure(&self, path: &str) -> Failure {
        let (code, hint) = match self {
            Problem::Cycle { .. } => (Code::DependencyCycle, "Remove one of these dependencies."),
            Problem::UnknownId { .. } => (Code::UnknownDependency, "Correct the id, or remove the dependency."),
        };
        Failure::new(code, format!("{path}: {self}"), hint)
    }
}

impl Graph {
    pub fn of(file: &TaskFile) -> Graph {
        Graph::across(file, &Monorepo::default())
    }

    /// The graph in a project whose workspaces can be worked on side by side.
    pub fn across(file: &TaskFile, monorepo: &Monorepo) -> Graph {
        let said = Dependencies::of(file);
        let phases = stated::phase_order(&said);
        let stated::Stated { mut edges, mut order, problem } = stated::edges(file, &said, &phases);
        if !file.status_blocks {
            let homes = workspaces::arrange(file, monorepo, &edges, &mut order);
            implied::add(file, &said.stories, &phases, &order, &homes, &mut edges);
        }
        for needed in &mut edges {
            needed.retain(|&on| !file.tasks[on].optional);
            needed.sort_unstable();
            needed.dedup();
        }
        let estimates = (0..edges.len()).map(|index| details::estimate(file.own_text(index)).unwrap_or(1.0)).collect();
        let graph = Graph { edges, order, estimates, chains: Vec::new(), problem };
        Graph { chains: graph.chains(file), ..graph }
    }

    /// The tasks that this one directly depends on, in file order. None of them is optional.
    pub fn depends_on(&self, index: usize) -> &[usize] {
        &self.edges[index]
    }

    pub fn is_ready(&self, index: usize, file: &TaskFile) -> bool {
        !is_complete(file, index) && self.edges[index].iter().all(|&on| is_complete(file, on))
    }

    /// Those of [`Graph::depends_on`] that are not complete.
    pub fn waits_for(&self, index: usize, file: &TaskFile) -> Vec<usize> {
        self.edges[index].iter().copied().filter(|&on| !is_complete(file, on)).collect()
    }

    /// The first cycle or unknown id that concerns an unfinished task.
    pub fn problem(&self) -> Option<&Problem> {
        self.problem.as_ref()
    }

    /// All tasks, each after those it depends on and otherwise in file order.
    pub fn order(&self) -> &[usize] {
        &self.order
    }

    /// The task's estimate in hours, or 1.
    pub fn estimate(&self, index: usize) -> f64 {
        self.estimates[index]
    }

    /// The sum of the estimates on the longest chain of remaining work that starts with this task.
    pub fn chain_length(&self, index: usize) -> f64 {
        self.chains[index]
    }

    /// The remaining required tasks, in groups that can each start once the groups before are done.
    pub fn waves(&self, file: &TaskFile) -> Vec<Vec<usize>> {
        let mut wave_of: Vec<Option<usize>> = vec![None; self.edges.len()];
        for &index in self.order.iter().filter(|&&index| remains(file, index)) {
            wave_of[index] =
                Some(self.edges[index].iter().filter_map(|&on| wave_of[on]).max().map_or(0, |wave| wave + 1));
        }
        let mut waves = vec![Vec::new(); wave_of.iter().flatten().max().map_or(0, |last| last + 1)];
        for (index, wave) in wave_of.into_iter().enumerate().filter_map(|(index, wave)| Some((index, wave?))) {
            waves[wave].push(index);
        }
        waves
    }

    /// The longest chain of remaining required tasks, from first to last.
    pub fn critical_path(&self, file: &TaskFile) -> Vec<usize> {
        let mut finish = vec![0.0; self.edges.len()];
        let latest = |finish: &[f64], among: &[usize]| {
            among
                .iter()
                .rev()
                .copied()
                .filter(|&index| remains(file, index))
                .max_by(|&a, &b| finish[a].total_cmp(&finish[b]))
        };
        for &index in &self.order {
            finish[index] = self.estimates[index] + latest(&finish, &self.edges[index]).map_or(0.0, |on| finish[on]);
        }
        let last = latest(&finish, &self.order);
        let mut path: Vec<usize> = std::iter::successors(last, |&index| latest(&finish, &self.edges[index])).collect();
        path.reverse();
        path
    }

    fn chains(&self, file: &TaskFile) -> Vec<f64> {
        let mut chains = self.estimates.clone();
        for &index in self.order.iter().rev().filter(|&&index| remains(file, index)) {
            for &on in &self.edges[index] {
                chains[on] = chains[on].max(self.estimates[on] + chains[index]);
            }
        }
        chains
    }
}

fn is_complete(file: &TaskFile, index: usize) -> bool {
    file.is_complete(&file.tasks[index])
}

fn remains(file: &TaskFile, index: usize) -> bool {
    !is_complete(file, index) && !file.tasks[index].optional
}
