//! The process table on systems without Linux's `/proc`, from `ps`.

use std::process::Command;

use super::sweep::{Leader, Process};
use crate::process::{capture, mark};

/// The option that prints each process's environment beside its command.
const WITH_ENVIRONMENT: &str = if cfg!(target_os = "macos") { "-E" } else { "-e" };

/// Every live process.
pub fn read(word: &str, _leader: Option<Leader>) -> Vec<Process> {
    let mut ps = Command::new("/bin/ps");
    ps.env("LC_ALL", "C").args(["-axww", WITH_ENVIRONMENT]);
    ps.args(["pid=", "ppid=", "pgid=", "state=", "lstart=", "command="].iter().flat_map(|column| ["-o", column]));
    let listing = capture(&mut ps, b"").map(|listed| listed.stdout).unwrap_or_default();
    String::from_utf8_lossy(&listing).lines().filter_map(|line| process(line, word)).collect()
}

fn process(line: &str, word: &str) -> Option<Process> {
    let mut fields = line.split_whitespace();
    let mut number = || fields.next()?.parse().ok();
    let (pid, parent, group) = (number()?, number()?, number()?);
    fields.next().filter(|state| !state.starts_with('Z'))?;
    let started = fields.by_ref().take(5).collect();
    Some(Process { pid, parent, group, started, marked: fields.any(|entry| mark::is_set_by(entry.as_bytes(), word)) })
}
