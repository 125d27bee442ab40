//! What becomes of a landed feature when the base branch or its own is changed afterwards.

use crate::support::sandbox::{FEATURE, Sandbox, TASKS, TASKS_PATH};
use crate::support::team::Team;

const CODE: &str = "src/001-notes-T003.txt";

fn landed() -> Sandbox {
    let sandbox = Sandbox::feature();
    sandbox.speckit("run").ok();
    sandbox
}

fn with_uncommitted_specs() -> Sandbox {
    let sandbox = Sandbox::project();
    sandbox.add_feature(FEATURE, TASKS);
    sandbox
}

fn lands_again(sandbox: &Sandbox) {
    let (status, calls) = (sandbox.status(FEATURE), sandbox.calls().len());
    assert_eq!((status["state"].as_str(), status["step"].as_str()), (Some("active"), Some("land")));
    sandbox.speckit("run 1").ok().says("lands again");
    assert_eq!((sandbox.sh(&format!("git show main:{CODE}")), sandbox.calls().len()), ("T003".into(), calls));
    assert_eq!(sandbox.status(FEATURE)["state"], "done");
}

#[test]
fn a_landing_that_the_base_has_lost_is_done_again() {
    for drop in [
        "git reset -q --hard HEAD~",
        "git reset -q HEAD~",
        "git reset -q --hard HEAD~; echo b >b; git add b; git commit -qm b; git speckit gc; git reflog expire --expire=now --all; git gc -q --prune=now",
        "git speckit worktree remove 001-notes; git reset -q --hard HEAD~",
    ] {
        for sandbox in [Sandbox::feature(), with_uncommitted_specs()] {
            sandbox.speckit("run").ok();
            sandbox.sh(drop);
            lands_again(&sandbox);
        }
    }
}

#[test]
fn a_rollback_to_before_two_landings_leaves_both_to_land() {
    let sandbox = Sandbox::feature();
    sandbox.add_feature("002-tags", TASKS);
    sandbox.commit();
    let id = sandbox.json("checkpoint")["id"].as_str().unwrap().to_owned();
    sandbox.speckit("run --all").ok();
    let tree = sandbox.sh("git rev-parse main^{tree}");
    sandbox.speckit(&format!("rollback {id}")).ok();
    sandbox.speckit("run --all").ok();
    assert_eq!((sandbox.sh("git rev-parse main^{tree}"), sandbox.calls().len()), (tree, 4));
}

#[test]
fn a_landing_that_was_rewritten_or_archived_holds() {
    let rebase =
        "git switch -qc side HEAD~; echo b >b; git add b; git commit -qm b; git switch -q main; git rebase -q side";
    let archive = "mkdir old; git mv specs/001-notes old; git commit -qm archive";
    for change in [
        "git commit -q --amend -m other".to_owned(),
        format!("git rm -qr specs; echo more >>{CODE}; git commit -qa --amend -m other"),
        rebase.to_owned(),
        archive.to_owned(),
        format!("{rebase}; git rm -qr src; git commit -qm rewrite; {archive}"),
    ] {
        let sandbox = landed();
        sandbox.sh(&change);
        assert_eq!(sandbox.status(FEATURE)["state"], "done", "{change}");
    }
}

#[test]
fn a_landing_without_its_ignored_folder_is_judged_by_its_code() {
    let sandbox = with_uncommitted_specs();
    sandbox.sh("echo specs >>.gitignore; git commit -qam ignore; git speckit run; git commit -q --amend -m other");
    assert_eq!(sandbox.status(FEATURE)["state"], "done");
    sandbox.sh("git reset -q --hard HEAD~");
    lands_again(&sandbox);
}

#[test]
fn a_revert_opens_the_feature_again() {
    for before in ["true", "git commit -q --amend -m other"] {
        let sandbox = landed();
        sandbox.sh(&format!("{before}; git revert --no-edit HEAD"));
        assert_eq!(sandbox.json("next")["step"], "implement");
        sandbox.speckit("run").ok();
        assert_eq!((sandbox.read(CODE), sandbox.calls().len()), ("T003\n".into(), 4));
    }
}

