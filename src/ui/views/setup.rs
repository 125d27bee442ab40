//! `init` and the hooks.

use crate::error::Failure;
use crate::ops::init::{self, Action, Found};
use crate::ops::{completions, hook};
use crate::ui::{Cell, Text, Tone, View};
use crate::wording::count;

fn found_rows(found: &Found) -> Vec<Vec<Cell>> {
    let mut rows = Vec::new();
    let mut add = |label: &str, values: Vec<String>, otherwise: &str| {
        let tone = if values.is_empty() { Tone::Faint } else { Tone::Plain };
        let values = if values.is_empty() { vec![otherwise.to_owned()] } else { values };
        for (index, value) in values.into_iter().enumerate() {
            rows.push(vec![(Tone::Strong, if index == 0 { label } else { "" }.to_owned()), (tone, value)]);
        }
    };
    let layout =
        |it: &init::Features| format!("{}: {} in {}/", it.layout.name(), count(it.features, "feature"), it.root);
    add("Layout", found.layouts.iter().map(layout).collect(), "no features yet");
    add(
        "Agent",
        found.agent_installed.then(|| crate::store::agent_label(&found.agent).to_owned()).into_iter().collect(),
        "none installed",
    );
    add("Gates", found.gates.iter().map(|gate| format!("{}: {}", gate.name, gate.command)).collect(), "none");
    add("Base", vec![format!("{}{}", found.base, if found.has_commits { "" } else { " (no commits yet)" })], "");
    add("Forge", found.forge.map(str::to_owned).into_iter().collect(), "none");
    rows
}

impl View for init::Report {
    fn text(&self, out: &mut Text) {
        match &self.found {
            Some(found) => out.table(found_rows(found)).end(),
            None if self.changes.is_empty() && self.error.is_none() => out.line("Nothing was installed."),
            None => out,
        };
        let row = |change: &init::Change| {
            let (tone, action) = match change.action {
                Action::Created => (Tone::Good, "created"),
                Action::Changed => (Tone::Good, "changed"),
                Action::Removed => (Tone::Good, "removed"),
                Action::Restored => (Tone::Good, "restored"),
                Action::Unchanged => (Tone::Faint, "unchanged"),
                Action::Inactive => (Tone::Caution, "inactive"),
                Action::Kept => (Tone::Caution, "kept"),
            };
            vec![(tone, action.to_owned()), (Tone::Plain, change.target.clone()), (Tone::Faint, change.detail.clone())]
        };
        out.table(self.changes.iter().map(row).collect());
        if self.next.is_some() && !self.changes.is_empty() {
            out.end();
        }
        for note in &self.notes {
            out.put(Tone::Caution, "note: ").line(note);
        }
        out.next(self.next.as_ref().filter(|_| self.error.is_none()));
    }

    fn failure(&self) -> Option<&Failure> {
        self.error.as_ref()
    }
}

impl View for completions::Script {
    fn text(&self, out: &mut Text) {
        out.line(self.script.trim_end());
    }
}

impl View for hook::Report {
    fn text(&self, out: &mut Text) {
        self.message.as_ref().map(|message| out.line(message));
    }

    fn failure(&self) -> Option<&Failure> {
        self.error.as_ref()
    }
}
