//! `git speckit mcp`, driven with raw JSON-RPC.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::mcp::{Client, HANDSHAKE, STATELESS};
use crate::support::sandbox::{FEATURE, Sandbox, TASKS, TASKS_PATH, wait_until};

/// Claims the next step and does it honestly. Returns the arguments that name the claim, and its worktree.
fn claim_and_work(sandbox: &Sandbox, client: &mut Client, feature: &str) -> (Value, PathBuf) {
    let next = client.call("next", json!({"claim": true, "feature": feature}));
    let worktree = PathBuf::from(next["worktree"].as_str().unwrap());
    assert!(next["prompt"].as_str().unwrap().contains(worktree.to_str().unwrap()));
    let path = worktree.join(format!("specs/{feature}/tasks.md"));
    for task in next["tasks"].as_array().unwrap().iter().map(|task| task.as_str().unwrap()) {
        std::fs::write(worktree.join(format!("{feature}-{task}.txt")), task).unwrap();
        std::fs::write(&path, sandbox.read(&path).replace(&format!("[ ] {task}"), &format!("[x] {task}"))).unwrap();
    }
    (json!({"claim": next["claim"]}), worktree)
}

fn with(claim: &Value, name: &str, value: impl Into<Value>) -> Value {
    json!({"claim": claim["claim"], name: value.into()})
}

/// A gate that, in a worktree with a file `NAME.slow`, starts a child and waits until it is let go.
fn slow_gate(sandbox: &Sandbox) {
    let script = r#"for file in *.slow; do
        [ -e "$file" ] || continue
        name=${file%.slow}; echo "testing $name"
        sh -c 'echo $$ >"$OUT/$0.pid"; touch "$OUT/$0"; until [ -e "$OUT/$0.go" ] || [ ! -d "$OUT" ]; do sleep 0.02; done' $name
    done"#;
    sandbox.set("gate.test", script);
}

#[test]
fn an_agent_builds_a_feature_in_either_lifecycle() {
    for version in [HANDSHAKE, STATELESS] {
        let sandbox = Sandbox::feature();
        let mut client = Client::start(&sandbox, version);
        assert!(client.greeting.to_string().contains(version));
        assert!(client.greeting["instructions"].as_str().unwrap().contains("`done`"));

        let (claim, worktree) = claim_and_work(&sandbox, &mut client, FEATURE);
        std::fs::write(worktree.join("broken"), "two is not three").unwrap();
        let refusal = client.refused("done", claim.clone(), "not_done");
        assert!(refusal["error"]["message"].as_str().unwrap().contains("two is not three"));
        std::fs::remove_file(worktree.join("broken")).unwrap();
        let done = client.call("done", claim.clone());
        assert_eq!((&done["tasks"], &done["verified"]), (&json!(["T001", "T002"]), &json!(true)));
        client.refused("done", claim, "claim_superseded");

        claim_and_work(&sandbox, &mut client, FEATURE);
        client.call("done", json!({"worktree": worktree}));
        let last = client.call("next", json!({"claim": true}));
        assert_eq!((&last["step"], &last["claim"]), (&json!("land"), &Value::Null));
        assert_eq!(sandbox.status(FEATURE)["tasks"]["done"], 3);
        assert_eq!(sandbox.sh("git status --porcelain"), "");
        assert_eq!(client.close().ok().stderr, "");
    }
}

#[test]
fn the_tools_are_described_briefly_and_none_decides_for_the_user() {
    let mut client = Client::start(&Sandbox::feature(), STATELESS);
    let listing = client.request("tools/list", json!({}))["result"]["tools"].take();
    let names: Vec<&str> = listing.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect();
    let expected =
        "next done progress claim release block discover checkpoint rollback status tasks graph context board report";
    assert_eq!(names.join(" "), expected);
    assert!(listing.to_string().len() < 6000, "{listing}");
    for tool in listing.as_array().unwrap() {
        let mut properties = tool["inputSchema"]["properties"].as_object().unwrap().values();
        assert!(properties.all(|property| property["type"].is_string()), "{tool}");
    }
    assert_eq!(client.request("tools/call", json!({"name": "approve"}))["error"]["code"], -32602);
}

