//! `init --mcp`: `git-speckit mcp` as one more server in the agent's project settings.

use anyhow::Result;
use serde_json::json;
use toml_edit::DocumentMut;

use super::{Changes, Part, Project, json};
use crate::runner::agent::McpFormat;

pub(super) const PART: Part =
    Part { name: "mcp", is_wanted: |request| request.mcp, install, uninstall: |changes| changes.restore(take_out) };

const NAME: &str = "speckit";
const SERVERS: &str = "mcpServers";
const LOCAL_SERVERS: &str = "mcp";
const TOML_SERVERS: &str = "mcp_servers";

fn install(project: &Project, changes: &mut Changes) -> Result<()> {
    let settings = project.agent.project_files();
    let exists = |path: &&&str| changes.read(path).is_ok_and(|text| text.is_some());
    let path = settings.mcp.iter().find(exists).unwrap_or(&settings.mcp[0]);
    changes.edit(path, "the MCP server `speckit`", |text| with_server(text, settings.mcp_format))?;
    settings.mcp_note.into_iter().for_each(|note| changes.note(note));
    Ok(())
}

/// Nothing if there is a server of that name already, which the user may have adjusted.
fn with_server(text: &str, format: McpFormat) -> Result<Option<String>> {
    let (group, server) = match format {
        McpFormat::Servers => (SERVERS, json!({"type": "stdio", "command": "git-speckit", "args": ["mcp"]})),
        McpFormat::LocalServers => (LOCAL_SERVERS, json!({"type": "local", "command": ["git-speckit", "mcp"]})),
        McpFormat::Toml => return with_toml_server(text),
    };
    json::edit(text, |top| {
        let servers = json::object(top, group)?;
        Ok(servers.get(NAME).is_none().then(|| servers.append(NAME, json::input(server))).is_some())
    })
}

fn with_toml_server(text: &str) -> Result<Option<String>> {
    edit_toml(text, |document| {
        let mut implicit = toml_edit::Table::new();
        implicit.set_implicit(true);
        let servers = document.entry(TOML_SERVERS).or_insert(implicit.into()).as_table_like_mut();
        let servers = servers.ok_or_else(|| json::malformed(format!("`{TOML_SERVERS}` is not a table")))?;
        if servers.contains_key(NAME) {
            return Ok(false);
        }
        let mut server = toml_edit::Table::new();
        server["command"] = "git-speckit".into();
        server["args"] = toml_edit::value(toml_edit::Array::from_iter(["mcp"]));
        servers.insert(NAME, server.into());
        Ok(true)
    })
}

fn edit_toml(text: &str, change: impl FnOnce(&mut DocumentMut) -> Result<bool>) -> Result<Option<String>> {
    let mut document: DocumentMut = text.parse().map_err(json::malformed)?;
    Ok(change(&mut document)?.then(|| with_own_lines(text, &document.to_string())))
}

/// `new`, with the lines before and after the change as `old` saved them. The editor drops a BOM and CRs.
fn with_own_lines(old: &str, new: &str) -> String {
    let ending = if old.contains("\r\n") { "\r\n" } else { "\n" };
    let (bom, old) = old.split_at(if old.starts_with('\u{feff}') { 3 } else { 0 });
    let (old, new): (Vec<&str>, Vec<&str>) = (old.split_inclusive('\n').collect(), new.lines().collect());
    let is_same = |(old, new): &(&&str, &&str)| old.ends_with('\n') && old.lines().next() == Some(**new);
    let before = old.iter().zip(&new).take_while(is_same).count();
    let after = old[before..].iter().rev().zip(new[before..].iter().rev()).take_while(is_same).count();
    let changed = new[before..new.len() - after].iter().flat_map(|line| [*line, ending]);
    [bom].iter().chain(&old[..before]).copied().chain(changed).chain(old[old.len() - after..].iter().copied()).collect()
}

fn take_out(path: &str, text: &str) -> Result<Option<String>> {
    if path.ends_with(".toml") {
        return edit_toml(text, |document| {
            Ok(document.get_mut(TOML_SERVERS).and_then(|servers| servers.as_table_like_mut()?.remove(NAME)).is_some())
        });
    }
    json::edit(text, |top| {
        let server = [SERVERS, LOCAL_SERVERS].iter().find_map(|group| top.object_value(group)?.get(NAME));
        Ok(server.map(|server| server.remove()).is_some())
    })
}
