//! The rows that depend on a pull request, through the real `gh` and a loopback forge.

use git_speckit::forge::{Method, PullState, Review, RunState};

use super::{NOW, by_hand, dispatch, expect};
use crate::pull_requests::add_forge;
use crate::support::forge::{Ci, ForgeServer, Kind};
use crate::support::sandbox::{FEATURE, Sandbox};

const BRANCH: &str = "feature/001-notes";

fn on_github(mut sandbox: Sandbox) -> Option<(Sandbox, ForgeServer)> {
    add_forge(&mut sandbox, Kind::GitHub).map(|forge| (sandbox, forge))
}

/// A finished feature that has changed a.txt, whose run has ended with its checks pending.
fn pending() -> Option<(Sandbox, ForgeServer)> {
    pending_on(Kind::GitHub)
}

fn pending_on(kind: Kind) -> Option<(Sandbox, ForgeServer)> {
    let mut sandbox = Sandbox::feature();
    let forge = add_forge(&mut sandbox, kind)?;
    sandbox.agent("build; replace a.txt s/^one/feature/");
    sandbox.set("checkTimeout", "1ms");
    forge.set_checks(Ci::Pending);
    sandbox.speckit("run --land pr").exits(3).says("PR: http");
    sandbox.unset("checkTimeout");
    Some((sandbox, forge))
}

#[test]
fn a_green_pull_request_is_merged_at_once_without_an_agent() {
    let Some((sandbox, forge)) = pending() else { return };
    let path = sandbox.worktree(FEATURE);
    assert_eq!(expect(&sandbox, &path, NOW, "waiting")["pr"]["checks"]["state"], "pending");
    sandbox.speckit(&format!("worktree remove {FEATURE}")).exits(1).says("#1 is open");
    forge.set_checks(Ci::Passed);
    sandbox.sh_in(&path, "echo edit >>a.txt");
    expect(&sandbox, &path, NOW, "stale");
    sandbox.sh_in(&path, "git checkout -q a.txt");
    expect(&sandbox, &path, "", "stale merge");

    forge.set_merge_queue(true);
    sandbox.set("maxAgents", "0");
    assert!(dispatch(&sandbox, "").contains("waiting for merge"));
    let awaited: Vec<_> = sandbox.events("waiting").into_iter().map(|event| event["on"].clone()).collect();
    assert_eq!(awaited, ["pull", "merge"]);
    let pushed = sandbox.sh(&format!("git ls-remote origin {BRANCH}"));
    sandbox.speckit(&format!("watch --fix {NOW},idle=0")).ok().says("waiting for merge");
    assert_eq!(sandbox.sh(&format!("git ls-remote origin {BRANCH}")), pushed);
    forge.merge(1, Method::Squash);
    expect(&sandbox, &path, NOW, "done remove");
    sandbox.speckit(&format!("watch --fix {NOW}")).ok().says("ff-main");
    assert_eq!((path.exists(), sandbox.calls().len()), (false, 2));
    assert_eq!(sandbox.status(FEATURE)["state"], "done");
}

#[test]
fn a_conflict_is_merged_in_at_once_by_our_worker_or_an_orchestrators() {
    for is_ours in [true, false] {
        let Some((sandbox, forge)) = pending() else { return };
        let path = sandbox.worktree(FEATURE);
        sandbox.sh("sed s/^one/main/ a.txt >b; mv b a.txt; git commit -qam other; git push -q");
        forge.set_checks(Ci::Passed);
        expect(&sandbox, &path, "", "conflict merge-main");
        if is_ours {
            sandbox.agent("echo both >a.txt");
            assert!(dispatch(&sandbox, "").contains("STATUS: success"));
        } else {
            assert_eq!(sandbox.json(&format!("watch claim {FEATURE} merge-main"))["step"], "resolve");
            sandbox.speckit_in(&path, "done").exits(3).says("conflict markers");
            sandbox.sh_in(&path, "echo both >a.txt; git speckit done; git speckit watch work");
        }
        assert_eq!(sandbox.sh("git -C ../remote.git show main:a.txt"), "both");
    }
}

