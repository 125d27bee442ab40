//! `claim`, `done`, and the commands that record one decision.

use crate::ops::{Acknowledgement, hold, progress};
use crate::ui::{Text, Tone, View};

impl View for Acknowledgement {
    fn text(&self, out: &mut Text) {
        out.put(Tone::Strong, format!("{}: ", self.feature)).line(&self.message).next(self.next.as_ref());
    }
}

impl View for hold::Claimed {
    fn text(&self, out: &mut Text) {
        let task = self.task.as_ref().map(|task| format!(" {task}")).unwrap_or_default();
        out.put(Tone::Strong, format!("{}: ", self.feature))
            .line(format!("claimed{task} until {} (claim {})", self.expires, self.claim));
        out.next(Some(&self.next));
    }
}

impl View for progress::Report {
    fn text(&self, out: &mut Text) {
        out.put(Tone::Strong, format!("{}: ", self.feature)).line(format!("noted, and claimed until {}", self.expires));
    }
}

impl View for hold::Done {
    fn text(&self, out: &mut Text) {
        out.put(Tone::Strong, format!("{}: ", self.feature)).line(&self.summary).next(Some(&self.next));
    }
}
