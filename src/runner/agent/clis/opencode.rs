//! opencode.

use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};

use super::{Cli, Invocation, Launch, McpFormat, ProjectFiles};
use crate::runner::agent::event::{Event, count, text};
use crate::runner::agent::{Ending, Usage, refusal};

pub static CLI: Cli = Cli {
    name: "opencode",
    package: "opencode-ai",
    login: "Run `opencode auth login`.",
    keys: &["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY"],
    ci_key: "ANTHROPIC_API_KEY",
    project_files: ProjectFiles {
        skills: ".opencode/skills",
        mcp: &["opencode.json", "opencode.jsonc"],
        mcp_format: McpFormat::LocalServers,
        mcp_note: None,
    },
    commands: &[
        (".opencode/commands/speckit.{}.md", Invocation::Argument("speckit.{}")),
        (".opencode/command/speckit.{}.md", Invocation::Argument("speckit.{}")),
    ],
    configure,
    read,
    read_stderr,
    read_exit: |_, _| None,
    // Some of its models need no login.
    is_logged_out: |_, _| false,
};

fn configure(command: &mut Command, launch: &Launch) -> Result<()> {
    let allowed: Value = launch.allowlist.with_spellings().map(|allowed| (format!("{allowed} *"), "allow")).collect();
    let web = if launch.call.web { "allow" } else { "deny" };
    // The last rule that matches wins, and a key that the user's settings have too keeps its place there, which can be
    // before the denial. Under a name of their own, the allowed commands always come after it.
    let permission = json!({
        "edit": "allow", "external_directory": "deny", "webfetch": web, "websearch": web,
        "bash": {"*": "deny"}, "bash*": allowed,
    });
    command.env("OPENCODE_PERMISSION", permission.to_string());
    // A title of ours saves the model call that would make one up.
    command.args(["run", "--format", "json", "--print-logs", "--log-level", "ERROR", "--title", "git speckit"]);
    command.arg("--dir").arg(launch.call.cwd);
    command.args(launch.command.iter().flat_map(|name| ["--command", name]));
    Ok(())
}

fn read(line: &Value) -> Vec<Event> {
    let part = &line["part"];
    match line["type"].as_str() {
        Some("text") => vec![Event::Message(text(&part["text"]))],
        Some("tool_use") => {
            let error = text(&part["state"]["error"]);
            let refused = error.contains("rule which prevents you") || error.contains("rejected permission");
            let call = Event::tool(&part["callID"], &part["tool"], &part["state"]["input"]);
            [call].into_iter().chain(refused.then(|| Event::Refused(text(&part["callID"])))).collect()
        }
        Some("step_finish") => {
            let tokens = &part["tokens"];
            let spent = Event::Spent(Usage {
                input_tokens: count(&tokens["input"]).saturating_add(count(&tokens["cache"]["write"])),
                output_tokens: count(&tokens["output"]).saturating_add(count(&tokens["reasoning"])),
                cached_tokens: count(&tokens["cache"]["read"]),
                cost_usd: part["cost"].as_f64(),
            });
            [spent].into_iter().chain((part["reason"] == "stop").then_some(Event::Ended(Ending::Finished))).collect()
        }
        Some("error") => {
            let (name, data) = (&line["error"]["name"], &line["error"]["data"]);
            let status = if name == "ProviderAuthError" { Some(401) } else { data["statusCode"].as_u64() };
            vec![Event::Ended(refusal::of_api_error(status, text(data.get("message").unwrap_or(name))))]
        }
        _ => Vec::new(),
    }
}

/// While it waits out a limit, which can take hours, its log is the only sign.
fn read_stderr(line: &str) -> Option<Event> {
    let (fields, error) = line.split_once(" error.error=")?;
    let is_main_request = fields.contains(r#"message="stream error""#) && fields.contains("small=false");
    is_main_request.then(|| Event::Retrying(refusal::of_api_error(None, error.trim_matches('"').to_owned())))
}
