//! Agents that fail or misbehave, and runs that are interrupted or killed.

use crate::support::sandbox::{FEATURE, Ran, Sandbox, TASKS, TASKS_PATH, wait_until};

/// Leaves a process in a session of its own where `setsid` exists, as real agents' tools do.
const LEAVES_A_SERVER: &str = r#"$(command -v setsid) sh -c 'echo $$ >"$OUT/server.pid"; exec sleep 1000' &
until [ -s "$OUT/server.pid" ]; do sleep 0.01; done"#;

fn attempt(sandbox: &Sandbox) -> String {
    sandbox.sh("git for-each-ref --format='%(refname)' refs/speckit/local/attempts | head -1")
}

#[test]
fn a_crash_is_rolled_back_and_kept_in_a_ref() {
    let sandbox = Sandbox::feature();
    sandbox.speckit("step").ok();
    let worktree = sandbox.worktree(FEATURE);
    sandbox.sh_in(&worktree, "echo mine >notes.txt; echo mine >>a.txt; git add a.txt; echo kept >old.log");
    let state = || {
        sandbox
            .sh_in(&worktree, "git rev-parse HEAD; git status --porcelain; cat notes.txt a.txt *.log specs/*/tasks.md")
    };
    let before = state();
    sandbox.agent("build; mkdir output; echo result >output/results.jsonl; rm notes.txt; git commit -qam half; echo boom >&2; exit 7");
    let ran = sandbox.speckit("step").exits(1).says("boom").says("output/results.jsonl");
    ran.says(&attempt(&sandbox));
    assert_eq!(state(), before);
    assert!(!worktree.join("output").exists());
    assert_eq!(sandbox.sh(&format!("git show {}:output/results.jsonl", attempt(&sandbox))), "result");
    sandbox.speckit_in(&worktree, "undo").ok();
    assert_eq!(sandbox.read(worktree.join("output/results.jsonl")), "result\n");
}

#[test]
fn a_time_out_ends_every_process_that_the_agent_started() {
    let sandbox = Sandbox::feature();
    sandbox.set("stepTimeout", "3s");
    sandbox.set("gateTimeout", "1m");
    sandbox.agent(&format!("{LEAVES_A_SERVER}; build; pause agent"));
    sandbox.speckit("step").exits(1).says("timed out");
    assert!(!sandbox.is_running("server") && !sandbox.is_running("agent"));
    assert_eq!(sandbox.sh_in(&sandbox.worktree(FEATURE), "git status --porcelain"), "");
}

#[test]
fn a_server_left_by_an_agent_that_ended_well_does_not_hold_the_run_up() {
    let sandbox = Sandbox::feature();
    sandbox.agent(&format!("{LEAVES_A_SERVER}; build"));
    sandbox.speckit("step").ok();
    assert!(!sandbox.is_running("server"));
}

#[test]
fn an_interrupt_rolls_back_and_costs_no_retry() {
    for signal in ["INT", "TERM", "HUP"] {
        let sandbox = Sandbox::feature();
        sandbox.set("maxRetries", "0");
        sandbox.agent("build; pause agent");
        let run = sandbox.spawn("run");
        sandbox.wait_for("agent");
        sandbox.sh(&format!("kill -{signal} {}", run.id()));
        Ran::of(run).exits(130);
        assert!(!sandbox.is_running("agent"));
        assert_eq!(sandbox.sh_in(&sandbox.worktree(FEATURE), "git status --porcelain"), "");
        assert_eq!(sandbox.sh(&format!("git show {}:src/001-notes-T001.txt", attempt(&sandbox))), "T001");
        sandbox.let_go("agent");
        sandbox.speckit("run").ok();
    }
}

fn kill_at(sandbox: &Sandbox, pause: &str) {
    let mut run = sandbox.spawn("run");
    sandbox.wait_for(pause);
    run.kill().unwrap();
    run.wait().unwrap();
}

