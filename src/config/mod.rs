//! Settings: what `speckit.*` can hold, its defaults, and which of them a committed file may set.

pub mod table;
mod values;

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use values::{Values, parse_dollars, parse_duration};

/// The team's settings, read from the base branch.
pub const TEAM_FILE: &str = ".speckitconfig";

/// Where the team's own prompts are, on the base branch: `<step>.md`.
pub const PROMPT_FOLDER: &str = ".speckit/prompts";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Land {
    Local,
    Pr,
    Push,
    None,
}

impl Land {
    pub fn name(self) -> &'static str {
        ["local", "pr", "push", "none"][self as usize]
    }
}

impl FromStr for Land {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Land, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "local" => Ok(Land::Local),
            "pr" => Ok(Land::Pr),
            "push" => Ok(Land::Push),
            "none" => Ok(Land::None),
            _ => Err("expected local, pr, push or none"),
        }
    }
}

/// How much one implement step takes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Phase,
    Task,
}

impl FromStr for Unit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Unit, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "phase" => Ok(Unit::Phase),
            "task" => Ok(Unit::Task),
            _ => Err("expected phase or task"),
        }
    }
}

/// What a blocker or a discovery does to a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Escalation {
    /// Do the rest, then put the questions to the user.
    #[default]
    Ask,
    /// Do the rest, and ask nothing.
    Skip,
    /// Start nothing more.
    Pause,
}

impl FromStr for Escalation {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Escalation, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "ask" => Ok(Escalation::Ask),
            "skip" => Ok(Escalation::Skip),
            "pause" => Ok(Escalation::Pause),
            _ => Err("expected ask, skip or pause"),
        }
    }
}

/// Read once, at the start of a command, so that an agent cannot loosen its own gates.
#[derive(Clone, Debug)]
pub struct Settings {
    /// For settings that only one command reads, and those named by step or gate.
    pub values: Values,
    pub spec_roots: Vec<String>,
    pub base: Option<String>,
    pub land: Option<Land>,
    pub unit: Option<Unit>,
    pub skip: Vec<String>,
    pub optional_tasks: bool,
    pub max_retries: u32,
    pub step_timeout: Duration,
    pub gate_timeout: Duration,
    pub commit_timeout: Duration,
    pub remote_timeout: Duration,
    pub lease: Duration,
    pub max_file_bytes: u64,
    pub progress_log: Option<bool>,
    pub progress_tail: usize,
    pub worktree_root: Option<PathBuf>,
}

impl Settings {
    pub fn new(values: Values) -> Result<Settings> {
        let minutes = |count: u64| Duration::from_secs(60 * count);
        let step_timeout = values.duration("stepTimeout")?.unwrap_or(minutes(60));
        Ok(Settings {
            spec_roots: values.folders("specRoot")?,
            base: values.text("base").map(str::to_owned),
            land: values.parsed("land")?,
            unit: values.parsed("unit")?,
            skip: values.text("skip").map(values::words).unwrap_or_default(),
            optional_tasks: values.flag("optionalTasks")?.unwrap_or(false),
            max_retries: values.parsed("maxRetries")?.unwrap_or(3),
            step_timeout,
            gate_timeout: values.duration("gateTimeout")?.unwrap_or(step_timeout),
            commit_timeout: values.duration("commitTimeout")?.unwrap_or(step_timeout.min(minutes(10))),
            remote_timeout: values.duration("remoteTimeout")?.unwrap_or(minutes(2)),
            lease: values.duration("lease")?.unwrap_or(minutes(30)),
            max_file_bytes: values.size("maxFileSize")?.unwrap_or(crate::limits::UNTRACKED_FILE_BYTES),
            progress_log: values.flag("progressLog")?,
            progress_tail: values.parsed("progressTail")?.unwrap_or(20),
            worktree_root: values.text("worktreeRoot").map(PathBuf::from),
            values,
        })
    }
}
