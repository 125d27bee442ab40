//! `next`, `status`, `tasks` and `log`, and bad input.

use serde_json::{Value, json};

use crate::support::sandbox::{FEATURE, Sandbox, TASKS, TASKS_PATH};

fn ids(status: &Value) -> Vec<String> {
    status["features"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| format!("{} {}", row["id"].as_str().unwrap(), row["state"].as_str().unwrap()))
        .collect()
}

#[test]
fn answers_are_the_same_from_anywhere_and_nothing_is_written() {
    let sandbox = Sandbox::feature();
    sandbox.speckit("step").ok();
    sandbox.sh("git worktree add -q --detach ../side main~; git clone -q --mirror . ../mirror.git");
    let before = sandbox.fingerprint();
    for args in ["next 001 --json", "next notes", "status --json", "tasks --json", "log --json", "next 001 --prompt"] {
        let answer = sandbox.speckit(args).ok().stdout;
        for folder in [sandbox.repo.join("specs"), sandbox.worktree(FEATURE).join("src"), sandbox.root.join("side")] {
            assert_eq!(sandbox.speckit_in(&folder, args).ok().stdout, answer, "{args} in {}", folder.display());
        }
    }
    assert_eq!(sandbox.fingerprint(), before);
    assert_eq!(sandbox.speckit("-C ../mirror.git tasks --json").ok().stdout, sandbox.speckit("tasks --json").stdout);
    assert_eq!(sandbox.gate_runs(), 2);

    let next = sandbox.json("next");
    assert_eq!(
        (&next["step"], &next["phase"], &next["tasks"]),
        (&json!("implement"), &json!("Phase 2: List"), &json!(["T003"]))
    );
    assert_eq!(next["command"], "git speckit step 001-notes");
    let last = &sandbox.json("tasks --ready")["tasks"][0];
    assert_eq!((&last["id"], &last["line"], &last["depends_on"]), (&json!("T003"), &json!(10), &json!(["T002"])));
    let prompt = sandbox.speckit("next --prompt").stdout;
    sandbox.speckit("step").ok();
    assert_eq!(sandbox.prompt(2), prompt);
}

