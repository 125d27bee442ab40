//! `status`.

use crate::error::Failure;
use crate::ops::status::{Report, Row, State};
use crate::ui::text::{ROOM_FOR_DETAILS, on_one_line, room};
use crate::ui::{Cell, Text, Tone, View};
use crate::wording::count;

/// Below this width a holder or a reason gets a line of its own, where it is not cut.
const ROOM_FOR_REASONS: usize = 140;

/// Why a feature that is done has fewer ticks than tasks.
fn left_open(row: &Row) -> String {
    match row.tasks.total - row.tasks.done {
        0 => String::new(),
        open if open == row.optional => format!("{} left open", count(open, "optional task")),
        open if row.optional == 0 => format!("{} left open", count(open, "task")),
        open => format!("{open} tasks left open, {} of them optional", row.optional),
    }
}

/// The row, and the line below it. `is_detailed` says that [`details`] follow.
fn cells(row: &Row, is_detailed: bool, room: usize) -> (Vec<Cell>, String) {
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
    let mut is_long = true;
    let note = match row.step {
        _ if !row.holders.is_empty() => format!("held by {}", row.holders.join(", ")),
        _ if row.is_only_elsewhere => "it landed in another clone, and its code is not here yet".to_owned(),
        _ if row.state == State::Done => left_open(row),
        Some(step) if row.state != State::Blocked && row.paused => format!("paused; next: {step}"),
        Some(step) if row.state != State::Blocked => {
            is_long = false;
            if is_detailed || room >= ROOM_FOR_DETAILS { format!("next: {step}") } else { String::new() }
        }
        // Below the row there is room for all of it.
        _ if is_detailed => String::new(),
        _ => row.reason.clone(),
    };
    let tasks = if row.tasks.total == 0 { "-".to_owned() } else { format!("{}/{}", row.tasks.done, row.tasks.total) };
    let (note, below) = if is_long && room < ROOM_FOR_REASONS { (String::new(), note) } else { (note, String::new()) };
    let cells = vec![
        (Tone::Strong, row.id.clone()),
        (tone, row.state_name().to_owned()),
        (Tone::Plain, tasks),
        (Tone::Faint, proof.to_owned()),
        (Tone::Plain, note),
    ];
    (cells, below)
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
    let counted = |state: &str| {
        let number = report.features.iter().filter(|row| row.state_name() == state).count();
        (number > 0).then(|| format!("{number} {state}"))
    };
    let counts: Vec<String> =
        ["todo", "active", "waiting", "blocked", "done"].into_iter().filter_map(counted).collect();
    let milestone = report.milestone.as_ref().map(|id| format!(" in {id}")).unwrap_or_default();
    format!("{}{milestone}: {}", count(report.features.len(), "feature"), counts.join(", "))
}

/// An adopted repository is full of these, and they look like work in progress.
fn partly_ticked(out: &mut Text, rows: &[Row]) {
    let is_untouched = |row: &&Row| row.state == State::Active && row.branch.is_none() && row.holders.is_empty();
    let number = rows.iter().filter(is_untouched).count();
    if number > 0 {
        out.put(Tone::Faint, "note: ").line(format!(
            "{} partly ticked already, and may have shipped. To mark one as done, commit its other ticks on the base \
             branch. `run --all` passes over them.",
            if number == 1 { "1 was".to_owned() } else { format!("{number} were") }
        ));
    }
}

impl View for Report {
    fn text(&self, out: &mut Text) {
        let is_detailed = self.features.len() == 1 && self.milestone.is_none();
        let room = room();
        let (rows, notes): (_, Vec<_>) = self.features.iter().map(|row| cells(row, is_detailed, room)).unzip();
        out.table_with_notes(rows, &notes);
        match &self.features[..] {
            [] => drop(out.line("There are no features yet.")),
            [only] if is_detailed => details(out, only),
            all => partly_ticked(out.line(tally(self)), all),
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
