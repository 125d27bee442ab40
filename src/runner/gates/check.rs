//! Running gates on exactly the tree that is to be recorded.

use std::time::Instant;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::{EXCERPT_LIMIT, job, private_ignore_rules};
use crate::error::Code;
use crate::files::Disk;
use crate::git::{Change, InSubmodules, Oid, Snapshot, Worktree, is_under};
use crate::limits;
use crate::process::{self, End, Excerpt, Flow};
use crate::project;
use crate::runner::{Doing, Notice, Runner, Session, blocked, interrupted, redactor, workspace};
use crate::store::{Gate, GateOutcome, GateResult, Progress, key};

#[derive(Default)]
pub struct Checked {
    pub results: Vec<GateResult>,
    /// Each failed gate that is not allowed to be red, with the part of its output that matters.
    pub failures: Vec<(String, String)>,
    /// The worktree afterwards, if the gates ran in it and anything may have changed.
    pub after: Option<Snapshot>,
    /// What the gates wrote there that belongs in the commit: lockfiles, and repairs to the files that it changes.
    pub written: Vec<Change>,
}

impl Checked {
    pub fn failed_names(&self) -> String {
        self.failures.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ")
    }

    pub fn output(&self) -> String {
        self.failures.iter().map(|(_, output)| output.as_str()).collect::<Vec<_>>().join("\n")
    }
}

/// One run of gates on one tree.
pub struct Check<'a> {
    pub runner: &'a Runner<'a>,
    /// The feature, or another name for what is checked.
    pub subject: &'a str,
    pub mark: &'a str,
    pub tree: Oid,
    pub gates: &'a [Gate],
    pub may_fail: &'a dyn Fn(&str) -> bool,
    /// Go on after a failure, to name every red gate.
    pub exhaustive: bool,
    /// A worktree and how it stands. The gates run there when it holds nothing but `tree`.
    pub near: Option<(&'a Worktree, &'a Snapshot)>,
    /// Where the clean checkout is remembered between runs. Its owner removes it.
    pub scratch: &'a std::cell::RefCell<Option<Worktree>>,
}

