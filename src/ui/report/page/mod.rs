//! The report as one page. It has no script and loads nothing, so it can be mailed, attached to a
//! build or opened offline. The browser lays out all but the graph, which is SVG.

mod costs;
mod graph;
mod html;
mod layout;
mod timeline;

use std::path::Path;

use anyhow::Result;

use super::content::{self, Table, plain};
use super::units::{price, time, tokens};
use crate::fail;
use crate::ops::report::{Attempt, FeatureReport, Outcome, Report};
use crate::ui::{Cell, Tone};
use html::{Html, markup};

/// A table with more rows than this starts folded.
const SHORT_TABLE: usize = 12;

/// Writes the page, and returns its path as it is to be shown.
pub fn write_page(report: &Report, path: &Path) -> Result<String> {
    let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    if let Err(cause) = folder.and_then(|()| std::fs::write(path, page(report).0)) {
        fail!(
            CannotWrite,
            format!("cannot write {}: {cause}", path.display()),
            "Give --html the path of a file in a folder that you may write to."
        );
    }
    Ok(path.display().to_string())
}

fn page(report: &Report) -> Html {
    let mut body = header(report);
    body += [content::features(report), content::blockers(report)].iter().map(table_section).collect();
    body += graph::section(report);
    body += timeline::section(report);
    body += costs::section(report);
    body += content::remarks(report).iter().map(table_section).collect();
    markup!(
        "<!doctype html>\n<html lang=en><meta charset=utf-8>\
         <meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\
         <meta name=viewport content='width=device-width,initial-scale=1'>\
         <title>{0}</title>\n<style>{1}</style>\n<main>{2}<footer>Made by git speckit on {3}</footer></main></html>\n",
        content::title(report),
        Html(include_str!("style.css").to_owned()),
        body,
        report.generated.to_string()
    )
}

fn header(report: &Report) -> Html {
    let figures = content::figures(report).into_iter().map(|it| {
        markup!("<div><dt>{}<dd class='value {}'>{}<dd>{}</div>", it.name, class_of(it.tone), it.value, it.note)
    });
    let (above, title) = match content::only(report) {
        Some(feature) if feature.title != feature.status.id => (feature.status.id.clone(), feature.title.clone()),
        _ => ("Report".to_owned(), content::title(report)),
    };
    markup!(
        "<header><p class=above>{}<h1>{}</h1><p>{}</p>{}</header><dl class=figures>{}</dl>",
        above,
        title,
        content::standing(report),
        meter(report.tasks.done, report.tasks.total),
        figures.collect::<Html>()
    )
}

fn meter(done: usize, total: usize) -> Html {
    markup!("<span class=meter><span style='width:{}%'></span></span>", 100.0 * done as f64 / total.max(1) as f64)
}

fn class_of(tone: Tone) -> &'static str {
    match tone {
        Tone::Plain => "",
        Tone::Strong => "strong",
        Tone::Faint => "faint",
        Tone::Good => "good",
        Tone::Caution => "caution",
        Tone::Bad => "bad",
        Tone::Command => "command",
    }
}

fn section(title: &str, beside: Html, body: Html) -> Html {
    markup!("\n<section><div class=heading><h2>{}</h2>{}</div>{}</section>", title, beside, body)
}

fn table_section(table: &Table) -> Html {
    let shown = match table.rows.len() {
        0 => return Html::default(),
        rows if table.is_history && rows > SHORT_TABLE => folded(table),
        _ => grid(table),
    };
    section(table.title, Html::default(), shown)
}

fn folded(table: &Table) -> Html {
    let what = table.title.to_lowercase();
    markup!("<details><summary>List of {} ({})</summary>{}</details>", what, table.rows.len(), grid(table))
}

fn grid(table: &Table) -> Html {
    let alignment = |index: usize| if table.columns[index].is_number { "number " } else { "" };
    let heads =
        table.columns.iter().enumerate().map(|(index, it)| markup!("<th class='{}'>{}", alignment(index), it.name));
    let cell = |(index, (tone, text)): (usize, &Cell)| {
        let wrapping = if text.len() > 32 { "long " } else { "" };
        markup!("<td class='{}{}{}'>{}", alignment(index), wrapping, class_of(*tone), text)
    };
    let rows = table.rows.iter().map(|row| markup!("\n<tr>{}", row.iter().enumerate().map(cell).collect::<Html>()));
    markup!("<div class=scroll><table><tr>{}{}</table></div>", heads.collect::<Html>(), rows.collect::<Html>())
}

/// The colours of attempts in the charts, by class.
const RESULTS: [(&str, &str); 5] = [
    ("done", "Passed"),
    ("retried", "Passed on a retry"),
    ("failed", "Failed"),
    ("active", "Running"),
    ("stopped", "Stopped or left out"),
];

fn result_class(attempt: &Attempt) -> &'static str {
    match attempt.outcome {
        Outcome::Passed if attempt.retry => "retried",
        Outcome::Passed => "done",
        Outcome::Failed => "failed",
        Outcome::Running => "active",
        Outcome::Skipped | Outcome::Stopped => "stopped",
    }
}

fn result_legend(report: &Report) -> Html {
    let mut used = RESULTS.to_vec();
    used.retain(|(class, _)| report.attempts().any(|(_, attempt)| result_class(attempt) == *class));
    html::legend(&used)
}

/// What the pointer shows over an attempt.
fn tooltip(feature: &FeatureReport, attempt: &Attempt) -> String {
    let tokens = Some(tokens(&attempt.cost)).filter(|it| !it.is_empty()).map(|it| it + " tokens");
    let mut facts =
        vec![content::outcome(attempt).1, time(attempt.seconds), tokens.unwrap_or_default(), price(&attempt.cost)];
    facts.retain(|fact| !fact.is_empty());
    let reason = attempt.reason.as_deref().or(attempt.note.as_deref()).unwrap_or_default();
    format!("{}: {}\n{}\n{reason}", feature.status.id, attempt.label, facts.join(", ")).trim_end().to_owned()
}

/// Every attempt of the report, the earliest first.
fn in_order(report: &Report) -> Vec<(&FeatureReport, &Attempt)> {
    let mut attempts: Vec<_> = report.attempts().collect();
    attempts.sort_by_key(|(_, attempt)| attempt.started);
    attempts
}

fn attempt_list(report: &Report) -> Html {
    let row = |(feature, attempt): (&FeatureReport, &Attempt)| {
        vec![
            (Tone::Faint, attempt.started.to_string()),
            content::feature_cell(report, feature),
            plain(&attempt.label),
            plain(&attempt.worker),
            content::outcome(attempt),
            plain(time(attempt.seconds)),
            plain(tokens(&attempt.cost)),
            plain(price(&attempt.cost)),
        ]
    };
    let heads = ["Started", "Feature", "Step", "Worker", "Result", "#Time", "#Tokens", "#Cost"];
    folded(&Table::new("Attempts", &heads, in_order(report).into_iter().map(row).collect()))
}
