//! Kiro, OpenSpec and status blocks, each from its tasks to merged.

use serde_json::json;

use crate::support::sandbox::Sandbox;

#[test]
fn kiro_leaves_optional_tasks_out_and_ticks_parents_itself() {
    let path = ".kiro/specs/notes/tasks.md";
    let tasks = "# Implementation Plan\n\n- [ ] 1. Store\n  - [ ] 1.1 Save\n  - [ ]* 1.2 Test saving\n  - [ ] 1.3 Load\n- [ ] 2. List\n";
    for (flag, calls) in [("", vec!["1.1", "1.3", "2"]), ("--optional", vec!["1.1", "1.2", "1.3", "2"])] {
        let sandbox = Sandbox::project();
        sandbox.write(path, tasks);
        sandbox.commit();
        sandbox.agent(r#"build; replace "$dir/tasks.md" "s/\[ \]\(\* $SPECKIT_TASKS \)/[x]\1/""#);
        sandbox.speckit(&format!("run --spec-name notes {flag}")).ok().ends_with("FEATURE_COMPLETE: notes");
        assert_eq!(sandbox.calls(), calls.iter().map(|id| format!("implement {id}")).collect::<Vec<_>>());
        assert_eq!(
            sandbox.read(path),
            if flag.is_empty() { tasks.replace("[ ] ", "[x] ") } else { tasks.replace("[ ]", "[x]") }
        );
        assert_eq!(sandbox.status("notes")["state"], "done");
    }
}

#[test]
fn a_new_kiro_feature_gets_kiros_files() {
    let sandbox = Sandbox::project();
    sandbox.write(".kiro/specs/old/tasks.md", "- [x] 1. Done\n");
    sandbox.commit();
    sandbox.agent(
        r#"mkdir -p "$dir"; case $SPECKIT_STEP in
        specify) printf '# Requirements\n\nA note can be saved.\n' >"$dir/requirements.md" ;;
        plan) printf '# Design\n\nOne file for each note.\n' >"$dir/design.md" ;;
        tasks) echo '- [ ] 1. Save' >"$dir/tasks.md" ;;
        *) build ;; esac"#,
    );
    sandbox.speckit("run --describe 'Keep notes'").ok();
    assert!(sandbox.prompt(1).contains(".kiro/specs/keep-notes/requirements.md"));
}

#[test]
fn openspec_runs_a_change_and_leaves_the_archive_out() {
    let sandbox = Sandbox::project();
    sandbox.write("openspec/changes/add-notes/proposal.md", "## Why\n\nPeople forget things.\n");
    sandbox.write(
        "openspec/changes/add-notes/tasks.md",
        "## 1. Store\n\n- [ ] 1.1 Save\n- [ ] 1.2 Load\n\n## 2. List\n\n- [ ] 2.1 List\n",
    );
    sandbox.write("openspec/changes/archive/2026-01-01-old/tasks.md", "- [ ] 1.1 Dropped\n");
    sandbox.commit();
    sandbox.speckit("run").ok().ends_with("FEATURE_COMPLETE: add-notes");
    assert_eq!(sandbox.calls(), ["implement 1.1 1.2", "implement 2.1"]);
    sandbox
        .sh("git mv openspec/changes/add-notes openspec/changes/archive/2026-02-02-add-notes; git commit -qm archive");
    assert!(sandbox.json("status")["features"].as_array().unwrap().iter().all(|row| row["state"] == "done"));
}

fn block(id: usize, more: &str) -> String {
    format!("### T-{id}: Part {id}\n\n- **Status**: pending\n- **Wired**: no\n- **Verified**: no\n{more}\n")
}

/// `set FIELD VALUE` changes a field of the step's task.
const SETS_FIELDS: &str = r#"set_field() { replace "$dir/tasks.md" "/^### $SPECKIT_TASKS:/,/Verified/s/\(\*\*$1\*\*:\).*/\1 $2/"; }
complete() { work $SPECKIT_TASKS; set_field Status completed; set_field Wired yes; }"#;

fn with_blocks(tasks: &str) -> Sandbox {
    let sandbox = Sandbox::project();
    sandbox.write(
        ".claude/specs/notes/requirements.md",
        "# Requirements\n\nWHEN a note is saved THE SYSTEM SHALL keep it.\n",
    );
    sandbox.write(".claude/specs/notes/design.md", "# Design\n\nOne file for each note.\n");
    sandbox.write(".claude/specs/notes/tasks.md", tasks);
    sandbox.commit();
    sandbox.agent(&format!("{SETS_FIELDS}\ncomplete"));
    sandbox
}

