//! Watching work while it happens: on a terminal, and beside a busy worktree.

use std::io::{BufRead, BufReader};

use super::{NOW, by_hand, kill, row_at};
use crate::support::outside;
use crate::support::sandbox::{FEATURE, Finish, Sandbox, TASKS, wait_until};

/// A tmux server of the sandbox's own, with a window for each command.
struct Terminal<'a>(&'a Sandbox);

impl Terminal<'_> {
    fn tmux(&self, args: &str) -> String {
        self.0.sh(&format!("tmux -u -f /dev/null -S \"$OUT/tmux\" {args}"))
    }

    fn open(&self, name: &str, command: &str) {
        self.tmux(&format!("new-session -d -s {name} -x 100 -y 20 'seq 30; git speckit {command}; exec cat'"));
    }

    fn shows(&self, name: &str, text: &str) -> String {
        let screen = || self.tmux(&format!("capture-pane -p -t {name}"));
        wait_until(text, || screen().contains(text));
        screen()
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.0.command(&self.0.root, "tmux").args(["-S", "tmux", "kill-server"]).finish();
    }
}

#[test]
fn terminals_follow_an_agents_output_its_step_and_its_silence() {
    let Some(_) = outside::program("tmux") else { return };
    let sandbox = Sandbox::feature();
    sandbox.agent("echo reading the spec; pause first; echo writing the store; pause second; build");
    let terminal = Terminal(&sandbox);
    terminal.open("board", "watch --live --interval 100ms");
    terminal.open("run", "step");
    terminal.shows("run", "reading the spec");
    let board = terminal.shows("board", "implement T001 T002, for ");
    assert!(board.starts_with("watch: 2 worktrees") && board.contains("QUIET") && !board.contains("30"), "{board}");

    let last_activity = || row_at(&sandbox, &sandbox.worktree(FEATURE), "")["last_activity"].take();
    let earlier = last_activity();
    terminal.shows("board", " 2s ");
    assert_eq!(last_activity(), earlier);
    sandbox.let_go("first");
    terminal.shows("run", "writing the store");
    wait_until("the output to count as activity", || last_activity() != earlier);

    sandbox.let_go("second");
    terminal.shows("run", "COMMAND_COMPLETE");
    wait_until("the row to go", || {
        terminal.tmux("capture-pane -p -t board") == "watch: 2 worktrees, none stale\nCtrl-C ends"
    });
}

/// With `SPECKIT_FAULTS`, at full size.
#[test]
fn a_board_at_its_fastest_fails_no_commit_and_leaves_no_lock() {
    let (files, commits) = if std::env::var_os("SPECKIT_FAULTS").is_some() { (20_000, 200) } else { (200, 20) };
    let sandbox = Sandbox::project();
    (0..files).for_each(|number| sandbox.write(&format!("many/{}/{number}", number % 100), number.to_string()));
    sandbox.commit();
    let busy = by_hand(&sandbox, "busy", 0);
    let mut board = sandbox.spawn(&format!("watch --live --json --interval 1ms {NOW}"));
    let mut frames = BufReader::new(board.stdout.take().unwrap()).lines();
    frames.next().unwrap().unwrap();
    let reader = std::thread::spawn(move || frames.count());
    sandbox.sh_in(
        &busy,
        &format!("for i in $(seq {commits}); do touch many/1/*; echo $i >>a.txt; git add -A; git commit -qm $i; done"),
    );
    kill(board);
    assert!(reader.join().unwrap() > 0);
    assert_eq!(sandbox.sh("find .git -name '*.lock'"), "");
}

#[test]
fn no_command_waits_for_a_board_and_every_board_shows_its_result() {
    let sandbox = Sandbox::project();
    sandbox.add_remote();
    let open = || sandbox.spawn(&format!("watch --live --json --interval 20ms {NOW}"));
    let mut first = open();
    let mut frames = BufReader::new(first.stdout.take().unwrap()).lines().map(Result::unwrap);
    frames.next().unwrap();
    let has_step = |frame: String| frame.contains(r#""tasks":{"total":3,"done":2}"#);
    let reader = std::thread::spawn(move || (frames.any(has_step), frames));
    sandbox.add_feature(FEATURE, TASKS);
    sandbox.sh("git speckit claim 001; git speckit release; git speckit step; git speckit sync");
    let mut second = open();
    assert!(has_step(BufReader::new(second.stdout.take().unwrap()).lines().next().unwrap().unwrap()));
    assert!(reader.join().unwrap().0);
    [first, second].into_iter().for_each(kill);
}

#[test]
fn a_short_screen_has_running_work_first_and_says_that_there_is_more() {
    let Some(_) = outside::program("tmux") else { return };
    let sandbox = Sandbox::feature();
    (0..10).for_each(|number| drop(by_hand(&sandbox, &format!("old-{number}"), 60)));
    sandbox.speckit("next 1 --claim").ok();
    let terminal = Terminal(&sandbox);
    terminal.open("board", "watch --live");
    let board = terminal.shows("board", "more lines; Ctrl-C ends");
    assert!(board.lines().nth(2).unwrap().starts_with("feature/001-notes"), "{board}");
}

#[test]
fn the_board_says_at_once_that_a_run_was_cut_short_and_which_cap_keeps_it_waiting() {
    let sandbox = Sandbox::feature();
    sandbox.add_feature("002-search", TASKS);
    sandbox.commit();
    sandbox.agent("pause working");
    let run = sandbox.spawn("run 1");
    sandbox.wait_for("working");
    kill(run);
    sandbox.let_go("working");
    let row = super::expect(&sandbox, &sandbox.worktree(FEATURE), "", "ok");
    assert_eq!(row["reason"], "implement T001 T002 was cut short; `git speckit run 001-notes` goes on with it");

    sandbox.set("maxAgents", "1");
    sandbox.speckit("next 2 --claim").ok();
    let board = sandbox.speckit(&format!("watch --dispatch {NOW}")).ok();
    board
        .says("1 more must wait: speckit.maxAgents is 1, with 1 at work")
        .says("Next: git speckit watch --fix --dispatch");
}
