//! One feature, or Spec Kit's selection, that cannot be read, among features that can.

use serde_json::json;

use crate::support::sandbox::{Sandbox, TASKS};

const CAUSE: &str = "specs/001-bad/tasks.md";

fn spoil(sandbox: &Sandbox, feature: &str) {
    sandbox.write(&format!("specs/{feature}/tasks.md"), b"# Tasks\n\n- [ ] T001 Add the store\n\0\0\0");
}

/// `002-needy` depends on the unreadable one, and `003-fine` does not.
fn project() -> Sandbox {
    let sandbox = Sandbox::project();
    ["001-bad", "002-needy", "003-fine"].into_iter().for_each(|id| sandbox.add_feature(id, TASKS));
    spoil(&sandbox, "001-bad");
    sandbox.write("specs/002-needy/spec.md", "# Needy\n\n- FR-001: It works.\n\n## Depends On\n\n- 001-bad\n");
    sandbox.commit();
    sandbox
}

#[track_caller]
fn passed_over(report: &serde_json::Value) -> Vec<&str> {
    let all = report["passed_over"].as_array().unwrap_or_else(|| panic!("{report:#}"));
    assert!(all.iter().all(|it| it["reason"].as_str().unwrap().contains(CAUSE)), "{report:#}");
    all.iter().map(|it| it["feature"].as_str().unwrap()).collect()
}

#[test]
fn next_and_graph_name_it_and_answer_for_the_others() {
    let sandbox = project();
    let (next, graph) = (sandbox.json("next"), sandbox.json("graph"));
    assert_eq!((&next["feature"], passed_over(&next)), (&json!("003-fine"), vec!["001-bad", "002-needy"]));
    assert_eq!((&graph["teams"][0]["epic"], passed_over(&graph)), (&json!("003-fine"), vec!["001-bad", "002-needy"]));
    for command in ["next", "graph", "next --claim"] {
        sandbox.speckit(command).ok().says("passed over 001-bad").says(CAUSE).says("003-fine");
    }
    for command in ["next 001", "graph 001", "next 002", "next 001 --claim"] {
        sandbox.speckit(command).exits(1).says(CAUSE);
    }
}

#[test]
fn a_run_of_all_builds_the_others_and_then_fails_with_its_cause() {
    for options in ["", "--jobs 2"] {
        let sandbox = project();
        let report = sandbox.speckit(&format!("run --all --json {options}")).exits(1).json();
        assert_eq!((&report["completed"], passed_over(&report)), (&json!(["003-fine"]), vec!["001-bad", "002-needy"]));
        assert!(report["error"]["message"].as_str().unwrap().contains(CAUSE), "{report:#}");
        // Whether anything is left now depends on it.
        for command in ["next", "graph", "next --claim"] {
            sandbox.speckit(command).exits(1).says(CAUSE);
        }
    }
}

#[test]
fn a_step_goes_on_with_the_feature_under_way_and_guesses_no_other() {
    let sandbox = project();
    sandbox.speckit("step").exits(1).says("ambiguous_feature").says(CAUSE);
    sandbox.speckit("step 003").ok();
    let report = sandbox.json("step");
    assert_eq!((&report["feature"], passed_over(&report)), (&json!("003-fine"), vec!["001-bad"]));
    sandbox.sh_in(&sandbox.worktree("003-fine"), r"printf '\0\0\0' >>specs/003-fine/tasks.md");
    sandbox.speckit("next").exits(1).says("specs/003-fine/tasks.md");
}

#[test]
fn a_broken_selection_is_named_wherever_it_would_choose() {
    let sandbox = Sandbox::feature();
    for (text, cause) in [
        ("{\n\"feature_directory\": \"specs/001-notes\",\n}", "trailing comma at line 3"),
        ("{\"feature_directory\": 1}", "expected a string"),
        ("\"specs/001-notes\"", "expected an object with `feature_directory`"),
        ("", "EOF"),
    ] {
        sandbox.write(".specify/feature.json", text);
        sandbox.speckit("next").exits(1).says(".specify/feature.json").says(cause).says("bad_selection");
        sandbox.speckit("next 001").ok();
    }
    for text in ["{}", "\u{feff}{\"feature_directory\": \"specs/001-notes\", \"other\": 1}\r\n"] {
        sandbox.write(".specify/feature.json", text);
        sandbox.speckit("next").ok().says("001-notes");
    }
    sandbox.write(".specify/feature.json", "");
    sandbox.speckit("run --all --jobs 2").ok();
}

