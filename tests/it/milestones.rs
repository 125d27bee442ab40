//! Working through `docs/MILESTONES.md`.

use crate::pull_requests::add_forge;
use crate::support::forge::Kind;
use crate::support::sandbox::Sandbox;

const ROADMAP: &str = "# Roadmap

## M1: Notes

#### `001-share` (P2)
**Definition**: Share a note with a friend.
**Dependencies**: 003-sign-in

#### `002-store` (P2) [P]
**Definition**: Keep a note in a file.
**Dependencies**: None

#### `003-sign-in` (P2)
**Definition**: Users authenticate with a password and OAuth tokens.
**Dependencies**: None

## M2: Later

#### `004-search` (P3)
**Definition**: Search the notes.
";

const PROGRESS: &str = "# Progress

## M1: Notes (0/3)

| # | Feature | Spec | Plan | Tasks | Implemented |
|---|---|---|---|---|---|
| 001 | share | :x: Not started | :x: Not started | :x: Not started | :x: Not started |
| 002 | store | :x: Not started | :x: Not started | :x: Not started | :x: Not started |
| 003 | sign-in | :x: Not started | :x: Not started | :x: Not started | :x: Not started |

## Progress History

| Date | Change |
|---|---|
";

/// Writes each spec from its definition. The first review of sign-in has two findings.
const AGENT: &str = r#"echo "$SPECKIT_FEATURE $SPECKIT_STEP" >>"$OUT/order"
case "$SPECKIT_FEATURE $SPECKIT_STEP" in
*specify) mkdir -p "$dir"; { echo "Feature $SPECKIT_FEATURE"; grep -A3 "$SPECKIT_FEATURE. " docs/MILESTONES.md | sed -n 's/.*Definition..:/- FR-001:/p'; } >"$dir/spec.md" ;;
"003-sign-in review") [ -e "$dir/review.md" ] || printf '## Feedback\n\n- [ ] Hash it\n- [ ] Salt it\n' >"$dir/review.md" ;;
*feedback) awk '!done && sub(/\[ \]/, "[x]") { done = 1 } 1' "$dir/review.md" >t; mv t "$dir/review.md"; echo better >>src/003-sign-in-T001.txt ;;
*) build ;;
esac"#;

const ORDER: &str = "002-store specify, 002-store plan, 002-store tasks, 002-store implement, 002-store reflect, \
    003-sign-in specify, 003-sign-in research, 003-sign-in plan, 003-sign-in tasks, 003-sign-in analyze, 003-sign-in implement, \
    003-sign-in review, 003-sign-in feedback, 003-sign-in feedback, 003-sign-in review, 003-sign-in reflect, \
    001-share specify, 001-share plan, 001-share tasks, 001-share implement, 001-share reflect";

fn planned() -> Sandbox {
    let sandbox = Sandbox::project();
    sandbox.write("docs/MILESTONES.md", ROADMAP);
    sandbox.write("docs/progress.md", PROGRESS);
    sandbox.commit();
    sandbox.unset("skip");
    sandbox.agent(AGENT);
    sandbox
}

fn order(sandbox: &Sandbox) -> String {
    sandbox.read("../order").lines().collect::<Vec<_>>().join(", ")
}

