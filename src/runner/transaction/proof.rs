//! Running the gates on exactly the tree that is committed.

use anyhow::Result;

use super::epics::Reach;
use super::{Open, is_gated, message};
use crate::error::Code;
use crate::git::{CommitOutcome, Oid, Snapshot};
use crate::project::excerpt;
use crate::runner::gates::{self, Checked, EXCERPT_LIMIT};
use crate::runner::{Session, blocked};
use crate::workflow::Feature;

/// Work that has passed the rules, on its way through the gates to a commit.
pub(super) struct Passing<'a> {
    pub open: &'a Open,
    pub feature: &'a Feature,
    pub baseline: Oid,
    /// The event that holds the reply, if that is the step's result.
    pub reply: Option<crate::store::intake::Stage>,
    /// The worktree now.
    pub now: Snapshot,
    /// The files that count as the step's result.
    pub work: Oid,
    pub reach: Reach,
}

/// A gate or a commit hook has failed.
pub(super) struct Rejection {
    pub reason: String,
    pub output: String,
}

impl Session<'_> {
    /// The commit and its proof.
    pub(super) fn prove_and_commit(&self, passing: &mut Passing) -> Result<Result<(Oid, Checked), Rejection>> {
        let (repo, attempt) = (&self.context.repo, &passing.open.attempt);
        let mut tree = self.tree_to_commit(passing)?;
        let mut checked = self.prove(passing, tree)?;
        if !checked.written.is_empty() && checked.failures.is_empty() {
            passing.work = repo.apply(passing.work, &checked.written)?;
            tree = self.tree_to_commit(passing)?;
            checked = self.prove(passing, tree)?;
        }
        if checked.failures.is_empty() {
            let message = self.redactor().apply(&message::for_step(self.context, passing.feature, &attempt.work));
            let commit = match self.commit(passing.open, &passing.now, passing.baseline, tree, &message)? {
                CommitOutcome::Made(commit) => commit,
                CommitOutcome::Refused(output) => {
                    let output = excerpt(&self.redactor().apply(&output), EXCERPT_LIMIT);
                    return Ok(Err(Rejection { reason: "a commit hook refused the commit".to_owned(), output }));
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
        Ok(Err(Rejection { reason: format!("the gate {} failed", checked.failed_names()), output: checked.output() }))
    }

    fn tree_to_commit(&self, passing: &Passing) -> Result<Oid> {
        let merging = passing.open.attempt.merging.map(|id| id.0);
        let candidate = self.candidate(passing.open.before(), passing.baseline, passing.work, merging)?;
        match candidate.overlaps.first() {
            None => Ok(candidate.tree),
            Some(path) => Err(blocked(
                Code::UncommittedOverlap,
                format!(
                    "the step changed the same lines of {path} as your uncommitted edit, which the tool does not commit"
                ),
                format!(
                    "The file in {} is as the agent left it, and `git show {}` prints yours. Join the two there and \
                     commit the file, then run again.",
                    self.worktree.path.display(),
                    shell_words::quote(&format!("{}:{path}", passing.open.checkpoint.ref_name()))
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
}
