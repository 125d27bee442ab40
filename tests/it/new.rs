//! `new`, `answer` and `approve` without a terminal.

use serde_json::{Value, json};

use crate::real_agents::{use_agent, when};
use crate::support::idea::{ID, IDEA};
use crate::support::model::Model;
use crate::support::outside::program;
use crate::support::sandbox::Sandbox;

/// Runs a command that has to stop at a question of this kind, which `next` and `status` show too.
#[track_caller]
fn waits(sandbox: &Sandbox, args: &str, waiting_for: &str) -> Value {
    let report = sandbox.speckit(&format!("{args} --json")).exits(3).json();
    assert_eq!(report["waiting_for"], waiting_for, "{report}");
    assert!(report["questions"][0].is_string() && report["decision"].is_string() && report["feature"].is_string());
    for shown in [sandbox.json("next"), sandbox.status("")] {
        for field in ["waiting_for", "questions", "decision"] {
            assert_eq!(shown[field], report[field]);
        }
    }
    report
}

#[test]
fn a_prescriptive_idea_asks_only_for_approval_and_does_not_land() {
    let sandbox = Sandbox::for_idea("prescriptive");
    sandbox.write("Cargo.toml", "[dependencies]\nserde = \"1\"\n");
    sandbox.write("src/notes.rs", "");
    sandbox.commit();
    let main = sandbox.sh("git rev-parse main");
    let report = waits(&sandbox, &format!("new {IDEA}"), "approval");
    assert_eq!(report["feature"], ID);
    let board = sandbox.json("watch").to_string();
    assert!(board.contains(report["decision"].as_str().unwrap()) && board.contains("Build this plan?"), "{board}");
    assert!(report["background"].as_str().unwrap().contains("Keep each note"));
    assert!(["notes.txt", "Rust", "serde", "src/notes.rs"].iter().all(|word| sandbox.prompt(1).contains(word)));
    assert_eq!(sandbox.calls(), ["assess", "specify", "plan"]);

    let ran = sandbox
        .speckit("approve")
        .ok()
        .says("verified: test passed")
        .says("git speckit land")
        .says("git speckit clear");
    ran.says(&format!("src/{ID}-T001.txt")).says("Add the store").ends_with(&format!("FEATURE_COMPLETE: {ID}"));
    assert_eq!(sandbox.stages(), "intake spec_refined routing plan implement verify complete");
    let built = sandbox.json("run")["built"].take();
    assert_eq!((&built["verified"], &built["verdict"]), (&json!(true), &json!("PASS")));
    assert!(sandbox.sh(built["commands"]["review"].as_str().unwrap()).contains("+T001"));
    assert_eq!((sandbox.sh("git rev-parse main"), sandbox.calls().len()), (main, 6));
    sandbox.speckit("land").ok();
    assert_eq!((sandbox.status(ID)["state"].take(), sandbox.events("complete").len()), (json!("done"), 1));
}

#[test]
fn light_research_goes_through_answers_from_any_worktree() {
    let sandbox = Sandbox::for_idea("directional");
    let report = waits(&sandbox, &format!("new {IDEA}"), "answers");
    assert_eq!(report["questions"], json!(["Where are notes kept?", "Who reads them?"]));
    sandbox.speckit("next").ok().says("2. Who reads them?").says("Recommended: disk");
    sandbox.speckit("approve").exits(1).says("git speckit answer");
    sandbox.speckit("answer 1 ' '").exits(1).says("bad_answer");
    sandbox.speckit_in(&sandbox.worktree(ID), "answer 1 'On a tape; the crew' --no-run").ok();
    assert_eq!(waits(&sandbox, "run", "route")["offers"][0]["recommended"], "light");
    assert!(["question", "specify"].iter().all(|step| sandbox.last_prompt(step).contains("On a tape; the crew")));
    sandbox.speckit("answer 1 sideways").exits(1).says("direct, light or full");
    waits(&sandbox, "answer 1 Light", "approval");
    assert!(sandbox.idea_file("research.md").contains("## locking\n\nFindings on locking.\n\n### Sources"));
    assert!(sandbox.idea_file("spec.md").contains("## Research Addendum"));
    sandbox.speckit("answer 1 approve").ok();
    assert_eq!(
        sandbox.stages(),
        "intake interrogation spec_refined routing research_routed research research research plan implement verify complete"
    );
    sandbox.speckit("answer 1 more").exits(1).says("nothing_to_answer");
}

