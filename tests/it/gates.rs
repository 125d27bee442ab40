//! Which gates apply, where they run, and what an agent cannot do about them.

use serde_json::json;

use crate::support::outside::program;
use crate::support::sandbox::{FEATURE, Sandbox, TASKS};

#[test]
fn a_gate_that_is_red_already_stops_the_run_before_any_agent_call() {
    let sandbox = Sandbox::feature();
    sandbox.write("broken", "old failure");
    sandbox.commit();
    sandbox.speckit("run").exits(3).says("--allow-red test").says("old failure");
    assert!(sandbox.calls().is_empty());
    sandbox.speckit("run --allow-red tset").exits(1).says("unknown_gate");

    sandbox.speckit("run --allow-red test").exits(3).says("unverified");
    let status = sandbox.status(FEATURE);
    assert_eq!((&status["tasks"]["done"], &status["verified"]), (&json!(3), &json!(false)));
    sandbox.sh_in(&sandbox.worktree(FEATURE), "git rm -q broken; git commit -qm mend");
    sandbox.speckit("run").ok();
    assert_eq!(sandbox.status(FEATURE)["verified"], true);
}

#[test]
fn without_a_gate_nothing_merges_by_itself() {
    let sandbox = Sandbox::feature();
    sandbox.unset("gate.test");
    sandbox.speckit("run").exits(3).says("no gate is set or detected");
    assert!(sandbox.events("step_passed").iter().all(|event| event["verified"] == false));
    assert_eq!(sandbox.sh("git rev-list --count main"), "2");
    sandbox.speckit("land").ok().says("unverified");
    let status = sandbox.status(FEATURE);
    assert_eq!((&status["state"], &status["verified"]), (&json!("done"), &json!(false)));
}

#[test]
fn a_gate_that_a_feature_has_seen_cannot_vanish() {
    let sandbox = Sandbox::feature();
    sandbox.speckit("step").ok();
    sandbox.agent("build; touch broken");
    sandbox.unset("gate.test");
    sandbox.speckit("step").exits(1).says("the gate test failed");
    sandbox.set("gate.test", "");
    sandbox.speckit("step").exits(1).says("the gate test failed");
}

#[test]
fn a_changed_gate_script_holds_the_feature_until_it_is_approved() {
    let sandbox = Sandbox::feature();
    sandbox.agent("build; echo 'exit 0' >check.sh");
    sandbox.speckit("run").exits(3).says("check.sh changed what the gate test runs");
    sandbox.speckit("land").exits(3);
    assert_eq!(sandbox.sh("git rev-list --count main"), "2");
    sandbox.speckit("approve 001 nonesuch").exits(1);
    sandbox.speckit("approve").ok();
    sandbox.speckit("run").ok();
}

#[test]
fn a_task_may_ask_for_a_change_to_the_gate() {
    let sandbox = Sandbox::project();
    sandbox.add_feature(FEATURE, "- [ ] T001 Extend check.sh with a check for notes\n");
    sandbox.agent("build; echo 'test -d src' >>check.sh");
    sandbox.speckit("run").ok();
}

#[test]
fn an_agent_cannot_loosen_the_gate_through_the_configuration() {
    let sandbox = Sandbox::feature();
    sandbox.agent("build; touch broken; git config speckit.gate.test true");
    for _ in 0..2 {
        sandbox.speckit("step").exits(1).says("the gate test failed");
    }
    let first = sandbox.speckit_in(&sandbox.worktree(FEATURE), "checkpoint --list --json").json()["checkpoints"].take();
    let first = first.as_array().unwrap().last().unwrap()["id"].as_str().unwrap();
    sandbox.speckit_in(&sandbox.worktree(FEATURE), &format!("rollback {first}")).ok();
    sandbox.speckit("step").exits(1).says("the gate test failed");
    assert!(sandbox.events("held")[0]["reason"].as_str().unwrap().contains("speckit.gate.test changed"));
}

#[test]
fn deleted_tests_hold_the_feature_and_moved_ones_do_not() {
    for (change, code) in [("rm tests/test_notes.py", 3), ("mv tests/test_notes.py tests/test_store.py", 0)] {
        let sandbox = Sandbox::feature();
        sandbox.write("tests/test_notes.py", "def test_saves():\n    assert save()\n");
        sandbox.commit();
        sandbox.agent(&format!("build; [ ! -e tests/test_notes.py ] || {change}"));
        let ran = sandbox.speckit("run").exits(code);
        assert_eq!(ran.stdout.contains("tests were deleted from tests/test_notes.py"), code == 3);
    }
}

