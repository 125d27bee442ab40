//! `run --jobs`: workers, the integration queue, blockers and discoveries.

use std::collections::HashSet;

use serde_json::json;

use crate::support::sandbox::{FEATURE, Ran, Sandbox, TASKS_PATH};

pub const BRANCH: &str = "feature/001-notes";
const RUN: &str = "run --jobs 3 --land none";
/// Three tasks that can run together, and one that waits for them.
pub const FAN: &str =
    "# Tasks\n\n## Phase 1: All\n\n- [ ] T001 [P] One\n- [ ] T002 [P] Two\n- [ ] T003 [P] Three\n- [ ] T004 Four\n";

pub fn with_tasks(tasks: &str) -> Sandbox {
    let sandbox = Sandbox::project();
    sandbox.add_feature(FEATURE, tasks);
    sandbox.commit();
    sandbox
}

/// The ids in the subjects of the feature's commits, sorted.
pub fn committed(sandbox: &Sandbox) -> String {
    assert_eq!(sandbox.sh(&format!("git rev-list --merges main..{BRANCH}")), "");
    sandbox.sh(&format!(r"git log --format=%s main..{BRANCH} | sed 's/.*\[\(.*\)\]/\1/' | sort | xargs"))
}

fn calls_of(sandbox: &Sandbox, task: &str) -> Vec<String> {
    sandbox.calls().iter().filter_map(|call| call.strip_suffix(&format!(" {task}"))).map(str::to_owned).collect()
}

#[test]
fn on_random_graphs_each_task_is_accepted_once_after_its_dependencies() {
    for seed in 1..=3 {
        let (mut random, sandbox) = (fastrand::Rng::with_seed(seed), Sandbox::project());
        let ids: Vec<String> = (1..=10).map(|number| format!("T{number:03}")).collect();
        let (mut tasks, mut sharing) = (String::from("# Tasks\n\n"), Vec::new());
        for (index, id) in ids.iter().enumerate() {
            let needs: Vec<&str> = ids[..index].iter().filter(|_| random.u8(..6) == 0).map(String::as_str).collect();
            let remark = if needs.is_empty() { String::new() } else { format!(" (depends on {})", needs.join(", ")) };
            tasks += &format!("- [ ] {id} [P] Part {index}{remark}\n");
            let faults: Vec<_> = ["crashes", "shares", "breaks"].into_iter().filter(|_| random.u8(..3) == 0).collect();
            sharing.extend(faults.contains(&"shares").then(|| id.clone()));
            let script = format!("needs='{}'; faults='{}'", needs.join(" "), faults.join(" "));
            std::fs::write(sandbox.root.join(id), script).unwrap();
        }
        sandbox.add_feature(FEATURE, &tasks);
        sandbox.write("shared.txt", "");
        sandbox.write(
            "check.sh",
            "cat shared.txt specs/*/* src/* broken 2>&1 | cksum >>\"$OUT/gates\"\n[ ! -e broken ]\n",
        );
        sandbox.commit();
        sandbox.agent(
            r#"id=$SPECKIT_TASKS; . "$OUT/$id"
            has() { case $faults in *$1*) ;; *) return 1 ;; esac; }
            for need in $needs; do [ -e "src/$SPECKIT_FEATURE-$need.txt" ] || echo "$id before $need" >>"$OUT/early"; done
            case $SPECKIT_STEP in
            fix) rm broken ;;
            resolve) replace shared.txt '/^[<=>]/d' ;;
            implement)
              build
              if has shares; then echo $id >>shared.txt; fi
              if has breaks; then echo $id >broken; fi
              if has crashes && [ $SPECKIT_ATTEMPT = 1 ]; then exit 1; fi ;;
            esac"#,
        );
        sandbox.speckit(&format!("run --jobs {} --land none", seed + 1)).ok().ends_with("FEATURE_COMPLETE: 001-notes");

        assert_eq!(sandbox.read("../early"), "", "seed {seed}");
        assert_eq!(committed(&sandbox), ids.join(" "), "seed {seed}");
        assert_eq!(sandbox.events("step_passed").len(), ids.len());
        assert_eq!(sandbox.sh(&format!("git show {BRANCH}:shared.txt | sort | xargs")), sharing.join(" "));
        assert_eq!(sandbox.gate_runs(), sandbox.read("../gates").lines().collect::<HashSet<_>>().len());
        assert_eq!(
            sandbox.sh_in(&sandbox.worktree(FEATURE), "sh check.sh; git status --short; ls src | wc -l").trim(),
            "10"
        );
        assert_eq!(sandbox.status(FEATURE)["verified"], true);
        assert_eq!(sandbox.sh("git worktree list | wc -l; git branch --list 'task/*'").trim(), "2");
    }
}

