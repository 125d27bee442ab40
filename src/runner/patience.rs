//! Waiting out an agent's usage limits.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Session, interrupted, limit_reached};
use crate::error::Code;
use crate::process::interrupt;
use crate::store::Timestamp;

/// The pause after a usage limit that names no time. It doubles up to the longest.
const FIRST_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_secs(15 * 60);
const DEFAULT_LIMIT_WAIT: Duration = Duration::from_secs(12 * 3600);

/// The agent may not work for now. The step is rolled back, and tried again afterwards at no cost in retries.
#[derive(Debug, thiserror::Error)]
#[error("the agent has hit a usage limit: {message}")]
pub(super) struct UsageLimit {
    pub resets_at: Option<Timestamp>,
    pub message: String,
}

impl Session<'_> {
    /// Makes the `attempt` again after each usage limit that it meets.
    pub(super) fn patiently<T>(&self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let (mut pause, started) = (FIRST_PAUSE, Instant::now());
        loop {
            let outcome = attempt();
            let Some(limit) = outcome.as_ref().err().and_then(|error| error.downcast_ref::<UsageLimit>()) else {
                return outcome;
            };
            // A little past the named time, because clocks differ.
            let named = limit.resets_at.map(|time| time.since(Timestamp::now()) + Duration::from_secs(1));
            let wait = named.filter(|wait| *wait > Duration::from_secs(1) || pause == FIRST_PAUSE).unwrap_or(pause);
            pause = (pause * 2).min(LONGEST_PAUSE);
            self.wait_out(limit, wait, started)?;
        }
    }

    fn wait_out(&self, limit: &UsageLimit, wait: Duration, since: Instant) -> Result<()> {
        let longest = self.context.settings.values.duration("limitWait")?.unwrap_or(DEFAULT_LIMIT_WAIT);
        let (end, until) = (Instant::now() + wait, Timestamp::now().plus(wait));
        if end > since + longest || self.runner.options.deadline.is_some_and(|deadline| end > deadline) {
            return Err(limit_reached(
                Code::UsageLimit,
                format!("{limit}; it lasts until about {until}, which is longer than this run may wait"),
            ));
        }
        self.runner.note(format!("{limit}. Waiting until {until}"));
        self.began(format!("waiting for the usage limit to end at {until}"));
        if interrupt::sleep(wait) { Ok(()) } else { Err(interrupted()) }
    }
}