#[test]
fn status_blocks_go_by_priority_and_need_wiring_and_the_tools_proof() {
    let tasks = [
        block(1, "- **Priority**: low\n"),
        block(2, "- **Priority**: high\n- **Dependencies**: T-3\n"),
        block(3, "- **Priority**: medium\n"),
    ];
    let sandbox = with_blocks(&tasks.concat());
    sandbox.agent(&format!("{SETS_FIELDS}\ncase $SPECKIT_ATTEMPT in 1) work x; set_field Status completed; set_field Verified yes ;; 2) complete; touch broken ;; *) rm broken ;; esac"));
    let path = sandbox.worktree("notes").join(".claude/specs/notes/tasks.md");
    for reason in ["Wired is not yes or n/a for T-3", "the gate test failed"] {
        sandbox.speckit("step").exits(1).says(reason);
        assert!(!sandbox.read(&path).contains("completed") && !sandbox.read(&path).contains("Verified**: yes"));
    }
    sandbox.speckit("step").ok();
    assert!(sandbox.prompt(1).contains("reachable from the application's entry point"));
    sandbox.agent(&format!("{SETS_FIELDS}\ncomplete"));
    sandbox.speckit("run").ok();
    assert_eq!(sandbox.calls()[2..], ["fix T-3", "implement T-2", "implement T-1"]);
    assert_eq!(
        sandbox.read(".claude/specs/notes/tasks.md"),
        tasks.concat().replace("pending", "completed").replace(": no", ": yes")
    );
}

#[test]
fn a_completed_block_that_is_not_verified_takes_the_gates_and_no_agent() {
    let sandbox = with_blocks(&block(1, "").replace("pending", "completed").replace("Wired**: no", "Wired**: n/a"));
    let task = &sandbox.json("tasks")["tasks"][0];
    assert_eq!((&task["done"], &task["state"]), (&json!(true), &json!("ready")));
    sandbox.speckit("run").ok();
    assert!(sandbox.calls().is_empty() && sandbox.read(".claude/specs/notes/tasks.md").contains("Verified**: yes"));
}

#[test]
fn the_progress_log_only_grows_and_prompts_do_not() {
    let sandbox = with_blocks(&(1..=50).map(|id| block(id, "")).collect::<String>());
    sandbox.agent(&format!(
        r#"{SETS_FIELDS}
        complete; case $SPECKIT_TASKS in
        T-2) printf -- '---\nMy own entry.\n' >>"$dir/progress.md" ;;
        T-3) echo 'History, rewritten.' >"$dir/progress.md" ;;
        *) echo "Built $SPECKIT_TASKS." ;; esac"#
    ));
    sandbox.speckit("run --max-iterations 51").ok();
    let log = sandbox.read(".claude/specs/notes/progress.md");
    assert_eq!(log.lines().filter(|line| *line == "---").count(), 49, "{log}");
    assert!(log.contains("Built T-1.") && log.contains("My own entry.") && !log.contains("rewritten"));
    assert!(sandbox.prompt(1).contains("SHALL keep it") && !sandbox.prompt(2).contains("SHALL keep it"));
    assert!(sandbox.prompt(50).contains("Built T-30.") && !sandbox.prompt(50).contains("Built T-29."));
    assert!(sandbox.prompt(50).len() * 10 <= sandbox.prompt(22).len() * 11);
}

#[test]
fn a_spec_waits_for_those_it_depends_on_and_a_bad_dependency_is_named() {
    let sandbox = with_blocks(&block(1, ""));
    let depend = |spec: &str, on: &str| {
        sandbox.write(
            &format!(".claude/specs/{spec}/requirements.md"),
            format!("# Requirements\n\nSome.\n\n## Depends On\n\n- {on}\n"),
        )
    };
    depend("notes", "accounts");
    sandbox.speckit("run notes").exits(1).says("requirements.md:7: notes depends on `accounts`");
    depend("accounts", "None");
    sandbox.speckit("run notes").exits(1).says("accounts, which has no tasks");
    sandbox.write(".claude/specs/accounts/tasks.md", block(1, ""));
    depend("accounts", "notes");
    sandbox.speckit("run notes").exits(1).says("notes -> accounts -> notes");
    depend("accounts", "None");
    sandbox.speckit("run notes").exits(3).says("it depends on accounts");
    assert!(sandbox.calls().is_empty());
    assert_eq!(sandbox.json("run --all")["completed"], json!(["accounts", "notes"]));
}

#[test]
fn a_feature_keeps_its_id_when_another_project_gets_one_of_its_name() {
    for (first, state) in [("run", "done"), ("step", "active")] {
        let sandbox = Sandbox::project();
        let add = |project: &str| {
            sandbox.add_feature("001-auth", crate::support::sandbox::TASKS);
            sandbox.sh(&format!("mkdir -p {project}/.specify; touch {project}/.specify/x; mv specs {project}"));
            sandbox.commit();
        };
        add("web");
        sandbox.speckit(first).ok();
        add("api");
        let (web, api) = (sandbox.status("001-auth"), sandbox.status("api/specs/001-auth"));
        assert_eq!([&web["path"], &web["state"], &api["state"]], ["web/specs/001-auth", state, "todo"]);
        sandbox.agent("SPECKIT_FEATURE=${dir%%/*}; build");
        sandbox.speckit("run --all").ok();
        assert_eq!(sandbox.sh("cat */specs/*/tasks.md | grep -c 'x]'"), "6");
    }
}
