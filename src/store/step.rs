//! The kinds of step. What each does is in `workflow::steps`.

use super::named::named;

named! {
    Step {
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
}