#[test]
fn workers_run_together_and_a_conflict_goes_to_a_resolve_step() {
    let sandbox = with_tasks(FAN);
    sandbox.agent(
        r#"case $SPECKIT_STEP$SPECKIT_TASKS in
        implementT00[123]) git branch --show-current >>"$OUT/branches"; pause $SPECKIT_TASKS; build ;;
        resolve*) replace a.txt '/^[<=>]/d' ;;
        *) build ;;
        esac
        case $SPECKIT_STEP$SPECKIT_TASKS in implementT00[12]) echo $SPECKIT_TASKS >>a.txt ;; esac"#,
    );
    let run = sandbox.spawn("run --jobs 3");
    ["T001", "T002", "T003"].iter().for_each(|task| sandbox.wait_for(task));
    let states: Vec<_> =
        sandbox.json("tasks")["tasks"].as_array().unwrap().iter().map(|it| it["state"].clone()).collect();
    assert_eq!(states, ["active", "active", "active", "pending"]);
    ["T001", "T002", "T003"].iter().for_each(|task| sandbox.let_go(task));
    Ran::of(run).ok().says("conflicts with a task that got in first, in a.txt").says("Phase 1: All is done");

    assert_eq!(sandbox.sh("sort ../branches | head -1"), "task/001-notes/T001");
    assert_eq!(sandbox.calls().iter().filter(|call| call.starts_with("resolve")).count(), 1);
    assert_eq!(sandbox.sh("tail -2 a.txt | sort | xargs"), "T001 T002");
    assert!(!sandbox.read(TASKS_PATH).contains("[ ]"));
    let workers: HashSet<_> =
        sandbox.events("step_started").iter().filter_map(|event| event["worker"].as_u64()).collect();
    assert_eq!(workers, [1, 2, 3].into());
}

#[test]
fn tasks_that_pass_alone_and_fail_together_go_back_with_the_output() {
    let sandbox = with_tasks(FAN);
    sandbox.write("check.sh", "[ ! -e T001.port ] || [ ! -e T002.port ] || { echo the port is taken; exit 1; }\n");
    sandbox.commit();
    sandbox.agent(
        r#"case $SPECKIT_STEP$SPECKIT_TASKS in
        implementT00[12]) pause $SPECKIT_TASKS; touch $SPECKIT_TASKS.port; build ;;
        fix*) rm $SPECKIT_TASKS.port ;;
        *) build ;;
        esac"#,
    );
    let run = sandbox.spawn(RUN);
    ["T001", "T002"].iter().for_each(|task| sandbox.wait_for(task));
    ["T001", "T002"].iter().for_each(|task| sandbox.let_go(task));
    Ran::of(run).ok();
    assert_eq!(committed(&sandbox), "T001 T002 T003 T004");
    assert!(sandbox.events("step_failed")[0]["output"].as_str().unwrap().contains("the port is taken"));
}

