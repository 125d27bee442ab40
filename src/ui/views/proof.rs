//! `verify` and `why`.

use crate::error::Failure;
use crate::ops::why::{Origin, StepOrigin, TaskOrigin};
use crate::ops::{proof, verify, why};
use crate::store::{GateOutcome, GateResult, Id};
use crate::ui::{Cell, Text, Tone, View};

fn gate_row(gate: &GateResult) -> Vec<Cell> {
    let tone = if gate.result == GateOutcome::Failed { Tone::Bad } else { Tone::Good };
    vec![(tone, gate.to_string()), (Tone::Faint, format!("{:.1}s", gate.seconds)), (Tone::Plain, gate.command.clone())]
}

fn verdict(commit: Id, is_verified: bool) -> String {
    format!("{} is {}", commit.short(), if is_verified { "verified" } else { "not verified" })
}

impl View for proof::Report {
    fn text(&self, out: &mut Text) {
        let missing = self.missing.iter().map(|name| vec![(Tone::Bad, format!("{name} has no record"))]);
        out.table(self.gates.iter().map(gate_row).chain(missing).collect());
        out.line(verdict(self.commit, self.verified));
    }

    fn failure(&self) -> Option<&Failure> {
        self.error.as_ref()
    }
}

impl View for verify::Report {
    fn text(&self, out: &mut Text) {
        out.table(self.gates.iter().map(gate_row).collect());
        if !self.output.is_empty() {
            out.line(&self.output);
        }
        out.line(verdict(self.commit, self.verified));
    }

    fn failure(&self) -> Option<&Failure> {
        self.error.as_ref()
    }
}

/// One labelled line. It is never cut, because a requirement is worth reading to its end.
fn field(out: &mut Text, label: &str, tone: Tone, text: impl AsRef<str>) {
    out.put(Tone::Faint, format!("  {label:13}")).put(tone, text.as_ref().replace('\n', " ")).end();
}

fn show_task(out: &mut Text, origin: &Origin, task: &TaskOrigin, has_rivals: bool) {
    let likeliest = if has_rivals && task.names_file { " (names this file)" } else { "" };
    field(out, "Task", Tone::Plain, format!("{} {}{likeliest}", task.id, task.title));
    let spec = origin.spec.as_deref().unwrap_or_default();
    for requirement in &task.requirements {
        let text = match requirement.text.as_ref().zip(requirement.line) {
            Some((text, line)) => format!("{text} ({spec}:{line})"),
            None => format!("is not defined in {spec}"),
        };
        field(out, "Requirement", Tone::Plain, format!("{} {text}", requirement.id));
    }
}

fn show_step(out: &mut Text, origin: &Origin, step: &StepOrigin) {
    if let (Some(kind), Some(agent), Some(commit)) = (step.step, &step.agent, step.commit) {
        field(out, "Step", Tone::Plain, format!("{kind} by {agent}, as {}", commit.short()));
    }
    let has_rivals = step.tasks.len() > 1 || origin.steps.len() > 1;
    step.tasks.iter().for_each(|task| show_task(out, origin, task, has_rivals));
    match (step.step, step.verified) {
        (None, _) => {}
        _ if step.gates.is_empty() => field(out, "Gates", Tone::Caution, "none ran"),
        (_, verified) => {
            field(out, "Gates", if verified { Tone::Good } else { Tone::Caution }, GateResult::list(&step.gates));
        }
    }
}

impl View for why::Report {
    fn text(&self, out: &mut Text) {
        const SHOWN_RUNS: usize = 8;
        if self.origins.is_empty() {
            out.line(format!("{} is empty", self.path));
        }
        for (index, origin) in self.origins.iter().enumerate() {
            let run =
                |[first, last]: &[usize; 2]| if first == last { first.to_string() } else { format!("{first}-{last}") };
            let mut runs: Vec<String> = origin.lines.iter().take(SHOWN_RUNS).map(run).collect();
            runs.extend((origin.lines.len() > SHOWN_RUNS).then(|| "…".to_owned()));
            out.put(Tone::Plain, if index > 0 { "\n" } else { "" });
            out.put(Tone::Strong, format!("{}:{}", self.path, runs.join(","))).end();
            origin.commit.inspect(|id| field(out, "Commit", Tone::Plain, format!("{} {}", id.short(), origin.subject)));
            origin.feature.as_ref().inspect(|feature| field(out, "Feature", Tone::Plain, feature));
            origin.steps.iter().for_each(|step| show_step(out, origin, step));
            if !origin.gates.is_empty() && origin.steps.iter().all(|step| step.step.is_none()) {
                field(out, "Gates", Tone::Plain, GateResult::list(&origin.gates));
            }
            let (label, tone) = if origin.certain { ("Note", Tone::Plain) } else { ("Unsure", Tone::Caution) };
            origin.remark.as_ref().inspect(|remark| field(out, label, tone, remark));
        }
    }
}
