//! The steps around planning and review, and `complete`.

use serde_json::json;

use crate::support::sandbox::{FEATURE, OPTIONAL_STEPS, Sandbox, TASKS_PATH};

const SPEC: &str = "specs/001-notes/spec.md";
const SIGN_IN: &str = "# Sign in\n\n**Priority**: P1\n\n- FR-001: Users authenticate with a password, and the system MUST hash passwords.\n- FR-002: Authentication uses OAuth tokens.\n";

/// A project in which only these optional steps are on.
fn with_steps(sandbox: Sandbox, steps: &str) -> Sandbox {
    let off: Vec<&str> = OPTIONAL_STEPS.split(',').filter(|step| !steps.contains(step)).collect();
    sandbox.set("skip", &off.join(","));
    sandbox
}

#[test]
fn a_low_feature_takes_only_reflect_and_a_high_one_takes_all() {
    let low = with_steps(Sandbox::project(), OPTIONAL_STEPS);
    low.speckit("run --describe 'Keep notes'").ok();
    assert_eq!(low.calls(), ["specify", "plan", "tasks", "implement T001", "reflect"]);

    let high = with_steps(Sandbox::project(), OPTIONAL_STEPS);
    high.write(SPEC, format!("{SIGN_IN}- FR-003: Sessions last [NEEDS CLARIFICATION: how long?]\n"));
    assert_eq!(high.json("next")["step"], "clarify");
    high.agent(
        r#"build; case $SPECKIT_STEP in
        clarify) replace "$dir/spec.md" 's/\[NEEDS.*/an hour/' ;;
        checklist) mkdir "$dir/checklists"; echo '- [ ] Is lockout specified?' >"$dir/checklists/security.md" ;;
        esac"#,
    );
    high.speckit("run --yes").ok();
    assert_eq!(
        high.calls(),
        ["clarify", "research", "checklist", "plan", "tasks", "analyze", "implement T001", "review", "reflect"]
    );
    assert!(high.prompt(7).contains("Decision: plain files"), "implement is given the research");
    assert_eq!(high.read("specs/001-notes/analysis.md"), "No findings.\n");
}

#[test]
fn the_user_can_override_the_rating() {
    let sandbox = with_steps(Sandbox::project(), OPTIONAL_STEPS);
    sandbox.write(SPEC, "# Notes\n\n- FR-001: A note can be saved.\n");
    assert_eq!(sandbox.json("next")["step"], "plan");
    assert_eq!(sandbox.json("next --rating high")["reason"], "it is rated high: you rated it so");
    sandbox.set("001-notes.rating", "high");
    assert_eq!(sandbox.json("next")["step"], "research");
    assert_eq!(sandbox.json("next --skip research")["step"], "plan");
}

#[test]
fn advisory_steps_warn_and_go_on_while_clarify_blocks() {
    let sandbox = with_steps(Sandbox::project(), "research,checklist,reflect");
    sandbox.write(SPEC, SIGN_IN);
    sandbox.agent("case $SPECKIT_STEP in research|checklist) ;; reflect) exit 1 ;; *) build ;; esac");
    sandbox.speckit("run").ok().says("research left out").says("checklist left out").says("reflect left out");
    assert_eq!(sandbox.calls(), ["research", "checklist", "plan", "tasks", "implement T001", "reflect"]);

    let sandbox = with_steps(Sandbox::project(), "clarify");
    sandbox.write(SPEC, "# Notes\n\n- FR-001: Notes last [NEEDS CLARIFICATION: how long?]\n");
    sandbox.speckit("run --yes").exits(3).says("no open question in the spec was answered");
    assert_eq!(sandbox.calls(), ["clarify"; 4]);
}

#[test]
fn a_critical_finding_blocks_until_it_is_gone() {
    let sandbox = with_steps(Sandbox::feature(), "analyze");
    sandbox.set("rating", "high");
    sandbox.agent("printf '| ID | Severity | Summary |\\n|---|---|---|\\n| C1 | CRITICAL | FR-001 has no task |\\n'");
    sandbox.speckit("run").exits(3).says("FR-001 has no task");
    sandbox.agent("build");
    sandbox.speckit("unblock").ok();
    sandbox.speckit("run").ok();
    assert_eq!(sandbox.calls()[..3], ["analyze", "analyze", "implement T001 T002"]);
}