#[test]
fn after_a_kill_no_finished_task_is_repeated() {
    let sandbox = with_tasks(FAN);
    let waits = "[ -e src/001-notes-T002.txt ] && [ ! -e \"$OUT/gate\" ] || exit 0\ntouch \"$OUT/gate\"; sleep 600\n";
    sandbox.write("check.sh", waits);
    sandbox.commit();
    sandbox.agent("[ $SPECKIT_TASKS = T001 ] || [ $SPECKIT_ATTEMPT != 1 ] || [ $SPECKIT_TASKS = T004 ] || pause $SPECKIT_TASKS; build");
    let mut run = sandbox.spawn(RUN);
    ["T002", "T003"].iter().for_each(|task| sandbox.wait_for(task));
    crate::support::sandbox::wait_until("the first task", || !sandbox.events("step_passed").is_empty());
    sandbox.let_go("T002");
    sandbox.wait_for("gate");
    run.kill().unwrap();
    run.wait().unwrap();

    sandbox.speckit(RUN).ok();
    assert!(!sandbox.is_running("T003"));
    assert_eq!(["T001", "T002", "T003"].map(|task| calls_of(&sandbox, task).len()), [1, 1, 2]);
    assert_eq!(committed(&sandbox), "T001 T002 T003 T004");
    assert_eq!(sandbox.sh("git worktree list | wc -l; git branch --list 'task/*'").trim(), "2");
}

#[test]
fn a_kill_between_the_branch_and_the_record_leaves_one_commit() {
    let sandbox = with_tasks(FAN);
    sandbox.hook(
        "post-merge",
        "[ -e \"$OUT/merged\" ] || { touch \"$OUT/merged\"; until [ -e \"$OUT/merged.go\" ]; do sleep 0.02; done; }",
    );
    let mut run = sandbox.spawn(RUN);
    sandbox.wait_for("merged");
    run.kill().unwrap();
    run.wait().unwrap();
    sandbox.let_go("merged");
    sandbox.speckit("run --land none --unit task").ok();
    assert_eq!(committed(&sandbox), "T001 T002 T003 T004");
    assert_eq!(sandbox.events("step_passed").len(), 4);
}

#[test]
fn a_worker_is_briefed_and_told_what_a_crashed_attempt_had_done() {
    let sandbox = with_tasks(
        "## Phase 1: Save\n\nName files by date.\n\n- [ ] T001 [US2] Save, see contracts/api.md and FR-007, in src/save.rs\n\n\
         ## Phase 2: List\n\n- [ ] T002 List\n",
    );
    let spec = "# Notes\n\n### User Story 1\n\nGiven a list.\n\n### User Story 2\n\nGiven a note.\n\n## Needs\n\n- FR-007: Fast.\n- FR-0071: Far.\n";
    sandbox.write("specs/001-notes/spec.md", spec);
    sandbox.write(
        "specs/001-notes/plan.md",
        "# Plan\n\n## Saving\n\nsrc/save.rs appends.\n\n## Other\n\nUnrelated.\n\n## Conventions\n\nUse tabs.\n",
    );
    sandbox.write("specs/001-notes/contracts/api.md", "POST /notes\n");
    sandbox.write(".specify/memory/constitution.md", "Be plain.\n");
    sandbox.commit();
    sandbox.agent("build; [ $SPECKIT_TASKS$SPECKIT_ATTEMPT != T0011 ]");
    sandbox.speckit(RUN).ok();

    let prompt = sandbox.prompt(2);
    let wanted = [
        "Be plain.",
        "Use tabs.",
        "Name files by date.",
        "Given a note.",
        "FR-007: Fast.",
        "POST /notes",
        "appends.",
        "the agent failed",
        "src/001-notes-T001.txt",
    ];
    assert!(
        wanted.map(|text| prompt.find(text).unwrap_or_else(|| panic!("no {text} in {prompt}"))).is_sorted(),
        "{prompt}"
    );
    assert!(!["Given a list.", "Far.", "Unrelated."].iter().any(|text| prompt.contains(text)), "{prompt}");
}

#[test]
fn failing_tests_are_integrated_with_their_code_and_uncommitted_files_come_along() {
    let sandbox = Sandbox::project();
    sandbox.add_feature(
        FEATURE,
        "## Phase 1: A\n- [ ] T001 Write a failing test\n- [ ] T002 Code\n## Phase 2: B\n- [ ] T003 More\n",
    );
    sandbox.speckit(RUN).ok();
    assert_eq!(sandbox.calls(), ["implement T001 T002", "implement T003"]);
    assert_eq!(sandbox.sh(&format!("git rev-list --count main..{BRANCH}")), "3");
}

