//! `next`, `status`, `tasks` and `log`.

use super::count;
use crate::error::Failure;
use crate::ops::{log, next, status, tasks};
use crate::ui::{Text, Tone, View};

impl View for next::Report {
    fn text(&self, out: &mut Text) {
        let Some(feature) = &self.feature else {
            out.line(format!("Nothing to do: {}.", self.reason)).next(self.command.as_ref());
            return;
        };
        let (tone, headline) = match (self.step, self.waiting_for) {
            (_, Some(_)) => (Tone::Caution, "waiting"),
            (Some(step), None) => (Tone::Strong, step.name()),
            (None, None) => (Tone::Good, "done"),
        };
        out.put(Tone::Plain, format!("{feature}: ")).put(tone, headline);
        out.line(self.phase.as_ref().map(|phase| format!(", {phase}")).unwrap_or_default());
        out.table(
            self.tasks
                .iter()
                .zip(&self.titles)
                .map(|(id, title)| vec![(Tone::Faint, format!("  {id}")), (Tone::Plain, title.clone())])
                .collect(),
        );
        match &self.ask {
            Some(ask) => super::intake::ask(out, ask),
            None => drop(out.line(format!("Why: {}", self.reason))),
        }
        if let Some((claim, worktree)) = self.claim.as_ref().zip(self.worktree.as_ref()) {
            out.line(format!("Claim: {claim}")).line(format!("Worktree: {worktree}"));
            out.end().line(self.prompt.as_deref().unwrap_or_default());
        }
        if !self.candidates.is_empty() {
            out.put(
                Tone::Faint,
                format!(
                    "This is a suggestion among {}; `git speckit status` lists them.",
                    count(self.candidates.len() + 1, "unfinished feature")
                ),
            )
            .end();
        }
        out.next(self.command.as_ref());
    }
}

