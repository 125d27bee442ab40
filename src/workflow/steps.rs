//! What sets each kind of step apart: a row in [`profile`], and a place in one of the lists after it.
//!
//! The steps in no list repeat or depend on each other, so `decide` has a rule for each.

use super::RESEARCH;
use super::board::Phase;
use super::decide::Case;
use crate::spec::docs::template::Kind;
use crate::spec::docs::traits::Rating;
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

impl Writes {
    /// No gate checks such a step, and half of its result is worth nothing.
    pub fn is_only_documents(self) -> bool {
        matches!(self, Writes::Specs | Writes::Documentation)
    }
}

/// What a step has to leave in order to pass. `rules` checks each.
#[derive(Clone, Copy)]
pub enum Leaves {
    NothingParticular,
    /// This file in the feature's folder, with some content.
    File(&'static str),
    /// The spec, the plan or the task list, and no longer as its template.
    Filled(Kind),
    ClearerSpec,
    Checklist,
    Analysis,
    Review,
    /// A reply that accepts the feature, or says why not.
    Acceptance,
    TickedTasks,
    TickedFinding,
}

#[derive(Clone, Copy)]
pub struct Profile {
    pub writes: Writes,
    pub leaves: Leaves,
    /// Where the board shows it.
    pub phase: Phase,
    /// Whether `speckit.skip` can remove it.
    pub optional: bool,
    /// Whether Spec Kit has a command of the same name.
    pub has_command: bool,
    pub prompt: &'static str,
    /// The type in its commit's subject.
    pub commit_type: &'static str,
}

fn row(phase: Phase, writes: Writes, prompt: &'static str) -> Profile {
    let commit_type = if writes.is_only_documents() { "docs" } else { "chore" };
    Profile {
        writes,
        leaves: Leaves::NothingParticular,
        phase,
        optional: false,
        has_command: false,
        prompt,
        commit_type,
    }
}

impl Profile {
    fn leaves(self, leaves: Leaves) -> Profile {
        Profile { leaves, ..self }
    }

    fn optional(self) -> Profile {
        Profile { optional: true, ..self }
    }

    fn in_spec_kit(self) -> Profile {
        Profile { has_command: true, ..self }
    }

    fn commits(self, commit_type: &'static str) -> Profile {
        Profile { commit_type, ..self }
    }
}

macro_rules! prompt {
    ($name:literal) => {
        include_str!(concat!("prompts/", $name, ".md"))
    };
}

pub fn profile(step: Step) -> Profile {
    use Leaves::{Acceptance, Analysis, Checklist, ClearerSpec, File, Filled, TickedFinding, TickedTasks};
    use Phase::{Development, Merging, Planning, Review};
    use Writes::{ByTool, Code, Documentation, Specs};
    match step {
        Step::Assess => row(Planning, Specs, prompt!("assess")),
        Step::Question => row(Planning, Specs, prompt!("question")),
        Step::Evaluate => row(Planning, Specs, prompt!("evaluate")),
        Step::Addendum => row(Planning, ByTool, "").commits("docs"),
        Step::Specify => row(Planning, Specs, prompt!("specify")).leaves(Filled(Kind::Spec)).in_spec_kit(),
        Step::Clarify => row(Planning, Specs, prompt!("clarify")).leaves(ClearerSpec).in_spec_kit().optional(),
        Step::Research => row(Planning, Specs, prompt!("research")).leaves(File(RESEARCH)).optional(),
        Step::Checklist => row(Planning, Specs, prompt!("checklist")).leaves(Checklist).in_spec_kit().optional(),
        Step::Plan => row(Planning, Specs, prompt!("plan")).leaves(Filled(Kind::Plan)).in_spec_kit(),
        Step::Tasks => row(Planning, Specs, prompt!("tasks")).leaves(Filled(Kind::Tasks)).in_spec_kit(),
        Step::Analyze => row(Planning, Specs, prompt!("analyze")).leaves(Analysis).in_spec_kit().optional(),
        Step::Implement => {
            row(Development, Code, prompt!("implement")).leaves(TickedTasks).in_spec_kit().commits("feat")
        }
        Step::Fix => row(Development, Code, prompt!("fix")).commits("fix"),
        Step::Review => row(Review, Specs, prompt!("review")).leaves(Leaves::Review).optional(),
        Step::Feedback => row(Review, Code, prompt!("feedback")).leaves(TickedFinding).optional().commits("fix"),
        Step::Reflect => row(Review, Specs, prompt!("reflect")).optional(),
        Step::Resolve => row(Merging, Code, prompt!("resolve")),
        Step::Merge | Step::Input | Step::Land => row(Merging, ByTool, ""),
        Step::Accept => row(Review, Specs, prompt!("accept")).leaves(Acceptance).optional(),
        Step::Docs => row(Review, Documentation, prompt!("docs")).optional(),
        Step::Release => row(Review, Documentation, prompt!("release")).leaves(File("release.md")).optional(),
        Step::Retro => row(Review, Specs, prompt!("retro")).leaves(File("retro.md")).optional(),
    }
}

/// Why a step is worth doing for this feature, if it is. It runs once, and the feature goes on if it fails.
pub(super) type Occasion = fn(&Case) -> Option<String>;

pub(super) const BEFORE_PLAN: &[(Step, Occasion)] = &[(Step::Research, for_research), (Step::Checklist, for_checklist)];

pub(super) const BEFORE_LANDING: &[(Step, Occasion)] =
    &[(Step::Reflect, |_| Some("what was learned is written down before landing".to_owned()))];

/// The steps of `complete`, in order.
pub const WRAP_UP: [Step; 4] = [Step::Accept, Step::Docs, Step::Release, Step::Retro];

fn for_research(case: &Case) -> Option<String> {
    if case.feature.docs.has_research {
        return None;
    }
    case.rated(&[Rating::High]).or_else(|| case.traits().unknowns.clone())
}

fn for_checklist(case: &Case) -> Option<String> {
    let (feature, traits) = (case.feature, case.traits());
    let topic = traits.checklist_topic.filter(|_| !feature.docs.has_checklist)?;
    let priority = feature.planned.as_ref().and_then(|planned| planned.priority);
    priority.map_or(traits.priority_one, |priority| priority <= 1).then(|| format!("it is P1 and about {topic}"))
}

/// What every agent is told, whatever the step.
pub const COMMON_PROMPT: &str = prompt!("common");

/// In place of the implement step's, for a branch that has no feature.
pub const BRANCH_PROMPT: &str = prompt!("branch");

/// Additions for features whose tasks are status blocks, and for those that keep a `progress.md`.
pub const STATUS_BLOCKS_PROMPT: &str = prompt!("status-blocks");
pub const JOURNAL_PROMPT: &str = prompt!("journal");