#[test]
fn a_milestone_runs_through_pull_requests_and_ends_the_same_when_killed_at_every_step() {
    let mut results = Vec::new();
    for is_killed in [false, true] {
        let mut sandbox = planned();
        let Some(forge) = add_forge(&mut sandbox, Kind::GitHub) else { return };
        sandbox.set("land", "pr");
        if is_killed {
            // Kills the run as each step's result becomes durable, and again as each commit does.
            let hook = r#"[ "$1" = committed ] || exit 0
                while read -r old new name; do case $name in
                refs/speckit/features/*) git log -1 --format=%s $new | grep -Eq 'passed|landed|pushed' && kill=yes ;;
                refs/heads/feature/*) [ $old = $new ] || kill=yes ;;
                esac; done
                [ -z "$kill" ] || kill -9 "$(cat "$OUT/run.pid")""#;
            sandbox.hook("reference-transaction", &format!("{hook}\nexit 0"));
        }
        let script = r#"n=0; until sh -c 'echo $$ >"$OUT/run.pid"; exec git-speckit run --milestone M1' >../log 2>&1; do
            [ $? = 137 ] || { cat ../log >&2; exit 1; }; n=$((n + 1)); [ $n -lt 200 ]; done; tail -1 ../log; echo $n"#;
        let output = sandbox.sh(script);
        let (last_line, kills) = output.split_once('\n').unwrap();
        assert_eq!(last_line, "MILESTONE_COMPLETE");
        assert_eq!(kills.parse::<u32>().unwrap() > 40, is_killed, "{kills} kills");
        assert_eq!(order(&sandbox), ORDER);
        assert_eq!(forge.pulls().len(), 3);
        results.push(sandbox.sh("git -C ../remote.git log --format='%T' main; git fsck"));
        assert!(
            sandbox.read("docs/progress.md").contains("(3/3)") && !sandbox.read("docs/progress.md").contains(":x:")
        );
    }
    assert_eq!(results[0].lines().take(5).collect::<Vec<_>>(), results[1].lines().take(5).collect::<Vec<_>>());
}

#[test]
fn a_bare_step_or_run_resumes_the_milestone_and_never_rolls_into_the_next() {
    let sandbox = planned();
    sandbox.speckit("step --milestone M1").ok().ends_with("COMMAND_COMPLETE: speckit.specify");
    assert!(sandbox.prompt(1).contains("Keep a note in a file."));
    sandbox.speckit("step").ok().ends_with("COMMAND_COMPLETE: speckit.plan");
    sandbox.speckit("run --on-complete 'echo finished >>\"$OUT/finished\"'").ok().ends_with("MILESTONE_COMPLETE");
    assert_eq!(order(&sandbox), ORDER);
    sandbox
        .speckit("run --milestone 1 --on-complete 'echo again >>\"$OUT/finished\"'")
        .ok()
        .ends_with("MILESTONE_COMPLETE");
    assert_eq!(sandbox.read("../finished"), "finished\n");
    sandbox.speckit("status --milestone M1").ok().says("3 features in M1: 3 done");
    assert_eq!(sandbox.status("004")["state"], "todo");
    sandbox.speckit("run --milestone M9").exits(1).says("M1, M2");
}

#[test]
fn a_shell_loop_of_steps_sees_the_milestone_end() {
    let sandbox = planned();
    let script = "for n in $(seq 40); do last=$(git speckit step --milestone M1 | tail -1); case $last in COMMAND*) ;; *) echo $last ;; esac
                  [ \"$last\" != MILESTONE_COMPLETE ] || break; done; echo $n";
    assert_eq!(
        sandbox.sh(script),
        "FEATURE_COMPLETE: 002-store\nFEATURE_COMPLETE: 003-sign-in\nMILESTONE_COMPLETE\n24"
    );
}

#[test]
fn a_blocked_feature_holds_up_only_those_that_depend_on_it() {
    let sandbox = planned();
    sandbox.speckit("block 003 -m 'no OAuth account yet'").ok();
    sandbox
        .speckit("run --milestone M1 --on-complete 'touch \"$OUT/finished\"'")
        .exits(3)
        .says("no OAuth account yet")
        .says("it depends on 003-sign-in");
    assert_eq!(sandbox.status("002")["state"], "done");
    assert!(!order(&sandbox).contains("001-share") && !sandbox.root.join("finished").exists());
}

#[test]
fn the_progress_table_follows_passed_steps_and_parallel_features_do_not_conflict_in_it() {
    let sandbox = planned();
    sandbox.agent("exit 1");
    sandbox.speckit("step 002").exits(1);
    assert_eq!(sandbox.read(sandbox.worktree("002-store").join("docs/progress.md")), PROGRESS);
    sandbox.agent(AGENT);
    sandbox.speckit("step 002").ok();
    let row = "| 002 | store | :white_check_mark: Complete | :x: Not started |";
    assert!(sandbox.sh("git show feature/002-store:docs/progress.md").contains(row));

    sandbox.speckit("run 003 --land none").ok();
    sandbox.speckit("run 002").ok();
    sandbox.speckit("land 003").ok();
    let table = sandbox.read("docs/progress.md");
    assert_eq!((table.matches(":white_check_mark:").count(), table.contains("(2/3)")), (8, true), "{table}");
    assert!(table.contains("002-store: implement complete") && table.contains("003-sign-in: implement complete"));
}

#[test]
fn run_all_passes_over_what_was_partly_ticked_before() {
    let sandbox = Sandbox::feature();
    sandbox.add_feature("002-old", "- [x] T001 Shipped\n- [ ] T002 Forgotten\n");
    sandbox.add_feature("003-new", "- [ ] T001 Fresh\n");
    sandbox.commit();
    let report = sandbox.json("run --all");
    assert_eq!(report["completed"], serde_json::json!(["001-notes", "003-new"]));
    assert_eq!(report["passed_over"][0]["feature"], "002-old");
}
