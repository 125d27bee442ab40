//! What people do with a step that did not end: they work on in its worktree, save it, and bring it back.

use super::agents::killed_in_a_step;
use super::tasks_done;
use crate::support::sandbox::{FEATURE, Sandbox, wait_until};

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