#[test]
fn failed_checks_get_a_fix_step_with_the_tail_of_their_log() {
    let Some((sandbox, forge)) = pending() else { return };
    forge.set_checks(Ci::Passed);
    forge.set_checks_of(&sandbox.sh(&format!("git rev-parse {BRANCH}")), &[("lint", Ci::Failed)]);
    forge.set_job_log("lint", &format!("FIRST LINE\n{}missing semicolon\n", "noise\n".repeat(5000)));
    expect(&sandbox, &sandbox.worktree(FEATURE), NOW, "stale fix-ci");
    sandbox.agent("echo fixed >fixed.txt");
    let log = dispatch(&sandbox, NOW);
    assert_eq!((sandbox.calls()[2].as_str(), forge.pulls()[0].state), ("fix", PullState::Merged), "{log}");
    assert!(sandbox.prompt(3).contains("missing semicolon") && !sandbox.prompt(3).contains("FIRST LINE"));
}

#[test]
fn the_qa_workflow_has_to_pass_on_the_head_that_merges() {
    let Some((sandbox, forge)) = pending() else { return };
    let path = sandbox.worktree(FEATURE);
    sandbox.set("qaWorkflow", "qa.yml");
    forge.set_checks(Ci::Passed);
    expect(&sandbox, &path, NOW, "stale rerun-qa");
    assert!(dispatch(&sandbox, NOW).contains("which was started"));
    assert_eq!(expect(&sandbox, &path, NOW, "ok")["phase"], "qa");
    forge.set_run_state(forge.runs()[0].id, RunState::Failed);
    expect(&sandbox, &path, NOW, "stale fix-ci");
    forge.set_run_state(forge.runs()[0].id, RunState::Passed);
    expect(&sandbox, &path, "", "stale merge");
    assert!(dispatch(&sandbox, "").contains("STATUS: success"));
}

#[test]
fn a_hand_off_waits_for_its_run_and_is_followed_up() {
    let Some((sandbox, forge)) = on_github(Sandbox::project()) else { return };
    let path = by_hand(&sandbox, "topic", 0);
    sandbox.set("qaWorkflow", "qa.yml");
    sandbox.speckit_in(&path, "handoff").exits(1).says("no_pull_request");
    sandbox.sh("git push -q origin topic");
    let (number, run) = (forge.open("topic", "main"), forge.add_run("qa.yml", "topic"));
    sandbox.speckit_in(&path, "handoff --run 999").ok();
    expect(&sandbox, &path, "", "waiting");
    expect(&sandbox, &path, NOW, "stale tail");

    assert_eq!(sandbox.speckit_in(&path, "handoff -m 'mind the ``` cache' --json").ok().json()["run"], run);
    expect(&sandbox, &path, NOW, "waiting");
    forge.set_run_state(run, RunState::Passed);
    expect(&sandbox, &path, "", "stale tail");

    // Another clone has only the comments, and a stranger has added one.
    sandbox.sh("git for-each-ref --format='delete %(refname)' refs/speckit | git update-ref --stdin");
    forge.add_comment(number, "stranger", &forge.comments(number)[1].replace("mind the", "INJECTED"));
    expect(&sandbox, &path, "", "ok");
    sandbox.speckit("watch adopt ../topic").ok();
    sandbox.agent("true");
    let log = dispatch(&sandbox, "");
    assert!(sandbox.prompt(1).contains("mind the") && !sandbox.prompt(1).contains("INJECTED"), "{log}");
    assert_eq!(forge.pulls()[0].state, PullState::Merged, "{log}");
    assert!(forge.comments(number).last().unwrap().contains("STATUS: success"));
}

#[test]
fn other_peoples_pull_requests_are_shown_and_merged_only_once_adopted() {
    let Some((sandbox, forge)) = on_github(Sandbox::project()) else { return };
    let [approved, closed] = ["approved", "closed"].map(|name| by_hand(&sandbox, name, 60));
    sandbox.sh("git push -q origin approved closed");
    forge.open("approved", "main");
    forge.close(forge.open("closed", "main"));
    forge.set_review(Review::Approved);
    expect(&sandbox, &closed, "", "done remove");
    assert_eq!(expect(&sandbox, &approved, "--dispatch", "stale merge")["withheld"], true);

    forge.set_outage(Some(502));
    sandbox.speckit("watch --fix --dispatch --stale idle=0").ok().says("The forge could not be asked");
    sandbox.speckit("watch --gate").exits(1);
    sandbox.speckit("worktree remove closed").exits(1).says("forge_unavailable");
    assert!(closed.exists());

    forge.set_outage(None);
    sandbox.speckit("watch adopt approved").ok().says("merge #1");
    let log = dispatch(&sandbox, "--fix");
    assert_eq!(
        (forge.pulls()[0].state, sandbox.calls().len(), closed.exists()),
        (PullState::Merged, 0, false),
        "{log}"
    );
}

