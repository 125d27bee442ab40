//! Python projects, with uv, Poetry, or whichever interpreter the gate environment puts on `PATH`.

use anyhow::Result;

use super::manifest::{Root, has_section};
use super::paths::is_test_file;
use super::toolchain::{Check, Toolchain, subcommands};

const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };
const MANIFESTS: [&str; 6] = ["pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini", "Pipfile"];

fn is_manifest(name: &str) -> bool {
    MANIFESTS.contains(&name) || name.starts_with("requirements") && name.ends_with(".txt")
}

pub fn is_python(root: &Root) -> Result<bool> {
    Ok(root.names().any(is_manifest) || !test_files(root)?.is_empty())
}

/// The folder and name of the test files in the usual places.
fn test_files(root: &Root) -> Result<Vec<(&'static str, String)>> {
    let mut found = Vec::new();
    for folder in ["tests", "test", "."] {
        let names = root.files.list(folder.trim_matches('.'))?.into_iter().map(|entry| entry.name);
        found.extend(names.filter(|name| name.ends_with(".py") && is_test_file(name)).map(|name| (folder, name)));
    }
    found.sort();
    Ok(found)
}

/// The module and arguments that run the tests. pytest runs unittest's tests too, so unittest is
/// chosen only where nothing mentions pytest and the project would not have it installed.
fn test_runner(root: &Root, manifests: &str) -> Result<Option<String>> {
    if manifests.contains("pytest") || root.has_any(&["pytest.ini", "conftest.py"]) {
        return Ok(Some("pytest".to_owned()));
    }
    if root.has("manage.py") {
        return Ok(Some("manage test".to_owned()));
    }
    let tests = test_files(root)?;
    let Some((first_folder, _)) = tests.first() else {
        let has_folder = root.has("tests") && root.has_any(&["pyproject.toml", "setup.py"]);
        return Ok((has_folder && !root.has_any(&["Cargo.toml", "package.json"])).then(|| "pytest".to_owned()));
    };
    for (folder, name) in &tests {
        let text = root.text(format!("{folder}/{name}").trim_start_matches("./"))?;
        if name == "conftest.py"
            || text.contains("import pytest")
            || text.lines().any(|line| line.starts_with("def test"))
        {
            return Ok(Some("pytest".to_owned()));
        }
    }
    Ok(Some(format!("unittest discover -s {first_folder}")))
}

pub fn detect(root: &Root) -> Result<Option<Toolchain>> {
    if !is_python(root)? {
        return Ok(None);
    }
    let files = root.names().filter(|name| is_manifest(name)).map(|name| Ok((name, root.text(name)?)));
    let files = files.collect::<Result<Vec<_>>>()?;
    let manifests: String = files.iter().flat_map(|(_, text)| [text, "\n"]).collect();
    let (run, setup, mut allowed) = if root.has("uv.lock") {
        let allowed = subcommands("uv", &["add", "remove", "sync", "lock", "run pytest"]);
        (Some("uv run --frozen"), Some("uv sync --frozen --all-extras"), allowed)
    } else if root.has("poetry.lock") {
        let allowed = subcommands("poetry", &["add", "remove", "install", "lock", "run pytest"]);
        (Some("poetry run"), Some("poetry install --no-interaction"), allowed)
    } else {
        // Nothing is installed: without a lockfile the environment is the user's, and is shared.
        let mut allowed = subcommands(PYTHON, &["-m pip install"]);
        allowed.extend(["pip install", "pytest", "python -m pytest"].map(String::from));
        (None, None, allowed)
    };
    let tool = |command: &str| run.map_or(command.to_owned(), |run| format!("{run} {command}"));
    let module =
        |command: &str| format!("{} -m {command}", run.map_or(PYTHON.to_owned(), |run| format!("{run} python")));
    let configures = |section: &str| files.iter().any(|(name, text)| has_section(name, text, section));

    let mut gates = Vec::new();
    if configures("tool.ruff") || root.has_any(&["ruff.toml", ".ruff.toml"]) {
        gates.push((Check::Lint, tool("ruff check --no-fix .")));
    } else if configures("flake8") || root.has(".flake8") {
        gates.push((Check::Lint, tool("flake8 --extend-exclude .venv,venv")));
    }
    if configures("tool.mypy") || configures("mypy") || root.has_any(&["mypy.ini", ".mypy.ini"]) {
        let names_files = manifests.lines().any(|line| line.starts_with("files =") || line.starts_with("files="));
        gates.push((Check::Typecheck, tool(if names_files { "mypy" } else { "mypy ." })));
    } else if configures("tool.pyright") || root.has("pyrightconfig.json") {
        gates.push((Check::Typecheck, tool("pyright")));
    }
    gates.extend(test_runner(root, &manifests)?.map(|runner| (Check::Test, module(&runner))));
    allowed.extend(gates.iter().map(|(_, command)| command.clone()));
    let programs = &["pytest", "unittest", "tox", "ruff", "flake8", "mypy", "pyright"];
    Ok(Some(Toolchain { name: "python", gates, setup: setup.map(String::from), allowed, programs }))
}
