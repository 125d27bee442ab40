//! `verify --check` and `why`.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::sandbox::{FEATURE, Sandbox};

const BRANCH: &str = "feature/001-notes";
const RECORDS: &str = "'refs/notes/*:refs/notes/*' 'refs/speckit/features/*:refs/speckit/features/*'";

/// Both steps write to `shared.txt`, and each task to a file of its own.
fn built() -> Sandbox {
    let sandbox = Sandbox::project();
    let tasks = "## Phase 1: Store\n\n- [ ] T001 [US1] Add the store (FR-001)\n\
                 - [ ] T002 Save in src/001-notes-T002.txt (FR-009)\n\n## Phase 2: List\n\n- [ ] T003 List them, FR-002\n";
    sandbox.add_feature(FEATURE, tasks);
    let spec = "# Notes\n\n### User Story 1 - Keep notes\n\n- **FR-001**: It is saved.\n- **FR-002**: It is listed.\n";
    sandbox.write("specs/001-notes/spec.md", spec);
    sandbox.commit();
    sandbox.agent("build; echo $SPECKIT_TASKS >>shared.txt");
    sandbox.speckit("run --land none").ok();
    sandbox
}

fn origin(sandbox: &Sandbox, folder: &std::path::Path, place: &str) -> Value {
    sandbox.speckit_in(folder, &format!("why {place} --json")).ok().json()["origins"][0].take()
}

fn task_ids(origin: &Value) -> Vec<&str> {
    let tasks = origin["steps"].as_array().unwrap().iter().flat_map(|step| step["tasks"].as_array().unwrap());
    tasks.map(|task| task["id"].as_str().unwrap()).collect()
}

/// One commit, detached, with no branch at all.
fn ci_checkout(sandbox: &Sandbox, branch: &str) -> PathBuf {
    sandbox.sh(&format!(
        "git init -q ../ci && cd ../ci && git remote add origin \"file://$OUT/repo\"
         git fetch -q --depth 1 \"file://$OUT/repo\" {branch} && git checkout -q --detach FETCH_HEAD"
    ));
    sandbox.root.join("ci")
}

#[test]
fn the_check_follows_the_tree_and_the_commands_and_runs_nothing() {
    let sandbox = built();
    let (worktree, runs, before) = (sandbox.worktree(FEATURE), sandbox.gate_runs(), sandbox.fingerprint());
    assert_eq!(sandbox.json(&format!("verify --check {BRANCH}"))["verified"], true);
    sandbox.speckit("verify --check nowhere").exits(1).says("unknown_revision");
    assert_eq!(sandbox.fingerprint(), before);
    sandbox.sh_in(&worktree, "git commit -q --amend -m reworded");
    sandbox.speckit_in(&worktree, "verify --check").ok().says("test passed");

    sandbox.set("gate.test", "sh check.sh strict");
    sandbox.speckit_in(&worktree, "verify --check").exits(1).says("test ran on it as `sh check.sh`");
    sandbox.set("gate.test", "sh check.sh");
    sandbox.sh_in(&worktree, "echo More >>specs/001-notes/plan.md && git commit -qam words");
    let report = sandbox.speckit_in(&worktree, "verify --check --json").exits(1).json();
    assert_eq!((&report["missing"], &report["error"]["code"]), (&json!(["test"]), &json!("unverified")));
    assert_eq!(report["last_verified"], sandbox.sh_in(&worktree, "git rev-parse HEAD^"));
    assert_eq!(sandbox.gate_runs(), runs);
    sandbox.speckit_in(&worktree, "verify").ok();
    sandbox.speckit_in(&worktree, "verify --check").ok();
}

#[test]
fn the_check_works_in_a_shallow_checkout_without_branches_or_settings() {
    let sandbox = built();
    let ci = ci_checkout(&sandbox, BRANCH);
    sandbox.speckit_in(&ci, "verify --check").exits(1).says("refs/notes/speckit-gates");
    sandbox.sh_in(&ci, "git fetch -q --depth 1 origin +refs/notes/speckit-gates:refs/notes/speckit-gates");
    sandbox.speckit_in(&ci, "verify --check").ok();
    sandbox.unset("gate.test");
    sandbox.speckit_in(&ci, "verify --check").ok();

    sandbox.write(".speckitconfig", "[speckit \"gate\"]\ntest = sh check.sh\nlint = true\n");
    sandbox.commit();
    sandbox.sh_in(&ci, "git fetch -q --depth 1 origin main");
    sandbox.speckit_in(&ci, "verify --check").exits(1).says("lint has no record");
    assert_eq!(origin(&sandbox, &ci, "shared.txt:1")["certain"], false);
}

