//! The rows that need no forge, and what looking at them may not do.

use serde_json::Value;

use super::{NOW, by_hand, expect, row_at};
use crate::support::sandbox::{FEATURE, Ran, Sandbox, TASKS, wait_until};

#[test]
fn a_quiet_board_is_one_line_and_neither_it_nor_the_gate_writes() {
    let sandbox = Sandbox::feature();
    let (fresh, old) = (by_hand(&sandbox, "fresh", 44), by_hand(&sandbox, "old", 0));
    assert_eq!(sandbox.speckit("watch").ok().stdout, "watch: 3 worktrees, none stale\n");
    sandbox.speckit("watch --all").ok().says("fresh").says("44m");

    sandbox.sh("touch a.txt ../old/a.txt; echo more >>../fresh/a.txt");
    let before = sandbox.fingerprint();
    expect(&sandbox, &fresh, "", "ok");
    expect(&sandbox, &old, NOW, "stale resume");
    sandbox.speckit(&format!("watch {NOW}")).ok().says("watch: 3 worktrees, 2 stale, 1 ok").says("watch adopt");
    let gate = sandbox.speckit(&format!("watch --gate {NOW}")).ok();
    assert_eq!((gate.stdout + &gate.stderr, sandbox.fingerprint()), (String::new(), before));
    sandbox.speckit("watch --stale coding=5").exits(129).says("not a phase");
}

#[test]
fn a_changed_file_of_any_kind_is_activity_and_an_ignored_one_is_not() {
    let sandbox = Sandbox::project();
    let path = by_hand(&sandbox, "topic", 46);
    let changes = [
        ("echo x >debug.log; touch a.txt", "stale resume"),
        ("echo x >>a.txt", "ok"),
        ("echo x >>a.txt; git add a.txt", "ok"),
        ("mkdir -p new/deep; echo x >new/deep/file", "ok"),
        ("rm a.txt", "ok"),
        ("echo x >>a.txt; touch -t 200101010000 a.txt", "stale resume"),
    ];
    for (change, ruling) in changes {
        sandbox.sh_in(&path, &format!("git reset -q --hard; git clean -qfd; {change}"));
        expect(&sandbox, &path, "", ruling);
    }
}

#[test]
fn the_main_checkout_is_fast_forwarded_only_when_clean() {
    let sandbox = Sandbox::project();
    sandbox.add_remote();
    expect(&sandbox, &sandbox.repo, NOW, "ok");
    sandbox
        .sh("echo new >b.txt; git add -A; git commit -qm new; git push -q; git reset -q --hard HEAD~; echo x >>a.txt");
    expect(&sandbox, &sandbox.repo, "", "dirty");
    sandbox.speckit("watch --fix --dispatch").ok();
    assert_eq!(sandbox.read("b.txt"), "");

    sandbox.sh("git checkout -q a.txt");
    expect(&sandbox, &sandbox.repo, "", "behind ff-main");
    sandbox.speckit("watch --gate").exits(2).says("ff-main");
    sandbox.speckit("watch --fix").ok().says("none stale");
    assert_eq!(sandbox.read("b.txt"), "new\n");
    sandbox.speckit("undo").ok();
    assert_eq!(sandbox.read("b.txt"), "");
}

#[test]
fn blocked_paused_spent_and_unlanded_work_waits_for_a_person() {
    let sandbox = Sandbox::feature();
    let path = sandbox.worktree(FEATURE);
    sandbox.speckit("step").ok();
    let row = expect(&sandbox, &path, NOW, "stale resume");
    assert_eq!([&row["feature"], &row["phase"], &row["holder"]], [FEATURE, "development", "none"]);
    assert_eq!([&row["tasks"]["done"], &row["tasks"]["total"]], [2, 3]);

    sandbox.speckit("block -m 'needs a key'").ok();
    assert_eq!(expect(&sandbox, &path, NOW, "blocked")["reason"], "needs a key");
    sandbox.speckit("unblock").ok();
    sandbox.speckit("pause").ok();
    assert_eq!(expect(&sandbox, &path, NOW, "waiting")["reason"], "paused");
    sandbox.speckit("run --max-cost 0").exits(5);
    assert!(expect(&sandbox, &path, NOW, "waiting")["reason"].as_str().unwrap().contains("budget"));
    sandbox.speckit("run --land none").ok();
    expect(&sandbox, &path, &format!("{NOW},idle=0"), "waiting");
    sandbox.speckit(&format!("watch --gate {NOW}")).ok();

    sandbox.speckit("land").ok();
    assert_eq!(expect(&sandbox, &path, "", "done")["phase"], "done");
    expect(&sandbox, &path, NOW, "done remove");
}

