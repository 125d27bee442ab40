//! `init`: what it finds, what it writes, and that `--uninstall` takes all of it back.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::model::Model;
use crate::support::outside;
use crate::support::sandbox::{Finish, Sandbox};

const AGENTS: [&str; 5] = ["claude", "codex", "gemini", "opencode", "copilot"];

/// Every name, mode, link and byte, apart from the object store and the tool's locks.
pub fn everything(sandbox: &Sandbox) -> String {
    sandbox.sh("git for-each-ref
         list() { find . \\( -path ./.git/objects -o -path ./.git/speckit -o -path ./.git/refs \\) -prune -o \"$@\"; }
         list -print | sort; list -type f -perm -100 -print | sort; list -type l -exec readlink {} \\; | sort
         list -type f -exec cksum {} + | sort")
}

fn actions(report: &Value) -> Vec<&str> {
    report["changes"].as_array().unwrap().iter().map(|change| change["action"].as_str().unwrap()).collect()
}

fn parsed(sandbox: &Sandbox, path: &str) -> Value {
    serde_json::from_str(&sandbox.read(path)).unwrap()
}

#[test]
fn it_shows_what_it_found_and_leaves_no_trace_when_taken_back() {
    let sandbox = Sandbox::feature();
    sandbox.write(".kiro/specs/login/requirements.md", "# Login\n");
    sandbox.sh("git remote add origin https://github.com/acme/demo.git");
    let before = sandbox.fingerprint();
    let found = sandbox.json("init")["found"].take();
    let layouts = json!([{"layout": "speckit", "root": "specs", "features": 1}, {"layout": "kiro", "root": ".kiro/specs", "features": 1}]);
    assert_eq!(found["layouts"], layouts);
    assert_eq!(found["gates"], json!([{"name": "test", "command": "sh check.sh"}]));
    assert_eq!([&found["agent"], &found["base"], &found["forge"]], ["custom", "main", "GitHub"]);
    sandbox.speckit("init").ok().says("unchanged  .git/hooks/pre-push").ends_with("Next: git speckit status");
    sandbox.speckit("init --uninstall").ok().says("removed  .git/hooks/pre-push");
    assert_eq!(sandbox.fingerprint(), before);
    sandbox.speckit("init --uninstall").ok().says("Nothing was installed");
    assert_eq!(sandbox.gate_runs() + sandbox.calls().len(), 0);
}

#[test]
fn it_works_before_the_first_commit_and_without_a_hooks_folder() {
    let sandbox = Sandbox::empty();
    sandbox.sh("git init -q --template=");
    let before = everything(&sandbox);
    sandbox.speckit("init --skill").ok().says("no commits yet").says("No gate was detected");
    sandbox.sh("git config speckit.lease soon");
    sandbox.speckit("init --uninstall").ok();
    sandbox.sh("git config --unset speckit.lease");
    assert_eq!(everything(&sandbox), before);
}

#[test]
fn every_part_for_every_agent_repeats_and_goes_back_byte_for_byte() {
    let sandbox = Sandbox::feature();
    sandbox.add_remote();
    sandbox.write(".mcp.json", "\u{feff}{\r\n\t\"mcpServers\": {\"other\": {\"command\": \"x\"}}\r\n}");
    sandbox.write("opencode.jsonc", "{\n  // mine\n  \"theme\": \"dark\",\n}\n");
    sandbox.write(".codex/config.toml", "# mine\r\nmodel = \"m\"\r\n\r\n[mcp_servers.other]\r\ncommand = \"x\"");
    sandbox.write(".gemini/settings.json", "");
    let before = everything(&sandbox);
    for (agent, service) in AGENTS.iter().zip(["github", "gitlab"].iter().cycle()) {
        let command = format!("init --skill --mcp --agent-hooks --ci {service} --agent {agent}");
        sandbox.json(&command);
        let installed = everything(&sandbox);
        assert_eq!(actions(&sandbox.json(&command)), ["unchanged"; 7], "{agent}");
        assert_eq!(everything(&sandbox), installed);
    }
    for (path, kept) in
        [(".mcp.json", "\"other\""), ("opencode.jsonc", "// mine"), (".codex/config.toml", "# mine\r\n")]
    {
        let text = sandbox.read(path);
        assert!(text.contains(kept) && text.contains("git-speckit"), "{text}");
    }
    assert!(sandbox.read(".claude/skills/git-speckit/SKILL.md").contains("next --claim"));
    sandbox.speckit("init --uninstall").ok();
    assert_eq!(everything(&sandbox), before);
}

#[test]
fn sync_is_turned_on_once_and_back_to_what_it_was() {
    let sandbox = Sandbox::feature();
    sandbox.speckit("init --sync --no-hooks").exits(1).says("no_remote");
    sandbox.add_remote();
    for earlier in ["true", "git config speckit.sync false"] {
        sandbox.sh(earlier);
        let before = everything(&sandbox);
        sandbox.speckit("init --sync").ok().says("now go to origin");
        assert_eq!(actions(&sandbox.json("init --sync")), ["unchanged"; 4]);
        assert_eq!(sandbox.sh("git config speckit.sync"), "true");
        sandbox.speckit("init --uninstall").ok();
        assert_eq!(everything(&sandbox), before);
    }
}

#[test]
fn later_edits_survive_both_init_and_uninstall() {
    let sandbox = Sandbox::feature();
    sandbox.speckit("init --mcp --agent codex").ok();
    sandbox.speckit("init --skill --mcp --agent-hooks --agent claude").ok();
    let (mut servers, mut settings) = (parsed(&sandbox, ".mcp.json"), parsed(&sandbox, ".claude/settings.json"));
    servers["mcpServers"]["later"] = json!({"command": "y"});
    settings["hooks"]["SessionStart"][0]["hooks"].as_array_mut().unwrap().push(json!({"command": "mine"}));
    sandbox.write(".mcp.json", servers.to_string());
    sandbox.write(".claude/settings.json", settings.to_string());
    sandbox.sh("echo Mine >>.claude/skills/git-speckit/SKILL.md; echo 'echo mine' >>.git/hooks/pre-push");
    sandbox.sh("printf '[tui]\\nx = 1\\n' >>.codex/config.toml");

    sandbox.speckit("init --skill --mcp --agent-hooks --agent claude").ok().says("kept");
    sandbox.speckit("init --uninstall").ok().says("it was edited after init");
    assert_eq!(parsed(&sandbox, ".mcp.json"), json!({"mcpServers": {"later": {"command": "y"}}}));
    assert_eq!(
        parsed(&sandbox, ".claude/settings.json")["hooks"]["SessionStart"][0]["hooks"],
        json!([{"command": "mine"}])
    );
    assert_eq!(sandbox.read(".codex/config.toml").trim(), "[tui]\nx = 1");
    assert!(sandbox.read(".claude/skills/git-speckit/SKILL.md").ends_with("Mine\n"));
    let hook = sandbox.read(".git/hooks/pre-push");
    assert!(hook.ends_with("echo mine\n") && !hook.contains("git-speckit"), "{hook}");
}

#[test]
fn another_clone_does_not_uninstall_what_the_team_committed() {
    let sandbox = Sandbox::feature();
    sandbox.speckit("init --skill --mcp --ci github").ok();
    sandbox.commit();
    sandbox.sh("git clone -q . ../other");
    let other = sandbox.root.join("other");
    sandbox.speckit_in(&other, "init --skill --mcp").ok();
    sandbox.speckit_in(&other, "init --uninstall").ok();
    assert_eq!(sandbox.sh_in(&other, "git status --porcelain"), "");
}

#[test]
fn a_broken_settings_file_or_a_link_out_of_the_project_is_left_alone() {
    let sandbox = Sandbox::feature();
    sandbox.write(".mcp.json", "{\n  \"mcpServers\": {\n");
    let ran = sandbox.speckit("init --mcp --agent-hooks --json").exits(1).json();
    assert_eq!(ran["error"]["code"], "bad_agent_settings");
    let message = ran["error"]["message"].as_str().unwrap();
    assert!(message.starts_with(".mcp.json: ") && message.contains("line"), "{message}");
    assert_eq!(sandbox.read(".mcp.json"), "{\n  \"mcpServers\": {\n");
    assert!(sandbox.read(".claude/settings.json").contains("hook session-start"));

    sandbox.sh("mkdir ../outside && ln -s ../outside .agents");
    sandbox.speckit("init --skill").exits(1).says("outside_repository");
    assert_eq!(sandbox.sh("ls -A ../outside"), "");
}

#[test]
fn the_real_agents_list_the_registered_server() {
    for agent in AGENTS {
        let Some(program) = outside::program(agent) else { continue };
        let (sandbox, model) = (Sandbox::feature(), Model::start(json!([])));
        sandbox.speckit(&format!("init --mcp --agent {agent}")).ok();
        let home = Path::new(&sandbox.env["HOME"]);
        let environment = model.configure(agent, home);
        if agent == "codex" {
            let trust = format!("[projects.\"{}\"]\ntrust_level = \"trusted\"\n", sandbox.repo.display());
            let config = home.join(".codex/config.toml");
            std::fs::write(&config, sandbox.read(&config) + &trust).unwrap();
        }
        let mut list = sandbox.command(&sandbox.repo, program.to_str().unwrap());
        list.envs(environment).env("GEMINI_CLI_TRUST_WORKSPACE", "true").env("COPILOT_ALLOW_ALL", "true");
        list.args(["mcp", "list"]).finish().says("speckit");
    }
}
