//! `graph`, which is also the plan of a parallel run, and `discover`.

use super::count;
use crate::ops::{discover, graph};
use crate::ui::{Text, Tone, View};

const MOST_LISTED: usize = 12;

pub(super) fn listed(ids: &[String], separator: &str) -> String {
    match ids.split_at_checked(MOST_LISTED) {
        Some((first, rest)) if rest.len() > 1 => format!("{} and {} more", first.join(separator), rest.len()),
        _ => ids.join(separator),
    }
}

fn length(hours: f64) -> String {
    ((hours * 100.0).round() / 100.0).to_string()
}

impl graph::Report {
    pub(in crate::ui) fn plan(&self, out: &mut Text) {
        let subject = self.feature.as_deref().or(self.milestone.as_deref()).unwrap_or("all features");
        out.put(Tone::Strong, format!("{subject}: "));
        if self.tasks.is_empty() && self.feature.is_some() {
            out.line("there are no tasks yet, so a run starts with the steps that write them");
            return;
        }
        out.put(Tone::Command, self.strategy.name()).line(format!(" ({})", self.reason));
        if self.teams.is_empty() {
            return;
        }
        let team = |team: &graph::Team| {
            let size = if team.tasks.is_empty() && self.feature.is_none() {
                "no open tasks".to_owned()
            } else {
                count(team.tasks.len(), "task")
            };
            let after = if team.depends_on.is_empty() {
                String::new()
            } else {
                format!("after {}", listed(&team.depends_on, "; "))
            };
            vec![
                (Tone::Plain, format!("  {}", team.epic)),
                (Tone::Plain, size),
                (Tone::Plain, count(team.workers, "worker")),
                (Tone::Faint, after),
            ]
        };
        out.end().put(Tone::Strong, "Teams").end().table(self.teams.iter().map(team).collect());
        if !self.blocked.is_empty() {
            let row =
                |it: &graph::Blocked| vec![(Tone::Caution, format!("  {}", it.id)), (Tone::Plain, it.reason.clone())];
            out.end().put(Tone::Strong, "Blocked").end().table(self.blocked.iter().map(row).collect());
        }
        if self.waves.is_empty() {
            return;
        }
        let wave = |(ids, number): (&Vec<String>, usize)| {
            vec![(Tone::Faint, format!("  {number}")), (Tone::Plain, listed(ids, " "))]
        };
        out.end().put(Tone::Strong, "Waves").end().table(self.waves.iter().zip(1..).map(wave).collect());
        out.end().put(Tone::Strong, "Critical path: ").line(listed(&self.critical_path, " -> "));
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

impl View for discover::Report {
    fn text(&self, out: &mut Text) {
        self.acknowledgement.text(out);
    }
}
