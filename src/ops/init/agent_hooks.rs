//! `init --agent-hooks`: a Claude Code hook that runs when a session starts.

use anyhow::Result;
use jsonc_parser::cst::{CstArray, CstNode};
use serde_json::json;

use super::{Changes, Part, Project, json};

pub(super) const PART: Part = Part {
    name: "agent-hooks",
    is_wanted: |request| request.agent_hooks,
    install,
    uninstall: |changes| changes.restore(take_out),
};

const SETTINGS: &str = ".claude/settings.json";
const EVENT: &str = "SessionStart";
const COMMAND: &str = "git-speckit hook session-start";

fn install(_: &Project, changes: &mut Changes) -> Result<()> {
    changes.edit(SETTINGS, "reminds a Claude Code session to start `watch`", |text| {
        json::edit(text, |top| {
            let groups = json::object(top, "hooks")?.array_value_or_create(EVENT);
            let groups = groups.ok_or_else(|| json::malformed(format!("`hooks.{EVENT}` is not a list")))?;
            if find(&groups).is_some() {
                return Ok(false);
            }
            // The file is shared with people who do not have the program.
            let hook = json!({"type": "command", "command": format!("{COMMAND} || true"), "timeout": 10});
            groups.append(json::input(json!({"matcher": "startup|resume|clear|compact", "hooks": [hook]})));
            Ok(true)
        })
    })
}

/// Our hook, or its whole group if that holds no other.
fn find(groups: &CstArray) -> Option<CstNode> {
    groups.elements().into_iter().find_map(|group| {
        let hooks = group.as_object()?.array_value("hooks")?.elements();
        let ours = hooks.iter().find(|hook| hook.to_string().contains(COMMAND))?;
        Some(if hooks.len() == 1 { group } else { ours.clone() })
    })
}

fn take_out(_: &str, text: &str) -> Result<Option<String>> {
    json::edit(text, |top| {
        let groups = top.object_value("hooks").and_then(|hooks| hooks.array_value(EVENT));
        Ok(groups.as_ref().and_then(find).map(CstNode::remove).is_some())
    })
}
