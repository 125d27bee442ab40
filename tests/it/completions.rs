//! Completion after `git speckit`, typed into the real shells with their own completion for git.

use crate::support::outside::{file, program};
use crate::support::sandbox::{Sandbox, TASKS};
use crate::support::terminal::Terminal;

/// What is typed before Tab, and the line after it.
const TYPED: [(&str, &str); 8] = [
    ("git speckit rollb", "git speckit rollback"),
    ("git speckit run --max-c", "git speckit run --max-cost"),
    ("git speckit run --land=pu", "git speckit run --land=push"),
    ("git speckit watch schedule unin", "git speckit watch schedule uninstall"),
    ("git speckit status 001", "git speckit status 001-notes"),
    ("git speckit block -m why 002-search T0", "git speckit block -m why 002-search T042"),
    ("git speckit tasks --file chec", "git speckit tasks --file check.sh"),
    ("git speckit next 003", r"git speckit next 003-a\ \$\(touch\ owned\)"),
];

fn project() -> Sandbox {
    let sandbox = Sandbox::feature();
    sandbox.add_feature("002-search", "- [x] T041 Index the notes\n- [ ] T042 Search: by word\n");
    sandbox.add_feature("003-a $(touch owned)", TASKS);
    sandbox.commit();
    sandbox
}

fn completes(start_up_file: &str, start_up: &str, shell: &str) {
    let sandbox = project();
    sandbox.write(&format!("../home/{start_up_file}"), start_up);
    let Some(terminal) = Terminal::open(sandbox, (120, 40), shell) else { return };
    terminal.at("ready>", &[]);
    for (typed, completed) in TYPED {
        terminal.at("ready>", &[typed, "Tab"]).at(completed, &["C-u"]);
    }
    assert!(!terminal.0.repo.join("owned").exists());
}

#[test]
fn bash() {
    let places = [
        "/usr/share/bash-completion/completions/git",
        "/Library/Developer/CommandLineTools/usr/share/git-core/git-completion.bash",
    ];
    let Some((_, gits)) = program("bash").zip(file("git's completion for bash", &places)) else { return };
    let start_up = format!("source {}\nsource <(git speckit completions bash)\nPS1='ready> '\n", gits.display());
    completes(".bashrc", &start_up, "bash");
}

#[test]
fn zsh() {
    let Some(_) = program("zsh") else { return };
    let start_up = "autoload -U compinit; compinit -uD\nsource <(git speckit completions zsh)\nPS1='ready> '\n";
    completes(".zshrc", start_up, "zsh -d");
}

#[test]
fn fish() {
    let Some(_) = program("fish") else { return };
    // Without that folder, fish starts to read all of the system's man pages in the background.
    let shell = "mkdir -p ~/.local/share/fish/generated_completions ~/.cache/fish/generated_completions; fish";
    let start_up = "git speckit completions fish | source\nfunction fish_prompt; echo 'ready> '; end\n";
    completes(".config/fish/config.fish", start_up, shell);
}

#[test]
fn the_offers_follow_the_line_and_write_nothing() {
    let sandbox = project();
    sandbox.write("docs/MILESTONES.md", "## M1: First\n\n#### `001-notes`\n");
    let checkpoint = sandbox.json("checkpoint")["id"].as_str().unwrap().to_owned();
    let before = sandbox.fingerprint();
    let offers = [
        ("ho", ""),
        ("run --milestone ''", "M1"),
        ("run --yes --unit task 002", "002-search"),
        ("claim 1 ''", "T001 T002 T003"),
        ("rollback ''", &checkpoint),
        ("worktree add 001", "001-notes"),
        ("help wor", "worktree"),
        ("undo 001", "001-notes"),
        ("mcp ''", "-C --json --help"),
        ("run --describe ''", ""),
    ];
    for (typed, expected) in offers {
        let printed = sandbox.speckit(&format!("completions bash -- {typed}")).ok().stdout;
        let words = Vec::from_iter(printed.lines().skip(1).filter_map(|line| line.split('\t').next()));
        assert_eq!(words.join(" "), expected, "after `{typed}`");
    }
    assert_eq!(sandbox.fingerprint(), before);
    let outside = |typed: &str| sandbox.speckit_in(&sandbox.root, &format!("completions bash -- {typed}")).ok();
    outside("-C repo status 001").says("001-notes");
    let nothing = outside("status ''");
    assert_eq!(nothing.stdout + &nothing.stderr, "words\n");
}
