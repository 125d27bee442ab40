//! `watch`.

use std::collections::BTreeMap;

use crate::error::{Exit, Failure};
use crate::forge::{Checks, PullState};
use crate::ops::watch::{Board, Cap, Claimed, Due, HolderState, Row, schedule};
use crate::ui::text::{ROOM_FOR_DETAILS, room};
use crate::ui::{Cell, Text, Tone, View};
use crate::wording::count;
use crate::workflow::board::Verdict;

const HEADINGS: [&str; 10] =
    ["BRANCH", "FEATURE", "PHASE", "TASKS", "HOLDER", "QUIET", "PR", "VERDICT", "FIX", "REASON"];
const FEATURE_COLUMN: usize = 1;
const DETAIL_COLUMNS: [usize; 3] = [2, 4, 5];
const REASON_COLUMN: usize = 9;

/// Below this width a row's reason gets a line of its own.
const ROOM_FOR_REASONS: usize = 140;

fn word(value: impl std::fmt::Debug) -> String {
    format!("{value:?}").to_lowercase()
}

fn tone(verdict: Verdict) -> Tone {
    match verdict {
        Verdict::Ok | Verdict::Done => Tone::Good,
        Verdict::Unreadable | Verdict::Blocked | Verdict::Conflict => Tone::Bad,
        _ => Tone::Caution,
    }
}

fn pull_cell(row: &Row) -> Cell {
    let Some(pull) = &row.pr else { return Cell::default() };
    let (tone, state) = match (pull.state, &pull.checks) {
        (PullState::Merged | PullState::Closed, _) => (Tone::Faint, word(pull.state)),
        (_, Checks::Failed(_)) => (Tone::Bad, "failed".to_owned()),
        _ if pull.draft => (Tone::Faint, "draft".to_owned()),
        (_, Checks::Passed) => (Tone::Good, "green".to_owned()),
        (_, Checks::Pending(_)) => (Tone::Caution, "pending".to_owned()),
        (_, Checks::NoneReported) => (Tone::Plain, "open".to_owned()),
    };
    (tone, format!("#{} {state}", pull.number))
}

fn cells(row: &Row) -> Vec<Cell> {
    let folder = row.path.rsplit(['/', '\\']).next().unwrap_or_default();
    let branch = row.branch.clone().unwrap_or_else(|| format!("({folder})"));
    let holder = match row.holder {
        HolderState::Live => (Tone::Good, "live".to_owned()),
        HolderState::Dead => (Tone::Bad, "dead".to_owned()),
        HolderState::None => (Tone::Faint, "none".to_owned()),
    };
    let reason = match (&row.step, row.step_started) {
        (Some(step), Some(began)) if row.verdict == Verdict::Ok && row.holder == HolderState::Live => {
            format!("{step}, for {}", began.age())
        }
        _ => row.reason.clone(),
    };
    vec![
        (Tone::Strong, branch),
        (Tone::Plain, row.feature.clone().unwrap_or_default()),
        (Tone::Plain, row.phase.map(|phase| phase.name().to_owned()).unwrap_or_default()),
        (Tone::Plain, row.tasks.as_ref().map(|tasks| format!("{}/{}", tasks.done, tasks.total)).unwrap_or_default()),
        holder,
        (Tone::Plain, row.last_activity.map(|time| time.age()).unwrap_or_default()),
        pull_cell(row),
        (if row.idle { Tone::Caution } else { tone(row.verdict) }, word(row.verdict)),
        match row.fix {
            Some(fix) if row.withheld => (Tone::Faint, format!("({fix})")),
            fix => (Tone::Command, fix.map(|fix| fix.to_string()).unwrap_or_default()),
        },
        (Tone::Plain, reason),
    ]
}

fn rows(board: &Board, out: &mut Text) {
    let mut rows: Vec<Vec<Cell>> = board.worktrees.iter().map(cells).collect();
    let width = room();
    // In a column, a command would be cut.
    let has_command = width != usize::MAX && board.worktrees.iter().any(|row| row.reason.contains("`git "));
    let is_narrow = width < ROOM_FOR_REASONS || has_command;
    // Where room is short, a branch that names its feature says enough.
    let names_its_feature =
        |row: &Row| row.feature.as_ref().zip(row.branch.as_ref()).is_none_or(|(id, branch)| branch.ends_with(id));
    if is_narrow && board.worktrees.iter().all(names_its_feature) {
        rows.iter_mut().for_each(|row| row[FEATURE_COLUMN].1.clear());
    }
    for row in rows.iter_mut().filter(|_| width < ROOM_FOR_DETAILS) {
        DETAIL_COLUMNS.into_iter().for_each(|column| row[column].1.clear());
    }
    let reasons: Vec<String> =
        rows.iter_mut().filter(|_| is_narrow).map(|row| std::mem::take(&mut row[REASON_COLUMN].1)).collect();
    let is_used = |column: usize| rows.iter().any(|row| !row[column].1.is_empty());
    let heading = |(column, name): (usize, &str)| (Tone::Faint, if is_used(column) { name } else { "" }.to_owned());
    rows.insert(0, HEADINGS.into_iter().enumerate().map(heading).collect());
    out.table_with_notes(rows, &[vec![String::new()], reasons].concat());
}

