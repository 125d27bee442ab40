//! OpenAI Codex. It has no list of allowed commands: any command runs, inside a sandbox.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::Value;

use super::{COMMON_FILES, Cli, Invocation, Launch, McpFormat, ProjectFiles};
use crate::runner::agent::event::{Event, items, text};
use crate::runner::agent::{Agent, Ending, Usage, refusal};

pub static CLI: Cli = Cli {
    name: "codex",
    package: "@openai/codex",
    login: "Run `codex login`, or set CODEX_API_KEY.",
    keys: &["CODEX_API_KEY", "OPENAI_API_KEY"],
    ci_key: "CODEX_API_KEY",
    project_files: ProjectFiles {
        mcp: &[".codex/config.toml"],
        mcp_format: McpFormat::Toml,
        mcp_note: Some("codex reads .codex/config.toml only in a project that you have told it to trust."),
        ..COMMON_FILES
    },
    commands: &[
        (".agents/skills/speckit-{}/SKILL.md", Invocation::Prefix("$speckit-{}")),
        (".codex/prompts/speckit.{}.md", Invocation::Follow),
    ],
    configure,
    read,
    read_stderr: |_| None,
    read_exit: |_, _| None,
    is_logged_out,
};

const IS_MAC: bool = cfg!(target_os = "macos");

/// Download caches that the sandbox would make read-only: the program, the variable that moves the
/// folder, where it usually is under the home folder, and the part to open up.
const CACHES: &[(&str, &str, &str, &str)] = &[
    ("cargo", "CARGO_HOME", ".cargo", "registry"),
    ("cargo", "CARGO_HOME", ".cargo", "git"),
    ("npm", "npm_config_cache", ".npm", ""),
    ("pnpm", "PNPM_HOME", if IS_MAC { "Library/pnpm" } else { ".local/share/pnpm" }, "store"),
    ("yarn", "YARN_CACHE_FOLDER", if IS_MAC { "Library/Caches/Yarn" } else { ".cache/yarn" }, ""),
    ("bun", "BUN_INSTALL", ".bun", "install/cache"),
    ("uv", "UV_CACHE_DIR", ".cache/uv", ""),
    ("poetry", "POETRY_CACHE_DIR", if IS_MAC { "Library/Caches/pypoetry" } else { ".cache/pypoetry" }, ""),
    ("go", "GOCACHE", if IS_MAC { "Library/Caches/go-build" } else { ".cache/go-build" }, ""),
    ("go", "GOPATH", "go", "pkg"),
];

fn configure(command: &mut Command, launch: &Launch) -> Result<()> {
    command.args(["exec", "--json", "--sandbox", "workspace-write", "-c", r#"approval_policy="never""#]);
    command.args(["-c", if launch.call.web { r#"web_search="live""# } else { r#"web_search="disabled""# }]);
    // Without it a package manager cannot download, and a test cannot even bind a loopback port.
    if !launch.call.allowed.is_empty() {
        command.args(["-c", "sandbox_workspace_write.network_access=true"]);
    }
    for (program, variable, usual, part) in CACHES {
        if launch.allowlist.commands.iter().any(|allowed| allowed.split(' ').next() == Some(program))
            && let Some(cache) = launch.agent.folder(variable, usual).map(|folder| folder.join(part))
            && std::fs::create_dir_all(&cache).is_ok()
        {
            command.arg("--add-dir").arg(cache);
        }
    }
    Ok(())
}

fn read(line: &Value) -> Vec<Event> {
    let item = &line["item"];
    let tool = |action: String| Event::Tool { id: text(&item["id"]), action };
    let event = match (line["type"].as_str(), item["type"].as_str()) {
        (Some("item.started"), Some("command_execution")) => tool(format!("Run {}", script(&text(&item["command"])))),
        (Some("item.started"), Some("mcp_tool_call")) => Event::tool(&item["id"], &item["tool"], &item["arguments"]),
        (Some("item.completed"), Some("web_search")) => tool(format!("Search {}", text(&item["query"]))),
        (Some("item.completed"), Some("file_change")) => {
            return items(&item["changes"]).map(|change| tool(format!("Edit {}", text(&change["path"])))).collect();
        }
        (Some("item.completed"), Some("agent_message")) => Event::Message(text(&item["text"])),
        (Some("error"), _) => Event::Retrying(refusal::of_api_error(None, text(&line["message"]))),
        (Some("turn.failed"), _) => Event::Ended(refusal::of_api_error(None, text(&line["error"]["message"]))),
        (Some("turn.completed"), _) => {
            let used = &line["usage"];
            let usage =
                Usage::with_cached_input(&used["input_tokens"], &used["output_tokens"], &used["cached_input_tokens"]);
            return vec![Event::Spent(usage), Event::Ended(Ending::Finished)];
        }
        _ => return Vec::new(),
    };
    vec![event]
}

/// The script inside `bash -lc SCRIPT`.
fn script(command: &str) -> String {
    match shell_words::split(command).as_deref() {
        Ok([_, option, script]) if option == "-lc" || option == "-c" => script.clone(),
        _ => command.to_owned(),
    }
}

/// `codex login status` knows only of its own login, and another provider needs none.
fn is_logged_out(agent: &Agent, cwd: &Path) -> bool {
    let folders = agent.folder("CODEX_HOME", ".codex").into_iter().chain([cwd.join(".codex"), "/etc/codex".into()]);
    let may_name_a_provider = |folder: PathBuf| {
        let config = std::fs::read_to_string(folder.join("config.toml")).unwrap_or_default();
        config.contains("provider") || config.contains("base_url") || folder.join(".env").exists()
    };
    agent.variable("OPENAI_BASE_URL").is_none()
        && !folders.into_iter().any(may_name_a_provider)
        && agent.ask(&CLI, cwd, &["login", "status"]).lines().any(|line| line == "Not logged in")
}
