//! Work that was stopped, refused or damaged, and the clean-up that comes after it.

use super::{NOW, expect, kill};
use crate::support::sandbox::{FEATURE, Ran, Sandbox, TASKS, TASKS_PATH};

fn clean_up(sandbox: &Sandbox) -> Ran {
    let ran = sandbox.speckit(&format!("watch --fix {NOW},idle=0")).ok();
    sandbox.sh("git reflog expire --expire=now --all; git gc -q --prune=now");
    ran
}

#[test]
fn a_finished_step_outlives_a_run_that_changes_nothing_and_clean_up() {
    let sandbox = Sandbox::feature();
    sandbox.agent("build; echo one >one.txt; git add -A; git commit -qm one");
    sandbox.speckit("step").ok();
    let commit = sandbox.sh("git log --format=%H feature/001-notes -- one.txt");
    sandbox.agent("true");
    sandbox.speckit("run").exits(3);
    clean_up(&sandbox);
    sandbox.speckit("unblock").ok();
    clean_up(&sandbox).says("neither pushed nor merged");
    assert_eq!(sandbox.sh(&format!("git branch --format='%(refname:short)' --contains {commit}")), "feature/001-notes");
    assert_eq!(sandbox.status(FEATURE)["tasks"]["done"], 2);
}

#[test]
fn work_whose_commit_failed_outlives_clean_up() {
    let unsigned = "git config commit.gpgSign true; git config gpg.program /missing/gpg";
    let refused = r"printf '#!/bin/sh\necho lint says no; exit 1\n' >.git/hooks/pre-commit; chmod +x .git/hooks/*";
    for (set_up, code, error) in [(unsigned, 1, "/missing/gpg"), (refused, 3, "lint says no")] {
        let sandbox = Sandbox::feature();
        sandbox.sh(&format!("git config speckit.maxRetries 0; {set_up}"));
        sandbox.agent("build; echo edit >>a.txt");
        sandbox.speckit("run").exits(code).says(error);
        clean_up(&sandbox);
        assert_eq!(sandbox.status(FEATURE)["tasks"]["done"], 0);
        assert_eq!(sandbox.sh_in(&sandbox.worktree(FEATURE), "tail -1 a.txt"), "edit");
    }
}

#[test]
fn no_command_takes_the_checkout_around_a_worktree_that_lost_its_link_for_it() {
    let sandbox = Sandbox::feature();
    sandbox.add_remote();
    sandbox.set("worktreeRoot", "inside");
    sandbox.speckit("step --land push").ok();
    sandbox.sh("git speckit checkpoint; rm inside/001-notes/.git; echo mine >>a.txt");
    let state = || sandbox.sh("git rev-parse HEAD; git ls-files -s; cat a.txt; git ls-remote origin; ls -R inside");
    let (before, folder) = (state(), sandbox.repo.join("inside").join(FEATURE));
    sandbox.speckit(&format!("watch --fix --dispatch {NOW},idle=0")).ok().says("not a valid worktree");
    for args in ["run 001 --land push", "next 001 --claim", "worktree add 001", "clear 001 --yes"] {
        sandbox.speckit(args).exits(1).says("not a valid worktree");
    }
    for args in ["run", "rollback", "undo", "checkpoint", "claim 001", "done", "verify"] {
        sandbox.speckit_in(&folder, args).exits(1).says("not a valid worktree");
    }
    assert_eq!(state(), before);
    sandbox.sh("git worktree repair; git speckit run --land local");
}

