//! `speckit.agentCommand`: any shell command as the agent. Its stdout is its reply. It often wraps
//! Claude Code, so that CLI's JSON lines are understood too.

use super::clis::claude;
use super::event::{self, Event};
use crate::error::{Code, Failure};

/// The shell's status for a program that it cannot find.
pub const NOT_FOUND: i32 = 127;
/// How many lines that open an object are tried, from the end, as the start of the closing one.
const CANDIDATES: usize = 16;

const BUILT_IN: &str = "alias break case cd command continue declare echo eval exec exit export false for function \
                        getopts hash if kill local printf pwd read readonly return set shift source test time trap \
                        true type ulimit umask unset until wait while";

/// What the JSON object at the end of `stdout` says about cost and outcome. It may be fenced, and
/// spread over lines.
pub fn read_closing_object(stdout: &str) -> Vec<Event> {
    let text = stdout.trim_end().trim_end_matches('`').trim_end();
    if !text.ends_with('}') {
        return Vec::new();
    }
    let starts = text.rmatch_indices("\n{").map(|(index, _)| index).take(CANDIDATES).chain([0]);
    match starts.into_iter().find_map(|start| event::object(&text[start..])) {
        Some(object) if object["type"] == "result" => claude::read(&object),
        Some(object) => vec![Event::SpentInAll(claude::usage(&object))],
        None => Vec::new(),
    }
}

/// The program that `script` starts with, where that is plain without running a shell. A relative
/// path is not, since it depends on the worktree.
pub fn first_program(script: &str) -> Option<&str> {
    let word = script.split_whitespace().next()?;
    let is_plain = word.chars().all(|char| char.is_ascii_alphanumeric() || "/._-".contains(char));
    let is_placed = word.starts_with('/') || (!word.contains('/') && word != ".");
    let may_do_without = script.contains("||") || script.contains("()");
    (is_plain && is_placed && !may_do_without && !BUILT_IN.split_whitespace().any(|name| name == word)).then_some(word)
}

pub fn missing(cause: &str) -> Failure {
    let message = format!("speckit.agentCommand names a program that cannot be run: {cause}");
    Failure::new(Code::AgentMissing, message, "Install the program, or correct `git config speckit.agentCommand`.")
}
