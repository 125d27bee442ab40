//! Everything up to the first implement step, and again when the spec changes.

use super::{Case, Decision, Wait, required};
use crate::spec::docs::traits::Rating;
use crate::spec::docs::{findings, markers};
use crate::store::{Setback, Step, Work};
use crate::wording::count;
use crate::workflow::steps::BEFORE_PLAN;
use crate::workflow::{Feature, TASKS, intake};

fn step(step: Step, reason: impl Into<String>) -> Option<Decision> {
    Some(required(Work::new(step), reason))
}

impl Case<'_> {
    pub(super) fn planning(&self) -> Option<Decision> {
        self.uncounted_tasks()
            .or_else(|| intake::opening(self.feature, self.policy))
            .or_else(|| self.specification())
            .or_else(|| self.clarification())
            .or_else(|| intake::planning(self.feature))
            .or_else(|| self.first_plan())
            .or_else(|| self.replanning())
            .or_else(|| intake::approval(self.feature))
            .or_else(|| self.task_list())
            .or_else(|| self.analysis())
    }

    /// A task list that nobody can read is somebody's work all the same, and planning would replace it.
    fn uncounted_tasks(&self) -> Option<Decision> {
        let Feature { docs, state, .. } = self.feature;
        let first = docs.tasks.unplaced.first().filter(|_| docs.tasks.tasks.is_empty())?;
        let is_agents = |setback: &Setback| setback.work.goal() == Step::Tasks && !setback.rolled_back;
        let reason = format!("{}:{}: no task is counted ({})", self.feature.file(TASKS), first.line, first.why);
        (!state.progress.setbacks.get("").is_some_and(is_agents)).then_some(Decision::Wait(Wait::TaskFile, reason))
    }

    /// The spec, for a step that is allowed and only makes sense before any task is done.
    fn spec_for(&self, step: Step) -> Option<&str> {
        let docs = &self.feature.docs;
        docs.spec.as_deref().filter(|_| self.allows(step) && docs.tasks.done_count() == 0)
    }

    fn specification(&self) -> Option<Decision> {
        let Feature { docs, folder, .. } = self.feature;
        if !self.feature.tasks().is_empty() || docs.spec.is_some() || docs.plan.is_some() {
            return None;
        }
        step(Step::Specify, format!("{} is not written yet", folder.layout.spec_file()))
    }

    fn clarification(&self) -> Option<Decision> {
        let Feature { docs, state, .. } = self.feature;
        let open = markers::open_questions(self.spec_for(Step::Clarify)?).len();
        if open == 0 || state.progress.finished.get(&Step::Clarify) == Some(&docs.spec_fingerprint()) {
            return None;
        }
        let reason = format!("the spec has {}", count(open, "open question"));
        intake::clarification(self.feature).or_else(|| step(Step::Clarify, reason))
    }

    fn first_plan(&self) -> Option<Decision> {
        let Feature { docs, state, folder, .. } = self.feature;
        if !self.feature.tasks().is_empty() || state.progress.intake.is_some() {
            return None;
        }
        let lacks_plan = docs.plan.is_none() && !folder.layout.plan_is_optional();
        self.first_advisable(BEFORE_PLAN).or_else(|| {
            lacks_plan
                .then(|| required(Work::new(Step::Plan), format!("{} is not written yet", folder.layout.plan_file())))
        })
    }

    fn replanning(&self) -> Option<Decision> {
        let Feature { docs, state, .. } = self.feature;
        let planned = state.progress.planned_spec.as_ref()?;
        if docs.spec.is_none() || *planned == docs.spec_fingerprint() {
            return None;
        }
        let stale = if docs.plan.is_some() { Step::Plan } else { Step::Tasks };
        step(stale, format!("the spec changed after planning, so the {stale} file is older than the spec"))
    }

    fn task_list(&self) -> Option<Decision> {
        if self.feature.tasks().is_empty() {
            step(Step::Tasks, "there are no tasks yet")
        } else if self.feature.state.progress.tasks_stale {
            step(Step::Tasks, "the plan changed, so the tasks are older than the plan")
        } else {
            None
        }
    }

    fn analysis(&self) -> Option<Decision> {
        self.spec_for(Step::Analyze)?;
        let reason = match self.feature.docs.analysis.as_deref().map(findings::critical) {
            Some(open) if open.is_empty() => return None,
            Some(open) => format!("analysis.md has {}", count(open.len(), "open CRITICAL finding")),
            None => self.depended_on().or_else(|| self.rated(&[Rating::High]))?,
        };
        step(Step::Analyze, reason)
    }
}