#[test]
fn full_research_ranks_approaches_and_the_user_picks() {
    for (answer, chosen) in [("2", "files"), ("'custom: a ledger'", "A custom build: a ledger")] {
        let sandbox = Sandbox::for_idea("open-ended");
        waits(&sandbox, &format!("new {IDEA}"), "answers");
        assert_eq!(waits(&sandbox, "answer 1 anywhere", "route")["offers"][0]["recommended"], "full");
        let report = waits(&sandbox, "answer 1 full", "approach");
        assert_eq!(report["offers"][0], json!({"choices": ["sqlite", "files", "custom"], "recommended": "sqlite"}));
        assert!(sandbox.last_prompt("evaluate").contains("Findings on sqlite."));
        sandbox.speckit("answer 1 9").exits(1).says("none of the approaches");
        waits(&sandbox, &format!("answer 1 {answer}"), "approval");
        assert!(sandbox.idea_file("spec.md").contains(&format!("Chosen approach: {chosen}")));
        sandbox.speckit("approve").ok();
        assert!(
            sandbox.stages().ends_with("research_routed research research evaluation plan implement verify complete")
        );
    }
}

#[test]
fn a_thin_idea_starts_no_agent_until_there_is_more() {
    let sandbox = Sandbox::for_idea("prescriptive");
    waits(&sandbox, "new make it better", "detail");
    assert_eq!((sandbox.calls().len(), sandbox.sh("git branch --list 'feature/*'")), (0, String::new()));
    waits(&sandbox, "answer 1 'Notes are kept for the crew'", "approval");
    assert!(sandbox.prompt(1).contains("make it better\n\nNotes are kept for the crew"));
}

#[test]
fn yes_takes_each_recommendation_and_says_so() {
    let sandbox = Sandbox::for_idea("open-ended");
    sandbox.unset("gate.test");
    let report = sandbox.speckit("new --yes better").ok().says("unverified: there is no gate");
    assert!(!report.stdout.contains("verified: test"));
    for kind in ["detailed", "interrogation", "routing", "approach_chosen", "plan_approved"] {
        assert_eq!(sandbox.events(kind)[0]["auto"], true, "{kind}");
    }
    assert_eq!(sandbox.events("interrogation")[0]["answers"][0], "disk");
    assert_eq!(sandbox.events("complete")[0]["verified"], false);
}

#[test]
fn the_idea_comes_from_a_pipe_or_a_file_however_it_was_saved() {
    let text = "Save notes in notes.txt\r\nfor the café\r\n";
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let sandbox = Sandbox::for_idea("directional");
    sandbox.write("../idea.txt", utf16);
    sandbox.speckit("new --file ../idea.txt").exits(3);
    sandbox.sh(&format!("printf '{text}' | git speckit new || [ $? = 3 ]"));
    let described: Vec<Value> =
        sandbox.events("started").into_iter().map(|mut event| event["description"].take()).collect();
    assert_eq!(described, ["Save notes in notes.txt\nfor the café"; 2]);
    sandbox.write("../idea.txt", b"one\ncaf\xe9");
    sandbox.speckit("new --file ../idea.txt").exits(1).says("idea.txt:2 is not UTF-8");
    sandbox.speckit("new --file missing").exits(1).says("cannot read missing");
    sandbox.speckit("new").exits(1).says("bad_description");
}

#[test]
fn nothing_is_asked_twice_and_the_rounds_end() {
    let sandbox = Sandbox::for_idea("directional");
    sandbox.set("maxRounds", "2");
    sandbox.idea_agent(
        r#"[ $SPECKIT_STEP = question ] || { intake; exit; }
        reply '{"questions": ["Why  NOT", "why not?", "Call '$(wc -l <"$OUT/calls" | tr -d ' ')'?"]}'"#,
    );
    assert_eq!(waits(&sandbox, &format!("new {IDEA}"), "answers")["questions"], json!(["Why NOT", "Call 2?"]));
    assert_eq!(waits(&sandbox, "answer 1 first", "answers")["questions"], json!(["Call 3?"]));
    sandbox.speckit("answer 1 second").exits(3).says("warning: the rounds of questions");
    assert!(["first", "second", "Storage is open"].iter().all(|text| sandbox.last_prompt("specify").contains(text)));
    assert_eq!((sandbox.calls_of("question"), sandbox.events("spec_refined")[0]["assumed"].take()), (2, json!(true)));
}

