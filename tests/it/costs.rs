//! What users pay for: agent calls, gate runs and the size of prompts.

use std::collections::HashSet;

use crate::support::sandbox::{FEATURE, Sandbox};

/// Makes the gate log the tree that it runs on.
fn log_trees(sandbox: &Sandbox) {
    let gate =
        "export GIT_INDEX_FILE=\"$OUT/index\"; git read-tree --empty; git add -A; git write-tree >>\"$OUT/gates\"";
    sandbox.set("gate.test", gate);
}

fn assert_each_tree_once(sandbox: &Sandbox, runs: usize) {
    let log = sandbox.read(sandbox.root.join("gates"));
    assert_eq!((log.lines().count(), log.lines().collect::<HashSet<_>>().len()), (runs, runs), "{log}");
}

#[test]
fn a_feature_costs_a_call_for_each_phase_and_each_step_that_it_needs() {
    let sandbox = Sandbox::feature();
    log_trees(&sandbox);
    sandbox.speckit("run").ok().says("FEATURE_COMPLETE");
    assert_eq!(sandbox.calls(), ["implement T001 T002", "implement T003"]);
    // The base, and each phase. Landing and asking again find their trees proven.
    sandbox.speckit("verify").ok();
    assert_each_tree_once(&sandbox, 3);

    let sandbox = Sandbox::project();
    log_trees(&sandbox);
    sandbox.speckit("run --describe 'Save notes'").ok();
    assert_eq!(sandbox.calls(), ["specify", "plan", "tasks", "implement T001"]);
    assert_each_tree_once(&sandbox, 2);
}

#[test]
fn a_failure_is_quoted_by_the_part_that_matters() {
    let sandbox = Sandbox::feature();
    sandbox.agent(
        "build; case $SPECKIT_STEP in
         implement) { seq 50000; echo 'assertion failed: notes are saved'; seq 50000; } >broken ;;
         fix) rm broken ;;
         esac",
    );
    sandbox.speckit(&format!("step {FEATURE}"));
    sandbox.speckit(&format!("step {FEATURE}")).ok();
    let prompt = sandbox.prompt(2);
    assert!(prompt.contains("assertion failed: notes are saved"), "{prompt}");
    assert!(prompt.len() < 16_000, "{} bytes", prompt.len());
}

#[test]
fn prompts_begin_with_all_that_does_not_change() {
    let sandbox = Sandbox::feature();
    sandbox.add_feature("002-other", "## Phase 1: Other\n\n- [ ] T001 Do another thing\n");
    sandbox.commit();
    sandbox.speckit("run --all").ok();
    let prompts = [1, 2, 3].map(|call| sandbox.prompt(call));
    let instructions =
        [include_str!("../../src/workflow/prompts/common.md"), include_str!("../../src/workflow/prompts/implement.md")];
    let shared = &prompts[0][..prompts[0].find(instructions[1].trim()).unwrap() + instructions[1].trim().len()];
    assert!(shared.starts_with(instructions[0].trim()));
    assert!(prompts.iter().all(|prompt| prompt.starts_with(shared)));
}
