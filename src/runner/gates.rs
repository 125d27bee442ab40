//! Which gates apply, and how the project's commands are started.

mod check;

use std::ffi::OsString;

use anyhow::Result;
use bstr::ByteSlice;

pub use check::{Check, Checked};

use super::workspace;
use crate::catalog::{Context, within};
use crate::files::{Disk, Files};
use crate::git::{Oid, Worktree};
use crate::process::{self, Job};
use crate::project::{self, Workspace};
use crate::store::{Gate, Progress};

/// How much of a failure's output goes into a prompt or a record.
pub const EXCERPT_LIMIT: usize = 6000;

/// The gates for a tree. A feature that has merged the base branch in has those that it has gained, too.
pub fn resolve(context: &Context, feature: Option<(&str, &Progress)>, files: &dyn Files) -> Result<Vec<Gate>> {
    match feature.and_then(|(_, progress)| progress.last_commit) {
        Some(last) => resolve_with_base(context, feature, files, context.base_tip()?, last.0),
        None => as_read(context, feature, files),
    }
}

/// Where `tip` has `base`, the gates that `base` sets are added to those that the command read at its
/// start. They replace none: whoever changed them may be the agent.
pub fn resolve_with_base(
    context: &Context,
    feature: Option<(&str, &Progress)>,
    files: &dyn Files,
    base: Oid,
    tip: Oid,
) -> Result<Vec<Gate>> {
    let mut gates = as_read(context, feature, files)?;
    let Some(newer) = context.with_gates_of(base)? else { return Ok(gates) };
    if base != tip && !context.repo.is_ancestor(base, tip)? {
        return Ok(gates);
    }
    let apart = |command: &str| format!("(eval {})", shell_words::quote(command));
    for new in as_read(&newer, feature, files)? {
        match gates.iter_mut().find(|gate| gate.name == new.name) {
            Some(gate) if *gate == new || gate.command.ends_with(&apart(&new.command)) => {}
            Some(gate) => gate.command = format!("{} && {}", apart(&gate.command), apart(&new.command)),
            None => gates.push(new),
        }
    }
    Ok(gates)
}

/// By name: as configured, else as the feature has seen them, else as
/// detected. A gate that is set to nothing is off, unless the feature has seen it.
fn as_read(context: &Context, feature: Option<(&str, &Progress)>, files: &dyn Files) -> Result<Vec<Gate>> {
    let seen = feature.map(|(id, _)| context.store().memo(id)).transpose()?.unwrap_or_default().gates;
    let is_pinned = feature.is_some_and(|(_, progress)| progress.holds.iter().any(|hold| hold.pins_gates));
    let mut gates: Vec<Gate> =
        project::gates(files)?.into_iter().map(|(name, command)| Gate { name, command }).collect();
    gates.extend(of_workspaces(context, files, gates.is_empty())?);
    let mut put = |new: &Gate| match gates.iter_mut().find(|gate| gate.name == new.name) {
        Some(gate) => gate.clone_from(new),
        None => gates.push(new.clone()),
    };
    seen.iter().for_each(&mut put);
    for (name, command) in context.settings.values.group("gate") {
        if !(seen.iter().any(|gate| gate.name == name) && (is_pinned || command.is_empty())) {
            put(&Gate { name, command });
        }
    }
    gates.retain(|gate| !gate.command.is_empty());
    Ok(gates)
}

/// The gates that are set for single workspaces. Where the root has no gate to cover them all, a
/// workspace without any gets those that its own folder declares.
fn of_workspaces(context: &Context, files: &dyn Files, root_has_none: bool) -> Result<Vec<Gate>> {
    let values = &context.settings.values;
    let (detects, mut gates) = (root_has_none && values.group("gate").is_empty(), Vec::new());
    if !detects && values.group("workspace").is_empty() && context.subprojects.is_empty() {
        return Ok(gates);
    }
    let mut all = context.workspaces(files)?;
    for path in &context.subprojects {
        if all.iter().all(|known| known.path != *path) {
            all.push(Workspace { name: path.clone(), path: path.clone(), ..Workspace::default() });
        }
    }
    for Workspace { name, path, gates: set, .. } in all {
        // A package that a later task creates has nothing to check yet.
        if files.list(&path)?.is_empty() {
            continue;
        }
        let mut own = if set.is_empty() && detects { project::gates(&project::Within(files, &path))? } else { set };
        for (gate, command) in context.gates_of(&path)? {
            own.retain(|(known, _)| *known != gate);
            own.push((gate, command));
        }
        gates.extend(
            own.into_iter()
                .filter(|(_, command)| !command.is_empty())
                .map(|(gate, command)| Gate { name: format!("{name}:{gate}"), command: within(&path, &command) }),
        );
    }
    Ok(gates)
}

pub fn private_ignore_rules(context: &Context) -> String {
    crate::spec::text::fingerprint(&context.repo.private_ignore_rules().to_str_lossy())
}

pub fn belongs_to(gate: &Gate, workspace: &Workspace) -> bool {
    gate.name.rsplit_once(':').is_some_and(|(owner, _)| owner == workspace.name)
}

/// What makes the project's commands use this worktree's own code.
pub fn environment(context: &Context, worktree: &Worktree) -> Result<Vec<(String, OsString)>> {
    let main = workspace::first_checkout(context)?.filter(|main| *main != worktree.path);
    project::gate_env(&Disk(worktree.path.clone()), &worktree.path, main.as_deref())
}

pub fn job<'a>(context: &Context, worktree: &Worktree, script: &str, mark: &'a str) -> Result<Job<'a>> {
    let mut command = process::shell(script);
    command.current_dir(&worktree.path).env("PWD", &worktree.path).envs(environment(context, worktree)?);
    for name in crate::git::LOCATION_VARIABLES {
        command.env_remove(name);
    }
    Ok(Job { command, stdin: b"", timeout: context.settings.gate_timeout, mark })
}
