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
    sandbox.speckit_in(&sandbox.root, "-C repo").ok().says("/repo speckit step 001-notes");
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
    assert!(
        screen.contains("Why: the key for the staging server has expired,\n  and only the night shift"),
        "{screen}"
    );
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
    let chosen = "保存する保存する保存する保存する保存";
    let menu = terminal.at("Something else", &["Down", "Down", "Up"]).at(&format!("> {chosen}"), &[]).screen();
    assert!(menu.replace("\n    ", " ").contains(&format!("Why wait?\n  {LONG_REASON}\n")), "{menu}");
    let screen = terminal.at("", &["Enter"]).at("Who?", &[]).screen();
    assert!(screen.contains(&format!("Why wait?\n> {chosen}\n")), "{screen}");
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
    sandbox.speckit("answer 1 8080").exits(1).says("`git speckit unblock 001-notes -m ANSWER`");
}

#[test]
fn a_run_that_gives_up_counts_its_last_attempt_and_the_checkpoints_can_be_found() {
    let sandbox = Sandbox::feature();
    sandbox.set("maxRetries", "1");
    sandbox.agent("work T001; exit 1");
    sandbox.speckit("run").exits(3).says("2 steps. In all: 2 agent calls").says("did not pass in 2 attempts");
    sandbox.speckit("checkpoint --list").ok().says("001-notes speckit checkpoint --list");
}

#[test]
fn a_terminal_gets_whole_words_and_commands_and_a_pipe_whole_lines() {
    let sandbox = Sandbox::feature();
    sandbox.add_feature("002-search-inside-of-notes", TASKS);
    sandbox.commit();
    sandbox.speckit(&format!("block 1 -m '{LONG_REASON}'")).ok();
    let script = "export GIT_PAGER=cat; git speckit; git speckit next ntoes; git speckit run 1; git speckit run 1 >../piped 2>&1";
    let Some(terminal) = Terminal::open(sandbox, (50, 60), script) else { return };
    let screen = terminal.ending(false);
    assert_eq!(screen, terminal.screen().lines().map(str::trim_end).collect::<Vec<_>>().join("\n").trim_end());
    for whole in ["\n002-search-inside-of-notes  todo", "`git speckit status`", "`git speckit unblock 001-notes`"] {
        assert!(screen.contains(whole), "no {whole} in:\n{screen}");
    }
    assert_eq!(screen.replace("\n  ", " ").matches(LONG_REASON).count(), 2, "{screen}");
    assert!(terminal.0.read("../piped").contains(&format!("STATUS: blocked — {LONG_REASON}\n")));
}

#[test]
fn a_terminal_takes_the_answer_to_a_blocked_task() {
    let sandbox = Sandbox::feature();
    sandbox.speckit("block 1 T001 -m 'Which port?'").ok();
    sandbox.speckit("worktree add 1").ok();
    sandbox.speckit("block 1 T003 -m 'Which order?'").ok();
    let Some(terminal) = Terminal::open(sandbox, (100, 60), "git speckit run") else { return };
    terminal.at("T001 is blocked: Which port?", &["Use 8080", "Enter"]).at("Which order?", &["Enter"]);
    let screen = terminal.at("Try it again as it is?", &["y", "Enter"]).ending(false);
    assert!(screen.ends_with("FEATURE_COMPLETE: 001-notes\nexit 0"), "{screen}");
    assert!(terminal.0.prompt(1).contains("Use 8080"));
    let answers = Vec::from_iter(terminal.0.events("unblocked").into_iter().map(|mut event| event["answer"].take()));
    assert_eq!(answers, ["Use 8080".into(), serde_json::Value::Null]);
}

#[test]
fn a_phase_is_said_to_be_done_after_its_last_task() {
    let log = Sandbox::feature().speckit("run --jobs 2").ok().stderr;
    let before = log.lines().take_while(|line| !line.starts_with("Phase 1: Store is done")).last().unwrap();
    assert!(before.starts_with('✓') && before.contains("T002 passed"), "{log}");
}

