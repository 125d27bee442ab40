//! A feature's events folded into what deciding needs. Its size depends on the feature, never on the
//! length of its history.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::intake::{Intake, Round};
use super::{
    Cause, Cost, Discovery, Event, Failed, GateOutcome, GateResult, Happened, Hold, Id, Passed, PullRef, Step,
    Timestamp, Watched, Work,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub feature: String,
    pub path: Option<String>,
    pub branch: Option<String>,
    pub description: Option<String>,
    pub milestone: Option<String>,
    pub clock: u64,
    pub last_event: Timestamp,
    /// Everything spent, on failed attempts too. Undoing a step gives none of it back.
    pub cost: Cost,
    pub steps_passed: u64,
    pub steps_failed: u64,
    pub paused: bool,
    /// It was discarded, and has not been started since.
    pub cleared: bool,
    /// The ticks on the base branch may be an agent's, so it is done only once its branch is there too.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub doubts_base: bool,
    pub progress: Progress,
    pub watched: Watched,
}

/// The part of the state that `undo` takes back together with the files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Progress {
    /// The steps that have passed or were left out, with the spec's fingerprint at the time.
    pub finished: BTreeMap<Step, String>,
    pub last_commit: Option<Id>,
    /// The fingerprint of the spec that the plan was made for.
    pub planned_spec: Option<String>,
    /// The plan was refreshed, and the tasks have not been yet.
    pub tasks_stale: bool,
    /// The last failure in each lane, while its work has not passed.
    pub setbacks: BTreeMap<String, Setback>,
    pub blocked: Option<String>,
    /// Why, by task key.
    pub blocked_tasks: BTreeMap<String, String>,
    pub needs_person: BTreeMap<String, String>,
    /// Why a step changed nothing, by its tasks' ids.
    pub no_change: BTreeMap<String, String>,
    pub proposals: Vec<String>,
    pub holds: Vec<Hold>,
    /// Those that wait to be approved or dismissed.
    pub discoveries: Vec<Discovery>,
    pub gates_seen: BTreeSet<String>,
    pub allowed_red: BTreeSet<String>,
    /// The fingerprint of the ticks when the gates last proved the feature, unless they have failed to since.
    pub verified_ticks: Option<String>,
    /// The fingerprint of the code that the last review read.
    pub reviewed_code: Option<String>,
    pub review_laps: u32,
    pub pull: Option<PullRef>,
    pub waiting: Option<String>,
    pub landed: Option<Landing>,
    /// The feature was done once, so ticks on the base branch no longer mean that it is.
    pub reopened: bool,
    /// For a feature that was started with `new`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub intake: Option<Box<Intake>>,
    /// All that the user was asked about the spec, and answered.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<Round>,
    /// Why work was blocked and what the user answered, by task key. The empty key is the whole feature's.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub block_answers: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Landing {
    pub commit: Option<Id>,
    pub verified: bool,
    /// The keys of its tasks. A task added later opens the feature again.
    pub tasks: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Setback {
    pub work: Work,
    pub cause: Cause,
    pub reason: String,
    pub output: String,
    /// The number of the last attempt.
    pub attempt: u32,
    /// Failures in a row that got no further than the one before.
    pub tries: u32,
    /// How many of those were malformed replies.
    #[serde(default)]
    pub malformed: u32,
    /// The work is still there and waits for a `fix` step.
    pub needs_fix: bool,
    pub ticked: BTreeSet<String>,
    pub reply: serde_json::Map<String, serde_json::Value>,
    /// What the last attempt had changed before it was rolled back.
    #[serde(default)]
    pub undone: Vec<String>,
    /// The files that wait for a `resolve` step.
    #[serde(default)]
    pub conflicts: Vec<String>,
}

impl Setback {
    /// What the next attempt is told.
    pub fn account(&self) -> String {
        let undone = match self.undone.is_empty() {
            true => String::new(),
            false => format!("\nIt had changed {}, and that was rolled back.", self.undone.join(", ")),
        };
        format!("{}{undone}\n{}", self.reason, self.output)
    }
}

