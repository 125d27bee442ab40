//! The two notes refs: what made each commit, and which gates ran on each tree.

use std::fmt::Write;

use anyhow::Result;
use bstr::ByteSlice;

use super::names::{GATE_NOTES, NOTES};
use super::{GateResult, Passed, Store, Transaction, record};
use crate::git::Oid;

fn gate_results(note: Option<Vec<u8>>) -> Vec<GateResult> {
    // A line that cannot be read proves nothing, so its gate runs again.
    note.unwrap_or_default().lines().filter_map(|line| record::decode(line, GATE_NOTES).ok()).collect()
}

impl Store<'_> {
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
