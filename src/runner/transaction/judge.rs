//! Gathering the evidence for `workflow::rules`, and taking back the changes that they refuse.

use std::collections::HashSet;

use anyhow::Result;

use super::{Answer, Open};
use crate::git::{Change, Oid, RawPath, Snapshot, is_under};
use crate::project::is_leftover;
use crate::runner::Session;
use crate::wording::first_of;
use crate::workflow::rules::{self, Evidence, Ruling};
use crate::workflow::{Monorepo, TASKS};

fn names(changes: &[Change]) -> Vec<String> {
    changes.iter().map(|change| change.name().into_owned()).collect()
}

/// What a step has both made and told git to ignore.
fn newly_hidden(before: &Snapshot, now: &Snapshot, touched: &[String]) -> Option<String> {
    touched.iter().find(|path| path.rsplit('/').next() == Some(".gitignore"))?;
    let known: HashSet<_> = before.extras.ignored.iter().map(RawPath::as_bstr).collect();
    let new = now.extras.ignored.iter().map(RawPath::as_bstr).filter(|path| !known.contains(path));
    let paths: Vec<String> = new.map(ToString::to_string).filter(|path| !is_leftover(path)).collect();
    (!paths.is_empty()).then(|| format!("{} is not committed: it is ignored", first_of(&paths, 8, ", ")))
}

impl Session<'_> {
    /// The ruling, and the paths that the step's work changes.
    pub(super) fn apply_rules(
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
        let was_touched = |path: &str| touched.iter().any(|change| change.path == path);
        changed.retain(|path| {
            !is_under(path, &self.folder.path) || !inputs.contains(path) || was_touched(path) || attempt.number > 1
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
        // Whatever took the ticks away may have taken the code too, and the next attempt must not inherit that.
        if ruling.put_back.contains(&self.file(TASKS)) {
            ruling.put_back.extend(self.reverted(open, now, evidence.touched)?);
        }
        ruling.warnings.extend(candidate.left_out);
        ruling.warnings.extend(newly_hidden(before, now, evidence.touched));
        self.check_merged_submodules(open, now, &mut ruling)?;
        ruling.warnings.extend(self.left_in_submodules(now.work)?);
        let skipped = now.extras.skipped.iter().map(|path| path.as_bstr());
        ruling.warnings.extend(skipped.map(|path| {
            format!(
                "{path} is neither saved nor committed: it does not fit within speckit.maxFileSize, or is another repository"
            )
        }));
        let own = repo.diff(baseline, now.work)?;
        let is_unsaved = |change: &Change| now.extras.skipped.iter().any(|path| path.as_bstr() == change.path);
        let by_agent = own.iter().filter(|change| was_touched(&change.name()) && !is_unsaved(change));
        self.rescue_users_changes(before, by_agent, &mut ruling)?;
        Ok((ruling, changed))
    }

    /// A submodule has no conflict markers, so without this the other side's commit would be dropped.
    fn check_merged_submodules(&self, open: &Open, now: &Snapshot, ruling: &mut Ruling) -> Result<()> {
        let (repo, attempt) = (&self.context.repo, &open.attempt);
        let theirs = attempt.merging.map_or(Ok(open.before().head_tree), |commit| repo.tree_of(commit.0))?;
        for (path, other) in self.checkout().gitlinks(theirs)? {
            if attempt.conflicts.iter().any(|conflict| *conflict == path)
                && let Some(own) = repo.files(now.work).leaf(&path)?
                && !self.checkout().submodule_includes(&path, own.id, other)?
            {
                ruling
                    .problems
                    .push(format!("the submodule {path} lacks {other}: merge that into it, and commit there"));
                ruling.unresolved.push(path.to_string());
            }
        }
        Ok(())
    }

    /// An agent that stashes or resets takes the user's uncommitted changes with it.
    fn rescue_users_changes<'a>(
        &self,
        before: &Snapshot,
        changes: impl Iterator<Item = &'a Change>,
        ruling: &mut Ruling,
    ) -> Result<()> {
        let head = self.context.repo.files(before.head_tree);
        for change in changes {
            if head.leaf(&change.path)? == change.after && !ruling.put_back.iter().any(|path| *path == change.path) {
                let warning =
                    format!("the agent discarded your uncommitted change to {}, which was put back", change.path);
                ruling.warnings.push(warning);
                ruling.put_back.push(change.name().into_owned());
            }
        }
        Ok(())
    }

    /// Saves the worktree, then returns these paths to how the attempt found them.
    pub(super) fn put_back(&self, open: &Open, now: Snapshot, paths: &[String]) -> Result<Snapshot> {
        let repo = &self.context.repo;
        let label = format!("{} before changes were put back", open.attempt.work);
        let saved = self.write(|transaction| self.save_work(transaction, open, &now, &label))?;
        self.runner.note(format!("What the agent left is in {}", saved.ref_name()));
        let mut changes = repo.diff(now.work, open.attempt.start.0)?;
        changes.retain(|change| paths.iter().any(|path| *path == change.name()));
        self.checkout().write_changes(&changes)?;
        Ok(Snapshot { work: repo.apply(now.work, &changes)?, ..now })
    }
}
