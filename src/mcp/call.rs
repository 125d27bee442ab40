//! One call of a tool: where it acts, what it hears from the operation on the way, and its reply.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use tokio::sync::watch::Sender;

use super::reply::{self, Reply};
use crate::catalog::Context;
use crate::error::Failure;
use crate::ops::locate::{Located, locate, with_fetched};
use crate::ops::sync::after_writing;
use crate::process::interrupt;
use crate::runner::{Notice, Observer};
use crate::ui::to_json;

const LONGEST_ACTIVITY: usize = 200;

pub struct Call {
    directory: PathBuf,
    activity: Sender<String>,
    /// What has begun, which the lines of its output are put after.
    began: Mutex<String>,
    /// What the command line would print to stderr.
    notes: Mutex<Vec<String>>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Call {
    pub fn new(directory: PathBuf, activity: Sender<String>) -> Call {
        Call { directory, activity, began: Mutex::default(), notes: Mutex::default() }
    }

    /// The repository and its settings as they are now, seen from the server's folder.
    pub fn open(&self) -> Result<Context> {
        Context::open(&self.directory, &[]).map(with_fetched)
    }

    /// Runs an operation that writes, in the worktree that is named, and shares what it wrote.
    pub fn act<Report: Serialize>(
        &self,
        claim: Option<&str>,
        worktree: Option<&Path>,
        operation: impl FnOnce(&Located) -> Result<Report>,
    ) -> Result<Reply> {
        let place = locate(self.open()?, claim, worktree)?;
        let report = operation(&place);
        // Calls run side by side, so this cannot say which of them wrote. Each does the work itself.
        crate::store::take_has_written();
        if !interrupt::requested() {
            after_writing(&place.context, self);
        }
        self.reply(&report?, None)
    }

    /// `limit` is the most items that the caller wants of any list.
    pub fn reply(&self, report: &impl Serialize, limit: Option<usize>) -> Result<Reply> {
        let json = reply::shorten(to_json(report)?, &locked(&self.notes), limit)?;
        Ok(Reply { json, is_error: false })
    }

    pub fn fail(&self, error: &anyhow::Error) -> Reply {
        let json = to_json(&json!({ "error": Failure::of(error) }))
            .and_then(|json| reply::shorten(json, &locked(&self.notes), None));
        Reply { json: json.unwrap_or_else(|cause| cause.to_string()), is_error: true }
    }
}

impl Observer for Call {
    fn notice(&self, notice: Notice) {
        let show = |text: &str| drop(self.activity.send_replace(text.chars().take(LONGEST_ACTIVITY).collect()));
        match notice {
            Notice::Began { what, .. } => {
                show(&what.to_string());
                *locked(&self.began) = what.name;
            }
            Notice::Activity { line, .. } => show(&format!("{}: {line}", locked(&self.began))),
            Notice::Over { .. } | Notice::Ended { .. } => {}
            Notice::Note(text) | Notice::Warning(text) | Notice::Sequel { line: text, .. } => {
                locked(&self.notes).push(text)
            }
        }
    }
}
