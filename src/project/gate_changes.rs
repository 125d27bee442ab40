//! Whether an edit changes what a gate runs, as opposed to the code that the gate judges. The
//! command is followed through scripts, `package.json` and Makefiles on both sides of the edit, and
//! what each side takes from the edited file is compared.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::Value;

use super::make::{self, Makefile};
use super::manifest::read;
use super::paths::file_name;
use super::{is_test_file, node, selection};
use crate::files::Files;

const SHELLS: [&str; 7] = ["sh", "bash", "zsh", "dash", "pwsh", "source", "."];
const INTERPRETERS: [&str; 7] = ["python", "python3", "node", "ruby", "perl", "tsx", "php"];
/// Words that stand before the real program.
const WRAPPERS: [&str; 17] = [
    "env",
    "exec",
    "time",
    "timeout",
    "npx",
    "bunx",
    "cross-env",
    "uv",
    "poetry",
    "run",
    "if",
    "then",
    "else",
    "do",
    "!",
    "c8",
    "nyc",
];

pub fn changes_gate(command: &str, path: &str, before: &dyn Files, after: &dyn Files) -> Result<bool> {
    let taken = |files| {
        let mut trace = Trace { files, path, taken: Vec::new(), seen: BTreeSet::new(), pending: Vec::new() };
        trace.pending.push((String::new(), command.to_owned()));
        while let Some((folder, script)) = trace.pending.pop() {
            trace.script(folder, &script)?;
        }
        anyhow::Ok(trace.taken)
    };
    Ok(taken(before)? != taken(after)?)
}

struct Trace<'a> {
    files: &'a dyn Files,
    /// The edited file.
    path: &'a str,
    /// The parts of it that decide what the gate runs.
    taken: Vec<String>,
    seen: BTreeSet<(String, String)>,
    /// Shell text still to follow, with the folder that it runs in.
    pending: Vec<(String, String)>,
}

