//! How far a feature's work has come, and what each event does to that.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::store::intake::{Intake, Round};
use crate::store::{
    Cause, Discovery, Failed, GateOutcome, GateResult, Happened, Hold, Id, Passed, PullRef, Step, Work,
};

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
    pub waiting: Option<Waiting>,
    pub landed: Option<Landing>,
    /// The commit of an earlier landing, which the base branch has lost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dropped: Option<Id>,
    /// The feature was done once, so ticks on the base branch no longer mean that it is.
    pub reopened: bool,
    /// The landing from before it was reopened, until there is another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub landed_before: Option<Box<Landing>>,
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

/// Why the last step could not go on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Waiting {
    pub on: Awaited,
    /// For people to read. Nothing is decided by its words.
    pub reason: String,
}

/// Where something has to change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Awaited {
    /// In the repository, as with a red gate or a conflict.
    Repository,
    /// On the pull request, as with its checks or its review.
    Pull,
    /// The forge was asked to merge the pull request, and has not yet.
    Merge,
}

impl Waiting {
    pub fn on_repository(reason: String) -> Waiting {
        Waiting { on: Awaited::Repository, reason }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Landing {
    pub commit: Option<Id>,
    /// The tip of the feature's branch that it stands for.
    pub head: Option<Id>,
    /// The tree of the feature's folder in `commit`.
    pub folder: Option<Id>,
    /// The clone that recorded it, if its own base branch had `commit` by then.
    pub seen_in: Option<String>,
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
    /// Nothing of the last attempt is left in the worktree.
    #[serde(default)]
    pub rolled_back: bool,
    /// What the last attempt had changed before it was rolled back.
    #[serde(default)]
    pub undone: Vec<String>,
    /// The files that wait for a `resolve` step.
    #[serde(default)]
    pub conflicts: Vec<String>,
}

impl Setback {
    /// With no attempt counted yet.
    fn before(failed: &Failed) -> Setback {
        Setback {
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
            rolled_back: false,
            undone: Vec::new(),
            conflicts: Vec::new(),
        }
    }

    fn add(&mut self, failed: &Failed) {
        let got_further = failed.ticked.iter().any(|key| !self.ticked.contains(key));
        self.attempt = failed.attempt;
        self.work = failed.work.clone();
        self.ticked.extend(failed.ticked.iter().cloned());
        self.reply.extend(failed.reply.clone());
        self.needs_fix |= failed.cause == Cause::Check || !failed.conflicts.is_empty();
        self.rolled_back = failed.rolled_back;
        self.undone.clone_from(&failed.undone);
        if failed.cause == Cause::Check || !failed.conflicts.is_empty() {
            self.conflicts.clone_from(&failed.conflicts);
        }
        if failed.cause != Cause::Outside {
            // A new conflict means that another task got in first, which is no fault of this one.
            if failed.cause != Cause::Check || failed.conflicts.is_empty() {
                self.tries = if got_further { 1 } else { self.tries.saturating_add(1) };
            }
            self.malformed = self.malformed.saturating_add(u32::from(failed.cause == Cause::Reply));
            self.cause = failed.cause;
            self.reason.clone_from(&failed.reason);
            // A fix that crashes must not hide the failure that it was for.
            if !failed.output.is_empty() {
                self.output.clone_from(&failed.output);
            }
        }
    }

    /// What the next attempt is told.
    pub fn account(&self) -> String {
        let undone = match self.undone.is_empty() {
            true => String::new(),
            false => format!("\nIt had changed {}, and that was rolled back.", self.undone.join(", ")),
        };
        format!("{}{undone}\n{}", self.reason, self.output)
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

    pub(super) fn apply(&mut self, happened: &Happened) {
        match happened {
            Happened::Started { reopened: true, .. } => {
                let landed_before = self.landed.take().map(Box::new).or(self.landed_before.take());
                *self = Progress { landed_before, ..Progress::reopened() };
            }
            Happened::StepStarted { .. } => self.waiting = None,
            Happened::StepPassed(passed) => self.pass(passed),
            Happened::StepFailed(failed) => self.fail(failed),
            Happened::StepSkipped { step, code, .. } => self.skip(*step, code.as_ref()),
            Happened::Verified { commit, gates, ticks } => self.verify(*commit, gates, ticks),
            Happened::RedAllowed { gates } => self.allowed_red.extend(gates.iter().cloned()),
            Happened::Held(hold) => {
                self.holds.retain(|known| known.id != hold.id);
                self.holds.push(hold.clone());
            }
            Happened::Discovered(found) => {
                self.discoveries.retain(|known| known.id != found.id);
                self.discoveries.push(found.clone());
            }
            Happened::Approved { id } | Happened::Dismissed { id } => {
                self.holds.retain(|hold| hold.id != *id);
                self.discoveries.retain(|found| found.id != *id);
            }
            Happened::Blocked { reason, task: None } => self.blocked = Some(reason.clone()),
            Happened::Blocked { reason, task: Some(task) } => {
                self.blocked_tasks.insert(task.key.clone(), reason.clone());
            }
            Happened::Unblocked { task, answer } => {
                self.unblock(task.as_ref().map(|task| task.key.as_str()), answer.as_deref())
            }
            Happened::Waiting(waiting) => self.waiting = Some(waiting.clone()),
            Happened::ReviewCarried { code } => self.reviewed_code = Some(code.clone()),
            Happened::Stage(stage) => self.reach(stage),
            Happened::PullOpened(pull) => self.pull = Some(pull.clone()),
            Happened::LandingDropped { .. } => self.drop_landing(),
            Happened::Landed { landing, .. } => {
                (self.landed, self.landed_before) = (Some(landing.clone()), None);
                (self.waiting, self.blocked) = (None, None);
                self.setbacks.clear();
            }
            Happened::Restored { progress, .. } => *self = (**progress).clone(),
            _ => {}
        }
    }

    /// That of a feature which was done, and begins again.
    pub fn reopened() -> Progress {
        Progress { reopened: true, ..Progress::default() }
    }

    /// Back to where only landing is left.
    pub fn drop_landing(&mut self) {
        if let Some(landing) = self.landed.take() {
            (self.dropped, self.pull) = (landing.commit, None);
        }
    }

    fn skip(&mut self, step: Step, code: Option<&String>) {
        self.setbacks.remove("");
        self.finished.insert(step, String::new());
        self.reviewed_code = code.cloned().or(self.reviewed_code.take());
    }

    fn verify(&mut self, commit: Id, gates: &[GateResult], ticks: &str) {
        self.last_commit = Some(commit);
        self.see_gates(gates, ticks);
        if GateResult::prove(gates) {
            self.setbacks.retain(|_, setback| setback.work.goal() != Step::Land);
        }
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
        let mut setback = earlier.unwrap_or_else(|| Setback::before(failed));
        setback.add(failed);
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
