//! Recording a step that has passed, in one ref transaction.

use anyhow::Result;
use serde_json::Value;

use super::holds::hold;
use super::proof::Passing;
use super::{Answer, message};
use crate::catalog::code_change;
use crate::files::Files;
use crate::git::{Change, Oid};
use crate::runner::Session;
use crate::runner::gates::Checked;
use crate::spec::text::markdown;
use crate::store::{GateResult, Happened, Hold, Id, Passed, Step};
use crate::workflow::Docs;
use crate::workflow::intake::replies;
use crate::workflow::rules::Ruling;

const LISTED_FILES: usize = 500;
const MOST_PROPOSALS: usize = 20;

impl Session<'_> {
    pub(super) fn record_pass(
        &self,
        passing: &Passing,
        commit: Oid,
        checked: Checked,
        ruling: Ruling,
        answer: &Answer,
    ) -> Result<Box<Passed>> {
        let (repo, before, redactor) = (&self.context.repo, passing.open.before(), self.redactor());
        let mut docs = Docs::read(&repo.files(passing.work), &self.folder)?;
        docs.spec = self.spec_as_read(passing.work, docs.spec)?;
        let passed = self.describe_pass(passing, commit, checked.results, &ruling, answer, &docs)?;
        let holds =
            ruling.holds.into_iter().map(|reason| hold(reason, commit, false)).chain(self.settings_hold(passing.open)?);
        let holds: Vec<Hold> = holds.collect();
        let finished = |(epic, tasks): &(String, usize)| Happened::EpicFinished {
            epic: epic.clone(),
            tasks: *tasks,
            commit: Id(commit),
            gates: passed.gates.clone(),
        };
        let epics: Vec<Happened> = passing.reach.finished_epics.iter().map(finished).collect();
        let mut stages = Vec::from_iter(passing.reply.clone());
        stages.extend(replies::reached(passing.feature, &passed, &docs));
        self.write(|transaction| {
            transaction.append(self.id(), Happened::StepPassed(passed.clone()))?;
            crate::runner::intake::append(transaction, self.id(), &stages)?;
            epics.iter().try_for_each(|epic| transaction.append(self.id(), epic.clone()).map(drop))?;
            for hold in &holds {
                transaction.append(self.id(), Happened::Held(hold.clone()))?;
            }
            if let Some(reason) = &ruling.blocks {
                transaction.append(self.id(), Happened::Blocked { reason: redactor.apply(reason), task: None })?;
            }
            if commit != before.head {
                transaction.note_step(self.id(), &passed)?;
            }
            transaction.note_gates(passed.tree.0, &passed.gates)?;
            transaction.set_kept(&self.worktree, self.id(), None)?;
            if self.is_last_step.get() && passed.work.goal() == Step::Implement {
                transaction.release(self.id(), &self.held.claim.id)?;
            }
            transaction.clear_running(&self.worktree)
        })?;
        self.runner.announce(&stages);
        holds
            .iter()
            .for_each(|hold| self.runner.warn(format!("{}; it does not merge until you approve that", hold.reason)));
        for epic in &epics {
            self.runner.observer.notice(crate::runner::Notice::Sequel { feature: self.id(), line: epic.summary() });
        }
        Ok(passed)
    }

    /// The spec that `tree` has `stored`, as it is on disk. Behind a filter such as Git LFS the two differ,
    /// and the spec would seem to change after every plan.
    fn spec_as_read(&self, tree: Oid, stored: Option<String>) -> Result<Option<String>> {
        let path = self.file(self.folder.layout.spec_file());
        let on_disk = self.disk().read(&path).ok().flatten().map(|bytes| markdown(&bytes).into_owned());
        let is_filtered =
            stored.is_some() && on_disk != stored && self.checkout().with_files(tree, &[path.into()])? == tree;
        Ok(if is_filtered { on_disk } else { stored })
    }

    fn describe_pass(
        &self,
        passing: &Passing,
        commit: Oid,
        gates: Vec<GateResult>,
        ruling: &Ruling,
        answer: &Answer,
        docs: &Docs,
    ) -> Result<Box<Passed>> {
        let (repo, attempt, before) = (&self.context.repo, &passing.open.attempt, passing.open.before());
        let tree = repo.tree_of(commit)?;
        let changes = repo.diff(before.head_tree, tree)?;
        let listed = |keep: fn(&Change) -> bool| {
            changes.iter().filter(|it| keep(it)).take(LISTED_FILES).map(|it| it.name().into_owned()).collect()
        };
        let proposals =
            answer.data.get("proposals").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
        let is_review = attempt.work.goal() == Step::Review;
        Ok(Box::new(Passed {
            work: attempt.work.clone(),
            attempt: attempt.number,
            agent: attempt.agent.clone(),
            claim: attempt.claim.clone(),
            commit: Id(commit),
            tree: Id(tree),
            cost: answer.cost,
            verified: GateResult::prove(&gates),
            gates,
            summary: message::summary(answer),
            reply: passing.reply.as_ref().map(|stage| stage.summary()),
            created: listed(|change| change.before.is_none()),
            changed: listed(|change| change.before.is_some() && change.after.is_some()),
            deleted: listed(|change| change.after.is_none()),
            no_change: ruling.no_change.clone(),
            proposals: proposals.take(MOST_PROPOSALS).map(str::to_owned).collect(),
            needs_person: ruling.needs_person.clone(),
            spec: docs.spec_fingerprint(),
            ticks: docs.ticks_fingerprint(),
            code: is_review
                .then(|| code_change(self.context, &self.folder, commit, tree))
                .transpose()?
                .map(|change| change.fingerprint),
        }))
    }
}
