//! Failures that a user can act on. Each has a stable code and a remedy; anything else travels as a
//! plain `anyhow` error and is reported with the code `internal`.

mod code;

use schemars::JsonSchema;
use serde::Serialize;

pub use code::Code;

/// Process exit statuses. Other programs are written against these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    Error = 1,
    WorkFound = 2,
    Blocked = 3,
    Held = 4,
    LimitReached = 5,
    Usage = 129,
    Interrupted = 130,
}

#[derive(Clone, Debug, Serialize, thiserror::Error, JsonSchema)]
#[error("{message}")]
pub struct Failure {
    /// Stable and snake_case.
    #[schemars(with = "String")]
    pub code: Code,
    pub message: String,
    /// What to do about it, with the command to run where there is one.
    pub hint: String,
    #[serde(skip)]
    pub exit: Exit,
}

impl Failure {
    pub fn new(code: Code, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Failure { code, message: message.into(), hint: hint.into(), exit: Exit::Error }
    }

    pub fn exit(self, exit: Exit) -> Self {
        Failure { exit, ..self }
    }

    /// The failure inside `error`, with the context that was added on the way up.
    pub fn of(error: &anyhow::Error) -> Self {
        let message = format!("{error:#}");
        match error.downcast_ref::<Failure>() {
            Some(failure) => Failure { message, ..failure.clone() },
            None => Failure::new(Code::Internal, message, "Fix the cause above and run the command again."),
        }
    }

    /// Whether `error` is a failure with this code.
    pub fn is(error: &anyhow::Error, code: Code) -> bool {
        error.downcast_ref::<Failure>().is_some_and(|failure| failure.code == code)
    }
}

/// Returns early with a [`Failure`]: `fail!(NoBase, message, hint)`.
#[macro_export]
macro_rules! fail {
    ($code:ident, $message:expr, $hint:expr $(,)?) => {
        return Err($crate::error::Failure::new($crate::error::Code::$code, $message, $hint).into())
    };
}
