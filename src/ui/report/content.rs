//! What a report says, as plain words, figures and tables. Each format adds its own markup and
//! escapes what it is given here.

use super::units::{amount, price, time, tokens};
use crate::ops::report::{Attempt, FeatureReport, Outcome, Report};
use crate::ops::status::State;
use crate::ui::{Cell, Tone};
use crate::wording::count;

pub struct Figure {
    pub name: &'static str,
    pub value: String,
    pub note: String,
    pub tone: Tone,
}

pub struct Column {
    pub name: &'static str,
    pub is_number: bool,
}

pub struct Table {
    pub title: &'static str,
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Cell>>,
    /// It grows with every step, and its last rows matter most.
    pub is_history: bool,
}

impl Table {
    /// A heading that starts with `#` is that of numbers. Columns with nothing in them are left out.
    pub fn new(title: &'static str, heads: &[&'static str], mut rows: Vec<Vec<Cell>>) -> Table {
        let column =
            |head: &&'static str| Column { name: head.trim_start_matches('#'), is_number: head.starts_with('#') };
        let mut columns: Vec<Column> = heads.iter().map(column).collect();
        for index in (0..columns.len()).rev() {
            if rows.iter().all(|row| row[index].1.is_empty()) {
                columns.remove(index);
                rows.iter_mut().for_each(|row| drop(row.remove(index)));
            }
        }
        Table { title, columns, rows, is_history: false }
    }
}

pub fn plain(text: impl ToString) -> Cell {
    (Tone::Plain, text.to_string())
}

/// A number, or nothing for zero.
pub fn if_any(number: usize) -> Cell {
    plain(if number == 0 { String::new() } else { number.to_string() })
}

/// The feature that the report is about, if it is about one.
pub fn only(report: &Report) -> Option<&FeatureReport> {
    report.features.first().filter(|_| report.features.len() == 1 && report.milestone.is_none())
}

/// The feature's id, where there are several to tell apart.
pub fn feature_cell(report: &Report, feature: &FeatureReport) -> Cell {
    plain(if only(report).is_some() { "" } else { &feature.status.id })
}

pub fn name(feature: &FeatureReport) -> String {
    let id = &feature.status.id;
    if feature.title == *id { id.clone() } else { format!("{id}: {}", feature.title) }
}

pub fn title(report: &Report) -> String {
    match (only(report), &report.milestone) {
        (Some(feature), _) => name(feature),
        (None, Some(milestone)) => format!("Milestone {milestone}"),
        (None, None) => "All features".to_owned(),
    }
}

fn state(state: State) -> Cell {
    let tone = match state {
        State::Todo => Tone::Faint,
        State::Active => Tone::Strong,
        State::Blocked => Tone::Caution,
        State::Done => Tone::Good,
    };
    (tone, state.name().to_owned())
}

pub fn outcome(attempt: &Attempt) -> Cell {
    let (tone, name) = match attempt.outcome {
        Outcome::Passed => (Tone::Good, "passed"),
        Outcome::Failed if attempt.rolled_back => (Tone::Bad, "rolled back"),
        Outcome::Failed => (Tone::Bad, "failed"),
        Outcome::Skipped => (Tone::Caution, "left out"),
        Outcome::Stopped => (Tone::Faint, "stopped"),
        Outcome::Running => (Tone::Strong, "running"),
    };
    (tone, name.to_owned())
}

/// One sentence on where things stand.
pub fn standing(report: &Report) -> String {
    let Some(FeatureReport { status, .. }) = only(report) else {
        let done = report.features.iter().filter(|feature| feature.status.state == State::Done).count();
        return match report.features.len() {
            0 => "There are no features yet.".to_owned(),
            all => format!("{done} of {} done.", count(all, "feature")),
        };
    };
    match (status.state, status.step) {
        (State::Done, _) if status.verified => "Done, and verified by the gates.".to_owned(),
        (State::Done, _) => "Done, but not verified by the gates.".to_owned(),
        (State::Blocked, _) => format!("Blocked: {}", status.reason),
        _ if !status.holders.is_empty() => format!("In progress, held by {}.", status.holders.join(", ")),
        (State::Todo, Some(step)) => format!("Not started. The first step is {step}."),
        (_, Some(step)) => format!("In progress. The next step is {step}."),
        (_, None) => format!("Waiting: {}", status.reason),
    }
}