#[test]
fn status_blocks_and_the_journal_never_conflict() {
    let block = |number| {
        format!(
            "### T-{number}: Part {number}\n\n- **Status**: pending\n- **Wired**: yes\n- **Verified**: no\n- **Dependencies**: none\n\n"
        )
    };
    let sandbox = with_tasks(&(1..=4).map(block).collect::<String>());
    sandbox.agent(
        r#"work $SPECKIT_TASKS; replace $dir/tasks.md "/^### $SPECKIT_TASKS:/,/Status/s/pending/completed/"
        printf '\n## Did %s\n' $SPECKIT_TASKS >>$dir/progress.md"#,
    );
    sandbox.speckit("run --jobs 4").ok();
    assert_eq!(sandbox.calls().len(), 4);
    assert_eq!(sandbox.read(TASKS_PATH).matches("**Verified**: yes").count(), 4);
    assert_eq!(
        sandbox.sh("grep Did specs/*/progress.md | sort | xargs"),
        "## Did T-1 ## Did T-2 ## Did T-3 ## Did T-4"
    );
}

#[test]
fn a_blocked_task_stops_only_its_dependents_and_keeps_its_work() {
    let sandbox = with_tasks(FAN);
    sandbox.agent(
        r#"case $SPECKIT_TASKS$SPECKIT_ATTEMPT in
        T0011) echo half >half.txt; git speckit block -m 'Which port?' ;;
        T0021) printf '```json\n{"blocked":{"T002":"No key"}}\n```\n' ;;
        T0012) [ -e half.txt ] && build ;;
        *) build ;;
        esac"#,
    );
    sandbox
        .speckit(RUN)
        .exits(3)
        .says("1 task done, 3 left: T001 T002 T004")
        .says("git speckit unblock 001-notes T002");
    let report = sandbox.speckit(&format!("{RUN} --json")).exits(3).json();
    assert_eq!(report["left"][0]["questions"][0]["text"], "T001 is blocked: Which port?");
    assert_eq!(sandbox.json("graph")["blocked"][1], json!({"id": "T002", "reason": "No key"}));
    assert_eq!(sandbox.sh("git show task/001-notes/T001:half.txt"), "half");
    assert_eq!(sandbox.calls().len(), 3);

    sandbox.speckit("unblock").ok();
    sandbox.speckit(RUN).ok();
    assert_eq!(committed(&sandbox), "T001 T002 T003 T004");
    assert_eq!(sandbox.sh(&format!("git show {BRANCH}:half.txt")), "half");
}

#[test]
fn the_answer_to_a_block_reaches_the_agents_that_it_is_for() {
    let sandbox = with_tasks("- [ ] T001 One\n- [ ] T002 Two\n");
    sandbox.set("unit", "task");
    sandbox.speckit("block 1 T001 -m 'Which port?'").ok();
    sandbox.speckit("unblock 1 T001 -m 'Use 8080'").ok().says("unblocked T001: Use 8080");
    sandbox.speckit("block 1 -m 'Which host?'").ok();
    sandbox.speckit("unblock 1 -m Loopback").ok();
    sandbox.speckit("run").ok();
    let (first, second) = (sandbox.prompt(1), sandbox.prompt(2));
    assert!(first.contains("Blocked: Which port?\nAnswer: Use 8080"), "{first}");
    assert!(second.contains("Blocked: Which host?\nAnswer: Loopback") && !second.contains("8080"), "{second}");
}

#[test]
fn in_a_serial_step_block_means_the_task_in_hand() {
    let sandbox = with_tasks("- [ ] T001 [P] One\n- [ ] T002 [P] Two\n");
    sandbox.agent("work T001; tick T001; [ $SPECKIT_ATTEMPT != 1 ] || git speckit block -m Stuck");
    sandbox.speckit("run").exits(3).says("T002 is blocked: Stuck");
    assert_eq!(committed(&sandbox), "T001");
}