#[test]
fn a_line_leads_to_its_task_requirement_agent_and_gates() {
    let sandbox = built();
    let worktree = sandbox.worktree(FEATURE);
    let found = origin(&sandbox, &worktree.join("src"), "../shared.txt:2:7");
    assert_eq!((&found["feature"], &found["certain"]), (&json!(FEATURE), &json!(true)));
    let step = &found["steps"][0];
    assert_eq!((&step["agent"], &step["gates"][0]["result"]), (&json!("custom"), &json!("passed")));
    assert_eq!(step["tasks"][0]["requirements"], json!([{"id": "FR-002", "line": 6, "text": "It is listed."}]));
    (sandbox.speckit_in(&worktree, "why src/001-notes-T002.txt").ok())
        .says("US1 Keep notes (specs/001-notes/spec.md:3)")
        .says("(FR-009) (names this file)")
        .says("FR-009 is not defined");

    sandbox.sh("echo x >>a.txt && git commit -qam moved");
    sandbox.sh_in(&worktree, "git rebase -q main && git mv shared.txt 'né 1.txt' && git commit -qm rename");
    sandbox.sh_in(&worktree, "echo mine >>'né 1.txt'");
    let whole = sandbox.speckit_in(&worktree, "why 'né 1.txt' --json").ok().json()["origins"].take();
    let tasks: Vec<_> = whole.as_array().unwrap().iter().map(task_ids).collect();
    assert_eq!(tasks, [vec!["T001", "T002"], vec!["T003"], vec![]]);
    assert_eq!(whole[2]["remark"], "not committed yet");
    sandbox.speckit("why a.txt:8").ok().says("no feature is known");
    for bad in ["a.txt:99", "a.txt:0", "missing.txt", "specs", "../agent.sh", "-- --help"] {
        sandbox.speckit(&format!("why {bad}")).exits(1).says("cannot_blame");
    }
}

#[test]
fn a_squash_is_seen_through_as_far_as_the_records_allow() {
    for land in
        ["git speckit land --land local", "git merge -q --squash feature/001-notes && git commit -qm 'Notes (#7)'"]
    {
        let sandbox = built();
        sandbox.sh_in(&sandbox.worktree(FEATURE), "echo by hand >>shared.txt && git commit -qam 'Add a line'");
        sandbox.sh(land);
        sandbox.sh("{ echo later; cat shared.txt; } >new && mv new shared.txt && git commit -qam later");
        let exact = origin(&sandbox, &sandbox.repo, "shared.txt:3");
        assert_eq!((task_ids(&exact), &exact["certain"]), (vec!["T003"], &json!(true)), "{land}");
        sandbox.speckit("why shared.txt:4").ok().says("outside any recorded step").says("Add a line");

        sandbox.sh("git clone -q --single-branch \"file://$OUT/repo\" ../fresh");
        let fresh = sandbox.root.join("fresh");
        assert_eq!(task_ids(&origin(&sandbox, &fresh, "shared.txt:3")), ["T001", "T002", "T003"]);
        sandbox.speckit_in(&fresh, "why shared.txt:3").ok().says("Unsure").says("git speckit sync");

        sandbox.sh_in(&fresh, &format!("git fetch -q origin {RECORDS}"));
        assert_eq!(task_ids(&origin(&sandbox, &fresh, "src/001-notes-T003.txt:1")), ["T003"]);
        sandbox
            .speckit_in(&fresh, "why src/001-notes-T003.txt:1")
            .ok()
            .says("It is listed.")
            .says("implement by custom");
        sandbox.speckit_in(&fresh, "why shared.txt:3").ok().says("2 steps changed the file");
    }
}