impl State {
    pub fn apply(&mut self, event: &Event) {
        self.feature.clone_from(&event.feature);
        self.clock = self.clock.max(event.clock);
        self.last_event = event.timestamp;
        self.watched.apply(&event.happened, &self.progress);
        let progress = &mut self.progress;
        match &event.happened {
            Happened::Started { path, branch, description, milestone, reopened } => {
                if *reopened {
                    *progress = Progress { reopened: true, ..Progress::default() };
                }
                self.cleared = false;
                self.path = Some(path.clone());
                self.branch = Some(branch.clone());
                self.description = description.clone().or(self.description.take());
                self.milestone = milestone.clone().or(self.milestone.take());
            }
            Happened::Claimed { .. }
            | Happened::Released { .. }
            | Happened::Noted { .. }
            | Happened::EpicFinished { .. } => {}
            Happened::HandedOff(_) | Happened::HandoffEnded | Happened::RepairClaimed(_) => {}
            Happened::StepStarted { .. } => progress.waiting = None,
            Happened::Waiting { reason } => progress.waiting = Some(reason.clone()),
            Happened::ReviewCarried { code } => progress.reviewed_code = Some(code.clone()),
            Happened::StepPassed(passed) => {
                self.cost += passed.cost;
                self.steps_passed = self.steps_passed.saturating_add(1);
                progress.pass(passed);
            }
            Happened::StepFailed(failed) => {
                self.cost += failed.cost;
                self.steps_failed = self.steps_failed.saturating_add(1);
                progress.fail(failed);
            }
            Happened::StepSkipped { step, cost, code, .. } => {
                self.cost += *cost;
                progress.setbacks.remove("");
                progress.finished.insert(*step, String::new());
                progress.reviewed_code = code.clone().or(progress.reviewed_code.take());
            }
            Happened::Verified { commit, gates, ticks } => {
                progress.last_commit = Some(*commit);
                progress.see_gates(gates, ticks);
                if GateResult::prove(gates) {
                    progress.setbacks.retain(|_, setback| setback.work.goal() != Step::Land);
                }
            }
            Happened::RedAllowed { gates } => progress.allowed_red.extend(gates.iter().cloned()),
            Happened::Held(hold) => {
                progress.holds.retain(|known| known.id != hold.id);
                progress.holds.push(hold.clone());
            }
            Happened::Discovered(found) => {
                progress.discoveries.retain(|known| known.id != found.id);
                progress.discoveries.push(found.clone());
            }
            Happened::Approved { id } | Happened::Dismissed { id } => {
                progress.holds.retain(|hold| hold.id != *id);
                progress.discoveries.retain(|found| found.id != *id);
            }
            Happened::Blocked { reason, task: None } => progress.blocked = Some(reason.clone()),
            Happened::Blocked { reason, task: Some(task) } => {
                progress.blocked_tasks.insert(task.key.clone(), reason.clone());
            }
            Happened::Unblocked { task, answer } => {
                progress.unblock(task.as_ref().map(|task| task.key.as_str()), answer.as_deref())
            }
            Happened::Void { cost, .. } => self.cost += *cost,
            Happened::Stage(stage) => progress.reach(stage),
            Happened::Uncleared { state } => {
                let State { feature, clock, last_event, cost, .. } = std::mem::take(self);
                *self = State { feature, clock, last_event, cost, ..(**state).clone() };
            }
            Happened::Continued { state, .. } => {
                let State { feature, clock, last_event, .. } = std::mem::take(self);
                *self = State { feature, clock, last_event, ..(**state).clone() };
            }
            Happened::TickedOnBase { .. } => self.doubts_base = true,
            Happened::Cleared | Happened::Renumbered { .. } => {
                let State { feature, clock, last_event, cost, .. } = std::mem::take(self);
                *self = State { feature, clock, last_event, cost, cleared: true, ..State::default() };
            }
            Happened::Paused => self.paused = true,
            Happened::Resumed => self.paused = false,
            Happened::PullOpened(pull) => progress.pull = Some(pull.clone()),
            Happened::Landed { commit, verified, tasks, .. } => {
                progress.landed = Some(Landing { commit: *commit, verified: *verified, tasks: tasks.clone() });
                progress.waiting = None;
                progress.blocked = None;
                progress.setbacks.clear();
            }
            Happened::Restored { progress: earlier, .. } => *progress = (**earlier).clone(),
        }
    }
}

impl Progress {
    /// All that `approve` can be asked about.
    pub fn decisions(&self) -> Vec<Hold> {
        let proposal = |found: &Discovery| Hold {
            id: found.id.clone(),
            reason: format!("a new task is proposed: {}", found.title),
            pins_gates: false,
        };
        self.holds.iter().cloned().chain(self.discoveries.iter().map(proposal)).collect()
    }

