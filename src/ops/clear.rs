//! `clear`, and its `undo`. It removes only what the tool made for one feature, and saves that first.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::survey::Survey;
use super::{Acknowledgement, here, shown, sync, worktree};
use crate::catalog::{Catalog, Context, Loaded};
use crate::error::{Code, Exit, Failure};
use crate::fail;
use crate::git::Worktree;
use crate::runner::team::desk;
use crate::runner::transaction::Open;
use crate::runner::{Held, Notice, Observer, command_for, workspace};
use crate::store::{Cleared, Id};
use crate::wording::count;
use crate::workflow::Feature;

/// Why `worktree remove` keeps a worktree, and no reason to keep one whose work is being discarded.
const NO_OBSTACLES: [Code; 2] = [Code::NotPushed, Code::PullOpen];

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Report {
    pub feature: String,
    /// False when it only lists what it would remove.
    pub cleared: bool,
    pub events: u64,
    pub branch: Option<String>,
    pub worktree: Option<String>,
    /// What its tasks were done in, side by side.
    pub task_branches: Vec<String>,
    pub task_worktrees: Vec<String>,
    /// The work among that which is not on the base branch.
    pub unlanded: Vec<String>,
    /// What belongs to the feature and stays.
    pub kept: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
}

impl Report {
    /// What would go, and the worktrees among it.
    fn plan(
        catalog: &Catalog,
        loaded: &Loaded,
        branch: Option<&String>,
        checkout: Option<&Worktree>,
    ) -> Result<(Report, Vec<Worktree>)> {
        let (context, repo, feature) = (catalog.context, &catalog.context.repo, &loaded.feature);
        let home = workspace::home(context)?;
        let home = dunce::canonicalize(&home).unwrap_or(home);
        let own = checkout.filter(|worktree| !worktree.is_main && worktree.path.starts_with(&home));
        let mut report = Report {
            feature: feature.id().to_owned(),
            events: feature.state.clock,
            worktree: own.map(|worktree| shown(&worktree.path)),
            ..Report::default()
        };
        let tip = branch.map_or(Ok(None), |name| repo.find_branch(name))?;
        if let Some((name, tip)) = branch.zip(tip) {
            if let Some(users) = checkout.filter(|_| own.is_none()) {
                report.kept.push(format!("{name}, which is checked out in your {}", users.path.display()));
            } else {
                report.branch = Some(name.clone());
                let is_landed = feature.merged && feature.state.progress.last_commit == Some(Id(tip));
                let commits = if is_landed { 0 } else { repo.commits_since(catalog.base, tip)?.len() };
                report.unlanded.extend((commits > 0).then(|| count(commits, "commit")));
            }
        }
        for (name, commit) in desk::task_branches(context, feature, tip)? {
            if !repo.is_ancestor(commit, tip.unwrap_or(catalog.base))? {
                report.unlanded.push(format!("the work on {name}"));
            }
            report.task_branches.push(name);
        }
        let desks: Vec<Worktree> = desk::desks(context, feature.id())?.into_iter().map(|(_, desk)| desk).collect();
        report.task_worktrees = desks.iter().map(|desk| shown(&desk.path)).collect();
        let worktrees: Vec<Worktree> = own.cloned().into_iter().chain(desks).collect();
        for worktree in worktrees.iter().filter(|worktree| worktree.is_valid()) {
            if !repo.checkout(worktree).snapshot(context.scope(None), None)?.is_clean() {
                report.unlanded.push("uncommitted changes".to_owned());
                break;
            }
        }
        if !feature.merged && !feature.state.progress.answers.is_empty() {
            report.unlanded.push("your answers".to_owned());
        }
        report.kept.extend(published(catalog, &loaded.feature, branch)?);
        Ok((report, worktrees))
    }

    fn branches(&self) -> Vec<String> {
        self.branch.iter().chain(&self.task_branches).cloned().collect()
    }

    fn listing(&self) -> String {
        let mut lines =
            vec![format!("To be removed from {}:", self.feature), "  state     its recorded progress".to_owned()];
        lines.extend(self.branches().iter().map(|name| format!("  branch    {name}")));
        lines.extend(self.worktree.iter().chain(&self.task_worktrees).map(|path| format!("  worktree  {path}")));
        lines.extend(self.kept.iter().map(|kept| format!("Kept: {kept}")));
        lines.join("\n")
    }
}

/// What of the feature others can see, and so stays.
fn published(catalog: &Catalog, feature: &Feature, branch: Option<&String>) -> Result<Vec<String>> {
    let (context, mut kept) = (catalog.context, Vec::new());
    if let Some((name, remote)) = branch.zip(context.remote.as_ref())
        && context.remote_branch(name)?.is_some()
    {
        kept.push(format!("{name} on {remote}"));
    }
    if let Some(pull) = feature.state.progress.pull.as_ref().filter(|_| !feature.merged) {
        kept.push(pull.url.clone());
    }
    if let Some(checkout) = catalog.holder_of_uncommitted(&feature.folder)? {
        kept.push(format!("{}, which is not committed", checkout.path.join(&feature.folder.path).display()));
    } else if catalog.is_on_base(&feature.folder)? {
        kept.push(format!("{} on {}", feature.folder.path, context.base));
    }
    Ok(kept)
}

