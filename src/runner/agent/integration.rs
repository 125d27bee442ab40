//! What Spec Kit has installed in a project, and for which agents.

use serde_json::Value;

use super::clis::{self, Cli, Invocation};
use super::event::items;
use crate::files::Files;

/// One of Spec Kit's commands, as a project has it.
pub struct Installed {
    pub path: String,
    pub invocation: Invocation,
}

/// These files only guide a default, so one that cannot be read counts as absent.
fn json(files: &dyn Files, path: &str) -> Value {
    let bytes = files.read(path).ok().flatten().unwrap_or_default();
    serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0).unwrap_or_default()
}

/// The integrations' names, the default first.
pub fn installed(files: &dyn Files) -> Vec<String> {
    let state = json(files, ".specify/integration.json");
    let names = [&state["default_integration"], &state["integration"]].into_iter();
    let mut names: Vec<_> = names.chain(items(&state["installed_integrations"])).filter_map(Value::as_str).collect();
    names.dedup();
    names.into_iter().filter(|name| !name.contains(['/', '\\'])).map(str::to_owned).collect()
}

/// The command as `cli` can call it or, without one, any integration's file for it.
pub fn find_command(cli: Option<&Cli>, files: &dyn Files, command: &str) -> Option<Installed> {
    let exists = |path: &str| matches!(files.read(path), Ok(Some(_)));
    let of_cli = |cli: &Cli| {
        let mut layouts = cli.commands.iter().map(|(path, how)| (path.replace("{}", command), *how));
        layouts.find(|(path, _)| exists(path)).map(|(path, invocation)| Installed { path, invocation })
    };
    if let Some(cli) = cli {
        return of_cli(cli);
    }
    let of_manifest = |name: &String| {
        let manifest = json(files, &format!(".specify/integrations/{name}.manifest.json"));
        manifest["files"].as_object()?.keys().find(|path| holds_command(path, command) && exists(path)).cloned()
    };
    let path = clis::ALL.iter().find_map(|cli| of_cli(cli)).map(|installed| installed.path);
    let path = path.or_else(|| installed(files).iter().find_map(of_manifest))?;
    Some(Installed { path, invocation: Invocation::Follow })
}

/// Whether a manifest's `path` is the command's file, and an ordinary path inside the project.
fn holds_command(path: &str, command: &str) -> bool {
    let is_ordinary = |part: &str| {
        !matches!(part, "" | "..") && part.chars().all(|char| char.is_ascii_alphanumeric() || "._-".contains(char))
    };
    let names_it = |part: &str| {
        let name = part.strip_prefix("speckit-").or_else(|| part.strip_prefix("speckit."));
        name.is_some_and(|name| name.split('.').next() == Some(command))
    };
    path.split('/').all(is_ordinary) && path.split('/').any(names_it)
}