/// `name` as seen from `folder`, relative to the root.
fn resolve(folder: &str, name: &str) -> String {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(name.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

impl Trace<'_> {
    fn script(&mut self, mut folder: String, script: &str) -> Result<()> {
        if !self.seen.insert((folder.clone(), script.to_owned())) {
            return Ok(());
        }
        let lines = script.lines().filter(|line| !line.trim_start().starts_with('#'));
        for simple in lines.flat_map(|line| line.split([';', '&', '|'])) {
            let words =
                shell_words::split(simple).unwrap_or_else(|_| simple.split_whitespace().map(String::from).collect());
            let words: Vec<&str> = words
                .iter()
                .map(|word| word.trim_start_matches(['(', '@']).trim_end_matches(')'))
                .skip_while(|word| {
                    WRAPPERS.contains(word)
                        || word.contains('=')
                        || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
                })
                .collect();
            match words[..] {
                [] => {}
                ["cd", target] => folder = resolve(&folder, target),
                [program, ref arguments @ ..] => self.command(&folder, program, arguments)?,
            }
        }
        Ok(())
    }

    fn command(&mut self, folder: &str, program: &str, arguments: &[&str]) -> Result<()> {
        let name = file_name(program);
        let operand = arguments.iter().find(|word| !word.starts_with('-'));
        let option = |names: &[&str]| arguments.windows(2).find(|pair| names.contains(&pair[0])).map(|pair| pair[1]);
        if program.contains('/') {
            self.file(folder, program);
        }
        if SHELLS.contains(&name) {
            match option(&["-c", "-ec", "-lc"]) {
                Some(inline) => self.pending.push((folder.to_owned(), inline.to_owned())),
                None => operand.into_iter().for_each(|script| self.file(folder, script)),
            }
        } else if INTERPRETERS.contains(&name) {
            // `python test_x.py` names a test, which features edit all the time; a runner is different.
            if let Some(script) = operand.filter(|script| !is_test_file(script) || script.contains("run")) {
                self.file(folder, script);
            }
        } else if node::MANAGERS.contains(&name) || ["run-s", "run-p", "npm-run-all", "turbo"].contains(&name) {
            self.package_scripts(&resolve(folder, option(&["--prefix", "-C", "--cwd"]).unwrap_or("")), arguments)?;
        } else if name == "make" || name.ends_with("MAKE") {
            self.make_targets(&resolve(folder, option(&["-C"]).unwrap_or("")), option(&["-f"]), arguments)?;
        }
        self.configuration(name)?;
        arguments
            .iter()
            .take(3)
            .filter(|_| !["grep", "echo"].contains(&name))
            .try_for_each(|word| self.configuration(word))
    }

    /// A script that is run. A word that is no readable file is a program, not an error.
    fn file(&mut self, folder: &str, name: &str) {
        let file = resolve(folder, name);
        let Ok(Some(text)) = read(self.files, &file) else { return };
        if file == self.path {
            self.taken.push(text.clone());
        }
        if file.ends_with("sh")
            || text.lines().next().is_some_and(|first| first.starts_with("#!") && first.contains("sh"))
        {
            self.pending.push((folder.to_owned(), text));
        }
    }

    fn package_scripts(&mut self, folder: &str, arguments: &[&str]) -> Result<()> {
        let mut manifests = vec![resolve(folder, "package.json")];
        let spans_packages = |word: &&str| {
            word.starts_with("--workspace") || ["-r", "-w", "-ws", "--filter", "workspaces"].contains(word)
        };
        if self.path.ends_with("/package.json") && arguments.iter().any(spans_packages) {
            manifests.push(self.path.to_owned());
        }
        for manifest in manifests {
            let package: Value =
                serde_json::from_str(&read(self.files, &manifest)?.unwrap_or_default()).unwrap_or_default();
            let mut scripts: Vec<_> = package["scripts"].as_object().into_iter().flatten().collect();
            scripts.sort_by_key(|(name, _)| *name);
            for (name, script) in scripts {
                let hooked = name.strip_prefix("pre").or(name.strip_prefix("post")).unwrap_or(name);
                let names_it = |word: &&str| {
                    word == name || *word == hooked || word.strip_suffix('*').is_some_and(|stem| name.starts_with(stem))
                };
                let script = script.as_str().unwrap_or_default();
                if arguments.iter().any(names_it) {
                    self.taken.extend((manifest == self.path).then(|| format!("{name}: {script}")));
                    self.pending.push((resolve(&manifest, ".."), script.to_owned()));
                }
            }
        }
        Ok(())
    }

    fn make_targets(&mut self, folder: &str, named: Option<&str>, arguments: &[&str]) -> Result<()> {
        for name in named.into_iter().chain(make::NAMES) {
            let file = resolve(folder, name);
            let Some(text) = read(self.files, &file)? else { continue };
            let makefile = Makefile::parse(&text);
            let mut recipe: Vec<String> = arguments.iter().flat_map(|target| makefile.recipe(target)).collect();
            if recipe.is_empty() {
                recipe = makefile.recipe(&makefile.default_target);
            }
            self.pending.push((folder.to_owned(), recipe.join("\n")));
            if file == self.path {
                self.taken.extend(recipe);
            }
            break;
        }
        Ok(())
    }

    /// The settings in the edited file by which `tool` leaves tests out.
    fn configuration(&mut self, tool: &str) -> Result<()> {
        if selection::is_read_by(tool, self.path) {
            let text = read(self.files, self.path)?.unwrap_or_default();
            self.taken.extend(selection::settings_of(tool, self.path, &text));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn tells_the_gate_from_what_it_judges() {
        let before = BTreeMap::from([
            ("package.json", r#"{"scripts":{"test":"npm run unit","unit":"jest && sh ci/a.sh","dev":"x"},"v":1}"#),
            ("ci/a.sh", "grep -q ok src/app.js\n./ci/b.sh"),
            ("ci/b.sh", "true"),
            ("src/app.js", "ok"),
            ("test_a.py", "assert 1"),
            ("jest.config.js", "export default {\n verbose: true,\n testPathIgnorePatterns: [\n'a'],\n}"),
            ("Makefile", "FLAGS = -q\ntest: unit\nunit:\n\tpytest $(FLAGS)\ndocs:\n\tmkdocs\n"),
            ("pyproject.toml", "[project]\ndependencies = [\"one\"]\n[tool.pytest.ini_options]\naddopts = \"-ra\"\n"),
            ("Cargo.toml", "[lib]\npath = \"l.rs\"\n[dependencies]\none = \"1\"\n"),
        ]);
        for (command, path, old, new, expected) in [
            ("npm test", "package.json", "jest &&", "", true),
            ("npm test", "package.json", "\"x\"", "\"y\"", false),
            ("npm test", "ci/b.sh", "true", "exit 0", true),
            ("npm test", "src/app.js", "ok", "fine", false),
            ("npm test", "jest.config.js", "'a'", "'a', 'b'", true),
            ("npm test", "jest.config.js", "true", "false", false),
            ("python3 test_a.py", "test_a.py", "1", "2", false),
            ("make test", "Makefile", "-q", "-k none", true),
            ("make test", "Makefile", "mkdocs", "sphinx", false),
            ("make test", "pyproject.toml", "-ra", "--deselect a", true),
            ("uv run --frozen python -m pytest", "pyproject.toml", "-ra", "-k a", true),
            ("pytest", "pyproject.toml", "one", "two", false),
            ("cargo test", "Cargo.toml", "[lib]", "[lib]\ntest = false", true),
            ("cargo test", "Cargo.toml", "one", "two", false),
        ] {
            let edited = before[path].replace(old, new);
            let mut after = before.clone();
            after.insert(path, &edited);
            assert_eq!(changes_gate(command, path, &before, &after).unwrap(), expected, "{command}: {path}: {new}");
        }
    }
}
