//! The user's own uncommitted changes are never committed and never lost.

use crate::support::sandbox::{FEATURE, Sandbox, TASKS, TASKS_PATH};

fn on_the_features_branch() -> Sandbox {
    let sandbox = Sandbox::feature();
    sandbox.sh("git switch -qc 001-notes");
    sandbox
}

#[test]
fn staged_unstaged_and_untracked_changes_stay_as_they_are() {
    let sandbox = on_the_features_branch();
    sandbox.sh("echo staged >>a.txt; git add a.txt; echo unstaged >>a.txt; echo mine >broken; echo new >later.txt; git add -N later.txt");
    let state = || sandbox.sh("git status --porcelain; git diff --cached; git diff; cat broken");
    let before = state();
    sandbox.speckit("run").ok();
    assert_eq!(state(), before);
    assert_eq!(
        sandbox.sh("git diff --name-only main~ main -- ':!src'; git worktree list | wc -l").replace(' ', ""),
        format!("{TASKS_PATH}\n1")
    );
}

#[test]
fn the_gates_do_not_see_what_will_not_be_committed() {
    let sandbox = on_the_features_branch();
    sandbox.set("gate.test", "[ ! -e src ] || [ -e helper.txt ]");
    sandbox.write("helper.txt", "only here");
    sandbox.speckit("step").exits(1).says("the gate test failed");
}

#[test]
fn only_the_agents_part_of_a_shared_file_is_committed() {
    let sandbox = on_the_features_branch();
    sandbox.sh("echo mine >>a.txt");
    sandbox.agent("build; replace a.txt s/one/ONE/");
    sandbox.speckit("step").ok();
    assert_eq!(sandbox.sh("git show HEAD:a.txt | sed -n '1p;$p'; sed -n '1p;$p' a.txt"), "ONE\nseven\nONE\nmine");

    sandbox.agent("build; replace a.txt s/mine/theirs/");
    sandbox.speckit("step").exits(3).says("same lines of a.txt");
    assert_eq!(sandbox.status(FEATURE)["tasks"]["done"], 2);
    sandbox.sh("git commit -qm both a.txt");
    sandbox.speckit("run").ok();
}

#[test]
fn uncommitted_spec_files_are_the_input_and_land_with_the_feature() {
    let sandbox = Sandbox::project();
    sandbox.add_feature(FEATURE, TASKS);
    sandbox.sh("echo mine >>a.txt; git add specs/001-notes/plan.md");
    sandbox.speckit("step").ok();
    assert_eq!(sandbox.read(TASKS_PATH), TASKS);
    sandbox.write(TASKS_PATH, TASKS.replace("List the notes", "List the newest notes"));
    sandbox.speckit("run").ok();
    assert!(sandbox.prompt(2).contains("List the newest notes"));
    assert_eq!(sandbox.sh("git status --porcelain; git ls-files specs | wc -l").replace(' ', ""), "Ma.txt\n3");
    assert!(sandbox.read(TASKS_PATH).contains("- [x] T003 List the newest notes"));
}

#[test]
fn spec_files_that_the_user_commits_midway_do_not_conflict() {
    let sandbox = Sandbox::project();
    sandbox.add_feature(FEATURE, TASKS);
    sandbox.speckit("step").ok();
    sandbox.commit();
    sandbox.speckit("run").ok();
    assert_eq!(sandbox.read(TASKS_PATH), TASKS.replace("[ ]", "[x]"));
}

#[test]
fn a_spec_folder_that_git_ignores_works_and_stays_out_of_commits() {
    let sandbox = Sandbox::project();
    sandbox.write(".gitignore", "specs/\n");
    sandbox.commit();
    sandbox.add_feature(FEATURE, TASKS);
    sandbox.speckit("run").ok();
    assert_eq!(sandbox.calls(), ["implement T001 T002", "implement T003"]);
    assert_eq!(sandbox.sh("git ls-files specs; ls src | wc -l").trim(), "3");
    assert_eq!(sandbox.status(FEATURE)["state"], "done");
}

#[test]
fn secrets_litter_and_what_was_ignored_are_not_committed() {
    let sandbox = on_the_features_branch();
    sandbox.write("private.log", "ignored when the step began");
    sandbox.agent("build; : >.gitignore; echo TOKEN=abc123abc123 >.env; mkdir __pycache__; touch __pycache__/a.pyc");
    sandbox.speckit("step").ok().says(".env is not committed");
    assert_eq!(sandbox.sh("git diff --name-only main HEAD -- ':!src' ':!specs'"), ".gitignore");
    assert_eq!(sandbox.read("private.log"), "ignored when the step began");
}

#[test]
fn ticks_change_only_their_own_bytes() {
    let sandbox = Sandbox::project();
    let tasks = b"\xef\xbb\xbf# Tasks\r\n\r\n*\t[ ] T001 Caf\xe9 \r\n* [ ] T002 Last, with no line end";
    sandbox.write(TASKS_PATH, tasks);
    sandbox.commit();
    sandbox.agent(r#"case $SPECKIT_STEP in fix) rm broken ;; *) work T001; LC_ALL=C; export LC_ALL; tick T001 T002; touch broken ;; esac"#);
    sandbox.speckit("step").exits(1);
    assert_eq!(std::fs::read(sandbox.worktree(FEATURE).join(TASKS_PATH)).unwrap(), tasks);
    sandbox.speckit("run").ok();
    assert_eq!(
        std::fs::read(sandbox.repo.join(TASKS_PATH)).unwrap(),
        bstr::ByteSlice::replace(&tasks[..], "[ ]", "[x]")
    );
}

#[test]
fn what_the_user_and_a_failing_agent_wrote_is_all_still_there() {
    let sandbox = on_the_features_branch();
    sandbox.set("maxRetries", "0");
    sandbox.write("notes.txt", "mine\n");
    sandbox.agent("build; mkdir output; echo result >output/results.jsonl; touch broken");
    sandbox.speckit("run").exits(3).says("the worktree is");
    assert_eq!(sandbox.sh("cat notes.txt output/results.jsonl"), "mine\nresult");
    sandbox.speckit("rollback").ok().says("output/results.jsonl").says("undo");
    assert_eq!(sandbox.sh("git status -s; git speckit undo >/dev/null; cat output/*"), "?? notes.txt\nresult");
}
