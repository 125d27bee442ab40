//! GitHub Copilot CLI.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use serde_json::Value;

use super::{COMMON_FILES, Cli, Invocation, Launch, ProjectFiles};
use crate::runner::agent::event::{Event, text};
use crate::runner::agent::{Ending, Usage, refusal};

pub static CLI: Cli = Cli {
    name: "copilot",
    package: "@github/copilot",
    login: "Run `copilot login`, or set COPILOT_GITHUB_TOKEN.",
    keys: &["COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_API_KEY_COMMAND", "COPILOT_PROVIDER_BEARER_TOKEN"],
    ci_key: "COPILOT_GITHUB_TOKEN",
    project_files: ProjectFiles { skills: ".github/skills", ..COMMON_FILES },
    commands: &[
        (".github/skills/speckit-{}/SKILL.md", Invocation::Prefix(USE_SKILL)),
        (".github/agents/speckit.{}.agent.md", Invocation::Follow),
        (".github/prompts/speckit.{}.prompt.md", Invocation::Follow),
    ],
    configure,
    read,
    read_stderr,
    read_exit,
    // Its login may be in the system's keychain or in gh's, and it has no command that tells.
    is_logged_out: |_, _| false,
};

/// It expands no command in an unattended run.
const USE_SKILL: &str = "Call your skill tool with the skill speckit-{} and follow it. This is its user input:";
const USAGE_FILE: &str = "usage.json";

fn configure(command: &mut Command, launch: &Launch) -> Result<()> {
    command.args(["--output-format", "json", "--no-ask-user", "--allow-tool=write"]);
    // It matches the program alone, except for git and gh. Other spellings would allow all of `bash`.
    let programs = launch.allowlist.commands.iter().map(|allowed| {
        let words = if allowed.starts_with("git ") || allowed.starts_with("gh ") { 2 } else { 1 };
        allowed.split(' ').take(words).collect::<Vec<_>>().join(" ")
    });
    let programs: BTreeSet<String> = programs.filter(|program| !program.contains(['(', ')', ',', '='])).collect();
    command.args(programs.iter().map(|program| format!("--allow-tool=shell({program}:*)")));
    command.args(launch.call.web.then_some("--allow-all-urls"));
    command.arg("--usage-output-file").arg(launch.scratch.join(USAGE_FILE));
    // Either would approve what the rules above leave out.
    command.env_remove("COPILOT_ALLOW_ALL").env_remove("COPILOT_ASSISTED_APPROVAL");
    Ok(())
}

fn read(line: &Value) -> Vec<Event> {
    let data = &line["data"];
    let status = data["statusCode"].as_u64();
    vec![match line["type"].as_str() {
        Some("assistant.message") => Event::Message(text(&data["content"])),
        Some("tool.execution_start") => Event::tool(&data["toolCallId"], &data["toolName"], &data["arguments"]),
        Some("tool.execution_complete") if data["error"]["code"] == "denied" => {
            Event::Refused(text(&data["toolCallId"]))
        }
        Some("model.call_failure") => Event::Retrying(refusal::of_api_error(status, text(&data["errorMessage"]))),
        Some("session.error") => Event::Ended(match data["errorType"].as_str() {
            Some("authentication" | "authorization") => Ending::Unauthorized(text(&data["message"])),
            Some("rate_limit") => refusal::limited(text(&data["message"])),
            _ => refusal::of_api_error(status, text(&data["message"])),
        }),
        Some("result") if line["exitCode"] == 0 => Event::Ended(Ending::Finished),
        _ => return Vec::new(),
    }]
}

fn read_stderr(line: &str) -> Option<Event> {
    let message = line.strip_prefix("Error: ").filter(|message| message.starts_with("No authentication"))?;
    Some(Event::Ended(Ending::Unauthorized(message.to_owned())))
}

fn read_exit(scratch: &Path, _code: Option<i32>) -> Option<Event> {
    let report: Value = serde_json::from_slice(&std::fs::read(scratch.join(USAGE_FILE)).ok()?).ok()?;
    let by_model = report["modelMetrics"].as_object()?.values().map(|model| {
        let used = &model["usage"];
        Usage::with_cached_input(&used["inputTokens"], &used["outputTokens"], &used["cacheReadTokens"])
    });
    Some(Event::SpentInAll(Usage::sum(by_model)))
}
