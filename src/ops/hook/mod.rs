//! What the installed hooks do. They run inside the user's own commands, so they start no
//! configured command, and with nothing to do they only read a few objects.

mod merged;
mod pre_push;
mod session_start;

use schemars::JsonSchema;
use serde::Serialize;

pub use merged::{post_commit, post_merge};
pub(super) use pre_push::Mode as PrePush;
pub use pre_push::pre_push;
pub use session_start::session_start;

use crate::error::{Code, Failure};

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Report {
    pub message: Option<String>,
    pub warnings: Vec<String>,
    /// Why the push is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
}

impl Report {
    /// The hook could not do its work, and lets git go on.
    pub fn skipped(error: &anyhow::Error) -> Report {
        let failure = Failure::of(error);
        // Without a base branch there are no features to look after.
        let is_news = !matches!(failure.code, Code::NoCommits | Code::NoBase);
        let warning = is_news.then(|| format!("git speckit skipped its hook: {}", sentence(&failure)));
        Report { warnings: warning.into_iter().collect(), ..Report::default() }
    }
}

/// A failure as a warning.
fn sentence(failure: &Failure) -> String {
    format!("{}. {}", failure.message, failure.hint)
}