    fn pass(&mut self, passed: &Passed) {
        let goal = passed.work.goal();
        if !matches!(goal, Step::Merge | Step::Input) {
            self.setbacks.remove(&passed.work.lane);
        }
        self.last_commit = Some(passed.commit);
        self.finished.insert(goal, passed.spec.clone());
        match goal {
            Step::Plan => {
                self.tasks_stale = self.planned_spec.is_some();
                self.planned_spec = Some(passed.spec.clone());
            }
            Step::Tasks | Step::Implement | Step::Feedback => {
                self.tasks_stale &= goal != Step::Tasks;
                self.planned_spec = Some(passed.spec.clone());
            }
            _ => {}
        }
        match goal {
            Step::Addendum => self.intake.iter_mut().for_each(|intake| intake.findings.clear()),
            Step::Reflect => self.proposals.clone_from(&passed.proposals),
            Step::Review => self.review_laps = self.review_laps.saturating_add(1),
            // A finding that was dealt with calls for another look, whatever it changed.
            Step::Feedback => self.reviewed_code = Some(String::new()),
            _ => {}
        }
        self.reviewed_code = passed.code.clone().or(self.reviewed_code.take());
        if !passed.gates.is_empty() || goal == Step::Implement {
            self.see_gates(&passed.gates, &passed.ticks);
        }
        for task in &passed.work.tasks {
            self.needs_person.remove(&task.key);
            self.setbacks.remove(&task.key);
        }
        self.needs_person.extend(passed.needs_person.clone());
        if let Some(why) = &passed.no_change {
            self.no_change.insert(passed.work.task_ids().join(" "), why.clone());
        }
    }

    fn see_gates(&mut self, gates: &[GateResult], ticks: &str) {
        for gate in gates {
            self.gates_seen.insert(gate.name.clone());
            if gate.result == GateOutcome::Passed {
                self.allowed_red.remove(&gate.name);
            }
        }
        self.verified_ticks = GateResult::prove(gates).then(|| ticks.to_owned());
    }

    fn fail(&mut self, failed: &Failed) {
        let same_goal = |earlier: &Setback| earlier.work.goal() == failed.work.goal();
        let earlier = self.setbacks.remove(&failed.work.lane).filter(same_goal);
        let mut setback = earlier.unwrap_or_else(|| Setback {
            work: failed.work.clone(),
            cause: failed.cause,
            reason: failed.reason.clone(),
            output: String::new(),
            attempt: 0,
            tries: 0,
            malformed: 0,
            needs_fix: false,
            ticked: BTreeSet::new(),
            reply: serde_json::Map::new(),
            undone: Vec::new(),
            conflicts: Vec::new(),
        });
        let got_further = failed.ticked.iter().any(|key| !setback.ticked.contains(key));
        setback.attempt = failed.attempt;
        setback.work = failed.work.clone();
        setback.ticked.extend(failed.ticked.iter().cloned());
        setback.reply.extend(failed.reply.clone());
        setback.needs_fix |= failed.cause == Cause::Check || !failed.conflicts.is_empty();
        setback.undone.clone_from(&failed.undone);
        if failed.cause == Cause::Check || !failed.conflicts.is_empty() {
            setback.conflicts.clone_from(&failed.conflicts);
        }
        if failed.cause != Cause::Outside {
            // A new conflict means that another task got in first, which is no fault of this one.
            if failed.cause != Cause::Check || failed.conflicts.is_empty() {
                setback.tries = if got_further { 1 } else { setback.tries.saturating_add(1) };
            }
            setback.malformed = setback.malformed.saturating_add(u32::from(failed.cause == Cause::Reply));
            setback.cause = failed.cause;
            setback.reason.clone_from(&failed.reason);
            // A fix that crashes must not hide the failure that it was for.
            if !failed.output.is_empty() {
                setback.output.clone_from(&failed.output);
            }
        }
        self.setbacks.insert(failed.work.lane.clone(), setback);
    }

    fn unblock(&mut self, task: Option<&str>, answer: Option<&str>) {
        let applies = |key: &str| task.is_none_or(|task| task == key);
        if let Some(answer) = answer {
            let of_tasks = self.blocked_tasks.iter().chain(&self.needs_person).filter(|(key, _)| applies(key));
            let reasons = self.blocked.iter().filter(|_| task.is_none()).chain(of_tasks.map(|(_, reason)| reason));
            let text = self.block_answers.entry(task.unwrap_or_default().to_owned()).or_default();
            text.extend(reasons.map(|reason| format!("Blocked: {reason}\n")).chain([format!("Answer: {answer}\n")]));
        }
        if task.is_none() {
            self.blocked = None;
            self.waiting = None;
            self.review_laps = 0;
            self.intake.iter_mut().for_each(|intake| intake.fixes = 0);
        }
        self.blocked_tasks.retain(|key, _| !applies(key));
        self.needs_person.retain(|key, _| !applies(key));
        for (_, setback) in self.setbacks.iter_mut().filter(|(lane, _)| applies(lane)) {
            (setback.tries, setback.malformed) = (0, 0);
        }
    }
}
