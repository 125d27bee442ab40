//! `verify`: run the gates on a commit, and record the result.

use std::cell::RefCell;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::proof::Subject;
use crate::catalog::Context;
use crate::error::{Code, Failure};
use crate::fail;
use crate::runner::gates::Check;
use crate::runner::{Observer, Options, Runner};
use crate::store::{self, GateResult, Happened, Id};
use crate::workflow::Docs;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    pub commit: Id,
    pub tree: Id,
    pub feature: Option<String>,
    pub verified: bool,
    pub gates: Vec<GateResult>,
    /// The part of each failing gate's output that matters.
    pub output: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
}

pub fn verify(context: &Context, observer: &dyn Observer, revision: Option<&str>) -> Result<Report> {
    let (repo, catalog) = (&context.repo, context.catalog()?);
    if repo.root().is_some() {
        super::here(&catalog)?;
    }
    let Subject { commit, tree, branch, feature, gates: all } = Subject::of(&catalog, revision)?;
    let (files, here, branch, feature) = (repo.files(tree), catalog.here(), branch.as_deref(), feature.as_ref());
    if all.is_empty() {
        fail!(
            NoGates,
            "no gate is set or detected, so there is nothing to verify with",
            "Set one with `git config speckit.gate.test COMMAND`."
        );
    }

    crate::process::interrupt::install();
    let runner = Runner::new(context, observer, Options::default());
    let worktree =
        branch.and_then(|branch| catalog.worktree_on(branch)).filter(|worktree| worktree.is_valid()).or(here);
    let snapshot = worktree.map(|worktree| repo.checkout(worktree).snapshot(context.scope(None), None)).transpose()?;
    let (scratch, subject) = (RefCell::new(None), Id(commit).short());
    let near = worktree.zip(snapshot.as_ref());
    let check = Check {
        runner: &runner,
        subject: &subject,
        mark: &store::new_id(),
        tree,
        gates: &all,
        may_fail: &|_| false,
        exhaustive: true,
        near,
        scratch: &scratch,
    };
    let checked = check.run();
    scratch.take().map(|scratch| repo.delete_worktree(&scratch)).transpose()?;
    let checked = checked?;

    let ticks =
        feature.map(|feature| Docs::read(&files, &feature.folder)).transpose()?.map(|docs| docs.ticks_fingerprint());
    context.store().write(|transaction| {
        if let Some((feature, ticks)) = feature.zip(ticks) {
            transaction.amend_memo(feature.id(), |memo| memo.gates.clone_from(&all))?;
            transaction.append(
                feature.id(),
                Happened::Verified { commit: Id(commit), gates: checked.results.clone(), ticks },
            )?;
        }
        transaction.note_gates(tree, &checked.results)
    })?;
    let failure = Failure::new(
        Code::GateFailed,
        format!("the gate {} failed on {subject}", checked.failed_names()),
        "Fix it, commit, and verify again.",
    );
    Ok(Report {
        commit: Id(commit),
        tree: Id(tree),
        feature: feature.map(|feature| feature.id().to_owned()),
        verified: GateResult::prove(&checked.results),
        output: checked.output(),
        error: (!checked.failures.is_empty()).then_some(failure),
        gates: checked.results,
    })
}
