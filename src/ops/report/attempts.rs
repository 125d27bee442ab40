//! A feature's events paired up into attempts: who tried which step, when, and what came of it.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::store::{Cause, Cost, Event, Happened, Id, Step, Timestamp, Work};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    Failed,
    /// An optional step did not pass, and the feature went on without it.
    Skipped,
    /// Released, interrupted or left by a holder that died, which says nothing about the work.
    Stopped,
    Running,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Attempt {
    pub step: Step,
    pub tasks: Vec<String>,
    /// Such as `implement T001 T002`.
    pub label: String,
    pub attempt: u32,
    /// `worker 2`, the holder of a claim, or the agent of a serial run.
    pub worker: String,
    pub started: Timestamp,
    /// From its start to its end, gates and commit included.
    pub seconds: f64,
    pub outcome: Outcome,
    /// It follows a failed attempt at the same work.
    pub retry: bool,
    pub rolled_back: bool,
    pub reason: Option<String>,
    /// The last word of its holder, from `progress`.
    pub note: Option<String>,
    pub commit: Option<Id>,
    pub cost: Cost,
    #[serde(skip)]
    pub task_keys: Vec<String>,
}

impl Attempt {
    fn begin(work: &Work, number: u32, worker: String, started: Timestamp) -> Attempt {
        Attempt {
            step: work.step,
            tasks: work.task_ids(),
            label: work.to_string(),
            attempt: number,
            worker,
            started,
            seconds: 0.0,
            outcome: Outcome::Running,
            retry: false,
            rolled_back: false,
            reason: None,
            note: None,
            commit: None,
            cost: Cost::default(),
            task_keys: work.task_keys(),
        }
    }

    pub fn ended(&self) -> Timestamp {
        self.started.plus(std::time::Duration::from_secs_f64(self.seconds))
    }
}

/// Who is named for a step that no agent or worker began, such as a landing that failed.
const THE_TOOL: &str = "git speckit";

#[derive(Default)]
struct Pairing<'a> {
    attempts: Vec<Attempt>,
    /// By lane: the attempt that has not ended, and its claim.
    open: HashMap<&'a str, (usize, &'a str)>,
    /// By lane: the step whose last attempt failed.
    failed: HashMap<&'a str, Step>,
}

impl<'a> Pairing<'a> {
    fn end(&mut self, lane: &str, work: &Work, event: &Event, outcome: Outcome, cost: Cost) -> &mut Attempt {
        let index = self.open.remove(lane).map_or(self.attempts.len(), |(index, _)| index);
        if index == self.attempts.len() {
            self.attempts.push(Attempt::begin(work, 1, THE_TOOL.to_owned(), event.timestamp));
        }
        let attempt = &mut self.attempts[index];
        // What a dead holder left is recorded when it is found, which may be days later.
        attempt.seconds = match attempt.outcome {
            Outcome::Stopped => cost.seconds,
            _ => event.timestamp.since(attempt.started).as_secs_f64(),
        };
        (attempt.outcome, attempt.cost) = (outcome, cost);
        attempt
    }

    fn lose(&mut self, is_lost: impl Fn(&str) -> bool) {
        for (index, _) in self.open.values().filter(|(_, claim)| is_lost(claim)) {
            self.attempts[*index].outcome = Outcome::Stopped;
        }
    }

    fn take(&mut self, event: &'a Event, holders: &HashMap<&str, &str>) {
        match &event.happened {
            Happened::StepStarted { work, attempt, agent, claim, worker, .. } => {
                let holder = || holders.get(claim.as_str()).copied().unwrap_or(agent).to_owned();
                let worker = worker.map_or_else(holder, |number| format!("worker {number}"));
                let retry = *attempt > 1 && self.failed.remove(work.lane.as_str()) == Some(work.goal());
                if let Some((replaced, _)) = self.open.insert(&work.lane, (self.attempts.len(), claim)) {
                    self.attempts[replaced].outcome = Outcome::Stopped;
                }
                self.attempts.push(Attempt { retry, ..Attempt::begin(work, *attempt, worker, event.timestamp) });
            }
            Happened::StepPassed(passed) => {
                self.end(&passed.work.lane, &passed.work, event, Outcome::Passed, passed.cost).commit =
                    Some(passed.commit);
            }
            Happened::StepFailed(failed) => {
                let outcome = if failed.cause == Cause::Outside { Outcome::Stopped } else { Outcome::Failed };
                if outcome == Outcome::Failed {
                    self.failed.insert(&failed.work.lane, failed.work.goal());
                }
                let attempt = self.end(&failed.work.lane, &failed.work, event, outcome, failed.cost);
                (attempt.reason, attempt.rolled_back) = (Some(failed.reason.clone()), failed.rolled_back);
            }
            Happened::StepSkipped { step, reason, cost, .. } => {
                self.end("", &Work::new(*step), event, Outcome::Skipped, *cost).reason = Some(reason.clone());
            }
            Happened::Claimed { superseded, .. } => self.lose(|claim| superseded.iter().any(|id| id == claim)),
            Happened::Noted { claim, note } => {
                for (index, _) in self.open.values().filter(|(_, held)| held == claim) {
                    self.attempts[*index].note = Some(note.clone());
                }
            }
            _ => {}
        }
    }
}