#[test]
fn a_malformed_reply_is_asked_for_once_more_and_then_blocks() {
    for step in ["assess", "question", "research", "evaluate", "review"] {
        let sandbox = Sandbox::for_idea("open-ended");
        let bad = if step == "research" { ":" } else { "reply '{\"a\": }'" };
        sandbox.set("maxResearchers", "1");
        sandbox.idea_agent(&format!(
            "if [ $SPECKIT_STEP = {step} ] && [ \"$SPECKIT_TOPIC\" != files ]; then {bad}; else intake; fi"
        ));
        sandbox.speckit(&format!("new --yes {IDEA}")).exits(3).says(&format!("{step} did not pass in 2 attempts"));
        assert_eq!(sandbox.calls_of(step), if step == "research" { 3 } else { 2 });
        assert!(sandbox.last_prompt(step).contains(if step == "research" { "no findings" } else { "malformed" }));
        sandbox.idea_agent("intake");
        sandbox.speckit("unblock").ok();
        sandbox.speckit("run --yes").ok();
    }
}

#[test]
fn no_code_is_written_before_the_plan_is_approved() {
    let sandbox = Sandbox::for_idea("open-ended");
    sandbox.idea_agent(
        r#"intake; echo early >early.txt
        if [ $SPECKIT_STEP = research ]; then git add -A; git commit -qm early; git branch stray; fi
        if [ $SPECKIT_STEP = plan ]; then printf -- '- [ ] T001 Add the store\n' >"$dir/tasks.md"; fi"#,
    );
    sandbox.speckit(&format!("new {IDEA}")).exits(3);
    for answer in ["anywhere", "full", "1"] {
        sandbox.speckit(&format!("answer 1 {answer}")).exits(3);
    }
    assert_eq!(
        sandbox.sh("git log --branches --format=%h -- early.txt; git branch --list stray; ls -A ../repo.worktrees"),
        ID
    );
    assert!(!sandbox.worktree(ID).join("early.txt").exists());
    for command in ["step", "next --claim", "claim 1 T001"] {
        sandbox.speckit_in(&sandbox.worktree(ID), command).exits(3).says("needs_approval");
    }
}

#[test]
fn approval_is_of_one_plan_and_one_spec() {
    let sandbox = Sandbox::for_idea("prescriptive");
    let first = waits(&sandbox, &format!("new {IDEA}"), "approval");
    let second = waits(&sandbox, "answer 1 'yes, but use a tape'", "approval");
    assert!(sandbox.last_prompt("plan").contains("yes, but use a tape"));
    sandbox.speckit(&format!("approve 1 {}", first["decision"])).exits(1).says("unknown_decision");
    sandbox.speckit(&format!("approve 1 {} --no-run", second["decision"])).ok();
    assert_eq!(sandbox.json("next")["step"], "tasks");
    sandbox.speckit("step").ok();

    let edit = |name: &str| sandbox.sh_in(&sandbox.worktree(ID), &format!("echo 'Also by hand.' >>specs/{ID}/{name}"));
    edit("plan.md");
    waits(&sandbox, "run", "approval");
    sandbox.speckit("approve").ok();
    assert_eq!(sandbox.calls()[4..], ["tasks", "tasks", "implement T001", "review"]);
    assert!(sandbox.idea_file("plan.md").contains("Also by hand."));
    edit("spec.md");
    waits(&sandbox, "run", "approval");
    sandbox.speckit("land").exits(3).says("needs_approval");
}

