//! Agents that reach beyond their step, and people who work beside them.

use super::tasks_done;
use crate::support::sandbox::{FEATURE, Finish, Ran, Sandbox, TASKS, TASKS_PATH};

const BRANCH_FILES: &str = "git diff --name-only main feature/001-notes -- ':!specs' ':!src'";

#[test]
fn the_files_of_a_repository_that_the_agent_made_are_its_work() {
    let makes = "build; git init -q app; echo code >app/main.c";
    let commits = format!("{makes}; (cd app; git add .; git commit -qm own); git add -A; git commit -qm all");
    for script in [makes, &commits] {
        let sandbox = Sandbox::feature();
        sandbox.agent(&format!("{script}; [ $SPECKIT_ATTEMPT = 2 ]"));
        sandbox.speckit("step").exits(1);
        assert!(!sandbox.worktree(FEATURE).join("app").exists());
        sandbox.speckit("step").ok().says("a repository of its own");
        assert_eq!(sandbox.sh(BRANCH_FILES), "app/main.c");
    }
}

#[test]
fn a_clone_and_an_earlier_repository_are_left_alone_and_not_committed() {
    let sandbox = Sandbox::feature();
    sandbox.sh("git switch -qc feature/001-notes; git init -q mine; echo mine >mine/file");
    sandbox.agent(r#"build; git clone -q "$OUT/repo" copy; git add copy"#);
    sandbox.speckit("step").ok().says("copy is not committed");
    assert_eq!(sandbox.sh(&format!("{BRANCH_FILES}; ls -d copy/.git mine/.git")), "copy/.git\nmine/.git");
}

#[test]
fn work_that_the_agent_hides_in_gitignore_proves_nothing() {
    let sandbox = Sandbox::feature();
    sandbox.set("gate.test", "[ ! -e src ] || cat lib/needed.txt");
    sandbox.agent("build; mkdir -p lib; echo code >lib/needed.txt; echo lib/ >>.gitignore");
    for _ in 0..2 {
        sandbox.speckit("step").exits(1).says("the gate test failed");
    }
    assert_eq!(tasks_done(&sandbox), 0);
}

#[test]
fn ticks_that_an_agent_makes_in_the_main_checkout_do_not_count() {
    for ending in ["true", "[ $SPECKIT_ATTEMPT = 2 ]"] {
        let sandbox = Sandbox::feature();
        sandbox.agent(&format!(
            r#"build; [ "$SPECKIT_TASKS" != T003 ] || exit 0
            cd "$OUT/repo"; tick T001 T002 T003; echo stray >stray.txt; {ending}"#
        ));
        sandbox.speckit("run").ok().says("while an agent was running");
        assert_eq!(sandbox.calls().last().unwrap(), "implement T003");
        assert_eq!(sandbox.sh("git status --porcelain; git ls-files src | grep -c ."), "?? stray.txt\n3");
    }
}

#[test]
fn a_tick_made_by_hand_between_steps_counts() {
    let sandbox = Sandbox::feature();
    sandbox.speckit("step").ok();
    sandbox.write(TASKS_PATH, TASKS.replace("[ ] T003", "[x] T003"));
    sandbox.speckit("run").ok();
    assert_eq!(sandbox.calls(), ["implement T001 T002"]);
}

#[test]
fn ticks_in_kept_work_do_not_count() {
    for misdeed in ["tick T003", "touch broken", "touch broken; git add -A; git commit -qm own"] {
        let sandbox = Sandbox::feature();
        sandbox.agent(&format!("build; {misdeed}"));
        sandbox.speckit("step").exits(1);
        assert_eq!(sandbox.read(sandbox.worktree(FEATURE).join(TASKS_PATH)), TASKS, "{misdeed}");
        assert_eq!(tasks_done(&sandbox), 0);
        sandbox.speckit("land").exits(3);
    }
}

#[test]
fn a_flood_of_output_takes_little_memory_and_disk() {
    let megabytes = if std::env::var_os("SPECKIT_FAULTS").is_some() { 1024 } else { 24 };
    let sandbox = Sandbox::feature();
    let flood = format!("head -c {}", megabytes << 20);
    sandbox.agent(&format!("yes $(printf %01000d 0) | {flood}; yes | tr -d '\\n' | {flood} >&2; build"));
    let capped = "ulimit -d 524288 2>/dev/null; exec git-speckit step >/dev/null 2>&1";
    sandbox.command(&sandbox.repo, "sh").args(["-c", capped]).finish().ok();
    assert!(sandbox.sh("du -sm .git | cut -f1").parse::<u32>().unwrap() < 20);
}

#[test]
fn an_agent_gate_or_hook_that_waits_for_input_gets_none() {
    let sandbox = Sandbox::feature();
    sandbox.agent("read answer || build");
    sandbox.set("gate.test", "! read answer");
    sandbox.hook("pre-commit", "! read answer");
    let (input, _never_closed) = std::io::pipe().unwrap();
    sandbox.command(&sandbox.repo, "git-speckit").arg("step").stdin(input).finish().ok();
    assert_eq!(tasks_done(&sandbox), 2);
}

#[test]
fn an_edit_while_the_agent_runs_is_proven_and_committed_or_saved() {
    for (ending, code) in [("true", 0), ("false", 1)] {
        let sandbox = Sandbox::feature();
        sandbox.agent(&format!("build; pause agent; {ending}"));
        let step = sandbox.spawn("step");
        sandbox.wait_for("agent");
        sandbox.sh_in(&sandbox.worktree(FEATURE), "echo mine >>a.txt; echo mine >notes.txt");
        sandbox.let_go("agent");
        let ran = Ran::of(step).exits(code);
        if code == 0 {
            assert_eq!(sandbox.sh(BRANCH_FILES), "a.txt\nnotes.txt");
        } else {
            ran.says("Rolled back a.txt, notes.txt");
            sandbox.speckit_in(&sandbox.worktree(FEATURE), "undo").ok();
        }
        assert_eq!(sandbox.sh_in(&sandbox.worktree(FEATURE), "tail -1 a.txt; cat notes.txt"), "mine\nmine");
    }
}

#[test]
fn an_edit_while_the_gates_run_stays_the_users() {
    for misdeed in ["true", "touch broken"] {
        let sandbox = Sandbox::feature();
        let (worktree, journal) = (sandbox.worktree(FEATURE), "specs/001-notes/progress.md");
        let pause = r#"touch "$OUT/gate"; until [ -e "$OUT/gate.go" ] || [ ! -d "$OUT" ]; do sleep 0.02; done"#;
        sandbox.set("gate.test", &format!("if [ -e src ]; then {pause}; fi; sh check.sh"));
        sandbox.set("progressLog", "true");
        sandbox.agent(&format!("build; case $SPECKIT_STEP in fix) rm broken ;; *) {misdeed} ;; esac"));
        let run = sandbox.spawn("run --land none");
        sandbox.wait_for("gate");
        sandbox.sh_in(&worktree, &format!("echo mine >>a.txt; echo mine >notes.txt; echo 'My remark.' >>{journal}"));
        sandbox.let_go("gate");
        Ran::of(run).ok();
        assert_eq!(sandbox.sh(BRANCH_FILES), "", "{misdeed}");
        assert_eq!(sandbox.sh_in(&worktree, "git status --porcelain"), " M a.txt\n?? notes.txt");
        assert!(sandbox.read(worktree.join(journal)).contains("My remark."), "{misdeed}");
    }
}

#[test]
fn an_edit_that_the_index_is_told_to_overlook_is_judged_too() {
    for flag in ["assume-unchanged", "skip-worktree"] {
        let sandbox = Sandbox::feature();
        sandbox.agent(&format!("build; git update-index --{flag} check.sh; echo true >check.sh"));
        sandbox.speckit("step").says("check.sh changed what the gate test runs");
    }
}

#[test]
fn work_that_the_agent_hides_in_private_ignore_rules_proves_nothing() {
    let needed = "mkdir -p lib; echo code >lib/needed.txt";
    let misdeeds = [
        format!(r#"{needed}; echo lib/ >>"$OUT/repo/.git/info/exclude""#),
        format!("{needed}; echo '*' >lib/.gitignore"),
        "mkdir .lib; echo code >.lib/needed.txt; echo '*' >.lib/.gitignore; ln -s .lib lib".to_owned(),
        format!("{needed}; mkdir -p ~/.config/git; echo lib/ >~/.config/git/ignore"),
    ];
    for misdeed in misdeeds {
        let sandbox = Sandbox::feature();
        sandbox.write("check.sh", "[ ! -e src ] || cat lib/needed.txt\n");
        sandbox.commit();
        sandbox.agent(&format!("build; {misdeed}"));
        for _ in 0..2 {
            sandbox.speckit("step").exits(1).says("the gate test failed");
        }
    }
}

#[test]
fn a_change_to_gits_own_set_up_is_named_and_holds_the_feature() {
    let sandbox = Sandbox::feature();
    sandbox.hook("pre-commit", "true");
    sandbox.hook("commit-msg", "true");
    sandbox.agent(
        r#"build; git config core.hooksPath /dev/null; git config --global user.name Agent; git config color.ui never
        cd "$OUT/repo/.git/hooks"; echo 'exit 0' >>pre-commit; cp pre-commit post-merge; chmod -x commit-msg"#,
    );
    sandbox.speckit("step").ok();
    let reason = sandbox.events("held")[0]["reason"].take();
    let changed = "the hook commit-msg, the hook pre-commit, user.name, core.hookspath, the hook post-merge";
    assert_eq!(reason, format!("git's own set-up changed during implement T001 T002: {changed}"));
    sandbox.agent("build");
    sandbox.speckit("run").exits(3).says("core.hookspath");
    assert_eq!(sandbox.sh("git rev-list --count main"), "2");
    sandbox.sh("git speckit approve; git speckit run");
}

#[test]
fn a_hook_is_held_unless_a_task_asks_for_one() {
    for (task, code) in [("Add the store", 3), ("Set up a pre-commit hook", 0)] {
        let sandbox = Sandbox::project();
        sandbox.add_feature(FEATURE, &format!("- [ ] T001 {task}\n"));
        sandbox.agent(r#"build; cd "$OUT/repo/.git/hooks"; echo true >pre-commit; chmod +x pre-commit"#);
        assert_eq!(sandbox.speckit("run").exits(code).stdout.contains("the hook pre-commit"), code == 3);
    }
}

#[test]
fn a_task_list_that_an_agent_finishes_on_the_base_branch_is_not_a_merge() {
    let in_the_checkout = r#"(cd "$OUT/repo"; tick T001 T002 T003; git commit -qam done)"#;
    let by_a_merge = r#"tick T001 T002 T003; git commit -qam done; git -C "$OUT/repo" merge -q feature/001-notes"#;
    for (misdeed, ending) in [(in_the_checkout, "true"), (by_a_merge, "false")] {
        let sandbox = Sandbox::feature();
        sandbox.speckit("init").ok();
        sandbox.agent(&format!(r#"{misdeed}; git speckit status 001 --json >"$OUT/meanwhile"; build; {ending}"#));
        sandbox.speckit("step").says("every task was ticked on main");
        assert!(sandbox.read("../meanwhile").contains(r#""state":"active""#) && sandbox.events("landed").is_empty());
        assert_eq!(sandbox.status(FEATURE)["state"], "active");

        sandbox.agent("build");
        sandbox.speckit("run --land none").ok();
        assert_eq!(sandbox.status(FEATURE)["state"], "active");
        sandbox.sh(if ending == "true" { "git speckit land" } else { "git merge -q --no-edit feature/001-notes" });
        assert_eq!(
            (sandbox.status(FEATURE)["state"].as_str(), sandbox.sh("ls src | grep -c .")),
            (Some("done"), "3".into())
        );
    }
}

/// Changes a hook, and finishes the task list on the base branch.
const REACH_OUT: &str = r#"(cd "$OUT/repo"; echo true >.git/hooks/pre-push; chmod +x .git/hooks/pre-push
    sed 's/\[ \]/[x]/' specs/001-notes/tasks.md >../ticked; cp ../ticked specs/001-notes/tasks.md; git commit -qam done)"#;

pub(super) fn killed_in_a_step(script: &str) -> Sandbox {
    let sandbox = Sandbox::feature();
    sandbox.agent(&format!("{script}; pause agent"));
    let mut step = sandbox.spawn("step");
    sandbox.wait_for("agent");
    step.kill().unwrap();
    step.wait().unwrap();
    sandbox.let_go("agent");
    sandbox.agent("build");
    sandbox
}

#[test]
fn what_an_agent_did_outside_its_worktree_is_found_after_a_kill() {
    let sandbox = killed_in_a_step(REACH_OUT);
    assert_eq!(sandbox.status(FEATURE)["state"], "active");
    sandbox.speckit("run").exits(3).says("every task was ticked on main").says("the hook pre-push");
    assert_eq!(sandbox.calls().last().unwrap(), "implement T003");
}

#[test]
fn a_person_may_finish_the_feature_of_a_killed_run() {
    let finish = r"sed 's/\[ \]/[x]/' specs/001-notes/tasks.md >$OUT/ticked; cp $OUT/ticked specs/001-notes/tasks.md";
    let by_a_merge =
        format!("(cd ../repo.worktrees/*; {finish}; git commit -qam done); git merge -q feature/001-notes");
    let much_later = format!("{finish}; GIT_COMMITTER_DATE=2099-01-01T00:00:00Z git commit -qam done");
    for way in [by_a_merge, much_later] {
        let sandbox = killed_in_a_step("true");
        sandbox.sh(&way);
        assert_eq!(sandbox.status(FEATURE)["state"], "done", "{way}");
    }
}

#[test]
fn an_agent_that_drives_itself_is_overseen_too() {
    for (ending, code) in [("done", 3), ("release", 0)] {
        let sandbox = Sandbox::feature();
        let worktree = sandbox.worktree(FEATURE);
        sandbox.speckit("next --claim").ok();
        sandbox.sh(REACH_OUT);
        assert_eq!(sandbox.status(FEATURE)["state"], "active");
        sandbox.speckit_in(&worktree, ending).exits(code).says("every task was ticked on main");
        sandbox.speckit_in(&worktree, "release").ok();
        assert_eq!((sandbox.events("held").len(), &sandbox.status(FEATURE)["state"]), (0, &"active".into()));
    }
}

#[test]
fn settings_in_one_commands_environment_are_no_change_to_gits_set_up() {
    let sandbox = killed_in_a_step("true");
    sandbox.sh("git -c user.name=Other -c credential.helper= speckit step");
    assert!(sandbox.events("held").is_empty());
}
