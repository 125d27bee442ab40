//! What sets each kind of step apart. `decide` says when one is due, and `rules` whether it passed.

use crate::store::Step;

/// What a step may change. Anything else is put back, and kept in a ref.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writes {
    /// The feature's folder, and the files that instruct agents.
    Specs,
    /// Those, and documentation anywhere.
    Documentation,
    /// Anything but the settings and the constitution. The gates have to pass.
    Code,
    /// No agent runs: the tool makes the change.
    ByTool,
}

#[derive(Clone, Copy, Debug)]
pub struct Profile {
    pub writes: Writes,
    /// Whether `speckit.skip` can remove it.
    pub optional: bool,
    /// Spec Kit's command for it.
    pub command: Option<&'static str>,
    pub prompt: &'static str,
    /// The type in its commit's subject.
    pub commit_type: &'static str,
}

macro_rules! prompt {
    ($name:literal) => {
        include_str!(concat!("prompts/", $name, ".md"))
    };
}

pub fn profile(step: Step) -> Profile {
    use Writes::{ByTool, Code, Documentation, Specs};
    let (writes, optional, command, prompt, commit_type) = match step {
        Step::Assess => (Specs, false, None, prompt!("assess"), "docs"),
        Step::Question => (Specs, false, None, prompt!("question"), "docs"),
        Step::Evaluate => (Specs, false, None, prompt!("evaluate"), "docs"),
        Step::Addendum => (ByTool, false, None, "", "docs"),
        Step::Specify => (Specs, false, Some("specify"), prompt!("specify"), "docs"),
        Step::Clarify => (Specs, true, Some("clarify"), prompt!("clarify"), "docs"),
        Step::Research => (Specs, true, None, prompt!("research"), "docs"),
        Step::Checklist => (Specs, true, Some("checklist"), prompt!("checklist"), "docs"),
        Step::Plan => (Specs, false, Some("plan"), prompt!("plan"), "docs"),
        Step::Tasks => (Specs, false, Some("tasks"), prompt!("tasks"), "docs"),
        Step::Analyze => (Specs, true, Some("analyze"), prompt!("analyze"), "docs"),
        Step::Implement => (Code, false, Some("implement"), prompt!("implement"), "feat"),
        Step::Fix => (Code, false, None, prompt!("fix"), "fix"),
        Step::Review => (Specs, true, None, prompt!("review"), "docs"),
        Step::Feedback => (Code, true, None, prompt!("feedback"), "fix"),
        Step::Reflect => (Specs, true, None, prompt!("reflect"), "docs"),
        Step::Resolve => (Code, false, None, prompt!("resolve"), "chore"),
        Step::Merge | Step::Input | Step::Land => (ByTool, false, None, "", "chore"),
        Step::Accept => (Specs, true, None, prompt!("accept"), "docs"),
        Step::Docs => (Documentation, true, None, prompt!("docs"), "docs"),
        Step::Release => (Documentation, true, None, prompt!("release"), "docs"),
        Step::Retro => (Specs, true, None, prompt!("retro"), "docs"),
    };
    Profile { writes, optional, command, prompt, commit_type }
}

/// What every agent is told, whatever the step.
pub const COMMON_PROMPT: &str = prompt!("common");

/// In place of the implement step's, for a branch that has no feature.
pub const BRANCH_PROMPT: &str = prompt!("branch");

/// The steps of `complete`, in order.
pub const WRAP_UP: [Step; 4] = [Step::Accept, Step::Docs, Step::Release, Step::Retro];

/// Additions for features whose tasks are status blocks, and for those that keep a `progress.md`.
pub const STATUS_BLOCKS_PROMPT: &str = prompt!("status-blocks");
pub const JOURNAL_PROMPT: &str = prompt!("journal");
