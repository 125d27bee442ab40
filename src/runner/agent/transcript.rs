//! An agent's raw output on disk, line by line as it comes, so that another process can follow it.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

use super::clis::{self, claude};
use super::event::{self, Event, headline};
use crate::limits;
use crate::process::Excerpt;

/// Of what comes after that, this much is added at the end.
const MAX_LATE_BYTES: usize = 256 << 10;

/// Errors in writing are ignored: the step is worth more than its transcript.
pub(super) struct Transcript {
    file: File,
    offered: usize,
    late: Option<Excerpt>,
}

impl Transcript {
    pub fn open(path: &Path) -> Result<Transcript> {
        let file = crate::process::open_log(path).context("cannot keep the agent's transcript")?;
        Ok(Transcript { file, offered: 0, late: None })
    }

    pub fn add(&mut self, line: &[u8]) {
        self.offered = self.offered.saturating_add(line.len() + 1);
        if self.offered <= limits::TRANSCRIPT_BYTES {
            let _ = self.file.write_all(&[line, b"\n"].concat());
        } else {
            self.late.get_or_insert_with(|| Excerpt::new(MAX_LATE_BYTES)).push_line(line);
        }
    }
}

impl Drop for Transcript {
    fn drop(&mut self) {
        if let Some(late) = self.late.take() {
            let _ = self.file.write_all(late.into_text().as_bytes());
        }
    }
}

/// What one line of this agent's transcript shows it doing, if anything.
pub fn activity_of(agent_name: &str, transcript_line: &str) -> Option<String> {
    let cli = clis::named(agent_name);
    let events = event::object(transcript_line).map(|line| (cli.unwrap_or(&claude::CLI).read)(&line));
    match events.filter(|events| !events.is_empty()) {
        Some(events) => events.iter().rev().find_map(|event| match event {
            Event::Tool { action: text, .. } | Event::Message(text) | Event::MessagePart(text) => headline(text),
            _ => None,
        }),
        None => headline(transcript_line).filter(|_| cli.is_none()),
    }
}
