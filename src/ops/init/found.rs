//! What the project is, by the same detection that every run uses. Nothing of it is written down.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::catalog::Context;
use crate::files::Disk;
use crate::runner::agent::Agent;
use crate::runner::{forge, gates, prompt};
use crate::spec::layout::{self, Layout};
use crate::store::{Gate, Step};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Found {
    pub layouts: Vec<Features>,
    pub agent: String,
    pub agent_installed: bool,
    pub gates: Vec<Gate>,
    pub base: String,
    pub has_commits: bool,
    pub remote: Option<String>,
    pub forge: Option<&'static str>,
}

/// The features under one root.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Features {
    pub layout: Layout,
    pub root: String,
    pub features: usize,
}

pub(super) fn detect(context: &Context) -> Result<(Found, Agent)> {
    let files = Disk(context.repo.top().to_owned());
    let has_commits = context.has_commits()?;
    let mut folders =
        if has_commits { context.catalog()?.folders()?.to_vec() } else { layout::find(&files, &context.roots)? };
    let mut layouts = Vec::new();
    for root in &context.roots {
        let features = folders.extract_if(.., |folder| crate::git::is_under(&folder.path, &root.path)).count();
        layouts.extend((features > 0).then(|| Features { layout: root.layout, root: root.path.clone(), features }));
    }
    let agent = prompt::agent_for(context, Step::Implement, &files)?;
    let found = Found {
        layouts,
        agent: agent.name().to_owned(),
        agent_installed: agent.package().is_none() || which::which(agent.name()).is_ok(),
        gates: gates::resolve(context, None, &files)?,
        base: context.base.clone(),
        has_commits,
        remote: context.remote.clone(),
        forge: forge(context)?.map(|forge| forge.name()),
    };
    Ok((found, agent))
}

impl Found {
    pub(super) fn advice(&self) -> impl Iterator<Item = String> {
        let no_agent = || {
            format!(
                "{} is not on PATH. Install it, or name another agent with `git config speckit.agent NAME`, or your own \
                 command in speckit.agentCommand.",
                self.agent
            )
        };
        let no_gate = || {
            "No gate was detected, so nothing can be verified. Set one with `git config speckit.gate.test COMMAND`."
                .to_owned()
        };
        (!self.agent_installed).then(no_agent).into_iter().chain(self.gates.is_empty().then(no_gate))
    }

    pub(super) fn next(&self) -> &'static str {
        match (self.has_commits, self.layouts.is_empty()) {
            (false, _) => "git commit --allow-empty -m \"Start\"",
            (true, true) => "git speckit new TEXT",
            (true, false) => "git speckit status",
        }
    }
}
