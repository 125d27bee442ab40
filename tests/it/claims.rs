//! Agents that drive themselves, and leases within one clone.

use std::path::PathBuf;

use crate::support::sandbox::{FEATURE, Ran, Sandbox, TASKS, TASKS_PATH, wait_until};

/// A script that does these tasks of the feature and ticks them.
pub fn work(tasks: &str) -> String {
    format!(
        "for id in {tasks}; do echo $id >$id.txt; sed \"s/\\[ \\] $id/[x] $id/\" {TASKS_PATH} >\"$OUT/ticked\"; \
         cat \"$OUT/ticked\" >{TASKS_PATH}; done"
    )
}

/// The claim's id and worktree.
fn take(sandbox: &Sandbox) -> (String, PathBuf) {
    let next = sandbox.json("next --claim");
    (next["claim"].as_str().unwrap().to_owned(), next["worktree"].as_str().unwrap().into())
}

fn outlive_lease(sandbox: &Sandbox) {
    wait_until("the lease to end", || sandbox.status(FEATURE)["holders"][0].is_null());
}

#[test]
fn an_agent_drives_itself_to_the_end() {
    let sandbox = Sandbox::feature();
    for tasks in ["T001 T002", "T003"] {
        let next = sandbox.json("next --claim");
        assert_eq!(next["tasks"], serde_json::json!(tasks.split(' ').collect::<Vec<_>>()));
        assert!(
            next["prompt"].as_str().unwrap().contains(&format!("done --claim {}", next["claim"].as_str().unwrap()))
        );
        sandbox.sh_in(&sandbox.worktree(FEATURE), &work(tasks));
        let done = sandbox.speckit_in(&sandbox.worktree(FEATURE).join("specs"), "done --json").ok().json();
        assert_eq!(done["verified"], true);
    }
    let next = sandbox.json("next --claim");
    assert!(next["step"] == "land" && next["claim"].is_null());
    sandbox.speckit("land").ok();
    assert_eq!(sandbox.read("T003.txt"), "T003\n");
    assert!(sandbox.json("next --claim")["step"].is_null() && sandbox.calls().is_empty());
}

#[test]
fn a_refused_done_says_what_to_fix_and_keeps_the_claim() {
    let sandbox = Sandbox::feature();
    let (claim, worktree) = take(&sandbox);
    sandbox.speckit_in(&worktree, "done").exits(3).says("T001").says("still yours");
    sandbox.sh_in(&worktree, &format!("{}; echo 'the store is missing' >broken", work("T001 T002")));
    sandbox.speckit_in(&worktree, "done").exits(3).says("the store is missing");
    sandbox.speckit("claim 001").exits(4);
    assert_eq!(sandbox.status(FEATURE)["tasks"]["done"], 0);
    sandbox.sh_in(&worktree, "rm broken");
    sandbox.speckit(&format!("done --claim {claim}")).ok();
    assert_eq!(sandbox.status(FEATURE)["tasks"]["done"], 2);
    sandbox.speckit_in(&worktree, "done").exits(1).says("no_claim");
}

#[test]
fn claims_on_a_feature_and_on_its_tasks_exclude_each_other() {
    let sandbox = Sandbox::feature();
    sandbox.sh("git worktree add -q --detach ../other");
    let other = sandbox.root.join("other");
    sandbox.speckit("claim 001 T001").ok();
    sandbox.speckit("claim 001 t001").exits(4).says("Tester (in repo)").says("s ago");
    sandbox.speckit_in(&other, "claim 001").exits(4);
    sandbox.speckit_in(&other, "release 001 T001").exits(4);
    sandbox.speckit_in(&other, "claim 001 T002").ok();
    sandbox.speckit("step").exits(4);
    sandbox.speckit("release 001 T001").ok();
    sandbox.speckit_in(&other, "release").ok();
    sandbox.speckit("claim 001").ok();
    sandbox.speckit_in(&other, "claim 001 T003").exits(4);
    sandbox.speckit("claim 001 T009").exits(1).says("unknown_task");
}

#[test]
fn two_tasks_claimed_in_one_worktree_are_finished_in_turn() {
    let sandbox = Sandbox::feature();
    sandbox.sh("git switch -qc 001-notes");
    sandbox.speckit("claim 001 T001").ok();
    sandbox.speckit("claim 001 T002").ok();
    for task in ["T001", "T002"] {
        sandbox.sh(&work(task));
        sandbox.speckit("done").ok().says(&format!("implement {task} passed"));
    }
    sandbox.speckit("claim 001 T002").exits(1).says("already_done");
}

#[test]
fn agents_that_ask_at_once_get_different_features() {
    let sandbox = Sandbox::feature();
    sandbox.speckit("step").ok();
    sandbox.add_feature("002-tags", TASKS);
    sandbox.commit();
    let asked = [(); 3].map(|()| sandbox.spawn("next --claim --json")).map(Ran::of);
    let mut outcomes = asked.map(|ran| (ran.code.unwrap(), ran.json()["feature"].as_str().unwrap_or("").to_owned()));
    outcomes.sort();
    assert_eq!(outcomes, [(0, FEATURE.to_owned()), (0, "002-tags".to_owned()), (4, String::new())]);
    sandbox.speckit_in(&sandbox.worktree(FEATURE), "next --claim").exits(4);
}