#[test]
fn a_paused_run_finishes_its_step_waits_on_the_board_and_goes_on_with_the_new_wording() {
    let sandbox = Sandbox::project();
    let tasks = "- [ ] T001 One\n- [ ] T002 Two\n- [ ] T003 Three\n- [ ] T004 Four\n";
    sandbox.add_feature(FEATURE, tasks);
    sandbox.commit();
    sandbox.agent("[ $SPECKIT_TASKS != T002 ] || pause second; build");
    let (run, worktree) = (sandbox.spawn("run --unit task"), sandbox.worktree(FEATURE));
    sandbox.wait_for("second");
    sandbox.speckit("pause").ok();
    sandbox.let_go("second");
    Ran::of(run).exits(3);

    assert_eq!(expect(&sandbox, &worktree, &format!("--fix --dispatch {NOW}"), "waiting")["reason"], "paused");
    assert_eq!((sandbox.events("step_passed").len(), sandbox.calls().len()), (2, 2));
    // On the line after one that the feature has ticked, and in the user's own checkout.
    sandbox.write(TASKS_PATH, tasks.replace("Three", "Three, by date"));
    sandbox.speckit("run --unit task").ok();
    assert!(sandbox.prompt(3).contains("Three, by date"));
}

#[test]
fn what_was_written_beside_killed_workers_outlives_clean_up_and_the_next_run() {
    let sandbox = Sandbox::feature();
    sandbox.add_feature("002-tags", TASKS);
    sandbox.commit();
    sandbox.agent("pause $SPECKIT_FEATURE");
    let runs = [FEATURE, "002-tags"].map(|id| (sandbox.spawn(&format!("run {id}")), sandbox.wait_for(id)).0);
    let (edited, detached) = (sandbox.worktree(FEATURE), sandbox.worktree("002-tags"));
    sandbox.sh_in(&edited, "echo edit >>a.txt; echo new >new.txt");
    sandbox.sh_in(&detached, "git checkout -q --detach; echo b >b.txt; git add b.txt; git commit -qm b");
    runs.into_iter().for_each(kill);

    clean_up(&sandbox).says("uncommitted changes").says("neither pushed nor merged");
    assert_eq!(sandbox.sh("cd ../repo.worktrees; tail -1 001*/a.txt; cat 001*/new.txt 002*/b.txt"), "edit\nnew\nb");

    sandbox.agent("build");
    sandbox.speckit("run --all").ok().says("refs/speckit/local/attempts/");
    clean_up(&sandbox);
    let attempts = "$(git for-each-ref --format='%(refname)' refs/speckit/local/attempts)";
    assert_eq!(sandbox.sh(&format!("git grep -hE '^(edit|new|b)$' {attempts} | sort | xargs")), "b edit new");
}

#[test]
fn the_locks_of_a_git_that_was_killed_in_a_landing_are_named() {
    let sandbox = Sandbox::feature();
    sandbox.speckit("run --land none").ok();
    sandbox.sh("touch -t 200101010000 .git/HEAD.lock .git/refs/heads/main.lock");
    sandbox.speckit("land --land local").exits(1).says("run `rm ").says("refs/heads/main.lock`");
    sandbox.speckit("doctor --offline").says("HEAD.lock is").says("main.lock is");
    sandbox.sh("rm .git/HEAD.lock .git/refs/heads/main.lock");
    sandbox.speckit("land --land local").ok();
    assert_eq!(sandbox.sh("git status --porcelain"), "");
}

#[test]
fn a_renamed_remote_stops_only_what_needs_it_until_it_is_named() {
    let sandbox = Sandbox::feature();
    sandbox.add_remote();
    sandbox.sh("git speckit sync; git speckit step; git remote rename origin up");
    sandbox.speckit("status").ok();
    sandbox.speckit("watch").ok();
    sandbox.speckit("step").exits(1).says("git config speckit.remote up");
    sandbox.speckit("doctor").exits(1).says("git config speckit.remote up");
    sandbox.speckit("sync up").ok();
    sandbox.speckit("step").ok();
}

#[test]
fn nothing_is_called_done_or_verified_too_early() {
    let sandbox = Sandbox::feature();
    sandbox.speckit("worktree add 001").ok();
    sandbox.speckit("verify 001");
    assert_eq!(sandbox.status(FEATURE)["verified"], false);
    assert_eq!(sandbox.json("run --all --land none")["reason"], "no other feature is ready");
}
