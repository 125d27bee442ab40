//! `git speckit mcp` with the protocol's official client, and with Claude Code on a scripted model.

use serde_json::{Value, json};

use crate::support::mcp::{HANDSHAKE, STATELESS};
use crate::support::model::Model;
use crate::support::outside;
use crate::support::sandbox::{FEATURE, Finish, Sandbox, TASKS, TASKS_PATH};

/// Claims a step and does it, cancels `done` when its gate is heard from, and calls it again.
const SCRIPT: &str = r#"
const [package, version, tasks] = process.argv.slice(2);
const fs = require("node:fs");
const load = require("node:module").createRequire(fs.realpathSync(package) + "/package.json");
const { Client } = load("@modelcontextprotocol/client");
const { StdioClientTransport } = load("@modelcontextprotocol/client/stdio");
(async () => {
  const mode = version < "2026" ? "legacy" : { pin: version };
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
  const errors = [];
  client.onerror = (error) => errors.push(error.message);
  await client.connect(new StdioClientTransport({ command: "git-speckit", args: ["mcp"], env: process.env }));
  const call = async (name, args, options) =>
    JSON.parse((await client.callTool({ name, arguments: args }, options)).content[0].text);
  const tools = (await client.listTools()).tools.map((tool) => tool.name);
  const { claim, worktree } = await call("next", { claim: true });
  fs.writeFileSync(`${worktree}/${tasks}`, fs.readFileSync(tasks, "utf8").replace(/\[ \] (T00[12])/g, "[x] $1"));
  fs.writeFileSync(`${worktree}/slow`, "");
  const stop = new AbortController();
  const onprogress = ({ message }) => message === "gate test: still testing" && stop.abort();
  const cancelled = await call("done", { claim }, { onprogress, signal: stop.signal }).then(() => false, () => true);
  fs.writeFileSync(`${process.env.OUT}/go`, "");
  const done = await call("done", { claim });
  console.log(JSON.stringify({ version: client.getNegotiatedProtocolVersion(), tools, cancelled, done, errors }));
  await client.close();
})();
"#;

#[test]
fn the_official_client_claims_cancels_and_finishes() {
    let (Some(_), Some(package)) = (outside::program("node"), outside::npm_package("@modelcontextprotocol/client"))
    else {
        return;
    };
    for version in [HANDSHAKE, STATELESS] {
        let sandbox = Sandbox::feature();
        sandbox.set("gate.test", r#"[ ! -e slow ] || [ -e "$OUT/go" ] || { echo still testing; sleep 100; }"#);
        let script = sandbox.root.join("client.cjs");
        std::fs::write(&script, SCRIPT).unwrap();
        let ran = sandbox.command(&sandbox.repo, "node").arg(script).arg(&package).args([version, TASKS_PATH]).finish();
        let seen: Value = serde_json::from_str(&ran.ok().stdout).unwrap();
        assert_eq!((&seen["version"], &seen["tools"][0]), (&json!(version), &json!("next")));
        assert_eq!((&seen["cancelled"], &seen["done"]["verified"]), (&json!(true), &json!(true)), "{seen}");
        assert_eq!(seen["errors"], json!([]));
        assert_eq!(sandbox.status(FEATURE)["tasks"]["done"], 2);
    }
}

#[test]
fn claude_code_does_a_step_through_the_tools() {
    let Some(claude) = outside::program("claude") else { return };
    let sandbox = Sandbox::feature();
    let (worktree, tool) = (sandbox.worktree(FEATURE), |name: &str| format!("mcp__speckit__{name}"));
    let tasks = worktree.join(TASKS_PATH);
    let model = Model::start(json!([
        {"tool": tool("next"), "input": {"claim": true}},
        {"tool": tool("done"), "input": {"worktree": worktree}},
        {"write": worktree.join("store.txt"), "content": "a store\n"},
        {"tool": "Read", "input": {"file_path": tasks}},
        {"write": tasks, "content": TASKS.replacen("[ ]", "[x]", 2)},
        {"tool": tool("done"), "input": {"worktree": worktree}},
        {"text": "Finished."},
    ]));
    let servers = json!({"mcpServers": {"speckit": {"type": "stdio", "command": "git-speckit", "args": ["mcp"]}}});
    sandbox.write(".mcp.json", servers.to_string());
    std::fs::create_dir(worktree.parent().unwrap()).unwrap();
    let mut command = sandbox.command(&sandbox.repo, claude.to_str().unwrap());
    command.envs(model.configure("claude", &sandbox.root.join("home")));
    command.args(["-p", "Do the next step.", "--model", Model::name("claude"), "--permission-mode", "acceptEdits"]);
    command.args(["--allowedTools", "mcp__speckit", "--add-dir"]).arg(worktree.parent().unwrap());
    command.finish().ok().says("Finished.");

    let request = model.requests().into_iter().max_by_key(|request| request.tool_results.len()).unwrap();
    let results = &request.tool_results;
    assert!(request.body.to_string().contains("The loop: call `next`"), "the instructions reach the model");
    assert!(results[0].contains("Add the store"), "{}", results[0]);
    assert!(results[1].contains("not_done") && results[1].contains(r#""is_error":true"#), "{}", results[1]);
    assert!(results[5].contains("test passed"), "{results:#?}");
    assert_eq!(sandbox.sh_in(&worktree, "git show HEAD:store.txt"), "a store");
}
