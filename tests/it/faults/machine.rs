//! Writes that fail, output that nobody reads, locks that were left and objects that are pruned.

use std::process::Stdio;

use super::jobs::{busy_checkout, finish};
use super::{assert_sound, tasks_done};
use crate::support::outside;
use crate::support::sandbox::{BINARY, FEATURE, Finish, Ran, Sandbox, wait_until};

#[test]
fn writes_that_find_no_room_lose_nothing() {
    for blocks in [0, 1, 2] {
        let sandbox = busy_checkout();
        let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec git-speckit run");
        sandbox.command(&sandbox.repo, "sh").args(["-c", &script]).finish().exits(1);
        finish(&sandbox, "run");
    }
}

#[test]
fn a_read_only_folder_stops_the_run_until_it_is_writable() {
    for folder in [".git", ".git/objects", ".git/refs", "specs"] {
        let sandbox = busy_checkout();
        // Permissions bind the superuser only without this capability.
        let is_root = sandbox.sh("id -u") == "0";
        if is_root && outside::program("setpriv").is_none() {
            return;
        }
        let plainly = if is_root { "setpriv --bounding-set=-dac_override" } else { "" };
        let script = format!("chmod -R a-w {folder}; {plainly} git-speckit run; code=$?; chmod -R u+w .; exit $code");
        let ran = sandbox.command(&sandbox.repo, "sh").args(["-c", &script]).finish().exits(1);
        assert!(ran.stderr.contains("ermission") || ran.stderr.contains(folder), "{folder}: {}", ran.stderr);
        finish(&sandbox, "run");
    }
}

#[test]
fn a_run_whose_output_nobody_reads_goes_to_its_end() {
    let sandbox = Sandbox::feature();
    for args in ["run", "status", "log"] {
        let (_, closed) = std::io::pipe().unwrap();
        let mut command = sandbox.command(&sandbox.repo, BINARY);
        command.arg(args).stdout(closed.try_clone().unwrap()).stderr(Stdio::from(closed)).finish().ok();
    }
    assert_eq!(sandbox.status(FEATURE)["state"], "done");
}

#[test]
fn a_remote_that_drops_or_hangs_in_a_push_gets_the_feature_once() {
    let faults = [("pre", "kill -KILL $PPID"), ("post", "kill -KILL $PPID"), ("pre", "exec sleep 1000")];
    for (moment, fault) in faults {
        let sandbox = Sandbox::feature();
        let (remote, hook) = (sandbox.add_remote(), format!("../remote.git/hooks/{moment}-receive"));
        sandbox.speckit("run --land none").ok();
        sandbox.write(&hook, format!("#!/bin/sh\n{fault}\n"));
        sandbox.sh(&format!("chmod +x {hook}"));
        sandbox.set("remoteTimeout", if fault.contains("sleep") { "2s" } else { "2m" });
        let ran = sandbox.speckit("run --land push");
        assert!(moment == "post" || ran.stderr.contains("cannot push to origin"), "{}", ran.stderr);
        sandbox.sh(&format!("rm {hook}"));
        sandbox.unset("remoteTimeout");
        sandbox.speckit("run 001 --land push").ok();
        assert_eq!(sandbox.sh_in(&remote, "git fsck --no-dangling; git rev-list --count main"), "3");
        assert_eq!(sandbox.status(FEATURE)["state"], "done");
    }
}

#[test]
fn locks_that_a_killed_git_left_on_our_refs_are_removed_and_no_others() {
    let sandbox = Sandbox::feature();
    sandbox.add_remote();
    sandbox.speckit("step").ok();
    sandbox.speckit("sync").ok();
    sandbox.sh(
        "cd .git; touch -t 202001010000 packed-refs.lock $(git for-each-ref --format='%(refname).lock' refs/speckit refs/notes)
         touch -t 202101010000 refs/heads/users.lock",
    );
    sandbox.speckit("run").ok();
    sandbox.sh("rm .git/refs/heads/users.lock");
    assert_sound(&sandbox);
}

#[test]
fn a_ref_hook_that_hangs_is_ended_and_leaves_no_lock() {
    for stage in ["prepared", "committed"] {
        let sandbox = Sandbox::feature();
        sandbox.set("commitTimeout", "1s");
        let hang = r#"echo $$ >"$OUT/hook.pid"; exec sleep 600"#;
        sandbox
            .hook("reference-transaction", &format!(r#"[ $1 != {stage} ] || [ -e "$OUT/hook.pid" ] || {{ {hang}; }}"#));
        sandbox.speckit("run").exits(1).says("the reference-transaction hook is waiting");
        wait_until("the hook's end", || !sandbox.is_running("hook"));
        assert_eq!(sandbox.sh("find .git/refs -name '*.lock'"), "");
        sandbox.unset("commitTimeout");
        sandbox.speckit("run").ok();
    }
}

#[test]
fn a_prune_while_the_agent_or_the_gates_run_costs_nothing() {
    let sandbox = Sandbox::feature();
    sandbox.sh("git switch -qc 001-notes; echo mine >>a.txt; echo 'My edit.' >>specs/001-notes/plan.md");
    sandbox.set("gate.test", "git gc -q --prune=now && sh check.sh");
    sandbox.set("progressLog", "true");
    sandbox.agent(
        "git gc -q --prune=now; case $SPECKIT_STEP in fix) rm broken ;; *) build; git add src; touch broken ;; esac",
    );
    sandbox.speckit("step").exits(1).says("the gate test failed");
    sandbox.speckit("step").ok();
    assert_eq!(tasks_done(&sandbox), 2);
    assert_sound(&sandbox);
}

#[test]
fn an_old_unreachable_object_is_made_new_when_it_is_needed_again() {
    let sandbox = Sandbox::feature();
    sandbox.sh("echo mine >notes.txt; git add notes.txt; git write-tree; git reset -q");
    sandbox.sh("find .git/objects -type f -exec touch -t 202001010000 {} +");
    // The checkpoint's objects are written, and no ref has them yet.
    sandbox.hook("reference-transaction", r#"[ $1 != prepared ] || git prune --expire=2.weeks.ago"#);
    sandbox.speckit("checkpoint").ok();
    assert_sound(&sandbox);
}

#[test]
fn a_worktree_that_git_is_still_filling_is_not_taken_for_an_empty_one() {
    let sandbox = Sandbox::feature();
    sandbox.write(".git/info/attributes", "a.txt filter=slow\n");
    let slow = r#"touch "$OUT/filling"; until [ -e "$OUT/filling.go" ]; do sleep 0.02; done; cat"#;
    sandbox.sh(&format!("git config filter.slow.smudge '{slow}'"));
    let mut first = sandbox.spawn("run");
    sandbox.wait_for("filling");
    first.kill().unwrap();
    first.wait().unwrap();
    let mut second = sandbox.spawn("run");
    let mut progress = std::io::BufRead::lines(std::io::BufReader::new(second.stderr.take().unwrap()));
    let has_waited = progress.any(|line| line.unwrap().contains("Waiting for git"));
    sandbox.let_go("filling");
    Ran::of(second).ok();
    assert!(has_waited);
    assert_eq!(sandbox.sh("git diff --name-only --diff-filter=D main~ main"), "");
}
