//! Which tasks the next implement step takes.

use super::{Case, Decision, implement, required};
use crate::config::Unit;
use crate::limits;
use crate::spec::tasks::TaskFile;
use crate::store::{Step, Work};
use crate::wording::count;
use crate::workflow::schedule::with_partners;

impl Case<'_> {
    /// Without a spec there is one step: to finish what the branch has begun.
    pub(super) fn bare_branch(&self) -> Option<Decision> {
        let reason = "it has no spec, so its commits and its pull request say what is left";
        self.is_due(Step::Implement).then(|| required(Work::new(Step::Implement), reason))
    }

    pub(super) fn implementation(&self) -> Option<Decision> {
        let (feature, file) = (self.feature, &self.feature.docs.tasks);
        let open = feature.workable_tasks(self.policy.optional_tasks);
        let by_phase = feature.folder.layout.has_phases() && !file.status_blocks;
        let (chosen, mut reason) = match self.policy.unit.unwrap_or(if by_phase { Unit::Phase } else { Unit::Task }) {
            Unit::Phase => first_phase(file, &open)?,
            Unit::Task => self.first_task(&open)?,
        };
        let work = implement(feature, &chosen);
        if let Some(setback) = feature.setback_of(&work) {
            reason = format!("{reason}; the last attempt did not pass: {}", setback.reason);
        }
        Some(required(work, reason))
    }

    /// The next ready task with its partners, and the reason.
    fn first_task(&self, open: &[usize]) -> Option<(Vec<usize>, String)> {
        let (file, first) = (&self.feature.docs.tasks, self.first_ready(open)?);
        let chosen = with_partners(file, open, first);
        let joined = if chosen.len() > 1 {
            "; its tests are meant to fail, so it runs with the tasks that make them pass"
        } else {
            ""
        };
        let reason = match self.feature.graph().problem() {
            Some(problem) => format!("{} is open, but its step will not start: {problem}", file.tasks[first].id),
            None => format!("{} is the next ready task{joined}", file.tasks[first].id),
        };
        Some((chosen, reason))
    }

    /// The ready task with the highest priority. A task that waits for a person holds up only those
    /// that name it, which only status blocks do for all their dependencies.
    fn first_ready(&self, open: &[usize]) -> Option<usize> {
        let (file, graph) = (&self.feature.docs.tasks, self.feature.graph());
        let ready = open.iter().copied().filter(|index| graph.is_ready(*index, file));
        let best = ready.min_by_key(|index| (file.tasks[*index].priority.unwrap_or(u8::MAX), *index));
        best.or(open.first().copied().filter(|_| !file.status_blocks))
    }
}

/// The `open` tasks of the first phase that has any, and the reason.
fn first_phase(file: &TaskFile, open: &[usize]) -> Option<(Vec<usize>, String)> {
    let phase_of = |index: &usize| file.tasks[*index].phase;
    let first = phase_of(open.first()?);
    // Tests that are meant to fail could never pass the gates without the code for them.
    let last = open.iter().map(phase_of).find(|phase| !file.phases[*phase].expects_failure).unwrap_or(usize::MAX);
    let mut chosen: Vec<usize> =
        open.iter().copied().filter(|index| (first..=last).contains(&phase_of(index))).collect();
    let joined = if chosen.len() > limits::STEP_TASKS {
        "; that is too many for one step, which takes the first of them"
    } else if last > first {
        "; its tests are meant to fail, so it runs with the phase that makes them pass"
    } else {
        ""
    };
    let reason = format!("the first phase with open tasks has {}{joined}", count(chosen.len(), "task"));
    chosen.truncate(limits::STEP_TASKS);
    Some((chosen, reason))
}