#[test]
fn another_clones_landing_holds_until_a_base_that_had_it_loses_it() {
    let team = Team::new();
    let (a, b) = (team.join("a"), team.join("b"));
    let state = || b.status(FEATURE)["state"].clone();
    a.speckit("run --land local").ok();
    a.sh("git push -q origin main:refs/heads/topic");
    b.sync();
    b.sh("git fetch -q");
    assert_eq!(state(), "done", "not pushed");
    a.sh("git push -q origin main");
    assert_eq!(state(), "done", "not fetched");
    b.sh("git commit -q --allow-empty -m mine; git fetch -q");
    assert_eq!(state(), "done", "diverged");
    a.sh("git push -qf origin main~:main");
    b.sh("git fetch -q; git reset -q --hard origin/main");
    assert_eq!(state(), "active");
    b.speckit("run 1 --land push").ok();
    assert_eq!((team.remote().sh(&format!("git show main:{CODE}")), team.sandbox.calls().len()), ("T003".into(), 2));
}

#[test]
fn ticks_that_reach_the_base_without_the_code_prove_nothing_and_land_brings_the_code() {
    let sandbox = Sandbox::feature();
    sandbox.speckit("run --land none").ok();
    sandbox.sh("git checkout feature/001-notes -- specs; git commit -qm ticks");
    sandbox.speckit("run 1").ok().says("is not there").says("git speckit land 001-notes");
    sandbox.speckit("next 1").ok().says("is not there");
    sandbox.speckit("watch --all").ok().says("only its ticks");
    let status = sandbox.status(FEATURE);
    assert_eq!((status["state"].as_str(), status["verified"].as_bool()), (Some("done"), Some(false)));
    sandbox.speckit("land 1").ok();
    assert_eq!((sandbox.read(CODE), sandbox.status(FEATURE)["verified"].as_bool()), ("T003\n".into(), Some(true)));
    sandbox.sh("git reset -q --hard HEAD~");
    lands_again(&sandbox);
}

#[test]
fn commits_made_after_the_landing_are_named_until_the_base_has_them() {
    let sandbox = landed();
    sandbox.sh_in(&sandbox.worktree(FEATURE), "echo after >b; git add b; git commit -qm after");
    sandbox.speckit("land 1").exits(3).says("main lacks 1 commit").says("git cherry-pick");
    sandbox.speckit("run 1").ok().says("main lacks 1 commit");
    sandbox.sh(sandbox.json("next 1")["command"].as_str().unwrap());
    sandbox.speckit("land 1").ok().says("its work is on main");
}

#[test]
fn a_landing_that_was_built_on_or_pushed_is_not_undone() {
    let sandbox = landed();
    sandbox.sh("git branch topic HEAD~; git commit -q --allow-empty -m mine; git switch -q topic");
    let before = sandbox.sh("git branch -v");
    for undo in ["undo", "undo 1"] {
        sandbox.speckit(undo).exits(1).says("landing_stays").says("mine").says("git revert");
    }
    assert_eq!(sandbox.sh("git branch -v"), before);
    sandbox.sh("git switch -q main; git reset -q --hard HEAD~");
    sandbox.add_remote();
    sandbox.speckit("undo").exits(1).says("on origin/main already");
    assert_ne!(sandbox.read(TASKS_PATH), TASKS);
}

#[test]
fn a_step_cut_short_is_ended_although_another_clone_has_landed_the_feature() {
    let team = Team::new();
    let (a, b) = (team.join("a"), team.join("b"));
    team.sandbox.agent("build; pause agent");
    let mut run = a.spawn("step");
    team.sandbox.wait_for("agent");
    run.kill().and_then(|()| run.wait()).unwrap();
    team.sandbox.agent("build");
    b.speckit("release 1 --force").ok();
    b.speckit("run --land push").ok();
    a.sync();
    assert!(a.speckit("doctor").stdout.contains("cut short in"));
    a.speckit("step 1").ok().ends_with("FEATURE_COMPLETE: 001-notes");
    assert!(!a.speckit("doctor").stdout.contains("cut short in") && !team.sandbox.is_running("agent"));
    assert_eq!(a.worktree(FEATURE).sh("git status --porcelain"), "");
}

