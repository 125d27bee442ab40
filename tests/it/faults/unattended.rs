//! What people do with a step that did not end: they work on in its worktree, save it, and bring it back.

use super::agents::killed_in_a_step;
use super::tasks_done;
use crate::support::sandbox::{FEATURE, Ran, Sandbox, wait_until};

fn killed_for_good(script: &str) -> Sandbox {
    let sandbox = killed_in_a_step(script);
    wait_until("the agent to end", || !sandbox.is_running("agent"));
    sandbox
}

fn assert_all_work_lands(sandbox: &Sandbox, way: &str) {
    assert_eq!(tasks_done(sandbox), 0, "{way}");
    sandbox.speckit("run --land local").ok();
    assert_eq!(sandbox.sh("git ls-files src | grep -c ."), "3", "{way}");
}

#[test]
fn ticks_of_a_killed_step_do_not_count_after_its_worktree_is_brought_back() {
    for way in [
        "git speckit clear 001 --yes; git speckit undo",
        "git speckit worktree remove 001-notes; git speckit worktree restore 001-notes",
        "git speckit undo 001; git speckit undo 001",
        "cd ../repo.worktrees/001-notes; git speckit checkpoint; git speckit undo; git speckit rollback",
    ] {
        let sandbox = killed_for_good("build");
        sandbox.sh(way);
        assert_all_work_lands(&sandbox, way);
    }
}

#[test]
fn an_attempt_that_is_brought_back_is_built_on_and_proven() {
    let sandbox = Sandbox::feature();
    sandbox.agent("build; echo half >half.txt; false");
    sandbox.speckit("step").exits(1);
    sandbox.speckit("undo 001").ok();
    sandbox.sh_in(&sandbox.worktree(FEATURE), "echo mine >mine.txt");
    sandbox.agent("tick $SPECKIT_TASKS; [ $SPECKIT_TASKS != T003 ] || build; true");
    assert_all_work_lands(&sandbox, "undo");
    assert_eq!(sandbox.sh("git ls-files half.txt mine.txt"), "half.txt");
    assert_eq!(sandbox.sh_in(&sandbox.worktree(FEATURE), "git status --porcelain"), "?? mine.txt");
}

#[test]
fn a_person_may_commit_an_attempt_that_they_brought_back() {
    let sandbox = Sandbox::feature();
    sandbox.agent("build; [ \"$SPECKIT_TASKS\" = T003 ]");
    sandbox.speckit("step").exits(1);
    sandbox.sh_in(&sandbox.worktree(FEATURE), "git speckit undo; git add -A; git commit -qm mine");
    sandbox.speckit("run").ok();
    assert_eq!(sandbox.calls(), ["implement T001 T002", "implement T003"]);
    assert_eq!(sandbox.sh("git ls-files src | grep -c ."), "3");
}

#[test]
fn later_commits_stay_and_later_edits_outlast_gc() {
    let sandbox = killed_for_good("echo half >half.txt");
    sandbox.sh_in(
        &sandbox.worktree(FEATURE),
        "echo mine >mine.txt; git add mine.txt; GIT_COMMITTER_DATE=2099-01-01T00:00:00Z git commit -qm mine
         echo later >>a.txt; touch -t 209901010000 a.txt",
    );
    let said = sandbox.speckit("run").ok().stderr;
    assert_eq!(sandbox.sh("git ls-files half.txt mine.txt"), "mine.txt");
    sandbox.sh("git -c speckit.keepAttempts=1ms -c speckit.keepBackups=1ms speckit gc; git gc -q --prune=now");
    let remedy = said.split('`').find(|it| it.starts_with("git restore")).unwrap();
    assert_eq!(sandbox.sh(&format!("{}; tail -1 a.txt", remedy.replace("PATH", "a.txt"))), "later");
}

