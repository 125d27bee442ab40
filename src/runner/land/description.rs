//! The text of a pull request.

use std::fmt::Write;

use anyhow::Result;

use super::{Proven, remarks};
use crate::files::Files;
use crate::forge::Forge;
use crate::runner::Session;
use crate::workflow::Feature;

const UNSAFE_IN_LINK: &percent_encoding::AsciiSet =
    &percent_encoding::NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_');

impl Session<'_> {
    pub(super) fn pull_body(&self, forge: &Forge, feature: &Feature, proven: &Proven) -> Result<String> {
        // A code span keeps mentions, closing keywords and markup in other people's text inert.
        let inert = |text: &str| format!("`{}`", crate::inert::on_one_line(text).replace('`', "'"));
        let tasks = &feature.docs.tasks;
        let mut body = format!(
            "{}: {} of {} tasks done.\n\n## Spec\n\n",
            inert(&feature.title()),
            tasks.done_count(),
            tasks.tasks.len()
        );
        let files = self.context.repo.files(self.context.repo.tree_of(proven.tip)?);
        let mut documents: Vec<String> = files
            .list(&self.folder.path)?
            .into_iter()
            .map(|entry| entry.name)
            .filter(|name| name.ends_with(".md"))
            .collect();
        documents.sort();
        let files_url = forge.files_url()?;
        for path in documents.iter().map(|name| self.file(name)) {
            let encoded = percent_encoding::utf8_percent_encode(&path, UNSAFE_IN_LINK);
            writeln!(body, "- [{}]({files_url}/{}/{encoded})", inert(&path), proven.tip)?;
        }
        writeln!(body, "\n## Gates\n\nOn {}:\n", proven.tip)?;
        for gate in &proven.gates {
            writeln!(body, "- {gate}: {}", inert(&gate.command))?;
        }
        if proven.gates.is_empty() {
            writeln!(body, "- None is set or detected, so this is unverified.")?;
        }
        for remark in remarks(feature) {
            writeln!(body, "\n{}", inert(&remark))?;
        }
        Ok(self.redactor().apply(&body))
    }
}
