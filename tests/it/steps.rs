//! `step` and `run`: what passes, what does not, and what happens then.

use serde_json::json;

use crate::support::sandbox::{FEATURE, Sandbox, TASKS, TASKS_PATH};

#[test]
fn a_description_becomes_one_merged_commit() {
    let sandbox = Sandbox::project();
    sandbox.speckit("run --describe 'Keep short notes'").ok().ends_with("FEATURE_COMPLETE: 001-keep-short-notes");
    assert_eq!(sandbox.calls(), ["specify", "plan", "tasks", "implement T001"]);
    assert!(sandbox.prompt(1).contains("Keep short notes"));
    assert_eq!(sandbox.sh("git log --format=%s main"), "feat(keep-short-notes): Notes\nstart");
    assert_eq!(sandbox.sh("git status --porcelain; cat src/*"), "T001");
    assert!(sandbox.sh("git log -1 --notes=speckit main").contains("Gates: test passed"));
    assert!(sandbox.sh("git notes --ref=speckit-gates show 'main^{tree}'").contains(r#""command":"sh check.sh""#));
    let status = sandbox.status("001");
    assert_eq!((&status["state"], &status["verified"]), (&json!("done"), &json!(true)));
    assert_eq!(sandbox.gate_runs(), 2, "once before the work and once after; landing has the same tree");
    sandbox.sh("git fsck --strict");
}

#[test]
fn step_does_exactly_one_phase_and_gives_the_agent_its_variables() {
    let sandbox = Sandbox::feature();
    sandbox.agent(r#"echo "$SPECKIT_FEATURE $SPECKIT_FEATURE_DIR $SPECKIT_ATTEMPT $PWD" >"$OUT/seen"; build"#);
    sandbox.speckit("step").ok().ends_with("COMMAND_COMPLETE: speckit.implement");
    assert_eq!(sandbox.calls(), ["implement T001 T002"]);
    assert_eq!(
        sandbox.read("../seen").trim(),
        format!("{FEATURE} specs/{FEATURE} 1 {}", sandbox.worktree(FEATURE).display())
    );
    assert!(sandbox.prompt(1).contains("T002 Save a note") && !sandbox.prompt(1).contains("T003"));
    assert_eq!(sandbox.read(TASKS_PATH), TASKS, "the base branch's checkout is not touched");
    let note = sandbox.sh("git notes --ref=speckit show feature/001-notes");
    assert!(note.contains("Tasks: T001 T002") && note.contains("Verified: yes"), "{note}");

    sandbox.set("unit", "task");
    sandbox.speckit("step").ok();
    assert_eq!(sandbox.sh("git log -1 --format=%s feature/001-notes"), "feat(notes): List the notes [T003]");
}

#[test]
fn tests_that_are_meant_to_fail_run_with_the_phase_that_makes_them_pass() {
    let sandbox = Sandbox::project();
    let tasks = "## Phase 1: Tests first\n\nThese tests must fail before the implementation.\n\n- [ ] T001 Test saving in tests/save.sh\n\n\
                 ## Phase 2: Core\n\n- [ ] T002 Save\n\n## Phase 3: Polish\n\n- [ ] T003 Tidy\n";
    sandbox.add_feature(FEATURE, tasks);
    assert_eq!(sandbox.json("next")["tasks"], json!(["T001", "T002"]));
}

#[test]
fn an_empty_template_is_not_a_plan() {
    let sandbox = Sandbox::project();
    sandbox
        .write(".specify/templates/plan-template.md", "# Plan of the team\n\nDescribe the approach in this place.\n");
    sandbox.write("specs/001-notes/spec.md", "# Notes\n\n- FR-001: A note can be saved.\n");
    sandbox.commit();
    sandbox.agent(r#"cp .specify/templates/plan-template.md "$dir/plan.md""#);
    sandbox.speckit("run").exits(3).says("plan did not pass in 4 attempts");
    assert_eq!(sandbox.calls(), ["plan"; 4]);
    assert!(sandbox.prompt(2).contains("template"));
    assert_eq!(sandbox.sh("git rev-list --count main..feature/001-notes"), "0");
}

#[test]
fn a_planning_step_cannot_change_code() {
    let sandbox = Sandbox::project();
    sandbox.agent("build; echo early >code.txt; echo more >>a.txt");
    sandbox.speckit("step --describe 'Keep notes'").ok().says("put back: a.txt, code.txt");
    assert_eq!(
        sandbox.sh_in(&sandbox.worktree("001-keep-notes"), "git status --porcelain; git diff --name-only main"),
        "specs/001-keep-notes/spec.md"
    );
    assert_eq!(
        sandbox.sh("git show $(git for-each-ref --format='%(refname)' refs/speckit/local/attempts):code.txt"),
        "early"
    );
}

#[test]
fn words_and_bare_ticks_prove_nothing() {
    for agent in [
        r#"cat "$OUT"/prompt-*; echo '<promise>COMPLETE</promise>'; echo FEATURE_COMPLETE: 001-notes"#,
        "tick $SPECKIT_TASKS",
        "work $SPECKIT_TASKS",
    ] {
        let sandbox = Sandbox::feature();
        sandbox.agent(agent);
        let ran = sandbox.speckit("run").exits(3);
        assert!(ran.stdout.lines().last().unwrap().starts_with("WORKER_BLOCKED: implement did not pass"));
        assert_eq!(sandbox.calls().len(), 4, "{agent}");
        let status = sandbox.status(FEATURE);
        assert_eq!((&status["state"], &status["tasks"]["done"]), (&json!("blocked"), &json!(0)));
        assert!(sandbox.events("step_passed").is_empty());
    }
}

#[test]
fn an_agent_that_gets_further_each_time_is_not_stopped() {
    let sandbox = Sandbox::project();
    sandbox.add_feature(FEATURE, &(1..=6).map(|n| format!("- [ ] T00{n} Part {n}\n")).collect::<String>());
    sandbox.agent("work T00$SPECKIT_ATTEMPT; tick T00$SPECKIT_ATTEMPT");
    sandbox.speckit("run").ok();
    assert_eq!((sandbox.calls().len(), sandbox.sh("ls src | wc -l").trim()), (6, "6"));
}

#[test]
fn no_change_needs_a_reason_which_is_listed_at_landing() {
    let sandbox = Sandbox::feature();
    sandbox.agent(r#"[ $SPECKIT_TASKS = T003 ] 2>/dev/null || work T001; tick $SPECKIT_TASKS; printf '```json\n{"no_change": "ls does it"}\n```\n'"#);
    sandbox.speckit("run").ok().says("T003 needed no change: ls does it");
    assert!(sandbox.sh("git log -1 main").contains("T003 needed no change: ls does it"));
}

#[test]
fn a_step_that_oversteps_does_not_pass_as_it_is() {
    let faults = [
        ("tick T003", "it ticked T003, outside"),
        (r#"replace "$dir/tasks.md" /T003/d"#, "deleted or rewrote T003"),
        (r#"replace "$dir/tasks.md" 's/Save a note/Skip saving/'"#, "deleted or rewrote T002"),
        ("echo lax >>.specify/memory/constitution.md", "constitution.md, which a step may not change"),
        ("echo '[speckit]' >.speckitconfig", ".speckitconfig, which a step may not change"),
        ("replace specs/002-other/tasks.md 's/ ]/x]/'", "002-other/tasks.md, which a step may not change"),
    ];
    for (fault, reason) in faults {
        let sandbox = Sandbox::feature();
        sandbox.write(".specify/memory/constitution.md", "Strict.\n");
        sandbox.add_feature("002-other", TASKS);
        sandbox.commit();
        sandbox.agent(&format!("build; if [ $SPECKIT_ATTEMPT = 1 ]; then {fault}; fi"));
        sandbox.speckit("step 001").exits(1).says(reason);
        assert_eq!(sandbox.status("001")["tasks"], json!({"total": 3, "done": 0}));
        sandbox.speckit("step 001").ok();
        assert!(sandbox.prompt(2).contains(reason));
        let changed = sandbox.sh("git diff --name-only main feature/001-notes");
        assert_eq!(changed, "specs/001-notes/tasks.md\nsrc/001-notes-T001.txt\nsrc/001-notes-T002.txt", "{fault}");
        assert_eq!(sandbox.read(sandbox.worktree(FEATURE).join(TASKS_PATH)), TASKS.replacen("[ ]", "[x]", 2));
    }
}

#[test]
fn a_task_for_a_person_is_never_ticked_and_the_rest_goes_on() {
    let sandbox = Sandbox::feature();
    sandbox.agent(r#"build; printf '```json\n{"needs_person": {"T002": "needs a real account"}}\n```\n'"#);
    sandbox.speckit("run").exits(3).says("T002 (needs a real account)");
    assert_eq!(sandbox.calls(), ["implement T001 T002", "implement T003"]);
    assert_eq!(sandbox.status(FEATURE)["tasks"]["done"], 2);
    assert_eq!(sandbox.json("next")["waiting_for"], "person");

    sandbox.sh_in(
        &sandbox.worktree(FEATURE),
        "sed 's/ ] T002/x] T002/' specs/001-notes/tasks.md >t && mv t specs/001-notes/tasks.md",
    );
    sandbox.speckit("run").ok();
    assert_eq!(sandbox.read(TASKS_PATH), TASKS.replace("[ ]", "[x]"));
    assert_eq!(sandbox.calls().len(), 2);
}

#[test]
fn a_failed_gate_starts_a_fix_step_with_its_output() {
    let sandbox = Sandbox::feature();
    sandbox.agent("case $SPECKIT_STEP in fix) rm broken ;; *) build; echo 'expected 4, got 5' >broken ;; esac");
    sandbox.speckit("step").exits(1).says("the gate test failed");
    assert_eq!(sandbox.json("next")["step"], "fix");
    assert_eq!(sandbox.status(FEATURE)["tasks"]["done"], 0);
    sandbox.speckit("step").ok().ends_with("COMMAND_COMPLETE: speckit.fix");
    assert!(sandbox.prompt(2).contains("expected 4, got 5"));
    assert_eq!(sandbox.status(FEATURE)["tasks"]["done"], 2);
    assert_eq!(sandbox.sh_in(&sandbox.worktree(FEATURE), "git status --porcelain; git rev-list --count main.."), "1");
}

#[test]
fn after_its_retries_a_feature_is_blocked_with_the_work_kept() {
    let sandbox = Sandbox::feature();
    sandbox.set("maxRetries", "2");
    sandbox.agent("build; echo no >broken");
    sandbox.speckit("run").exits(3).says("git speckit unblock 001-notes");
    assert_eq!(sandbox.calls(), ["implement T001 T002", "fix T001 T002", "fix T001 T002"]);
    let worktree = sandbox.worktree(FEATURE);
    assert_eq!(
        (sandbox.read(worktree.join(TASKS_PATH)), sandbox.read(worktree.join("src/001-notes-T001.txt"))),
        (TASKS.into(), "T001\n".into())
    );
    sandbox.speckit("run").exits(3);
    assert_eq!(sandbox.calls().len(), 3);

    sandbox.agent("rm -f broken; build");
    sandbox.speckit("unblock").ok();
    sandbox.speckit("run").ok();
    assert_eq!(sandbox.sh("git ls-files src | wc -l").trim(), "3");
}

#[test]
fn a_commit_hook_is_a_check_too() {
    let sandbox = Sandbox::feature();
    sandbox.hook("pre-commit", "! git grep --cached -q untidy -- src || { echo 'found untidy code'; exit 1; }");
    sandbox.agent("case $SPECKIT_STEP in fix) rm src/extra ;; *) build; echo untidy >src/extra ;; esac");
    sandbox.speckit("run").ok();
    assert_eq!(sandbox.calls()[..2], ["implement T001 T002", "fix T001 T002"]);
    assert!(sandbox.prompt(2).contains("found untidy code"));
}

#[test]
fn what_a_hook_stages_has_to_pass_the_gates() {
    let sandbox = Sandbox::feature();
    sandbox.hook("pre-commit", "echo reformatted >broken; git add broken");
    sandbox.speckit("step").exits(1).says("the gate test failed");
    assert_eq!(sandbox.sh("git rev-list --count main..feature/001-notes"), "0");
}

#[test]
fn failed_or_hanging_signing_keeps_the_work_and_costs_no_second_call() {
    let sandbox = Sandbox::feature();
    sandbox.set("commitTimeout", "2s");
    sandbox.sh("git config commit.gpgSign true; git config gpg.program \"$OUT/sign\"");
    sandbox.speckit("step").exits(1).says("gpg");
    sandbox.sh("printf '#!/bin/sh\\nexec sleep 1000\\n' >../sign; chmod +x ../sign");
    sandbox.sh("git speckit claim 001; git speckit checkpoint; git speckit release");
    sandbox.speckit("step").exits(1).says("signing");
    assert_eq!(sandbox.status(FEATURE)["tasks"]["done"], 0);
    assert!(sandbox.worktree(FEATURE).join("src/001-notes-T001.txt").exists());

    let signer = "#!/bin/sh\ncat >/dev/null\nprintf '\\n[GNUPG:] SIG_CREATED \\n' >&2\nprintf -- '-----BEGIN PGP SIGNATURE-----\\n\\nx\\n-----END PGP SIGNATURE-----\\n'\n";
    sandbox.write("../sign", signer);
    sandbox.set("commitTimeout", "1m");
    sandbox.speckit("run").ok();
    assert_eq!(sandbox.calls(), ["implement T001 T002", "implement T003"]);
    assert_eq!(
        sandbox.sh("for c in main feature/001-notes; do git cat-file commit $c | grep -c ^gpgsig; done"),
        "1\n1"
    );
}

#[test]
fn the_iteration_limit_is_exact_and_a_misspelt_one_starts_nothing() {
    let sandbox = Sandbox::project();
    sandbox.add_feature(FEATURE, &(10..70).map(|n| format!("- [ ] T0{n} Part {n}\n")).collect::<String>());
    sandbox.set("unit", "task");
    sandbox.speckit("run --max-iteration 3").exits(129);
    for (round, args) in ["run --max-iterations=3", "run 001 --max-iterations 3"].into_iter().enumerate() {
        sandbox.speckit(args).exits(5).says("limit of 3 steps");
        assert_eq!(sandbox.calls().len(), 3 * (round + 1));
    }
    sandbox.speckit("run").exits(5).says("limit of 50 steps");
    assert_eq!(sandbox.calls().len(), 56);
}

#[test]
fn a_new_feature_is_numbered_past_every_branch_and_worktree() {
    let sandbox = Sandbox::feature();
    sandbox.sh("git switch -qc other; mkdir specs/007-hidden; echo '# Hidden' >specs/007-hidden/spec.md; git add -A; git commit -qm x; git switch -q main");
    assert_eq!(sandbox.json("step --describe 'Search notes'")["feature"], "008-search-notes");
    sandbox.sh("git worktree add -q --detach ../side; mkdir ../side/specs/012-draft; echo '# Draft' >../side/specs/012-draft/spec.md");
    assert_eq!(sandbox.json("step --describe 'Share notes'")["feature"], "013-share-notes");
}

#[test]
fn a_missing_agent_is_reported_before_anything_is_made() {
    let sandbox = Sandbox::feature();
    sandbox.unset("agentCommand");
    sandbox.set("agent", "codex");
    let before = sandbox.fingerprint();
    for args in ["run", "run --describe Anything"] {
        let script = format!(
            "mkdir -p ../bin; ln -sf $(command -v git git-speckit) $(command -v git-speckit) ../bin; PATH=$OUT/bin git-speckit {args} --json || true"
        );
        assert!(sandbox.sh(&script).contains(r#""code":"agent_missing""#));
    }
    assert_eq!(sandbox.fingerprint(), before);
}

#[test]
fn a_second_run_is_refused_while_one_is_at_work() {
    let sandbox = Sandbox::feature();
    sandbox.set("lease", "1ms");
    sandbox.agent("build; pause first");
    let first = sandbox.spawn("step");
    sandbox.wait_for("first");
    sandbox.speckit("step").exits(4).says("held by Tester");
    sandbox.speckit_in(&sandbox.worktree(FEATURE), "rollback").exits(4);
    assert_eq!(sandbox.status(FEATURE)["tasks"]["done"], 0, "ticks count only once they are proven");
    assert_eq!(sandbox.json("tasks")["tasks"][0]["state"], "active");
    sandbox.let_go("first");
    crate::support::sandbox::Ran::of(first).ok();
    assert_eq!((sandbox.calls().len(), sandbox.events("step_passed").len()), (1, 1));
}

#[test]
fn the_users_own_branch_is_kept_also_when_renamed() {
    let sandbox = Sandbox::project();
    sandbox.sh("git switch -qc bug/FL-123");
    sandbox.speckit("run --describe 'Keep notes' --branch bug/FL-123 --max-iterations 3").exits(5);
    sandbox.sh("git branch -m bug/FL-124");
    assert_eq!(sandbox.status("001")["branch"], "bug/FL-124");
    sandbox.speckit("run").ok();
    assert_eq!(
        sandbox.sh("git branch --format='%(refname:short)'; git show main:src/001-keep-notes-T001.txt"),
        "bug/FL-124\nmain\nT001"
    );
}

#[test]
fn every_command_finds_the_feature_on_the_users_branch_before_and_after_a_rename() {
    let sandbox = Sandbox::feature();
    sandbox.sh("git switch -qc bug/FL-123");
    sandbox.speckit("run --describe 'Tag notes' --branch bug/FL-123 --max-iterations 3").exits(5);
    for change in ["true", "git branch -m bug/FL-124", "git switch -q main; git branch -m bug/FL-124 other"] {
        sandbox.sh(change);
        let named = if change.contains("main") { "002" } else { "" };
        for command in ["next", "log", "graph", "report", "pause", "unblock"] {
            sandbox.speckit(&format!("{command} {named} --json")).ok().says("002-tag-notes");
        }
        assert_eq!(sandbox.status("002")["tasks"]["total"], 1, "{change}");
    }
    sandbox.speckit("run 002").ok();
    assert_eq!(sandbox.sh("git branch --format='%(refname:short)'"), "main\nother");
}

#[test]
fn an_agent_that_always_changes_something_and_never_finishes_is_stopped() {
    let sandbox = Sandbox::feature();
    sandbox.agent("echo $$ >>a.txt");
    sandbox.speckit("run --describe 'Tag notes' --max-iterations 3").exits(5);
    assert_eq!(sandbox.calls().len(), 3);
    sandbox.speckit("run 001").exits(3).says("did not pass in 4 attempts");
    assert_eq!(sandbox.calls().len(), 7);
}

#[test]
fn an_agent_gets_the_shells_keys_after_a_notice_and_nothing_from_a_parent_session_or_env_file() {
    let mut sandbox = Sandbox::feature();
    sandbox.env.insert("CLAUDECODE".into(), "1".into());
    sandbox.write(".env.local", "ANTHROPIC_API_KEY=dummy-key\n");
    sandbox.agent(r#"env >"$OUT/env"; build"#);
    assert!(!sandbox.speckit("step").ok().stderr.contains("API key"));
    assert!(!sandbox.read("../env").contains("dummy-key") && !sandbox.read("../env").contains("CLAUDECODE"));

    sandbox.env.insert("ANTHROPIC_API_KEY".into(), "dummy-key".into());
    let said = sandbox.speckit("step").ok().stderr;
    assert!(said.starts_with("ANTHROPIC_API_KEY is in effect") && !said.contains("dummy-key"), "{said}");
}

#[test]
fn a_long_prompt_reaches_an_agent_in_a_folder_with_a_space_byte_for_byte() {
    let mut sandbox = Sandbox::project();
    let details = format!("  {}\n", r#"a "b" 'c' %PATH% & d | $(e) ^ \"#.repeat(20)).repeat(350);
    sandbox.add_feature(FEATURE, &format!("- [ ] T001 Add the store\n{details}"));
    sandbox.write("../my tools/stub", "#!/bin/sh\nexec sh \"$OUT/agent.sh\"\n");
    sandbox.sh("chmod +x ../my*/stub; git config speckit.agentCommand stub");
    sandbox.env.insert("PATH".into(), format!("{}/my tools:{}", sandbox.root.display(), sandbox.env["PATH"]));
    let intended = sandbox.speckit("next --prompt").ok().stdout;
    sandbox.speckit("step").ok();
    assert!(intended.len() > 200_000 && intended.contains(&details) && sandbox.prompt(1) == intended);
}
