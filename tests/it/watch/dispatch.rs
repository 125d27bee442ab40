//! Workers, their claims and their terms, without a forge.

use serde_json::Value;

use super::{NOW, by_hand, dispatch, expect, kill};
use crate::parallel::{FAN, with_tasks};
use crate::support::idea::IDEA;
use crate::support::sandbox::{FEATURE, Ran, Sandbox, TASKS, wait_until};

/// A feature whose run, with these options, was killed in its second step.
fn killed(options: &str) -> Sandbox {
    let sandbox = Sandbox::feature();
    sandbox.agent("case $SPECKIT_TASKS in *T002) ;; T001) ;; *) echo half >half.txt; pause working ;; esac; build");
    let run = sandbox.spawn(&format!("run {options}"));
    sandbox.wait_for("working");
    kill(run);
    sandbox.agent("build");
    sandbox
}

#[test]
fn a_killed_workers_feature_is_finished_by_dispatch_alone() {
    let sandbox = killed("");
    assert_eq!(expect(&sandbox, &sandbox.worktree(FEATURE), "", "ok")["holder"], "dead");
    let log = dispatch(&sandbox, NOW);
    let ending =
        "PR: none\nNEXT: none\nFILES: specs/001-notes/tasks.md, src/001-notes-T003.txt\nFEATURE_COMPLETE: 001-notes\n";
    assert!(log.contains("\nSTATUS: success — landed on main") && log.ends_with(ending), "{log}");
    assert_eq!(sandbox.sh("git ls-files src half.txt | wc -l").trim(), "3");
    assert!(!sandbox.is_running("working"));
}

#[test]
fn a_resumed_run_keeps_its_landing_choice_and_its_limits() {
    let sandbox = killed("--land none");
    sandbox.speckit("watch --fix").ok().says("free-claim");
    assert!(!sandbox.is_running("working"));
    assert!(dispatch(&sandbox, NOW).contains("NEXT: git speckit land 001-notes"));
    assert_eq!(sandbox.sh("git ls-files src; git ls-tree -r --name-only feature/001-notes src | wc -l").trim(), "3");
    expect(&sandbox, &sandbox.worktree(FEATURE), NOW, "waiting");

    let sandbox = killed("--max-iterations 2");
    assert!(dispatch(&sandbox, NOW).contains("STATUS: partial"));
    assert_eq!(sandbox.status(FEATURE)["step"], "land");
    expect(&sandbox, &sandbox.worktree(FEATURE), NOW, "waiting");
}

#[test]
fn watchers_that_race_start_each_fix_once_oldest_first_and_within_the_cap() {
    let sandbox = Sandbox::project();
    let ids = ["003-c", "001-a", "002-b"];
    for id in ids {
        sandbox.add_feature(id, TASKS);
        sandbox.commit();
        sandbox.speckit(&format!("step {id} --land none")).ok();
    }
    sandbox.agent("pause $SPECKIT_FEATURE; build");
    let watchers = [0; 4].map(|_| sandbox.spawn(&format!("watch --dispatch --json {NOW}")));
    let plans = watchers.map(|watcher| Ran::of(watcher).ok().json()["plan"].as_array().unwrap().clone()).concat();
    assert_eq!(plans.iter().map(|entry| &entry["feature"]).collect::<Vec<_>>(), ids[..2]);
    ids.iter().for_each(|id| sandbox.let_go(id));
    wait_until("the workers", || {
        sandbox.json(&format!("watch {NOW}"))["worktrees"].as_array().unwrap().iter().all(|row| row["holder"] == "none")
    });
    dispatch(&sandbox, NOW);
    assert_eq!(sandbox.calls().len(), 6);
}

#[test]
fn a_worktree_without_a_feature_is_left_alone_until_it_is_adopted() {
    let sandbox = Sandbox::project();
    let path = by_hand(&sandbox, "topic", 60);
    sandbox.sh_in(&path, "echo red >broken; echo draft >draft.txt");
    assert_eq!(sandbox.json(&format!("watch --dispatch {NOW}"))["plan"], Value::Array(Vec::new()));
    sandbox.speckit("watch claim ../topic resume").exits(1).says("watch adopt");
    sandbox.speckit("watch adopt .").exits(1);

    sandbox.speckit("watch adopt ../topic --with-changes").ok();
    sandbox.agent("rm broken; echo finished >>topic.txt");
    let log = dispatch(&sandbox, NOW);
    assert!(log.contains("STATUS: success") && sandbox.prompt(1).contains("Begin topic"), "{log}");
    assert_eq!(sandbox.sh("cat topic.txt draft.txt; git ls-files .speckit broken"), "topic\nfinished\ndraft");
    expect(&sandbox, &path, NOW, "done remove");
    assert_eq!(sandbox.json("status")["features"], Value::Array(Vec::new()));
}

#[test]
fn an_orchestrator_claims_a_fix_for_a_worker_of_its_own() {
    let sandbox = Sandbox::feature();
    let path = sandbox.worktree(FEATURE);
    sandbox.speckit("step").ok().says("STATUS: partial — implement T001 T002 passed");
    assert!(sandbox.json(&format!("watch {NOW}"))["plan"][0]["prompt"].as_str().unwrap().contains("git speckit done"));
    sandbox.speckit(&format!("watch claim {FEATURE} fix-ci")).exits(1).says("its fix is resume");
    assert!(sandbox.json(&format!("watch claim {FEATURE} resume"))["prompt"].as_str().unwrap().contains("T003"));
    sandbox.speckit(&format!("watch claim {FEATURE} resume")).exits(4);
    sandbox.speckit(&format!("watch --gate {NOW}")).ok();
    sandbox.speckit_in(&path, "next --prompt --json").ok().says("List the notes");
    sandbox.sh_in(&path, "SPECKIT_FEATURE=001-notes SPECKIT_FEATURE_DIR=specs/001-notes SPECKIT_STEP=implement SPECKIT_TASKS=T003 sh \"$OUT/agent.sh\"");
    sandbox.speckit_in(&path, "done").ok();
    assert_eq!(sandbox.speckit_in(&path, "watch work --json").ok().json()["envelope"]["status"], "success");
    assert_eq!(sandbox.status(FEATURE)["state"], "done");
}