/// With `yes`, unlanded work goes without a question.
pub fn clear(context: &Context, observer: &dyn Observer, feature: &str, yes: bool) -> Result<Report> {
    sync::refresh(context, observer)?;
    let catalog = context.catalog()?;
    let loaded = catalog.load_alone(&catalog.find(feature)?)?;
    let (id, state) = (loaded.feature.id(), &loaded.feature.state);
    if let Some(claim) = context.store().live_claims(id)?.first() {
        return Err(claim.refusal(id).into());
    }
    // A landed feature is placed on the base branch, and may have left its own behind.
    let placed_on = loaded.place.branch.as_ref().map(|(name, _)| name);
    let branch = placed_on.or(state.branch.as_ref()).filter(|name| **name != context.base);
    if branch.is_none() && (state.clock == 0 || state.cleared) {
        fail!(
            NothingToClear,
            format!("{id} has no state, branch or worktree"),
            format!("Its files in {} are yours: remove them with git.", loaded.feature.folder.path)
        );
    }
    let (mut report, worktrees) =
        Report::plan(&catalog, &loaded, branch, branch.and_then(|name| catalog.worktree_on(name)))?;
    let surveys = worktrees.iter().map(|worktree| Survey::of_one(context, worktree)).collect::<Result<Vec<_>>>()?;
    for (survey, look) in surveys.iter().filter_map(|survey| Some((survey, survey.looks.first()?))) {
        if let Some(refusal) = worktree::refusal(survey, look).filter(|it| !NO_OBSTACLES.contains(&it.code)) {
            return Err(
                anyhow::Error::from(refusal).context(format!("{} is not removed", look.worktree.path.display()))
            );
        }
    }
    observer.notice(Notice::Note(report.listing()));
    let unlanded = format!("{id} has work that has not landed: {}", report.unlanded.join(", "));
    if !yes && !report.unlanded.is_empty() && observer.confirm(&format!("{unlanded}. Clear it?")) != Some(true) {
        let hint = format!(
            "Nothing was removed. `{}` clears it, and `git speckit undo` takes that back.",
            command_for("clear --yes", id)
        );
        report.error = Some(Failure::new(Code::UnlandedWork, unlanded, hint).exit(Exit::Blocked));
        return Ok(report);
    }
    // A `clear` that was cut short has used the same name, so what it removed is found again.
    let tip = branch.map_or(Ok(None), |name| context.repo.find_branch(name))?;
    let batch = format!("clear {id} at {}", tip.unwrap_or(catalog.base));
    for look in surveys.iter().flat_map(|survey| &survey.looks) {
        if let Some(open) = Open::find(context, &look.worktree)? {
            crate::process::end_marked(&open.attempt.claim);
        }
        if worktree::needs_teardown(context, look) {
            worktree::tear_down(context, look)?;
        }
        worktree::take_away(context, look, &batch, false)?;
    }
    let _held = Held::acquire(context, id, None, None)?;
    let backup = context.store().removed()?.into_iter().find(|it| it.about.batch == batch).map(|it| it.about.name);
    context.store().write(|transaction| transaction.clear(id, &report.branches(), backup))?;
    Ok(Report { cleared: true, ..report })
}

/// The name of the newest backup of each worktree that went with the feature, in the order in which they went.
fn backups_of(context: &Context, cleared: &Cleared) -> Result<Vec<String>> {
    let (removed, mut paths) = (context.store().removed()?, std::collections::HashSet::new());
    let batch = removed.iter().find(|it| Some(&it.about.name) == cleared.backup.as_ref()).map(|it| &it.about.batch);
    let own = removed.iter().filter(|it| Some(&it.about.batch) == batch && paths.insert(it.about.path.as_bstr()));
    let mut names: Vec<String> = own.map(|it| it.about.name.clone()).collect();
    names.reverse();
    Ok(names)
}

/// Brings back the feature that was cleared last, unless the tool has done something here since.
pub(super) fn undo(context: &Context) -> Result<Option<Acknowledgement>> {
    let Some(cleared) = context.store().last_cleared()? else { return Ok(None) };
    let (store, catalog) = (context.store(), context.catalog()?);
    let last_step = store.undo_point(here(&catalog)?)?.map(|saved| saved.about.timestamp);
    let last_removal = store.removed()?.first().map(|removed| removed.about.timestamp);
    if last_step.max(last_removal) > Some(cleared.timestamp) {
        return Ok(None);
    }
    store.write(|transaction| transaction.unclear(&cleared))?;
    let mut message = "brought back".to_owned();
    for name in backups_of(context, &cleared)? {
        let restored = worktree::restore(context, &name)?;
        message += &format!(", in {}", restored.path);
        message.extend(restored.warnings.iter().map(|warning| format!("; {warning}")));
    }
    Ok(Some(Acknowledgement { next: Some(command_for("status", &cleared.feature)), feature: cleared.feature, message }))
}
