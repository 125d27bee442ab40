//! The land step: bring the branch up to date, prove its tip, and get exactly that onto the base.

mod base;
mod checks;
mod description;
mod inherited;
mod leftover;
mod merge;
mod pull;
mod qa;
mod repair;
mod route;
mod squash;
mod submodules;

use std::fmt::Write;

use anyhow::Result;

pub use base::before_landing;
use route::Route;
pub use route::forge;

use super::transaction::tick_summaries;
use super::{Outcome, Session, blocked, command_for, gates};
use crate::catalog::{Context, Loaded, Stranded, is_finished_at};
use crate::config::Land;
use crate::error::Code;
use crate::fail;
use crate::files::Files;
use crate::forge::Forge;
use crate::git::Oid;
use crate::store::{Cause, Failed, GateResult, Happened, Id, Landing, Progress, Step, Waiting, Work};
use crate::workflow::{Feature, Next, TASKS};

/// The branch's tip, and the gates' results on it.
struct Proven {
    tip: Oid,
    gates: Vec<GateResult>,
}

/// Either the next stage's input, or how the step has ended early.
type Stage<T> = Result<Result<T, Outcome>>;

macro_rules! proceed {
    ($stage:expr) => {
        match $stage? {
            Ok(value) => value,
            Err(outcome) => return Ok(outcome),
        }
    };
}
use proceed;