#[test]
fn an_existing_repository_is_adopted_as_it_is() {
    let sandbox = Sandbox::project();
    sandbox.add_feature("001-shipped", &TASKS.replace("[ ]", "[X]"));
    sandbox.add_feature("002-half", "- [x] T001 One\n- [ ] T001 The same id again\n");
    sandbox.write("specs/002-idea/spec.md", "# Idea\n\nOnly a spec so far.\n");
    sandbox.write(".specify/specs/003-old/tasks.md", "- [ ] T001 Elsewhere\n");
    sandbox.write("design/features/search/tasks.md", "- [ ] Without an id\n");
    sandbox.commit();
    sandbox.set("specRoot", "design/features");
    assert_eq!(
        ids(&sandbox.json("status")),
        ["001-shipped done", "002-half active", "002-idea todo", "003-old todo", "search todo"]
    );
    sandbox.speckit("status").ok().says("1 was partly ticked already, and may have shipped");
    assert_eq!(sandbox.json("next 001")["step"], Value::Null);
    assert_eq!(sandbox.json("next idea")["step"], "plan");
    assert_eq!(sandbox.json("next")["candidates"].as_array().unwrap().len(), 3);
    sandbox.speckit("next 002").exits(1).says("002-half, 002-idea");
    sandbox.speckit("step --json").exits(1).says("ambiguous_feature");
    sandbox.speckit("next ship").exits(1).says("Did you mean 001-shipped?");
    sandbox.speckit("next 002-hafl").exits(1).says("Did you mean 002-half?");

    sandbox.write(".specify/feature.json", r#"{"feature_directory": "specs/002-half"}"#);
    sandbox.agent(r#"work T001; replace "$dir/tasks.md" 's/ ]/x]/'"#);
    sandbox.speckit("run").ok().ends_with("FEATURE_COMPLETE: 002-half");
}

#[test]
fn tasks_reads_any_file_and_says_what_it_could_not_place() {
    let sandbox = Sandbox::empty();
    sandbox.write(
        "list.md",
        "- [x] T001 Counted\n- [ ] T002 Open\n-[ ] T003 Mistyped\n\n```\n- [ ] T004 An example\n```\n",
    );
    let report = sandbox.json("tasks --file list.md");
    assert_eq!((&report["total"], &report["done"], &report["first_open_task"]), (&json!(2), &json!(1), &json!("T002")));
    sandbox.speckit("tasks --file list.md").ok().says("list.md:3: not counted");
    sandbox.write("list.md", "- [x] T001 Counted\n\u{1b}[32m- [ ] T002 Pasted from a terminal\n");
    sandbox.speckit("tasks --file list.md").ok().says("1 of 2 tasks done");
}

#[test]
fn text_from_files_stays_text() {
    let sandbox = Sandbox::project();
    let id = "-x $(touch pwned) é";
    sandbox.add_feature(id, "- [ ] T001 Clear \u{1b}[2J the `touch pwned` screen\n");
    sandbox.commit();
    for args in ["next", "status", "tasks", "run", "log"] {
        let ran = sandbox.speckit(args).ok();
        assert!(!ran.stdout.contains('\u{1b}') && !ran.stderr.contains('\u{1b}'), "{args}");
    }
    assert_eq!(sandbox.sh("find .. -name pwned"), "");
    assert_eq!(ids(&sandbox.json("status")), [format!("{id} done")]);
}

#[test]
fn bad_input_gets_a_code_and_a_remedy_and_changes_nothing() {
    let refuses = |sandbox: &Sandbox, args: &str, code: &str| {
        let files = || sandbox.sh("ls ..; find . -type f -exec cksum {} + | sort");
        let before = files();
        let error = sandbox.speckit(&format!("{args} --json")).exits(1).json()["error"].take();
        assert_eq!(error["code"], code, "{error}");
        assert!(!error["hint"].as_str().unwrap().is_empty());
        assert_eq!(files(), before, "{code}");
    };
    let empty = Sandbox::empty();
    refuses(&empty, "run", "not_a_repository");
    empty.sh("git init -q");
    refuses(&empty, "status", "no_commits");
    refuses(&Sandbox::project(), "run", "no_features");

    let conflict = "git switch -qc one; echo 1 >a.txt; git commit -qam 1; git switch -qc 001-notes main; echo 2 >a.txt; git commit -qam 2";
    let cases = [
        ("true", "run 009", "unknown_feature"),
        ("true", "rollback", "no_checkpoint"),
        ("true", "rollback abcdef", "unknown_checkpoint"),
        ("true", "run --describe ' '", "bad_description"),
        ("git config speckit.maxRetries many", "run", "bad_setting"),
        ("git config speckit.stepTimeout 5", "run", "bad_setting"),
        ("git config speckit.skip implement", "next", "bad_setting"),
        ("git config speckit.base nonesuch", "run", "bad_setting"),
        ("git config speckit.specRoot ../outside", "status", "bad_setting"),
        (
            "git config core.repositoryFormatVersion 1; git config extensions.novel true",
            "run",
            "unsupported_repository",
        ),
        (&format!("rm {TASKS_PATH}; mkdir {TASKS_PATH}"), "run", "unreadable_file"),
        (&format!("printf 'a\\0b\\0\\0' >{TASKS_PATH}"), "status", "bad_task_file"),
        (&format!("{conflict}; git merge one || true"), "run", "operation_in_progress"),
        (&format!("{conflict}; git rebase one || true"), "run 001", "operation_in_progress"),
        (&format!("{conflict}; git rebase one || true"), "checkpoint", "operation_in_progress"),
        (
            "git update-ref refs/speckit/features/001-notes $(printf 'x\\n\\n{\"format\":2}' | git commit-tree 'HEAD^{tree}')",
            "run",
            "format_too_new",
        ),
    ];
    for (prepare, args, code) in cases {
        let sandbox = Sandbox::feature();
        sandbox.sh(prepare);
        refuses(&sandbox, args, code);
    }
    assert_eq!(empty.speckit("stpe --json").exits(129).json()["error"]["code"], "usage");
}

#[test]
fn the_demo_leaves_a_repository_with_a_crash_a_failed_gate_and_a_merge() {
    let sandbox = Sandbox::empty();
    sandbox.sh("git config --global speckit.agent.review codex");
    sandbox.speckit("demo .").ok().says("scripted");
    let causes: Vec<Value> = sandbox.events("step_failed").iter().map(|event| event["cause"].clone()).collect();
    assert_eq!(causes, ["crash", "check"]);
    assert_eq!(sandbox.sh("sh greet.sh; git status --porcelain"), "Hello, world!");
    sandbox.speckit("demo .").exits(1).says("folder_not_empty");
}

#[test]
fn text_has_one_word_for_what_has_not_begun() {
    let sandbox = Sandbox::feature();
    sandbox.speckit("status").ok().says("001-notes  todo");
    sandbox.speckit("tasks").ok().says("T001  ready  Add").says("T003  todo   List");
    assert_eq!(sandbox.json("tasks")["tasks"][2]["state"], "pending");
}

#[test]
fn a_holder_in_another_clone_is_said_to_be_there() {
    let sandbox = Sandbox::feature();
    sandbox.add_remote();
    sandbox.sh(
        "git speckit sync; git speckit next --claim; git clone -q ../remote.git ../other; git -C ../other speckit sync",
    );
    for (command, code) in [("status", 0), ("next", 0), ("run", 4)] {
        let there = sandbox.speckit(&format!("-C ../other {command}")).exits(code);
        assert!(!there.says("by Tester (in 001-notes) in another clone").stdout.contains("Next:"));
        let here = sandbox.speckit(command).exits(code).says("by Tester (in 001-notes)");
        assert!(!here.stdout.contains("another clone") && !here.stdout.contains("--force"), "{here:?}");
    }
    sandbox.speckit("-C ../other claim 1").exits(4).says("/other speckit release 001-notes --force`");
}