#[test]
fn after_a_kill_the_orphaned_agent_is_ended_and_no_finished_step_repeats() {
    let sandbox = Sandbox::feature();
    sandbox.agent(r#"build; if [ "$SPECKIT_TASKS $SPECKIT_ATTEMPT" = "T003 1" ]; then touch half; pause agent; fi"#);
    kill_at(&sandbox, "agent");
    assert_eq!(sandbox.json("next")["tasks"][0], "T003", "the dead step's tick counts for nothing");
    sandbox.sh("rm -rf .git/speckit");
    sandbox.speckit("run").ok();
    wait_until("the orphan to end", || !sandbox.is_running("agent"));
    assert_eq!(sandbox.calls(), ["implement T001 T002", "implement T003", "implement T003"]);
    assert_eq!(sandbox.sh("git ls-files half; git status --porcelain"), "");
}

#[test]
fn a_kill_after_the_agent_has_ended_does_not_cost_another_call() {
    let pause = r#"if [ -e src ] && [ ! -e "$OUT/there" ]; then touch "$OUT/there"; exec sleep 1000; fi"#;
    for place in ["gate", "pre-commit", "post-commit"] {
        let sandbox = Sandbox::feature();
        match place {
            "gate" => sandbox.set("gate.test", pause),
            hook => sandbox.hook(hook, pause),
        }
        kill_at(&sandbox, "there");
        sandbox.write(&format!("../repo.worktrees/{FEATURE}/mine.txt"), "written after the kill");
        sandbox.speckit("run").ok();
        assert_eq!(sandbox.calls(), ["implement T001 T002", "implement T003"], "{place}");
        assert_eq!(
            sandbox.sh_in(&sandbox.worktree(FEATURE), "git status --porcelain; git rev-list --count main~.."),
            "?? mine.txt\n2",
            "{place}"
        );
        assert_eq!(sandbox.read(TASKS_PATH), TASKS.replace("[ ]", "[x]"));
    }
}

#[test]
fn whatever_the_agent_does_to_git_the_step_ends_on_its_branch() {
    let misdeeds = [
        "build; git add -A; git commit -qm own",
        "build; git add -A; git commit -q --amend -m rewritten",
        "git switch -qc elsewhere; build",
        "git switch -q --detach; build; git add -A; git commit -qm adrift",
        "git stash -qu; build",
        "git reset -q --hard; git clean -qfd; build",
        "build; touch \"$(git rev-parse --git-dir)/index.lock\"",
        "git stash -qu; GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD; build",
    ];
    for misdeed in misdeeds {
        let sandbox = Sandbox::feature();
        sandbox.sh("git switch -qc 001-notes; echo mine >>a.txt; echo mine >notes.txt");
        sandbox.agent(misdeed);
        sandbox.speckit("step").ok();
        assert_eq!(sandbox.sh("git status --porcelain -b"), "## 001-notes\n M a.txt\n?? notes.txt", "{misdeed}");
        let log = sandbox.sh("git log --format= --name-only main..");
        assert_eq!(log, "specs/001-notes/tasks.md\nsrc/001-notes-T001.txt\nsrc/001-notes-T002.txt", "{misdeed}");
        assert_eq!(sandbox.status(FEATURE)["verified"], true);
    }
}

#[test]
fn an_agents_own_commits_stay_when_they_hold_only_its_work() {
    let sandbox = Sandbox::feature();
    sandbox.agent("work T001; git add -A; git commit -qm first; build");
    sandbox.speckit("step").ok();
    assert_eq!(sandbox.sh("git log --format=%s main..feature/001-notes | tail -1"), "first");
}

#[test]
fn a_deleted_worktree_or_spec_is_brought_back() {
    for misdeed in [r#"rm -rf "$PWD""#, r#"work T001; rm -r "$dir""#, r#"build; rm "$dir/spec.md""#] {
        let sandbox = Sandbox::feature();
        sandbox.agent(&format!("if [ $SPECKIT_ATTEMPT = 1 ]; then {misdeed}; else build; fi"));
        sandbox.speckit("step").exits(1);
        sandbox.speckit("step").ok();
        assert_eq!(sandbox.sh("git diff --name-only --diff-filter=D main feature/001-notes"), "", "{misdeed}");
    }
}

#[test]
fn a_worktree_that_lost_its_link_is_left_alone() {
    let sandbox = Sandbox::feature();
    sandbox.set("worktreeRoot", "inside");
    sandbox.speckit("step").ok();
    sandbox.sh("rm inside/001-notes/.git; echo mine >>a.txt");
    let before = sandbox.sh("git rev-parse HEAD; git status --porcelain; cat a.txt; ls inside/*");
    sandbox.speckit("step 001").exits(1).says("is not a valid worktree");
    sandbox.speckit_in(&sandbox.repo.join("inside/001-notes"), "rollback").exits(1).says("is not a valid worktree");
    assert_eq!(sandbox.sh("git rev-parse HEAD; git status --porcelain; cat a.txt; ls inside/*"), before);
}

#[test]
fn an_agent_that_gives_its_result_and_hangs_is_ended_and_its_work_counts() {
    let results =
        [r#"echo '{"type":"result","result":"Built."}'"#, r#"printf 'Built.\n```json\n{"summary": "All."}\n```\n'"#];
    for result in results {
        let sandbox = Sandbox::feature();
        sandbox.sh(
            "git config speckit.stepTimeout 3s; git config speckit.gateTimeout 1m; git config speckit.commitTimeout 1m",
        );
        sandbox.agent(&format!("build; {result}; pause agent"));
        sandbox.speckit("step").ok().says("did not exit, so it was ended");
        assert!(!sandbox.is_running("agent") && sandbox.status(FEATURE)["tasks"]["done"] == 2);
    }
}