/// How many worktrees have each verdict. Those that are `done` but unfinished are counted apart.
fn headline(board: &Board, out: &mut Text) {
    let mut counts = BTreeMap::new();
    for row in board.worktrees.iter().filter(|row| row.verdict != Verdict::Ok) {
        *counts.entry((row.verdict, row.idle)).or_insert(0) += 1;
    }
    out.put(Tone::Strong, format!("watch: {}", count(board.total, "worktree")));
    if counts.is_empty() {
        out.put(Tone::Plain, ", none stale");
    } else {
        counts.insert((Verdict::Ok, false), board.total - counts.values().sum::<usize>());
    }
    for ((verdict, is_idle), number) in counts.into_iter().filter(|(_, number)| *number > 0) {
        let (tone, name) = if is_idle { (Tone::Caution, "idle".to_owned()) } else { (tone(verdict), word(verdict)) };
        out.put(Tone::Plain, ", ").put(tone, format!("{number} {name}"));
    }
    out.end();
}

impl View for Board {
    fn text(&self, out: &mut Text) {
        headline(self, out);
        if let Some(failure) = &self.forge_error {
            out.put(Tone::Caution, "The forge could not be asked, so what depends on it is left alone: ");
            out.line(&failure.message).put(Tone::Faint, "hint: ").hint(Tone::Plain, &failure.hint);
        }
        if !self.worktrees.is_empty() {
            rows(self, out);
        }
        for held in &self.elsewhere {
            let task = held.task.as_ref().map(|task| format!(" {task}")).unwrap_or_default();
            let lease = if held.live { "" } else { ", and its lease has ended" };
            out.put(Tone::Faint, "elsewhere: ");
            out.line(format!(
                "{}{task} is held by {} (claimed {} ago){lease}",
                held.feature,
                held.holder,
                held.since.age()
            ));
        }
        for action in &self.actions {
            out.put(if action.ok { Tone::Good } else { Tone::Bad }, if action.ok { "✓ " } else { "✗ " })
                .line(action.line());
        }
        for Cap { setting, limit, at_work, deferred } in &self.full {
            let already = if *at_work > 0 {
                format!(", with {at_work} at work already (any live claim counts)")
            } else {
                String::new()
            };
            out.line(format!(
                "{deferred} more must wait: {setting} is {limit}{already}. Dispatch again when one has ended."
            ));
        }
        let stopped = self.worktrees.iter().filter(|row| matches!(row.verdict, Verdict::Blocked | Verdict::Waiting));
        if let Some(feature) = stopped.filter_map(|row| row.feature.as_ref()).next() {
            let status = crate::inert::command_for("status", feature);
            out.put(Tone::Faint, format!("`{status}` says what a blocked or waiting feature needs.")).end();
        }
        out.next(self.next.as_ref());
    }

    fn failure(&self) -> Option<&Failure> {
        self.error.as_ref()
    }
}

impl View for Due {
    fn text(&self, out: &mut Text) {
        if self.already_armed {
            out.line("watch: already armed");
        }
        for line in self.lines() {
            out.line(crate::ui::text::on_one_line(&line));
        }
    }

    fn failure(&self) -> Option<&Failure> {
        self.forge_error.as_ref().filter(|_| self.exit() == Exit::Error)
    }
}

impl View for Claimed {
    fn text(&self, out: &mut Text) {
        out.put(Tone::Strong, &self.feature).line(format!(": claimed for {} in {}", self.fix, self.worktree));
        if self.step.is_some() {
            out.end().verbatim(self.prompt.trim_end()).end().end();
        }
        out.next(Some(&self.next));
    }
}

impl View for schedule::Report {
    fn text(&self, out: &mut Text) {
        let (Some(scheduler), Some(mode), Some(minutes)) = (self.scheduler, &self.mode, self.interval_minutes) else {
            out.line("No schedule is installed.");
            return;
        };
        out.line(format!(
            "A {mode} pass is scheduled with {} every {}.",
            scheduler.name(),
            count(minutes as usize, "minute")
        ));
        for file in &self.files {
            out.put(Tone::Faint, format!("  {file}")).end();
        }
        out.line(format!("Each day's log is in {}", self.logs));
        if !self.active {
            out.warning(format!("{} does not report it as running", scheduler.name()));
            out.next(Some(&format!("git speckit watch schedule install --{mode}")));
        }
    }
}
