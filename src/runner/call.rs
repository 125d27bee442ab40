//! One call of the agent: what it is given, and what its ending means for the step.

use std::ffi::OsString;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::agent::{Agent, Call, Ending, Reply};

use super::patience::UsageLimit;
use super::transaction::{Answer, Attempt};
use super::{Notice, Runner, Session, gates, interrupted, limit_reached, prompt};
use crate::catalog::Loaded;
use crate::error::Code;
use crate::files::Files;
use crate::process::Excerpt;
use crate::project::allowed_commands;
use crate::spec::docs::reply;
use crate::store::{Cost, Step, Timestamp, Work};
use crate::workflow::steps::{Writes, profile};
use crate::workflow::{Feature, Next};

impl Runner<'_> {
    /// Fails if the agent for this step is missing or logged out. Each agent is asked once.
    pub fn ready_agent(&self, step: Step, files: &dyn Files) -> Result<Agent> {
        let agent = prompt::agent_for(self.context, step, files)?;
        if self.is_first_time(&format!("agent {}", agent.name())) {
            let place = self.context.repo.top();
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
}

impl Session<'_> {
    /// What is left of `--max-cost`, which counts the feature's earlier runs too.
    pub(super) fn budget(&self, feature: &Feature) -> Result<Option<f64>> {
        let limit = self.runner.options.max_cost.or(self.context.settings.values.dollars("maxCost")?);
        let (Some(limit), cost) = (limit, feature.state.cost) else { return Ok(None) };
        let spent = cost.usd.unwrap_or(0.0);
        if spent >= limit {
            return Err(limit_reached(
                Code::BudgetReached,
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
        let call = Call {
            cwd: &self.worktree.path,
            prompt: &prompt::build(self.context, loaded, next, &disk, &attempt.conflicts)?,
            env: &self.agent_environment(attempt)?,
            allowed: &self.commands_allowed(&loaded.feature, &next.work)?,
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
        let started = Instant::now();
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
        self.oversee(attempt, &loaded.feature)?;
        if budget.is_some() && usage.cost_usd.is_none() && reply.ending == Ending::Finished {
            self.runner.warn(format!("the budget cannot be enforced: the {} agent reports no cost", agent.name()));
        }
        self.warn_about(&reply);
        if let Some(crash) = self.crash_in(reply.ending, agent, timeout)? {
            return Ok(Some(crash));
        }
        self.checkout().clear_stale_locks();
        *answer = Answer { cost: answer.cost, ..self.read_reply(&loaded.feature, &attempt.work, reply.text) };
        Ok(None)
    }

    fn commands_allowed(&self, feature: &Feature, work: &Work) -> Result<Vec<String>> {
        let disk = self.disk();
        let mut allowed: Vec<String> = self.context.settings.values.all("allow").map(str::to_owned).collect();
        if profile(work.step).writes == Writes::Code || matches!(work.step, Step::Accept | Step::Review) {
            let gates = gates::resolve(self.context, Some((self.id(), &feature.state.progress)), &disk)?;
            allowed.extend(gates.into_iter().map(|gate| gate.command).chain(allowed_commands(&disk)?));
        }
        if !work.tasks.is_empty() {
            allowed.extend(["git speckit block", "git speckit discover"].map(str::to_owned));
        }
        Ok(allowed)
    }

    fn warn_about(&self, reply: &Reply) {
        if reply.lingered {
            self.runner.warn("the agent gave its result and did not exit, so it was ended; its work counts");
        }
        if !reply.denied.is_empty() {
            self.runner.warn(format!(
                "the agent was refused {}; `git config --add speckit.allow COMMAND` permits a command",
                reply.denied.join("; ")
            ));
        }
    }

    /// Why the attempt counts as crashed, if it does. What is no fault of the attempt is an error.
    fn crash_in(&self, ending: Ending, agent: &Agent, timeout: Duration) -> Result<Option<String>> {
        match ending {
            Ending::Finished => Ok((!self.worktree.path.exists()).then(|| "the agent deleted its worktree".to_owned())),
            Ending::Failed(why) => Ok(Some(format!("the agent failed: {}", Excerpt::of(&why, 600)))),
            Ending::TimedOut if timeout < self.context.settings.step_timeout => {
                Err(limit_reached(Code::TimeLimit, "the time limit is reached"))
            }
            Ending::TimedOut => Ok(Some(format!(
                "the agent timed out after {} (speckit.stepTimeout)",
                humantime::format_duration(timeout)
            ))),
            Ending::Interrupted => Err(interrupted()),
            Ending::OverBudget => Err(limit_reached(Code::BudgetReached, "the budget was reached during the step")),
            Ending::Limited { resets_at, message } => {
                Err(UsageLimit { resets_at: resets_at.map(Timestamp::from_unix), message }.into())
            }
            Ending::Unauthorized(why) => {
                crate::fail!(
                    AgentLoggedOut,
                    format!("the {} agent cannot work: {why}", agent.name()),
                    agent.login_hint()
                )
            }
        }
    }

    /// The reply without secrets, its data on top of what earlier attempts at the same work reported.
    pub fn read_reply(&self, feature: &Feature, work: &Work, text: String) -> Answer {
        let mut data = feature.setback_of(work).map(|setback| setback.reply.clone()).unwrap_or_default();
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
