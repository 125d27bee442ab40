//! `step`, `run`, `land`, `complete` and `demo`.

use super::graph::MOST_LISTED;
use super::listed;
use crate::error::Failure;
use crate::ops::run::Ending;
use crate::ops::{demo, run};
use crate::ui::text::{fitted, room};
use crate::ui::{Cell, Text, Tone, View, pasting};
use crate::wording::count;

impl View for run::Report {
    fn text(&self, out: &mut Text) {
        super::passed_over(out, &self.passed_over);
        self.ask.iter().for_each(|ask| super::intake::ask(out, ask));
        self.built.iter().for_each(|built| super::intake::built(out, built));
        if self.steps.len() > 1 {
            out.put(Tone::Faint, format!("{}. In all: {}", count(self.steps.len(), "step"), self.cost)).end();
        }
        for left in &self.left {
            let open = if left.tasks.is_empty() {
                String::new()
            } else {
                format!(", {} left: {}", left.tasks.len(), listed(&left.tasks, MOST_LISTED, " "))
            };
            out.about(&left.feature).line(format!("{} done{open}", count(left.done, "task")));
            for question in &left.questions {
                out.line(format!("  {}", question.text)).put(Tone::Plain, "    ");
                out.put(Tone::Command, &question.command).end();
            }
        }
    }

    fn closing(&self, out: &mut Text) {
        if self.stop.is_none() {
            let subject =
                self.milestone.as_ref().filter(|_| self.outcome == Ending::MilestoneComplete).or(self.feature.as_ref());
            out.put(Tone::Strong, subject.map(|subject| format!("{subject}: ")).unwrap_or_default()).line(&self.reason);
            out.next(self.next.as_ref());
        }
    }

    fn failure(&self) -> Option<&Failure> {
        self.stop.as_ref()
    }

    fn last_lines(&self) -> Vec<Cell> {
        let status = match self.outcome {
            Ending::StepComplete | Ending::FeatureComplete | Ending::MilestoneComplete => Tone::Good,
            Ending::Blocked | Ending::LimitReached => Tone::Caution,
            Ending::Failed => Tone::Bad,
        };
        let if_any = |value: &Option<String>, tone| if value.is_some() { tone } else { Tone::Faint };
        // A hint is prose, which a narrow terminal may break between its words.
        let is_command = self.envelope.next.as_ref().is_some_and(|next| next.starts_with("git "));
        let next = if_any(&self.envelope.next, if is_command { Tone::Command } else { Tone::Plain });
        let pull = if_any(&self.envelope.pr, Tone::Plain);
        let tones = [status, pull, next, Tone::Faint, Tone::Faint];
        // On a terminal, a list of files and a reason that is said twice would push the remedy out of sight.
        let brief = |line: String| fitted(&line, room()).into_owned();
        let has_reason = matches!(self.outcome, Ending::Blocked | Ending::LimitReached | Ending::Failed);
        let marker = self.marker().map(|line| if has_reason { brief(line) } else { line });
        let pasted = |next: &String| if is_command { pasting::command(next) } else { pasting::hint(next) }.into_owned();
        let envelope = run::Envelope { next: self.envelope.next.as_ref().map(pasted), ..self.envelope.clone() };
        let [status, pull, next, files] = envelope.lines();
        tones.into_iter().zip([status, pull, next, brief(files)].into_iter().chain(marker)).collect()
    }
}

impl run::Report {
    /// The very last line, which shell loops read.
    fn marker(&self) -> Option<String> {
        Some(match self.outcome {
            Ending::StepComplete => format!("COMMAND_COMPLETE: speckit.{}", self.step?),
            Ending::FeatureComplete => format!("FEATURE_COMPLETE: {}", self.feature.as_deref().unwrap_or("none")),
            Ending::MilestoneComplete => "MILESTONE_COMPLETE".to_owned(),
            _ => format!("WORKER_BLOCKED: {}", self.reason.lines().next().unwrap_or_default()),
        })
    }
}

impl View for demo::Report {
    fn text(&self, out: &mut Text) {
        self.run.text(out);
        self.run.closing(out);
        out.end().line("The agent was scripted; the engine, the gate and the repository are real. Look around:");
        let commands = [
            (format!("cd {}", shell_words::quote(&self.repository)), ""),
            ("git speckit log".to_owned(), "# every step, the crash and the failed gate too"),
            ("git log --notes=speckit --branches".to_owned(), "# each commit with its proof"),
            ("git speckit undo".to_owned(), "# take the landing back"),
        ];
        for (command, comment) in commands {
            let width = if comment.is_empty() { 0 } else { 36 };
            out.put(Tone::Command, format!("  {command:width$}")).put(Tone::Faint, comment).end();
        }
    }

    fn failure(&self) -> Option<&Failure> {
        self.run.failure()
    }
}
