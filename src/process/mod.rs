//! The only place that starts a child process.
//!
//! Short trusted children go through [`capture`]. Anything that runs a user's or an agent's code goes
//! through [`supervise`] or [`collect`], which bound its time and output and end all that it started.
//! Every child leads its own process group, so a Ctrl-C reaches us alone and we choose when it stops.

mod alive;
mod dialogue;
mod excerpt;
pub mod interrupt;
mod job;
mod lines;
mod mark;
#[cfg(all(test, unix))]
mod tests;

#[cfg(unix)]
#[path = "unix/mod.rs"]
mod system;
#[cfg(windows)]
#[path = "windows.rs"]
mod system;

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

pub use alive::{is_named_by_a_process, may_be_alive};
pub use dialogue::Dialogue;
pub use excerpt::Excerpt;
pub use job::{End, Flow, Job, Stream, collect, collect_leaving_children, supervise};
pub use mark::MARKS_VARIABLE;

/// POSIX promises that an empty pipe takes this much without blocking.
const FITS_IN_A_PIPE: usize = 512;

/// `script` run by the POSIX shell. On Windows that is the one git brings, as it is for git's hooks.
pub fn shell(script: &str) -> Command {
    let mut command = system::shell();
    command.arg("-c").arg(script);
    command
}

#[derive(Clone, Debug)]
pub struct Captured {
    /// `None` when a signal ended the child.
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Captured {
    pub fn success(&self) -> bool {
        self.code == Some(0)
    }
}

/// Runs a short trusted child to its end. Nothing interrupts it and nothing limits its output.
pub fn capture(command: &mut Command, stdin: &[u8]) -> Result<Captured> {
    system::own_group(command);
    let mut child = spawn(command.stdin(input(stdin)).stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    let output = std::thread::scope(|scope| {
        if let Some(mut pipe) = child.stdin.take() {
            // A child that stops reading says why through its exit status.
            let mut feed = move || drop(pipe.write_all(stdin));
            if stdin.len() <= FITS_IN_A_PIPE {
                feed();
            } else {
                scope.spawn(feed);
            }
        }
        child.wait_with_output()
    })?;
    Ok(Captured { code: output.status.code(), stdout: output.stdout, stderr: output.stderr })
}

/// Runs a program that the user works in, such as an editor, on our terminal. Returns whether it succeeded.
pub fn attend(command: &mut Command) -> Result<bool> {
    Ok(spawn(command)?.wait()?.success())
}

/// Shows `text` in a pager, which is a shell command, and waits until it is closed. False if it could not be run.
pub fn page(pager: &str, text: &[u8]) -> bool {
    let mut command = shell(pager);
    // As git does, so that colours come through and the text stays on the screen.
    command.envs([("LESS", "FRX"), ("LV", "-c")].into_iter().filter(|(name, _)| std::env::var_os(name).is_none()));
    // A Ctrl-C is meant for the pager, which would be left fighting the shell for the terminal if we ended.
    interrupt::install();
    let Ok(mut child) = spawn(command.stdin(Stdio::piped())) else { return false };
    child.stdin.take().into_iter().for_each(|mut pipe| drop(pipe.write_all(text)));
    child.wait().is_ok_and(|status| !matches!(status.code(), Some(126 | 127)))
}

/// Starts a process that outlives this one and its terminal, with both streams appended to `log`.
pub fn spawn_detached(mut command: Command, log: &Path) -> Result<u32> {
    let file = open_log(log)?;
    system::own_session(&mut command);
    let mut child = spawn(command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file))?;
    let pid = child.id();
    // Unreaped, a finished child would look alive for as long as this process runs.
    std::thread::spawn(move || child.wait());
    Ok(pid)
}

/// Ends what the jobs with this mark left behind when their supervisor died, and counts the processes.
/// They are found by the mark in their environment, so a reused process id misleads nothing.
pub fn end_marked(mark: &str) -> usize {
    // Asked from inside such a job, it would end the caller and its parents.
    if mark.is_empty() || mark::is_inherited(mark) { 0 } else { system::end_marked(&mark::word(mark)) }
}

/// Opens a file for a child's output to be appended to, making its folder if need be.
pub fn open_log(path: &Path) -> Result<File> {
    let file = crate::sharing::open(path, File::options().append(true));
    file.with_context(|| format!("cannot write {}", path.display()))
}

fn input(stdin: &[u8]) -> Stdio {
    if stdin.is_empty() { Stdio::null() } else { Stdio::piped() }
}

fn spawn(command: &mut Command) -> Result<Child> {
    command.spawn().with_context(|| match command.get_current_dir() {
        Some(dir) => format!("cannot start {} in {}", command.get_program().display(), dir.display()),
        None => format!("cannot start {}", command.get_program().display()),
    })
}
