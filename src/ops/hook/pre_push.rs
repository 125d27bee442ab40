//! pre-push: keep private refs, other people's work and unproven ticks from being published.
//!
//! It only reads. Pushing from here would recurse, and would happen on `--dry-run` too.

use std::str::FromStr;

use anyhow::Result;

use super::Report;
use crate::catalog::{Catalog, Context, Touched};
use crate::error::{Code, Exit, Failure};
use crate::git::Oid;
use crate::ops::proof::{self, Subject};
use crate::runner::sharing;
use crate::spec::layout::Folder;
use crate::store::{Claim, LOCAL};

#[derive(Clone, Copy, Default, PartialEq)]
pub(in crate::ops) enum Mode {
    #[default]
    Enforce,
    Warn,
    Off,
}

impl FromStr for Mode {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Mode, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "enforce" => Ok(Mode::Enforce),
            "warn" => Ok(Mode::Warn),
            "off" => Ok(Mode::Off),
            _ => Err("expected enforce, warn or off"),
        }
    }
}

/// One line of the hook's input. An id is absent where the ref is deleted, or is new.
struct Update<'a> {
    local_ref: &'a str,
    local: Option<Oid>,
    remote_ref: &'a str,
    remote: Option<Oid>,
}

impl<'a> Update<'a> {
    fn parse(line: &'a str) -> Option<Update<'a>> {
        let id = |hex: &str| hex.parse().ok().filter(|id: &Oid| !id.is_null());
        // The first field is what the user typed, and may hold spaces.
        let [remote, remote_ref, local, local_ref] = line.rsplitn(4, ' ').collect::<Vec<_>>().try_into().ok()?;
        Some(Update { local_ref, local: id(local), remote_ref, remote: id(remote) })
    }
}

/// Private refs are refused even when the settings cannot be read.
pub fn pre_push(context: Result<Context>, input: &str) -> Result<Report> {
    let updates: Vec<Update> = input.lines().filter_map(Update::parse).collect();
    let mode = context.as_ref().map_or(Ok(None), |context| context.settings.values.parsed("prePush"));
    let mut report = mode.as_ref().err().map(misspelt).unwrap_or_default();
    let mode: Mode = mode.ok().flatten().unwrap_or_default();
    if mode == Mode::Off {
        return Ok(report);
    }
    let mut problems = Vec::from_iter(private_refs(&updates));
    let checked = context.and_then(|context| {
        let catalog = context.catalog()?;
        for update in &updates {
            match check_branch(&catalog, update, &mut report.warnings) {
                Ok(problem) => problems.extend(problem),
                Err(error) => report.warnings.extend(Report::skipped(&error).warnings),
            }
        }
        Ok(())
    });
    report.warnings.extend(checked.err().into_iter().flat_map(|error| Report::skipped(&error).warnings));
    let mut problems = problems.into_iter();
    if mode == Mode::Enforce {
        report.error = problems.next().map(|problem| {
            let hint = format!("{} To push all the same, add --no-verify.", problem.hint);
            Failure { hint, ..problem }
        });
    }
    report.warnings.extend(problems.map(|problem| super::sentence(&problem)));
    Ok(report)
}

fn misspelt(error: &anyhow::Error) -> Report {
    Report { warnings: vec![format!("{error:#}; it counts as enforce")], ..Report::default() }
}

fn private_refs(updates: &[Update]) -> Option<Failure> {
    let pushed = updates.iter().filter(|update| update.local.is_some());
    let mut names =
        pushed.filter_map(|it| [it.local_ref, it.remote_ref].into_iter().find(|name| name.starts_with(LOCAL)));
    let first = names.next()?;
    let more = Some(names.count()).filter(|more| *more > 0).map(|more| format!(" (and {more} more)"));
    Some(Failure::new(
        Code::LocalRef,
        format!("{first}{} is private to this clone, and may hold uncommitted files", more.unwrap_or_default()),
        "Push branches by name; `git speckit sync` shares the rest.",
    ))
}

fn check_branch(catalog: &Catalog, update: &Update, warnings: &mut Vec<String>) -> Result<Option<Failure>> {
    let (context, repo) = (catalog.context, &catalog.context.repo);
    let Some(branch) = update.remote_ref.strip_prefix("refs/heads/") else { return Ok(None) };
    let touched = match (update.local, starting_point(catalog, update, branch)?) {
        (Some(tip), Some(start)) => context.touched(repo.tree_of(start)?, repo.tree_of(tip)?)?,
        _ => Vec::new(),
    };
    let local_branch = match update.local_ref {
        "HEAD" => catalog.here().and_then(|here| here.branch.as_deref()),
        name => name.strip_prefix("refs/heads/"),
    };
    if branch != context.base
        && let Some(refusal) = held_by_another(catalog, [branch, local_branch.unwrap_or(branch)], &touched)?
    {
        return Ok(Some(refusal));
    }
    let ticked: Vec<String> = touched.iter().filter(|it| !it.ticked.is_empty()).map(describe).collect();
    let Some(tip) = update.local.filter(|_| !ticked.is_empty()) else { return Ok(None) };
    let revision = local_branch.map_or_else(|| crate::store::Id(tip).short(), str::to_owned);
    let proof = proof::of(catalog, &Subject::at(catalog, tip, local_branch)?, &revision)?;
    let Some(problem) = proof.error else { return Ok(None) };
    let message = format!("{branch} ticks {}, but {}", ticked.join("; "), problem.message);
    if problem.code == Code::NoGates {
        warnings.push(format!("{message}. {}", problem.hint));
        return Ok(None);
    }
    Ok(Some(Failure { message, exit: Exit::Error, ..problem }))
}

/// The commit whose ticks are not this push's to prove. The first push of the base branch has none,
/// and publishes the project as it is.
fn starting_point(catalog: &Catalog, update: &Update, branch: &str) -> Result<Option<Oid>> {
    let (context, repo) = (catalog.context, &catalog.context.repo);
    let Some(tip) = update.local else { return Ok(None) };
    let pushed = update.remote.filter(|remote| repo.has_object(*remote));
    let published = context.remote_branch(&context.base)?;
    let base = match branch == context.base {
        true => pushed.or(published),
        // The local base branch may itself be pushed under another name.
        false => published.filter(|_| tip == catalog.base).or(Some(catalog.base)),
    };
    base.map_or(Ok(None), |base| Ok(repo.merge_base(base, tip)?.or(pushed).or(Some(base))))
}

fn describe(touched: &Touched) -> String {
    let tasks = match &touched.ticked[..] {
        [one] => one.id.clone(),
        several => format!("{} tasks", several.len()),
    };
    format!("{tasks} of {}", touched.folder.id)
}

/// A branch is a feature's when it is named after it, is recorded as its branch, or ticks its tasks.
fn held_by_another(catalog: &Catalog, names: [&str; 2], touched: &[Touched]) -> Result<Option<Failure>> {
    let store = catalog.context.store();
    let mut features: Vec<&str> =
        names.iter().flat_map(|name| [name, name.rsplit('/').next().unwrap_or(name)]).collect();
    let is_recorded = |Folder { id, .. }: &Folder| {
        anyhow::Ok(store.recorded(id)?.state.branch.is_some_and(|branch| names.contains(&branch.as_str())))
    };
    for Touched { folder, ticked } in touched {
        if !ticked.is_empty() || is_recorded(folder)? {
            features.push(&folder.id);
        }
    }
    features.sort_unstable();
    features.dedup();
    let is_own = |claim: &Claim| {
        claim.holder.clone == store.clone_id() && claim.holder.worktree == catalog.here().map(|here| here.id())
    };
    let remote = sharing::remote_named(catalog.context, None).ok();
    for feature in features {
        let claims = store.live_claims_as_fetched(remote.as_ref(), feature)?;
        if let Some(claim) = claims.first().filter(|_| !claims.iter().any(is_own)) {
            let hint = "Leave the push to the holder, or wait for the release; `git speckit sync` brings news of it.";
            return Ok(Some(Failure { hint: hint.to_owned(), ..claim.refusal(feature) }));
        }
    }
    Ok(None)
}
