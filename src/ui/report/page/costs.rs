//! What each kind of step cost, and each attempt. Where the agent reports no price the bars show
//! tokens, and failing that time.

use super::html::{Html, markup};
use super::{attempt_list, grid, in_order, result_class, result_legend, tooltip};
use crate::ops::report::Report;
use crate::store::Cost;
use crate::ui::report::{content, units};

#[derive(Clone, Copy)]
enum Measure {
    Price,
    Tokens,
    Time,
}

impl Measure {
    fn best_for(total: &Cost) -> Measure {
        if total.usd.is_some_and(|usd| usd > 0.0) {
            Measure::Price
        } else if units::token_count(total) > 0 {
            Measure::Tokens
        } else {
            Measure::Time
        }
    }

    fn name(self) -> &'static str {
        match self {
            Measure::Price => "Cost",
            Measure::Tokens => "Tokens",
            Measure::Time => "Time",
        }
    }

    fn of(self, cost: &Cost, seconds: f64) -> f64 {
        match self {
            Measure::Price => cost.usd.unwrap_or(0.0),
            Measure::Tokens => units::token_count(cost) as f64,
            Measure::Time => seconds,
        }
    }

    fn show(self, value: f64) -> String {
        match self {
            Measure::Price => units::dollars(value),
            Measure::Tokens => units::amount(value as u64),
            Measure::Time => units::time(value),
        }
    }
}

pub fn section(report: &Report) -> Html {
    if report.steps.is_empty() {
        return Html::default();
    }
    let (measure, table) = (Measure::best_for(&report.cost), content::steps(report));
    let body = markup!(
        "<div class=pair>{}{}</div><div class=heading><h3>{} of each attempt, in order</h3>{}</div>{}{}",
        grid(&table),
        shares(report, measure),
        measure.name(),
        result_legend(report),
        columns(report, measure),
        attempt_list(report)
    );
    super::section(table.title, Html::default(), body)
}

/// A bar beside each row of the table.
fn shares(report: &Report, measure: Measure) -> Html {
    let values = || report.steps.iter().map(|total| measure.of(&total.cost, total.seconds));
    let all = values().sum::<f64>().max(f64::MIN_POSITIVE);
    let rows = values().map(|value| {
        let percent = 100.0 * value / all;
        let label = if percent > 0.0 && percent < 1.0 { "<1".to_owned() } else { percent.round().to_string() };
        markup!("<tr><td><span class=share style='width:{}%'></span>{}%", percent * 0.85, label)
    });
    markup!("<table class=shares><tr><th>Share of {}{}</table>", measure.name().to_lowercase(), rows.collect::<Html>())
}

fn columns(report: &Report, measure: Measure) -> Html {
    const MOST_WITH_LABELS: usize = 24;
    let attempts = in_order(report);
    let values = || attempts.iter().map(|(_, attempt)| measure.of(&attempt.cost, attempt.seconds));
    let highest = values().fold(f64::MIN_POSITIVE, f64::max);
    let is_roomy = attempts.len() <= MOST_WITH_LABELS;
    let columns = attempts.iter().zip(values()).map(|((feature, attempt), value)| {
        let name = if let [task] = &attempt.tasks[..] { task } else { attempt.step.name() };
        let labels =
            if is_roomy { markup!("<b>{}</b><small>{}</small>", measure.show(value), name) } else { Html::default() };
        let (class, height) = (result_class(attempt), 100.0 * value / highest);
        markup!(
            "<div title='{}'><i class='{}' style='height:{}%'>{}</i></div>",
            tooltip(feature, attempt),
            class,
            height,
            labels
        )
    });
    let levels = [1.0, 0.5].into_iter().filter(|_| !is_roomy).map(|share: f64| {
        markup!("<span class=level style='bottom:{}%'>{}</span>", 100.0 * share, measure.show(highest * share))
    });
    markup!(
        "<div class=scroll><div class='columns {}'>{}{}</div></div>",
        if is_roomy { "roomy" } else { "dense" },
        levels.collect::<Html>(),
        columns.collect::<Html>()
    )
}
