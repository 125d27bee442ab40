//! Claims between clones: renewal, taking over, and work that goes on offline.

use crate::claims::work;
use crate::support::sandbox::{FEATURE, Ran, wait_until};
use crate::support::team::{Member, Team};

fn outlive_lease(watcher: &Member) {
    wait_until("the lease to end", || watcher.sync().is_object() && watcher.status(FEATURE)["holders"][0].is_null());
}

#[test]
fn a_new_claim_needs_the_remote() {
    let team = Team::new();
    let a = team.join("a");
    a.go_offline();
    for command in ["claim 001", "next --claim", "step"] {
        a.speckit(command).exits(1).says("the remote has to accept a claim").says("remote_failed");
    }
    a.speckit("next").ok().says("T001");
    assert_eq!(a.sh("git for-each-ref refs/speckit/claims refs/speckit/features"), "");
}

#[test]
fn a_silent_step_keeps_its_claim_past_the_lease() {
    let team = Team::new();
    let (a, b) = (team.join("a"), team.join("b"));
    a.sh("git config speckit.lease 6s");
    team.sandbox.agent("pause agent; build");
    let run = a.spawn("step");
    team.sandbox.wait_for("agent");
    let renewals = || team.remote().sh(&format!("git rev-list refs/speckit/claims/{FEATURE}")).lines().count() - 1;
    wait_until("a whole lease of renewals", || renewals() >= 3);
    let second = b.speckit("step");
    team.sandbox.let_go("agent");
    second.exits(4).says("held by a");
    Ran::of(run).ok();
    assert_eq!(team.join("fresh").accepted(), ["001-notes T001 T002"]);
}

#[test]
fn an_interrupted_run_gives_its_claim_back() {
    let team = Team::new();
    let (a, b) = (team.join("a"), team.join("b"));
    team.sandbox.agent("[ -e \"$OUT/agent\" ] || pause agent; build");
    let run = a.spawn("run");
    team.sandbox.wait_for("agent");
    a.sh(&format!("kill -INT {}", run.id()));
    Ran::of(run).exits(130);
    b.speckit("step").ok();
}

#[test]
fn a_run_goes_on_offline_with_one_warning_but_does_not_land() {
    let team = Team::new();
    let a = team.join("a");
    team.sandbox.agent("mv \"$OUT/remote.git\" \"$OUT/away.git\"; build");
    let ran = a.speckit("run --land local").exits(1).says("lands only once the remote has confirmed");
    assert_eq!(ran.stderr.matches("not synced").count(), 1, "{}", ran.stderr);
    a.speckit("status").ok().says("3/3").says("Not synced: 001-notes");
    a.sh("mv ../away.git ../remote.git");
    a.sync();
    assert!(a.speckit("status --json").json()["unsynced"].is_null());
    let b = team.join("b");
    b.speckit("run --land push").ok();
    assert_eq!(b.accepted(), ["001-notes T001 T002", "001-notes T003"]);
}

#[test]
fn offline_results_are_void_everywhere_once_the_claim_is_taken_over() {
    let team = Team::new();
    let (a, b) = (team.join("a"), team.join("b"));
    a.sh("git config speckit.lease 1ms");
    a.speckit("next --claim").ok();
    a.go_offline();
    let worktree = a.worktree(FEATURE);
    worktree.sh(&work("T001 T002"));
    worktree.speckit("done").ok().says("not synced");
    worktree.sh("echo mine >notes.txt");
    outlive_lease(&b);
    b.speckit("step --unit task").ok();

    a.go_online();
    a.speckit("sync").ok().says("void").says("refs/speckit/local/superseded/");
    b.sync();
    for clone in [&a, &b, &team.join("fresh")] {
        assert_eq!(clone.accepted(), ["001-notes T001"]);
        assert_eq!(clone.status(FEATURE)["tasks"]["done"], 1);
        clone.speckit("log").ok().says("void, as its claim was taken over: implement T001 T002 passed");
    }
    assert_eq!(
        a.sh("git show $(git for-each-ref --format='%(refname)' refs/speckit/local/superseded):T002.txt"),
        "T002"
    );
    assert_eq!(worktree.sh("git status --porcelain"), "?? notes.txt");
    assert_eq!(worktree.sh("git rev-parse HEAD"), team.remote().sh("git rev-parse feature/001-notes"));
}