#[test]
fn a_branch_is_done_however_it_was_merged_and_a_new_one_is_not() {
    let sandbox = Sandbox::project();
    let names = ["forwarded", "merged", "squashed", "overlapping", "rebased", "continued"];
    let paths = names.map(|name| by_hand(&sandbox, name, 31));
    sandbox.sh("git worktree add -q -b untouched ../untouched
         (cd ../overlapping; sed s/^one/ONE/ a.txt >b; mv b a.txt; git commit -qam more)
         (cd ../rebased; echo 2 >second.txt; git add -A; git commit -qm second)
         git merge -q --ff-only forwarded; git merge -q --no-edit merged
         sed s/^seven/SEVEN/ a.txt >b; mv b a.txt; git commit -qam meanwhile
         for name in squashed overlapping continued; do git merge -q --squash $name; git commit -qm $name; done
         git cherry-pick rebased~ rebased; echo later >squashed.txt; git commit -qam later
         cd ../continued; echo more >more.txt; git add -A; git commit -qm more");
    for path in &paths[..5] {
        expect(&sandbox, path, "--stale done=0", "done remove");
    }
    expect(&sandbox, &paths[5], "--stale done=0", "ok");
    expect(&sandbox, &sandbox.root.join("untouched"), "--stale done=0", "ok");
}

#[test]
fn a_silent_holder_keeps_its_work_and_the_board_shows_its_step() {
    let sandbox = Sandbox::feature();
    let path = sandbox.worktree(FEATURE);
    sandbox.agent("pause working; build");
    let run = sandbox.spawn("step");
    sandbox.wait_for("working");
    let row = expect(&sandbox, &path, &format!("{NOW},idle=0 --fix --dispatch"), "ok");
    assert_eq!([&row["holder"], &row["step"]], ["live", "implement T001 T002"]);
    assert!(row["step_started"].is_string() && row["last_activity"].is_string());
    sandbox.speckit("watch --all").ok().says("implement T001 T002, for ");
    sandbox.speckit("step").exits(4);
    sandbox.speckit(&format!("worktree remove {FEATURE}")).exits(4);
    sandbox.let_go("working");
    Ran::of(run).ok();
    assert_eq!((sandbox.calls().len(), sandbox.events("step_passed").len()), (1, 1));
}

#[test]
fn one_waiter_is_armed_and_fires_when_there_is_work() {
    let sandbox = Sandbox::feature();
    sandbox.speckit("watch --wait --max-time 1ms").ok();
    let waiter = sandbox.spawn(&format!("watch --wait --interval 20ms {NOW}"));
    wait_until("the waiter", || sandbox.repo.join(".git/speckit/live/watch-wait").exists());
    sandbox.speckit("watch --wait").ok().says("already armed");
    sandbox.speckit("step").ok();
    Ran::of(waiter).exits(2).says("resume");
}

#[test]
fn a_bare_clone_with_hand_made_worktrees_loses_none_of_them() {
    let sandbox = Sandbox::feature();
    sandbox.sh("mkdir ../bare; cd ../bare; git clone -q --bare ../repo .bare; echo 'gitdir: ./.bare' >.git
         git worktree add -q main main; git worktree add -q -b other other");
    let (main, other) = (sandbox.root.join("bare/main"), sandbox.root.join("bare/other"));
    sandbox.speckit_in(&main, &format!("claim {FEATURE}")).ok();
    sandbox.speckit_in(&other.join("specs"), &format!("claim {FEATURE}")).exits(4);
    let board = sandbox.speckit_in(&other.join("specs"), &format!("watch --fix --dispatch --json {NOW}")).ok().json();
    assert_eq!((&board["total"], &board["actions"]), (&Value::from(2), &Value::Array(Vec::new())));
    assert!(main.exists() && other.exists());
}

#[test]
fn another_machines_claims_are_shown_and_count_against_the_cap() {
    let sandbox = Sandbox::feature();
    sandbox.add_feature("002-more", TASKS);
    sandbox.commit();
    sandbox.add_remote();
    sandbox.speckit("sync").ok();
    sandbox.speckit(&format!("step {FEATURE}")).ok();
    sandbox.sh("git clone -q ../remote.git ../far; cd ../far; git speckit sync; git speckit claim 002-more");
    sandbox.set("maxAgents", "1");
    let board = sandbox.json(&format!("watch --dispatch {NOW}"));
    assert_eq!(board["elsewhere"][0]["feature"], "002-more");
    assert_eq!(board["deferred"], 1);
    assert_eq!(row_at(&sandbox, &sandbox.worktree(FEATURE), NOW)["holder"], "none");
}