#[test]
fn a_task_that_never_passes_is_blocked_while_the_others_finish() {
    let sandbox = with_tasks(FAN);
    sandbox.set("maxRetries", "1");
    sandbox.agent("build; [ $SPECKIT_TASKS != T002 ] || echo $SPECKIT_ATTEMPT >broken");
    sandbox.speckit(RUN).exits(3).says("T002 is blocked: implement did not pass in 2 attempts");
    assert_eq!(committed(&sandbox), "T001 T003");
}

#[test]
fn a_discovery_becomes_a_task_only_when_approved() {
    let sandbox = with_tasks(FAN);
    sandbox.agent(
        r#"build; case $SPECKIT_TASKS in
        T001) git speckit discover -m 'Add an index' ;;
        T004) printf '```json\n{"discoveries":["Rewrite it all"]}\n```\n' ;;
        esac"#,
    );
    sandbox.speckit("run --jobs 3").exits(3).says("A new task is proposed: Add an index");
    let found = sandbox.events("discovered");
    assert_eq!((&found[0]["found_in"], &found[1]["found_in"]), (&json!("T001"), &json!("T004")));
    assert_eq!(sandbox.json("tasks")["total"], 4);

    sandbox.speckit("approve").exits(1).says("several decisions wait");
    sandbox.speckit(&format!("approve 001 {}", found[0]["id"])).ok().says("added T005");
    sandbox.speckit(&format!("discover --dismiss {}", found[1]["id"])).ok();
    sandbox.speckit("run --jobs 3").ok();
    assert!(sandbox.read(TASKS_PATH).ends_with("- [x] T004 Four\n- [x] T005 Add an index\n"));
}

#[test]
fn a_task_that_is_approved_during_a_run_joins_it() {
    let sandbox = with_tasks(FAN);
    sandbox.agent("[ $SPECKIT_TASKS != T004 ] || pause T004; build");
    let run = sandbox.spawn("run --jobs 3");
    sandbox.wait_for("T004");
    sandbox.speckit("discover -m 'Add an index'").ok();
    sandbox.speckit("approve").ok();
    sandbox.let_go("T004");
    Ran::of(run).ok();
    assert!(sandbox.read(TASKS_PATH).ends_with("- [x] T004 Four\n- [x] T005 Add an index\n"));
}

#[test]
fn escalation_can_pause_at_a_discovery_or_pass_over_it() {
    let sandbox = with_tasks("## Phase 1: A\n- [ ] T001 One\n## Phase 2: B\n- [ ] T002 Two\n");
    sandbox.agent("build; git speckit discover -m More");
    sandbox.set("escalation", "pause");
    sandbox.speckit("run --jobs 2").exits(3);
    assert_eq!(sandbox.calls(), ["implement T001"]);
    sandbox.set("escalation", "skip");
    sandbox.speckit("run --jobs 2").ok().ends_with("FEATURE_COMPLETE: 001-notes");
}

#[test]
fn only_a_limit_that_was_asked_for_counts_tasks() {
    let sandbox =
        with_tasks(&(1..=56).map(|number| format!("- [ ] T{number:03} [P] Part {number}\n")).collect::<String>());
    sandbox.speckit(&format!("{RUN} --max-iterations 2")).exits(5).says("2 tasks done, 54 left");
    sandbox.speckit(RUN).ok();
    assert_eq!(sandbox.calls().len(), 56);
}

#[test]
fn undo_takes_back_a_whole_team_and_a_single_session_has_no_workers() {
    let sandbox = with_tasks(FAN);
    sandbox.speckit(RUN).ok();
    sandbox.speckit_in(&sandbox.worktree(FEATURE), "undo").ok();
    assert_eq!(sandbox.json("tasks")["done"], 0);

    sandbox.set("strategy", "single-session");
    sandbox.speckit(RUN).ok();
    assert_eq!(sandbox.calls()[4..], ["implement T001", "implement T002", "implement T003", "implement T004"]);
    assert!(sandbox.events("step_started").last().unwrap()["worker"].is_null());
}

