//! Researchers, side by side. Each has a lane and a throwaway copy of the repository, so they share
//! no file and can change nothing; only the reply is kept, and it is recorded as soon as it is there.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context as _, Result};

use crate::catalog::{Context, Loaded};
use crate::error::Code;
use crate::files::{Disk, Files};
use crate::git::{Oid, Worktree};
use crate::redact::Redactor;
use crate::runner::agent::Agent;
use crate::runner::transaction::{Answer, Attempt};
use crate::runner::{Held, Labelled, Notice, Observer, Options, Outcome, Runner, Session, workspace};
use crate::spec::text::decode;
use crate::store::{Cause, Claim, Failed, Happened, Id, Passed, Step, key};
use crate::workflow::intake::{self, replies};
use crate::workflow::{Feature, Next, RESEARCH};

const DEFAULT_AT_ONCE: usize = 3;

/// What the researchers have in common.
struct Study<'a> {
    observer: &'a dyn Observer,
    options: Options,
    claim: Claim,
    agent: Agent,
    redactor: Redactor,
    /// Each one's share of what is left of the budget.
    budget: Option<f64>,
    home: &'a Path,
    worktree: &'a Worktree,
    head: Oid,
    tree: Oid,
}

impl Session<'_> {
    /// Runs every researcher that has not returned. The outcome is that of the first that failed, if any did.
    pub(in crate::runner) fn research(&self, loaded: &Loaded, next: &Next) -> Result<Outcome> {
        let (values, works) = (&self.context.settings.values, intake::researchers(&loaded.feature));
        let at_once = values.parsed::<std::num::NonZeroUsize>("maxResearchers")?.map_or(DEFAULT_AT_ONCE, usize::from);
        let (now, home) =
            (self.snapshot(None)?, workspace::home(self.context)?.join(format!(".research-{}", key(self.id()))));
        let study = Study {
            observer: self.runner.observer,
            options: self.runner.options.clone(),
            claim: self.held.claim.clone(),
            agent: self.runner.ready_agent(Step::Research, &self.disk())?,
            redactor: self.redactor(),
            budget: self.budget(&loaded.feature)?.map(|left| left / works.len() as f64),
            home: &home,
            worktree: &self.worktree,
            head: now.head,
            tree: self.own_tree(&now)?,
        };
        // A run that was killed leaves its copies behind.
        let _ = std::fs::remove_dir_all(&home);
        let (researchers, queue) = (works.len(), Mutex::new(works.into_iter()));
        let take = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        let results: Vec<Result<Outcome>> = std::thread::scope(|scope| {
            let start = |_| {
                let (context, study, folder, take) = (self.context.clone(), &study, &self.folder, &take);
                scope.spawn(move || {
                    let mut results = Vec::new();
                    while let Some(work) = take().filter(|_| results.iter().all(Result::is_ok)) {
                        let loaded = context.catalog().and_then(|catalog| catalog.load(folder));
                        results.push(
                            loaded.and_then(|loaded| study.run(&context, &loaded, &Next { work, ..next.clone() })),
                        );
                    }
                    results
                })
            };
            let threads: Vec<_> = (0..at_once.min(researchers)).map(start).collect();
            threads
                .into_iter()
                .flat_map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        });
        let _ = std::fs::remove_dir_all(&home);
        let mut outcomes = results.into_iter().collect::<Result<Vec<_>>>()?;
        let first_failed = outcomes.iter().position(|outcome| matches!(outcome, Outcome::Failed { .. }));
        let mut outcome = outcomes.swap_remove(first_failed.unwrap_or(0));
        if let Outcome::Passed(passed) = &mut outcome {
            passed.work.topic = None;
            passed.reply = Some("every researcher has returned".to_owned());
        }
        Ok(outcome)
    }
}

