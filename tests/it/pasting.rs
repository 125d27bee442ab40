//! The commands that are printed do what they say when they are pasted into the shell that the user has.

use crate::support::sandbox::{FEATURE, Finish, Sandbox, TASKS};
use crate::support::terminal::Terminal;

/// The first command in backticks in the hint of a command that fails.
fn remedy(sandbox: &Sandbox, command: &str) -> String {
    let printed = sandbox.sh(&format!("! {command} 2>&1"));
    let hint = printed.split_once("hint: ").unwrap_or_else(|| panic!("{printed}")).1;
    hint.split('`').nth(1).unwrap_or_else(|| panic!("{printed}")).to_owned()
}

fn done(sandbox: &Sandbox, feature: &str) -> u64 {
    sandbox.status(feature)["tasks"]["done"].as_u64().unwrap()
}

#[test]
fn after_either_dash_c_the_way_back_is_for_that_worktree() {
    let sandbox = Sandbox::feature();
    sandbox.add_feature("002-search", TASKS);
    sandbox.commit();
    sandbox.sh("git speckit step 1; git speckit run 2");
    let there = "../repo.worktrees/001-notes";
    for start in [format!("git speckit -C {there}"), format!("git -C {there} speckit")] {
        let printed = sandbox.sh(&format!("{start} rollback"));
        assert_eq!(done(&sandbox, "1"), 0);
        sandbox.sh(printed.split_once("To bring it back: ").unwrap().1);
        assert_eq!((done(&sandbox, "1"), done(&sandbox, "2")), (2, 3), "{printed}");
        assert!(sandbox.sh(&remedy(&sandbox, &format!("{start} diff ffff"))).contains("before implement T001"));
    }
    let from_outside = sandbox.sh("cd ..; git -C repo speckit status 1");
    sandbox.sh(&format!("cd ..; {}", from_outside.split_once("Next: ").unwrap().1));
    assert_eq!(done(&sandbox, "1"), 3);
}

#[test]
fn where_the_shell_is_here_or_another_reads_it_a_command_stays_short() {
    let sandbox = Sandbox::feature();
    for start in ["git -C . speckit", "git speckit -C ../repo", "cd ..; ln -s repo link; cd link; git -C . speckit"] {
        assert!(sandbox.sh(&format!("{start} status")).ends_with("Next: git speckit step 001-notes"), "{start}");
    }
    if cfg!(target_os = "linux") {
        let mut by_a_program = sandbox.command(&sandbox.repo, "git");
        by_a_program.env("PWD", "/").args(["speckit", "status"]).finish().ends_with("Next: git speckit step 001-notes");
    }
    sandbox.speckit_in(&sandbox.root, "-C repo next --claim").ok().says("run `git speckit done --claim");
}

#[test]
fn a_features_name_leads_to_its_checkpoints() {
    let sandbox = Sandbox::feature();
    sandbox.speckit("step").ok();
    assert!(sandbox.sh(&remedy(&sandbox, "git speckit diff 1")).contains("+T001"));
    sandbox.sh(&remedy(&sandbox, "git speckit rollback 001-notes"));
    assert_eq!(done(&sandbox, "1"), 0);
    assert_eq!(remedy(&sandbox, "git speckit undo"), "git speckit undo 001-notes");
}

#[test]
fn the_remedies_of_a_refused_removal_work_and_a_number_names_the_worktree() {
    let sandbox = Sandbox::feature();
    sandbox.sh("git speckit next 1 --claim; git worktree lock ../repo.worktrees/001-notes");
    for _held_then_locked in 0..2 {
        sandbox.sh(&remedy(&sandbox, "git speckit worktree remove 1"));
    }
    sandbox.speckit("completions bash -- worktree remove ''").ok().says("\n001-notes\t");
    sandbox.speckit("completions bash -- worktree remove ../").ok().ends_with("files");
    sandbox.speckit("worktree remove 1").ok();
    sandbox.speckit("completions bash -- worktree restore ''").ok().says("\n001-notes\t");
    sandbox.speckit("worktree restore 2").exits(1).says("unknown_backup");
    sandbox.speckit("worktree restore 1").ok();
    assert!(sandbox.worktree(FEATURE).exists());
}

#[test]
fn a_blocked_task_is_to_get_its_answer_and_a_narrow_report_has_the_whole_command() {
    const COMMAND: &str = "git speckit unblock 001-notes T001 -m ANSWER";
    let sandbox = Sandbox::feature();
    sandbox.speckit("block 1 T001 -m 'Which port is the server of the notes to listen on, by default?'").ok();
    sandbox.speckit("status 1").ok().ends_with(&format!("Next: {COMMAND}"));
    let Some(terminal) = Terminal::open(sandbox, (70, 60), "git speckit report") else { return };
    terminal.at(&format!("To go on: `{COMMAND}`"), &[]);
}

#[test]
fn with_sync_on_a_local_landing_names_its_push() {
    let sandbox = Sandbox::feature();
    sandbox.add_remote();
    sandbox.speckit("sync").ok().says("In sync");
    sandbox.speckit("run --land local").ok().says("NEXT: git push origin main\n");
    sandbox.speckit("sync").ok().says("Not pushed: main").ends_with("Next: git push origin main");
    sandbox.sh("git clone -q --no-local ../remote.git ../other; git -C ../other speckit sync");
    sandbox.speckit("-C ../other status 1").ok().says("landed in another clone");
    sandbox.sh("git push -q origin main");
    sandbox.speckit("sync").ok().says("In sync");
}

#[test]
fn a_base_that_has_diverged_is_pulled_first_and_its_landed_tasks_are_counted() {
    let sandbox = Sandbox::feature();
    sandbox.add_remote();
    sandbox
        .sh("git speckit sync; git speckit step; git commit -q --allow-empty -m mine; git clone -q ../remote.git ../b");
    sandbox.sh("git -C ../b speckit sync; git -C ../b speckit run --land push");
    let next = sandbox.json("sync")["next"].take();
    assert_eq!(sandbox.status(FEATURE)["tasks"]["done"], 3);
    sandbox.sh(next.as_str().unwrap());
    sandbox.speckit("sync").ok().ends_with("Next: git push origin main");
}