#[test]
fn undo_finds_a_features_last_step_or_landing_and_nothing_of_another() {
    let sandbox = Sandbox::feature();
    sandbox.add_feature("002-search", TASKS);
    sandbox.commit();
    let done = |feature| sandbox.status(feature)["tasks"]["done"].as_u64().unwrap();
    sandbox.speckit("undo 1").exits(1).says("nothing_to_undo");
    sandbox.sh("git speckit step 1; git speckit run 2");
    sandbox.speckit("undo 1").ok().says("before implement").ends_with("To bring it back: git speckit undo 001-notes");
    assert_eq!((done("1"), done("2")), (0, 3));
    assert_eq!(sandbox.json("undo notes")["worktree"], sandbox.worktree(FEATURE).to_str().unwrap());
    assert_eq!(done("1"), 2);

    sandbox.speckit_in(&sandbox.worktree(FEATURE), "undo 2").ok().says("before landing 002-search");
    assert_eq!(sandbox.status("2")["state"], "active");
    sandbox.sh("git speckit undo 2; git speckit run 1");
    let before = sandbox.fingerprint();
    sandbox.speckit("undo 2").exits(1).says("git revert");
    assert_eq!(sandbox.fingerprint(), before);
}

#[test]
fn undo_brings_back_a_cleared_feature_only_if_that_is_the_one_named() {
    let sandbox = Sandbox::feature();
    sandbox.sh("git speckit step 1; git speckit step --describe Search; git speckit clear 2 --yes");
    sandbox.speckit("undo 2").ok().says("002-search: brought back");
    sandbox.speckit("clear 2 --yes").ok();
    sandbox.speckit("undo 1").ok().says("before implement");
    sandbox.speckit("status 2").exits(1);
}

#[test]
fn the_list_of_worktrees_is_the_board_where_idle_work_is_not_called_finished() {
    let sandbox = Sandbox::feature();
    sandbox.speckit("step").ok();
    sandbox.speckit("worktree list").ok().says("the main checkout").says("feature/001-notes");
    sandbox
        .speckit("watch --stale idle=0")
        .ok()
        .says("2 worktrees, 1 idle")
        .says("done")
        .says("only idle, with no pull request; `git speckit run 001-notes` goes on with it");
}

#[test]
fn a_report_after_landing_knows_that_the_gates_have_passed_since() {
    let sandbox = Sandbox::for_idea("prescriptive");
    sandbox.unset("gate.test");
    sandbox.speckit(&format!("new --yes {IDEA}")).ok().says("unverified: there is no gate");
    sandbox.set("gate.test", "true");
    sandbox.speckit("land 1").ok().says("Gates    verified\n");
}

#[test]
fn a_plan_for_all_features_names_their_next_steps_and_those_it_passes_over() {
    let sandbox = Sandbox::project();
    sandbox.add_feature("001-shipped", "- [x] T001 Save\n- [ ] T002 List\n");
    sandbox.write("specs/002-idea/spec.md", "# Notes\n\n- FR-001: A note can be saved.\n");
    sandbox.commit();
    for command in ["run --all --dry-run", "graph --all"] {
        sandbox.speckit(command).ok().says("passed over 001-shipped: it was partly").says("002-idea  next: plan");
    }
}

#[test]
fn the_log_has_the_output_of_the_last_failure_and_calls_an_undone_landing_that() {
    let sandbox = Sandbox::feature();
    sandbox.set("maxRetries", "1");
    sandbox.agent("build; echo expected $SPECKIT_ATTEMPT >broken");
    sandbox.speckit("run").exits(3);
    let log = sandbox.speckit("log 1").ok().says("\n    expected 2\n").says("started (speckit.agentCommand)");
    assert!(!log.stdout.contains("expected 1"));
    sandbox.agent("rm -f broken; work T001 T002; build; tick T001 T002");
    sandbox.sh("git speckit unblock 1; git speckit run 1; git speckit undo 1");
    assert!(!sandbox.speckit("log 1").ok().says("landing undone").stdout.contains("expected"));
}

#[test]
fn a_feature_that_is_done_accounts_for_its_open_tasks() {
    let sandbox = Sandbox::project();
    sandbox.write(".kiro/specs/notes/tasks.md", "- [x] 1. Save\n- [ ]* 2. Test it\n");
    sandbox.commit();
    sandbox.speckit("status notes").ok().says("1 optional task left open");
}

#[test]
fn a_team_shows_no_gate_that_has_ended() {
    let sandbox = Sandbox::project();
    sandbox.add_feature(FEATURE, &String::from_iter((1..=6).map(|n| format!("- [ ] T00{n} [P] Write src/{n}.txt\n"))));
    sandbox.commit();
    sandbox.agent("pause working; build");
    let Some(terminal) = Terminal::open(sandbox, (80, 24), "git speckit run --jobs 2 -y") else { return };
    let screen = terminal.at("worker 1: implement", &[]).screen();
    terminal.0.let_go("working");
    terminal.ending(false);
    assert!(!screen.contains("gate test"), "{screen}");
}
