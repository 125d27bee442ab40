//! Carrying out decisions: the step transaction, the loop around it, gates and landing.

pub mod agent;
mod call;
pub mod catch_up;
pub mod create;
pub mod discoveries;
pub mod gates;
mod held;
pub mod intake;
mod land;

mod patience;
pub mod prompt;
mod session;
pub mod sharing;
mod step;
mod stops;
pub mod team;
pub mod transaction;
pub mod upkeep;
pub mod workspace;

use std::cell::RefCell;
use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

pub use held::Held;
pub use land::{before_landing, forge, note_merged};
pub use session::{Session, redactor};
pub use stops::{answer_command, unanswered};

use crate::catalog::Context;
use crate::error::{Code, Exit, Failure};
pub use crate::inert::{command_for, command_in};
use crate::store::{Id, Passed, Step, Work};

/// Progress, for whoever is watching. Results are returned, never sent here.
pub enum Notice<'a> {
    /// Something that takes a while has begun.
    Began {
        feature: &'a str,
        what: Doing,
    },
    /// What the agent or a gate is doing now.
    Activity {
        feature: &'a str,
        line: &'a str,
    },
    /// What began last is over, whether or not a step ends with it.
    Over {
        feature: &'a str,
    },
    Ended {
        feature: &'a str,
        outcome: &'a Outcome,
    },
    /// What follows from the step that is about to end, and so is shown after its end.
    Sequel {
        feature: &'a str,
        line: String,
    },
    Note(String),
    Warning(String),
}

pub struct Doing {
    /// Short enough to head each line of its activity.
    pub name: String,
    pub command: Option<String>,
}

impl std::fmt::Display for Doing {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.name)?;
        self.command.iter().try_for_each(|command| write!(out, ": {command}"))
    }
}

pub trait Observer: Sync {
    fn notice(&self, notice: Notice);

    /// The user's answer, or none when there is nobody to ask.
    fn confirm(&self, _question: &str) -> Option<bool> {
        None
    }

    /// The user's response to a decision, or none when there is nobody to ask or they leave it open.
    fn consult(&self, _consultation: &intake::Consultation) -> Option<intake::Response> {
        None
    }
}

/// Shows one thread's progress on a line of its own.
struct Labelled<'a> {
    observer: &'a dyn Observer,
    label: String,
}

impl Observer for Labelled<'_> {
    fn notice(&self, notice: Notice) {
        let feature = self.label.as_str();
        self.observer.notice(match notice {
            Notice::Began { what, .. } => Notice::Began { feature, what },
            Notice::Activity { line, .. } => Notice::Activity { feature, line },
            Notice::Over { .. } => Notice::Over { feature },
            Notice::Ended { outcome, .. } => Notice::Ended { feature, outcome },
            Notice::Sequel { line, .. } => Notice::Sequel { feature, line },
            other => other,
        });
    }
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub allow_red: Vec<String>,
    /// The user has asked for this landing, so it needs no further consent.
    pub landing_asked: bool,
    /// Take what is recommended wherever the user would be asked about a spec or a plan.
    pub yes: bool,
    pub max_cost: Option<f64>,
    pub deadline: Option<Instant>,
    /// The branch to work on, in place of the one that would be found or made.
    pub branch: Option<String>,
    pub milestone: Option<String>,
    /// Which of a team's workers this is.
    pub worker: Option<u32>,
}

/// One command's work, on one thread.
pub struct Runner<'a> {
    pub context: &'a Context,
    pub observer: &'a dyn Observer,
    pub options: Options,
    /// What has been checked or said already, so that it is not again.
    once: Arc<Mutex<HashSet<String>>>,
    /// The turn to resolve a task's conflicts, while this thread has it.
    resolving: RefCell<Option<std::fs::File>>,
}

/// What another thread needs to take part in the same command.
pub struct Offshoot {
    context: Context,
    options: Options,
    once: Arc<Mutex<HashSet<String>>>,
}

impl Offshoot {
    pub fn runner<'a>(&'a self, observer: &'a dyn Observer) -> Runner<'a> {
        Runner { once: self.once.clone(), ..Runner::new(&self.context, observer, self.options.clone()) }
    }
}

/// How one step ended. Whatever stops a feature is a [`Failure`] instead.
#[derive(Clone, Debug)]
pub enum Outcome {
    Passed(Box<Passed>),
    /// An optional step did not pass, and the feature goes on.
    Skipped {
        step: Step,
        reason: String,
    },
    /// It did not pass, and will be tried again.
    Failed {
        work: Work,
        reason: String,
    },
    Landed {
        commit: Option<Id>,
        summary: String,
    },
    /// Nothing is left to do: it has landed, or was not asked to.
    Finished {
        reason: String,
    },
}

impl Outcome {
    pub fn step(&self) -> Option<Step> {
        match self {
            Outcome::Passed(passed) => Some(passed.work.step),
            Outcome::Skipped { step, .. } => Some(*step),
            Outcome::Failed { work, .. } => Some(work.step),
            Outcome::Landed { .. } => Some(Step::Land),
            Outcome::Finished { .. } => None,
        }
    }

    pub fn summary(&self) -> String {
        match self {
            Outcome::Passed(passed) => passed.describe(),
            Outcome::Skipped { step, reason } => format!("{step} left out: {reason}"),
            Outcome::Failed { work, reason } => format!("{work} did not pass: {reason}"),
            Outcome::Landed { summary: text, .. } | Outcome::Finished { reason: text } => text.clone(),
        }
    }
}

impl<'a> Runner<'a> {
    pub fn new(context: &'a Context, observer: &'a dyn Observer, options: Options) -> Runner<'a> {
        Runner { context, observer, options, once: Arc::default(), resolving: RefCell::default() }
    }

    pub fn offshoot(&self) -> Offshoot {
        Offshoot { context: self.context.clone(), options: self.options.clone(), once: self.once.clone() }
    }

    pub fn note(&self, text: impl Into<String>) {
        self.observer.notice(Notice::Note(text.into()));
    }

    /// Warns, unless this command has said the same before.
    pub fn warn(&self, text: impl Into<String>) {
        let text = text.into();
        if self.is_first_time(&text) {
            self.observer.notice(Notice::Warning(text));
        }
    }

    fn is_first_time(&self, what: &str) -> bool {
        self.once.lock().unwrap_or_else(PoisonError::into_inner).insert(what.to_owned())
    }
}

/// The feature cannot go on until a person acts.
pub fn blocked(code: Code, message: impl Into<String>, hint: impl Into<String>) -> anyhow::Error {
    Failure::new(code, message, hint).exit(Exit::Blocked).into()
}

pub fn limit_reached(code: Code, message: impl Into<String>) -> anyhow::Error {
    Failure::new(code, message, "Nothing is lost. Run again to go on, with a higher limit if need be.")
        .exit(Exit::LimitReached)
        .into()
}

pub fn interrupted() -> anyhow::Error {
    Failure::new(Code::Interrupted, "interrupted", "Run again to go on from the last finished step.")
        .exit(Exit::Interrupted)
        .into()
}
