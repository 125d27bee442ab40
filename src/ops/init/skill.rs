//! `init --skill`: a page that teaches the user's agent to drive itself.

use anyhow::Result;

use super::{Changes, Part, Project};

pub(super) const PART: Part = Part {
    name: "skill",
    is_wanted: |request| request.skill,
    install,
    uninstall: |changes| changes.restore(|_, _| Ok(None)),
};

fn install(project: &Project, changes: &mut Changes) -> Result<()> {
    let path = format!("{}/git-speckit/SKILL.md", project.agent.project_files().skills);
    changes.write_own(&path, include_str!("skill.md"), "teaches the agent `next --claim` and `done`")
}
