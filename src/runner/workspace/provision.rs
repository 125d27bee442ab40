//! What a new worktree needs besides its tracked files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use bstr::{BString, ByteSlice};

use crate::catalog::{Context, within};
use crate::fail;
use crate::files::Disk;
use crate::git::{HookLimits, Worktree, is_under};
use crate::process::End;
use crate::project::{self, AGENT_FILES};
use crate::runner::{Doing, Notice, Runner, gates, interrupted};

/// Lists the untracked files that the set-up left. It lives and dies with the worktree, and is
/// written last, so a set-up that failed or was killed is done again.
fn ready_file(worktree: &Worktree) -> PathBuf {
    worktree.git_dir.join("speckit-ready")
}

/// Whether this is one of the tool's worktrees and still has to be set up.
pub fn is_pending(context: &Context, worktree: &Worktree) -> Result<bool> {
    Ok(!ready_file(worktree).exists()
        && dunce::canonicalize(super::home(context)?).is_ok_and(|home| worktree.path.starts_with(home)))
}

/// The untracked files that were there when the worktree became ready.
pub fn carried(worktree: &Worktree) -> HashSet<BString> {
    std::fs::read(ready_file(worktree)).unwrap_or_default().split_str("\0").map(BString::from).collect()
}

/// Copies what `source` has that git does not, and runs the project's set-up.
pub fn provision(
    runner: &Runner,
    feature: &str,
    source: Option<&Worktree>,
    worktree: &Worktree,
    mark: &str,
) -> Result<()> {
    let (context, settings) = (runner.context, &runner.context.settings);
    let checkout = context.repo.checkout(worktree);
    let mut untracked = source.map(|source| wanted_from(context, source)).transpose()?.unwrap_or_default();
    for path in &untracked {
        copy(&source.unwrap_or(worktree).path.join(path.to_path_lossy()), &checkout.path_of(path.as_bstr()))?;
    }
    if worktree.path.join(".gitmodules").exists()
        && let Some(output) = checkout.init_submodules(HookLimits { timeout: settings.gate_timeout, mark })?
    {
        let path = shell_words::quote(&worktree.path.to_string_lossy()).into_owned();
        runner.warn(format!(
            "submodules are missing; run `git -C {path} submodule update --init --recursive`: {}",
            output.trim()
        ));
    }
    let command = match settings.values.has("worktreeSetup") {
        true => settings.values.text("worktreeSetup").map(str::to_owned),
        false => detected_setup(context, &Disk(worktree.path.clone()))?,
    };
    if let Some(command) = command {
        let what = Doing { name: "set-up".to_owned(), command: Some(command.to_string()) };
        runner.observer.notice(Notice::Began { feature, what });
        let job = gates::job(context, worktree, &command, mark)?;
        let ended = crate::process::collect_leaving_children(job, crate::limits::GATE_OUTPUT_BYTES)?;
        runner.observer.notice(Notice::Over { feature });
        match ended {
            (End::Exited(0), _) => {}
            (End::Interrupted, _) => return Err(interrupted()),
            (_, output) => fail!(
                SetupFailed,
                format!("`{command}` failed in {}:\n{}", worktree.path.display(), project::excerpt(&output, 4000)),
                "Fix it, or set another command with `git config speckit.worktreeSetup COMMAND`, and run again."
            ),
        }
        let after = checkout.snapshot(context.scope(None), None)?;
        let added =
            context.repo.diff(after.head_tree, after.work)?.into_iter().filter(|change| change.before.is_none());
        untracked.extend(
            added.map(|change| change.path).chain(after.extras.skipped.iter().map(|path| path.as_bstr().into())),
        );
    }
    Ok(std::fs::write(ready_file(worktree), bstr::join("\0", untracked))?)
}

/// The root's set-up, or else that of each project below it.
fn detected_setup(context: &Context, disk: &Disk) -> Result<Option<String>> {
    let mut commands = Vec::new();
    for path in &context.subprojects {
        commands
            .extend(project::setup(&project::Within(disk, path))?.map(|setup| format!("({})", within(path, &setup))));
    }
    Ok(project::setup(disk)?.or((!commands.is_empty()).then(|| commands.join(" && "))))
}

/// Untracked Spec Kit and agent files, and what `.worktreeinclude` names.
fn wanted_from(context: &Context, source: &Worktree) -> Result<Vec<BString>> {
    let checkout = context.repo.checkout(source);
    let in_projects =
        context.subprojects.iter().flat_map(|project| AGENT_FILES.map(|path| format!("{project}/{path}")));
    let usual: Vec<String> = in_projects.chain(AGENT_FILES.map(str::to_owned)).collect();
    let present: Vec<&str> = usual.iter().map(String::as_str).filter(|path| source.path.join(path).exists()).collect();
    let mut paths = if present.is_empty() { Vec::new() } else { checkout.untracked_under(&present)? };
    // Another worktree has its own selection of a feature, and takes only its own feature's folder.
    paths.retain(|path| {
        let is_spec = context.roots.iter().any(|root| is_under(path, &root.path));
        !is_spec && !path.ends_with(b".specify/feature.json") && !project::is_leftover(&path.to_str_lossy())
    });
    let include = source.path.join(".worktreeinclude");
    if include.is_file() {
        paths.extend(checkout.untracked_matching(&include)?);
    }
    Ok(paths)
}

/// Copies a file or a symlink, unless something is there already.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let copy = || {
        std::fs::create_dir_all(to.parent().unwrap_or(to))?;
        match std::fs::read_link(from) {
            #[cfg(unix)]
            Ok(target) => std::os::unix::fs::symlink(target, to),
            _ => std::fs::copy(from, to).map(drop),
        }
    };
    if to.symlink_metadata().is_ok() {
        return Ok(());
    }
    copy().with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))
}
