//! Faults at every boundary of a command, and kills at random moments.
//!
//! All that the tool changes for good goes through git. So a boundary is the moment before or after
//! a git command, which a `git` of ours on `PATH` sees, or the middle or end of a ref transaction,
//! which a hook sees. The binary has no code for any of this.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Child;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use git_speckit::parallel;

use super::assert_sound;
use super::jobs::{Job, LAND, REMOVE, ROLLBACK, RUN, SYNC, SYNC_ALONE, TEAM, UNDO};
use crate::support::outside;
use crate::support::sandbox::{BINARY, Ran, Sandbox};

const KILL: &str = r#"kill -KILL $TOOL; [ "$1" != before ] || exit 1"#;
// Each child has a process group of its own, so a terminal's signals reach the tool alone.
const CTRL_C: &str = "kill -INT $TOOL";
const HANG_UP: &str = "kill -HUP $TOOL";
const FILL: &str = r#"cat /dev/zero >"$OUT/filler" 2>/dev/null"#;
const REFUSE: &str = r#"case $1 in before|prepared) echo 'fatal: No space left on device' >&2; exit 128 ;; esac"#;
const PRUNE: &str = r#"case $1 in before|after) (cd "$OUT/repo"; unset BOUNDARY GIT_DIR GIT_INDEX_FILE
    "$REAL_GIT" gc -q --prune=now </dev/null >/dev/null 2>&1) ;; esac"#;

const BOUNDARY: &str = r#"#!/bin/sh
boundary() {
  [ -n "$BOUNDARY" ] || return 0
  echo "$*" >>"$OUT/boundaries"
  [ $(wc -l <"$OUT/boundaries") -lt $BOUNDARY ] || ! mkdir "$OUT/struck" 2>/dev/null || eval "$FAULT"
}"#;
const GIT: &str = r#"case "$*" in *update-ref*--stdin) exec "$REAL_GIT" "$@" ;; esac
boundary before "$@"; "$REAL_GIT" "$@"; code=$?; boundary after "$@"; exit $code"#;
const HOOK: &str = r#"boundary $1 $(cut -d' ' -f3); exit 0"#;

/// How many faults of one kind to try on one job.
fn wanted(sample: usize) -> usize {
    std::env::var("SPECKIT_FAULTS").map_or(sample, |count| count.parse().unwrap())
}

/// The spare descriptor keeps the output open until whatever the tool has started is over too.
fn start(sandbox: &Sandbox, job: &Job, env: &[(&str, String)]) -> Child {
    let mut shell = sandbox.command(&sandbox.repo, "sh");
    shell.args(["-c", &format!("export TOOL=$$; exec 7>&1 \"$0\" {}", job.command), BINARY]);
    shell.envs(env.iter().cloned()).spawn().unwrap()
}

fn run_with_fault(sandbox: &Sandbox, job: &Job, fault: &str, boundary: usize) -> Ran {
    sandbox.write("../shim/git", format!("{BOUNDARY}\n{GIT}\n"));
    sandbox.sh("chmod +x ../shim/git");
    sandbox.hook("reference-transaction", &format!("{BOUNDARY}\n{HOOK}"));
    let env = [
        ("PATH", format!("{}/shim:{}", sandbox.root.display(), sandbox.env["PATH"])),
        ("REAL_GIT", which::which("git").unwrap().display().to_string()),
        ("FAULT", fault.to_owned()),
        ("BOUNDARY", boundary.to_string()),
    ];
    let ran = Ran::of(start(sandbox, job, &env));
    let _ = std::fs::remove_file(sandbox.root.join("filler"));
    ran
}

/// Tries every case before it fails, and names all that did.
fn try_each(job: &Job, cases: Vec<usize>, inject: impl Fn(&Sandbox, usize) -> String + Sync) {
    // The usual sample runs beside other tests, and one case would fill another's disk.
    let threads = if wanted(0) > 0 && !outside::is_on_a_small_disk() { parallel::processors() } else { 1 };
    let outcomes = parallel::map_on(threads, &cases, |&case| {
        let sandbox = (job.prepare)();
        let mut what = String::new();
        let check = || {
            what = inject(&sandbox, case);
            assert_sound(&sandbox);
            (job.carry_on)(&sandbox);
        };
        catch_unwind(AssertUnwindSafe(check)).err().map(|_| format!("{case}: {what}"))
    });
    let failed: Vec<String> = outcomes.into_iter().flatten().collect();
    if wanted(0) > 0 {
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        let _ = writeln!(std::io::stderr(), "{test}: {} faults, {} failed", cases.len(), failed.len());
    }
    assert!(failed.is_empty(), "{}", failed.join("\n"));
}