#[test]
fn a_task_list_in_which_nothing_counts_waits_for_a_person() {
    for (tasks, cause) in [
        (format!("```markdown\n{TASKS}```\n"), "tasks.md:6: no task is counted (every box is inside a code fence)"),
        (TASKS.replace("[ ]", "[]"), "tasks.md:5: no task is counted (a box that is not written as"),
        (format!("<!--\n{TASKS}"), "tasks.md:6: no task is counted (a code fence or comment"),
    ] {
        let sandbox = Sandbox::project();
        sandbox.add_feature("001-a", &tasks);
        sandbox.commit();
        let status = sandbox.status("001");
        assert_eq!((&status["state"], &status["tasks"]["total"]), (&json!("blocked"), &json!(0)));
        for (command, code) in [("status 001", 0), ("next", 0), ("run", 3), ("run --all", 3), ("next 001 --claim", 3)] {
            sandbox.speckit(command).exits(code).says(cause);
        }
        assert!(sandbox.calls().is_empty());
        sandbox.write("specs/001-a/tasks.md", TASKS);
        sandbox.speckit("run").ok();
    }
}

#[test]
fn an_agents_own_list_in_which_nothing_counts_is_tried_again() {
    let sandbox = Sandbox::project();
    sandbox.add_feature("001-a", "");
    sandbox.sh("rm specs/001-a/tasks.md");
    sandbox.commit();
    let bad = "echo '- [] T001 Add the store' >specs/001-a/tasks.md";
    sandbox.agent(&format!("if [ $SPECKIT_STEP$SPECKIT_ATTEMPT = tasks1 ]; then {bad}; else build; fi"));
    sandbox.speckit("run").ok();
    assert_eq!(sandbox.calls()[..2], ["tasks", "tasks"]);

    sandbox.add_feature("002-b", "");
    sandbox.commit();
    sandbox.speckit("next 002 --claim").ok();
    sandbox.sh_in(&sandbox.worktree("002-b"), &bad.replace("001-a", "002-b"));
    sandbox.speckit_in(&sandbox.worktree("002-b"), "done").says("lists no tasks");
    assert_eq!(sandbox.json("next 002")["step"], "tasks");
}

#[cfg(target_os = "linux")]
#[test]
fn a_folder_whose_name_cannot_be_shared_is_refused_by_name() {
    let sandbox = Sandbox::feature();
    sandbox.sh(r#"cd specs; cp -r 001-notes '002-a\b'; cp -r 001-notes "$(printf '003-caf\351')""#);
    sandbox.speckit("status").says("backslash").says("not UTF-8");
    sandbox.speckit("next 002").exits(1).says("holds a backslash");
    sandbox.speckit("next 003").exits(1).says("is not UTF-8");
}

#[test]
fn settings_and_manifests_are_read_or_named() {
    let sandbox = Sandbox::feature();
    sandbox.write(".speckitconfig", "# team\r[speckit \"gate\"]\r\tteam = true\r");
    sandbox.write("package.json", "{\"scripts\": {},}");
    sandbox.write("pyproject.toml", "[tool]\nname\n");
    sandbox.commit();
    let ran = sandbox.speckit("doctor --offline").exits(1).says("team: true");
    ran.says("package.json cannot be parsed").says("pyproject.toml cannot be parsed").says("at line 2");
}

#[test]
fn no_task_is_begun_while_the_dependencies_make_no_sense() {
    let sandbox = Sandbox::project();
    sandbox.add_feature(
        "001-a",
        "- [ ] T001 One (depends on T002)\n- [ ] T002 Two (depends on T001)\n- ［ ］ T003 Wide\n",
    );
    sandbox.commit();
    sandbox.speckit("tasks").says("tasks.md:3: not counted");
    sandbox.speckit("next --unit task").says("dependency cycle on line");
    for command in ["run", "next --claim"] {
        sandbox.speckit(command).exits(1).says("dependency_cycle");
    }
    assert!(sandbox.calls().is_empty());
}

#[test]
fn an_empty_ref_is_named() {
    let sandbox = Sandbox::feature();
    sandbox.speckit("step").ok();
    sandbox.write(".git/refs/speckit/features/001-notes", "");
    for command in ["status", "doctor --offline"] {
        sandbox.speckit(command).exits(1).says("refs/speckit/features/001-notes is empty");
    }
}
