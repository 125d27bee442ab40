//! `status`.

use crate::error::Failure;
use crate::ops::status::{Report, Row, State};
use crate::ui::text::on_one_line;
use crate::ui::{Cell, Text, Tone, View};
use crate::wording::count;

/// `is_detailed` says that [`details`] follow the row.
fn cells(row: &Row, is_detailed: bool) -> Vec<Cell> {
    let tone = match row.state {
        State::Todo => Tone::Plain,
        State::Active => Tone::Command,
        State::Blocked => Tone::Caution,
        State::Done => Tone::Good,
    };
    let proof = match (row.verified, row.tasks.done > 0 && row.cost.agent_calls > 0) {
        (true, _) => "verified",
        (false, true) => "unverified",
        (false, false) => "",
    };
    let note = match row.step {
        _ if !row.holders.is_empty() => format!("held by {}", row.holders.join(", ")),
        _ if row.state == State::Done => String::new(),
        Some(step) if row.state != State::Blocked => {
            format!("{}next: {step}", if row.paused { "paused; " } else { "" })
        }
        // Below the row there is room for all of it.
        _ if is_detailed && row.ask.is_none() => String::new(),
        _ => row.reason.clone(),
    };
    let tasks = if row.tasks.total == 0 { "-".to_owned() } else { format!("{}/{}", row.tasks.done, row.tasks.total) };
    vec![
        (Tone::Strong, row.id.clone()),
        (tone, row.state.name().to_owned()),
        (Tone::Plain, tasks),
        (Tone::Faint, proof.to_owned()),
        (Tone::Plain, note),
    ]
}

/// What is shown of a feature when it is the only one.
fn details(out: &mut Text, row: &Row) {
    row.ask.iter().for_each(|ask| super::intake::ask(out, ask));
    let cost = (row.cost.agent_calls > 0).then(|| row.cost.to_string());
    let fields = [
        ("Why", (row.state != State::Done && row.ask.is_none()).then_some(&row.reason)),
        ("Folder", Some(&row.path)),
        ("Branch", row.branch.as_ref()),
        ("Worktree", row.worktree.as_ref()),
        ("Pull request", row.pull_request.as_ref()),
        ("Cost", cost.as_ref()),
    ];
    for (name, value) in fields.into_iter().filter_map(|(name, value)| Some((name, value?))) {
        out.put(Tone::Faint, format!("{name}: ")).line(on_one_line(value));
    }
}

/// Such as `3 features in M1: 2 todo, 1 done`.
fn tally(report: &Report) -> String {
    let counted = |state: State| {
        let number = report.features.iter().filter(|row| row.state == state).count();
        (number > 0).then(|| format!("{number} {}", state.name()))
    };
    let counts: Vec<String> =
        [State::Todo, State::Active, State::Blocked, State::Done].into_iter().filter_map(counted).collect();
    let milestone = report.milestone.as_ref().map(|id| format!(" in {id}")).unwrap_or_default();
    format!("{}{milestone}: {}", count(report.features.len(), "feature"), counts.join(", "))
}

impl View for Report {
    fn text(&self, out: &mut Text) {
        let is_detailed = self.features.len() == 1 && self.milestone.is_none();
        out.table(self.features.iter().map(|row| cells(row, is_detailed)).collect());
        match &self.features[..] {
            [] => drop(out.line("There are no features yet.")),
            [only] if is_detailed => details(out, only),
            _ => drop(out.line(tally(self))),
        }
        if !self.unsynced.is_empty() {
            out.put(Tone::Caution, "Not synced: ").line(self.unsynced.join(", ") + ". `git speckit sync` tries again.");
        }
        out.next(self.next.as_ref());
    }

    fn failure(&self) -> Option<&Failure> {
        self.error.as_ref()
    }
}
