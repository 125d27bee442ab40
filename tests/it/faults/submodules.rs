//! Work inside a submodule is never destroyed, proves no tree that lacks it, and lands only once it is pushed.

use super::repositories::{WITH_SUBMODULE, made_by};
use crate::support::sandbox::{FEATURE, Sandbox, TASKS_PATH};

const MODES: [&str; 2] = ["run", "run --jobs 2"];
const COMMIT: &str = "(cd library; echo work >w-$SPECKIT_TASKS; git add .; git commit -qm work)";
const UPDATE: &str = "cd ../library; echo new >new; git add new; git commit -qm new; cd ../repo";

/// Its agent runs `script` in the step that does T002.
fn project(script: &str) -> Sandbox {
    let sandbox = made_by(&format!("{WITH_SUBMODULE}; git submodule -q add ../library"), "repo");
    sandbox
        .write(TASKS_PATH, "# Tasks\n\n## Phase 1: All\n\n- [ ] T001 [P] One\n- [ ] T002 [P] Two\n- [ ] T003 [P] Three\n- [ ] T004 [P] Four\n- [ ] T005 Five\n");
    sandbox.commit();
    sandbox.set("unit", "task");
    sandbox.agent(&format!("build; if [ \"$SPECKIT_TASKS\" = T002 ]; then {script}; fi"));
    sandbox
}

fn needs(sandbox: &Sandbox, path: &str) {
    sandbox.set("gate.test", &format!("test ! -e src/{FEATURE}-T002.txt || test -e {path}"));
    sandbox.set("maxRetries", "0");
}

#[test]
fn a_commit_is_proven_everywhere_and_lands_once_it_is_pushed() {
    for run in MODES {
        let sandbox = project(&format!("{COMMIT}; echo mine >\"$OUT/repo.worktrees/{FEATURE}/mine\""));
        needs(&sandbox, "library/w-T002");
        sandbox.speckit(run).exits(3).says("the submodule library is at").says("push origin");
        sandbox.speckit("land").exits(3).says("not_pushed");
        sandbox.sh_in(&sandbox.worktree(FEATURE).join("library"), "git push -q origin HEAD:refs/heads/work");
        sandbox.speckit(run).ok().ends_with("FEATURE_COMPLETE: 001-notes");
        sandbox.sh("git submodule -q update; test -e library/w-T002");
    }
}

#[test]
fn a_commit_outlives_its_worktree() {
    let sandbox = project(COMMIT);
    sandbox.speckit("run").exits(3);
    std::fs::remove_dir_all(sandbox.worktree(FEATURE)).unwrap();
    sandbox.speckit("run").exits(3).says("push origin");
    assert_eq!(sandbox.read(sandbox.worktree(FEATURE).join("library/w-T002")), "work\n");
}

#[test]
fn a_crashed_attempts_commit_is_rolled_back_and_kept() {
    for run in MODES {
        let sandbox = project(&format!("[ -e \"$OUT/once\" ] || {{ touch \"$OUT/once\"; {COMMIT}; exit 1; }}"));
        sandbox.speckit(run).ok();
        assert_eq!(sandbox.sh("git diff main~ main -- library"), "");
        assert_eq!(sandbox.sh("git --git-dir=.git/speckit-submodules log --all -1 --format=%s"), "work");
    }
}

#[test]
fn two_tasks_commits_are_merged() {
    let sandbox = project("true");
    sandbox.agent(&format!(
        "build; case $SPECKIT_STEP$SPECKIT_TASKS in
         implementT00[12]) {COMMIT}; touch \"$OUT/$SPECKIT_TASKS\"
           for _ in $(seq 100); do [ -e \"$OUT/T001\" ] && [ -e \"$OUT/T002\" ] || sleep 0.1; done ;;
         resolve*) git -C library merge -q --no-edit $(git rev-parse HEAD:library) || true ;;
         esac"
    ));
    sandbox.speckit("run --jobs 2").exits(3).says("resolve").says("push origin");
    sandbox.sh_in(&sandbox.worktree(FEATURE), "git diff --quiet HEAD; ls library/w-T001 library/w-T002");
}

#[test]
fn uncommitted_files_are_named_and_stay() {
    for run in MODES {
        let sandbox = project("echo work >library/w; echo more >>library/a.txt");
        sandbox.speckit(run).ok().says("library/a.txt, library/w");
        assert_eq!(sandbox.sh("cat ../repo.worktrees/*/library/w"), "work");
    }
}

#[test]
fn uncommitted_files_prove_nothing() {
    for run in MODES {
        let sandbox = project("echo work >library/w");
        needs(&sandbox, "library/w");
        sandbox.speckit(run).exits(3).says("It ran without the uncommitted files inside a submodule: library/w");
    }
    let sandbox = project("true");
    sandbox.set("gate.test", "test ! -e src || test -e library/w");
    let claimed = sandbox.json("next --claim");
    let worktree = std::path::Path::new(claimed["worktree"].as_str().unwrap());
    sandbox
        .sh_in(worktree, &format!("mkdir src; touch src/one library/w; sed -i.log 's/ ] T001/x] T001/' {TASKS_PATH}"));
    assert_ne!(sandbox.speckit_in(worktree, "done").says("library/w").code, Some(0));

    sandbox.set("gate.test", "grep mine library/a.txt");
    sandbox.sh("echo mine >>library/a.txt");
    sandbox.speckit("verify").exits(1);
    sandbox.sh("git -C library update-index --assume-unchanged a.txt");
    sandbox.speckit("verify").exits(1);
    sandbox.sh("git -C library update-index --no-assume-unchanged a.txt; git -C library commit -qam mine");
    sandbox.speckit("verify").exits(1);
    sandbox.commit();
    sandbox.speckit("verify").ok();
}

#[test]
fn what_the_base_updates_or_adds_meanwhile_is_checked_out_and_stays() {
    let sandbox = project("true");
    sandbox.speckit("step").ok();
    sandbox
        .sh(&format!("{UPDATE}; git -C library pull -q; git submodule -q add ../library second; git commit -qam new"));
    sandbox.set("gate.test", "test ! -e second || ls library/new second/new");
    sandbox.speckit("run").ok().ends_with("FEATURE_COMPLETE: 001-notes");
    assert_eq!(sandbox.sh("git diff main~ main -- library second"), "");
}

#[test]
fn a_merge_waits_for_a_submodule_that_cannot_follow() {
    let sandbox = project("echo mine >library/new");
    sandbox.speckit("run --land none").ok();
    sandbox.sh(&format!("{UPDATE}; git -C library pull -q; git commit -qam new"));
    sandbox.speckit("land").exits(3).says("the submodule library cannot follow");
    assert_eq!(sandbox.read(sandbox.worktree(FEATURE).join("library/new")), "mine\n");
    sandbox.sh_in(&sandbox.worktree(FEATURE), "rm library/new");
    sandbox.speckit("land").ok();
    assert_eq!(sandbox.sh("git diff main~ main -- library"), "");
}

#[test]
fn ignored_files_that_a_worker_leaves_can_be_restored() {
    let sandbox = project("echo outer >own.log; echo inner >library/own.log");
    let ran = sandbox.speckit("run --jobs 2").ok().says("git ignores own.log, library/own.log");
    let backups = sandbox.json("worktree restore");
    let [backup] = &backups["backups"].as_array().unwrap()[..] else { panic!("{backups}{ran:?}") };
    sandbox.speckit(&format!("worktree restore {}", backup["name"])).ok();
    assert_eq!(sandbox.sh("cd ../repo.worktrees/*worker*; cat own.log library/own.log"), "outer\ninner");
}
