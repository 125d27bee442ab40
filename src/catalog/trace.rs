//! Looking for a branch's code on the base branch by its content, where the history cannot tell.

use std::collections::HashSet;

use anyhow::Result;

use super::landing::Landed;
use super::load::code_between;
use super::{Context, Loaded, is_finished_at};
use crate::git::{Change, Leaf, Oid, Repo};
use crate::inert::command_for;
use crate::spec::layout::Folder;
use crate::spec::likeness::keeps_added_lines;
use crate::store::{Happened, Id};
use crate::wording::count;

/// Larger files are compared only as a whole.
const MAX_BYTES: u64 = 1 << 20;

/// How many files of code a branch changes, and how many of those changes were found.
pub(super) struct Trace {
    pub changes: usize,
    found: usize,
}

impl Trace {
    /// Looks in `base` for what `tip` has changed since it left `start`.
    pub fn of(context: &Context, folder: &Folder, start: Oid, tip: Oid, base: Oid) -> Result<Trace> {
        let repo = &context.repo;
        let (changes, files) =
            (code_between(context, folder, start, tip, repo.tree_of(tip)?)?, repo.files(repo.tree_of(base)?));
        let mut found = 0;
        for change in &changes {
            found += usize::from(shows(repo, change, files.leaf(&change.path)?)?);
        }
        Ok(Trace { changes: changes.len(), found })
    }

    pub fn is_mostly_there(&self) -> bool {
        self.found * 2 > self.changes
    }
}

/// Whether `now` is the changed file, or has at least half of the lines that the change added.
pub(super) fn shows(repo: &Repo, change: &Change, now: Option<Leaf>) -> Result<bool> {
    if now == change.after || now == change.before {
        return Ok(now == change.after);
    }
    let text = |leaf: Option<Leaf>| match leaf.filter(|leaf| leaf.kind.is_file()) {
        Some(leaf) if repo.object_size(leaf.id)?.is_some_and(|size| size <= MAX_BYTES) => repo.blob(leaf.id),
        _ => Ok(Vec::new()),
    };
    Ok(keeps_added_lines(&text(change.before)?, &text(change.after)?, &text(now)?))
}

/// The commits from `head` to `tip` whose code the base branch lacks, oldest first.
pub(super) fn unlanded_commits(context: &Context, folder: &Folder, head: Oid, tip: Oid) -> Result<Vec<Oid>> {
    let (repo, base, mut commits) = (&context.repo, context.base_tip()?, Vec::new());
    let own: HashSet<Oid> = repo.commits_since(base, tip)?.into_iter().collect();
    for id in repo.commits_since(head, tip)?.into_iter().rev().filter(|id| own.contains(id)) {
        let [parent] = repo.commit(id)?.parents[..] else { continue };
        let code = Trace::of(context, folder, parent, id, base)?;
        commits.extend((code.found < code.changes).then_some(id));
    }
    Ok(commits)
}

/// What the branch of a feature that is done holds, and the base branch does not.
pub struct Stranded {
    pub reason: String,
    /// The command that brings it over.
    pub command: String,
    /// Where it is the whole of a finished feature: the event after which that can land.
    pub lands_after: Option<Happened>,
}

impl Loaded {
    /// The branch and its tip, if the feature is done by its ticks and none of the code built there is on the base.
    pub fn ticked_without_code(&self, context: &Context) -> Result<Option<&(String, Oid)>> {
        let (feature, state) = (&self.feature, &self.feature.state);
        let is_unrecorded = feature.merged && state.branch.is_some() && state.progress.landed.is_none();
        let Some(branch) = self.place.branch.as_ref().filter(|_| is_unrecorded) else { return Ok(None) };
        let base = context.base_tip()?;
        let code = Trace::of(context, &feature.folder, base, branch.1, base)?;
        Ok((code.changes > 0 && code.found == 0).then_some(branch))
    }

    pub fn stranded(&self, context: &Context) -> Result<Option<Stranded>> {
        if let Some(stranded) = self.landed_elsewhere(context)? {
            return Ok(Some(stranded));
        }
        let Some((branch, tip)) = self.ticked_without_code(context)? else { return self.made_after_landing(context) };
        let can_land = is_finished_at(context, &self.feature.folder, *tip)?;
        Ok(Some(Stranded {
            reason: format!("its tasks are ticked on {}, but the code on {branch} is not there", context.base),
            command: match can_land {
                true => command_for("land", self.feature.id()),
                false => format!("git merge {}", shell_words::quote(branch)),
            },
            lands_after: can_land.then_some(Happened::TickedOnBase { commit: Id(context.base_tip()?) }),
        }))
    }

    fn landed_elsewhere(&self, context: &Context) -> Result<Option<Stranded>> {
        let (folder, state) = (&self.feature.folder, &self.feature.state);
        let Some(landing) = &state.progress.landed else { return Ok(None) };
        let Some(commit) = landing.commit else { return Ok(None) };
        let catalog = &context.catalog()?;
        if !(Landed { catalog, folder, state, landing }).is_only_elsewhere(commit.0)? {
            return Ok(None);
        }
        let tip = catalog.place(folder, state)?.branch.map(|(_, tip)| tip);
        let can_land = tip.is_some() && !self.is_reopened_in_vain;
        Ok(Some(Stranded {
            reason: format!("it landed in another clone, and {} here does not have its work", context.base),
            command: if can_land { command_for("land", self.feature.id()) } else { "git pull".to_owned() },
            lands_after: can_land.then_some(Happened::LandingDropped { commit }),
        }))
    }

    fn made_after_landing(&self, context: &Context) -> Result<Option<Stranded>> {
        let (repo, state) = (&context.repo, &self.feature.state);
        let head = state.progress.landed.as_ref().and_then(|landing| landing.head);
        let Some((Id(head), branch)) = head.zip(state.branch.as_ref()) else { return Ok(None) };
        let Some(tip) = repo.find_branch(branch)?.filter(|tip| *tip != head && repo.has_object(head)) else {
            return Ok(None);
        };
        let commits = unlanded_commits(context, &self.feature.folder, head, tip)?;
        let commits: Vec<_> = commits.into_iter().map(|id| Id(id).short()).collect();
        Ok((!commits.is_empty()).then(|| Stranded {
            reason: format!(
                "it has landed, but {} lacks {} made on {branch} since",
                context.base,
                count(commits.len(), "commit")
            ),
            command: format!("git cherry-pick {}", commits.join(" ")),
            lands_after: None,
        }))
    }
}
