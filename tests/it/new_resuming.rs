//! `new` with researchers side by side, and killed at every point.

use crate::support::idea::{ID, IDEA};
use crate::support::sandbox::{Ran, Sandbox, wait_until};

const PAUSING: &str = r#"[ $SPECKIT_STEP != research ] || pause $SPECKIT_TOPIC; intake"#;

/// Each waits until it is let go, so all three can only be running if none waits for another.
#[test]
fn three_researchers_run_at_once_and_only_those_that_had_not_returned_run_again() {
    let sandbox = Sandbox::for_idea("directional");
    sandbox.idea_agent(&format!(r#"pwd >>"$OUT/places-$SPECKIT_STEP"; {PAUSING}"#));
    let mut run = sandbox.spawn(&format!("new --yes {IDEA}"));
    ["formats", "locking", "search"].into_iter().for_each(|topic| sandbox.wait_for(topic));
    assert_eq!(sandbox.sh("sort -u ../places-research | wc -l").trim(), "3");
    sandbox.let_go("locking");
    wait_until("the first findings", || sandbox.events("research").len() == 1);
    run.kill().unwrap();
    run.wait().unwrap();

    sandbox.idea_agent(r#"echo $SPECKIT_TOPIC >>"$OUT/topics"; intake"#);
    sandbox.speckit("run --yes").ok();
    assert_eq!(sandbox.sh("grep . ../topics | sort; ls -A ../repo.worktrees"), format!("formats\nsearch\n{ID}"));
    assert!(!sandbox.is_running("formats") && sandbox.events("research").len() == 3);
}

#[test]
fn no_more_researchers_run_than_the_setting_allows() {
    let sandbox = Sandbox::for_idea("directional");
    sandbox.set("maxResearchers", "2");
    sandbox.idea_agent(PAUSING);
    let run = sandbox.spawn(&format!("new --yes {IDEA}"));
    ["formats", "locking"].into_iter().for_each(|topic| sandbox.wait_for(topic));
    assert_eq!(sandbox.calls_of("research"), 2);
    ["formats", "locking", "search"].into_iter().for_each(|topic| sandbox.let_go(topic));
    Ran::of(run).ok();
    assert_eq!(sandbox.events("research").len(), 3);
}

/// Git's own hook kills the tool as soon as the feature's events have moved on.
const KILLER: &str = r#"[ "$1" = committed ] || exit 0
new=$(grep ' refs/speckit/features/' | cut -d' ' -f2)
[ -n "$new" ] && ! git log -1 --format=%s $new | grep -q 'started\|taken over\|rolled back\|did not pass' || exit 0
kill -9 $(cat "$OUT/tool.pid")"#;

#[test]
fn a_run_that_is_killed_after_each_event_ends_the_same_with_no_extra_call() {
    let result = |sandbox: &Sandbox| {
        (sandbox.calls(), sandbox.stages(), sandbox.sh(&format!("git rev-parse feature/{ID}^{{tree}}")))
    };
    let [whole, killed] = [(); 2].map(|()| {
        let sandbox = Sandbox::for_idea("open-ended");
        sandbox.set("maxResearchers", "1");
        sandbox.idea_agent(
            r#"case $SPECKIT_STEP in
            review) [ -e fixed.txt ] && intake || reply '{"verdict": "FAIL", "findings": ["Not yet"]}' ;;
            fix) touch fixed.txt ;;
            *) intake ;;
            esac"#,
        );
        sandbox
    });
    whole.speckit(&format!("new --yes {IDEA}")).ok();

    killed.hook("reference-transaction", KILLER);
    let run = |args: &str| {
        killed.sh(&format!(
            r#"sh -c 'echo $$ >"$OUT/tool.pid"; exec git-speckit "$@"' sh {args} --yes >&2 && echo done || echo $?"#
        ))
    };
    let (mut status, mut kills) = (run(&format!("new {IDEA}")), 0);
    while status != "done" {
        assert!(status == "137" && kills < 60, "{status}");
        (status, kills) = (run("run"), kills + 1);
    }
    assert!(kills >= whole.stages().split(' ').count(), "{kills}");
    assert_eq!(result(&killed), result(&whole));
}
