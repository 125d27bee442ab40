//! The first move of a repair that `watch` has chosen. It only puts what the forge knows into the
//! feature's record, or merges the base: from there `decide` and the step transaction do the rest.

use anyhow::Result;

use super::{Route, forge};
use crate::catalog::Loaded;
use crate::forge::{Checks, Forge, Pull, PullState, Review, RunState};
use crate::git::Oid;
use crate::runner::gates::EXCERPT_LIMIT;
use crate::runner::transaction::Open;
use crate::runner::{Outcome, Session};
use crate::store::{Cost, Fix, Happened, Id, PullRef, Step, Work};
use crate::workflow::Next;

impl Session<'_> {
    /// Returns the outcome of the step that the repair took, if it took one.
    pub fn repair(&self, fix: Fix) -> Result<Option<Outcome>> {
        self.consult_forge(fix)?;
        let Some((base, name)) = self.base_to_merge(fix)? else { return Ok(None) };
        Ok(self.bring_in(self.load()?, base, &name, true)?.err())
    }

    /// The same for an agent that drives itself: a merge that has conflicts is left open for it.
    pub fn begin_repair(&self, fix: Fix, agent: &str) -> Result<Option<(Loaded, Next, Open)>> {
        self.consult_forge(fix)?;
        let Some((base, name)) = self.base_to_merge(fix)? else { return Ok(None) };
        let (loaded, conflicts) = (self.load()?, self.conflicts_with(base)?.real);
        if conflicts.is_empty() {
            return self.bring_in(loaded, base, &name, false).map(|_| None);
        }
        let reason = format!("it conflicts with {name} in {}", conflicts.join(", "));
        let next = Next { work: Work::new(Step::Resolve), reason, required: true };
        let mut open = self.begin(&loaded, &next, agent, Some(base))?;
        self.start_merge(&mut open, base)?;
        self.write(|transaction| {
            transaction.set_running(&self.worktree, &open.checkpoint, open.checkpoint.snapshot.work, &open.attempt)
        })?;
        Ok(Some((loaded, next, open)))
    }

    fn base_to_merge(&self, fix: Fix) -> Result<Option<(Oid, String)>> {
        let context = self.context;
        let Some(remote) = context.remote.as_ref().filter(|_| fix == Fix::MergeMain) else { return Ok(None) };
        if let Some(route) = Route::of(context)? {
            return route.fetch_base();
        }
        context.fetch_branch(&context.base)?;
        Ok(context.remote_branch(&context.base)?.map(|base| (base, format!("{remote}/{}", context.base))))
    }

    fn consult_forge(&self, fix: Fix) -> Result<()> {
        let is_about_pull = matches!(fix, Fix::MergeMain | Fix::Merge | Fix::Tail | Fix::FixCi);
        let (true, Some(forge), Some(branch)) = (is_about_pull, forge(self.context)?, &self.worktree.branch) else {
            return Ok(());
        };
        let Some(pull) = forge.find(branch)?.filter(|pull| pull.state == PullState::Open) else { return Ok(()) };
        let feature = self.load()?.feature;
        let progress = &feature.state.progress;
        if fix == Fix::Merge
            && feature.folder.is_bare_branch()
            && pull.review == Review::Approved
            && !progress.finished.contains_key(&Step::Implement)
        {
            let reason = "its pull request is approved".to_owned();
            self.record(Happened::StepSkipped { step: Step::Implement, reason, cost: Cost::default(), code: None })?;
        }
        let (tip, head) = (self.checkout().head_commit()?, pull.head.parse::<Oid>()?);
        // Commits that are not pushed yet may be the remedy already.
        let is_outdated = head != tip && self.context.repo.is_ancestor(head, tip)?;
        let earlier = progress.setbacks.get("");
        if !matches!(fix, Fix::Tail | Fix::FixCi) || is_outdated || earlier.is_some_and(|setback| setback.needs_fix) {
            return Ok(());
        }
        let handed_off = feature.state.watched.handoff.as_ref().filter(|handoff| handoff.head.0 == head);
        let Some((reason, log)) = self.failure_of(&forge, &pull, handed_off.and_then(|handoff| handoff.run))? else {
            return Ok(());
        };
        let redactor = self.redactor();
        let failed = self.failure_to_land(progress, redactor.apply(&reason), redactor.apply(&log));
        self.record(Happened::StepFailed(Box::new(failed)))
    }

    /// What failed on the pull request's head, and the tail of its log.
    fn failure_of(&self, forge: &Forge, pull: &Pull, run: Option<u64>) -> Result<Option<(String, String)>> {
        if let Checks::Failed(names) = forge.checks(pull)? {
            let reason = format!("pull request #{} has failing checks: {}", pull.number, names.join(", "));
            return Ok(Some((reason, forge.failing_log(pull, EXCERPT_LIMIT)?)));
        }
        let run = match (run, self.context.settings.values.text("qaWorkflow")) {
            (Some(id), _) => forge.run(id)?,
            (None, Some(workflow)) => forge.run_on(workflow, &pull.branch, &pull.head)?,
            (None, None) => None,
        };
        let failed = run.filter(|run| run.state == RunState::Failed);
        Ok(failed.map(|run| (format!("pull request #{} failed its QA run {}", pull.number, run.url), String::new())))
    }
}

impl TryFrom<&Pull> for PullRef {
    type Error = anyhow::Error;

    fn try_from(pull: &Pull) -> Result<PullRef> {
        Ok(PullRef { number: pull.number, url: pull.url.clone(), head: Id(pull.head.parse()?) })
    }
}
