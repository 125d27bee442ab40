//! `verify --check`: whether the notes prove a commit. Nothing is run.
//!
//! `verify`, `verify --check` and the pre-push hook take their gates from one [`Subject`], so the
//! remedy that a check names always satisfies it.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::catalog::{Catalog, Context};
use crate::error::{Code, Failure};
use crate::git::Oid;
use crate::runner::{command_for, gates};
use crate::store::{GATE_NOTES, Gate, GateOutcome, GateResult, Id};
use crate::wording::count;
use crate::workflow::Feature;

/// How far back to look for the last commit that was proven.
const LOOK_BACK: usize = 20;

/// A commit, and the gates that apply to it.
pub struct Subject {
    pub commit: Oid,
    pub tree: Oid,
    pub branch: Option<String>,
    /// The unfinished feature whose branch is at the commit.
    pub feature: Option<Feature>,
    pub gates: Vec<Gate>,
}

impl Subject {
    pub fn of(catalog: &Catalog, revision: Option<&str>) -> Result<Subject> {
        Subject::at(catalog, catalog.context.repo.resolve_commit(revision.unwrap_or("HEAD"))?, revision)
    }

    /// `name` is how the user called the commit, which may be a branch.
    pub fn at(catalog: &Catalog, commit: Oid, name: Option<&str>) -> Result<Subject> {
        let (repo, tree) = (&catalog.context.repo, catalog.context.repo.tree_of(commit)?);
        let is_at_commit = |branch: &&str| repo.find_branch(branch).is_ok_and(|tip| tip == Some(commit));
        let branch = name.into_iter().chain(catalog.here().and_then(|here| here.branch.as_deref())).find(is_at_commit);
        let loaded = catalog.of_branch(branch)?.map(|folder| catalog.load_alone(&folder)).transpose()?;
        let feature = loaded.map(|loaded| loaded.feature).filter(|feature| !feature.merged);
        let seen = feature.as_ref().map(|feature| (feature.id(), &feature.state.progress));
        let gates = gates::resolve(catalog.context, seen, &repo.files(tree))?;
        Ok(Subject { commit, tree, branch: branch.map(str::to_owned), feature, gates })
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    pub commit: Id,
    pub tree: Id,
    pub verified: bool,
    /// The recorded result of each gate that applies.
    pub gates: Vec<GateResult>,
    /// The names of those that have none.
    pub missing: Vec<String>,
    /// For a commit that is not verified, the nearest earlier one that is.
    pub last_verified: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
}

pub fn check(context: &Context, revision: Option<&str>) -> Result<Report> {
    let catalog = context.catalog()?;
    of(&catalog, &Subject::of(&catalog, revision)?, revision.unwrap_or("HEAD"))
}

/// `revision` names the subject in the remedy.
pub fn of(catalog: &Catalog, subject: &Subject, revision: &str) -> Result<Report> {
    let recorded = catalog.context.store().gate_results(subject.tree)?;
    let (gates, missing) = match_up(&subject.gates, &recorded);
    let mut report = Report {
        commit: Id(subject.commit),
        tree: Id(subject.tree),
        verified: missing.is_empty() && GateResult::prove(&gates),
        gates,
        missing,
        last_verified: None,
        error: None,
    };
    if !report.verified {
        let earlier = last_verified(catalog.context, subject)?;
        report.last_verified = earlier.map(|(commit, _)| commit);
        report.error = Some(explain(catalog.context, subject, &report, &recorded, earlier, revision)?);
    }
    Ok(report)
}

/// The results of `gates`, and the names of those without one. Where no gate is known, as in a
/// checkout without the author's settings, the latest result under each name counts.
fn match_up(gates: &[Gate], recorded: &[GateResult]) -> (Vec<GateResult>, Vec<String>) {
    let (mut results, mut missing) = (Vec::<GateResult>::new(), Vec::new());
    if gates.is_empty() {
        for result in recorded {
            results.retain(|earlier| earlier.name != result.name);
            results.push(result.clone());
        }
    }
    for gate in gates {
        let digest = gate.digest();
        match recorded.iter().rfind(|result| result.digest == digest) {
            Some(result) => results.push(GateResult { name: gate.name.clone(), ..result.clone() }),
            None => missing.push(gate.name.clone()),
        }
    }
    (results, missing)
}

/// The nearest proven first-parent ancestor, and how many commits have followed it.
fn last_verified(context: &Context, subject: &Subject) -> Result<Option<(Id, usize)>> {
    let (repo, mut commit) = (&context.repo, subject.commit);
    for distance in 1..=LOOK_BACK {
        let Some(&parent) = repo.commit(commit)?.parents.first().filter(|id| repo.has_object(**id)) else { break };
        let (results, missing) = match_up(&subject.gates, &context.store().gate_results(repo.tree_of(parent)?)?);
        if missing.is_empty() && GateResult::prove(&results) {
            return Ok(Some((Id(parent), distance)));
        }
        commit = parent;
    }
    Ok(None)
}

fn explain(
    context: &Context,
    subject: &Subject,
    report: &Report,
    recorded: &[GateResult],
    earlier: Option<(Id, usize)>,
    revision: &str,
) -> Result<Failure> {
    let commit = report.commit.short();
    let verify = if revision == "HEAD" { "git speckit verify".to_owned() } else { command_for("verify", revision) };
    let failed = report.gates.iter().filter(|gate| gate.result == GateOutcome::Failed);
    let failed: Vec<&str> = failed.map(|gate| gate.name.as_str()).collect();
    if !failed.is_empty() {
        let message = format!("the gate {} failed on {commit}", failed.join(", "));
        return Ok(Failure::new(Code::GateFailed, message, format!("Fix it, commit, and run `{verify}`.")));
    }
    if report.missing.is_empty() && !report.gates.is_empty() {
        let message = format!("the gates found nothing to test in {commit}");
        return Ok(Failure::new(Code::NoGates, message, format!("Add a test, commit, and run `{verify}`.")));
    }
    let mut hint = format!("Run `{verify}`.");
    if let Some(remote) =
        context.remote.as_ref().filter(|_| context.repo.find_ref(GATE_NOTES).is_ok_and(|it| it.is_none()))
    {
        hint += &format!(" If the gates ran elsewhere, `git speckit sync` brings {GATE_NOTES} from {remote}.");
    }
    if subject.gates.is_empty() {
        let message = format!("{commit} has no gate record, and no gate is set or detected");
        return Ok(Failure::new(
            Code::NoGates,
            message,
            format!("Set one with `git config speckit.gate.test COMMAND`. {hint}"),
        ));
    }
    let mut message = format!("{commit} has no record of the gate {}", report.missing.join(", "));
    let changed = |gate: &Gate| {
        let other = recorded.iter().rfind(|result| result.name == gate.name && report.missing.contains(&gate.name))?;
        Some(format!("{} ran on it as `{}`, which is not its command here", gate.name, other.command))
    };
    match (subject.gates.iter().find_map(changed), earlier) {
        (Some(changed), _) => message += &format!(": {changed}"),
        (None, Some((proven, distance))) => {
            let since = count(distance, "commit");
            message += &format!(
                ": the gates last passed on {}, {since} earlier, and a record covers only the exact files that they saw",
                proven.short()
            );
        }
        (None, None) => {}
    }
    Ok(Failure::new(Code::Unverified, message, hint))
}
