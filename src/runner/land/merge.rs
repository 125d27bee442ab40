//! Bringing other commits into the feature's branch, always by merging, so nothing is ever forced.

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::Stage;
use crate::catalog::{Loaded, code_change, is_removed_in};
use crate::error::Code;
use crate::files::Files;
use crate::git::{Change, Oid, TreeFiles};
use crate::runner::transaction::Open;
use crate::runner::{Outcome, Session, blocked, workspace};
use crate::spec::docs::{findings, progress};
use crate::store::{Happened, Step, Work};
use crate::workflow::Next;
use crate::workflow::rules::{PROGRESS_TABLE, is_instructions};

/// A merge's conflicts: those that the tool can settle, with the result, and the real ones.
#[derive(Default)]
pub(super) struct Conflicts {
    pub settled: Vec<(BString, Vec<u8>)>,
    pub real: Vec<String>,
    /// What puts back the branch's later work, where the merge would bring an earlier version of its own.
    superseded: Vec<Change>,
}

impl Session<'_> {
    pub(super) fn conflicts_with(&self, commit: Oid) -> Result<Conflicts> {
        let (repo, tip) = (&self.context.repo, self.checkout().head_commit()?);
        let mut conflicts = Conflicts::default();
        if repo.is_ancestor(commit, tip)? {
            return Ok(conflicts);
        }
        let fork = repo.merge_base(tip, commit)?.map_or(Ok(repo.empty_tree()), |fork| repo.tree_of(fork))?;
        let sides = [fork, repo.tree_of(tip)?, repo.tree_of(commit)?].map(|tree| repo.files(tree));
        let mut merged = repo.merge_commits(tip, commit)?;
        for later in self.changes_since_proposed(tip)? {
            let (theirs, result) = (sides[2].leaf(&later.path)?, repo.files(merged.tree).leaf(&later.path)?);
            // A squash of the pull request has put it there, which git cannot know.
            if theirs == later.before && theirs != sides[0].leaf(&later.path)? {
                merged.conflicts.retain(|path| *path != later.path);
                conflicts.superseded.extend((result != later.after).then_some(Change { before: result, ..later }));
            }
        }
        for path in merged.conflicts {
            let name = path.to_str_lossy().into_owned();
            let versions = || {
                anyhow::Ok((sides[0].read(&name)?.unwrap_or_default(), sides[1].read(&name)?, sides[2].read(&name)?))
            };
            let result = if workspace::is_imported(self, &path, sides[2].leaf(&path)?)? {
                // The user has committed the version that the feature went on from.
                sides[1].read(&name)?
            } else if name == PROGRESS_TABLE
                && let (fork, Some(ours), Some(theirs)) = versions()?
            {
                progress::merge(&fork, &ours, &theirs)
            } else if is_instructions(&name)
                && let (fork, Some(ours), Some(theirs)) = versions()?
            {
                // Two features have each added their learnings at the end.
                let added =
                    ours.strip_prefix(&fork[..]).filter(|_| theirs.starts_with(&fork) && theirs.ends_with(b"\n"));
                added.map(|added| findings::without_repeats(&theirs, &[&theirs, added].concat()))
            } else {
                self.merge_renamed(&name, &sides)?
            };
            match result {
                Some(bytes) => conflicts.settled.push((path, bytes)),
                None => conflicts.real.push(name),
            }
        }
        Ok(conflicts)
    }

    /// Merges a file of a feature whose folder both sides have renamed, where git takes it for two new files.
    fn merge_renamed(&self, name: &str, [fork, ours, theirs]: &[TreeFiles; 3]) -> Result<Option<Vec<u8>>> {
        let repo = &self.context.repo;
        let Some(rest) = name.strip_prefix(&self.file("")) else { return Ok(None) };
        let (None, Some((root, _))) = (fork.leaf(name)?, self.folder.path.rsplit_once('/')) else { return Ok(None) };
        for entry in fork.list(root)? {
            let old = format!("{root}/{}/{rest}", entry.name);
            if let (Some(before), None, None) = (fork.leaf(&old)?, ours.leaf(&old)?, theirs.leaf(&old)?) {
                let alone = |leaf| repo.edit_tree(repo.empty_tree(), [(name.into(), leaf)]);
                let merged =
                    repo.merge_trees(alone(Some(before))?, alone(ours.leaf(name)?)?, alone(theirs.leaf(name)?)?)?;
                return if merged.conflicts.is_empty() { repo.files(merged.tree).read(name) } else { Ok(None) };
            }
        }
        Ok(None)
    }

    fn changes_since_proposed(&self, tip: Oid) -> Result<Vec<Change>> {
        let repo = &self.context.repo;
        match self.store().recorded(self.id())?.state.progress.pull.map(|pull| pull.head.0) {
            Some(head) if repo.is_ancestor(head, tip)? => repo.diff(repo.tree_of(head)?, repo.tree_of(tip)?),
            _ => Ok(Vec::new()),
        }
    }

    /// Merges `commit`, which `name` describes, unless the branch has it. Real conflicts take a
    /// resolve step if `may_resolve`, which then is this step's outcome, and block if not.
    pub(super) fn bring_in(&self, loaded: Loaded, commit: Oid, name: &str, may_resolve: bool) -> Stage<Loaded> {
        let (repo, tip) = (&self.context.repo, self.checkout().head_commit()?);
        if repo.is_ancestor(commit, tip)? {
            return Ok(Ok(loaded));
        }
        if let Some(moved) = self.context.catalog()?.moved_by(&loaded, tip, commit, name)? {
            return Err(self.wait(&loaded.feature, moved.code, moved.message, moved.hint));
        }
        // Whether it is still wanted is no conflict for an agent to settle.
        if is_removed_in(repo, &self.folder, tip, commit)? {
            let hint = format!(
                "`{}` discards it. To land it all the same, merge {name} into its branch and keep the folder.",
                crate::runner::command_for("clear", self.id())
            );
            return Err(self.wait(
                &loaded.feature,
                Code::MergeConflict,
                format!("its folder was removed from {name}"),
                hint,
            ));
        }
        let conflicts = self.conflicts_with(commit)?.real;
        let reason = format!("it conflicts with {name} in {}", conflicts.join(", "));
        if !conflicts.is_empty() && !may_resolve {
            let path = shell_words::quote(&self.worktree.path.to_string_lossy()).into_owned();
            let hint = format!(
                "Nothing was changed. Run `git -C {path} merge {name}`, settle and commit that, then run again."
            );
            return Err(self.wait(&loaded.feature, Code::MergeConflict, reason, hint));
        }
        let step = if conflicts.is_empty() { Step::Merge } else { Step::Resolve };
        let outcome = self.perform(&loaded, &Next { work: Work::new(step), reason, required: true }, Some(commit))?;
        let (Step::Merge, Outcome::Passed(merged)) = (step, &outcome) else { return Ok(Err(outcome)) };
        // The base's changes are not the feature's, so a review that covered it still does.
        let reviewed = loaded.feature.state.progress.reviewed_code.as_ref();
        if reviewed.is_some()
            && reviewed == loaded.feature.change.as_ref().map(|change| &change.fingerprint)
            && repo.is_ancestor(commit, self.context.base_tip()?)?
        {
            let code = code_change(self.context, &self.folder, merged.commit.0, merged.tree.0)?.fingerprint;
            if Some(&code) != reviewed {
                self.record(Happened::ReviewCarried { code })?;
            }
        }
        let loaded = self.load()?;
        let goes_on = matches!(loaded.decide(self.context)?.step(), Some(Step::Land) | None);
        Ok(if goes_on { Ok(loaded) } else { Err(outcome) })
    }

    /// Starts the merge in the worktree, and settles the conflicts that need no judgement.
    pub(in crate::runner) fn start_merge(&self, open: &mut Open, commit: Oid) -> Result<()> {
        let conflicts = self.conflicts_with(commit)?;
        if let Some(message) = self.checkout().start_merge(commit)? {
            let hint = format!("Commit or move your changes in {}, then run again.", self.worktree.path.display());
            return Err(blocked(
                Code::CheckoutInTheWay,
                format!("cannot merge into the feature's branch: {message}"),
                hint,
            ));
        }
        self.merge_submodules(self.context.repo.tree_of(self.checkout().head_commit()?)?, commit)?;
        self.checkout().write_changes(&conflicts.superseded)?;
        for (path, bytes) in &conflicts.settled {
            self.checkout().write_file(path.as_bstr(), bytes)?;
        }
        self.merge_is_started(open, conflicts.real)
    }
}
