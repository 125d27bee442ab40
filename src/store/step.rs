//! The kinds of step. What each does is in `workflow::steps`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! steps {
    ($($step:ident $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        pub enum Step {
            $(#[serde(rename = $name)] $step,)*
        }

        impl Step {
            pub const ALL: &[Step] = &[$(Step::$step,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Step::$step => $name,)*
                }
            }
        }
    };
}

steps! {
    Assess "assess",
    Question "question",
    Specify "specify",
    Clarify "clarify",
    Research "research",
    Evaluate "evaluate",
    Addendum "addendum",
    Checklist "checklist",
    Plan "plan",
    Tasks "tasks",
    Analyze "analyze",
    Implement "implement",
    Fix "fix",
    Review "review",
    Feedback "feedback",
    Reflect "reflect",
    Resolve "resolve",
    Merge "merge",
    Input "input",
    Land "land",
    Accept "accept",
    Docs "docs",
    Release "release",
    Retro "retro",
}

impl std::fmt::Display for Step {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.pad(self.name())
    }
}
