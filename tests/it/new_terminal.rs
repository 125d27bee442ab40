//! `new` as a conversation, in a real terminal on a tmux server of the test's own.

use crate::support::idea::{ID, IDEA};
use crate::support::sandbox::{Sandbox, wait_until};
use crate::support::terminal::Terminal;

/// The editor adds a line at the top of whatever it is given.
fn start(classification: &str, args: &str) -> Option<Terminal> {
    let sandbox = Sandbox::for_idea(classification);
    sandbox
        .write("../editor.sh", r#"{ echo 'From the editor, in notes.txt'; cat "$1"; } >"$1.new" && mv "$1.new" "$1""#);
    Terminal::open(sandbox, (120, 200), &format!(r#"EDITOR='sh "$OUT/editor.sh"' git speckit {args}"#))
}

#[test]
fn the_direct_route_with_the_editor_for_the_idea_and_the_plan() {
    let Some(terminal) = start("prescriptive", "new") else { return };
    terminal.at("Decide later", &["Down", "Down", "Enter"]).at("From the editor, in notes.txt\n# Plan", &[]);
    terminal.at("Decide later", &["Enter"]).at("exit 0", &[]);
    assert_eq!(terminal.0.events("started")[0]["description"], "From the editor, in notes.txt");
    assert!(terminal.0.sh("git log -p --branches -- '*/plan.md'").contains("+From the editor"));
}

#[test]
fn the_light_route_with_choices_a_long_answer_and_changes_to_the_plan() {
    let Some(terminal) = start("directional", &format!("new {IDEA}")) else { return };
    terminal.at("Something else", &["Down", "Enter"]).at("leaves it to the agent", &["e", "Enter"]);
    terminal.at("light (recommended)", &["Enter"]).at("Decide later", &["Down", "Enter"]);
    terminal.at("goes back", &["Use a tape", "Enter"]).at("Decide later", &["Enter"]).at("exit 0", &[]);
    let sandbox = &terminal.0;
    assert_eq!(
        sandbox.events("interrogation")[0]["answers"],
        serde_json::json!(["cloud", "From the editor, in notes.txt"])
    );
    assert!(sandbox.last_prompt("plan").contains("Use a tape") && sandbox.calls_of("research") == 3);
}

#[test]
fn the_full_route_with_a_custom_build() {
    let Some(terminal) = start("open-ended", &format!("new {IDEA}")) else { return };
    terminal.at("Something else", &["Enter"]).at("leaves it to the agent", &["The crew", "Enter"]);
    terminal.at("full (recommended)", &["Enter"]).at("  custom", &["Up", "Enter"]);
    terminal.at("> custom\nType", &["A ledger", "Enter"]).at("Decide later", &["Enter"]).at("exit 0", &[]);
    assert!(terminal.0.idea_file("spec.md").contains("Chosen approach: A custom build: A ledger"));
}

#[test]
fn leaving_a_question_keeps_it_for_answer() {
    for (key, exit) in [("Escape", "exit 3"), ("C-c", "exit 130")] {
        let Some(terminal) = start("directional", &format!("new {IDEA}")) else { return };
        terminal.at("Something else", &[]);
        listening(&terminal).at("Something else", &[key]).at(exit, &[]);
        terminal.0.speckit(&format!("answer {ID} anywhere --yes")).ok();
    }
}

#[test]
fn a_child_that_wants_the_terminal_finds_none_and_is_not_stopped() {
    let sandbox = Sandbox::feature();
    sandbox.hook("pre-commit", "head -1 /dev/tty || true");
    sandbox.set("gate.test", "! head -1 /dev/tty");
    let Some(terminal) = Terminal::open(sandbox, (80, 24), "git speckit step") else { return };
    terminal.at("exit 0", &[]);
}

/// A menu or a line is drawn a moment before it starts to read keys.
fn listening(terminal: &Terminal) -> &Terminal {
    let device = terminal.tmux(&["display-message", "-p", "#{pane_tty}"]).stdout;
    wait_until("the terminal to listen", || terminal.0.sh(&format!("stty -a <{device}")).contains("-icanon"));
    terminal
}

#[test]
fn a_typed_answer_is_edited_with_the_cursor_and_holds_no_keys() {
    let Some(terminal) = start("directional", &format!("new {IDEA}")) else { return };
    terminal.at("Something else", &["Enter"]).at("leaves it to the agent", &[]);
    let keys =
        ["rew 日本 junk", "C-Left", "F5", "F1", "Up", "Left", "Left", "X", "Home", "C", "End", "BSpace", "Enter"];
    listening(&terminal).at("", &keys).at("light (recommended)", &["Escape"]).at("exit 3", &[]);
    assert_eq!(terminal.0.events("interrogation")[0]["answers"][1], "Crew 日本 juXn");
}

#[test]
fn leaving_a_line_keeps_its_question_and_answer_asks_again() {
    for (key, exit) in [("Escape", "left 3"), ("C-c", "left 130")] {
        let script = format!("new {IDEA}; echo left $?; read next; clear; git speckit answer 1 --no-run");
        let Some(terminal) = start("directional", &script) else { return };
        terminal.at("Something else", &["Enter"]).at("leaves it to the agent", &[]);
        listening(&terminal).at("", &[key]).at(exit, &["Enter"]);
        let status = terminal.0.speckit("status 1").ok().says("  waiting  ").stdout;
        assert_eq!(status.to_lowercase().matches("decision").count(), 1, "{status}");
        terminal
            .at("Something else", &["Enter"])
            .at("leaves it to the agent", &["The crew", "Enter"])
            .at("exit 0", &[]);
        assert_eq!(terminal.0.events("interrogation")[0]["answers"][1], "The crew");
    }
}
