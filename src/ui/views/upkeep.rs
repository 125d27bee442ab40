//! `doctor` and `gc`.

use std::collections::BTreeMap;

use crate::error::Failure;
use crate::ops::doctor::{self, Level};
use crate::ops::gc::{self, Kind};
use crate::store::bytes_in_words;
use crate::ui::{Text, Tone, View};
use crate::wording::count;

impl View for doctor::Report {
    /// Not a table, which would cut a remedy short on a narrow terminal.
    fn text(&self, out: &mut Text) {
        let width = self.findings.iter().map(|finding| finding.check.len()).max().unwrap_or(0) + 2;
        let indent = " ".repeat("warning  ".len() + width);
        for finding in &self.findings {
            let (tone, level) = match finding.level {
                Level::Ok => (Tone::Good, "ok"),
                Level::Note => (Tone::Plain, "note"),
                Level::Warning => (Tone::Caution, "warning"),
                Level::Error => (Tone::Bad, "error"),
                Level::Fixed => (Tone::Good, "fixed"),
            };
            out.put(tone, format!("{level:9}")).put(Tone::Strong, format!("{:width$}", finding.check));
            out.line(finding.message.replace('\n', &format!("\n{indent}")));
            finding.hint.as_ref().map(|hint| out.hint(Tone::Faint, &format!("{indent}{hint}")));
        }
        out.next(self.next.as_ref());
    }

    fn failure(&self) -> Option<&Failure> {
        self.error.as_ref()
    }
}

fn noun(kind: Kind) -> &'static str {
    match kind {
        Kind::Checkpoint => "checkpoint",
        Kind::Attempt => "attempt",
        Kind::Backup => "backup",
        Kind::Pointer => "pointer",
        Kind::Tombstone => "tombstone",
        Kind::Transcript => "transcript",
        Kind::Log => "log",
        Kind::Cache => "cache",
        Kind::NestedRepository => "nested git folder",
    }
}

impl View for gc::Report {
    fn text(&self, out: &mut Text) {
        const LISTED: usize = 20;
        let mut groups = BTreeMap::<_, usize>::new();
        self.expired.iter().for_each(|item| *groups.entry((item.kind, &item.reason)).or_default() += 1);
        for ((kind, reason), number) in &groups {
            out.put(Tone::Strong, if self.dry_run { "Would expire " } else { "Expired " });
            let part = if *kind == Kind::Tombstone { "the history of " } else { "" };
            out.line(format!("{part}{}: {reason}", count(*number, noun(*kind))));
        }
        if groups.is_empty() && self.kept.is_empty() {
            out.line("Nothing is due.");
        }
        for item in self.kept.iter().take(LISTED) {
            out.put(Tone::Caution, "Kept ")
                .put(Tone::Plain, format!("{} {}: {}", noun(item.kind), item.id, item.reason));
            out.put(Tone::Faint, format!(" ({})", item.name)).end();
        }
        if self.kept.len() > LISTED {
            out.line(format!("{} more are kept, which --json lists.", self.kept.len() - LISTED));
        }
        if !self.kept.is_empty() {
            out.put(Tone::Faint, "`git speckit gc --discard ID...` deletes those that you do not need.").end();
        }
        if self.packed > 0 {
            out.line(format!("Packed {}.", count(self.packed, "object")));
        }
        out.line(format!("The state takes {}.", bytes_in_words(self.size.objects + self.size.files)));
        out.next((self.dry_run && !groups.is_empty()).then(|| "git speckit gc".to_owned()).as_ref());
    }
}