impl Check<'_> {
    pub fn run(&self) -> Result<Checked> {
        let context = self.runner.context;
        let known = context.store().gate_results(self.tree)?;
        let proof = |gate: &Gate| {
            let passed =
                known.iter().find(|result| result.digest == gate.digest() && result.result != GateOutcome::Failed);
            passed.map(|result| GateResult { name: gate.name.clone(), ..result.clone() })
        };
        if let Some(results) = self.gates.iter().map(proof).collect() {
            return Ok(Checked { results, ..Checked::default() });
        }
        if let Some((worktree, before)) = self.near
            && let checkout = context.repo.checkout(worktree)
            && let inside = checkout.in_submodules(self.tree)?
        {
            let left_out = workspace::work_in_submodules(worktree, &inside);
            if left_out.is_some() || !self.holds_only_the_tree(worktree, before, &inside)? {
                let mut checked = self.run_in(&self.clean_checkout()?, &proof)?;
                if let Some((files, (_, output))) = left_out.zip(checked.failures.last_mut()) {
                    *output += &format!("\nIt ran without the uncommitted files inside a submodule: {files}");
                }
                return Ok(checked);
            }
            let (mut checked, is_untouched) = checkout.watching(before.work, || self.run_in(worktree, &proof))?;
            let inside = checkout.in_submodules(self.tree)?;
            let is_edited_inside = !inside.moved.is_empty() || !inside.edited.is_empty();
            if is_untouched && !is_edited_inside {
                return Ok(checked);
            }
            let mut after = checkout.snapshot(context.scope(None), Some(before))?;
            let (mut written, others): (Vec<_>, Vec<_>) = context
                .repo
                .diff(before.work, after.work)?
                .into_iter()
                .partition(|change| project::is_lockfile(&change.name()));
            // Someone edited the files under the gates, so what they saw may not be the tree.
            if is_edited_inside || others.iter().any(|change| change.before.is_some()) {
                let clean = self.clean_checkout()?;
                checked = self.run_in(&clean, &proof)?;
                let (repairs, strays) = self.edits_by_gates(&clean, before, others)?;
                written.extend(repairs);
                // Left in place, they would pass for the user's.
                if !strays.is_empty() {
                    checkout.write_changes(&strays.iter().map(Change::reversed).collect::<Vec<_>>())?;
                    after = checkout.snapshot(context.scope(None), Some(before))?;
                }
            }
            return Ok(Checked { after: Some(after), written, ..checked });
        }
        self.run_in(&self.clean_checkout()?, &proof)
    }

    /// Those of `edits` that the gates made in the `clean` checkout too, where nobody else writes: the ones
    /// to files that are about to be committed, and the rest.
    fn edits_by_gates(
        &self,
        clean: &Worktree,
        before: &Snapshot,
        mut edits: Vec<Change>,
    ) -> Result<(Vec<Change>, Vec<Change>)> {
        let (context, repo) = (self.runner.context, &self.runner.context.repo);
        let (there, head) = (repo.checkout(clean).snapshot(context.scope(None), None)?, repo.files(before.head_tree));
        let there = repo.files(there.work);
        edits.retain(|edit| edit.before.is_some() && there.leaf(&edit.path).is_ok_and(|leaf| leaf == edit.after));
        Ok(edits.into_iter().partition(|edit| head.leaf(&edit.path).is_ok_and(|leaf| leaf != edit.before)))
    }

    fn holds_only_the_tree(&self, worktree: &Worktree, snapshot: &Snapshot, inside: &InSubmodules) -> Result<bool> {
        let repo = &self.runner.context.repo;
        if !inside.moved.is_empty() || repo.checkout(worktree).is_sparse()? {
            return Ok(false);
        }
        // A new rule in `.gitignore` may hide a part of the work that the gates depend on. One that also
        // hides itself is in no tree.
        let ignored = snapshot.extras.ignored.iter().map(|path| path.as_bstr().to_str_lossy());
        let ignored = ignored.chain(inside.ignored.iter().map(|path| path.to_str_lossy()));
        let hidden: Vec<_> = ignored.filter(|path| !project::is_leftover(path)).collect();
        let is_rule = |change: &Change| change.path.ends_with(b".gitignore");
        if hidden.iter().any(|path| project::is_foreign_ignore_file(path))
            || !hidden.is_empty() && repo.diff(snapshot.head_tree, self.tree)?.iter().any(is_rule)
        {
            return Ok(false);
        }
        let (differences, unseen) = (repo.diff(self.tree, snapshot.work)?, self.unseen_in(worktree)?);
        if differences.is_empty() && snapshot.extras.skipped.is_empty() && unseen.is_empty() {
            return Ok(true);
        }
        let carried = workspace::carried(worktree);
        let is_private =
            |path: &[u8]| snapshot.extras.ignored_folder.as_ref().is_some_and(|folder| is_under(path, folder));
        let is_equipment = |path: &[u8]| {
            carried.contains(path.as_bstr()) || project::is_agent_file(&path.to_str_lossy()) || is_private(path)
        };
        Ok(differences.iter().all(|change| change.before.is_none() && is_equipment(&change.path))
            && unseen.iter().all(|path| is_equipment(path))
            && snapshot.extras.skipped.iter().all(|path| is_equipment(path.as_bstr())))
    }

    /// The files beside the tree that only private ignore rules hide, if those have changed since the feature began.
    fn unseen_in(&self, worktree: &Worktree) -> Result<Vec<BString>> {
        let (context, repo) = (self.runner.context, &self.runner.context.repo);
        let (checkout, files) = (repo.checkout(worktree), repo.files(self.tree));
        let mut unseen = Vec::new();
        if context.store().memo(self.subject)?.ignore_rules.is_some_and(|then| then != private_ignore_rules(context)) {
            for path in checkout.untracked_by_gitignore_alone()? {
                if files.leaf(&path)?.is_none() && !project::is_leftover(&path.to_str_lossy()) {
                    unseen.push(path);
                }
            }
        }
        Ok(unseen)
    }

    fn clean_checkout(&self) -> Result<Worktree> {
        const SMALL_FILE_BYTES: u64 = 1 << 20;
        let (context, repo) = (self.runner.context, &self.runner.context.repo);
        let commit = repo.write_commit(self.tree, &[context.base_tip()?], "tree under test\n")?;
        let owner = self.near.map_or_else(|| self.mark.to_owned(), |(worktree, _)| worktree.id());
        let path = workspace::home(context)?.join(format!("{}{}", workspace::SCRATCH_PREFIX, key(&owner)));
        let real = dunce::canonicalize(&path).unwrap_or(path);
        let scratch = match repo.worktrees()?.into_iter().find(|worktree| worktree.path == real) {
            Some(scratch) if scratch.is_valid() => repo.checkout(&scratch).reset_scratch(commit).map(|()| scratch)?,
            gone => {
                let _lock = context.store().lock("worktrees")?;
                gone.map(|gone| repo.delete_worktree(&gone)).transpose()?;
                repo.add_detached_worktree(&real, commit)?
            }
        };
        self.scratch.replace(Some(scratch.clone()));
        repo.checkout(&scratch).fill()?;
        if let Some((worktree, snapshot)) = self.near {
            // Local configuration such as `.env` is as much a part of the place as the set-up is.
            for path in snapshot.extras.ignored.iter().map(|path| path.as_bstr().to_path_lossy()) {
                let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
                let from = worktree.path.join(&path);
                if is_hidden && from.metadata().is_ok_and(|it| it.is_file() && it.len() < SMALL_FILE_BYTES) {
                    workspace::copy(&from, &scratch.path.join(&path))?;
                }
            }
        }
        workspace::provision(self.runner, self.subject, self.near.map(|(worktree, _)| worktree), &scratch, self.mark)?;
        if let Some(path) = repo.checkout(&scratch).in_submodules(self.tree)?.moved.first() {
            crate::fail!(
                SetupFailed,
                format!("a clean checkout for the gates cannot get the commit of the submodule {path}"),
                "Fetch that commit into the submodule, or have it pushed, and run again."
            );
        }
        Ok(scratch)
    }

    fn run_in(&self, worktree: &Worktree, proof: &dyn Fn(&Gate) -> Option<GateResult>) -> Result<Checked> {
        let (mut checked, redactor) = (Checked::default(), redactor(&Disk(worktree.path.clone())));
        for gate in self.gates {
            if let Some(result) = proof(gate) {
                checked.results.push(result);
                continue;
            }
            let (observer, feature) = (self.runner.observer, self.subject);
            let what = Doing { name: format!("gate {}", gate.name), command: Some(gate.command.clone()) };
            observer.notice(Notice::Began { feature, what });
            let (started, mut output) = (Instant::now(), Excerpt::new(limits::GATE_OUTPUT_BYTES));
            let end =
                process::supervise(job(self.runner.context, worktree, &gate.command, self.mark)?, &mut |_, line| {
                    output.push_line(line);
                    observer.notice(Notice::Activity { feature, line: &line.to_str_lossy() });
                    Flow::Continue
                })?;
            observer.notice(Notice::Over { feature });
            let output = output.into_text();
            let (result, ending) = match end {
                End::Interrupted => return Err(interrupted()),
                End::Exited(0) => (GateOutcome::Passed, String::new()),
                End::Exited(code) if project::has_no_tests(&gate.command, code, &output) => {
                    (GateOutcome::NoTests, String::new())
                }
                End::Exited(code) => (GateOutcome::Failed, format!("exited with {code}")),
                End::TimedOut => (GateOutcome::Failed, "ran past speckit.gateTimeout".to_owned()),
                End::Signalled(_) | End::Stopped => (GateOutcome::Failed, "was killed".to_owned()),
            };
            let (command, seconds) = (redactor.apply(&gate.command), started.elapsed().as_millis() as f64 / 1000.0);
            if result == GateOutcome::Failed && !(self.may_fail)(&gate.name) {
                let excerpt = project::excerpt(&redactor.apply(&output), EXCERPT_LIMIT);
                checked
                    .failures
                    .push((gate.name.clone(), format!("`{command}` {ending}\n{excerpt}").trim_end().to_owned()));
            }
            checked.results.push(GateResult {
                name: gate.name.clone(),
                command,
                digest: gate.digest(),
                result,
                seconds,
            });
            if !checked.failures.is_empty() && !self.exhaustive {
                break;
            }
        }
        Ok(checked)
    }
}

