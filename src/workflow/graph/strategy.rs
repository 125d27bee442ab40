//! How the remaining work divides into epics, and which way of running it suits that shape.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Graph, remains};
use crate::error::{Code, Failure};
use crate::spec::tasks::TaskFile;
use crate::wording::count;

const MOST_TASKS_FOR_ONE_SESSION: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Strategy {
    SingleSession,
    SpecAsTeam,
    Parallel,
    Phased,
}

/// A phase that has required tasks left.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Epic {
    /// An index into [`TaskFile::phases`].
    pub phase: usize,
    pub title: String,
    /// Its remaining tasks.
    pub tasks: Vec<usize>,
    /// The other phases whose remaining tasks these directly depend on.
    pub depends_on: Vec<usize>,
}

impl Strategy {
    pub const ALL: [Strategy; 4] =
        [Strategy::SingleSession, Strategy::SpecAsTeam, Strategy::Parallel, Strategy::Phased];

    pub fn name(self) -> &'static str {
        match self {
            Strategy::SingleSession => "single-session",
            Strategy::SpecAsTeam => "spec-as-team",
            Strategy::Parallel => "parallel",
            Strategy::Phased => "phased",
        }
    }

    /// The strategy for these epics, and why.
    pub fn suiting(epics: &[Epic]) -> (Strategy, String) {
        let waiting = epics.iter().filter(|epic| !epic.depends_on.is_empty()).count();
        match epics {
            [] => (Strategy::SingleSession, "no tasks are left".to_owned()),
            [Epic { tasks, .. }] => {
                let is_small = tasks.len() <= MOST_TASKS_FOR_ONE_SESSION;
                let why = format!("one epic with {}", count(tasks.len(), "task"));
                (if is_small { Strategy::SingleSession } else { Strategy::SpecAsTeam }, why)
            }
            _ if waiting == 0 => {
                (Strategy::Parallel, format!("{} epics that do not depend on each other", epics.len()))
            }
            _ => (Strategy::Phased, format!("{} epics, with {waiting} waiting for another", epics.len())),
        }
    }
}

impl fmt::Display for Strategy {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(self.name())
    }
}

impl FromStr for Strategy {
    type Err = Failure;

    fn from_str(name: &str) -> Result<Strategy, Failure> {
        Strategy::ALL.into_iter().find(|strategy| strategy.name() == name).ok_or_else(|| {
            let hint = format!("Set speckit.strategy to one of {}.", Strategy::ALL.map(Strategy::name).join(", "));
            Failure::new(Code::BadSetting, format!("there is no strategy called {name}"), hint)
        })
    }
}

impl Graph {
    pub fn epics(&self, file: &TaskFile) -> Vec<Epic> {
        let titles = file.phases.iter().map(|phase| phase.title.clone());
        let mut epics: Vec<Epic> =
            titles.enumerate().map(|(phase, title)| Epic { phase, title, ..Epic::default() }).collect();
        for index in (0..file.tasks.len()).filter(|&index| remains(file, index)) {
            let epic = &mut epics[file.tasks[index].phase];
            epic.tasks.push(index);
            let phases = self.waits_for(index, file).into_iter().map(|on| file.tasks[on].phase);
            epic.depends_on.extend(phases.filter(|phase| *phase != epic.phase));
        }
        epics.retain(|epic| !epic.tasks.is_empty());
        for epic in &mut epics {
            epic.depends_on.sort_unstable();
            epic.depends_on.dedup();
        }
        epics
    }

    /// The strategy for the remaining work, and why.
    pub fn strategy(&self, file: &TaskFile) -> (Strategy, String) {
        Strategy::suiting(&self.epics(file))
    }
}