#[test]
fn a_failed_review_is_fixed_and_then_escalated() {
    let sandbox = Sandbox::for_idea("prescriptive");
    sandbox.set("maxRetries", "2");
    let reviewing = |verdict: &str| {
        sandbox.idea_agent(&format!(
            r#"case $SPECKIT_STEP in
            review) reply '{{"verdict": "{verdict}", "findings": ["Nothing lists notes"]}}' ;;
            implement) build; echo no >broken ;;
            fix) rm -f broken; echo $$ >>fixed.txt ;;
            *) intake ;;
            esac"#
        ))
    };
    reviewing("FAIL");
    sandbox
        .speckit(&format!("new --yes {IDEA}"))
        .exits(3)
        .says("FAIL after 2 fixes: Nothing lists notes")
        .says("git speckit clear");
    assert!(sandbox.stages().ends_with("autofix implement verify autofix verify autofix verify"));
    assert!(sandbox.last_prompt("fix").contains("Nothing lists notes"));
    reviewing("WARN");
    sandbox.speckit("unblock").ok();
    sandbox.speckit("run").ok().says("WARN").says("the review found: Nothing lists notes");

    reviewing("FAIL");
    sandbox.set("maxRetries", "0");
    sandbox.sh_in(&sandbox.worktree(ID), "echo mine >>a.txt; git commit -qam mine");
    sandbox.speckit("run --yes").exits(3).says("review_failed");
    assert_eq!(sandbox.json("approve")["built"]["verdict"], "FAIL");
}

#[test]
fn land_is_remembered_across_a_question() {
    let sandbox = Sandbox::for_idea("prescriptive");
    sandbox.speckit(&format!("new --land {IDEA}")).exits(3);
    let report = sandbox.json("approve");
    assert_eq!((&report["step"], &report["built"]["commands"]), (&json!("land"), &Value::Null));
    assert_eq!(sandbox.read(format!("src/{ID}-T001.txt")), "T001\n");
}