impl Study<'_> {
    fn run(&self, context: &Context, loaded: &Loaded, next: &Next) -> Result<Outcome> {
        let (feature, work) = (&loaded.feature, &next.work);
        let lane = Labelled { observer: self.observer, label: format!("{} ({})", feature.id(), work.lane) };
        let (runner, path) = (Runner::new(context, &lane, self.options.clone()), self.home.join(&work.lane));
        std::fs::create_dir_all(&path).with_context(|| format!("cannot create {}", path.display()))?;
        let copy = context.repo.checkout(self.worktree).copy_aside(&path, self.head, self.tree)?;
        let session = Session::within(&runner, &feature.folder, copy, Held::share(context, feature.id(), &self.claim)?);
        let attempt = session.begin_aside(feature, work, self.agent.name(), self.tree)?;
        let mut answer = Answer::default();
        let called = session.call(&self.agent, loaded, next, &attempt, self.budget, &mut answer);
        let (cause, reason) = match &called {
            Ok(None) => match self.record(&session, feature, &attempt, &answer)? {
                Ok(outcome) => {
                    lane.notice(Notice::Ended { feature: feature.id(), outcome: &outcome });
                    return Ok(outcome);
                }
                Err(why) => (Cause::Reply, why),
            },
            Ok(Some(crash)) => (Cause::Crash, crash.clone()),
            Err(error) => (Cause::Outside, format!("{error:#}")),
        };
        let reason = self.redactor.apply(&reason);
        let failed =
            Failed { cost: answer.cost, ..session.failure(work.clone(), attempt.number, cause, reason.clone()) };
        let stop =
            session.write(|transaction| session.count_failure(transaction, Happened::StepFailed(Box::new(failed))))?;
        called?;
        let outcome = Outcome::Failed { work: work.clone(), reason };
        lane.notice(Notice::Ended { feature: feature.id(), outcome: &outcome });
        match stop {
            Some(reason) => {
                let hint = format!("`{}` tries again.", crate::runner::command_for("unblock", feature.id()));
                Err(crate::runner::blocked(Code::Blocked, reason, hint))
            }
            None => Ok(outcome),
        }
    }

    /// Records the findings, or returns why the reply has none.
    fn record(
        &self,
        session: &Session,
        feature: &Feature,
        attempt: &Attempt,
        answer: &Answer,
    ) -> Result<Result<Outcome, String>> {
        // Agents that know Spec Kit write their findings to its file, whatever they are told.
        let (file, repo) = (feature.file(RESEARCH), &session.context.repo);
        let known = repo.files(self.tree).read(&file)?;
        let written = Disk(session.worktree.path.clone())
            .read(&file)
            .ok()
            .flatten()
            .filter(|bytes| Some(bytes) != known.as_ref());
        let text = format!("{}\n\n{}", answer.text, decode(&written.unwrap_or_default()));
        let stage = match replies::read(feature, &attempt.work, &text, &|text| self.redactor.apply(text)) {
            Ok(stage) => stage,
            Err(why) => return Ok(Err(why)),
        };
        let passed = Box::new(Passed {
            work: attempt.work.clone(),
            attempt: attempt.number,
            agent: attempt.agent.clone(),
            claim: attempt.claim.clone(),
            commit: Id(self.head),
            tree: Id(repo.tree_of(self.head)?),
            cost: answer.cost,
            gates: Vec::new(),
            verified: false,
            summary: String::new(),
            reply: stage.as_ref().map(|stage| stage.summary()),
            created: Vec::new(),
            changed: Vec::new(),
            deleted: Vec::new(),
            no_change: None,
            proposals: Vec::new(),
            needs_person: Default::default(),
            spec: feature.docs.spec_fingerprint(),
            ticks: feature.docs.ticks_fingerprint(),
            code: None,
        });
        session.write(|transaction| {
            transaction.append(feature.id(), Happened::StepPassed(passed.clone()))?;
            super::append(transaction, feature.id(), stage.as_slice())
        })?;
        Ok(Ok(Outcome::Passed(passed)))
    }
}
