//! `watch schedule`: passes that the user's own scheduler starts, so that no process has to stay.

mod system;
mod texts;

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

pub use system::Scheduler;

use super::Request;
use super::armed::SCHEDULE;
use crate::catalog::Context;
use crate::fail;
use crate::ops::shown;
use crate::runner::Observer;
use crate::store::Timestamp;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    pub installed: bool,
    /// The scheduler reports it as running.
    pub active: bool,
    pub scheduler: Option<Scheduler>,
    /// `gate-only` or `dispatch`.
    pub mode: Option<String>,
    pub interval_minutes: Option<u64>,
    pub files: Vec<String>,
    /// The folder with a log for each day.
    pub logs: String,
}

fn name(context: &Context) -> String {
    format!("git-speckit-watch-{}", &context.store().clone_id()[..10])
}

fn logs(context: &Context) -> PathBuf {
    context.store().local_path("logs", "watch")
}

/// `noted` is what the setting holds: the scheduler, the mode and the minutes.
fn report(context: &Context, noted: &str) -> Result<Report> {
    let mut words = noted.split(' ');
    let (named, name) = (words.next(), name(context));
    let scheduler = Scheduler::ALL.into_iter().find(|scheduler| Some(scheduler.name()) == named);
    Ok(Report {
        installed: scheduler.is_some(),
        active: scheduler.is_some_and(|scheduler| scheduler.is_active(&name)),
        mode: words.next().map(str::to_owned),
        interval_minutes: words.next().and_then(|minutes| minutes.parse().ok()),
        files: scheduler.map_or(Ok(Vec::new()), |it| it.files(&name))?.iter().map(|file| shown(file)).collect(),
        logs: shown(&logs(context)),
        scheduler,
    })
}

pub fn status(context: &Context) -> Result<Report> {
    report(context, &context.repo.config_value(SCHEDULE).unwrap_or_default())
}

pub fn uninstall(context: &Context) -> Result<Report> {
    if let Some(scheduler) = status(context)?.scheduler {
        scheduler.uninstall(&name(context))?;
        context.repo.set_config(SCHEDULE, "")?;
    }
    report(context, "")
}

/// This process's PATH, led by our own folder, and without what means nothing in another process.
fn working_path(binary: &std::path::Path) -> Result<String> {
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let mut seen = std::collections::HashSet::new();
    let folders = binary.parent().map(PathBuf::from).into_iter().chain(std::env::split_paths(&inherited));
    let usable = folders.filter(|folder| folder.is_absolute() && folder.is_dir() && seen.insert(folder.clone()));
    Ok(std::env::join_paths(usable)?.to_string_lossy().into_owned())
}

/// Replaces the repository's schedule. `request.dispatch` chooses the mode.
pub fn install(context: &Context, request: &Request, interval: Duration, with: Option<Scheduler>) -> Result<Report> {
    let is_set = |name| std::env::var(name).is_ok_and(|value| !matches!(value.as_str(), "" | "0" | "false"));
    if ["CI", "GITHUB_ACTIONS", "GITLAB_CI"].into_iter().any(is_set) {
        fail!(InCi, "a CI job ends, so no schedule is installed in one", "Use the CI system's own schedule.");
    }
    request.thresholds(context)?;
    let Some(scheduler) = with.or_else(Scheduler::detect) else {
        fail!(NoScheduler, "there is no systemd user session, launchd or cron here", "Use `git speckit watch --wait`.");
    };
    // A linked worktree may be removed by the very passes that would run in it.
    let main = context.repo.worktrees()?.into_iter().find(|worktree| worktree.is_main).map(|main| main.path);
    let (binary, mode) = (std::env::current_exe()?, if request.dispatch { "dispatch" } else { "gate-only" });
    let (place, flag) = (shown(main.as_deref().unwrap_or(context.repo.common_dir())), format!("--{mode}"));
    let mut command = [&shown(&binary), "-C", &place, "watch", "schedule", "pass", &flag].map(str::to_owned).to_vec();
    command.extend(request.stale.iter().map(|stale| format!("--stale={stale}")));
    let task = texts::Task {
        name: name(context),
        command,
        path: working_path(&binary)?,
        minutes: interval.as_secs().div_ceil(60),
    };
    if task.command.iter().chain([&task.path]).any(|word| word.contains(char::is_control)) {
        fail!(BadDirectory, "a path with a line break in it cannot be scheduled", "Rename that folder.");
    }
    uninstall(context)?;
    scheduler.install(&task).inspect_err(|_| drop(scheduler.uninstall(&task.name)))?;
    let noted = format!("{} {mode} {}", scheduler.name(), task.minutes);
    context.repo.set_config(SCHEDULE, &noted)?;
    report(context, &noted)
}

/// What the scheduler runs. A pass with nothing to do logs nothing.
pub fn pass(context: &Context, observer: &dyn Observer, request: &Request) -> Result<()> {
    let lines = match request.dispatch {
        false => super::gate(context, request).map(|due| (due.lines(), due.forge_error)),
        true => super::watch(context, observer, request)
            .map(|board| (board.actions.iter().map(super::Action::line).collect(), board.forge_error)),
    };
    let (mut lines, failure) = lines.unwrap_or_else(|error| (Vec::new(), Some(crate::error::Failure::of(&error))));
    lines.extend(failure.iter().map(|failure| format!("error: {}", failure.message)));
    let now = Timestamp::now();
    for line in lines {
        let mut log = crate::process::open_log(&logs(context).join(format!("{}.log", now.date())))?;
        writeln!(log, "{now} {}", crate::inert::on_one_line(&line))?;
    }
    failure.map_or(Ok(()), |failure| Err(failure.into()))
}