#[test]
fn the_features_of_a_milestone_are_teams_that_wait_for_their_dependencies() {
    let sandbox = Sandbox::project();
    ["001-a", "002-b", "003-c"].iter().for_each(|id| sandbox.add_feature(id, FAN));
    sandbox.write(
        "docs/MILESTONES.md",
        "## M1: All\n\n#### 001-a\n\n#### 002-b\n\n#### 003-c\n\n**Dependencies**: 001-a, 002-b\n",
    );
    sandbox.commit();
    let plan = sandbox.json("run --milestone M1 --jobs auto --dry-run");
    assert_eq!((&plan["strategy"], &plan["teams"][2]["depends_on"]), (&json!("phased"), &json!(["001-a", "002-b"])));
    assert_eq!(plan["critical_length"], 4.0);
    assert_eq!(plan["waves"][3], json!(["003-c:T004"]));

    sandbox.agent(
        r#"[ $SPECKIT_FEATURE != 003-c ] || [ -e src/001-a-T004.txt -a -e src/002-b-T004.txt ] || exit 1
        [ $SPECKIT_TASKS != T004 ] || [ $SPECKIT_FEATURE = 003-c ] || pause $SPECKIT_FEATURE; build"#,
    );
    let run = sandbox.spawn("run --milestone M1 --jobs 3");
    ["001-a", "002-b"].iter().for_each(|id| sandbox.wait_for(id));
    ["001-a", "002-b"].iter().for_each(|id| sandbox.let_go(id));
    Ran::of(run).ok().ends_with("MILESTONE_COMPLETE");
    assert_eq!(sandbox.calls().len(), 12);
}

#[test]
fn in_a_monorepo_a_task_keeps_to_its_workspace_and_runs_the_gates_that_it_can_break() {
    let sandbox = with_tasks(
        "- [ ] T001 Edit web/a.txt\n- [ ] T002 Edit core/a.txt\n- [ ] T003 Edit docs/a.txt\n- [ ] T004 Edit web/b.txt and a.txt\n",
    );
    sandbox.unset("gate.test");
    for name in ["core", "web", "docs"] {
        sandbox.write(&format!("{name}/check.sh"), "");
        sandbox.set(&format!("workspace.{name}.path"), name);
        sandbox.set(&format!("workspace.{name}.gate.test"), "sh check.sh");
    }
    sandbox.set("workspace.web.dependsOn", "core");
    sandbox.commit();
    assert_eq!(sandbox.json("graph")["waves"], json!([["T002", "T003"], ["T001"], ["T004"]]));
    sandbox.agent(
        r#"tick $SPECKIT_TASKS; case $SPECKIT_TASKS$SPECKIT_ATTEMPT in
        T0011) echo >web/a.txt; echo stray >docs/stray.txt ;;
        T002*) echo >core/a.txt ;;
        T003*) echo >docs/a.txt ;;
        T004*) echo >web/b.txt; echo >>a.txt ;;
        esac"#,
    );
    sandbox.speckit("run --jobs 2").ok().says("it changed docs/stray.txt, which is outside the workspace web");
    assert_eq!(sandbox.read("docs/stray.txt"), "");
    let mut passed = sandbox.events("step_passed");
    passed.sort_by_key(|event| event["tasks"][0]["id"].to_string());
    let gates = passed.iter().map(|event| {
        event["gates"]
            .as_array()
            .unwrap()
            .iter()
            .map(|gate| gate["name"].as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    });
    assert_eq!(
        gates.collect::<Vec<_>>(),
        ["web:test", "core:test web:test", "docs:test", "core:test web:test docs:test"]
    );
}

