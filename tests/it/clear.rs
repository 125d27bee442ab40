//! `clear`, and taking it back.

use crate::support::idea::{ID, IDEA};
use crate::support::sandbox::{FEATURE, Ran, Sandbox, TASKS};
use crate::support::team::{Team, Transport};

fn ids(status: serde_json::Value) -> Vec<String> {
    status["features"].as_array().unwrap().iter().map(|row| row["id"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn it_asks_removes_one_feature_and_undo_brings_everything_back() {
    let sandbox = Sandbox::for_idea("prescriptive");
    sandbox.speckit(&format!("new {IDEA}")).exits(3);
    sandbox.speckit("new 'Another in other.txt'").exits(3);
    let worktree = sandbox.worktree(ID);
    sandbox.sh_in(&worktree, "echo mine >>a.txt; echo new >new.txt; git add new.txt; echo ignored >my.log");
    let state =
        || (sandbox.sh_in(&worktree, "git log --format=%H; git status -sb; cat *.txt *.log"), sandbox.json("status"));
    let before = state();

    sandbox.speckit("clear 1").exits(3).says("2 commits, uncommitted changes").says(&format!("feature/{ID}"));
    sandbox.speckit_in(&worktree, "clear 1 --yes").exits(1).says("current directory");
    assert_eq!(state(), before);
    sandbox.speckit("clear 1 --yes").ok().says(&worktree.display().to_string());
    assert!(!worktree.exists() && sandbox.sh(&format!("git branch --list feature/{ID}")).is_empty());
    assert_eq!(sandbox.json("status")["features"], serde_json::json!([before.1["features"][1]]));
    sandbox.speckit(&format!("run {ID}")).exits(1).says("unknown_feature");

    sandbox.sh("git reflog expire --expire=now --all; git gc -q --prune=now");
    sandbox.speckit("undo").ok().says("brought back");
    assert_eq!(state(), before);
    sandbox.speckit("approve 1").ok();
    assert_eq!(sandbox.calls_of("plan"), 2);
}

#[test]
fn a_held_feature_is_refused_and_files_on_the_base_branch_stay() {
    let sandbox = Sandbox::feature();
    sandbox.speckit("clear 1").exits(1).says("nothing_to_clear");
    sandbox.agent("build; pause agent");
    let run = sandbox.spawn("step");
    sandbox.wait_for("agent");
    sandbox.speckit("clear 1 --yes").exits(4);
    sandbox.let_go("agent");
    Ran::of(run).ok();
    sandbox.speckit("clear 1 --yes").ok().says("Kept: specs/001-notes on main");
    let status = sandbox.status(FEATURE);
    assert_eq!((status["state"].as_str(), status["tasks"]["done"].as_u64()), (Some("todo"), Some(0)));
    assert_eq!(
        (sandbox.read("specs/001-notes/tasks.md"), sandbox.sh("git status --porcelain")),
        (TASKS.to_owned(), String::new())
    );
    sandbox.speckit("run").ok();
    assert_eq!(sandbox.speckit("clear 1 --json").ok().json()["unlanded"], serde_json::json!([]));
    assert_eq!(sandbox.status(FEATURE)["state"], "done");
}

#[test]
fn the_users_own_checkout_stays_and_the_number_is_not_used_again() {
    let sandbox = Sandbox::for_idea("prescriptive");
    sandbox.sh("git switch -qc mine");
    sandbox.speckit(&format!("new --branch mine {IDEA}")).exits(3);
    let before = sandbox.sh("git rev-parse mine; git status -sb; ls specs/*");
    sandbox.speckit("clear 1").ok().says("Kept: mine");
    assert_eq!(sandbox.sh("git rev-parse mine; git status -sb; ls specs/*"), before);
    sandbox.sh("git switch -q main; git branch -qD mine");
    sandbox.speckit("new better").exits(3).says("002-better");
}

#[test]
fn another_clone_answers_and_its_sync_does_not_bring_a_cleared_feature_back() {
    let team = Team::of(Sandbox::for_idea("directional"), Transport::Path);
    let (a, b) = (team.join("a"), team.join("b"));
    a.speckit(&format!("new {IDEA}")).exits(3);
    b.speckit("answer 1 anywhere").exits(3).says("route");
    a.speckit("answer 1 light").exits(3).says("Keep each note");
    b.speckit("approve 1 --no-run").ok();
    a.speckit("step 1").ok().ends_with("COMMAND_COMPLETE: speckit.tasks");
    assert_eq!((team.sandbox.calls_of("specify"), team.sandbox.calls_of("plan")), (1, 1));

    a.speckit("claim 1").ok();
    b.sync();
    a.speckit("release 1").ok();
    a.speckit("clear 1 --yes").ok();
    b.sync();
    a.sync();
    for member in [&a, &b, &team.join("c")] {
        assert!(ids(member.speckit("status --json").ok().json()).is_empty());
    }
    a.speckit("undo").ok();
    b.sync();
    assert_eq!(ids(b.speckit("status --json").ok().json()), [ID]);
}

#[test]
fn what_a_killed_team_has_left_goes_too_and_comes_back() {
    let sandbox = Sandbox::project();
    sandbox.add_feature(
        FEATURE,
        "## Phase 1: All\n\n- [ ] T001 [P] a.rs\n- [ ] T002 [P] b.rs\n- [ ] T003 [P] c.rs\n- [ ] T004 [P] d.rs\n",
    );
    sandbox.agent("build; pause $SPECKIT_TASKS");
    let mut run = sandbox.spawn("run --jobs 2");
    ["T001", "T002"].iter().for_each(|task| sandbox.wait_for(task));
    run.kill().and_then(|()| run.wait()).unwrap();
    let state = || sandbox.sh("git worktree list; git branch; cat ../repo.worktrees/*/src/* 2>/dev/null || true");
    let before = state();
    sandbox.speckit("clear 1 --yes").ok().says("task/001-notes/T001").says(".worker-2").says("not committed");
    assert_eq!(sandbox.sh("git worktree list | wc -l; git branch").trim(), "1\n* main");
    assert!(!sandbox.is_running("T001"));
    sandbox.speckit("undo").ok();
    assert_eq!(state(), before);
    sandbox.speckit("clear 1 --yes").ok();
    sandbox.agent("build");
    sandbox.speckit("run --jobs 2").ok();
}

/// Kills the command as soon as its `git worktree VERB` has ended.
fn kill_after(sandbox: &Sandbox, verb: &str, command: &str) {
    sandbox.sh(&format!(
        r#"mkdir -p ../shim
        printf '#!/bin/sh\ncase "$*" in *"worktree {verb}"*) %s "$@"; kill -9 $PPID;; *) exec %s "$@";; esac\n' \
            "$(command -v git)" "$(command -v git)" >../shim/git
        chmod +x ../shim/git
        ! PATH="$OUT/shim:$PATH" git-speckit {command}"#
    ));
}

#[test]
fn a_clear_or_its_undo_that_is_killed_is_finished_by_running_it_again() {
    for meanwhile in ["true", "mv ../repo.worktrees/001-notes ../away"] {
        let sandbox = Sandbox::feature();
        sandbox.speckit("step").ok();
        let worktree = sandbox.worktree(FEATURE);
        sandbox.sh_in(&worktree, "echo mine >mine.txt; echo ignored >my.log");
        kill_after(&sandbox, "remove", "clear 1 --yes");
        sandbox.speckit("clear 1 --yes").ok();
        kill_after(&sandbox, "add", "undo");
        sandbox.speckit("step").exits(3).says("git speckit worktree restore");
        sandbox.sh(meanwhile);
        sandbox.speckit("undo").ok();
        assert_eq!(sandbox.sh_in(&worktree, "cat mine.txt my.log"), "mine\nignored");
        assert!(!sandbox.sh("git worktree list").contains("locked"));
        sandbox.speckit("step").ok();
    }
}
