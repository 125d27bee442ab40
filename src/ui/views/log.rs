//! `log`.

use std::collections::HashMap;

use crate::ops::log;
use crate::store::Happened::{Blocked, Landed, StepFailed, StepPassed, StepStarted};
use crate::ui::{Text, Tone, View};

impl View for Vec<log::Line> {
    /// A failure's output is shown until a later attempt at the same work has ended.
    fn text(&self, out: &mut Text) {
        let last: HashMap<_, _> = self.iter().enumerate().filter_map(|(at, line)| Some((line.lane()?, at))).collect();
        for (at, line) in self.iter().enumerate() {
            line.headline(out);
            if line.lane().is_some_and(|lane| last[&lane] == at) {
                line.output(out);
            }
        }
    }
}

impl View for log::Line {
    fn text(&self, out: &mut Text) {
        self.headline(out);
        self.output(out);
    }
}

impl log::Line {
    /// The feature and the lane in which a step has ended.
    fn lane(&self) -> Option<(&str, &str)> {
        let log::Line::Event(event) = self else { return None };
        match &event.happened {
            StepPassed(passed) => Some((&event.feature, &passed.work.lane)),
            StepFailed(failed) => Some((&event.feature, &failed.work.lane)),
            _ => None,
        }
    }

    fn output(&self, out: &mut Text) {
        if let log::Line::Event(event) = self
            && let StepFailed(failed) = &event.happened
        {
            for line in failed.output.lines() {
                out.verbatim(&format!("    {line}")).end();
            }
        }
    }

    fn headline(&self, out: &mut Text) {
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