#[test]
fn secrets_in_replies_and_answers_stay_out_of_the_events() {
    let mut sandbox = Sandbox::for_idea("directional");
    sandbox.env.insert("SERVICE_TOKEN".into(), "made-up-value-0123456789".into());
    sandbox.idea_agent(r#"intake | sed "s/Storage\|Findings/$SERVICE_TOKEN/""#);
    sandbox.speckit(&format!("new {IDEA}")).exits(3);
    sandbox.speckit("answer 1 'use made-up-value-0123456789' --yes").ok();
    assert!(!sandbox.sh("git log --glob=refs/speckit/features --branches -p").contains("made-up-value"));
}

#[test]
fn clarify_asks_the_user_and_not_the_agent() {
    let sandbox = Sandbox::project();
    sandbox.set("skip", "reflect,review");
    sandbox.write("specs/001-notes/spec.md", "# Notes\n\n- FR-001: Notes last [NEEDS CLARIFICATION: how long?]\n");
    sandbox.agent(r#"build; [ $SPECKIT_STEP != clarify ] || replace "$dir/spec.md" 's/\[NEEDS.*/a week/'"#);
    assert_eq!(waits(&sandbox, "run", "answers")["questions"], json!(["how long?"]));
    assert!(sandbox.calls().is_empty());
    sandbox.speckit("answer notes 'Seven days'").ok().says("git speckit land");
    assert!(sandbox.calls()[0] == "clarify" && sandbox.prompt(1).contains("Q1: how long?\nA: Seven days"));
}

#[test]
fn the_users_own_branch_is_kept_and_may_be_renamed() {
    let sandbox = Sandbox::for_idea("directional");
    sandbox.sh("git switch -qc bug/FL-123");
    sandbox.speckit(&format!("new --branch bug/FL-123 {IDEA}")).exits(3);
    sandbox.sh("git branch -m bug/FL-124");
    sandbox.speckit("answer 1 anywhere").exits(3);
    sandbox.speckit("answer 1 direct").exits(3);
    sandbox.sh("git branch -m bug/FL-125");
    assert_eq!(
        (sandbox.status("")["branch"].take(), sandbox.json("next")["feature"].take()),
        (json!("bug/FL-125"), json!(ID))
    );
    assert_eq!(sandbox.json("approve")["built"]["branch"], "bug/FL-125");
    assert_eq!(sandbox.sh("git branch --format='%(refname:short)'"), "bug/FL-125\nmain");
}

#[test]
fn claude_code_goes_the_light_route_in_a_repository_without_spec_kit() {
    let Some(_) = program("claude") else { return };
    let mut sandbox = Sandbox::project();
    sandbox.unset("agentCommand");
    sandbox.set("maxResearchers", "2");
    let file = |name: &str| format!("specs/{ID}/{name}");
    let replies = |data: Value| json!([{"text": format!("Here it is.\n\n```json\n{data}\n```")}]);
    let writes = |name: &str, content: &str| json!([{"write": file(name), "content": content}, {"text": "Written."}]);
    let (tasks, gap) =
        ("## Phase 1: All\n\n- [ ] T001 Add notes.txt\n", json!({"kind": "scope", "text": "Whose?", "blocking": true}));
    let model = Model::start(json!({"rules": [
        when("assess", replies(json!({"classification": "directional", "gaps": [gap], "topics": ["formats", "locking"]}))),
        {"when": "(?s)# Step: question.*Answers: ", "steps": replies(json!({"questions": []}))},
        when("question", replies(json!({"questions": ["Whose notes?"]}))),
        when("specify", writes("spec.md", "# Notes\n\n- FR-001: A note is saved.\n")),
        when("research", json!([{"write": "stray.txt", "content": "no"}, {"text": "Plain text will do."}])),
        when("plan", writes("plan.md", "# Plan\n\nCreate notes.txt.\n")),
        when("tasks", writes("tasks.md", tasks)),
        when("implement", json!([
            {"write": "notes.txt", "content": "A note\n"},
            {"tool": "Read", "input": {"file_path": file("tasks.md")}},
            {"write": file("tasks.md"), "content": tasks.replace("[ ]", "[x]")},
            {"text": "Built."},
        ])),
        when("review", replies(json!({"verdict": "PASS", "findings": []}))),
    ]}));
    use_agent(&mut sandbox, "claude", &model);
    waits(&sandbox, &format!("new {IDEA}"), "answers");
    waits(&sandbox, "answer 1 Mine", "route");
    waits(&sandbox, "answer 1 light", "approval");
    let report = sandbox.json("approve");
    assert_eq!((&report["built"]["verified"], &report["cost"]["agent_calls"]), (&json!(true), &json!(10)));
    assert_eq!(sandbox.sh(&format!("git diff --name-only main feature/{ID} -- '*.txt'")), "notes.txt");
    assert!(sandbox.idea_file("research.md").contains("Plain text will do."));
}

#[test]
fn an_agent_that_drives_itself_takes_the_same_steps() {
    let sandbox = Sandbox::for_idea("directional");
    sandbox.speckit("new better").exits(3);
    sandbox.speckit("answer 1 'For the crew' --no-run").ok();
    let worktree = sandbox.worktree("001-better");
    let take = |step: &str, script: &str, reply: &str| {
        assert_eq!(sandbox.json("next --claim")["step"], step);
        sandbox.sh_in(&worktree, script);
        sandbox.speckit_in(&worktree, &format!("done --reply '{reply}'")).ok();
    };
    take("assess", "true", r#"{"classification": "directional", "gaps": [], "topics": ["formats"]}"#);
    take("specify", "mkdir -p specs/001-better; echo '- FR-001: A note is saved.' >specs/001-better/spec.md", "");
    sandbox.speckit("next --claim").exits(3).says("choice of route");
    sandbox.speckit("answer 1 light --no-run").ok();
    take("research", "true", "Plain text will do.");
    assert_eq!(sandbox.json("next --claim")["step"], "plan");
    assert!(sandbox.read(worktree.join("specs/001-better/research.md")).contains("Plain text will do."));
}

#[test]
fn researchers_read_the_spec_as_the_user_has_edited_it() {
    let sandbox = Sandbox::for_idea("directional");
    sandbox.idea_agent(r#"[ $SPECKIT_STEP = research ] && tail -1 "$dir/spec.md" || intake"#);
    sandbox.speckit(&format!("new {IDEA}")).exits(3);
    sandbox.speckit("answer 1 anywhere").exits(3);
    sandbox.sh_in(&sandbox.worktree(ID), &format!("echo 'Also by hand.' >>specs/{ID}/spec.md"));
    sandbox.speckit("answer 1 light").exits(3);
    assert!(sandbox.idea_file("research.md").contains("Also by hand."));
}
