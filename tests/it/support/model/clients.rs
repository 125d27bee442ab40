//! What is particular to each agent CLI: how to point it at the model, and what its tools are called.

use std::path::Path;

use serde_json::{Value, json};

use super::Model;
use super::wire::Answer;

impl Model {
    /// The model to ask `agent` for.
    pub fn name(agent: &str) -> &'static str {
        match agent {
            "claude" => "sonnet",
            "gemini" => "gemini-2.5-pro",
            "opencode" => "scripted/scripted",
            _ => "scripted",
        }
    }

    /// Writes the settings of `agent` in the scratch `home`, and returns its whole environment but `PATH`.
    /// The key is a dummy, updates and telemetry are off, and stray requests end at this server.
    pub fn configure(&self, agent: &str, home: &Path) -> Vec<(String, String)> {
        let (url, v1) = (&self.url(), &format!("{}/v1", self.url()));
        let save = |path: &str, content: String| {
            std::fs::create_dir_all(home.join(path).parent().unwrap()).unwrap();
            std::fs::write(home.join(path), content).unwrap();
        };
        let own: Vec<(&str, &str)> = match agent {
            "claude" => vec![
                ("ANTHROPIC_BASE_URL", url),
                ("ANTHROPIC_API_KEY", "dummy"),
                ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
                ("DISABLE_AUTOUPDATER", "1"),
            ],
            "codex" => {
                let config = format!(
                    r#"model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
model_providers.scripted = {{ name = "scripted", base_url = "{v1}", env_key = "SCRIPTED_KEY", wire_api = "responses" }}
"#
                );
                save(".codex/config.toml", config);
                vec![("SCRIPTED_KEY", "dummy")]
            }
            "gemini" => {
                let settings = json!({
                    "security": {"auth": {"selectedType": "gemini-api-key"}},
                    "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
                    "privacy": {"usageStatisticsEnabled": false},
                    "telemetry": {"enabled": false},
                });
                save(".gemini/settings.json", settings.to_string());
                vec![("GOOGLE_GEMINI_BASE_URL", url), ("GEMINI_API_KEY", "dummy")]
            }
            "opencode" => {
                let provider = json!({"npm": "@ai-sdk/openai-compatible", "models": {"scripted": {}},
                                      "options": {"baseURL": v1, "apiKey": "dummy"}});
                let config =
                    json!({"share": "disabled", "enabled_providers": ["scripted"], "provider": {"scripted": provider}});
                save(".config/opencode/opencode.json", config.to_string());
                vec![
                    ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
                    ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1"),
                    ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1"),
                    ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
                    ("npm_config_offline", "true"),
                ]
            }
            "copilot" => vec![
                ("COPILOT_PROVIDER_BASE_URL", v1),
                ("COPILOT_PROVIDER_API_KEY", "dummy"),
                ("COPILOT_AUTO_UPDATE", "false"),
                ("COPILOT_OFFLINE", "true"),
            ],
            _ => panic!("no settings are known for {agent}"),
        };
        let shared = [
            ("HOME", home.to_str().unwrap()),
            ("LANG", "C.UTF-8"),
            ("DO_NOT_TRACK", "1"),
            ("HTTPS_PROXY", url),
            ("NO_PROXY", "127.0.0.1,localhost"),
        ];
        shared.into_iter().chain(own).map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }
}

/// A script's step as a call of one of the `tools` on offer.
pub fn tool_call(step: &Value, tools: &[String]) -> Answer {
    if let Some(name) = step["tool"].as_str() {
        return Answer::Call(name.into(), step["input"].clone());
    }
    let (path, content) = (&step["write"], &step["content"]);
    let ways = if let Some(command) = step.get("shell") {
        let input = json!({"command": command, "description": "A scripted command"});
        let mut ways = vec![("exec_command", json!({"cmd": command}))];
        ways.extend(["Bash", "bash", "run_shell_command"].map(|name| (name, input.clone())));
        ways
    } else {
        let lines: String = content.as_str().unwrap().lines().map(|line| format!("+{line}\n")).collect();
        let patch = format!("*** Begin Patch\n*** Add File: {}\n{lines}*** End Patch", path.as_str().unwrap());
        vec![
            ("Write", json!({"file_path": path, "content": content})),
            ("write_file", json!({"file_path": path, "content": content})),
            ("write", json!({"filePath": path, "content": content})),
            ("create", json!({"path": path, "file_text": content})),
            ("apply_patch", json!(patch)),
            ("exec_command", json!({"cmd": format!("apply_patch <<'PATCH_END'\n{patch}\nPATCH_END")})),
        ]
    };
    match ways.into_iter().find(|(name, _)| tools.iter().any(|tool| tool == name)) {
        Some((name, input)) => Answer::Call(name.into(), input),
        None => Answer::Text(format!("none of {tools:?} can do {step}")),
    }
}