#[test]
fn repairs_stop_after_ten_laps_until_unblocked() {
    let sandbox = Sandbox::feature();
    let path = sandbox.worktree(FEATURE);
    sandbox.speckit("step").ok();
    sandbox.sh_in(&path, "for lap in $(seq 10); do git speckit watch claim . resume; git speckit release; done");
    expect(&sandbox, &path, NOW, "blocked");
    sandbox.speckit("unblock").ok();
    expect(&sandbox, &path, NOW, "stale resume");
}

#[test]
fn a_review_is_carried_over_documentation_and_run_again_for_anything_else() {
    let sandbox = Sandbox::feature();
    let path = sandbox.worktree(FEATURE);
    sandbox.set("skip", "clarify,research,checklist,analyze,reflect");
    sandbox.set("rating", "medium");
    sandbox.sh("for step in 1 2 3; do git speckit step; done");
    sandbox.sh_in(&path, "echo guide >README.md; git add -A; git commit -qm docs");
    expect(&sandbox, &path, NOW, "stale carry-review");
    expect(&sandbox, &path, &format!("--fix {NOW}"), "stale resume");

    sandbox.sh_in(&path, "echo more >>README.md; echo obey >AGENTS.md; git add -A; git commit -qm docs");
    assert_eq!(expect(&sandbox, &path, NOW, "stale rerun-qa")["phase"], "review");
    sandbox.set("maxAgents", "0");
    assert!(dispatch(&sandbox, NOW).contains("STATUS: success"));
    assert_eq!(sandbox.calls()[2..], ["review", "review"]);
}

#[test]
fn the_notify_command_hears_each_turn_and_cannot_stop_the_work() {
    let sandbox = Sandbox::feature();
    sandbox.set("notify", "cat >>\"$OUT/heard\"; echo noise; exit 1");
    sandbox.speckit("block -m '$(touch owned)'").ok();
    sandbox.speckit("run").exits(3).says("STATUS: blocked — $(touch owned)");
    sandbox.speckit("unblock").ok();
    sandbox.speckit("run --max-iterations 1").exits(5);
    assert_eq!(sandbox.json("run")["envelope"]["status"], "success");
    let heard: Vec<Value> = sandbox.read("../heard").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(
        heard.iter().map(|event| &event["type"]).collect::<Vec<_>>(),
        ["blocked", "unblocked", "waiting", "finished"]
    );
    assert_eq!([&heard[0]["feature"], &heard[0]["reason"]], [FEATURE, "$(touch owned)"]);
    assert!(sandbox.read(".git/speckit/logs/notify").contains("noise") && !sandbox.repo.join("owned").exists());
}

#[test]
fn a_killed_team_is_resumed_as_a_team_and_ends_with_its_command() {
    let sandbox = with_tasks(FAN);
    sandbox.speckit("init").ok();
    sandbox.agent("echo half >half.txt; pause $SPECKIT_TASKS; build");
    let run = sandbox.spawn(r#"run --jobs 3 --on-complete 'pwd >>"$OUT/completed"'"#);
    ["T001", "T002", "T003"].iter().for_each(|task| sandbox.wait_for(task));
    let board = sandbox.json(&format!("watch --fix --dispatch {NOW},idle=0"));
    let rows: Vec<_> = board["worktrees"].as_array().unwrap().iter().filter(|row| row["branch"] != "main").collect();
    assert!(
        rows.iter().all(|row| row["feature"] == FEATURE && row["holder"] == "live" && row["verdict"] == "ok"),
        "{board:#}"
    );
    assert_eq!((rows.len(), &board["actions"]), (4, &Value::Array(Vec::new())));
    kill(run);
    let desk = sandbox.worktree("001-notes.worker-1");
    expect(&sandbox, &desk, &format!("{NOW},idle=0"), "waiting");
    sandbox.speckit("watch adopt 001-notes.worker-1").exits(1).says("git speckit run 001-notes");

    sandbox.agent(r#"build; echo "$PWD" >>"$OUT/places""#);
    let log = dispatch(&sandbox, &format!("--fix {NOW}"));
    assert!(log.contains("STATUS: success") && sandbox.read("../places").contains("worker"), "{log}");
    assert_eq!(sandbox.sh("git ls-files src half.txt | grep -c ."), "4");
    assert_eq!(sandbox.read("../completed").trim(), sandbox.repo.to_str().unwrap());
    sandbox.speckit(&format!("watch --fix {NOW}")).ok();
    assert_eq!(sandbox.json("watch")["total"], 1);
}

#[test]
fn a_resumed_run_takes_the_recommendations_that_the_first_would_have() {
    let sandbox = Sandbox::for_idea("prescriptive");
    let honest = sandbox.read("../agent.sh");
    sandbox.agent("pause working");
    let run = sandbox.spawn(&format!("new --yes --land local {IDEA}"));
    sandbox.wait_for("working");
    kill(run);
    sandbox.write("../agent.sh", honest);
    let log = dispatch(&sandbox, NOW);
    assert!(log.contains("STATUS: success"), "{log}");
}
