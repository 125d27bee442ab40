//! `speckit.notify`: a command that hears when work is blocked, unblocked, waiting or finished.
//!
//! It runs after the event is safely recorded and the lock is free, so it can neither undo nor hold
//! up other work. Only the user's own configuration can name it.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Event, Happened, State, Store, Timestamp};
use crate::process::{self, Job};

const TIME_LIMIT: Duration = Duration::from_secs(30);

static SILENCED: AtomicBool = AtomicBool::new(false);

/// For git's hooks, which run no configured command.
pub fn silence_notifications() {
    SILENCED.store(true, Ordering::Relaxed);
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Notification {
    schema: u32,
    r#type: &'static str,
    timestamp: Timestamp,
    feature: String,
    branch: Option<String>,
    pull_request: Option<String>,
    reason: String,
}

impl Notification {
    pub fn new(kind: &'static str, state: &State, reason: String) -> Notification {
        Notification {
            schema: 1,
            r#type: kind,
            timestamp: Timestamp::now(),
            feature: state.feature.clone(),
            branch: state.branch.clone(),
            pull_request: state.progress.pull.as_ref().map(|pull| pull.url.clone()),
            reason,
        }
    }

    /// `state` is the one after the event.
    pub(super) fn of(event: &Event, state: &State) -> Option<Notification> {
        let (kind, reason) = match &event.happened {
            Happened::Blocked { reason, task: None } => ("blocked", reason.clone()),
            Happened::Blocked { reason, task: Some(task) } => ("blocked", format!("{}: {reason}", task.id)),
            Happened::Unblocked { .. } => ("unblocked", event.happened.summary()),
            Happened::Waiting(waiting) => ("waiting", waiting.reason.clone()),
            Happened::Held(_) => ("waiting", event.happened.summary()),
            Happened::Landed { .. } => ("finished", event.happened.summary()),
            _ => return None,
        };
        Some(Notification::new(kind, state, reason))
    }
}

impl Store<'_> {
    /// A command that fails stops nothing. What it said goes to `speckit/logs/notify`.
    pub fn notify(&self, notification: &Notification) {
        let script = self.repo.config_value("speckit.notify").filter(|script| !script.trim().is_empty());
        let Some(script) = script.filter(|_| !SILENCED.load(Ordering::Relaxed)) else { return };
        let run = || {
            let mut command = process::shell(&script);
            command.current_dir(self.repo.top());
            let json = serde_json::to_string(notification)? + "\n";
            let job = Job { command, stdin: json.as_bytes(), timeout: TIME_LIMIT, mark: "notify" };
            let (end, output) = process::collect_leaving_children(job, 2000)?;
            anyhow::ensure!(end.success(), "{end:?}: {}", output.trim());
            Ok(())
        };
        if let Err(why) = run()
            && let Ok(mut log) = process::open_log(&self.local_path("logs", "notify"))
        {
            let _ =
                writeln!(log, "{} {} {}: {why:#}", notification.timestamp, notification.r#type, notification.feature);
        }
    }
}
