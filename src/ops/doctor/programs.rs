//! The programs that a run starts: git, the agents and the gates.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{Exam, Level, files_here};
use crate::catalog::Context;
use crate::error::{Code, Failure};
use crate::git::Repo;
use crate::project::{Within, broken_manifests};
use crate::runner::agent::first_program;
use crate::runner::{gates, prompt};
use crate::store::Step;

const OLDEST_GIT: [u32; 2] = [2, 39];

pub(super) fn git(repo: &Repo, exam: &mut Exam) -> Result<()> {
    let ([major, minor], install) = (OLDEST_GIT, "Install a current git, and put it first on PATH.");
    let version = repo.git_version().map_err(|cause| Failure::new(Code::GitMissing, format!("{cause:#}"), install))?;
    if version.split('.').map_while(|part| part.parse::<u32>().ok()).lt(OLDEST_GIT) {
        let message = format!("git {version} is older than {major}.{minor}, the oldest that is supported");
        exam.add(Level::Error, Failure::new(Code::GitTooOld, message, install));
    } else {
        exam.ok(version);
    }
    repo.require_identity().unwrap_or_else(|error| exam.add(Level::Error, Failure::of(&error)));
    Ok(())
}

pub(super) fn agents(context: &Context, exam: &mut Exam) -> Result<()> {
    // An agent that starts in the project reads the project's settings, which can name commands.
    let (outside, mut seen) = (tempfile::tempdir()?, BTreeSet::new());
    for step in [Step::Implement].iter().chain(Step::ALL) {
        let agent = prompt::agent_for(context, *step, &files_here(context))?;
        let command = context.settings.values.for_step("agentCommand", step.name());
        if !seen.insert((agent.name().to_owned(), command.filter(|_| agent.package().is_none()))) {
            continue;
        }
        let role = if seen.len() == 1 { String::new() } else { format!(", for {step}") };
        match agent.preflight(outside.path()) {
            Ok(notices) => {
                let name = crate::store::agent_label(agent.name());
                exam.ok(format!("{name}{role}"));
                for notice in notices {
                    exam.add(Level::Note, Failure::new(Code::ApiKey, notice, "Unset it to use the agent's own login."));
                }
            }
            Err(error) => {
                let own_settings = [format!(".{}", agent.name()), ".env".to_owned()];
                let may_log_in = own_settings.iter().any(|name| context.directory.join(name).exists());
                let is_doubtful = may_log_in && Failure::is(&error, Code::AgentLoggedOut);
                exam.add(if is_doubtful { Level::Warning } else { Level::Error }, Failure::of(&error));
            }
        }
    }
    Ok(())
}

fn manifests(context: &Context, exam: &mut Exam) -> Result<()> {
    let files = files_here(context);
    let mut broken = Vec::from_iter(broken_manifests(&files)?.into_iter().map(|(name, why)| (name.to_owned(), why)));
    for project in &context.subprojects {
        let own = broken_manifests(&Within(&files, project))?;
        broken.extend(own.into_iter().map(|(name, why)| (format!("{project}/{name}"), why)));
    }
    for (path, why) in broken {
        let message = format!("{path} cannot be parsed, so its gates and workspaces are not detected: {why}");
        exam.add(Level::Error, Failure::new(Code::UnreadableFile, message, "Correct the file."));
    }
    Ok(())
}

pub(super) fn gates(context: &Context, exam: &mut Exam) -> Result<()> {
    manifests(context, exam)?;
    let all = gates::resolve(context, None, &files_here(context))?;
    if all.is_empty() {
        let hint = "Set one with `git config speckit.gate.test COMMAND`.";
        exam.add(
            Level::Warning,
            Failure::new(Code::NoGate, "no gate is set or detected, so nothing is verified", hint),
        );
    }
    let here = context.repo.worktrees()?.into_iter().find(|worktree| worktree.path == context.directory);
    let environment = here.map(|here| gates::environment(context, &here)).transpose()?.unwrap_or_default();
    let path = environment.into_iter().find_map(|(name, value)| (name == "PATH").then_some(value));
    let path = path.or_else(|| std::env::var_os("PATH"));
    for gate in all {
        let is_missing = |program: &&str| which::which_in(program, path.as_ref(), &context.directory).is_err();
        let Some(missing) = gate.command.split("&&").filter_map(first_program).find(is_missing) else {
            exam.ok(format!("{}: {}", gate.name, gate.command));
            continue;
        };
        // A set-up of the user's own, or an earlier part of the command, may well provide it.
        let is_certain = context.settings.values.text("worktreeSetup").is_none()
            && first_program(&gate.command) == Some(missing)
            && cfg!(unix);
        let message = format!("the gate {} runs `{missing}`, which is not on PATH", gate.name);
        let setting = shell_words::quote(&format!("speckit.gate.{}", gate.name)).into_owned();
        let hint = format!("Install it, or set another command with `git config {setting} COMMAND`.");
        let level = if is_certain { Level::Error } else { Level::Warning };
        exam.add(level, Failure::new(Code::GateProgramMissing, message, hint));
    }
    Ok(())
}
