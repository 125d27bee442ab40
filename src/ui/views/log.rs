//! `log`.

use crate::ops::log;
use crate::ui::{Text, Tone, View};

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
