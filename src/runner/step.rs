//! One step from decision to outcome, with the agent run between the transaction's two halves.

use std::ffi::OsString;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::agent::{Agent, Call, Ending};
use super::oversight::Surroundings;
use super::transaction::{Answer, Attempt, Open, Refusal, Verdict};
use super::{
    Notice, Outcome, Runner, Session, blocked, command_for, gates, interrupted, limit_reached, prompt, workspace,
};
use crate::catalog::Loaded;
use crate::error::Failure;
use crate::files::Files;
use crate::git::Oid;
use crate::process::{Excerpt, interrupt};
use crate::project::allowed_commands;
use crate::spec::docs::reply;
use crate::store::{Cause, Cost, Happened, Step, Timestamp};
use crate::workflow::steps::{Writes, profile};
use crate::workflow::{Decision, Feature, Next, Wait};

/// The pause after a usage limit that names no time. It doubles up to the longest.
const FIRST_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_secs(15 * 60);
const DEFAULT_LIMIT_WAIT: Duration = Duration::from_secs(12 * 3600);

impl Runner<'_> {
    /// Fails if the agent for this step is missing or logged out. Each agent is asked once.
    pub fn ready_agent(&self, step: Step, files: &dyn Files) -> Result<Agent> {
        let agent = prompt::agent_for(self.context, step, files)?;
        if self.is_first_time(&format!("agent {}", agent.name())) {
            let place = self.context.repo.root().unwrap_or(self.context.repo.common_dir());
            agent.preflight(place)?.into_iter().for_each(|notice| self.note(notice));
        }
        Ok(agent)
    }

    /// Reports whatever would stop this step's agent, or any named for a later step, before a
    /// branch or worktree is made.
    pub fn preflight(&self, step: Step, files: &dyn Files) -> Result<()> {
        self.context.repo.require_identity()?;
        if profile(step).writes != Writes::ByTool {
            let has_own = |step: &Step| self.context.settings.values.has(&format!("agent.{step}"));
            for step in [step].into_iter().chain(Step::ALL.iter().copied().filter(has_own)) {
                self.ready_agent(step, files)?;
            }
        }
        Ok(())
    }

    /// What a decision to wait means for a command that was to act.
    pub fn stop_for(&self, loaded: &Loaded, wait: Wait, reason: String) -> Result<Outcome> {
        self.stop_to_ask(loaded, wait, &reason)?;
        let command = |verb| command_for(verb, loaded.feature.id());
        let (code, hint) = match wait {
            Wait::Landing => return Ok(Outcome::Finished { reason }),
            Wait::Unblock => ("blocked", format!("When that is dealt with, run `{}`.", command("unblock"))),
            Wait::Dependency => {
                ("dependency_unfinished", format!("Run `{}` first.", command_for("run", &loaded.feature.waits_for[0])))
            }
            Wait::Person => (
                "needs_person",
                format!("Tick them in {}, then run `{}`.", loaded.tasks_path().display(), command("run")),
            ),
            Wait::Detail | Wait::Answers | Wait::Route | Wait::Approach => {
                ("needs_answer", format!("Run `{}`.", command("answer")))
            }
            Wait::Approval if !loaded.feature.state.progress.discoveries.is_empty() => (
                "needs_approval",
                format!("`{} ID` adds one, and `{} --dismiss ID` drops it.", command("approve"), command("discover")),
            ),
            Wait::Approval => ("needs_approval", format!("Look at the change, then run `{}`.", command("approve"))),
        };
        Err(blocked(code, reason, hint))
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
                    "unknown_gate",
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
                let loaded = self.load_with_inputs()?;
                let decision = loaded.decide(self.context)?;
                if matches!(decision, Decision::Wait(Wait::Landing, _)) || decision.step() == Some(Step::Land) {
                    self.note_complete(&loaded)?;
                }
                let next = match decision {
                    Decision::Wait(wait, _) if self.runner.consult(&loaded, wait)? => continue,
                    Decision::Done => return self.note_merged(&loaded),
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

    /// Makes the `attempt` again after each usage limit that it meets.
    pub(super) fn patiently<T>(&self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let (mut pause, started) = (FIRST_PAUSE, Instant::now());
        loop {
            let outcome = attempt();
            let Some(limit) = outcome.as_ref().err().and_then(|error| error.downcast_ref::<UsageLimit>()) else {
                return outcome;
            };
            // A little past the named time, because clocks differ.
            let named = limit.resets_at.map(|time| time.since(Timestamp::now()) + Duration::from_secs(1));
            let wait = named.filter(|wait| *wait > Duration::from_secs(1) || pause == FIRST_PAUSE).unwrap_or(pause);
            pause = (pause * 2).min(LONGEST_PAUSE);
            self.wait_out(limit, wait, started)?;
        }
    }

    fn wait_out(&self, limit: &UsageLimit, wait: Duration, since: Instant) -> Result<()> {
        let longest = self.context.settings.values.duration("limitWait")?.unwrap_or(DEFAULT_LIMIT_WAIT);
        let (end, until) = (Instant::now() + wait, Timestamp::now().plus(wait));
        if end > since + longest || self.runner.options.deadline.is_some_and(|deadline| end > deadline) {
            return Err(limit_reached(
                "usage_limit",
                format!("{limit}; it lasts until about {until}, which is longer than this run may wait"),
            ));
        }
        self.runner.note(format!("{limit}. Waiting until {until}"));
        self.began(format!("waiting for the usage limit to end at {until}"));
        if interrupt::sleep(wait) { Ok(()) } else { Err(interrupted()) }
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
        let mut open = self.begin(loaded, next, agent.as_ref().map_or("none", Agent::name), merging)?;
        let mut answer = Answer::default();
        if lacks_only_proof {
            answer.data.insert("no_change".to_owned(), "it was marked completed and wired already".into());
        }
        let acted = merging.map_or(Ok(()), |commit| self.start_merge(&mut open, commit)).and_then(|()| match &agent {
            Some(agent) => self.call(agent, loaded, next, &open.attempt, budget, &mut answer),
            None => Ok(None),
        });
        match acted {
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
            Err(error)
                if open.is_answered()
                    && (Failure::is(&error, "commit_failed") || Failure::is(&error, "setup_failed")) =>
            {
                Err(error)
            }
            Err(error) => {
                let keep = !Failure::is(&error, "claim_superseded") && !interrupt::requested();
                self.abandon(&open, error, answer, keep)
            }
        }
    }

    /// Ends the attempt for a reason that is no fault of the work, and passes that reason on.
    fn abandon(&self, open: &Open, error: anyhow::Error, answer: &Answer, keep: bool) -> Result<Outcome> {
        if let Err(also) = self.set_back(open, Refusal::new(Cause::Outside, format!("{error:#}")), answer, keep)
            && !Failure::is(&also, "claim_superseded")
        {
            self.runner.warn(format!("the step could not be ended, which the next run will do: {also:#}"));
        }
        Err(error)
    }

    /// What is left of `--max-cost`, which counts the feature's earlier runs too.
    pub(super) fn budget(&self, feature: &Feature) -> Result<Option<f64>> {
        let limit = self.runner.options.max_cost.or(self.context.settings.values.dollars("maxCost")?);
        let (Some(limit), cost) = (limit, feature.state.cost) else { return Ok(None) };
        let spent = cost.usd.unwrap_or(0.0);
        if spent >= limit {
            return Err(limit_reached(
                "budget_reached",
                format!("the budget of ${limit:.2} is reached: {} has cost ${spent:.2}", self.id()),
            ));
        }
        Ok(Some(limit - spent))
    }

    /// Runs the agent and fills in `answer`. Returns why it crashed, if it did.
    pub(super) fn call(
        &self,
        agent: &Agent,
        loaded: &Loaded,
        next: &Next,
        attempt: &Attempt,
        budget: Option<f64>,
        answer: &mut Answer,
    ) -> Result<Option<String>> {
        let (settings, disk) = (&self.context.settings, self.disk());
        let time_left = self.runner.options.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let timeout = time_left.map_or(settings.step_timeout, |left| left.min(settings.step_timeout));
        let mut allowed: Vec<String> = settings.values.all("allow").map(str::to_owned).collect();
        if profile(next.work.step).writes == Writes::Code || matches!(next.work.step, Step::Accept | Step::Review) {
            let gates = gates::resolve(self.context, Some((self.id(), &loaded.feature.state.progress)), &disk)?;
            allowed.extend(gates.into_iter().map(|gate| gate.command).chain(allowed_commands(&disk)?));
        }
        if !next.work.tasks.is_empty() {
            allowed.extend(["git speckit block", "git speckit discover"].map(str::to_owned));
        }
        let call = Call {
            cwd: &self.worktree.path,
            prompt: &prompt::build(self.context, loaded, next, &disk, &attempt.conflicts)?,
            env: &self.agent_environment(attempt)?,
            allowed: &allowed,
            web: next.work.step == Step::Research,
            timeout,
            mark: &attempt.claim,
            transcript: &self.store().transcript_path(self.id(), attempt.clock),
            budget_usd: budget,
        };
        self.began(if attempt.number > 1 {
            format!("{}, attempt {}", next.work, attempt.number)
        } else {
            next.work.to_string()
        });
        let (surroundings, started) = (Surroundings::of(self.context)?, Instant::now());
        let reply =
            agent.run(&call, &mut |line| self.runner.observer.notice(Notice::Activity { feature: self.id(), line }))?;
        let usage = reply.usage;
        answer.cost = Cost {
            agent_calls: 1,
            seconds: started.elapsed().as_millis() as f64 / 1000.0,
            input_tokens: usage.input_tokens,
            output_tokens: usage.output_tokens,
            cached_tokens: usage.cached_tokens,
            usd: usage.cost_usd,
        };
        self.oversee(&surroundings, &loaded.feature, attempt)?;
        if budget.is_some() && usage.cost_usd.is_none() && reply.ending == Ending::Finished {
            self.runner.warn(format!("the budget cannot be enforced: the {} agent reports no cost", agent.name()));
        }
        if reply.lingered {
            self.runner.warn("the agent gave its result and did not exit, so it was ended; its work counts");
        }
        if !reply.denied.is_empty() {
            self.runner.warn(format!(
                "the agent was refused {}; `git config --add speckit.allow COMMAND` permits a command",
                reply.denied.join("; ")
            ));
        }
        match reply.ending {
            Ending::Finished if !self.worktree.path.exists() => {
                return Ok(Some("the agent deleted its worktree".to_owned()));
            }
            Ending::Finished => {}
            Ending::Failed(why) => return Ok(Some(format!("the agent failed: {}", Excerpt::of(&why, 600)))),
            Ending::TimedOut if timeout < settings.step_timeout => {
                return Err(limit_reached("time_limit", "the time limit is reached"));
            }
            Ending::TimedOut => {
                return Ok(Some(format!(
                    "the agent timed out after {} (speckit.stepTimeout)",
                    humantime::format_duration(timeout)
                )));
            }
            Ending::Interrupted => return Err(interrupted()),
            Ending::OverBudget => {
                return Err(limit_reached("budget_reached", "the budget was reached during the step"));
            }
            Ending::Limited { resets_at, message } => {
                return Err(UsageLimit { resets_at: resets_at.map(Timestamp::from_unix), message }.into());
            }
            Ending::Unauthorized(why) => crate::fail!(
                "agent_logged_out",
                format!("the {} agent cannot work: {why}", agent.name()),
                agent.login_hint()
            ),
        }
        self.checkout().clear_stale_locks();
        *answer = Answer { cost: answer.cost, ..self.read_reply(&loaded.feature, &attempt.work, reply.text) };
        Ok(None)
    }

    /// The reply without secrets, its data on top of what earlier attempts at the same work reported.
    pub fn read_reply(&self, feature: &Feature, work: &crate::store::Work, text: String) -> Answer {
        let setback =
            feature.state.progress.setbacks.get(&work.lane).filter(|setback| setback.work.goal() == work.goal());
        let mut data = setback.map(|setback| setback.reply.clone()).unwrap_or_default();
        match reply::data(&text) {
            Ok(found) => data.extend(found.unwrap_or_default()),
            Err(_) if work.is_for_reply() => {}
            Err(why) => self.runner.warn(format!("the JSON that ends the agent's reply is ignored: {why}")),
        }
        let redactor = self.redactor();
        data.values_mut().for_each(|value| redactor.apply_within(value));
        Answer { text: redactor.apply(&text), data, cost: Cost::default() }
    }

    fn agent_environment(&self, attempt: &Attempt) -> Result<Vec<(String, OsString)>> {
        let folder = &self.folder;
        // Spec Kit's scripts start from the project, and so do the paths that they are given.
        let project =
            self.context.subproject_of(&folder.path).filter(|it| self.worktree.path.join(it).join(".specify").is_dir());
        let in_project = project.and_then(|project| folder.path.get(project.len() + 1..));
        let own = [
            ("SPECKIT_STEP", attempt.work.step.to_string()),
            ("SPECKIT_FEATURE", folder.id.clone()),
            ("SPECKIT_FEATURE_DIR", folder.path.clone()),
            ("SPECKIT_TASKS", attempt.work.task_ids().join(" ")),
            ("SPECKIT_ATTEMPT", attempt.number.to_string()),
            ("SPECIFY_FEATURE_DIRECTORY", in_project.unwrap_or(&folder.path).to_owned()),
            // Older versions of Spec Kit select the feature by this instead.
            ("SPECIFY_FEATURE", folder.id.clone()),
            ("SPECIFY_FEATURE_NO_PERSIST", "1".to_owned()),
        ];
        let mut environment = gates::environment(self.context, &self.worktree)?;
        environment.extend(own.map(|(name, value)| (name.to_owned(), value.into())));
        environment.extend(project.map(|it| ("SPECIFY_INIT_DIR".to_owned(), self.worktree.path.join(it).into())));
        environment.extend(attempt.work.topic.as_ref().map(|topic| ("SPECKIT_TOPIC".to_owned(), topic.into())));
        Ok(environment)
    }
}

/// The agent may not work for now. The step is rolled back, and tried again afterwards at no cost in retries.
#[derive(Debug, thiserror::Error)]
#[error("the agent has hit a usage limit: {message}")]
struct UsageLimit {
    resets_at: Option<Timestamp>,
    message: String,
}
