//! The second half of the transaction: from what the agent left to a recorded commit, or to the
//! reason why not.

use anyhow::Result;
use serde_json::Value;

use super::bookkeeping::Edits;
use super::epics::Reach;
use super::{Answer, Open, guards, is_gated, message};
use crate::catalog::code_change;
use crate::git::{Change, CommitOutcome, Oid, Snapshot};
use crate::project::{excerpt, is_lockfile};
use crate::runner::gates::{self, Checked, EXCERPT_LIMIT};
use crate::runner::{Session, blocked};
use crate::spec::text::fingerprint;
use crate::store::{Cause, GateResult, Happened, Hold, Id, Kept, Passed, SavedKind, Step};
use crate::workflow::intake::replies;
use crate::workflow::rules::{self, Evidence, Ruling};
use crate::workflow::{ANALYSIS, Docs, Feature, Monorepo};

pub enum Verdict {
    Passed(Box<Passed>),
    Refused(Refusal),
}

#[derive(Clone, Debug)]
pub struct Refusal {
    pub cause: Cause,
    pub reason: String,
    pub output: String,
    /// The keys of the tasks that the agent finished, as far as it is concerned.
    pub ticked: Vec<String>,
    /// Paths whose change is not kept.
    pub put_back: Vec<String>,
    /// The files in which the work has conflict markers.
    pub conflicts: Vec<String>,
}

impl Refusal {
    pub fn new(cause: Cause, reason: impl Into<String>) -> Refusal {
        Refusal {
            cause,
            reason: reason.into(),
            output: String::new(),
            ticked: Vec::new(),
            put_back: Vec::new(),
            conflicts: Vec::new(),
        }
    }
}

/// Work that has passed the rules, on its way through the gates to a commit.
struct Passing<'a> {
    open: &'a Open,
    feature: &'a Feature,
    baseline: Oid,
    /// The event that holds the reply, if that is the step's result.
    reply: Option<crate::store::intake::Stage>,
    /// The worktree now.
    now: Snapshot,
    /// The files that count as the step's result.
    work: Oid,
    reach: Reach,
}

fn names(changes: &[Change]) -> Vec<String> {
    changes.iter().map(|change| change.name().into_owned()).collect()
}