pub fn figures(report: &Report) -> Vec<Figure> {
    let Report { tasks, cost, effort, .. } = report;
    let figure = |name, value: String, note: String| match value.is_empty() {
        true => Figure { name, value: "-".to_owned(), note: "none recorded".to_owned(), tone: Tone::Faint },
        false => Figure { name, value, note, tone: Tone::Plain },
    };
    let share = (tasks.done * 100).checked_div(tasks.total).map(|percent| format!("{percent}% done"));
    let side_by_side = match effort.step_seconds > effort.active_seconds * 1.05 {
        true => format!("{} of work in parallel", time(effort.step_seconds)),
        false if cost.agent_calls == 0 => String::new(),
        false => format!("{} in agents", time(cost.seconds.min(effort.active_seconds))),
    };
    let cached =
        if cost.cached_tokens > 0 { format!(", {} cached", amount(cost.cached_tokens)) } else { String::new() };
    let split = format!("{} in, {} out{cached}", amount(cost.input_tokens), amount(cost.output_tokens));
    let unpriced = report.attempts().filter(|(_, it)| it.cost.agent_calls > 0 && it.cost.usd.is_none()).count();
    let unpriced = if unpriced > 0 { format!(", {unpriced} with no price") } else { String::new() };
    let blockers = || report.features.iter().flat_map(|feature| &feature.blockers);
    let open = blockers().filter(|blocker| !blocker.cleared).count();
    let cleared = Some(blockers().count() - open).filter(|it| *it > 0).map(|number| format!("and {number} cleared"));
    vec![
        figure("Tasks", format!("{}/{}", tasks.done, tasks.total), share.unwrap_or_default()),
        figure("Time", effort.started.map(|_| time(effort.active_seconds)).unwrap_or_default(), side_by_side),
        figure("Tokens", tokens(cost), split),
        figure("Cost", price(cost), count(cost.agent_calls as usize, "agent call") + &unpriced),
        figure("Retries", effort.retries.to_string(), format!("in {}", count(report.attempts().count(), "attempt"))),
        figure("Rollbacks", effort.rollbacks.to_string(), String::new()),
        Figure {
            tone: if open > 0 { Tone::Caution } else { Tone::Plain },
            ..figure("Blockers", open.to_string(), cleared.unwrap_or_default())
        },
    ]
}

/// The tables that have something to say, the most pressing first.
pub fn tables(report: &Report) -> Vec<Table> {
    let mut all = vec![features(report), blockers(report), steps(report)];
    all.extend(remarks(report));
    all.retain(|table| !table.rows.is_empty());
    all
}

fn rows_of<'a, Item: 'a>(
    report: &'a Report,
    items: impl Fn(&'a FeatureReport) -> &'a [Item],
    row: impl Fn(&Item) -> Option<Vec<Cell>>,
) -> Vec<Vec<Cell>> {
    let pairs = report.features.iter().flat_map(|feature| items(feature).iter().map(move |item| (feature, item)));
    pairs.filter_map(|(feature, item)| Some([vec![feature_cell(report, feature)], row(item)?].concat())).collect()
}

pub fn features(report: &Report) -> Table {
    let row = |FeatureReport { status, effort, .. }: &FeatureReport| {
        vec![
            plain(&status.id),
            state(status.state),
            plain(if status.verified { "verified" } else { "" }),
            plain(format!("{}/{}", status.tasks.done, status.tasks.total)),
            plain(effort.started.map(|_| time(effort.active_seconds)).unwrap_or_default()),
            plain(tokens(&status.cost)),
            plain(price(&status.cost)),
            if_any(effort.retries),
            if_any(effort.rollbacks),
        ]
    };
    let heads = ["Feature", "State", "Gates", "#Tasks", "#Time", "#Tokens", "#Cost", "#Retries", "#Rollbacks"];
    Table::new("Features", &heads, report.features.iter().filter(|_| only(report).is_none()).map(row).collect())
}

pub fn blockers(report: &Report) -> Table {
    let mut rows = rows_of(
        report,
        |feature| &feature.blockers,
        |blocker| {
            let (tone, state) = if blocker.cleared { (Tone::Faint, "cleared") } else { (Tone::Caution, "open") };
            Some(vec![
                plain(blocker.task.as_deref().unwrap_or_default()),
                (tone, state.to_owned()),
                plain(&blocker.reason),
                (Tone::Command, blocker.command.clone().unwrap_or_default()),
            ])
        },
    );
    rows.sort_by_key(|row| row[2].0 != Tone::Caution);
    Table::new("Blockers", &["Feature", "Task", "State", "Reason", "To go on"], rows)
}

pub fn steps(report: &Report) -> Table {
    let rows = report.steps.iter().map(|total| {
        let counts = [total.step.to_string(), total.attempts.to_string(), total.passed.to_string()];
        counts.into_iter().chain([time(total.seconds), tokens(&total.cost), price(&total.cost)]).map(plain).collect()
    });
    Table::new("Cost per step", &["Step", "#Attempts", "#Passed", "#Time", "#Tokens", "#Cost"], rows.collect())
}

/// What went wrong on the way, and what the agents had to say.
pub fn remarks(report: &Report) -> [Table; 3] {
    let setbacks = rows_of(
        report,
        |feature| &feature.attempts,
        |attempt| Some(vec![plain(&attempt.label), outcome(attempt), plain(attempt.reason.as_ref()?)]),
    );
    let unchanged =
        rows_of(report, |feature| &feature.no_change, |it| Some(vec![plain(it.tasks.join(" ")), plain(&it.reason)]));
    let proposals = rows_of(report, |feature| &feature.proposals, |proposal| Some(vec![plain(proposal)]));
    [
        Table { is_history: true, ..Table::new("Setbacks", &["Feature", "Step", "Result", "Reason"], setbacks) },
        Table::new("Done without a change", &["Feature", "Tasks", "Reason"], unchanged),
        Table::new("Proposed changes to the constitution", &["Feature", "Proposal"], proposals),
    ]
}
