//! Budgets, time limits, usage limits, pausing and following.

use std::io::{BufRead, BufReader};

use crate::support::sandbox::{FEATURE, Ran, Sandbox, TASKS, TASKS_PATH};

#[test]
fn the_budget_counts_failed_calls_and_earlier_runs() {
    let sandbox = Sandbox::project();
    sandbox.add_feature(FEATURE, &(10..20).map(|n| format!("- [ ] T0{n} Part {n}\n")).collect::<String>());
    sandbox.set("unit", "task");
    sandbox.agent(r#"build; echo '{"type":"result","result":"Built.","total_cost_usd":1}'; [ $SPECKIT_TASKS$SPECKIT_ATTEMPT != T0111 ]"#);
    for _ in 0..2 {
        sandbox.speckit("run --max-cost 2.50").exits(5).says("has cost $3.00");
        assert_eq!(sandbox.calls().len(), 3);
    }
    sandbox.set("maxCost", "2.50");
    sandbox.speckit("run").exits(5).says("has cost $3.00");
    sandbox.agent("build");
    sandbox.speckit("step --max-cost 10").ok().says("the budget cannot be enforced");
}

#[test]
fn the_time_limit_ends_a_step_without_spending_a_retry() {
    let sandbox = Sandbox::feature();
    sandbox.set("maxRetries", "0");
    sandbox.agent("build; pause agent");
    sandbox.speckit("run --max-time 2s").exits(5).says("time limit");
    sandbox.let_go("agent");
    sandbox.speckit("run").ok();
}

#[test]
fn a_usage_limit_is_waited_out_and_a_lost_login_stops_at_once() {
    let sandbox = Sandbox::feature();
    sandbox.set("maxRetries", "0");
    sandbox.agent("echo 'Not logged in. Please run /login' >&2; exit 1");
    sandbox.speckit("run").exits(1).says("Not logged in");
    assert_eq!(sandbox.calls().len(), 1);
    let status = sandbox.status(FEATURE);
    assert!(status["state"] == "active" && status["holders"][0].is_null(), "{status}");
    sandbox.agent(r#"[ -e "$OUT/reset" ] || echo $(($(date +%s) + 3)) >"$OUT/reset"
        [ "$(date +%s)" -ge "$(cat "$OUT/reset")" ] || { echo "Claude AI usage limit reached|$(cat "$OUT/reset")"; exit 1; }; build"#);
    sandbox.speckit("run --max-iterations 3").ok().says("Waiting until");
    assert_eq!(sandbox.calls().len(), 4);
}

#[test]
fn pause_ends_the_run_after_its_step_while_log_follows_it() {
    let sandbox = Sandbox::feature();
    sandbox.agent("echo reading the spec; pause agent; build");
    let run = sandbox.spawn("run");
    sandbox.wait_for("agent");
    let mut follower = sandbox.spawn("log 001 --follow");
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.ends_with("reading the spec")));
    sandbox.speckit("pause").ok();
    sandbox.let_go("agent");
    Ran::of(run).exits(3).ends_with("WORKER_BLOCKED: paused");
    assert!(lines.last().unwrap().contains("implement T001 T002 passed"));
    Ran::of(follower).ok();
    assert_eq!((sandbox.calls().len(), &sandbox.status(FEATURE)["paused"]), (1, &true.into()));

    sandbox.write(TASKS_PATH, TASKS.replace("List the notes", "List them by date"));
    sandbox.speckit("run").ok();
    assert!(sandbox.prompt(2).contains("List them by date"));
}

#[test]
fn secrets_in_output_and_replies_stay_out_of_the_records() {
    let mut sandbox = Sandbox::feature();
    sandbox.env.insert("DEPLOY_TOKEN".into(), "made-up-4f9a7c21d8".into());
    sandbox.set("gate.test", "[ ! -e broken ] || { echo $DEPLOY_TOKEN; exit 1; }");
    sandbox.agent("echo Used $DEPLOY_TOKEN; case $SPECKIT_STEP in fix) rm broken ;; *) build; touch broken ;; esac");
    sandbox.speckit("run").ok();
    assert_eq!(sandbox.sh("git cat-file --batch-all-objects --batch | grep -ac made-up-4f9a7c21d8 || true"), "0");
}