#[test]
fn blocked_work_is_never_handed_out() {
    let sandbox = Sandbox::feature();
    let (_, worktree) = take(&sandbox);
    sandbox.sh_in(&worktree, &work("T001"));
    sandbox.speckit_in(&worktree, "block -m 'no key for the API'").ok();
    for command in ["next --claim", "claim 001", "claim 001 T003", "step"] {
        sandbox.speckit(command).exits(3).says("no key for the API");
    }
    sandbox.speckit("unblock").ok();
    assert_eq!(sandbox.json("next --claim")["tasks"], serde_json::json!(["T001", "T002"]));
    assert_eq!(sandbox.read(worktree.join("T001.txt")), "T001\n");
}

#[test]
fn a_late_done_is_refused_and_its_work_kept() {
    let sandbox = Sandbox::feature();
    sandbox.sh("git switch -qc mine; git worktree add -qb theirs ../other");
    sandbox.set("lease", "1ms");
    assert_eq!(sandbox.json("claim 001 T001")["fence"], 1);
    sandbox.sh(&work("T001"));
    outlive_lease(&sandbox);
    sandbox.unset("lease");
    let other = sandbox.root.join("other");
    assert_eq!(sandbox.speckit_in(&other, "claim 001 T001 --json").ok().json()["fence"], 2);
    let refusal = sandbox.speckit("done --json").exits(4).json();
    let kept = refusal["error"]["message"].as_str().unwrap().rsplit(' ').next().unwrap();
    assert_eq!(sandbox.sh(&format!("git show {kept}:T001.txt")), "T001");
    assert!(sandbox.events("step_passed").is_empty());
}

#[test]
fn a_token_tells_the_old_holder_from_the_new_one_in_the_same_worktree() {
    let sandbox = Sandbox::feature();
    sandbox.set("lease", "1ms");
    let (old, worktree) = take(&sandbox);
    outlive_lease(&sandbox);
    let (new, _) = take(&sandbox);
    sandbox.sh_in(&worktree, &work("T001 T002"));
    sandbox.speckit_in(&worktree, &format!("done --claim {old}")).exits(4).says("claim_superseded");
    sandbox.speckit_in(&worktree, &format!("release --claim {old}")).exits(4);
    // Its lease has ended too, but nobody has taken it over.
    sandbox.speckit_in(&worktree, &format!("done --claim {new}")).ok();
}

#[test]
fn activity_in_the_worktree_renews_its_lease() {
    let sandbox = Sandbox::feature();
    sandbox.set("lease", "1ms");
    let (_, worktree) = take(&sandbox);
    outlive_lease(&sandbox);
    sandbox.unset("lease");
    sandbox.speckit_in(&worktree, "checkpoint").ok();
    sandbox.speckit("next --claim").exits(4);
}

#[test]
fn the_demo_changes_nothing_in_the_repository_that_it_is_started_in() {
    let sandbox = Sandbox::feature();
    sandbox.set("lease", "1ms");
    let (_, worktree) = take(&sandbox);
    sandbox.unset("lease");
    let (before, scratch) = (sandbox.sh("git for-each-ref"), tempfile::tempdir().unwrap());
    sandbox.speckit_in(&worktree, &format!("demo {}", shell_words::quote(scratch.path().to_str().unwrap()))).ok();
    assert_eq!(sandbox.sh("git for-each-ref"), before);
}

#[test]
fn a_run_holds_its_claim_for_exactly_as_long_as_it_lives() {
    let sandbox = Sandbox::feature();
    sandbox.set("lease", "1ms");
    sandbox.agent("[ -e \"$OUT/agent\" ] || pause agent; build");
    let mut run = sandbox.spawn("step");
    sandbox.wait_for("agent");
    sandbox.speckit("step").exits(4).says(&format!("process {}", run.id()));
    sandbox.speckit("release 001 --force").exits(4);
    sandbox.unset("lease");
    run.kill().unwrap();
    run.wait().unwrap();

    // The record now names a process that is alive and has nothing to do with it.
    let mut bystander = sandbox.command(&sandbox.repo, "sleep").arg("600").spawn().unwrap();
    sandbox.sh(&format!(
        "ref=refs/speckit/claims/{FEATURE}
         git update-ref $ref $(git cat-file commit $ref | sed 's/process {}/process {}/' | git hash-object -wt commit --stdin)",
        run.id(),
        bystander.id()
    ));
    let resumed = sandbox.speckit("step");
    let is_untouched = bystander.try_wait().unwrap().is_none();
    bystander.kill().unwrap();
    bystander.wait().unwrap();
    resumed.ok();
    assert!(is_untouched && !sandbox.is_running("agent"));
    assert_eq!(sandbox.events("step_passed").len(), 1);
}

#[test]
fn undo_from_outside_leaves_a_holders_worktree_alone() {
    let sandbox = Sandbox::feature();
    sandbox.speckit("next --claim").ok();
    let worktree = sandbox.worktree("001-notes");
    sandbox.sh_in(&worktree, "echo work >work.txt");
    sandbox.speckit("undo 1").exits(4);
    assert!(worktree.join("work.txt").exists());
    sandbox.speckit_in(&worktree, "undo 1").ok();
}
