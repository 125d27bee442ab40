//! `git speckit init`

use anyhow::Result;

use super::help::Help;
use crate::catalog::Context;
use crate::error::Exit;
use crate::git::Repo;
use crate::ops::init::{self, Request, Service};
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "Shows the layout, agent, gates, base and forge that it detects, and installs three git hooks and the man \
            pages. It asks nothing, and running it again changes nothing. Every other command works without it.",
    examples: &[
        ("Look, and install the hooks", "git speckit init"),
        ("Also teach your agent to drive itself", "git speckit init --skill --mcp"),
        ("Take it all back", "git speckit init --uninstall"),
    ],
};

#[derive(clap::Args)]
pub struct Args {
    /// Share features, claims and notes through the remote, and let `git fetch` bring them
    #[arg(long)]
    sync: bool,

    /// Add a skill that teaches your agent `next --claim` and `done`
    #[arg(long)]
    skill: bool,

    /// Register `git-speckit mcp` in the agent's project settings
    #[arg(long)]
    mcp: bool,

    /// Add a Claude Code hook that reminds a new session to start `watch`
    #[arg(long)]
    agent_hooks: bool,

    /// Write a workflow in which CI jobs are workers
    #[arg(long, value_name = "SERVICE", value_parser = ["github", "gitlab"])]
    ci: Option<String>,

    /// The agent that --skill, --mcp and --ci are for [default: the detected one]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,

    /// Leave git's hooks alone
    #[arg(long)]
    no_hooks: bool,

    /// Take back everything that init has done here. Features and their records stay
    #[arg(long, conflicts_with_all = ["sync", "skill", "mcp", "agent_hooks", "ci", "agent", "no_hooks"])]
    uninstall: bool,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    let Args { sync, skill, mcp, agent_hooks, ci, agent, no_hooks, uninstall } = args;
    let repo = Repo::discover(&std::env::current_dir()?)?;
    if uninstall {
        return ui.show(&init::uninstall(&repo));
    }
    let flags: Vec<_> = agent.into_iter().flat_map(|name| [("agent", name), ("agentCommand", String::new())]).collect();
    let ci = ci.map(|name| if name == "github" { Service::Github } else { Service::Gitlab });
    let request = Request { no_hooks, skill, mcp, agent_hooks, sync, ci, pages: super::man::pages() };
    let report = init::init(&Context::maybe_empty(repo, &flags)?, &request)?;
    ui.show(&report)
}
