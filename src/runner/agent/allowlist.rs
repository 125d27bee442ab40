//! The commands that an agent may run, as prefixes. The CLIs match each simple command of a line
//! literally, so a compound gate is split up and a script is listed in each way a model may call it.

use std::collections::BTreeSet;
use std::path::Path;

use crate::files::{Disk, Files};

/// For looking around, and for moving and removing files, which the agents' own file tools cannot do.
const ALWAYS: &[&str] = &[
    "cd",
    "grep",
    "head",
    "ls",
    "mkdir",
    "pwd",
    "tail",
    "wc",
    "git diff",
    "git log",
    "git ls-files",
    "git mv",
    "git rev-parse",
    "git rm",
    "git show",
    "git status",
];

/// Each flavour of Spec Kit's scripts: its folder, what its commands put before a script, and what
/// else a model may put there.
const FLAVOURS: &[(&str, &str, &str)] =
    &[("bash", "", "bash "), ("powershell", "", "pwsh "), ("python", "python3 ", "python ")];

/// Words of the shell's grammar that can stand before a command or alone.
const KEYWORDS: &[&str] = &["!", "{", "}", "if", "then", "elif", "else", "fi", "while", "until", "do", "done"];

#[derive(Default)]
pub struct Allowlist {
    pub commands: BTreeSet<String>,
    /// Other ways to write some of `commands`.
    spellings: BTreeSet<String>,
}

impl Allowlist {
    /// `project` is the folder below `root` that has Spec Kit's scripts, if `root` does not.
    pub fn new<'a>(
        root: &Path,
        project: Option<&str>,
        allowed: &[String],
        inputs: impl Iterator<Item = &'a str>,
    ) -> Allowlist {
        let mut list = Allowlist::default();
        list.commands.extend(ALWAYS.iter().map(|&command| command.to_owned()));
        list.commands.extend(allowed.iter().flat_map(|line| simple_commands(line)));
        // Gemini's file tool refuses what git ignores.
        list.spellings.extend(inputs.map(|path| format!("cat {path}")));
        // A space or a parenthesis in its name would change what a rule allows.
        let is_plain = |project: &&str| project.chars().all(|char| char.is_alphanumeric() || "._-/".contains(char));
        let prefix = project.filter(is_plain).map(|project| format!("{project}/")).unwrap_or_default();
        let project = Disk(root.join(project.unwrap_or_default()));
        for (flavour, runner, other_runner) in FLAVOURS {
            let folder = format!(".specify/scripts/{flavour}");
            for entry in project.list(&folder).unwrap_or_default() {
                if !entry.is_dir && is_for_agents(&entry.name) {
                    let script = format!("{folder}/{}", entry.name);
                    list.commands.insert(format!("{runner}{script}"));
                    list.commands.insert(format!("{runner}{prefix}{script}"));
                    let paths = [
                        format!("./{script}"),
                        format!("./{prefix}{script}"),
                        format!("{}/{prefix}{script}", root.display()),
                        format!("{prefix}{script}"),
                        script,
                    ];
                    for path in paths {
                        list.spellings.extend([format!("{runner}{path}"), format!("{other_runner}{path}")]);
                    }
                }
            }
        }
        list
    }

    pub fn with_spellings(&self) -> impl Iterator<Item = &str> {
        self.commands.union(&self.spellings).map(String::as_str)
    }
}

/// The runner numbers features itself, and the script that would do so can switch branch.
fn is_for_agents(script: &str) -> bool {
    script.chars().all(|char| char.is_ascii_alphanumeric() || "._-".contains(char))
        && !script.starts_with("common.")
        && !script.replace('_', "-").starts_with("create-new-feature.")
}

/// The commands in a shell line, without redirections, and both with and without leading assignments.
fn simple_commands(line: &str) -> Vec<String> {
    let mut found = Vec::new();
    for words in split(&line.replace("\\\n", " ")) {
        let is_redirection = |word: &&String| word.trim_start_matches(char::is_numeric).starts_with(['<', '>']);
        let words = words.iter().skip_while(|word| KEYWORDS.contains(&word.as_str()));
        let words: Vec<&str> =
            words.take_while(|word| !is_redirection(word) && !word.starts_with('#')).map(String::as_str).collect();
        if let Some(program) = words.iter().position(|word| !word.contains('=')) {
            found.push(words.join(" "));
            found.extend((program > 0).then(|| words[program..].join(" ")));
        }
    }
    found
}

/// Each command's words with their quotes kept. `shell_words` drops quotes and knows no operators.
fn split(line: &str) -> Vec<Vec<String>> {
    let (mut commands, mut words, mut word) = (Vec::new(), Vec::new(), String::new());
    let (mut quote, mut escaped) = (None, false);
    for char in line.chars().chain(['\n']) {
        let is_syntax = quote.is_none() && !escaped;
        let ends_command = is_syntax && ";|&()\n".contains(char) && !(char == '&' && word.ends_with(['<', '>']));
        if ends_command || (is_syntax && char.is_whitespace()) {
            words.extend((!word.is_empty()).then(|| std::mem::take(&mut word)));
            commands.extend(ends_command.then(|| std::mem::take(&mut words)));
            continue;
        }
        if !escaped && matches!(char, '\'' | '"') && quote.is_none_or(|open| open == char) {
            quote = quote.xor(Some(char));
        }
        escaped = !escaped && char == '\\' && quote != Some('\'');
        word.push(char);
    }
    commands
}

#[cfg(test)]
mod tests {
    #[test]
    fn compound_commands_are_split() {
        for (line, commands) in [
            ("cargo  test", &["cargo test"][..]),
            ("cd web&&npm test 2>&1 | tail -5; true", &["cd web", "npm test", "tail -5", "true"]),
            ("(make a || make b) > log", &["make a", "make b"]),
            ("CI=1 npm test # all", &["CI=1 npm test", "npm test"]),
            (r#"pytest -k "a | b's" x\;y"#, &[r#"pytest -k "a | b's" x\;y"#]),
            ("if make \\\n a; then make b; fi", &["make a", "make b"]),
            ("", &[]),
        ] {
            assert_eq!(super::simple_commands(line), commands, "{line}");
        }
    }
}