#[test]
fn the_graph_is_shown_in_each_form_and_a_dry_run_changes_nothing() {
    let sandbox = with_tasks(&FAN.replace("Two", "Two \"<b>\" ] (3h)"));
    let before = sandbox.fingerprint();
    let graph = sandbox.json("graph");
    assert_eq!(graph["strategy"], "spec-as-team");
    assert_eq!(
        (&graph["waves"], &graph["critical_path"]),
        (&json!([["T001", "T002", "T003"], ["T004"]]), &json!(["T002", "T004"]))
    );
    sandbox.speckit("graph").ok().says("Critical path: T002 -> T004").says("git speckit run --jobs auto 001-notes");
    sandbox.speckit("graph --format mermaid").ok().says("t1 ==> t3").says("Two #34;#60;b#62;#34; #93;");
    sandbox.speckit("graph --format dot").ok().says("t0 -> t3;").says(r#"Two \"<b>\" ]"#);
    sandbox.speckit("run --jobs 2 --dry-run").ok().says("2 workers");
    assert_eq!(sandbox.fingerprint(), before);

    sandbox.write(TASKS_PATH, FAN.replace("One", "One (depends on T002)").replace("Two", "Two (depends on T001)"));
    sandbox.speckit("graph").exits(1).says("T001 -> T002 -> T001");
    sandbox.speckit("run --jobs 2").exits(1).says("dependency_cycle");
    assert!(sandbox.calls().is_empty());
}

#[test]
fn tasks_that_agents_add_count_against_the_limit() {
    let sandbox = with_tasks(FAN);
    sandbox.set("gate.test", "true");
    sandbox.agent(
        r#"build; next=$(($(wc -l <"$OUT/calls") + 100))
        case $SPECKIT_TASKS in T004 | T[1-9]*) echo "- [ ] T$next More" >>"$dir/tasks.md" ;; esac"#,
    );
    sandbox.speckit(RUN).exits(5).says("the limit of 50 steps");
    assert!(sandbox.calls().len() <= 55);
}

#[test]
fn a_cause_that_fails_every_task_stops_the_team_early() {
    let tasks: String = (1..=12).map(|number| format!("- [ ] T{number:03} [P] Part {number}\n")).collect();
    let sandbox = with_tasks(&tasks);
    sandbox.set("maxRetries", "0");
    sandbox.agent("false");
    sandbox.speckit(RUN).exits(3).says("3 tasks in a row");
    assert!(sandbox.calls().len() <= 5, "{:?}", sandbox.calls());
    sandbox.agent("build");
    sandbox.speckit("unblock").ok();
    sandbox.speckit(RUN).ok();
}

#[test]
fn ctrl_c_keeps_what_the_workers_have_finished() {
    let sandbox = with_tasks(FAN);
    let wait = r#"touch "$OUT/gate"; until [ -e "$OUT/gate.go" ] || [ ! -d "$OUT" ]; do sleep 0.02; done"#;
    sandbox.set("gate.test", &format!("if [ -e src ]; then {wait}; fi"));
    let run = sandbox.spawn(RUN);
    sandbox.wait_for("gate");
    let answered = "git for-each-ref --format='%(contents:body)' refs/speckit/local/running | grep -c 'answered.:\\['";
    crate::support::sandbox::wait_until("three answers", || sandbox.sh(&format!("{answered} || true")) == "3");
    sandbox.sh(&format!("kill -INT {}", run.id()));
    Ran::of(run).exits(130);
    sandbox.let_go("gate");
    sandbox.speckit(RUN).ok();
    assert_eq!((sandbox.calls().len(), committed(&sandbox)), (4, "T001 T002 T003 T004".to_owned()));
}

#[test]
fn a_worker_that_resets_to_resolve_keeps_its_other_edits() {
    let sandbox = with_tasks(FAN);
    sandbox.sh("touch T001.txt T002.txt T003.txt T004.txt; git add .; git commit -qm more");
    sandbox.agent(
        r#"[ $SPECKIT_STEP = implement ] && echo own >$SPECKIT_TASKS.txt || git reset -q --hard
        echo $SPECKIT_TASKS >>a.txt; tick $SPECKIT_TASKS"#,
    );
    sandbox.speckit("run --jobs 3").ok();
    assert!(sandbox.calls().iter().any(|call| call.starts_with("resolve")));
    assert_eq!(sandbox.sh("cat T00?.txt; grep -c T00 a.txt"), "own\nown\nown\nown\n4");
}