/// The attempts in the order in which they began. One that has not ended is running if its claim is live.
pub fn of(events: &[Event], live_claims: &[String], now: Timestamp) -> Vec<Attempt> {
    let self_driven = events.iter().filter_map(|event| match &event.happened {
        Happened::Claimed { claim, holder, superseded, .. } if superseded.is_empty() => Some((&**claim, &**holder)),
        _ => None,
    });
    let (holders, mut pairing) = (self_driven.collect(), Pairing::default());
    events.iter().for_each(|event| pairing.take(event, &holders));
    pairing.lose(|claim| !live_claims.iter().any(|id| id == claim));
    for attempt in pairing.attempts.iter_mut().filter(|attempt| attempt.outcome == Outcome::Running) {
        attempt.seconds = now.since(attempt.started).as_secs_f64();
    }
    pairing.attempts
}

/// The stretches of time in which at least one of these attempts was under way, in order.
pub fn busy_periods<'a>(attempts: impl Iterator<Item = &'a Attempt>) -> Vec<(Timestamp, Timestamp)> {
    let mut periods: Vec<_> = attempts.map(|attempt| (attempt.started, attempt.ended())).collect();
    periods.sort();
    periods.dedup_by(|later, earlier| {
        let overlaps = later.0 <= earlier.1;
        earlier.1 = if overlaps { earlier.1.max(later.1) } else { earlier.1 };
        overlaps
    });
    periods
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn attempts(events: &[(i64, Value)], live: &[&str]) -> Vec<Attempt> {
        let event = |(second, happened): &(i64, Value)| Event {
            happened: serde_json::from_value(happened.clone()).unwrap(),
            timestamp: Timestamp::from_unix(*second),
            feature: "f".to_owned(),
            clock: 0,
        };
        let live: Vec<String> = live.iter().map(|id| (*id).to_owned()).collect();
        of(&events.iter().map(event).collect::<Vec<_>>(), &live, Timestamp::from_unix(100))
    }

    fn started(lane: &str, attempt: u32, claim: &str) -> Value {
        json!({"type": "step_started", "step": "implement", "lane": lane, "attempt": attempt, "agent": "a", "claim": claim})
    }

    fn failed(lane: &str, cause: &str) -> Value {
        json!({"type": "step_failed", "step": "implement", "lane": lane, "attempt": 1, "claim": "c", "cause": cause,
               "reason": "why", "output": "", "cost": {}, "rolled_back": true, "ticked": [], "reply": {}})
    }

    fn shape(attempts: &[Attempt]) -> Vec<(Outcome, f64, bool)> {
        attempts.iter().map(|attempt| (attempt.outcome, attempt.seconds, attempt.retry)).collect()
    }

    #[test]
    fn lanes_that_interleave_are_paired_apart_and_only_a_failure_makes_a_retry() {
        let events = [
            (0, started("x", 1, "c")),
            (5, started("y", 1, "d")),
            (10, failed("x", "crash")),
            (25, failed("y", "outside")),
            (40, started("x", 2, "c")),
            (50, started("y", 2, "gone")),
        ];
        let found = attempts(&events, &["c"]);
        let expected = [
            (Outcome::Failed, 10.0, false),
            (Outcome::Stopped, 20.0, false),
            (Outcome::Running, 60.0, true),
            (Outcome::Stopped, 0.0, false),
        ];
        assert_eq!(shape(&found), expected);
        let periods = [(0, 25), (40, 100)].map(|(from, to)| (Timestamp::from_unix(from), Timestamp::from_unix(to)));
        assert_eq!(busy_periods(found.iter()), periods);
    }

    #[test]
    fn the_time_until_a_dead_run_is_found_is_not_work() {
        let taken = json!({"type": "claimed", "claim": "d", "holder": "h", "fence": 2, "superseded": ["c"]});
        let found = attempts(&[(0, started("", 1, "c")), (90, taken), (91, failed("", "outside"))], &[]);
        assert_eq!(shape(&found), [(Outcome::Stopped, 0.0, false)]);
    }
}