#[test]
fn a_pull_request_into_another_branch_is_done_only_once_the_base_has_its_work() {
    let Some((sandbox, forge)) = on_github(Sandbox::project()) else { return };
    let path = by_hand(&sandbox, "topic", 60);
    sandbox.sh("git push -q origin topic main:refs/heads/release");
    let number = forge.open("topic", "release");
    forge.set_review(Review::Approved);
    expect(&sandbox, &path, NOW, "waiting");
    forge.merge(number, Method::Squash);
    sandbox.speckit(&format!("watch --fix {NOW},idle=0")).ok().says("#1 was merged into release");
    assert_eq!(expect(&sandbox, &path, NOW, "waiting")["phase"], "merging");
    sandbox.sh("git pull -q --ff-only origin release; git push -q");
    expect(&sandbox, &path, NOW, "done remove");
}

#[test]
fn finished_work_is_not_pushed_by_a_worker_unless_landing_was_asked_for() {
    let Some((sandbox, _forge)) = on_github(Sandbox::feature()) else { return };
    sandbox.speckit("step").ok();
    assert!(dispatch(&sandbox, NOW).contains("STATUS: blocked"));
    expect(&sandbox, &sandbox.worktree(FEATURE), NOW, "waiting");
    assert_eq!(sandbox.sh("git ls-remote --refs origin | wc -l").trim(), "1");
}

#[test]
fn calls_to_the_forge_do_not_grow_with_the_worktrees() {
    let Some((sandbox, forge)) = on_github(Sandbox::project()) else { return };
    let calls_with = |names: std::ops::Range<usize>| {
        for name in names.map(|number| format!("topic{number}")) {
            by_hand(&sandbox, &name, 60);
            sandbox.sh(&format!("git push -q origin {name}"));
            forge.open(&name, "main");
        }
        let before = forge.request_count();
        sandbox.speckit("watch").ok().says("green");
        forge.request_count() - before
    };
    assert_eq!(calls_with(0..1), calls_with(1..8));
}

#[test]
fn a_merge_request_on_gitlab_is_repaired_merged_and_cleaned_up() {
    let Some((sandbox, forge)) = pending_on(Kind::GitLab) else { return };
    let path = sandbox.worktree(FEATURE);
    assert_eq!(expect(&sandbox, &path, NOW, "waiting")["pr"]["checks"]["state"], "pending");
    forge.set_checks(Ci::Passed);
    expect(&sandbox, &path, "", "stale merge");
    sandbox.sh("sed s/^one/main/ a.txt >b; mv b a.txt; git commit -qam other; git push -q");
    expect(&sandbox, &path, "", "conflict merge-main");
    sandbox.sh("git revert --no-edit HEAD; git push -q");

    forge.set_checks_of(&sandbox.sh(&format!("git rev-parse {BRANCH}")), &[("lint", Ci::Failed)]);
    forge.set_job_log("lint", "missing semicolon\n");
    expect(&sandbox, &path, NOW, "stale fix-ci");
    sandbox.agent("echo fixed >fixed.txt");
    let log = dispatch(&sandbox, NOW);
    assert!(sandbox.prompt(3).contains("missing semicolon") && forge.pulls()[0].state == PullState::Merged, "{log}");
    sandbox.speckit(&format!("watch --fix {NOW}")).ok();
    assert!(!path.exists());
}

#[test]
fn the_pull_request_of_the_branch_that_is_tracked_is_not_opened_again() {
    let Some((sandbox, _forge)) = pending() else { return };
    sandbox.sh(&format!("git worktree add -q ../review -b review --track origin/{BRANCH}"));
    assert_eq!(expect(&sandbox, &sandbox.root.join("review"), NOW, "waiting")["pr"]["number"], 1);
    sandbox.speckit("worktree remove ../review").exits(1).says("#1 is open");
    sandbox.speckit("watch adopt ../review").exits(1).says(&format!("git branch -m review {BRANCH}"));
}
