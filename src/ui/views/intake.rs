//! What waits for the user, the final report of `new`, and `clear`.

use crate::error::Failure;
use crate::inert::command_for;
use crate::ops::clear;
use crate::ops::intake::Built;
use crate::store::GateResult;
use crate::ui::{Text, Tone, View};
use crate::wording::count;
use crate::workflow::intake::Ask;

pub(super) fn ask(out: &mut Text, ask: &Ask) {
    if let Some(background) = &ask.background {
        out.verbatim(background.trim_end()).end().end();
    }
    for (index, (question, offer)) in ask.questions.iter().zip(&ask.offers).enumerate() {
        let number = if ask.questions.len() > 1 { format!("{}. ", index + 1) } else { String::new() };
        out.put(Tone::Strong, format!("{number}{question}")).end();
        for (index, choice) in offer.choices.iter().enumerate() {
            let mark = if ask.questions.len() > 1 { "-".to_owned() } else { format!("{}.", index + 1) };
            out.put(Tone::Faint, format!("   {mark} ")).line(choice);
        }
        if let Some(recommended) = &offer.recommended {
            out.put(Tone::Faint, "   Recommended: ").line(recommended);
        }
    }
    out.put(Tone::Faint, format!("Decision: {}", ask.decision)).end();
}

pub(super) fn built(out: &mut Text, built: &Built) {
    let done = &built.completion;
    out.end().put(Tone::Strong, format!("Built: {}", done.title)).line(format!(" ({})", count(done.tasks, "task")));
    for line in &done.summary {
        out.line(format!("  {line}"));
    }
    let (tone, proof) = match (done.verified, done.gates.is_empty()) {
        (true, true) => (Tone::Good, "verified".to_owned()),
        (true, false) => (Tone::Good, format!("verified: {}", GateResult::list(&done.gates))),
        (false, true) => (
            Tone::Caution,
            "unverified: there is no gate; set one with `git config speckit.gate.test COMMAND`".to_owned(),
        ),
        (false, false) => (Tone::Caution, format!("unverified: {}", GateResult::list(&done.gates))),
    };
    let mut field = |name: &str, tone, lines: &[String]| {
        for (index, line) in lines.iter().enumerate() {
            out.put(Tone::Faint, format!("{:9}", if index == 0 { name } else { "" })).put(tone, line).end();
        }
    };
    field("Branch", Tone::Plain, std::slice::from_ref(&done.branch));
    field("Gates", tone, &[proof]);
    field("Verdict", Tone::Plain, done.verdict.map(|verdict| verdict.to_string()).as_slice());
    field("Warnings", Tone::Caution, &done.warnings);
    field("Files", Tone::Plain, &done.files);
    field("Commits", Tone::Plain, &done.commits);
    if let Some(commands) = &built.commands {
        for (name, command) in [("Review", &commands.review), ("Land", &commands.land), ("Discard", &commands.discard)]
        {
            field(name, Tone::Command, std::slice::from_ref(command));
        }
    }
    out.end();
}

impl View for clear::Report {
    fn text(&self, out: &mut Text) {
        if self.error.is_none() {
            out.about(&self.feature).line("cleared");
            out.put(Tone::Plain, "To bring it back: ").put(Tone::Command, command_for("undo", &self.feature)).end();
        }
    }

    fn failure(&self) -> Option<&Failure> {
        self.error.as_ref()
    }
}
