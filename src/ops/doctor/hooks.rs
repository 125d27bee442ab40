//! Whether git really runs our hooks. They are optional, so none of this is an error.

use anyhow::Result;

use super::{Exam, Level};
use crate::catalog::Context;
use crate::error::{Code, Failure};
use crate::ops::init::{HookState, hook_states, repair_hook};
use crate::ops::shown;

pub(super) fn check(context: &Context, exam: &mut Exam) -> Result<()> {
    let hooks = hook_states(&context.repo)?;
    if hooks.iter().all(|(_, _, state)| *state == HookState::Absent) {
        let hint = "`git speckit init` installs them. They check claims and proof before a push, and notice merges.";
        exam.add(Level::Note, Failure::new(Code::NoHooks, "not installed", hint));
        return Ok(());
    }
    for (name, path, state) in &hooks {
        let path = shown(path.strip_prefix(&context.directory).unwrap_or(path));
        let inactive = |why: &str, hint: &str| Failure::new(Code::HookInactive, format!("{name} {why}"), hint);
        let init = "Run `git speckit init`.";
        match state {
            HookState::Active => {}
            HookState::Absent => exam.add(Level::Warning, inactive(&format!("is not installed in {path}"), init)),
            HookState::Bypassed => {
                let why = format!("is in {path}, but core.hooksPath sends git elsewhere");
                exam.add(Level::Warning, inactive(&why, init));
            }
            HookState::Unwrapped => {
                exam.add(Level::Warning, inactive("does not run: husky is not set up here", "Run `npx husky`."));
            }
            // Taking the permission away is how people turn a hook off.
            HookState::NotExecutable => {
                let hint = format!("Run `chmod +x {}`.", shell_words::quote(&path));
                exam.add(Level::Warning, inactive(&format!("does not run: {path} is not executable"), &hint));
            }
            HookState::Outdated => {
                let problem =
                    Failure::new(Code::HookOutdated, format!("our lines in {path} are not this version's"), init);
                let fix = || repair_hook(&context.repo, name).map(|()| "They were replaced.".to_owned());
                exam.add_fixable(Level::Warning, problem, fix);
            }
        }
    }
    if which::which("git-speckit").is_err() {
        let hint = format!("Add the folder of {} to PATH.", std::env::current_exe()?.display());
        let message = "the hooks call git-speckit, which is not on PATH, so they do nothing";
        exam.add(Level::Warning, Failure::new(Code::HookInactive, message, hint));
    }
    exam.ok_unless_found(hooks.iter().map(|(name, ..)| *name).collect::<Vec<_>>().join(", "));
    Ok(())
}