#[test]
fn a_failed_review_blocks_only_a_high_feature() {
    for (rating, code, reviews) in [("medium", 0, 1), ("high", 3, 4)] {
        let sandbox = with_steps(Sandbox::feature(), "review");
        sandbox.agent("[ $SPECKIT_STEP = review ] || build");
        sandbox.speckit(&format!("run --rating {rating}")).exits(code).says("no `## Feedback` section");
        assert_eq!(sandbox.calls().len(), 2 + reviews);
    }
}

#[test]
fn findings_are_dealt_with_one_by_one_for_at_most_ten_laps() {
    let sandbox = with_steps(Sandbox::feature(), "review");
    sandbox.agent(r#"case $SPECKIT_STEP in
        review) [ -e "$dir/review.md" ] || echo '## Feedback' >"$dir/review.md"; echo "- [ ] Finding $(wc -l <"$dir/review.md")" >>"$dir/review.md" ;;
        feedback) replace "$dir/review.md" 's/\[ \]/[x]/'; echo more >>a.txt ;;
        *) build ;; esac"#);
    sandbox.speckit("run --rating medium").exits(3).says("after 10 laps");
    assert_eq!(sandbox.calls().iter().filter(|call| *call == "feedback").count(), 10);
}

#[test]
fn a_review_is_void_after_code_changes_but_not_after_reflect_or_the_base() {
    let sandbox = with_steps(Sandbox::feature(), "review,reflect");
    sandbox.write("CLAUDE.md", "- Use tabs.\n");
    sandbox.commit();
    sandbox.set("rating", "medium");
    sandbox.agent(r#"build; if [ $SPECKIT_STEP = reflect ]; then
        printf -- '- use tabs\n- Notes are plain files.\n' >>CLAUDE.md; printf '```json\n{"proposals": ["Require tests first."]}\n```\n'; fi"#);
    sandbox.speckit("run --land none").ok();
    assert_eq!(sandbox.json("next")["step"], "land");
    sandbox.sh_in(&sandbox.worktree(FEATURE), "echo later >>a.txt; git commit -qam later");
    assert_eq!(sandbox.json("next")["reason"], "the code changed after the last review");
    sandbox.speckit("land").exits(3);
    sandbox.sh("sed s/one/ONE/ a.txt >t; mv t a.txt; echo '- Learned elsewhere.' >>CLAUDE.md; git commit -qam base");
    sandbox.speckit("run").ok().says("Proposed for the constitution: Require tests first.");
    assert_eq!(sandbox.calls()[2..], ["review", "reflect", "review"]);
    assert_eq!(sandbox.read("CLAUDE.md"), "- Use tabs.\n- Learned elsewhere.\n- Notes are plain files.\n");
}

#[test]
fn a_changed_spec_refreshes_plan_and_tasks_and_keeps_what_is_done() {
    let sandbox = Sandbox::feature();
    sandbox.speckit("step").ok();
    let worktree = sandbox.worktree(FEATURE);
    sandbox.sh_in(
        &worktree,
        "echo KEEP-ME >>specs/001-notes/plan.md; echo '- FR-002: Notes are sorted.' >>specs/001-notes/spec.md",
    );
    assert!(sandbox.json("next")["reason"].as_str().unwrap().contains("older than the spec"));
    sandbox.agent(
        r#"case $SPECKIT_STEP$SPECKIT_ATTEMPT in
        plan*) ;;
        tasks1) replace "$dir/tasks.md" 's/\[x\]/[ ]/' ;;
        tasks2) echo '- [ ] T004 Sort the notes' >>"$dir/tasks.md" ;;
        *) build ;; esac"#,
    );
    sandbox.speckit("run").ok().says("it unticked T001, T002");
    assert_eq!(sandbox.calls()[1..], ["plan", "tasks", "tasks", "implement T003 T004"]);
    assert!(sandbox.read("specs/001-notes/plan.md").contains("KEEP-ME") && !sandbox.read(TASKS_PATH).contains("[ ]"));
}