impl Session<'_> {
    pub(super) fn land(&self, loaded: Loaded) -> Result<Outcome> {
        let (context, progress) = (self.context, &loaded.feature.state.progress);
        let chosen = context.policy_for(self.id())?.land;
        let route = if matches!(chosen, None | Some(Land::Pr)) { Route::of(context)? } else { None };
        let how = match (chosen, route.as_ref().map(|route| &route.forge)) {
            (Some(Land::Pr), None) => fail!(
                NoForge,
                "speckit.land is pr, but the remote is not on GitHub or GitLab",
                "Name the forge with `git config speckit.forge github` or `gitlab`, or use `--land push`."
            ),
            (Some(Land::Push), _) if context.remote.is_none() => {
                fail!(NoRemote, "speckit.land is push, but there is no remote", "Add one, or use `--land local`.")
            }
            (Some(how), _) => how,
            (None, None) => Land::Local,
            (None, Some(forge)) => {
                let question = format!(
                    "Push {} and open a pull request in {} on {}?",
                    self.id(),
                    forge.repository(),
                    forge.name()
                );
                if !self.runner.options.landing_asked
                    && !self.is_published(forge, progress)?
                    && self.runner.observer.confirm(&question) != Some(true)
                {
                    let command = command_for("land", self.id());
                    let reason = format!("it is ready, and nothing is pushed until you run `{command}`");
                    return Err(blocked(
                        Code::LandingNotAsked,
                        reason,
                        "To land without being asked, set speckit.land to pr, push or local.",
                    ));
                }
                Land::Pr
            }
        };
        self.began("land");
        self.checkout().require_no_operation()?;
        let loaded = proceed!(self.commit_inputs(loaded));
        match route {
            Some(route) => self.land_by_pull_request(&route, loaded, false),
            None => self.land_by_squash(loaded, how == Land::Push),
        }
    }

    /// Whether the recorded pull request is real. The record may have been fetched, so it is no consent by itself.
    fn is_published(&self, forge: &Forge, progress: &Progress) -> Result<bool> {
        let (Some(known), Some(branch)) = (&progress.pull, &self.worktree.branch) else { return Ok(false) };
        Ok(forge.find(branch)?.is_some_and(|pull| pull.number >= known.number))
    }

    /// Commits what is the feature's and not yet committed, such as ticks made by hand.
    fn commit_inputs(&self, loaded: Loaded) -> Stage<Loaded> {
        let (repo, now) = (&self.context.repo, self.snapshot(None)?);
        let (own, tasks) = (self.own_tree(&now)?, self.disk().read(&self.file(TASKS))?.unwrap_or_default());
        let carried = super::workspace::carried(&self.worktree);
        let is_equipment = |change: &crate::git::Change| {
            carried.contains(&change.path)
                || crate::project::is_agent_file(&change.name())
                || crate::git::is_under(&change.path, &self.folder.path)
        };
        let left: Vec<String> = repo
            .diff(own, now.work)?
            .iter()
            .filter(|change| !is_equipment(change))
            .take(10)
            .map(|change| change.name().into_owned())
            .collect();
        if !left.is_empty() {
            self.runner.warn(format!(
                "uncommitted changes in {} do not land: {}",
                self.worktree.path.display(),
                left.join(", ")
            ));
        }
        self.left_in_submodules(now.work)?.into_iter().for_each(|warning| self.runner.warn(warning));
        if own == now.head_tree && tick_summaries(&loaded.feature, tasks.clone())? == tasks {
            return Ok(Ok(loaded));
        }
        let next = Next { work: Work::new(Step::Input), reason: String::new(), required: true };
        let outcome = self.perform(&loaded, &next, None)?;
        let loaded = self.load()?;
        let goes_on = matches!(outcome, Outcome::Passed(_)) && loaded.decide(self.context)?.step() == Some(Step::Land);
        Ok(if goes_on { Ok(loaded) } else { Err(outcome) })
    }

    /// Runs the gates on the branch's tip. A failure calls for a fix step. `base` is where it is to land.
    fn prove_tip(&self, feature: &Feature, base: Oid) -> Stage<Proven> {
        let (now, progress) = (self.snapshot(None)?, &feature.state.progress);
        let files = self.context.repo.files(now.head_tree);
        let all = gates::resolve_with_base(self.context, Some((self.id(), progress)), &files, base, now.head)?;
        // The ticks that an earlier pull request brought say nothing of the work that is left.
        let is_ticked_early =
            progress.pull.is_some() && !feature.state.doubts_base && is_finished_at(self.context, &self.folder, base)?;
        let checked = self.check(now.head_tree, &now, &all, progress, false)?;
        let ticks = feature.docs.ticks_fingerprint();
        let is_news = progress.last_commit != Some(Id(now.head)) || progress.verified_ticks.as_ref() != Some(&ticks);
        let reason = format!("the gate {} fails on what would land", checked.failed_names());
        let stop = self.write(|transaction| {
            transaction.note_gates(now.head_tree, &checked.results)?;
            if is_ticked_early && !progress.reopened {
                transaction.append(self.id(), Happened::TickedOnBase { commit: Id(base) })?;
            }
            if all.iter().any(|gate| !progress.gates_seen.contains(&gate.name)) {
                transaction.amend_memo(self.id(), |memo| memo.gates.clone_from(&all))?;
            }
            if is_news && !all.is_empty() {
                transaction.append(
                    self.id(),
                    Happened::Verified { commit: Id(now.head), gates: checked.results.clone(), ticks },
                )?;
            }
            if checked.failures.is_empty() {
                return Ok(None);
            }
            let failed = self.failure_to_land(progress, reason.clone(), checked.output());
            self.count_failure(transaction, Happened::StepFailed(Box::new(failed)))
        })?;
        if checked.failures.is_empty() {
            return Ok(Ok(Proven { tip: now.head, gates: checked.results }));
        }
        self.runner.note(checked.output());
        self.unless_blocked(Outcome::Failed { work: Work::new(Step::Land), reason }, stop).map(Err)
    }

    fn failure_to_land(&self, progress: &Progress, reason: String, output: String) -> Failed {
        let attempt = progress.setbacks.get("").map_or(1, |setback| setback.attempt + 1);
        Failed { output, ..self.failure(Work::new(Step::Land), attempt, Cause::Check, reason) }
    }

    /// Nothing unverified merges unless the user asks for it.
    fn require_proof(&self, feature: &Feature, proven: &Proven) -> Result<()> {
        if GateResult::prove(&proven.gates) || self.runner.options.landing_asked {
            return Ok(());
        }
        let why = if proven.gates.is_empty() {
            "no gate is set or detected".to_owned()
        } else {
            GateResult::list(&proven.gates)
        };
        let hint = format!(
            "Set a gate with `git config speckit.gate.test COMMAND` and run again, or land it as it is with `{}`.",
            command_for("land", self.id())
        );
        Err(self.wait(
            feature,
            Code::Unverified,
            format!("it is unverified ({why}), so it does not merge by itself"),
            hint,
        ))
    }

    /// Stops for something that may change by itself or by hand. The next step looks again.
    fn wait(&self, feature: &Feature, code: Code, reason: String, hint: impl Into<String>) -> anyhow::Error {
        self.wait_for(feature, code, Waiting::on_repository(reason), hint.into())
    }

    fn wait_for(&self, feature: &Feature, code: Code, waiting: Waiting, hint: String) -> anyhow::Error {
        let shared = Waiting { on: waiting.on, reason: self.redactor().apply(&waiting.reason) };
        let is_recorded =
            self.store().recorded(feature.id()).is_ok_and(|it| it.state.progress.waiting.as_ref() == Some(&shared));
        match if is_recorded { Ok(()) } else { self.record(Happened::Waiting(shared)) } {
            Ok(()) => blocked(code, waiting.reason, hint),
            Err(error) => error,
        }
    }

    fn landed(
        &self,
        feature: &Feature,
        commit: Option<Oid>,
        head: Option<Oid>,
        how: &str,
        verified: bool,
    ) -> Result<Outcome> {
        self.record(landed_event(self.context, feature, commit, head, how, verified)?)?;
        let mut summary = format!("landed on {}", self.context.base);
        if let Some(commit) = commit {
            write!(summary, " as {}", Id(commit).short())?;
        }
        write!(summary, " ({how}{})", if verified { "" } else { ", unverified" })?;
        remarks(feature).into_iter().for_each(|remark| summary += &format!("\n{remark}"));
        Ok(Outcome::Landed { commit: commit.map(Id), summary })
    }
}

