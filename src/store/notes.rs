//! The two notes refs: what made each commit, and which gates ran on each tree.
//!
//! Each note is written in a commit of its own, a draft. No other clone has a draft, so a run of them
//! may be replaced by one commit: `gc` does that, and so does a push. Only what was pushed has to stay.

use std::fmt::Write;

use anyhow::Result;
use bstr::ByteSlice;

use super::names::{GATE_NOTES, NOTES};
use super::{GateResult, Passed, Store, Transaction, record};
use crate::git::{Commit, NOTES_MESSAGE, Oid};

/// The message of a commit that stands for the drafts in one push.
pub(super) const SHARED_MESSAGE: &str = "Notes shared by git speckit\n";

fn gate_results(note: Option<Vec<u8>>) -> Vec<GateResult> {
    // A line that cannot be read proves nothing, so its gate runs again.
    note.unwrap_or_default().lines().filter_map(|line| record::decode(line, GATE_NOTES).ok()).collect()
}

pub(super) fn is_draft(commit: &Commit) -> bool {
    commit.message == NOTES_MESSAGE && commit.parents.len() < 2
}

/// A step that changed nothing names a commit that it did not make.
pub(super) fn has_committed(passed: &Passed) -> bool {
    [&passed.created, &passed.changed, &passed.deleted].iter().any(|paths| !paths.is_empty())
}

/// The step's results that are not among `noted`. One that the tree has is newer than the step's, or the same.
pub(super) fn unnoted_gates(passed: &Passed, noted: &[GateResult]) -> Vec<GateResult> {
    passed.gates.iter().filter(|gate| noted.iter().all(|it| it.digest != gate.digest)).cloned().collect()
}

impl Store<'_> {
    /// The newest commit from `tip` back that is no draft. `shared` is none, whatever it looks like.
    pub(super) fn below_drafts(&self, tip: Oid, shared: Option<Oid>) -> Result<Option<Oid>> {
        let mut next = Some(tip);
        while let Some(id) = next.filter(|id| Some(*id) != shared) {
            match self.repo.commit(id)? {
                commit if is_draft(&commit) => next = commit.parents.first().copied(),
                _ => break,
            }
        }
        Ok(next)
    }

    /// The commit's `Name: value` lines; empty when it has no note.
    pub fn commit_note(&self, commit: Oid) -> Result<String> {
        Ok(self.repo.note(self.repo.find_ref(NOTES)?, commit)?.unwrap_or_default().to_str_lossy().into_owned())
    }

    /// The latest result of each gate command that has run on this tree.
    pub fn gate_results(&self, tree: Oid) -> Result<Vec<GateResult>> {
        Ok(gate_results(self.repo.note(self.repo.find_ref(GATE_NOTES)?, tree)?))
    }
}

impl Transaction<'_> {
    pub fn note_gates(&mut self, tree: Oid, results: &[GateResult]) -> Result<()> {
        let (repo, tip) = (self.store.repo, self.get(GATE_NOTES)?);
        let old = repo.note(tip, tree)?.unwrap_or_default();
        let known = gate_results(Some(old.clone()));
        if results.iter().all(|result| known.contains(result)) {
            return Ok(());
        }
        let is_replaced = |line: &[u8]| {
            record::decode::<GateResult>(line, GATE_NOTES)
                .is_ok_and(|old| results.iter().any(|new| new.name == old.name && new.digest == old.digest))
        };
        let mut lines: Vec<String> =
            old.lines().filter(|line| !is_replaced(line)).map(|line| line.to_str_lossy().into()).collect();
        for result in results {
            lines.push(record::encode(result)?);
        }
        self.set(GATE_NOTES, Some(repo.with_note(tip, tree, &(lines.join("\n") + "\n"))?))
    }

    /// Notes on `commit` one `Name: value` line for each field that has a value.
    pub fn note_commit(&mut self, commit: Oid, fields: &[(&str, String)]) -> Result<()> {
        let mut text = String::new();
        for (name, value) in fields.iter().filter(|(_, value)| !value.is_empty()) {
            writeln!(text, "{name}: {}", crate::inert::on_one_line(value))?;
        }
        writeln!(text, "Format: {}", record::FORMAT)?;
        let tip = self.get(NOTES)?;
        self.set(NOTES, Some(self.store.repo.with_note(tip, commit, &text)?))
    }

    /// Writes those of a step's notes that this clone lacks.
    pub(super) fn complete_notes(&mut self, feature: &str, passed: &Passed) -> Result<()> {
        let repo = self.store.repo;
        if has_committed(passed) && repo.note(self.get(NOTES)?, passed.commit.0)?.is_none_or(|note| note.is_empty()) {
            self.note_step(feature, passed)?;
        }
        let noted = gate_results(repo.note(self.get(GATE_NOTES)?, passed.tree.0)?);
        self.note_gates(passed.tree.0, &unnoted_gates(passed, &noted))
    }

    pub fn note_step(&mut self, feature: &str, passed: &Passed) -> Result<()> {
        let (cost, work) = (passed.cost, &passed.work);
        let tokens = (cost.input_tokens > 0 || cost.output_tokens > 0)
            .then(|| format!("{} in, {} out", cost.input_tokens, cost.output_tokens));
        let fields = [
            ("Feature", feature.to_owned()),
            ("Step", work.step.to_string()),
            ("Tasks", work.task_ids().join(" ")),
            ("Agent", passed.agent.clone()),
            ("Tokens", tokens.unwrap_or_default()),
            ("Cost", cost.usd.map(|usd| format!("${usd:.4}")).unwrap_or_default()),
            ("Gates", GateResult::list(&passed.gates)),
            ("Verified", if passed.verified { "yes" } else { "no" }.to_owned()),
        ];
        self.note_commit(passed.commit.0, &fields)
    }
}
