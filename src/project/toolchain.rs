//! What every toolchain declares, joined into one answer for the project.

use anyhow::Result;

use super::manifest::Root;
use super::{cargo, go, make, node, python};
use crate::files::Files;

/// The kinds of gate, cheapest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Check {
    Lint,
    Typecheck,
    Build,
    Test,
}

impl Check {
    fn name(self) -> &'static str {
        match self {
            Check::Lint => "lint",
            Check::Typecheck => "typecheck",
            Check::Build => "build",
            Check::Test => "test",
        }
    }
}

#[derive(Default)]
pub struct Toolchain {
    /// Qualifies a gate's name when an earlier toolchain has a gate of the same kind.
    pub name: &'static str,
    pub gates: Vec<(Check, String)>,
    pub setup: Option<String>,
    pub allowed: Vec<String>,
    /// Words by which a Makefile's recipe shows that it calls this toolchain.
    pub programs: &'static [&'static str],
}

/// `program` with each of its subcommands.
pub fn subcommands(program: &str, names: &[&str]) -> Vec<String> {
    names.iter().map(|name| format!("{program} {name}")).collect()
}

fn detect(files: &dyn Files) -> Result<Vec<Toolchain>> {
    let root = Root::of(files)?;
    let mut found = Vec::new();
    for detect in [cargo::detect, node::detect, python::detect, go::detect] {
        found.extend(detect(&root)?);
    }
    let make = make::detect(&root, &mut found)?;
    found.extend(make);
    Ok(found)
}

/// The name and shell command of each gate that the project declares, cheap ones first.
pub fn gates(files: &dyn Files) -> Result<Vec<(String, String)>> {
    let mut gates: Vec<(Check, String, String)> = Vec::new();
    for toolchain in detect(files)? {
        for (check, command) in toolchain.gates {
            let taken = gates.iter().any(|(other, ..)| *other == check);
            let name = if taken { format!("{}-{}", check.name(), toolchain.name) } else { check.name().to_owned() };
            gates.push((check, name, command));
        }
    }
    gates.sort_by_key(|(check, ..)| *check);
    Ok(gates.into_iter().map(|(_, name, command)| (name, command)).collect())
}

/// The command that installs a new worktree's dependencies without touching a tracked file.
pub fn setup(files: &dyn Files) -> Result<Option<String>> {
    let commands: Vec<String> = detect(files)?.into_iter().filter_map(|toolchain| toolchain.setup).collect();
    Ok((!commands.is_empty()).then(|| commands.join(" && ")))
}

/// Command prefixes that let an agent build, test and add dependencies. None of them publishes.
pub fn allowed_commands(files: &dyn Files) -> Result<Vec<String>> {
    Ok(detect(files)?.into_iter().flat_map(|toolchain| toolchain.allowed).collect())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    type Project<'a> = &'a [(&'a str, &'a str)];

    fn project<'a>(files: Project<'a>) -> BTreeMap<&'a str, &'a str> {
        files.iter().copied().collect()
    }

    #[test]
    fn finds_only_declared_gates() {
        let placeholder = r#"{"scripts":{"test":"echo \"Error: no test specified\" && exit 1"}}"#;
        let scripts = "\u{feff}{\"scripts\":{\"test\":\"jest --watch\",\"lint\":\"eslint --fix .\",\"build\":\"tsc\"}}";
        let cases: &[(Project, &str)] = &[
            (&[("README.md", "")], ""),
            (&[("package.json", placeholder)], ""),
            (&[("package.json", scripts)], "build=npm run build; test=npm test -- --no-watch --no-watchAll"),
            (&[("Cargo.toml", "[package]")], "test=cargo test --workspace"),
            (
                &[("Cargo.toml", ""), ("package.json", r#"{"scripts":{"test":"vitest"}}"#), ("yarn.lock", "")],
                "test=cargo test --workspace; test-node=yarn run test --run",
            ),
            (
                &[("pyproject.toml", "[tool.ruff.lint]\n[tool.pytest.ini_options]"), ("uv.lock", "")],
                "lint=uv run --frozen ruff check --no-fix .; test=uv run --frozen python -m pytest",
            ),
            (&[("go.mod", ""), ("Makefile", "test: gen\n\tgo test -race ./...\n")], "test=make test"),
            (&[("Makefile", "test := 1\n.PHONY: lint\nlint check:\r\n\t./run\r\n")], "lint=make lint; test=make check"),
        ];
        for (files, expected) in cases {
            let found: Vec<_> =
                gates(&project(files)).unwrap().iter().map(|(name, run)| format!("{name}={run}")).collect();
            assert_eq!(found.join("; "), *expected);
        }
    }

    #[test]
    fn setup_follows_the_lockfile() {
        let manifest = ("package.json", r#"{"devDependencies":{"jest":"1"}}"#);
        let cases: &[(Project, Option<&str>)] = &[
            (&[("package.json", "{}")], None),
            (&[manifest], Some("npm install --no-package-lock --no-audit --no-fund")),
            (&[manifest, ("package-lock.json", "")], Some("npm ci --no-audit --no-fund")),
            (&[manifest, ("pnpm-lock.yaml", "")], Some("pnpm install --frozen-lockfile")),
        ];
        for (files, expected) in cases {
            assert_eq!(setup(&project(files)).unwrap().as_deref(), *expected);
        }
    }
}
