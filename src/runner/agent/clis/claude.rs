//! Claude Code.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use serde_json::Value;

use super::{COMMON_FILES, Cli, Invocation, Launch, ProjectFiles};
use crate::runner::agent::event::{Event, count, items, text};
use crate::runner::agent::{Agent, Ending, Usage, refusal};

pub static CLI: Cli = Cli {
    name: "claude",
    package: "@anthropic-ai/claude-code",
    login: "Run `claude auth login`, or set ANTHROPIC_API_KEY.",
    keys: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
    ci_key: "ANTHROPIC_API_KEY",
    project_files: ProjectFiles { skills: ".claude/skills", ..COMMON_FILES },
    commands: &[
        (".claude/skills/speckit-{}/SKILL.md", Invocation::Prefix("/speckit-{}")),
        (".claude/commands/speckit.{}.md", Invocation::Prefix("/speckit.{}")),
    ],
    configure,
    read,
    read_stderr: |_| None,
    read_exit: |_, _| None,
    is_logged_out,
};

fn configure(command: &mut Command, launch: &Launch) -> Result<()> {
    command.args(["-p", "--output-format", "stream-json", "--verbose", "--permission-mode", "acceptEdits"]);
    // A parenthesis would end its rule early, and the rest would be read as further rules.
    let expressible = launch.allowlist.with_spellings().filter(|allowed| !allowed.contains(['(', ')']));
    let mut rules: Vec<String> = expressible.map(|allowed| format!("Bash({allowed} *)")).collect();
    if launch.call.web {
        rules.push("WebSearch,WebFetch".into());
    }
    command.arg(format!("--allowedTools={}", rules.join(",")));
    if let Some(budget) = launch.call.budget_usd {
        command.arg(format!("--max-budget-usd={budget}"));
    }
    // Otherwise a result can come while work goes on, and we take a result for the end.
    command.env("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1");
    // What a background session that we run inside was allowed would be added to our rules.
    command.env_remove("CLAUDE_BG_SESSION_PERMISSION_RULES");
    Ok(())
}

pub fn read(line: &Value) -> Vec<Event> {
    match line["type"].as_str() {
        Some("assistant") if line["error"].is_string() => {
            vec![Event::Retrying(error(line, &line["api_error_status"], text(&line["message"]["content"][0]["text"])))]
        }
        Some("assistant") => items(&line["message"]["content"]).filter_map(block).collect(),
        Some("system") if line["subtype"] == "permission_denied" => vec![Event::Refused(text(&line["tool_use_id"]))],
        Some("system") if line["subtype"] == "api_retry" => {
            let status = &line["error_status"];
            vec![Event::Retrying(error(line, status, format!("API error {status}: {}", text(&line["error"]))))]
        }
        Some("rate_limit_event") if line["rate_limit_info"]["status"] == "rejected" => {
            line["rate_limit_info"]["resetsAt"].as_i64().map(Event::ResetsAt).into_iter().collect()
        }
        Some("result") => result(line),
        _ => Vec::new(),
    }
}

fn block(block: &Value) -> Option<Event> {
    match block["type"].as_str()? {
        "text" => Some(Event::Message(text(&block["text"]))),
        "tool_use" => Some(Event::tool(&block["id"], &block["name"], &block["input"])),
        _ => None,
    }
}

fn error(line: &Value, status: &Value, message: String) -> Ending {
    match line["error"].as_str() {
        Some("authentication_failed" | "billing_error") => Ending::Unauthorized(message),
        Some("rate_limit") => refusal::limited(message),
        _ => refusal::of_api_error(status.as_u64(), message),
    }
}

fn result(line: &Value) -> Vec<Event> {
    let mut events = vec![Event::SpentInAll(usage(line))];
    events.extend(items(&line["permission_denials"]).map(|denial| Event::Refused(text(&denial["tool_use_id"]))));
    // The subtype is `success` after an API error too.
    let ending = if line["subtype"] == "error_max_budget_usd" {
        Ending::OverBudget
    } else if line["is_error"] == true || text(&line["subtype"]).starts_with("error") {
        let said = [&line["result"], &line["errors"][0], &line["subtype"]].into_iter().find_map(Value::as_str);
        error(line, &line["api_error_status"], said.unwrap_or("it reported an error").to_owned())
    } else {
        events.extend(line["result"].as_str().map(|answer| Event::Answer(answer.to_owned())));
        Ending::Finished
    };
    events.push(Event::Ended(ending));
    events
}

/// Reads a result's running totals, else the usage of its last turn, else such fields on `line` itself.
pub fn usage(line: &Value) -> Usage {
    let tokens = |from: &Value, [input, written, output, cached]: [&str; 4]| Usage {
        input_tokens: count(&from[input]).saturating_add(count(&from[written])),
        output_tokens: count(&from[output]),
        cached_tokens: count(&from[cached]),
        cost_usd: None,
    };
    let in_all = ["inputTokens", "cacheCreationInputTokens", "outputTokens", "cacheReadInputTokens"];
    let in_turn = ["input_tokens", "cache_creation_input_tokens", "output_tokens", "cache_read_input_tokens"];
    let usage = match line["modelUsage"].as_object().filter(|models| !models.is_empty()) {
        Some(models) => Usage::sum(models.values().map(|model| tokens(model, in_all))),
        None => tokens(line.get("usage").unwrap_or(line), in_turn),
    };
    let cost =
        [&line["total_cost_usd"], &line["cost_usd"], &line["usage"]["cost_usd"]].into_iter().find_map(Value::as_f64);
    Usage { cost_usd: cost.filter(|cost| *cost >= 0.0), ..usage }
}

fn is_logged_out(agent: &Agent, cwd: &Path) -> bool {
    // A gateway's credentials can be in these, where the check does not see them.
    if agent.variable("ANTHROPIC_CUSTOM_HEADERS").is_some() {
        return false;
    }
    // A version without this command rejects the option, instead of sending the words to the model.
    let answer = agent.ask(&CLI, cwd, &["auth", "status", "--json"]);
    let status = answer.find('{').and_then(|start| serde_json::from_str::<Value>(&answer[start..]).ok());
    status.is_some_and(|status| status["loggedIn"] == false && status["apiProvider"] == "firstParty")
}
