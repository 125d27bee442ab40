//! What a long command is doing: on a terminal, a live line for each feature with the step, the time
//! that it has taken and the agent's latest activity; elsewhere, a line for each start.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::sync::Mutex;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::text::{Text, Tone, fitted, on_one_line};
use super::waiting;
use crate::runner::intake::{Consultation, Response};
use crate::runner::{Notice, Observer, Outcome};

pub struct Progress {
    may_ask: bool,
    names_steps: bool,
    live: Option<MultiProgress>,
    lines: Mutex<HashMap<String, ProgressBar>>,
    /// For each feature, the lines that wait for its step's own.
    sequels: Mutex<Vec<(String, String)>>,
}

impl Progress {
    pub(super) fn new(may_ask: bool, names_steps: bool) -> Progress {
        let is_terminal = std::io::stderr().is_terminal();
        let may_ask = may_ask && is_terminal && std::io::stdin().is_terminal();
        let live = is_terminal.then(MultiProgress::new).filter(|live| !live.is_hidden());
        Progress { may_ask, names_steps, live, lines: Mutex::default(), sequels: Mutex::default() }
    }

    pub fn may_ask(&self) -> bool {
        self.may_ask
    }

    /// Shows a run's plan, and asks whether to go ahead with it.
    pub fn accepts(&self, plan: &crate::ops::graph::Report) -> bool {
        let mut text = Text::default();
        plan.plan(&mut text);
        text.end().print_aside();
        self.confirm("Start?") != Some(false)
    }

    fn lines(&self) -> std::sync::MutexGuard<'_, HashMap<String, ProgressBar>> {
        self.lines.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    fn sequels(&self) -> std::sync::MutexGuard<'_, Vec<(String, String)>> {
        self.sequels.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    fn clear(&self, feature: &str) {
        self.lines().remove(feature).inspect(|line| line.finish_and_clear());
        self.lines().is_empty().then(waiting::resume);
    }

    /// Runs `action` with the live lines out of the way.
    fn aside<T>(&self, action: impl FnOnce() -> T) -> T {
        let is_idle = self.lines().is_empty();
        let action = || {
            waiting::pause();
            let result = action();
            is_idle.then(waiting::resume);
            result
        };
        match &self.live {
            Some(live) => live.suspend(action),
            None => action(),
        }
    }
}

impl Observer for Progress {
    fn notice(&self, notice: Notice) {
        let mut text = Text::default();
        match notice {
            Notice::Began { feature, what } => match &self.live {
                Some(live) => {
                    let style = ProgressStyle::with_template("{spinner} {prefix} {elapsed:.dim} {wide_msg:.dim}")
                        .expect("the template is valid");
                    // The spinner and the time need the rest of a narrow terminal.
                    let room = terminal_size::terminal_size_of(std::io::stderr()).map_or(80, |(width, _)| width.0);
                    let room = usize::from(room.saturating_sub(8).min(60));
                    let prefix = fitted(&on_one_line(&format!("{feature}: {what}")), room).into_owned();
                    waiting::pause();
                    let line = live.add(ProgressBar::new_spinner().with_style(style).with_prefix(prefix));
                    line.enable_steady_tick(Duration::from_millis(120));
                    self.lines().insert(feature.to_owned(), line).inspect(|earlier| earlier.finish_and_clear());
                    return;
                }
                None => text.put(Tone::Faint, on_one_line(&format!("{feature}: {what}"))),
            },
            Notice::Activity { feature, line } => {
                self.lines()
                    .get(feature)
                    .inspect(|live| live.set_message(on_one_line(&line.chars().take(300).collect::<String>())));
                return;
            }
            Notice::Over { feature } => return self.clear(feature),
            Notice::Ended { feature, outcome } => {
                self.clear(feature);
                let (tone, mark) = match outcome {
                    _ if !self.names_steps => return,
                    Outcome::Failed { .. } => (Tone::Bad, "✗"),
                    Outcome::Skipped { .. } => (Tone::Caution, "!"),
                    _ => (Tone::Good, "✓"),
                };
                text.put(tone, mark).put(Tone::Plain, format!(" {feature}: {}", outcome.summary()));
                for (_, line) in self.sequels().extract_if(.., |(of, _)| of == feature) {
                    text.end().put(Tone::Faint, line);
                }
                &mut text
            }
            Notice::Sequel { feature, line } if self.names_steps => {
                return self.sequels().push((feature.to_owned(), line));
            }
            Notice::Note(note) | Notice::Sequel { line: note, .. } => text.put(Tone::Faint, note),
            Notice::Warning(warning) => text.put(Tone::Caution, "warning: ").put(Tone::Plain, warning),
        };
        self.aside(|| text.end().print_aside());
    }

    fn confirm(&self, question: &str) -> Option<bool> {
        let ask = || {
            Text::default().put(Tone::Strong, question).put(Tone::Plain, " [y/N] ").print_aside();
            crate::process::interrupt::read_line()
                .is_some_and(|answer| ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
        };
        self.may_ask.then(|| self.aside(ask))
    }

    fn consult(&self, consultation: &Consultation) -> Option<Response> {
        self.may_ask.then(|| self.aside(|| super::consult::converse(consultation))).flatten()
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.lines().values().for_each(ProgressBar::finish_and_clear);
        for (_, line) in self.sequels().drain(..) {
            Text::default().put(Tone::Faint, line).end().print_aside();
        }
    }
}
