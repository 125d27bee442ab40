//! `tasks`.

use crate::ops::tasks::{Report, Row, State};
use crate::ui::{Cell, Text, Tone, View};
use crate::wording::{count, first_of};

const MOST_NAMED: usize = 5;

fn heading(task: &Row) -> String {
    let parts = [task.feature.as_deref().unwrap_or_default(), &task.phase];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
}

/// People read one word for a feature and a task that have not begun. JSON has `pending` for the task.
fn word(state: State) -> &'static str {
    if state == State::Pending { "todo" } else { state.name() }
}

/// The state takes `width` columns, so that the titles of all phases line up.
fn cells(task: &Row, width: usize) -> Vec<Cell> {
    let tone = match task.state {
        State::Pending => Tone::Faint,
        State::Ready => Tone::Command,
        State::Active => Tone::Caution,
        State::Done => Tone::Good,
    };
    let note = match &task.waits_for[..] {
        [] if task.optional => "optional".to_owned(),
        [] => String::new(),
        [why] if task.is_stopped => format!("cannot start: {why}"),
        all => format!("waits for {}", first_of(all, MOST_NAMED, ", ")),
    };
    vec![
        (Tone::Plain, format!("  {}", task.id)),
        (tone, format!("{:width$}", word(task.state))),
        (Tone::Plain, task.title.clone()),
        (Tone::Faint, note),
    ]
}

impl View for Report {
    fn text(&self, out: &mut Text) {
        let width = self.tasks.iter().map(|task| word(task.state).len()).max().unwrap_or(0);
        for phase in
            self.tasks.chunk_by(|one, other| one.feature == other.feature && one.phase_number == other.phase_number)
        {
            out.put(Tone::Strong, heading(&phase[0]))
                .end()
                .table(phase.iter().map(|task| cells(task, width)).collect());
        }
        for warning in &self.warnings {
            let line = warning.line.map(|line| format!(":{line}")).unwrap_or_default();
            out.warning(format!("{}{line}: {}", warning.path, warning.message));
        }
        if self.warnings.iter().any(|warning| warning.line.is_some()) {
            let hint =
                "No agent gets a line that is not counted. If it is a task, write it like the others in its file.";
            out.put(Tone::Faint, "hint: ").line(hint);
        }
        let mut summary = format!("{} of {} done", self.done, count(self.total, "task"));
        if let Some(file) = &self.file {
            summary += &format!(" in {}", count(file.phases, "phase"));
            summary.extend(file.first_open_task.as_ref().map(|id| format!("; the first open is {id}")));
        }
        out.line(summary);
    }
}
