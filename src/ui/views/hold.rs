//! The commands of an agent that drives itself, and those that record one decision.

use crate::ops::{Acknowledgement, discover, handoff, hold, progress};
use crate::ui::{Text, Tone, View};

impl View for Acknowledgement {
    fn text(&self, out: &mut Text) {
        out.about(&self.feature).line(&self.message).next(self.next.as_ref());
    }
}

impl View for hold::Claimed {
    fn text(&self, out: &mut Text) {
        let task = self.task.as_ref().map(|task| format!(" {task}")).unwrap_or_default();
        out.about(&self.feature).line(format!("claimed{task} until {} (claim {})", self.expires, self.claim));
        out.next(Some(&self.next));
    }
}

impl View for progress::Report {
    fn text(&self, out: &mut Text) {
        out.about(&self.feature).line(format!("noted, and claimed until {}", self.expires));
    }
}

impl View for hold::Done {
    fn text(&self, out: &mut Text) {
        out.about(&self.feature).line(&self.summary).next(Some(&self.next));
    }
}

impl View for discover::Report {
    fn text(&self, out: &mut Text) {
        self.acknowledgement.text(out);
    }
}

impl View for handoff::Report {
    fn text(&self, out: &mut Text) {
        let run = self.handoff.run.map_or("no QA run is known".to_owned(), |id| format!("its QA run is {id}"));
        out.put(Tone::Strong, &self.feature);
        out.line(format!(": handed off at {} in {}; {run}. You can end now.", self.handoff.head.short(), self.url));
        out.next(Some(&self.next));
    }
}