#[test]
fn the_agents_own_commits_and_late_ticks_are_rolled_back() {
    for script in
        ["git commit -qm own", "build; git add -A; GIT_COMMITTER_DATE=2099-01-01T00:00:00Z git commit -qm own"]
    {
        let sandbox = killed_for_good(&format!("echo half >half.txt; git add -A; {script}; echo committed"));
        assert_all_work_lands(&sandbox, script);
        assert_eq!(sandbox.sh("git ls-files half.txt"), "", "{script}");
    }
}

#[test]
fn an_attempt_that_is_fetched_with_plain_git_lands_with_its_ticks() {
    let sandbox = Sandbox::feature();
    sandbox.agent("build; [ \"$SPECKIT_TASKS\" = T003 ]");
    sandbox.speckit("step").exits(1);
    let attempt = sandbox.sh("git for-each-ref --format='%(refname)' refs/speckit/local/attempts");
    sandbox.sh_in(&sandbox.worktree(FEATURE), &format!("git restore --source {attempt} .; echo mine >mine.txt"));
    sandbox.speckit("run").ok();
    assert_eq!(sandbox.sh("git ls-files mine.txt src | grep -c ."), "3");
}

#[test]
fn a_later_rebase_stays_and_a_later_commit_with_the_agents_ticks_outlasts_gc() {
    let later = "export GIT_COMMITTER_DATE=2099-01-01T00:00:00Z; cd ../repo.worktrees/001-notes";
    let sandbox = killed_for_good("true");
    sandbox.sh(&format!("{later}; echo mine >mine.txt; git add .; git commit -q --amend -m mine; git speckit step"));
    assert_eq!(sandbox.sh_in(&sandbox.worktree(FEATURE), "git ls-files mine.txt"), "mine.txt");

    let sandbox = killed_for_good("build");
    let commit = sandbox.sh(&format!("{later}; echo mine >>a.txt; git commit -qam mine; git rev-parse HEAD"));
    sandbox.speckit("run").ok().says(&format!("commit {}", &commit[..10]));
    sandbox.sh("git -c speckit.keepAttempts=1ms -c speckit.keepBackups=1ms speckit gc");
    assert_ne!(sandbox.sh(&format!("git for-each-ref --contains {commit}")), "");
}

#[test]
fn a_stash_that_the_agent_of_a_killed_run_took_is_saved() {
    let sandbox = Sandbox::feature();
    sandbox.sh("echo stashed >>a.txt; git stash -q");
    sandbox.agent(r#"if [ -e "$OUT/agent" ]; then build; else git stash pop; pause agent; fi"#);
    let mut step = sandbox.spawn("step");
    sandbox.wait_for("agent");
    step.kill().unwrap();
    step.wait().unwrap();
    sandbox.speckit("step").ok().says("git stash store refs/speckit/local/superseded/");
}

#[test]
fn a_rollback_waits_for_done() {
    let sandbox = Sandbox::feature();
    let (worktree, wait) =
        (sandbox.worktree(FEATURE), r#"until [ -e "$OUT/gate.go" ] || [ ! -d "$OUT" ]; do sleep 0.02; done"#);
    sandbox.set("gate.test", &format!(r#"if [ -e own.txt ]; then touch "$OUT/gate"; {wait}; fi"#));
    sandbox.speckit("next --claim").ok();
    sandbox.sh_in(
        &worktree,
        r"echo own >own.txt; sed -i.old 's/\[ \] \(T00[12]\)/[x] \1/' specs/*/tasks.md; rm specs/*/*.old",
    );
    let done = sandbox.spawn_in(&worktree, "done");
    sandbox.wait_for("gate");
    let rollback = sandbox.spawn_in(&worktree, "rollback");
    // Time in which a rollback that did not wait would get ahead.
    std::thread::sleep(std::time::Duration::from_millis(300));
    sandbox.let_go("gate");
    Ran::of(done).ok();
    Ran::of(rollback).ok();
    assert_eq!(
        (sandbox.sh_in(&worktree, "git status --porcelain; git ls-files own.txt").as_str(), tasks_done(&sandbox)),
        ("", 0)
    );
}
