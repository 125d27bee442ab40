//! What a newcomer meets: the bare command, help, slips of the keyboard, and a real terminal.

use unicode_width::UnicodeWidthStr;

use crate::support::idea::IDEA;
use crate::support::sandbox::{FEATURE, Sandbox, TASKS};
use crate::support::terminal::Terminal;

#[test]
fn the_bare_command_always_says_what_to_do_next() {
    let sandbox = Sandbox::empty();
    sandbox.speckit("").exits(1).says("git init").says("git speckit new").says("git speckit demo");
    sandbox.sh("git init -q");
    sandbox.speckit("").exits(1).says("git commit --allow-empty").says("git speckit new");
    sandbox.sh("git commit -q --allow-empty -m Start");
    sandbox.speckit("").ok().ends_with("Next: git speckit new TEXT");
    sandbox.add_feature(FEATURE, "- [ ] T001 Add the store\n");
    sandbox.speckit_in(&sandbox.root, "-C repo").ok().ends_with("Next: git speckit step 001-notes");
    sandbox.speckit_in(&sandbox.root, "tasks -C repo/specs").ok().says("T001");
    sandbox.add_feature(FEATURE, "- [x] T001 Add the store\n");
    sandbox.commit();
    sandbox.speckit("").ok().says("done").ends_with("Next: git speckit new TEXT");
}

#[test]
fn help_has_the_everyday_commands_first_and_examples_when_it_is_long() {
    let sandbox = Sandbox::empty();
    let help = sandbox.speckit("-h").ok().stdout;
    let lines = Vec::from_iter(help.lines().skip_while(|line| !line.ends_with(':')).take(2));
    assert!(lines[0] == "Everyday:" && lines[1].starts_with("  status "), "{help}");
    assert!(help.contains("\nSet up:\n") && !help.contains("  hook "), "{help}");
    assert!(!sandbox.speckit("land -h").ok().stdout.contains("Examples"));
    sandbox.speckit("help land").ok().says("Merge a finished feature").says("git speckit land 001-notes");
    let nested = sandbox.speckit("worktree add --help").ok().says("git speckit worktree add 001-notes");
    assert!(!nested.stdout.contains("worktree remove"));
}

#[test]
fn a_slip_gets_a_suggestion() {
    let sandbox = Sandbox::feature();
    sandbox.speckit("stauts").exits(129).says("'status'").says("try '-h'");
    sandbox.speckit("run --max-cots 1").exits(129).says("'--max-cost'");
    for feature in ["001-ntoes", "ntoes", "NOTE"] {
        sandbox.speckit(&format!("status {feature}")).exits(1).says("Did you mean 001-notes?");
    }
    for task in ["T2", "2", "TO02", "save"] {
        sandbox.speckit(&format!("claim 1 {task}")).exits(1).says("Did you mean T002?");
    }
}

fn with_many_tasks() -> Sandbox {
    let sandbox = Sandbox::project();
    let tasks =
        (1..=40).map(|number| format!("- [ ] T{number:03} 保存する ❤️❤️ a note, with a title that is far too long\n"));
    sandbox.add_feature(FEATURE, &String::from_iter(tasks));
    sandbox.commit();
    sandbox
}

#[test]
fn the_pager_is_the_one_that_git_would_choose() {
    let script = r#"
        pager() { echo "cat >/dev/null; echo $1 >>'$OUT/paged'"; }
        export PAGER="$(pager PAGER)"
        git speckit tasks
        git speckit status; git speckit tasks --json; git speckit tasks | cat; git --no-pager speckit tasks
        git config core.pager "$(pager core)"; git speckit tasks
        git config pager.speckit "$(pager own)"; git speckit tasks; git-speckit tasks
        GIT_PAGER="$(pager GIT_PAGER)" git-speckit tasks
        git config pager.speckit false; git speckit tasks; git-speckit tasks
        git config --unset pager.speckit; clear; GIT_PAGER=no-such-pager git speckit tasks"#;
    let Some(terminal) = Terminal::open(with_many_tasks(), (80, 20), script) else { return };
    assert!(terminal.ending(false).ends_with("0 of 40 tasks done\nexit 0"));
    assert_eq!(terminal.0.read("../paged"), "PAGER\ncore\nown\nown\nGIT_PAGER\n");
}

#[test]
fn a_narrow_terminal_gets_whole_rows_and_no_colour_if_asked() {
    let script = "export GIT_PAGER=cat; NO_COLOR=1 git speckit tasks; echo; git speckit next";
    let Some(terminal) = Terminal::open(with_many_tasks(), (36, 100), script) else { return };
    let screen = terminal.ending(true);
    let (plain, coloured) = screen.split_once("\n\n").unwrap();
    assert!(!plain.contains('\x1b') && coloured.contains('\x1b'), "{screen}");
    let rows = Vec::from_iter(plain.lines().filter(|line| line.contains("保存")));
    assert!(rows.len() == 40 && rows.iter().all(|row| row.ends_with('…') && row.width() <= 36), "{plain}");
}

