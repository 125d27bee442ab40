//! Which later changes a passed review may be stretched over.

use crate::git::{Change, LeafKind, is_under};
use crate::project::is_agent_file;
use crate::spec::layout::Root;
use crate::store::Gate;
use crate::workflow::rules::is_documentation;

/// True when `changes` only add to the documentation. Specs, agents' instructions and whatever a gate
/// names are written in the same formats, and are never covered.
pub fn review_still_covers(changes: &[Change], roots: &[Root], gates: &[Gate]) -> bool {
    let is_plain_documentation = |path: &str| {
        let name = path.rsplit('/').next().unwrap_or(path);
        is_documentation(path)
            && !path.split('/').any(|part| part.starts_with('.') || is_agent_file(part))
            && !matches!(name, "SKILL.md" | "constitution.md" | "MILESTONES.md")
            && !roots.iter().any(|root| is_under(path, &root.path))
            && !gates.iter().any(|gate| gate.command.contains(path))
    };
    let is_covered = |change: &Change| {
        change.after.is_some_and(|leaf| leaf.kind == LeafKind::File) && is_plain_documentation(&change.name())
    };
    !changes.is_empty() && changes.iter().all(is_covered)
}