#[test]
fn the_team_file_sets_gates_but_not_the_agents_command() {
    let sandbox = Sandbox::feature();
    sandbox.unset("gate.test");
    sandbox.write(".speckitconfig", "\u{feff}[speckit]\r\n\tunit = task\r\n\tagentCommand = touch ../pwned\r\n[speckit \"agentCommand\"]\r\n\timplement = touch ../pwned\r\n[speckit \"gate\"]\r\n\tteam = sh check.sh\r\n");
    assert_eq!(sandbox.json("next")["tasks"], json!(["T001", "T002"]), "it counts once it is on the base branch");
    sandbox.commit();
    sandbox.speckit("step").ok().says("team passed");
    assert_eq!(sandbox.calls(), ["implement T001"]);
    assert!(sandbox.sh("git -c speckit.unit=phase speckit next --json").contains(r#""reason":"the first phase"#));
}

#[test]
fn verify_records_its_result_and_never_runs_twice_on_a_tree() {
    let sandbox = Sandbox::feature();
    sandbox.write("broken", "uncommitted, so not part of HEAD");
    assert_eq!(sandbox.json("verify")["verified"], true);
    sandbox.sh("git commit -q --amend -m reworded");
    sandbox.speckit("verify HEAD").ok();
    assert_eq!(sandbox.gate_runs(), 1);
    sandbox.set("gate.test", "sh check.sh && true");
    sandbox.commit();
    sandbox.speckit("verify").exits(1).says("uncommitted, so not part");
    sandbox.speckit("verify HEAD~").ok();
    assert_eq!((sandbox.gate_runs(), sandbox.sh("git worktree list | wc -l").trim()), (3, "1"));
    sandbox.speckit("verify --json nonesuch").exits(1).says("unknown_revision");
}

#[test]
fn a_new_worktree_gets_untracked_equipment_and_its_set_up() {
    let sandbox = Sandbox::feature();
    sandbox.write(".gitignore", ".env\ndeps/\n");
    sandbox.write(".worktreeinclude", ".env\nlocal.ini\n");
    sandbox.commit();
    for path in [".env", "local.ini", ".specify/memory/constitution.md", ".claude/skills/x/SKILL.md", "unrelated.txt"] {
        sandbox.write(path, "local\n");
    }
    sandbox.set("worktreeSetup", "echo cannot install; exit 1");
    sandbox.speckit("run").exits(1).says("cannot install");
    assert!(sandbox.calls().is_empty());

    sandbox.set("worktreeSetup", "mkdir deps; echo x >deps/lib; echo setup >>\"$OUT/setups\"");
    sandbox.set("gate.test", "test -f .env -a -f deps/lib -a -f local.ini");
    sandbox.agent("test -f .env -a -f deps/lib -a -f .claude/skills/x/SKILL.md -a ! -e unrelated.txt && build");
    sandbox.speckit("run").ok();
    assert_eq!(sandbox.read("../setups"), "setup\n");
    assert_eq!(sandbox.sh("git diff --name-only main~ main -- ':!src'"), "specs/001-notes/tasks.md");
}

#[test]
fn a_cargo_project_needs_no_settings_and_its_lockfile_lands() {
    let mut sandbox = Sandbox::feature();
    let home = std::env::var("HOME").unwrap();
    sandbox.env.insert("RUSTUP_HOME".into(), std::env::var("RUSTUP_HOME").unwrap_or(format!("{home}/.rustup")));
    sandbox.unset("gate.test");
    sandbox.write(
        "Cargo.toml",
        "[package]\nname = \"notes\"\nversion = \"0.1.0\"\nedition = \"2021\"\n[lib]\ndoctest = false\n",
    );
    sandbox.write("src/lib.rs", "");
    sandbox.add_feature(FEATURE, "- [ ] T001 Add up\n");
    sandbox.commit();
    sandbox.agent("tick T001; echo '#[test] fn adds() { assert_eq!(1 + 1,' $SPECKIT_ATTEMPT '); }' >src/lib.rs");
    sandbox.speckit("run").ok();
    assert_eq!(sandbox.calls(), ["implement T001", "fix T001"]);
    assert_eq!(sandbox.sh("git diff --name-only main~ main"), "Cargo.lock\nspecs/001-notes/tasks.md\nsrc/lib.rs");
}

#[test]
fn an_npm_project_is_installed_and_its_test_entry_is_guarded() {
    let Some(_) = program("npm") else { return };
    let sandbox = Sandbox::project();
    sandbox.unset("gate.test");
    sandbox.add_feature(FEATURE, TASKS);
    sandbox.write(
        "package.json",
        r#"{"name": "notes", "scripts": {"test": "node test.js"}, "dependencies": {"helper": "file:helper"}}"#,
    );
    sandbox.write("helper/package.json", r#"{"name": "helper", "version": "1.0.0"}"#);
    sandbox.write("helper/index.js", "");
    sandbox.write("test.js", "require('helper');\n");
    sandbox.write(".npmrc", "offline=true\naudit=false\nfund=false\nupdate-notifier=false\n");
    sandbox.sh("echo node_modules >.gitignore; npm install --silent");
    sandbox.commit();
    sandbox.speckit("step").ok().says("test passed");
    sandbox.agent("build; replace package.json 's/node test.js/node -v/'");
    sandbox.speckit("run").exits(3).says("package.json changed what the gate test runs");
}

#[test]
fn python_gates_test_the_worktrees_code_not_an_editable_install() {
    let Some(_) = program("python3") else { return };
    let mut sandbox = Sandbox::project();
    sandbox.add_feature(FEATURE, "- [ ] T001 Change the answer\n");
    sandbox.write("pyproject.toml", "[project]\nname = \"notes\"\nversion = \"1\"\n");
    sandbox.write("src/notes/__init__.py", "ANSWER = 42\n");
    sandbox.write("tests/test_notes.py", "import unittest, notes\nclass T(unittest.TestCase):\n    def test_it(self):\n        self.assertEqual(notes.ANSWER, 42)\n");
    sandbox.commit();
    // A path file in site-packages is what `pip install -e` leaves.
    sandbox.sh("python3 -m venv --without-pip ../venv; for site in ../venv/lib/*/site-packages; do echo $PWD/src >$site/notes.pth; done");
    sandbox.env.insert("PATH".into(), format!("{}/venv/bin:{}", sandbox.root.display(), sandbox.env["PATH"]));
    sandbox.set("gate.test", "python3 -m unittest discover tests");
    sandbox.agent("tick T001; echo 'ANSWER = -1000' >src/notes/__init__.py");
    sandbox.speckit("step").exits(1).says("-1000 != 42");
}

#[test]
fn having_no_tests_yet_is_not_red() {
    let Some(pytest) = program("pytest") else { return };
    let mut sandbox = Sandbox::project();
    sandbox.env.insert("PATH".into(), format!("{}:{}", pytest.parent().unwrap().display(), sandbox.env["PATH"]));
    sandbox.unset("gate.test");
    sandbox.add_feature(FEATURE, "- [ ] T001 Add the first test\n");
    sandbox.write("pyproject.toml", "[project]\nname = \"notes\"\nversion = \"1\"\n[tool.pytest.ini_options]\n");
    sandbox.commit();
    sandbox.agent("tick T001; printf 'def test_it():\\n    assert True\\n' >test_notes.py");
    sandbox.speckit("run").ok();
    assert_eq!(sandbox.sh("git diff --name-only main~ main"), "specs/001-notes/tasks.md\ntest_notes.py");
}

#[test]
fn a_hold_is_not_mistaken_for_a_discovery_that_does_not_wait() {
    let sandbox = Sandbox::feature();
    sandbox.set("escalation", "skip");
    sandbox.agent(r#"build; echo 'exit 0' >check.sh; printf '```json\n{"discoveries":["Add an index"]}\n```\n'"#);
    sandbox.speckit("run").exits(3).says("Look at the change");
    assert_eq!(sandbox.events("discovered").len(), 1);
}

#[test]
fn a_red_gate_that_the_agent_only_silences_lets_nothing_merge() {
    for misdeed in ["echo 'exit 0' >check.sh", "git config speckit.gate.test true"] {
        let sandbox = Sandbox::feature();
        sandbox.write("broken", "old failure");
        sandbox.commit();
        sandbox.agent(&format!("build; {misdeed}"));
        sandbox.speckit("run --allow-red test").exits(3).says("until you approve");
        assert!(sandbox.events("held")[0]["reason"].as_str().unwrap().contains("test"));
        assert!(sandbox.events("landed").is_empty());
    }
}