#[test]
fn prompts_and_agents_can_be_chosen_for_each_step() {
    let sandbox = with_steps(Sandbox::feature(), "review,reflect");
    sandbox.write(".speckit/prompts/implement.md", "The team's way to implement.");
    sandbox.commit();
    sandbox.write("../own.md", "My way to reflect.");
    sandbox.set("prompt.reflect", "../own.md");
    sandbox.set("agentCommand.review", r#"echo "$SPECKIT_MODEL" >"$OUT/reviewer"; sh "$OUT/agent.sh""#);
    sandbox.set("model.review", "second-opinion");
    sandbox.speckit("run --rating medium").ok();
    assert!(sandbox.prompt(1).contains("The team's way") && sandbox.prompt(1).contains("T002 Save a note"));
    assert!(sandbox.prompt(4).contains("My way to reflect."));
    assert_eq!(sandbox.read("../reviewer"), "second-opinion\n");
}

const WRITES_UP: &str = r#"case $SPECKIT_STEP in
    accept) printf '```json\n{"accepted": %s, "reasons": ["FR-001 is as tested"]}\n```\n' "$(cat "$OUT/verdict")" ;;
    docs) echo 'Notes can be saved.' >>README.md ;;
    release|retro) printf '# %s\n\nNotes can now be saved and listed again.\n' $SPECKIT_STEP >"$dir/$SPECKIT_STEP.md" ;;
    *) build ;; esac"#;

#[test]
fn complete_halts_at_a_rejection_and_resumes() {
    let sandbox = Sandbox::feature();
    sandbox.agent(WRITES_UP);
    sandbox.speckit("complete").exits(3).says("3 of its 3 tasks are open");
    sandbox.speckit("run --land none").ok();
    sandbox.write("../verdict", "false");
    sandbox.speckit("complete").exits(3).says("not accepted: FR-001 is as tested");
    sandbox.write("../verdict", "true");
    sandbox.speckit("complete --skip-release --skip-retro").ok();
    sandbox.speckit("complete").ok();
    sandbox.speckit("complete").ok();
    assert_eq!(sandbox.calls()[2..], ["accept", "accept", "docs", "release", "retro"]);
    assert!(sandbox.prompt(7).contains("implement T003 passed"), "retro is given the events");
    assert_eq!(sandbox.sh("git rev-list --count main; git tag"), "2");
    sandbox.speckit("land").ok();
    assert_eq!(sandbox.read("README.md"), "Notes can be saved.\n");
}

#[test]
fn complete_writes_up_a_landed_feature_on_a_new_branch() {
    let sandbox = Sandbox::feature();
    sandbox.agent(WRITES_UP);
    sandbox.speckit("run").ok();
    sandbox.speckit("complete --skip-accept").ok().says("git speckit land 001-notes");
    assert_eq!(sandbox.status(FEATURE)["branch"], json!("feature/001-notes-2"));
    sandbox.speckit("land").ok();
    sandbox.speckit("complete --skip-accept").ok();
    assert_eq!(sandbox.calls()[2..], ["docs", "release", "retro"]);
    assert!(sandbox.read("specs/001-notes/retro.md").contains("# retro"));
}

#[test]
fn a_landed_feature_stays_done_until_complete_has_written_something() {
    let sandbox = Sandbox::feature();
    sandbox.agent(WRITES_UP);
    sandbox.speckit("run").ok();
    sandbox.write("../verdict", "false");
    sandbox.speckit("complete 1").exits(3).says("not accepted");
    let status = sandbox.status(FEATURE);
    assert_eq!((&status["state"], &status["verified"]), (&json!("done"), &json!(true)));
    sandbox.speckit("run 1").ok().says("its work is on main");
    sandbox.write("../verdict", "true");
    sandbox.speckit("complete 1").ok();
    let status = sandbox.status(FEATURE);
    assert_eq!((&status["step"], &status["branch"]), (&json!("land"), &json!("feature/001-notes-2")));
}