impl Session<'_> {
    /// Runs `gates` on `tree`, in the worktree if `now` shows that it holds nothing else.
    pub fn check(
        &self,
        tree: Oid,
        now: &Snapshot,
        gates: &[Gate],
        progress: &Progress,
        exhaustive: bool,
    ) -> Result<Checked> {
        if let Some(lost) = progress.gates_seen.iter().find(|name| !gates.iter().any(|gate| gate.name == **name)) {
            let key = match lost.rsplit_once(':') {
                Some((workspace, gate)) => format!("speckit.workspace.{workspace}.gate.{gate}"),
                None => format!("speckit.gate.{lost}"),
            };
            return Err(blocked(
                Code::GateMissing,
                format!("{} has been checked by the gate {lost}, which is not set or detected here", self.id()),
                format!(
                    "Set it with `git config {} COMMAND`, or for the team in .speckitconfig.",
                    shell_words::quote(&key)
                ),
            ));
        }
        self.store().pin(&self.worktree, tree, now)?;
        let may_fail = &|name: &str| progress.allowed_red.contains(name);
        let (runner, mark, near) = (self.runner, &self.held.claim.id, Some((&self.worktree, now)));
        Check { runner, subject: self.id(), mark, tree, gates, may_fail, exhaustive, near, scratch: &self.scratch }
            .run()
    }
}