fn at_boundaries(job: &Job, fault: &str, sample: usize) {
    let sandbox = (job.prepare)();
    run_with_fault(&sandbox, job, "", 1).ok();
    let total = sandbox.read("../boundaries").lines().count();
    let count = wanted(sample).min(total);
    assert!(count > 0);
    let spread = (0..count).map(|index| 1 + (2 * index + 1) * total / (2 * count));
    try_each(job, spread.collect(), |sandbox, boundary| {
        let ran = run_with_fault(sandbox, job, fault, boundary);
        assert!(!ran.stderr.contains("panicked"), "{}", ran.stderr);
        // It has stopped as asked, or was as good as finished.
        let is_signal = [CTRL_C, HANG_UP].contains(&fault);
        assert!(!is_signal || matches!(ran.code, None | Some(0 | 130)), "boundary {boundary}: {ran:?}");
        let place = sandbox.read("../boundaries").lines().nth(boundary - 1).map(str::to_owned);
        assert!(fault != KILL || place.is_none() || ran.code.is_none(), "no kill at {place:?}");
        place.unwrap_or_default()
    });
}

#[test]
fn a_kill_in_a_run() {
    at_boundaries(&RUN, KILL, 4);
}

#[test]
fn a_kill_in_a_team() {
    at_boundaries(&TEAM, KILL, 2);
}

#[test]
fn a_kill_in_a_landing() {
    at_boundaries(&LAND, KILL, 3);
}

#[test]
fn a_kill_in_a_synced_run() {
    at_boundaries(&SYNC, KILL, 2);
}

#[test]
fn a_kill_in_a_sync() {
    at_boundaries(&SYNC_ALONE, KILL, 2);
}

#[test]
fn ctrl_c_in_a_run() {
    at_boundaries(&RUN, CTRL_C, 2);
}

#[test]
fn ctrl_c_in_a_landing() {
    at_boundaries(&LAND, CTRL_C, 1);
}

#[test]
fn a_hang_up_in_a_run() {
    at_boundaries(&RUN, HANG_UP, 1);
}

#[test]
fn a_disk_that_fills_up_in_a_run() {
    outside::on_a_small_disk(|| at_boundaries(&RUN, FILL, 2));
}

#[test]
fn a_disk_that_fills_up_in_a_rollback() {
    outside::on_a_small_disk(|| at_boundaries(&ROLLBACK, FILL, 2));
}

#[test]
fn a_kill_in_a_rollback() {
    at_boundaries(&ROLLBACK, KILL, 4);
}

#[test]
fn a_kill_in_an_undo() {
    at_boundaries(&UNDO, KILL, 3);
}

#[test]
fn a_kill_in_a_worktree_removal() {
    at_boundaries(&REMOVE, KILL, 3);
}

#[test]
fn a_git_command_that_fails_in_a_run() {
    at_boundaries(&RUN, REFUSE, 2);
}

#[test]
fn a_prune_beside_a_run() {
    at_boundaries(&RUN, PRUNE, 2);
}

#[test]
fn random_kills_of_a_run() {
    let sandbox = (RUN.prepare)();
    let started = Instant::now();
    Ran::of(start(&sandbox, &RUN, &[])).ok();
    let (length, too_late) = (Mutex::new(started.elapsed()), AtomicUsize::new(0));
    try_each(&RUN, (0..wanted(3)).collect(), |sandbox, seed| {
        let delay = length.lock().unwrap().mul_f64(fastrand::Rng::with_seed(seed as u64).f64());
        let mut run = start(sandbox, &RUN, &[]);
        std::thread::sleep(delay);
        run.kill().unwrap();
        let ran = Ran::of(run);
        // The machine's load changes, so the range follows it: a little beyond the end of a run.
        let mut length = length.lock().unwrap();
        *length = length.mul_f64(if ran.code.is_some() { 0.9 } else { 1.01 });
        too_late.fetch_add(usize::from(ran.code.is_some()), Ordering::Relaxed);
        format!("after {delay:?} and {:?}", ran.stderr)
    });
    if wanted(0) > 0 {
        let _ = writeln!(std::io::stderr(), "{} of the kills came after the run had ended", too_late.into_inner());
    }
}
