//! Gemini CLI.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use jsonc_parser::JsonValue;
use regex_lite::{Captures, Regex};
use serde_json::{Value, json};

use super::{COMMON_FILES, Cli, Invocation, Launch, ProjectFiles};
use crate::fail;
use crate::runner::agent::event::{Event, text};
use crate::runner::agent::{Agent, Ending, Usage, refusal};

pub static CLI: Cli = Cli {
    name: "gemini",
    package: "@google/gemini-cli",
    login: "Run `gemini` and sign in, or set GEMINI_API_KEY.",
    keys: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    ci_key: "GEMINI_API_KEY",
    project_files: ProjectFiles {
        skills: ".gemini/skills",
        mcp: &[".gemini/settings.json"],
        mcp_note: Some("gemini reads .gemini/settings.json only in a folder that you have told it to trust."),
        ..COMMON_FILES
    },
    commands: &[(".gemini/commands/speckit.{}.toml", Invocation::Prefix("/speckit.{}"))],
    configure,
    read,
    read_stderr,
    read_exit,
    is_logged_out,
};

fn configure(command: &mut Command, launch: &Launch) -> Result<()> {
    // A JSON array of strings is also one in TOML.
    let prefixes = json!(launch.allowlist.with_spellings().collect::<Vec<_>>());
    let web = if launch.call.web { "allow" } else { "deny" };
    let rules = format!(
        r#"[[rule]]
toolName = "run_shell_command"
commandPrefix = {prefixes}
allowRedirection = true
decision = "allow"
priority = 100

[[rule]]
toolName = ["google_web_search", "web_fetch"]
decision = "{web}"
priority = 100
"#
    );
    let policy = launch.scratch.join("policy.toml");
    if has_comma(&policy) {
        fail!(
            BadSetting,
            format!("gemini cannot read its rules from {}, because the path has a comma", policy.display()),
            "Set TMPDIR, or TMP on Windows, to a folder without one.",
        );
    }
    std::fs::write(&policy, rules)?;
    command.args(["--output-format", "stream-json", "--skip-trust", "--approval-mode", "auto_edit"]);
    for (index, mut path) in own_policies(launch.agent).into_iter().chain([policy]).enumerate() {
        if has_comma(&path) {
            let copy = launch.scratch.join(index.to_string());
            copy_policies(&launch.call.cwd.join(&path), &copy)
                .with_context(|| format!("cannot read gemini's policies in {}", path.display()))?;
            path = copy;
        }
        command.arg("--policy").arg(path);
    }
    // An editor's terminal sets this, and its folders, such as the main checkout, would become writable.
    command.env_remove("GEMINI_CLI_IDE_WORKSPACE_PATH");
    Ok(())
}

/// `--policy` is split at commas, and the pieces, which do not exist, are passed over in silence.
fn has_comma(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().contains(&b',')
}

/// Copies what it would read at `path`, a file or a folder, into the new folder `copy`.
fn copy_policies(path: &Path, copy: &Path) -> std::io::Result<()> {
    std::fs::create_dir(copy)?;
    if let Some(name) = path.file_name().filter(|_| path.is_file()) {
        std::fs::copy(path, copy.join(name))?;
    } else if path.is_dir() {
        for entry in std::fs::read_dir(path)? {
            let entry = entry?;
            if entry.file_type()?.is_file() && entry.path().extension().is_some_and(|it| it == "toml") {
                std::fs::copy(entry.path(), copy.join(entry.file_name()))?;
            }
        }
    }
    Ok(())
}

/// A path in its settings may have `~`, `$NAME` and `${NAME:-default}`. In an argument, variables stay as they are.
fn expand(agent: &Agent, home: &Path, path: &str) -> PathBuf {
    let variable = Regex::new(r"\$(?:(\w+)|\{([^}]+?)(?::-([^}]*))?\})").expect("the pattern is a constant");
    let path = variable.replace_all(path, |found: &Captures| {
        let value = found.get(1).or(found.get(2)).and_then(|name| agent.variable(name.as_str())?.into_string().ok());
        value.unwrap_or_else(|| found.get(3).map_or(&found[0], |default| default.as_str()).to_owned())
    });
    path.strip_prefix("~/").map_or_else(|| PathBuf::from(&*path), |rest| home.join(rest))
}

