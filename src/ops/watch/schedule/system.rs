//! The user's own scheduler: systemd, launchd or cron. Only entries under our name are ever touched.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use bstr::ByteSlice;
use schemars::JsonSchema;
use serde::Serialize;

use super::texts::Task;
use crate::fail;
use crate::process::capture;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scheduler {
    Systemd,
    Launchd,
    Cron,
}

fn succeeds(program: &str, args: &[&str]) -> bool {
    capture(Command::new(program).args(args), b"").is_ok_and(|output| output.success())
}

fn run(program: &str, args: &[&str], stdin: &[u8]) -> Result<()> {
    let output = capture(Command::new(program).args(args), stdin)?;
    if !output.success() {
        let message = format!("`{program} {}` failed: {}", args.join(" "), output.stderr.trim().as_bstr());
        fail!(SchedulerFailed, message, "Fix that, or choose another scheduler with --with.");
    }
    Ok(())
}

/// The user's crontab without our line, and whether that was there.
fn other_cron_lines(name: &str) -> Result<(Vec<u8>, bool)> {
    let listed = capture(Command::new("crontab").arg("-l").env("LC_ALL", "C"), b"")?;
    // Taking any other failure for an empty table would wipe the user's own entries.
    let is_empty =
        listed.stderr.is_empty() || ["no crontab", "No such file"].iter().any(|it| listed.stderr.contains_str(it));
    if !listed.success() && !is_empty {
        fail!(
            SchedulerFailed,
            format!("`crontab -l` failed: {}", listed.stderr.trim().as_bstr()),
            "Fix that, and try again."
        );
    }
    let (own, others): (Vec<_>, Vec<_>) =
        listed.stdout.lines().partition(|line| line.ends_with_str(format!("# {name}")));
    Ok((others.into_iter().flat_map(|line| [line, b"\n"].concat()).collect(), !own.is_empty()))
}

impl Scheduler {
    pub const ALL: [Scheduler; 3] = [Scheduler::Systemd, Scheduler::Launchd, Scheduler::Cron];

    pub fn name(self) -> &'static str {
        ["systemd", "launchd", "cron"][self as usize]
    }

    pub(super) fn detect() -> Option<Scheduler> {
        Scheduler::ALL.into_iter().find(|scheduler| match scheduler {
            Scheduler::Systemd => succeeds("systemctl", &["--user", "show-environment"]),
            Scheduler::Launchd => which::which("launchctl").is_ok(),
            Scheduler::Cron => which::which("crontab").is_ok(),
        })
    }

    pub(super) fn files(self, name: &str) -> Result<Vec<PathBuf>> {
        let home = std::env::home_dir().context("there is no home folder")?;
        let chosen = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
        let config = chosen.unwrap_or(home.join(".config"));
        let units = config.join("systemd/user");
        Ok(match self {
            Scheduler::Systemd => vec![units.join(format!("{name}.service")), units.join(format!("{name}.timer"))],
            Scheduler::Launchd => vec![home.join(format!("Library/LaunchAgents/{name}.plist"))],
            Scheduler::Cron => vec![config.join(format!("git-speckit/{name}.path"))],
        })
    }

    pub(super) fn install(self, task: &Task) -> Result<()> {
        let files = self.files(&task.name)?;
        let write = |texts: &[String]| {
            files.iter().zip(texts).try_for_each(|(file, text)| {
                std::fs::create_dir_all(file.parent().unwrap_or(file))
                    .and_then(|()| std::fs::write(file, text))
                    .with_context(|| format!("cannot write {}", file.display()))
            })
        };
        match self {
            Scheduler::Systemd => {
                write(&[task.systemd_service(), task.systemd_timer()])?;
                run("systemctl", &["--user", "daemon-reload"], b"")?;
                run("systemctl", &["--user", "enable", "--now", &format!("{}.timer", task.name)], b"")
            }
            Scheduler::Launchd => {
                write(&[task.launchd_plist()])?;
                run("launchctl", &["load", "-w", &files[0].to_string_lossy()], b"")
            }
            Scheduler::Cron => {
                write(&[format!("{}\n", task.path)])?;
                let line = task.cron_line(&files[0].to_string_lossy()) + "\n";
                let table = [other_cron_lines(&task.name)?.0, line.into_bytes()].concat();
                run("crontab", &["-"], &table)
            }
        }
    }

    pub(super) fn is_active(self, name: &str) -> bool {
        match self {
            Scheduler::Systemd => succeeds("systemctl", &["--user", "is-active", "--quiet", &format!("{name}.timer")]),
            Scheduler::Launchd => succeeds("launchctl", &["list", name]),
            Scheduler::Cron => other_cron_lines(name).is_ok_and(|(_, has_own)| has_own),
        }
    }

    /// Also clears away an installation that failed halfway, which the scheduler may not know of.
    pub(super) fn uninstall(self, name: &str) -> Result<()> {
        let files = self.files(name)?;
        let stopped = match self {
            Scheduler::Systemd => run("systemctl", &["--user", "disable", "--now", &format!("{name}.timer")], b""),
            Scheduler::Launchd => run("launchctl", &["unload", &files[0].to_string_lossy()], b""),
            Scheduler::Cron => other_cron_lines(name).and_then(|(others, _)| run("crontab", &["-"], &others)),
        };
        if stopped.is_err() && self.is_active(name) {
            return stopped;
        }
        for file in files.iter().filter(|file| file.exists()) {
            std::fs::remove_file(file).with_context(|| format!("cannot remove {}", file.display()))?;
        }
        Ok(())
    }
}
