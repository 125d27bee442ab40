//! `graph`, which is also the plan of a parallel run.

use super::listed;
use crate::ops::graph;
use crate::ui::{Cell, Text, Tone, View};
use crate::wording::count;

pub(super) const MOST_LISTED: usize = 12;

fn length(hours: f64) -> String {
    ((hours * 100.0).round() / 100.0).to_string()
}

impl graph::Report {
    fn team_row(&self, team: &graph::Team) -> Vec<Cell> {
        let size = match (team.tasks.len(), team.step) {
            (0, Some(step)) => format!("next: {step}"),
            (0, None) if self.feature.is_none() => "waiting".to_owned(),
            (tasks, _) => count(tasks, "task"),
        };
        let after = match &team.depends_on[..] {
            [] => String::new(),
            epics => format!("after {}", listed(epics, MOST_LISTED, "; ")),
        };
        vec![
            (Tone::Plain, format!("  {}", team.epic)),
            (Tone::Plain, size),
            (Tone::Plain, count(team.workers, "worker")),
            (Tone::Faint, after),
        ]
    }

    pub(in crate::ui) fn plan(&self, out: &mut Text) {
        super::passed_over(out, &self.passed_over);
        let subject = self.feature.as_deref().or(self.milestone.as_deref()).unwrap_or("all features");
        out.about(subject);
        if self.tasks.is_empty() && self.feature.is_some() {
            out.line("there are no tasks yet, so a run starts with the steps that write them");
            return;
        }
        out.put(Tone::Command, self.strategy.name()).line(format!(" ({})", self.reason));
        if self.teams.is_empty() {
            return;
        }
        out.end().put(Tone::Strong, "Teams").end().table(self.teams.iter().map(|team| self.team_row(team)).collect());
        if !self.blocked.is_empty() {
            let row =
                |it: &graph::Blocked| vec![(Tone::Caution, format!("  {}", it.id)), (Tone::Plain, it.reason.clone())];
            out.end().put(Tone::Strong, "Blocked").end().table(self.blocked.iter().map(row).collect());
        }
        if self.waves.is_empty() {
            return;
        }
        let wave = |(ids, number): (&Vec<String>, usize)| {
            vec![(Tone::Faint, format!("  {number}")), (Tone::Plain, listed(ids, MOST_LISTED, " "))]
        };
        out.end().put(Tone::Strong, "Waves").end().table(self.waves.iter().zip(1..).map(wave).collect());
        out.end().put(Tone::Strong, "Critical path: ").line(listed(&self.critical_path, MOST_LISTED, " -> "));
        out.line(format!(
            "It is {} of {} by estimates, so workers can be up to {:.1} times as fast as one.",
            length(self.critical_length),
            length(self.total_length),
            self.total_length / self.critical_length
        ));
    }
}

impl View for graph::Report {
    fn text(&self, out: &mut Text) {
        self.plan(out);
        out.next(self.next.as_ref());
    }
}
