//! Process groups, sessions and signals on Unix.

mod running;
mod sweep;

#[cfg(target_os = "linux")]
#[path = "procfs.rs"]
mod table;
#[cfg(not(target_os = "linux"))]
#[path = "ps.rs"]
mod table;

use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::LazyLock;

pub use running::Running;

/// A background group that touches the terminal, as ssh does for a passphrase, is stopped for good.
/// In a session of its own it finds no terminal and fails at once. That is slower to start.
pub fn own_group(command: &mut Command) {
    static HAS_TERMINAL: LazyLock<bool> = LazyLock::new(|| std::fs::File::open("/dev/tty").is_ok());
    if *HAS_TERMINAL {
        own_session(command);
    } else {
        command.process_group(0);
    }
}

pub fn shell() -> Command {
    Command::new("/bin/sh")
}

pub fn own_session(command: &mut Command) {
    // SAFETY: setsid is one system call, and safe between fork and exec.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
}

/// Asks a child that has not been waited for to end, with its group. git then removes its locks.
pub fn end_group(child: &mut Child) {
    let _ = rustix::process::kill_process_group(rustix::process::Pid::from_child(child), rustix::process::Signal::TERM);
}

pub fn end_marked(word: &str) -> usize {
    sweep::end_all(word, None)
}

/// Installs signal handlers, but keeps ignoring SIGHUP when `nohup` asked for that.
pub fn respecting_nohup(install: impl FnOnce()) {
    // SAFETY: ignoring a signal runs no code of ours.
    let ignore_hangup = || unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) };
    let was_ignored = ignore_hangup() == libc::SIG_IGN;
    install();
    if was_ignored {
        ignore_hangup();
    }
}
