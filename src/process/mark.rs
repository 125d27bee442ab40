//! Marks: words in one environment variable that every descendant of a job inherits, whichever
//! session or parent it ends up with.

use std::process::Command;

pub const MARKS_VARIABLE: &str = "SPECKIT_MARKS";

fn inherited() -> String {
    std::env::var(MARKS_VARIABLE).unwrap_or_default()
}

/// The mark as it is written in the variable: without separators, and different for different marks.
pub fn word(mark: &str) -> String {
    mark.bytes()
        .map(|byte| match byte {
            b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'-' | b'_' | b'.' => char::from(byte).to_string(),
            _ => format!("%{byte:02x}"),
        })
        .collect()
}

/// Whether the variable's `value` holds `word`.
fn holds(value: &[u8], word: &str) -> bool {
    value.split(|&byte| byte == b',').any(|held| held == word.as_bytes())
}

/// Whether `entry`, a `NAME=value` of some environment, gives the mark `word`.
#[cfg(unix)]
pub fn is_set_by(entry: &[u8], word: &str) -> bool {
    let value = entry.strip_prefix(MARKS_VARIABLE.as_bytes()).and_then(|rest| rest.strip_prefix(b"="));
    value.is_some_and(|value| holds(value, word))
}

pub fn is_inherited(mark: &str) -> bool {
    holds(inherited().as_bytes(), &word(mark))
}

/// Gives `command` our own marks, `mark`, and a word for this job alone, which it returns. Ending a
/// job goes by that word, and so spares the daemons that an earlier job with the same mark may keep.
pub fn apply(command: &mut Command, mark: &str) -> String {
    let own = format!("job-{}-{:x}", std::process::id(), fastrand::u64(..));
    let marks = format!("{},{},{own}", inherited(), word(mark));
    command.env(MARKS_VARIABLE, marks.trim_start_matches(','));
    own
}