#[test]
fn looking_gives_what_the_command_line_prints_and_changes_nothing() {
    let sandbox = Sandbox::feature();
    sandbox.speckit("step").ok();
    let (before, mut client) = (sandbox.fingerprint(), Client::start(&sandbox, HANDSHAKE));
    for (tool, arguments, command) in [
        ("next", json!({}), "next"),
        ("next", json!({"feature": "", "claim": null}), "next"),
        ("status", json!({"feature": "1"}), "status 1"),
        ("tasks", json!({"only": "ready"}), "tasks --ready"),
        ("tasks", json!({"only": "blocked"}), "tasks --blocked"),
    ] {
        assert_eq!(client.call(tool, arguments), sandbox.json(command), "{command}");
    }
    let graph = client.call("graph", json!({}));
    assert_eq!((&graph["critical_path"], &graph["waves"]), (&json!(["T003"]), &sandbox.json("graph")["waves"]));
    assert_eq!(client.call("context", json!({"task": "T003"}))["gates"][0]["command"], "sh check.sh");
    assert_eq!(client.call("report", json!({}))["steps"], sandbox.json("report")["steps"]);
    let board = client.call("board", json!({"all": true}))["worktrees"].take();
    assert!(
        board.as_array().unwrap().iter().any(|row| row["feature"] == FEATURE && row["verdict"].is_string()),
        "{board}"
    );
    let unknown = client.refused("status", json!({"feature": "nope"}), "unknown_feature");
    assert_eq!(unknown, sandbox.speckit("status nope --json").json());
    assert_eq!(sandbox.fingerprint(), before);
}

#[test]
fn long_lists_are_cut_to_what_is_unfinished_and_counted() {
    let sandbox = Sandbox::project();
    let task = |number| format!("- [{}] T{number:04} Write part {number}\n", if number <= 500 { 'x' } else { ' ' });
    sandbox.add_feature(FEATURE, &(1..=2000).map(task).collect::<String>());
    sandbox.commit();
    let mut client = Client::start(&sandbox, STATELESS);
    for tool in ["tasks", "graph"] {
        let reply = client.call(tool, json!({}));
        assert!(reply.to_string().len() < 8500, "{reply}");
        assert_eq!(reply["tasks"][0]["id"], "T0501");
        assert_eq!(reply["omitted"]["tasks"], 2000 - reply["tasks"].as_array().unwrap().len());
    }
    assert_eq!(client.call("tasks", json!({"limit": 200}))["omitted"], json!({"tasks": 1800}));
}

#[test]
fn mistakes_are_explained_and_the_server_goes_on() {
    let sandbox = Sandbox::empty();
    let mut client = Client::start(&sandbox, HANDSHAKE);
    client.refused("status", json!({}), "not_a_repository");
    sandbox.add_feature(FEATURE, TASKS);
    sandbox.sh("git init -q && git add -A && git commit -qm start && git clone -q . ../other && git clone -q . inner");
    client.write_line("this is not JSON");
    assert!(client.refused("tasks", json!({"ready": true}), "usage").to_string().contains("`only`"));
    client.refused("progress", json!({"claim": "x"}), "usage");
    client.refused("rollback", json!({}), "usage");
    client.refused("done", json!({}), "no_claim");
    for path in ["../other", "inner", "missing"] {
        client.refused("checkpoint", json!({"worktree": path}), "unknown_worktree");
    }
    sandbox.set("unit", "sideways");
    client.refused("next", json!({}), "bad_setting");
    sandbox.set("unit", "task");
    assert_eq!(client.call("next", json!({}))["tasks"], json!(["T001"]));
}

#[test]
fn an_agent_cannot_loosen_its_gates_during_its_claim() {
    let sandbox = Sandbox::feature();
    let mut client = Client::start(&sandbox, STATELESS);
    let (claim, worktree) = claim_and_work(&sandbox, &mut client, FEATURE);
    std::fs::write(worktree.join("broken"), "red").unwrap();
    for command in ["true", "''"] {
        sandbox.sh(&format!("git config speckit.gate.test {command}"));
        client.refused("done", claim.clone(), "not_done");
    }
    // Nor does it help to start another server, or to claim the step anew.
    let mut client = Client::start(&sandbox, STATELESS);
    sandbox.sh("git config speckit.gate.test true");
    client.call("release", claim);
    let (claim, _) = claim_and_work(&sandbox, &mut client, FEATURE);
    client.refused("done", claim, "not_done");
}

#[test]
fn progress_is_recorded_without_secrets_and_renews_the_lease() {
    let mut sandbox = Sandbox::feature();
    sandbox.env.insert("SERVICE_TOKEN".into(), "a-made-up-secret-value".into());
    let mut client = Client::start(&sandbox, STATELESS);
    let (claim, worktree) = claim_and_work(&sandbox, &mut client, FEATURE);
    let first = client.call("progress", with(&claim, "note", "tried\n a-made-up-secret-value"));
    assert!(first["note"].as_str().is_some_and(|note| note.starts_with("tried ") && !note.contains("made-up")));
    sandbox.set("lease", "30days");
    let second = sandbox.speckit_in(&worktree, "progress -m 'store is written' --json").ok().json();
    assert!(second["expires"].as_str().unwrap()[..10] > first["expires"].as_str().unwrap()[..10]);
    sandbox.speckit("log").says("store is written");
    let attempt = client.call("report", json!({}))["features"][0]["attempts"][0].take();
    assert_eq!((&attempt["outcome"], &attempt["note"]), (&json!("running"), &json!("store is written")));
    client.call("release", claim.clone());
    client.refused("progress", with(&claim, "note", "late"), "claim_superseded");
}