impl View for status::Report {
    fn text(&self, out: &mut Text) {
        use status::State;
        const STATES: [(State, Tone, &str); 4] = [
            (State::Todo, Tone::Plain, "todo"),
            (State::Active, Tone::Command, "active"),
            (State::Blocked, Tone::Caution, "blocked"),
            (State::Done, Tone::Good, "done"),
        ];
        let is_detailed = self.features.len() == 1 && self.milestone.is_none();
        let row = |row: &status::Row| {
            let (_, tone, name) = STATES[row.state as usize];
            let proof = match (row.verified, row.tasks.done > 0 && row.cost.agent_calls > 0) {
                (true, _) => "verified",
                (false, true) => "unverified",
                (false, false) => "",
            };
            let note = match row.step {
                _ if !row.holders.is_empty() => format!("held by {}", row.holders.join(", ")),
                _ if row.state == State::Done => String::new(),
                Some(step) if row.state != State::Blocked => {
                    format!("{}next: {step}", if row.paused { "paused; " } else { "" })
                }
                // Below the row there is room for all of it.
                _ if is_detailed && row.ask.is_none() => String::new(),
                _ => row.reason.clone(),
            };
            let tasks =
                if row.tasks.total == 0 { "-".to_owned() } else { format!("{}/{}", row.tasks.done, row.tasks.total) };
            vec![
                (Tone::Strong, row.id.clone()),
                (tone, name.to_owned()),
                (Tone::Plain, tasks),
                (Tone::Faint, proof.to_owned()),
                (Tone::Plain, note),
            ]
        };
        out.table(self.features.iter().map(row).collect());
        match &self.features[..] {
            [] => {
                out.line("There are no features yet.");
            }
            [only] if is_detailed => {
                only.ask.iter().for_each(|ask| super::intake::ask(out, ask));
                let cost = (only.cost.agent_calls > 0).then(|| only.cost.to_string());
                let why = (only.state != State::Done && only.ask.is_none()).then(|| only.reason.clone());
                let details = [
                    ("Why", why),
                    ("Folder", Some(only.path.clone())),
                    ("Branch", only.branch.clone()),
                    ("Worktree", only.worktree.clone()),
                    ("Pull request", only.pull_request.clone()),
                    ("Cost", cost),
                ];
                for (name, value) in details.iter().filter_map(|(name, value)| Some((name, value.as_ref()?))) {
                    out.put(Tone::Faint, format!("{name}: ")).line(crate::inert::on_one_line(value));
                }
            }
            all => {
                let counted =
                    STATES.iter().map(|(state, _, name)| (all.iter().filter(|row| row.state == *state).count(), name));
                let counts: Vec<String> = counted
                    .filter(|(number, _)| *number > 0)
                    .map(|(number, name)| format!("{number} {name}"))
                    .collect();
                let milestone = self.milestone.as_ref().map(|id| format!(" in {id}")).unwrap_or_default();
                out.line(format!("{}{milestone}: {}", count(all.len(), "feature"), counts.join(", ")));
            }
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

impl View for tasks::Report {
    fn text(&self, out: &mut Text) {
        use tasks::State;
        for group in
            self.tasks.chunk_by(|one, other| one.feature == other.feature && one.phase_number == other.phase_number)
        {
            let heading: Vec<&str> = group[0]
                .feature
                .as_deref()
                .into_iter()
                .chain([group[0].phase.as_str()])
                .filter(|it| !it.is_empty())
                .collect();
            out.put(Tone::Strong, heading.join(": ")).end();
            let row = |task: &tasks::Row| {
                let (tone, state) = match task.state {
                    State::Pending => (Tone::Faint, "pending"),
                    State::Ready => (Tone::Command, "ready"),
                    State::Active => (Tone::Caution, "active"),
                    State::Done => (Tone::Good, "done"),
                };
                let more = if task.waits_for.len() > 5 {
                    format!(" and {} more", task.waits_for.len() - 5)
                } else {
                    String::new()
                };
                let note = match &task.waits_for[..] {
                    [] if task.optional => "optional".to_owned(),
                    [] => String::new(),
                    [why] if task.is_stopped => format!("cannot start: {why}"),
                    all => format!("waits for {}{more}", all[..all.len().min(5)].join(", ")),
                };
                vec![
                    (Tone::Plain, format!("  {}", task.id)),
                    (tone, state.to_owned()),
                    (Tone::Plain, task.title.clone()),
                    (Tone::Faint, note),
                ]
            };
            out.table(group.iter().map(row).collect());
        }
        for warning in &self.warnings {
            let line = warning.line.map(|line| format!(":{line}")).unwrap_or_default();
            out.put(Tone::Caution, "warning: ").line(format!("{}{line}: {}", warning.path, warning.message));
        }
        if self.warnings.iter().any(|warning| warning.line.is_some()) {
            out.put(Tone::Faint, "hint: ");
            out.line(
                "No agent gets a line that is not counted. If it is a task, write it like the others in its file.",
            );
        }
        let phases = self.file.as_ref().map(|file| format!(" in {}", count(file.phases, "phase"))).unwrap_or_default();
        let first = self
            .file
            .as_ref()
            .and_then(|file| file.first_open_task.as_ref())
            .map(|id| format!("; the first open is {id}"))
            .unwrap_or_default();
        out.line(format!("{} of {} done{phases}{first}", self.done, count(self.total, "task")));
    }
}

impl View for Vec<log::Line> {
    fn text(&self, out: &mut Text) {
        self.iter().for_each(|line| line.text(out));
    }
}

impl View for log::Line {
    fn text(&self, out: &mut Text) {
        use crate::store::Happened::{Blocked, Landed, StepFailed, StepPassed, StepStarted};
        let (timestamp, feature, tone, text) = match self {
            log::Line::Activity { timestamp, feature, text, .. } => {
                (timestamp, feature, Tone::Faint, format!("  {text}"))
            }
            log::Line::Event(event) => {
                let tone = match event.happened {
                    StepPassed(_) | Landed { .. } => Tone::Good,
                    StepFailed(_) | Blocked { .. } => Tone::Caution,
                    StepStarted { .. } => Tone::Faint,
                    _ => Tone::Plain,
                };
                (&event.timestamp, &event.feature, tone, event.happened.summary())
            }
        };
        out.put(Tone::Faint, format!("{timestamp}  "))
            .put(Tone::Plain, format!("{feature}  "))
            .put(tone, text.replace('\n', " "))
            .end();
    }
}
