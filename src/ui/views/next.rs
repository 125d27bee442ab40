//! `next`.

use crate::ops::next;
use crate::ui::{Text, Tone, View};
use crate::wording::count;

impl View for next::Report {
    fn text(&self, out: &mut Text) {
        super::passed_over(out, &self.passed_over);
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
        let row =
            |(id, title): (&String, &String)| vec![(Tone::Faint, format!("  {id}")), (Tone::Plain, title.clone())];
        out.table(self.tasks.iter().zip(&self.titles).map(row).collect());
        match &self.ask {
            Some(ask) => super::intake::ask(out, ask),
            None => drop(out.line(format!("Why: {}", self.reason))),
        }
        if !self.holders.is_empty() {
            out.line(format!("Held by {}", self.holders.join(", ")));
        }
        if let Some((claim, worktree)) = self.claim.as_ref().zip(self.worktree.as_ref()) {
            out.line(format!("Claim: {claim}")).line(format!("Worktree: {worktree}"));
            out.end().verbatim(self.prompt.as_deref().unwrap_or_default()).end();
        }
        if !self.candidates.is_empty() {
            let all = count(self.candidates.len() + 1, "unfinished feature");
            out.put(Tone::Faint, format!("This is a suggestion among {all}; `git speckit status` lists them.")).end();
        }
        out.next(self.command.as_ref().filter(|_| self.holders.is_empty()));
    }
}
