//! Keeping printed commands right for the shell that they are pasted into.
//!
//! After `-C`, ours or git's, that shell is in another folder than this process, and `git speckit undo` would take
//! back something else there. So each command gets the `-C` too. All do, because the shell may be in another
//! repository. It happens here and not where a command is worded, so that no path gets into a record or a prompt.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::OnceLock;

/// `-C FOLDER `, when the shell is elsewhere.
static DETOUR: OnceLock<String> = OnceLock::new();

/// Runs `change_folder`, which is our own `-C`, and notes whether this process is then where the shell is.
pub fn note_folder(change_folder: impl FnOnce() -> anyhow::Result<()>) -> anyhow::Result<()> {
    let shell = before_git().or_else(|| std::env::current_dir().ok());
    change_folder()?;
    if let Some((shell, here)) = shell.zip(std::env::current_dir().ok())
        && shell != here
        && dunce::canonicalize(shell).ok() != dunce::canonicalize(&here).ok()
    {
        let _ = DETOUR.set(format!("-C {} ", shell_words::quote(&here.to_string_lossy())));
    }
    Ok(())
}

/// Where `git -C` was typed. git changes folder before it starts us, and leaves `PWD` as it was.
fn before_git() -> Option<PathBuf> {
    std::env::var_os("GIT_EXEC_PATH")?;
    let shell = PathBuf::from(std::env::var_os("PWD")?);
    (std::env::current_dir().ok()? != shell && git_may_have_moved()).then_some(shell)
}

/// A program that starts git in another folder leaves `PWD` too, and only git's arguments tell the two apart.
fn git_may_have_moved() -> bool {
    #[cfg(target_os = "linux")]
    if let Ok(line) = std::fs::read(format!("/proc/{}/cmdline", std::os::unix::process::parent_id())) {
        return line.split(|byte| *byte == 0).take_while(|word| *word != b"speckit").any(|word| word == b"-C");
    }
    true
}

/// Adds the detour after each `git ` that follows `before` and is followed by `verb`.
fn redirected<'a>(text: &'a str, before: &str, verb: &str, most: usize) -> Cow<'a, str> {
    let Some(detour) = DETOUR.get() else { return text.into() };
    let start = format!("{before}git ");
    let mut parts = text.splitn(most.saturating_add(1), &start);
    let mut result = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let is_meant = part.starts_with(verb) && !part.starts_with("-C ");
        result.extend([start.as_str(), if is_meant { detour } else { "" }, part]);
    }
    result.into()
}

/// Text that is one command, if it is one of git's.
pub(super) fn command(text: &str) -> Cow<'_, str> {
    if text.starts_with("git ") { redirected(text, "", "", 1) } else { text.into() }
}

/// A remedy, in which every command in backticks is there to be run.
pub(super) fn hint(text: &str) -> Cow<'_, str> {
    redirected(text, "`", "", usize::MAX)
}

/// Any other text. It may quote a gate or a task, so only our own commands count.
pub(super) fn prose(text: &str) -> Cow<'_, str> {
    redirected(text, "`", "speckit ", usize::MAX)
}
