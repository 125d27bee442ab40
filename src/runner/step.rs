//! One step from decision to outcome, with the agent run between the transaction's two halves.

use anyhow::Result;

use super::agent::Agent;
use super::transaction::{Answer, NO_AGENT, Open, Refusal, Verdict};
use super::{Outcome, Session, gates, workspace};
use crate::catalog::Loaded;
use crate::error::{Code, Failure};
use crate::git::Oid;
use crate::process::{Excerpt, interrupt};
use crate::store::{Cause, Happened, Step};
use crate::workflow::steps::{Writes, profile};
use crate::workflow::{Decision, Feature, Next, Wait};

/// Whether an attempt whose agent has ended stays open after this error.
fn can_wait(open: &Open, error: &anyhow::Error) -> bool {
    match Failure::of(error).code {
        Code::CommitFailed | Code::SetupFailed => true,
        // Nobody else works at a worker's desk, so its files need not be put in order.
        Code::Interrupted | Code::UncommittedOverlap => open.is_at_a_desk(),
        _ => false,
    }
}

impl Session<'_> {
    /// The feature as it stands once people's edits from their own checkout have come over.
    pub fn load_with_inputs(&self) -> Result<Loaded> {
        let loaded = self.load()?;
        let origin = loaded.place.origin.as_ref().filter(|_| !loaded.feature.merged);
        let has_imported = origin.map(|origin| workspace::import(self, origin)).transpose()? == Some(true);
        let allow_red = &self.runner.options.allow_red;
        let allows_more = !allow_red.is_empty() && self.runner.is_first_time(&format!("red {}", self.id()));
        if allows_more {
            let gates = gates::resolve(self.context, Some((self.id(), &loaded.feature.state.progress)), &self.disk())?;
            if let Some(unknown) = allow_red.iter().find(|name| !gates.iter().any(|gate| gate.name == **name)) {
                let known: Vec<&str> = gates.iter().map(|gate| gate.name.as_str()).collect();
                crate::fail!(
                    UnknownGate,
                    format!("there is no gate `{unknown}`"),
                    format!("The gates are: {}.", known.join(", "))
                );
            }
            self.record(Happened::RedAllowed { gates: allow_red.clone() })?;
        }
        if has_imported || allows_more { self.load() } else { Ok(loaded) }
    }

    /// Decides and does exactly one step.
    pub fn step(&self) -> Result<Outcome> {
        self.patiently(|| {
            loop {
                self.keep_up()?;
                let loaded = self.load_with_inputs()?;
                let decision = loaded.decide(self.context)?;
                if matches!(decision, Decision::Wait(Wait::Landing, _)) || decision.step() == Some(Step::Land) {
                    self.note_complete(&loaded)?;
                }
                let next = match decision {
                    Decision::Wait(wait, _) if self.runner.consult(&loaded, wait)? => continue,
                    Decision::Done => return super::note_merged(self.context, &loaded),
                    Decision::Wait(wait, reason) => return self.runner.stop_for(&loaded, wait, reason),
                    Decision::Do(next) => next,
                };
                return match next.work.step {
                    Step::Land => self.land(loaded),
                    Step::Research if next.work.topic.is_some() => self.research(&loaded, &next),
                    _ => self.perform(&loaded, &next, None),
                };
            }
        })
    }

    /// The whole transaction for `next`. With `merging`, that commit is merged in before the agent starts.
    pub(super) fn perform(&self, loaded: &Loaded, next: &Next, merging: Option<Oid>) -> Result<Outcome> {
        let (feature, work) = (&loaded.feature, &next.work);
        // Status blocks that say completed and wired lack only the gates.
        let is_built = |key: &String| feature.task(key).is_some_and(|task| task.done && task.wired);
        let lacks_only_proof =
            work.step == Step::Implement && !work.tasks.is_empty() && work.task_keys().iter().all(is_built);
        let needs_agent = profile(work.step).writes != Writes::ByTool && !lacks_only_proof;
        let agent = needs_agent.then(|| self.runner.ready_agent(work.step, &self.disk())).transpose()?;
        let budget = agent.as_ref().map(|_| self.budget(feature)).transpose()?.flatten();
        let begin = || self.begin(loaded, next, agent.as_ref().map_or(NO_AGENT, Agent::name), merging);
        let (mut open, neighbour) = match agent {
            Some(_) => self.look_around(loaded, begin)?,
            None => (begin()?, None),
        };
        let mut answer = Answer::default();
        if lacks_only_proof {
            answer.data.insert("no_change".to_owned(), "it was marked completed and wired already".into());
        }
        let acted = merging.map_or(Ok(()), |commit| self.start_merge(&mut open, commit)).and_then(|()| match &agent {
            Some(agent) => self.call(agent, loaded, next, &open.attempt, budget, &mut answer),
            None => Ok(None),
        });
        let saved = neighbour.map_or(Ok(()), |neighbour| self.save_overwritten(&open.attempt, &neighbour));
        match acted.and_then(|crash| saved.map(|()| crash)) {
            Ok(None) => self.conclude(open, feature, &answer),
            Ok(Some(crash)) => self.set_back(&open, Refusal::new(Cause::Crash, crash), &answer, false),
            Err(error) => self.abandon(&open, error, &answer, false),
        }
    }

    /// The second half, and the end of the attempt whatever comes of that.
    pub(super) fn conclude(&self, mut open: Open, feature: &Feature, answer: &Answer) -> Result<Outcome> {
        match self.finish(&mut open, feature, answer) {
            Ok(Verdict::Passed(passed)) => Ok(Outcome::Passed(passed)),
            Ok(Verdict::Refused(refusal)) => {
                if !refusal.output.is_empty() {
                    self.runner.note(Excerpt::of(&refusal.output, 1500));
                }
                self.set_back(&open, refusal, answer, true)
            }
            // The agent's part is done and journalled, so the next run goes on from the gates.
            Err(error) if open.is_answered() && can_wait(&open, &error) => Err(error),
            Err(error) => {
                let keep = !Failure::is(&error, Code::ClaimSuperseded) && !interrupt::requested();
                self.abandon(&open, error, answer, keep)
            }
        }
    }

    /// Ends the attempt for a reason that is no fault of the work, and passes that reason on.
    fn abandon(&self, open: &Open, error: anyhow::Error, answer: &Answer, keep: bool) -> Result<Outcome> {
        if let Err(also) = self.set_back(open, Refusal::new(Cause::Outside, format!("{error:#}")), answer, keep)
            && !Failure::is(&also, Code::ClaimSuperseded)
        {
            self.runner.warn(format!("the step could not be ended, which the next run will do: {also:#}"));
        }
        Err(error)
    }
}