impl Session<'_> {
    /// Judges the attempt, and commits and records it if it passes. On a refusal or an error the
    /// attempt stays open, with the files as the agent left them.
    pub fn finish(&self, open: &mut Open, feature: &Feature, answer: &Answer) -> Result<Verdict> {
        let mut edits = Edits::default();
        let verdict = self.judge_and_commit(open, feature, answer, &mut edits);
        if !matches!(verdict, Ok(Verdict::Passed(_))) && self.checkout().head_commit().is_ok() {
            self.withdraw(edits)?;
        }
        verdict
    }

    fn judge_and_commit(
        &self,
        open: &mut Open,
        feature: &Feature,
        answer: &Answer,
        edits: &mut Edits,
    ) -> Result<Verdict> {
        if open.attempt.work.step == Step::Analyze {
            let report = answer.text.trim();
            self.edit(edits, &self.file(ANALYSIS), |own| {
                Ok(if own.is_empty() && !report.is_empty() { format!("{report}\n").into() } else { own })
            })?;
        }
        self.doubt_ticks_elsewhere(open)?;
        let mut now = self.complete_move(open, self.snapshot_of_work(open)?)?;
        let (mut baseline, mut left) = (open.attempt.baseline.0, now.work);
        match &open.attempt.answered {
            // What changed after the agent ended is the user's, unless we or the gates wrote it.
            Some((_, Id(answered))) => {
                let (repo, then) = (&self.context.repo, Snapshot { work: now.work, ..open.before().clone() });
                let later = repo.diff(*answered, now.work)?;
                let ours = later.iter().filter(|it| it.path == rules::PROGRESS_TABLE || is_lockfile(&it.name()));
                let kept = Kept { head_tree: then.head_tree, baseline, work: repo.apply(*answered, ours)? };
                baseline = self.baseline(&then, Some(kept))?;
                left = *answered;
            }
            None if answer.cost.agent_calls > 0 => {
                open.attempt.answered = Some((answer.clone(), Id(now.work)));
                self.staging_meanwhile(open, &mut now, || self.journal(open, left))?;
            }
            None => {}
        }
        let (mut ruling, changed) = self.apply_rules(open, &now, baseline, left, answer)?;
        ruling.warnings.iter().for_each(|warning| self.runner.warn(warning));
        let refuse = |cause, reason: String, output: String, ruling: Ruling| {
            let Ruling { ticked, put_back, unresolved: conflicts, .. } = ruling;
            Ok(Verdict::Refused(Refusal { cause, reason, output, ticked, put_back, conflicts }))
        };
        if let Some(reason) = self.hear(open, answer, &ruling.ticked)? {
            return refuse(Cause::Outside, reason, String::new(), ruling);
        }
        if !ruling.problems.is_empty() {
            return refuse(Cause::Rules, ruling.problems.join("; "), String::new(), ruling);
        }
        let reply = match replies::read(feature, &open.attempt.work, &answer.text, &|text| self.redactor().apply(text))
        {
            Ok(reply) => reply,
            Err(why) => return refuse(Cause::Reply, why, String::new(), ruling),
        };
        if open.attempt.work.goal() == Step::Accept
            && let Some(reason) = ruling.blocks.take()
        {
            return Err(blocked(
                "not_accepted",
                reason,
                "Add tasks for what is missing and run them, then run `git speckit complete` again.",
            ));
        }
        if !ruling.put_back.is_empty() {
            now = self.put_back(open, now, &ruling.put_back)?;
        }
        let turn = self.take_turn(open, &mut now, &mut baseline)?;
        if let Some(turn) = turn.as_ref().filter(|turn| !turn.conflicts.is_empty()) {
            let reason = format!("it conflicts with a task that got in first, in {}", turn.conflicts.join(", "));
            return refuse(
                Cause::Check,
                reason,
                String::new(),
                Ruling { unresolved: turn.conflicts.clone(), ..ruling },
            );
        }
        let (open, moved) = (&*open, open.attempt.carried.map(|_| self.feature_at_start(open)).transpose()?);
        let feature = moved.as_ref().unwrap_or(feature);
        self.keep_books(edits, open, feature, &ruling, answer, &changed)?;
        now.work = self.checkout().with_files(now.work, &edits.paths())?;
        let reach = self.reach(open, now.work, &changed)?;
        let mut passing = Passing { open, feature, baseline, reply, work: now.work, now, reach };
        let (commit, checked) = match self.prove_and_commit(&mut passing)? {
            Ok(committed) => committed,
            Err((reason, output)) => return refuse(Cause::Check, reason, output, ruling),
        };
        let _steady = turn.as_ref().map(|turn| self.advance(turn, open, commit)).transpose()?;
        // The commit stands now, so its bookkeeping must not be withdrawn even if recording fails.
        *edits = Edits::default();
        self.record_pass(&passing, commit, checked, ruling, answer).map(Verdict::Passed)
    }

    /// The ruling, and the paths that the step's work changes.
    fn apply_rules(
        &self,
        open: &Open,
        now: &Snapshot,
        baseline: Oid,
        left: Oid,
        answer: &Answer,
    ) -> Result<(Ruling, Vec<String>)> {
        let (repo, attempt, before) = (&self.context.repo, &open.attempt, open.before());
        let candidate = self.candidate(before, baseline, now.work, attempt.merging.map(|id| id.0))?;
        let touched = repo.diff(attempt.start.0, left)?;
        let mut changed = names(&repo.diff(before.head_tree, candidate.tree)?);
        // The user's edits to the feature's files are its input, and no sign that the agent did anything.
        let inputs = names(&repo.diff(before.head_tree, before.work)?);
        let was_touched = |path: &String| touched.iter().any(|change| change.path == *path);
        changed.retain(|path| {
            !crate::git::is_under(path, &self.folder.path)
                || !inputs.contains(path)
                || was_touched(path)
                || attempt.number > 1
        });
        let is_for_tasks = !attempt.work.tasks.is_empty();
        let monorepo =
            if is_for_tasks { self.context.monorepo(&repo.files(before.head_tree))? } else { Monorepo::default() };
        let evidence = Evidence {
            monorepo: &monorepo,
            folder: &self.folder,
            roots: &self.context.roots,
            work: &attempt.work,
            before: &repo.files(attempt.start.0),
            after: &repo.files(now.work),
            baseline: &repo.files(baseline),
            touched: &names(&touched),
            changed: &changed,
            conflicts: &attempt.conflicts,
            gates: &attempt.gates,
            reply: &answer.data,
        };
        let mut ruling = rules::judge(&evidence)?;
        ruling.warnings.extend(candidate.left_out);
        let skipped = now.extras.skipped.iter().map(|path| path.as_bstr());
        ruling.warnings.extend(skipped.map(|path| {
            format!(
                "{path} is neither saved nor committed: it does not fit within speckit.maxFileSize, or is another repository"
            )
        }));
        // An agent that stashes or resets takes the user's uncommitted changes with it.
        let head = repo.files(before.head_tree);
        for change in repo.diff(baseline, now.work)?.iter().filter(|change| was_touched(&change.name().into_owned())) {
            if head.leaf(&change.path)? == change.after && !ruling.put_back.iter().any(|path| *path == change.path) {
                ruling.warnings.push(format!(
                    "the agent discarded your uncommitted change to {}, which was put back",
                    change.path
                ));
                ruling.put_back.push(change.name().into_owned());
            }
        }
        Ok((ruling, changed))
    }

    /// Saves the worktree, then returns these paths to how the attempt found them.
    fn put_back(&self, open: &Open, now: Snapshot, paths: &[String]) -> Result<Snapshot> {
        let repo = &self.context.repo;
        let label = format!("{} before changes were put back", open.attempt.work);
        let saved =
            self.write(|transaction| transaction.save(SavedKind::Attempt, &label, &self.worktree, &now, None, &[]))?;
        self.runner.note(format!("What the agent left is in {}", saved.ref_name()));
        let mut changes = repo.diff(now.work, open.attempt.start.0)?;
        changes.retain(|change| paths.iter().any(|path| *path == change.name()));
        self.checkout().write_changes(&changes)?;
        Ok(Snapshot { work: repo.apply(now.work, &changes)?, ..now })
    }

    /// The commit and its proof, or the reason and the output of the check that failed.
    fn prove_and_commit(&self, passing: &mut Passing) -> Result<Result<(Oid, Checked), (String, String)>> {
        let (repo, attempt) = (&self.context.repo, &passing.open.attempt);
        let mut tree = self.tree_to_commit(passing)?;
        let mut checked = self.prove(passing, tree)?;
        if !checked.lockfiles.is_empty() && checked.failures.is_empty() {
            passing.work = repo.apply(passing.work, &checked.lockfiles)?;
            tree = self.tree_to_commit(passing)?;
            checked = self.prove(passing, tree)?;
        }
        if checked.failures.is_empty() {
            let message = self.redactor().apply(&message::for_step(self.context, passing.feature, &attempt.work));
            let commit = match self.commit(passing.open, &passing.now, passing.baseline, tree, &message)? {
                CommitOutcome::Made(commit) => commit,
                CommitOutcome::Refused(output) => {
                    return Ok(Err((
                        "a commit hook refused the commit".to_owned(),
                        excerpt(&self.redactor().apply(&output), EXCERPT_LIMIT),
                    )));
                }
            };
            // A hook that reformats and stages files makes a tree that the gates have not seen.
            if repo.tree_of(commit)? != tree {
                passing.now = self.snapshot(Some(passing.open.before()))?;
                tree = repo.tree_of(commit)?;
                checked = self.prove(passing, tree)?;
            }
            if checked.failures.is_empty() {
                return Ok(Ok((commit, checked)));
            }
            self.checkout().set_head(passing.open.before().branch.as_deref(), passing.open.before().head)?;
        }
        self.write(|transaction| transaction.note_gates(tree, &checked.results))?;
        Ok(Err((format!("the gate {} failed", checked.failed_names()), checked.output())))
    }

    fn tree_to_commit(&self, passing: &Passing) -> Result<Oid> {
        let merging = passing.open.attempt.merging.map(|id| id.0);
        let candidate = self.candidate(passing.open.before(), passing.baseline, passing.work, merging)?;
        match candidate.overlaps.first() {
            None => Ok(candidate.tree),
            Some(path) => Err(blocked(
                "uncommitted_overlap",
                format!(
                    "the step changed the same lines of {path} as your uncommitted edit, which the tool does not commit"
                ),
                format!(
                    "Both are kept in {}. Commit {path} there yourself, then run again.",
                    self.worktree.path.display()
                ),
            )),
        }
    }

    /// Runs the gates that were in force when the step began, and any that the step has added.
    fn prove(&self, passing: &mut Passing, tree: Oid) -> Result<Checked> {
        let (attempt, progress) = (&passing.open.attempt, &passing.feature.state.progress);
        if !is_gated(&attempt.work) {
            return Ok(Checked::default());
        }
        let mut all = attempt.gates.clone();
        let found = gates::resolve(self.context, Some((self.id(), progress)), &self.context.repo.files(tree))?;
        all.extend(found.into_iter().filter(|gate| !attempt.gates.iter().any(|known| known.name == gate.name)));
        let (spared, due): (Vec<_>, Vec<_>) = all.iter().cloned().partition(|gate| passing.reach.spares(gate));
        let mut progress = progress.clone();
        progress.gates_seen.retain(|name| !spared.iter().any(|gate| gate.name == *name));
        let mut checked = self.check(tree, &passing.now, &due, &progress, false)?;
        if all != attempt.gates {
            self.write(|transaction| transaction.amend_memo(self.id(), |memo| memo.gates = all))?;
        }
        if let Some(after) = checked.after.take() {
            passing.now = after;
        }
        Ok(checked)
    }

    fn record_pass(
        &self,
        passing: &Passing,
        commit: Oid,
        checked: Checked,
        ruling: Ruling,
        answer: &Answer,
    ) -> Result<Box<Passed>> {
        const LISTED_FILES: usize = 500;
        let (repo, attempt, before) = (&self.context.repo, &passing.open.attempt, passing.open.before());
        let (tree, redactor) = (repo.tree_of(commit)?, self.redactor());
        let changes = repo.diff(before.head_tree, tree)?;
        let listed = |keep: fn(&Change) -> bool| {
            changes.iter().filter(|it| keep(it)).take(LISTED_FILES).map(|it| it.name().into_owned()).collect()
        };
        let docs = Docs::read(&repo.files(passing.work), &self.folder)?;
        let proposals =
            answer.data.get("proposals").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
        let is_review = attempt.work.goal() == Step::Review;
        let passed = Box::new(Passed {
            work: attempt.work.clone(),
            attempt: attempt.number,
            agent: attempt.agent.clone(),
            claim: attempt.claim.clone(),
            commit: Id(commit),
            tree: Id(tree),
            cost: answer.cost,
            verified: GateResult::prove(&checked.results),
            gates: checked.results,
            summary: message::summary(answer),
            reply: passing.reply.as_ref().map(|stage| stage.summary()),
            created: listed(|change| change.before.is_none()),
            changed: listed(|change| change.before.is_some() && change.after.is_some()),
            deleted: listed(|change| change.after.is_none()),
            no_change: ruling.no_change,
            proposals: proposals.take(20).map(str::to_owned).collect(),
            needs_person: ruling.needs_person,
            spec: docs.spec_fingerprint(),
            ticks: docs.ticks_fingerprint(),
            code: is_review
                .then(|| code_change(self.context, &self.folder, commit, tree))
                .transpose()?
                .map(|change| change.fingerprint),
        });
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
            transaction.note_gates(tree, &passed.gates)?;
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
        epics.iter().for_each(|epic| self.runner.note(epic.summary()));
        Ok(passed)
    }

    /// A hold if the settings that guard a step changed while it ran. That may have been the user.
    pub(super) fn settings_hold(&self, open: &Open) -> Result<Option<Hold>> {
        let (then, now) = (&open.attempt.guards, guards(self.context)?);
        let differing =
            then.iter().filter(|entry| !now.contains(entry)).chain(now.iter().filter(|entry| !then.contains(entry)));
        let keys: std::collections::BTreeSet<String> = differing.map(|(key, _)| key.clone()).collect();
        let reason =
            format!("{} changed during {}", Vec::from_iter(keys.iter().cloned()).join(", "), open.attempt.work);
        Ok((!keys.is_empty()).then(|| hold(reason, open.checkpoint.commit, true)))
    }
}

/// Its id is particular to this change, so approving it approves no later one.
pub(in crate::runner) fn hold(reason: String, occasion: impl std::fmt::Display, pins_gates: bool) -> Hold {
    Hold { id: fingerprint(&format!("{occasion} {reason}")).chars().take(8).collect(), reason, pins_gates }
}
