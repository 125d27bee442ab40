//! `watch`, `worktree` and `handoff`, on real worktrees.

mod board;
mod consent;
mod dispatch;
mod live;
mod pulls;
mod removal;
mod scans;
mod schedule;
mod stopped;

use std::path::{Path, PathBuf};
use std::process::Child;

use serde_json::Value;

use crate::support::sandbox::{Sandbox, wait_until};

/// Makes all work stale at once, and none of it idle.
const NOW: &str = "--stale planning=0,tests=0,development=0,review=0,qa=0,merging=0,done=0";

/// A worktree that the tool did not make, on a new branch with one commit that is this many minutes old.
fn by_hand(sandbox: &Sandbox, name: &str, minutes: u64) -> PathBuf {
    sandbox.sh(&format!(
        "git worktree add -q -b {name} ../{name} && cd ../{name} && echo {name} >{name}.txt && git add -A
         GIT_COMMITTER_DATE=\"$(($(date +%s) - {minutes} * 60)) +0000\" git commit -qm 'Begin {name}'"
    ));
    sandbox.root.join(name)
}

fn row_at(sandbox: &Sandbox, path: &Path, options: &str) -> Value {
    let board = sandbox.json(&format!("watch {options}"));
    let found = board["worktrees"].as_array().unwrap().iter().find(|row| row["path"] == path.to_str().unwrap());
    found.unwrap_or_else(|| panic!("{} is not on the board: {board:#}", path.display())).clone()
}

/// Asserts a row's verdict and fix, as in `stale resume`, and returns the row.
#[track_caller]
fn expect(sandbox: &Sandbox, path: &Path, options: &str, ruling: &str) -> Value {
    let row = row_at(sandbox, path, options);
    let words: Vec<&str> = ["verdict", "fix"].iter().filter_map(|field| row[field].as_str()).collect();
    assert_eq!(words.join(" "), ruling, "{row:#}");
    row
}

/// Dispatches exactly one worker, waits for its end, and returns its log.
#[track_caller]
fn dispatch(sandbox: &Sandbox, options: &str) -> String {
    let board = sandbox.json(&format!("watch --dispatch {options}"));
    let [entry] = &board["plan"].as_array().unwrap()[..] else { panic!("{board:#}") };
    std::fs::write(sandbox.root.join("worker.pid"), entry["pid"].as_u64().expect("it is started").to_string()).unwrap();
    wait_until("the worker", || !sandbox.is_running("worker"));
    let log = entry["log"].as_str().unwrap();
    let text = sandbox.read(log);
    std::fs::remove_file(log).unwrap();
    text
}

fn kill(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}
