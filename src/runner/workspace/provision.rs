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
use crate::spec::layout::Folder;
use crate::workflow::rules::PROGRESS_TABLE;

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

/// Whether this file has been written since the worktree became ready.
pub(super) fn is_written_since_ready(worktree: &Worktree, path: &Path) -> bool {
    let written = |path: &Path| path.symlink_metadata().and_then(|file| file.modified()).ok();
    written(path) > written(&ready_file(worktree))
}

/// Makes a sparse checkout show the folders that steps read and write.
pub fn reveal(context: &Context, worktree: &Worktree, folder: &Folder) -> Result<()> {
    let (repo, checkout) = (&context.repo, context.repo.checkout(worktree));
    if folder.is_bare_branch() || !checkout.is_sparse()? {
        return Ok(());
    }
    let (files, mut hidden) = (repo.files(repo.tree_of(checkout.head_commit()?)?), Vec::new());
    let is_absent = |path: &str| !worktree.path.join(path).exists();
    for path in AGENT_FILES.into_iter().filter(|path| is_absent(path)) {
        hidden.extend(files.folder(path)?.map(|_| path));
    }
    if files.leaf(PROGRESS_TABLE)?.is_some() && is_absent(PROGRESS_TABLE) {
        hidden.extend(PROGRESS_TABLE.rsplit_once('/').map(|(folder, _)| folder));
    }
    hidden.extend(is_absent(&folder.path).then_some(folder.path.as_str()));
    if hidden.is_empty() { Ok(()) } else { checkout.widen(&hidden) }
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
    let limits = HookLimits { timeout: settings.gate_timeout, mark };
    super::submodules::warn_of_missing(runner, worktree, checkout.init_submodules(limits)?);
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
        untracked.extend(checkout.in_submodules(after.head_tree)?.untracked);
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
