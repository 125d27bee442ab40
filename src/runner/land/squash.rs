//! Landing without a forge: one commit on the base branch, here or on the remote.

use anyhow::Result;

use super::inherited::Bound;
use super::{Proven, note_merged, proceed, remarks};
use crate::catalog::Loaded;
use crate::error::{Code, Failure};
use crate::fail;
use crate::git::{CommitOutcome, Oid};
use crate::runner::transaction::subject;
use crate::runner::{Outcome, Session};
use crate::store::GateResult;
use crate::workflow::Feature;

/// How often the base may move on while the gates run before the step gives up.
pub(super) const MAX_RACES: usize = 20;

impl Session<'_> {
    pub(super) fn land_by_squash(&self, mut loaded: Loaded, pushes: bool) -> Result<Outcome> {
        let (context, repo) = (self.context, &self.context.repo);
        // Features take turns, so that none has to run its gates again for another's landing.
        let turn = self.store().lock("land")?;
        for _ in 0..MAX_RACES {
            if pushes {
                context.fetch_branch(&context.base)?;
            }
            let local = context.base_tip()?;
            let (base, name) = match context.remote_branch(&context.base)?.zip(context.remote.as_ref()) {
                Some((fetched, remote)) if pushes || repo.find_branch(&context.base)? != Some(local) => {
                    (fetched, format!("{remote}/{}", context.base))
                }
                _ => (local, context.base.clone()),
            };
            let bound = if pushes { Bound::RemoteBase } else { Bound::LocalBase };
            self.require_own_work(&loaded.feature, base, &name, bound)?;
            loaded = proceed!(self.bring_in(loaded, base, &name, pushes));
            if loaded.feature.merged {
                return note_merged(context, &loaded);
            }
            self.require_submodules_pushed(&loaded.feature, base, !pushes)?;
            let proven = proceed!(self.prove_tip(&loaded.feature, base));
            self.require_proof(&loaded.feature, &proven)?;
            if self.keep_up()? {
                drop(turn);
                return self.step();
            }
            let commit = self.squash(&loaded.feature, &proven, base)?;
            match self.confirm_claim(pushes.then_some(commit)) {
                Err(error) if Failure::is(&error, Code::PushRejected) => continue,
                confirmed => confirmed.map_err(|error| explain_refusal(error, &context.base))?,
            }
            if pushes {
                self.follow(&loaded.feature, || {
                    context.fetch_branch(&context.base).and(context.remote_branch(&context.base))
                });
            } else if context.base_tip()? == base {
                self.advance_base(&loaded.feature, commit)?;
            } else {
                continue;
            }
            let how = if pushes { "squashed and pushed" } else { "squashed" };
            return self.landed(&loaded.feature, Some(commit), Some(proven.tip), how, GateResult::prove(&proven.gates));
        }
        fail!(
            BaseMoving,
            format!("{} moved on {MAX_RACES} times while the gates ran", context.base),
            "Run again when it is quieter."
        )
    }

    /// A commit on `base` with exactly the proven tree, and its note.
    fn squash(&self, feature: &Feature, proven: &Proven, base: Oid) -> Result<Oid> {
        let (repo, tree) = (&self.context.repo, self.context.repo.tree_of(proven.tip)?);
        if repo.tree_of(base)? == tree {
            return Ok(base);
        }
        let gates = if proven.gates.is_empty() { "none".to_owned() } else { GateResult::list(&proven.gates) };
        let remarks: String = remarks(feature).iter().map(|remark| format!("{remark}\n\n")).collect();
        let subject = subject(self.context, self.id(), "feat", &feature.title(), &[]);
        let message =
            format!("{subject}\n\n{remarks}Feature: {}\nSpec: {}\nGates: {gates}\n", self.id(), self.folder.path);
        let commit = match self.checkout().commit_tree(tree, base, &message, self.hook_limits())? {
            CommitOutcome::Made(commit) => commit,
            CommitOutcome::Refused(output) => fail!(
                CommitFailed,
                format!("the commit-msg hook refused `{subject}`: {}", output.trim()),
                "Adjust speckit.commitFormat to suit the hook, then run again."
            ),
        };
        let done = feature.tasks().iter().filter(|task| task.done).map(|task| task.id.as_str());
        let fields = [
            ("Feature", self.id().to_owned()),
            ("Step", "land".to_owned()),
            ("Tasks", done.collect::<Vec<_>>().join(" ")),
            ("Head", proven.tip.to_string()),
            ("Cost", feature.state.cost.to_string()),
            ("Gates", gates),
            ("Verified", if GateResult::prove(&proven.gates) { "yes" } else { "no" }.to_owned()),
        ];
        self.write(|transaction| transaction.note_commit(commit, &fields))?;
        Ok(commit)
    }
}

/// Adds the likely remedy when the remote has declined the push to `base`.
fn explain_refusal(error: anyhow::Error, base: &str) -> anyhow::Error {
    let (failure, sign) = (Failure::of(&error), format!(":refs/heads/{base}\t[remote rejected]"));
    if !failure.message.lines().any(|line| line.contains(&sign) && !line.contains("(atomic ")) {
        return error;
    }
    let hint = format!("If {base} is protected, land through a pull request, with `--land pr`.");
    Failure { hint, ..failure }.into()
}
