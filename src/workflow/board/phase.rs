//! The phases of work as the board names them, and how long each may be quiet.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use crate::store::{Step, Work};
use crate::workflow::steps::profile;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Planning,
    Tests,
    #[default]
    Development,
    Review,
    Qa,
    Merging,
    Done,
}

/// Each phase in its declared order, with its name and its usual threshold in minutes.
const PHASES: [(&str, u64); 7] =
    [("planning", 30), ("tests", 45), ("development", 45), ("review", 30), ("qa", 30), ("merging", 30), ("done", 30)];

impl Phase {
    pub fn name(self) -> &'static str {
        PHASES[self as usize].0
    }

    pub fn of(work: &Work) -> Phase {
        let is_about_tests =
            |title: &str| title.split(|c: char| !c.is_alphabetic()).any(|it| it.eq_ignore_ascii_case("tests"));
        match work.goal() {
            Step::Implement if work.phase.as_deref().is_some_and(is_about_tests) => Phase::Tests,
            goal => profile(goal).phase,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Thresholds {
    by_phase: [Duration; PHASES.len()],
    /// After this long, work without a pull request counts as given up.
    pub idle: Duration,
}

impl Default for Thresholds {
    fn default() -> Thresholds {
        let by_phase = PHASES.map(|(_, minutes)| Duration::from_secs(60 * minutes));
        Thresholds { by_phase, idle: Duration::from_secs(7 * 24 * 3600) }
    }
}

impl Thresholds {
    pub fn of(&self, phase: Phase) -> Duration {
        self.by_phase[phase as usize]
    }

    /// Work that was active within this time is within every threshold.
    pub fn shortest(&self) -> Duration {
        self.by_phase.into_iter().fold(self.idle, Duration::min)
    }

    /// Nothing has to be quiet first, and nothing is idle.
    pub fn none() -> Thresholds {
        Thresholds { by_phase: [Duration::ZERO; PHASES.len()], idle: Duration::MAX }
    }

    /// Takes `PHASE=MINUTES,…`. A time can also have its own unit, as in `idle=3d`.
    pub fn with(mut self, overrides: &str) -> Result<Thresholds, String> {
        for item in overrides.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            let (name, time) = item.split_once('=').map_or((item, ""), |(name, time)| (name.trim(), time.trim()));
            let in_minutes =
                time.parse::<f64>().ok().and_then(|minutes| Duration::try_from_secs_f64(minutes * 60.0).ok());
            let Some(time) = in_minutes.or(humantime::parse_duration(time).ok()) else {
                return Err(format!("`{item}` is not PHASE=MINUTES, such as review=20"));
            };
            match PHASES.iter().position(|(known, _)| known.eq_ignore_ascii_case(name)) {
                Some(index) => self.by_phase[index] = time,
                None if name.eq_ignore_ascii_case("idle") => self.idle = time,
                None => {
                    let known = PHASES.map(|(name, _)| name).join(", ");
                    return Err(format!("`{name}` is not a phase; those are {known} and idle"));
                }
            }
        }
        Ok(self)
    }
}