fn landed_event(
    context: &Context,
    feature: &Feature,
    commit: Option<Oid>,
    head: Option<Oid>,
    how: &str,
    verified: bool,
) -> Result<Happened> {
    let (repo, base) = (&context.repo, context.base_tip()?);
    let folder = commit.map_or(Ok(None), |commit| repo.files(repo.tree_of(commit)?).folder(&feature.folder.path))?;
    let is_here = commit.map_or(Ok(false), |commit| repo.is_ancestor(commit, base))?;
    let landing = Landing {
        commit: commit.map(Id),
        head: head.map(Id),
        folder: folder.map(Id),
        seen_in: is_here.then(|| context.store().clone_id()),
        verified,
        tasks: feature.tasks().iter().map(|task| task.key.clone()).collect(),
    };
    Ok(Happened::Landed { landing, how: how.to_owned() })
}

/// Records that a feature that we worked on has reached the base branch some other way.
pub fn note_merged(context: &Context, loaded: &Loaded) -> Result<Outcome> {
    if let Some(Stranded { reason, command, .. }) = loaded.stranded(context)? {
        return Ok(Outcome::Finished { reason: format!("{reason}; `{command}` brings that over") });
    }
    let (feature, base) = (&loaded.feature, context.base_tip()?);
    let is_unrecorded = feature.state.branch.is_some() && feature.state.progress.landed.is_none();
    if is_unrecorded {
        // The base may have been fetched later than the record, or the claim, of whoever landed it.
        super::sharing::refresh(context)?;
    }
    // A run in another clone has pushed the base a moment before its own record of that.
    let is_run_elsewhere = |claim: &crate::store::Claim| {
        claim.holder.worktree.is_none() && claim.holder.clone != context.store().clone_id()
    };
    if is_unrecorded && !context.store().live_claims(feature.id())?.iter().any(is_run_elsewhere) {
        let head = loaded.place.branch.as_ref().map(|(_, tip)| *tip);
        let happened =
            landed_event(context, feature, Some(base), head, "found on the base branch", loaded.is_verified(context)?)?;
        context.store().write(|transaction| match transaction.recorded(feature.id())?.state.progress.landed {
            None => transaction.append(feature.id(), happened).map(drop),
            Some(_) => Ok(()),
        })?;
    }
    Ok(Outcome::Finished { reason: format!("its work is on {}", context.base) })
}

/// What whoever merges the feature should know.
fn remarks(feature: &Feature) -> Vec<String> {
    let progress = &feature.state.progress;
    let unchanged = progress.no_change.iter().map(|(tasks, why)| format!("{tasks} needed no change: {why}"));
    unchanged.chain(progress.proposals.iter().map(|text| format!("Proposed for the constitution: {text}"))).collect()
}
