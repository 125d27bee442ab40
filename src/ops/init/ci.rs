//! `init --ci`: a workflow whose jobs are workers.
//!
//! The templates' commands use no expression of the CI service, so they also run in a plain shell.

use anyhow::Result;

use super::{Changes, Part, Project};
use crate::config::{Land, TEAM_FILE};

pub(super) const PART: Part = Part {
    name: "ci",
    is_wanted: |request| request.ci.is_some(),
    install,
    uninstall: |changes| changes.restore(|_, _| Ok(None)),
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Github,
    Gitlab,
}

const GITHUB_FILE: &str = ".github/workflows/speckit.yml";
const GITLAB_MAIN: &str = ".gitlab-ci.yml";
const GITLAB_INCLUDED: &str = ".gitlab/speckit.yml";
const SIGNATURE: &str = "# Workers for git speckit.";
const COMMAND_VARIABLE: &str = "SPECKIT_AGENT_COMMAND";

fn install(project: &Project, changes: &mut Changes) -> Result<()> {
    let (path, template) = match project.request.ci {
        Some(Service::Gitlab) => (gitlab_file(changes)?, include_str!("ci/gitlab.yml")),
        _ => (GITHUB_FILE, include_str!("ci/github.yml")),
    };
    let land = match project.context.settings.land {
        Some(Land::Pr) => "pr",
        Some(Land::Push) => "push",
        Some(Land::None) => "none",
        // What is landed locally would end with the job.
        _ if project.found.forge.is_some() => "pr",
        _ => "push",
    };
    let secret = project.agent.ci_key().unwrap_or(COMMAND_VARIABLE);
    let actions = if project.context.settings.values.text("qaWorkflow").is_some() { "write" } else { "read" };
    // A project's own list of stages may lack `test`. It always has `.post`, but that alone starts no pipeline.
    let stage = if path == GITLAB_INCLUDED { ".post" } else { "test" };
    let workflow = fill(
        template,
        &[
            ("{install}", install_commands(project)),
            ("{configure}", configure_commands(project)),
            ("{secret}", vec![secret.to_owned()]),
            ("{land}", vec![land.to_owned()]),
            ("{actions}", vec![actions.to_owned()]),
            ("{stage}", vec![stage.to_owned()]),
        ],
    );
    changes.write_own(path, &workflow, &format!("three workers, started by hand, with `--land {land}`"))?;
    changes.note(match path {
        GITHUB_FILE => format!("Commit {path}, and give the repository the secret {secret}."),
        _ => format!("Commit {path}, and give the project the masked CI variables GITLAB_TOKEN and {secret}."),
    });
    if path == GITHUB_FILE && land == "pr" {
        changes.note("Let Actions create pull requests in the repository's settings, or add the secret SPECKIT_TOKEN.");
    }
    let personal = project.context.repo.config_section("speckit");
    if personal.iter().any(|(key, _)| key.starts_with("gate.")) {
        changes.note(format!("Workers do not see the gates in your git configuration. Commit them in {TEAM_FILE}."));
    }
    Ok(())
}

/// A project's own pipeline is not edited: YAML cannot be added to safely without reading all of it.
fn gitlab_file(changes: &mut Changes) -> Result<&'static str> {
    let Some(pipeline) = changes.read(GITLAB_MAIN)?.filter(|text| !text.starts_with(SIGNATURE)) else {
        return Ok(GITLAB_MAIN);
    };
    if !pipeline.contains(GITLAB_INCLUDED) {
        changes.note(format!("Add `- local: {GITLAB_INCLUDED}` under `include:` in {GITLAB_MAIN}."));
    }
    Ok(GITLAB_INCLUDED)
}

fn install_commands(project: &Project) -> Vec<String> {
    let agent = project.agent.package().map(|package| format!("npm install --global {package}"));
    ["cargo install --locked git-speckit".to_owned()].into_iter().chain(agent).collect()
}

/// The settings that a committed file may not hold, or that a checkout without branches cannot tell.
fn configure_commands(project: &Project) -> Vec<String> {
    let set = |key: &str, value: &str| format!("git config speckit.{key} {}", shell_words::quote(value));
    let (base, values) = (&project.context.base, &project.context.settings.values);
    let refspec = format!("+refs/heads/{base}:refs/remotes/origin/{base}");
    let mut commands = vec![
        "git config user.name 'git speckit'".to_owned(),
        "git config user.email speckit@ci.invalid".to_owned(),
        set("base", base),
        match project.agent.package() {
            Some(_) => set("agent", project.agent.name()),
            None => {
                format!("[ -z \"${COMMAND_VARIABLE}\" ] || git config speckit.agentCommand \"${COMMAND_VARIABLE}\"")
            }
        },
    ];
    commands.extend(values.text("remotePrefix").map(|prefix| set("remotePrefix", prefix)));
    commands.push(format!("git fetch --no-tags origin {}", shell_words::quote(&refspec)));
    commands
}

/// Repeats each line that has a placeholder once for each of its values.
fn fill(template: &str, values: &[(&str, Vec<String>)]) -> String {
    let expand = |line: &str| match values.iter().find(|(name, _)| line.contains(name)) {
        Some((name, values)) => values.iter().map(|value| line.replace(name, value) + "\n").collect(),
        None => format!("{line}\n"),
    };
    template.lines().map(expand).collect()
}