#[test]
fn a_slow_command_shows_that_it_is_at_work_and_leaves_no_trace_of_that() {
    let sandbox = Sandbox::feature();
    sandbox.add_remote();
    sandbox.sh(
        r#"git config remote.origin.uploadpack 'until [ -e "$OUT/fetch.go" ]; do sleep 0.05; done; git upload-pack'"#,
    );
    let Some(terminal) = Terminal::open(sandbox, (80, 20), "git speckit sync") else { return };
    terminal.at(" git speckit sync ", &[]).0.let_go("fetch");
    let screen = terminal.ending(false);
    assert!(screen.contains("In sync with origin") && !screen.contains(" git speckit sync "), "{screen}");
}

#[test]
fn a_run_ends_with_the_fixed_lines_and_says_nothing_twice() {
    let script = "git speckit block -m 'needs a key' >/dev/null; git speckit run; git speckit unblock >/dev/null; git speckit run";
    let Some(terminal) = Terminal::open(Sandbox::feature(), (120, 50), script) else { return };
    let screen = terminal.ending(false);
    for (text, times) in
        [("needs a key", 2), ("git speckit unblock", 1), ("hint:", 0), ("Next:", 0), ("\nPR: none\n", 2)]
    {
        assert_eq!(screen.matches(text).count(), times, "`{text}` in:\n{screen}");
    }
    assert!(screen.ends_with("\nFEATURE_COMPLETE: 001-notes\nexit 0"), "{screen}");
}

const LONG_REASON: &str = "the key for the staging server has expired, and only the night shift can renew it";

#[test]
fn a_narrow_terminal_shows_which_feature_is_blocked_and_all_of_why() {
    let sandbox = Sandbox::feature();
    sandbox.speckit("step").ok();
    sandbox.speckit(&format!("block -m '{LONG_REASON}'")).ok();
    let script = "export GIT_PAGER=cat; git speckit status; git speckit watch; git speckit run";
    let Some(terminal) = Terminal::open(sandbox, (50, 60), script) else { return };
    terminal.at("exit 3", &[]);
    let screen = terminal.screen();
    assert!(screen.contains(&format!("Why: {LONG_REASON}")), "{screen}");
    assert!(screen.contains("\nfeature/001-notes  2/3    blocked"), "{screen}");
    assert!(screen.contains("has expired, and\n  only the night shift can renew it\n"), "{screen}");
    assert!(screen.contains("`git speckit status 001-notes` says"), "{screen}");
    assert!(screen.contains("\nWORKER_BLOCKED: the key for the staging server ha…\n"), "{screen}");
}

#[test]
fn a_menu_with_long_choices_leaves_only_the_chosen_one_marked() {
    let sandbox = Sandbox::for_idea("directional");
    sandbox.idea_agent(&format!(
        r#"case $SPECKIT_STEP in
        question) reply '{{"questions": [{{"text": "Why wait?", "choices": ["{LONG_REASON}", "保存する保存する保存する保存する保存"]}}, "Who?"]}}' ;;
        *) intake ;;
        esac"#
    ));
    let Some(terminal) = Terminal::open(sandbox, (50, 60), &format!("git speckit new {IDEA}")) else { return };
    terminal.at("Something else", &["Down", "Down", "Up", "Enter"]).at("Who?", &[]);
    let screen = terminal.screen();
    let chosen = "保存する保存する保存する保存する保存";
    assert!(screen.contains(&format!("Why wait?\n1. {LONG_REASON}\n2. {chosen}\n> {chosen}\n")), "{screen}");
}

#[test]
fn of_the_features_under_way_one_with_finished_tasks_is_suggested() {
    let sandbox = Sandbox::feature();
    sandbox.add_feature("002-search", TASKS);
    sandbox.commit();
    sandbox.speckit("worktree add 1").ok();
    sandbox.speckit("step 2").ok();
    for command in ["status", "next"] {
        sandbox.speckit(command).ok().ends_with("Next: git speckit step 002-search");
    }
}

#[test]
fn a_list_of_tasks_tells_a_reason_from_a_task_to_wait_for() {
    let sandbox = Sandbox::feature();
    sandbox.speckit("block 1 T001 -m 'Which port?'").ok();
    sandbox.speckit("tasks").ok().says("cannot start: Which port?").says("waits for T001");
}

#[test]
fn a_run_that_gives_up_counts_its_last_attempt_and_the_checkpoints_can_be_found() {
    let sandbox = Sandbox::feature();
    sandbox.set("maxRetries", "1");
    sandbox.agent("work T001; exit 1");
    sandbox.speckit("run").exits(3).says("2 steps. In all: 2 agent calls").says("did not pass in 2 attempts");
    sandbox.speckit("checkpoint --list").ok().says("001-notes speckit checkpoint --list");
}
