//! The layouts, and all that tells one from another.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::spec::tasks::TaskFile;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Layout {
    #[default]
    Speckit,
    Kiro,
    Openspec,
    StatusBlocks,
}

/// Of two features with one name, that in the earlier root keeps it as its id.
pub(super) const DEFAULT_ROOTS: [&str; 6] =
    ["specs", ".specify/specs", ".kiro/specs", "openspec/changes", ".claude/specs", ".codex/specs"];

/// The first of these folders that a path goes through gives its layout.
const TELLING_FOLDERS: [(&str, Layout); 4] = [
    ("changes", Layout::Openspec),
    (".kiro", Layout::Kiro),
    (".claude", Layout::StatusBlocks),
    (".codex", Layout::StatusBlocks),
];

impl Layout {
    pub fn name(self) -> &'static str {
        match self {
            Layout::Speckit => "speckit",
            Layout::Kiro => "kiro",
            Layout::Openspec => "openspec",
            Layout::StatusBlocks => "status-blocks",
        }
    }

    pub fn spec_file(self) -> &'static str {
        match self {
            Layout::Speckit => "spec.md",
            Layout::Openspec => "proposal.md",
            Layout::Kiro | Layout::StatusBlocks => "requirements.md",
        }
    }

    pub fn plan_file(self) -> &'static str {
        if self == Layout::Speckit { "plan.md" } else { "design.md" }
    }

    /// How an agent is told to write a task.
    pub fn task_form(self) -> &'static str {
        match self {
            Layout::Speckit => "`- [ ] T001 What to do, in path/to/file` under `## Phase 1: Name` headings",
            Layout::Kiro => "`- [ ] 1. What to do`, with sub-tasks such as `- [ ] 1.1` nested under it",
            Layout::Openspec => "`- [ ] 1.1 What to do` under `## 1. Name` headings",
            Layout::StatusBlocks => {
                "`### T-1: Title`, then the bullets `- **Status**: pending`, `- **Wired**: no`, `- **Verified**: no` and `- **Dependencies**: none`"
            }
        }
    }

    pub fn plan_is_optional(self) -> bool {
        self == Layout::Openspec
    }

    /// Whether a phase is a unit of work. Kiro lists are flat, and status blocks go by their dependencies.
    pub fn has_phases(self) -> bool {
        matches!(self, Layout::Speckit | Layout::Openspec)
    }

    /// Whether a task with sub-tasks only sums them up.
    pub fn has_summary_tasks(self) -> bool {
        self == Layout::Kiro
    }

    /// Whether a feature's folder can hold other features. An OpenSpec change keeps its specs there.
    pub(super) fn nests_features(self) -> bool {
        self != Layout::Openspec
    }

    /// Whether a numbered folder is a feature even before it has a spec.
    pub(super) fn numbers_features(self) -> bool {
        self == Layout::Speckit
    }

    /// The format of a task file, from where it is and what it holds.
    pub fn of_file(path: &str, file: &TaskFile) -> Layout {
        match Layout::of_folder(path) {
            Layout::Speckit | Layout::StatusBlocks if file.status_blocks => Layout::StatusBlocks,
            Layout::StatusBlocks => Layout::Speckit,
            layout => layout,
        }
    }

    pub(super) fn of_folder(path: &str) -> Layout {
        let goes_through = |folder| path.split(['/', '\\']).any(|part| part == folder);
        TELLING_FOLDERS
            .into_iter()
            .find(|(folder, _)| goes_through(*folder))
            .map(|(_, layout)| layout)
            .unwrap_or_default()
    }
}