#[test]
fn a_claim_names_the_worktree_to_save_and_take_back() {
    let sandbox = Sandbox::feature();
    let mut client = Client::start(&sandbox, HANDSHAKE);
    let (claim, worktree) = claim_and_work(&sandbox, &mut client, FEATURE);
    let saved = client.call("checkpoint", with(&claim, "label", "before the rewrite"));
    std::fs::write(worktree.join("broken"), "").unwrap();
    sandbox.write("a.txt", "the user's edit");
    let restored = client.call("rollback", with(&claim, "id", saved["id"].clone()));
    assert_eq!(restored["files"], json!([{"path": "broken", "status": "deleted"}]));
    assert_eq!(sandbox.read("a.txt"), "the user's edit");
    client.call("done", claim);
}

#[test]
fn a_task_is_claimed_then_blocked_and_a_discovery_waits_for_the_user() {
    let sandbox = Sandbox::feature();
    sandbox.sh("git worktree add -q ../side -b feature/001-notes");
    let mut client = Client::start(&sandbox, STATELESS);
    let claim = client.call("claim", json!({"feature": "1", "task": "T001", "worktree": "../side"}));
    client.refused("claim", json!({"feature": "1", "task": "T001"}), "claim_held");
    assert_eq!(client.call("discover", with(&claim, "title", "Handle a full disk"))["found_in"], "T001");
    assert_eq!(sandbox.read(format!("../side/{TASKS_PATH}")), TASKS);
    client.call("block", with(&claim, "reason", "which folder?"));
    assert_eq!(client.call("tasks", json!({"only": "blocked"}))["tasks"][0]["waits_for"], json!(["which folder?"]));
    assert_eq!(sandbox.status(FEATURE)["holders"], json!([]));
}

#[test]
fn what_a_tool_records_is_shared_while_the_server_runs() {
    let sandbox = Sandbox::feature();
    let remote = sandbox.add_remote();
    sandbox.speckit("sync").ok();
    let mut client = Client::start(&sandbox, STATELESS);
    client.call("block", json!({"feature": FEATURE, "reason": "no key yet"}));
    assert!(sandbox.sh_in(&remote, "git log --all --format=%s").contains("blocked: no key yet"));
}

#[test]
fn a_long_done_reports_progress_and_is_cancelled_by_itself() {
    let sandbox = Sandbox::feature();
    sandbox.add_feature("002-tags", TASKS);
    sandbox.commit();
    slow_gate(&sandbox);
    let mut client = Client::start(&sandbox, STATELESS);
    let [(one, first), (_, second)] = [(FEATURE, "one"), ("002-tags", "two")].map(|(feature, name)| {
        let (claim, worktree) = claim_and_work(&sandbox, &mut client, feature);
        std::fs::write(worktree.join(format!("{name}.slow")), "").unwrap();
        let id = client.begin("done", claim.clone());
        sandbox.wait_for(name);
        (claim, id)
    });
    let progress = client.wait_for(|message| message["params"]["message"] == "gate test: testing one");
    assert_eq!(progress["params"]["progressToken"], "done");

    client.notify("notifications/cancelled", json!({"requestId": first}));
    wait_until("the cancelled gate to end", || !sandbox.is_running("one"));
    assert!(sandbox.is_running("two"));
    let status = client.call("status", json!({"feature": FEATURE}))["features"][0].take();
    assert_eq!(status["holders"].as_array().unwrap().len(), 1);
    sandbox.let_go("two");
    assert_eq!(client.finish(second)["verified"], true);

    sandbox.let_go("one");
    assert_eq!(client.call("done", one)["tasks"], json!(["T001", "T002"]));
    assert_eq!((sandbox.events("step_passed").len(), sandbox.events("step_failed").len()), (2, 0));
    assert!(client.unread.iter().all(|message| message["id"] != first));
}

#[test]
fn no_gate_outlives_the_server_and_the_claim_does() {
    for ending in ["signal", "closed"] {
        let sandbox = Sandbox::feature();
        slow_gate(&sandbox);
        let mut client = Client::start(&sandbox, HANDSHAKE);
        let (claim, worktree) = claim_and_work(&sandbox, &mut client, FEATURE);
        std::fs::write(worktree.join("gate.slow"), "").unwrap();
        client.begin("done", claim.clone());
        sandbox.wait_for("gate");
        if ending == "signal" {
            let _still_open = client.server.stdin.take();
            sandbox.sh(&format!("kill {}", client.server.id()));
            client.close().exits(130);
        } else {
            client.close().ok();
        }
        assert!(!sandbox.is_running("gate"));
        sandbox.let_go("gate");
        assert_eq!(Client::start(&sandbox, HANDSHAKE).call("done", claim)["verified"], true);
    }
}