#[test]
fn a_landing_that_another_clone_never_pushed_is_not_said_to_be_here_and_can_be_made_again() {
    for is_pushed in [false, true] {
        let team = Team::new();
        let (a, b) = (team.join("a"), team.join("b"));
        a.speckit("run --land local").ok();
        b.sync();
        b.speckit("run 1 --land push").ok().says("main here does not have its work").says("git speckit land 001-notes");
        if is_pushed {
            a.sh("git push -q origin main");
        }
        b.speckit("land 1 --land push").ok();
        assert_eq!(team.remote().sh(&format!("git show main:{CODE}")), "T003");
        assert_eq!(team.remote().sh("git log --oneline --grep ^Spec: main | wc -l").trim(), "1");
        b.speckit("run 1").ok().says("its work is on main");
    }
}

#[test]
fn gates_that_the_base_gains_run_beside_those_that_the_command_read() {
    for (name, command, spoil) in
        [("lint", "test ! -f ugly", "ugly"), ("test", "test ! -f ugly", "ugly"), ("test", "true", "broken")]
    {
        let sandbox = Sandbox::feature();
        sandbox.unset("gate.test");
        sandbox.sh("git config -f .speckitconfig speckit.gate.test 'test ! -f broken'");
        sandbox.commit();
        sandbox.add_remote();
        sandbox.speckit("run --land none").ok();
        sandbox.sh(&format!(
            "git clone -q ../remote.git ../other; cd ../other; touch {spoil}
             git config -f .speckitconfig speckit.gate.{name} '{command}'; git add -A; git commit -qm gate; git push -q"
        ));
        sandbox.agent(&format!("touch tried; [ -f ../tried ] && rm {spoil}; touch ../tried"));
        sandbox.speckit("run --land push").ok().says(&format!("the gate {name} failed"));
        assert_eq!(sandbox.calls()[2..], ["fix", "fix"]);
        assert_eq!(sandbox.sh(&format!("git ls-tree origin/main {spoil}")), "");
    }
}

#[test]
fn a_folder_that_the_base_renames_stops_the_feature_until_renumber_follows() {
    for (new, is_fetched) in [("002-notes", false), ("001-memos", true)] {
        let sandbox = Sandbox::feature();
        sandbox.add_remote();
        sandbox.speckit(if is_fetched { "step" } else { "run --land none" }).ok();
        sandbox.sh(&format!(
            "git clone -q ../remote.git ../other; cd ../other; git mv specs/001-notes specs/{new}
             echo More. >>specs/{new}/spec.md; git commit -qam rename; git push -q"
        ));
        sandbox.sh(if is_fetched { "git pull -q" } else { "true" });
        sandbox.set("skip", "clarify,research,checklist,analyze,review,feedback,reflect");
        let calls = sandbox.calls().len();
        for id in [FEATURE, new] {
            sandbox.speckit(&format!("run {id} --land push")).exits(3).says("git speckit renumber 001-notes");
        }
        sandbox.speckit(&format!("next {new} --claim")).exits(3).says("folder_moved");
        assert_eq!(sandbox.calls().len(), calls);
        sandbox.speckit("renumber 001-notes").ok();
        sandbox.speckit(&format!("run {new} --land push")).ok();
        assert_eq!(sandbox.calls().iter().filter(|call| call.starts_with("implement")).count(), 2);
        assert_eq!(sandbox.sh("ls specs; cat src/*-T001.txt src/*-T003.txt"), format!("{new}\nT001\nT003"));
        assert_eq!(sandbox.json("status")["features"].as_array().unwrap().len(), 1);
    }
}