#[test]
fn a_run_that_wakes_up_after_a_takeover_has_no_result() {
    let team = Team::new();
    let (a, b) = (team.join("a"), team.join("b"));
    team.sandbox.agent("build; [ -e \"$OUT/agent\" ] || pause agent");
    let run = a.spawn("run --land push");
    team.sandbox.wait_for("agent");
    // By its own clock the first holder still has half an hour.
    b.speckit("step").exits(4);
    b.speckit("release 001 --force").ok();
    team.sandbox.let_go("agent");
    let ran = Ran::of(run).exits(4).says("claim_superseded");
    assert!(!ran.stderr.contains("could not be ended"), "{}", ran.stderr);
    assert_eq!(a.status(FEATURE)["tasks"]["done"], 0);
    assert_eq!(team.remote().sh("git for-each-ref --format='%(refname)' refs/heads"), "refs/heads/main");
    b.speckit("run --land push").ok();
    assert_eq!(b.accepted(), ["001-notes T001 T002", "001-notes T003"]);
}

#[test]
fn a_late_done_in_another_clone_is_refused() {
    let team = Team::new();
    let (a, b) = (team.join("a"), team.join("b"));
    a.sh("git config speckit.lease 1ms");
    a.speckit("next --claim").ok();
    outlive_lease(&b);
    b.speckit("step").ok();
    a.worktree(FEATURE).sh(&work("T001 T002"));
    a.worktree(FEATURE).speckit("done").exits(4).says("refs/speckit/local/attempts/");
    a.speckit("step").ok();
    assert_eq!(a.accepted(), ["001-notes T001 T002", "001-notes T003"]);
}

#[test]
fn nothing_lands_under_a_lost_claim() {
    let team = Team::new();
    let (a, _) = (team.join("a"), team.join("b"));
    a.speckit("run --land none").ok();
    a.sh("git config speckit.gate.late 'git -C \"$OUT/b\" speckit release 001 --force'");
    a.speckit("run --land push").exits(4);
    assert_eq!(team.remote().sh("git rev-parse main"), team.sandbox.sh("git rev-parse main"));
}

#[test]
fn claims_on_different_tasks_survive_each_others_changes() {
    let team = Team::new();
    let (a, b) = (team.join("a"), team.join("b"));
    a.speckit("claim 001 T001").ok();
    a.go_offline();
    a.speckit("release").ok();
    b.speckit("claim 001 T002").ok();
    b.speckit("claim 001 T001").exits(4);
    a.go_online();
    a.speckit("claim 001 T002").exits(4).says("held by b");
    a.sync();
    b.speckit("claim 001 T001").ok();
}

#[test]
fn a_remote_that_hangs_is_given_up_on() {
    let team = Team::new();
    let a = team.join("a");
    a.speckit("next --claim").ok();
    a.sh("git remote set-url origin ssh://stub.invalid/remote.git; git config ssh.variant simple
          git config core.sshCommand 'echo >>\"$OUT/tries\"; sleep 600; :'; git config speckit.syncTimeout 1s");
    a.worktree(FEATURE).sh(&work("T001 T002"));
    let ran = a.worktree(FEATURE).speckit("done").ok().says("no answer in 1s").says("`git speckit sync` tries again");
    assert_eq!(ran.stderr.matches("warning:").count(), 1, "{}", ran.stderr);
    assert_eq!(a.speckit("status --json").json()["unsynced"][0], FEATURE);
}

#[test]
fn state_that_cannot_be_synced_does_not_hold_up_the_users_own_push() {
    let hangs = r#"git remote set-url origin "ssh://stub.invalid$OUT/remote.git"; git config ssh.variant simple
        git config core.sshCommand 'serve() { [ -z "$SPECKIT_INTERNAL" ] || exec sleep 600; sh -c "$2"; }; serve'
        git config speckit.syncTimeout 1s"#;
    let refuses = r"cd ../remote.git/hooks; printf '#!/bin/sh\ncase $1 in refs/heads/*) ;; *) exit 1 ;; esac\n' >update
        chmod +x update";
    for fault in [hangs, refuses] {
        let team = Team::new();
        let a = team.clone("a");
        a.sh("git speckit init --sync; git speckit next --claim");
        a.sh(fault);
        let worktree = a.worktree(FEATURE);
        worktree.sh(&work("T001 T002"));
        let ran = worktree.speckit("done").ok().says("not synced").says("git speckit sync");
        assert_eq!(ran.stderr.matches("warning:").count(), 1, "{}", ran.stderr);
        assert_eq!(a.speckit("status --json").json()["unsynced"][0], FEATURE);
        worktree.sh("git push -q origin HEAD");
    }
}
