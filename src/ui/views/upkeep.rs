//! `doctor` and `gc`.

use crate::error::Failure;
use crate::ops::doctor::{self, Level};
use crate::ui::{Text, Tone, View};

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
            finding.hint.as_ref().map(|hint| out.put(Tone::Faint, format!("{indent}{hint}")).end());
        }
        out.next(self.next.as_ref());
    }

    fn failure(&self) -> Option<&Failure> {
        self.error.as_ref()
    }
}