/// Any `--policy` takes the place of the user's policies, and so of what those forbid.
fn own_policies(agent: &Agent) -> Vec<PathBuf> {
    let Some(home) = agent.folder("GEMINI_CLI_HOME", "") else { return Vec::new() };
    let folder = home.join(".gemini");
    let named = || {
        let text = std::fs::read_to_string(folder.join("settings.json")).ok()?;
        let JsonValue::Object(settings) = jsonc_parser::parse_to_value(&text, &Default::default()).ok()?? else {
            return None;
        };
        let as_path =
            |path: &JsonValue| if let JsonValue::String(path) = path { Some(expand(agent, &home, path)) } else { None };
        Some(settings.get_array("policyPaths")?.iter().filter_map(as_path).collect::<Vec<_>>())
    };
    named()
        .filter(|paths| !paths.is_empty())
        .unwrap_or_else(|| Vec::from_iter(Some(folder.join("policies")).filter(|it| it.is_dir())))
}

fn read(line: &Value) -> Vec<Event> {
    match line["type"].as_str() {
        Some("message") if line["role"] == "assistant" => vec![Event::MessagePart(text(&line["content"]))],
        Some("tool_use") => vec![Event::tool(&line["tool_id"], &line["tool_name"], &line["parameters"])],
        Some("tool_result")
            if line["error"]["type"] == "policy_violation"
                || text(&line["error"]["message"]).starts_with("Path not in workspace") =>
        {
            vec![Event::Refused(text(&line["tool_id"]))]
        }
        Some("result") => {
            let stats = &line["stats"];
            let usage = Usage::with_cached_input(&stats["input_tokens"], &stats["output_tokens"], &stats["cached"]);
            let ending = match line["status"].as_str() {
                Some("success") => Ending::Finished,
                _ => refusal::of_api_error(None, text(&line["error"]["message"])),
            };
            vec![Event::SpentInAll(usage), Event::Ended(ending)]
        }
        _ => Vec::new(),
    }
}

/// It tells of retries only here: `Attempt 1 failed with status 429. Retrying with backoff...`.
fn read_stderr(line: &str) -> Option<Event> {
    let (_, cause) = line.strip_prefix("Attempt ")?.split_once(" failed")?;
    let status = cause.strip_prefix(" with status ").and_then(|rest| rest.get(..3)?.parse().ok());
    Some(Event::Retrying(refusal::of_api_error(status, line.to_owned())))
}

/// It exits with the low byte of the HTTP status, or with 41 when it has no credentials.
fn read_exit(_scratch: &Path, code: Option<i32>) -> Option<Event> {
    let status = match code? {
        41 => 401,
        code => [401, 402, 403, 429].into_iter().find(|status| status % 256 == code % 256)?,
    };
    Some(Event::Retrying(refusal::of_api_error(Some(status as u64), String::new())))
}

/// It has no command that tells, so this holds only when no place it reads credentials from exists.
fn is_logged_out(agent: &Agent, cwd: &Path) -> bool {
    let variables = [
        "GEMINI_CLI_HOME",
        "GEMINI_CLI_SYSTEM_DEFAULTS_PATH",
        "GEMINI_CLI_SYSTEM_SETTINGS_PATH",
        "GEMINI_CLI_USE_COMPUTE_ADC",
        "GOOGLE_GEMINI_BASE_URL",
        "GOOGLE_GENAI_USE_GCA",
        "GOOGLE_GENAI_USE_VERTEXAI",
        "CLOUD_SHELL",
    ];
    let system = ["/etc/gemini-cli", "/Library/Application Support/GeminiCli", r"C:\ProgramData\gemini-cli"];
    let home = agent.home();
    let mut folders = cwd.ancestors().chain(home.as_deref());
    let files = [".env", ".gemini/.env", ".gemini/settings.json"];
    !variables.iter().any(|name| agent.variable(name).is_some())
        && !system.iter().any(|folder| Path::new(folder).exists())
        && !folders.any(|folder| files.iter().any(|file| folder.join(file).exists()))
}
