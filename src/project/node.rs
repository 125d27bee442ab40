//! Projects with a `package.json`, run by npm, pnpm, Yarn or Bun.

use anyhow::Result;
use serde_json::Value;

use super::manifest::Root;
use super::toolchain::{Check, Toolchain, subcommands};

pub const MANAGERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];

/// The lockfile, its package manager, and the install that leaves it unchanged.
const LOCKFILES: [(&str, &str, &str); 6] = [
    ("pnpm-lock.yaml", "pnpm", "pnpm install --frozen-lockfile"),
    ("yarn.lock", "yarn", "yarn install --frozen-lockfile"),
    ("bun.lock", "bun", "bun install --frozen-lockfile"),
    ("bun.lockb", "bun", "bun install --frozen-lockfile"),
    ("package-lock.json", "npm", "npm ci --no-audit --no-fund"),
    ("npm-shrinkwrap.json", "npm", "npm ci --no-audit --no-fund"),
];

/// For each gate, the first of these scripts that ends by itself and changes no file.
const SCRIPTS: [(Check, &[&str]); 4] = [
    (Check::Lint, &["lint", "lint:check", "lint:ci"]),
    (Check::Typecheck, &["typecheck", "type-check", "check-types", "check:types"]),
    (Check::Build, &["build"]),
    (Check::Test, &["test", "test:ci", "test:run", "test:unit"]),
];

pub fn rewrites_files(script: &str) -> bool {
    script.split_whitespace().any(|word| matches!(word, "--fix" | "--write" | "--apply" | "--updateSnapshot"))
}

/// The arguments that make `script` run once; `None` when nothing does.
fn run_once(script: &str) -> Option<&'static str> {
    let last = script.rsplit("&&").next().unwrap_or(script);
    let watches = script.split_whitespace().any(|word| matches!(word, "--watch" | "--watchAll" | "watch" | "nodemon"));
    if last.contains("react-scripts test") || last.contains("craco test") {
        Some("--watchAll=false")
    } else if last.trim_start().starts_with("ng test") {
        Some("--watch=false")
    } else if last.split_whitespace().any(|word| word == "vitest") && !watches {
        // Some versions watch by default, even without a terminal.
        Some(if last.contains("--run") { "" } else { "--run" })
    } else if !watches {
        Some("")
    } else {
        last.contains("jest").then_some("--no-watch --no-watchAll")
    }
}

fn command(manager: &str, name: &str, arguments: &str) -> String {
    let run = if (manager, name) == ("npm", "test") { "npm test".to_owned() } else { format!("{manager} run {name}") };
    match (manager, arguments) {
        (_, "") => run,
        ("npm", _) => format!("{run} -- {arguments}"),
        _ => format!("{run} {arguments}"),
    }
}

pub fn detect(root: &Root) -> Result<Option<Toolchain>> {
    if !root.has("package.json") {
        return Ok(None);
    }
    // A manifest that does not parse keeps a test gate, so that breaking it cannot pass for green.
    let package: Value = serde_json::from_str(&root.text("package.json")?)
        .unwrap_or_else(|_| serde_json::json!({"scripts": {"test": "?"}}));
    let declared = package["packageManager"].as_str().and_then(|name| name.split('@').next());
    let declared = MANAGERS.into_iter().find(|manager| Some(*manager) == declared);
    let lock =
        LOCKFILES.iter().find(|(file, manager, _)| root.has(file) && declared.is_none_or(|name| name == *manager));
    let manager = lock.map(|(_, manager, _)| *manager).or(declared).unwrap_or("npm");

    let mut allowed = subcommands(manager, &["install", "add", "remove", "test"]);
    let mut gates = Vec::new();
    for (check, names) in SCRIPTS {
        allowed.push(format!("{manager} run {}", names[0]));
        let usable = names.iter().find_map(|name| {
            let script = package["scripts"][name].as_str()?;
            let is_placeholder = script.trim().is_empty() || script.contains("no test specified");
            Some((*name, run_once(script).filter(|_| !is_placeholder && !rewrites_files(script))?))
        });
        if let Some((name, arguments)) = usable {
            gates.push((check, command(manager, name, arguments)));
            allowed.extend((name != names[0]).then(|| command(manager, name, "")));
        }
    }

    let is_filled = |key: &str| package[key].as_object().is_some_and(|entries| !entries.is_empty());
    let has_packages = is_filled("dependencies") || is_filled("devDependencies") || !package["workspaces"].is_null();
    let setup = match (lock, manager) {
        (Some(_), "yarn") if root.has(".yarnrc.yml") => Some("yarn install --immutable"),
        (Some((.., install)), _) => Some(*install),
        _ if !has_packages => None,
        (None, "pnpm") => Some("pnpm install --no-lockfile"),
        (None, "bun") => Some("bun install --no-save"),
        (None, _) => Some("npm install --no-package-lock --no-audit --no-fund"),
    };
    let programs = &["npm", "pnpm", "yarn", "bun", "npx"];
    Ok(Some(Toolchain { name: "node", gates, setup: setup.map(String::from), allowed, programs }))
}
