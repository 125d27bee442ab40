//! Work that looks like a feature's, or like stalled work, and that nobody has asked to land.

use super::{NOW, by_hand, dispatch, expect, kill};
use crate::support::sandbox::{FEATURE, Sandbox, TASKS_PATH};

#[test]
fn an_adoption_ends_with_its_branch() {
    for (first_lands, again) in [(false, "git branch -qD fix"), (true, "git branch -qD fix"), (false, "true")] {
        let sandbox = Sandbox::project();
        sandbox.agent("echo more >>more.txt");
        by_hand(&sandbox, "fix", 60);
        sandbox.speckit("watch adopt ../fix").ok();
        if first_lands {
            dispatch(&sandbox, NOW);
        }
        sandbox.sh(&format!(
            "git worktree remove ../fix; {again}; git worktree add -q -B fix ../other main; cd ../other
             echo trial >trial.txt; git add -A; git commit -qm trial"
        ));
        let path = sandbox.root.join("other");
        assert_eq!(expect(&sandbox, &path, NOW, "stale resume")["withheld"], true);

        sandbox.speckit("watch adopt ../other").ok();
        sandbox.sh_in(&path, "git commit -q --amend -m reworded");
        assert!(dispatch(&sandbox, NOW).contains("STATUS: success"));
        assert_eq!(sandbox.read("trial.txt"), "trial\n");
    }
}

#[test]
fn a_features_run_is_not_resumed_on_a_later_branch_of_the_same_name() {
    let sandbox = Sandbox::feature();
    sandbox.speckit("step --branch topic").ok();
    assert_eq!(expect(&sandbox, &sandbox.worktree(FEATURE), NOW, "stale resume")["withheld"], false);
    sandbox.sh("git worktree remove --force ../repo.worktrees/001-notes; git branch -qD topic");
    let path = by_hand(&sandbox, "topic", 60);
    assert_eq!(expect(&sandbox, &path, NOW, "stale resume")["withheld"], true);
}

#[test]
fn a_branch_with_a_features_number_is_its_own_only_if_it_has_taken_it_further() {
    let sandbox = Sandbox::feature();
    let [issue, padded] = ["1-fix-typo", "001-fix-typo"].map(|name| by_hand(&sandbox, name, 60));
    sandbox.sh_in(&padded, "echo Reworded. >>specs/001-notes/spec.md; git commit -qam typo");
    assert!(sandbox.status(FEATURE)["branch"].is_null());
    assert!(expect(&sandbox, &issue, NOW, "stale resume")["feature"].is_null());

    let own = by_hand(&sandbox, "001-keep-notes", 60);
    sandbox.sh_in(&own, &format!("sed 's/. . T001/[x] T001/' {TASKS_PATH} >t; mv t {TASKS_PATH}"));
    assert_eq!(sandbox.status(FEATURE)["branch"], "001-keep-notes");
    sandbox.speckit("run 001").ok();
    assert_eq!(sandbox.sh("git ls-files '*1-*.txt' ':!src'"), "001-keep-notes.txt");
}

#[test]
fn a_resumed_run_lands_as_it_was_told_however_that_was() {
    for (setting, options) in [("land", ""), ("001-notes.land", "--land none")] {
        let sandbox = Sandbox::feature();
        sandbox.add_remote();
        sandbox.set(setting, "push");
        sandbox.agent("pause working");
        let mut run = sandbox.command(&sandbox.repo, env!("CARGO_BIN_EXE_git-speckit"));
        // What `git -c` passes on.
        run.env("GIT_CONFIG_PARAMETERS", "'speckit.land'='none'").arg("run").args(options.split_whitespace());
        let run = run.spawn().unwrap();
        sandbox.wait_for("working");
        kill(run);
        sandbox.agent("build");
        assert!(dispatch(&sandbox, NOW).contains("NEXT: git speckit land 001-notes"));
        assert_eq!(sandbox.sh("git -C ../remote.git ls-tree main src"), "");
    }
}

#[test]
fn a_feature_that_was_removed_from_the_base_does_not_come_back() {
    let sandbox = Sandbox::feature();
    sandbox.add_remote();
    sandbox.speckit("step --land push").ok();
    sandbox.sh("git rm -rq specs; git commit -qm cancel; git push -q");
    let row = expect(&sandbox, &sandbox.worktree(FEATURE), &format!("--dispatch {NOW}"), "waiting");
    assert_eq!(row["reason"], "its folder was removed from main");
    sandbox.speckit("run 001 --land push").exits(3).says("removed from origin/main").says("git speckit clear");
    assert_eq!(sandbox.sh("git -C ../remote.git ls-tree main src specs"), "");
}

#[test]
fn a_branch_that_is_built_on_the_one_it_tracks_waits_for_that() {
    let sandbox = Sandbox::project();
    sandbox.add_remote();
    by_hand(&sandbox, "release", 60);
    sandbox.sh("git push -q origin release; git worktree add -q ../hot -b hot --track origin/release; cd ../hot
         echo hot >hot.txt; git add -A; git commit -qm hot");
    let path = sandbox.root.join("hot");
    expect(&sandbox, &path, NOW, "waiting");
    sandbox.speckit("watch adopt ../hot").exits(1).says("tracks origin/release");
    sandbox.speckit("worktree remove ../hot").exits(1).says("not_pushed");
    sandbox.sh("git merge -q release");
    sandbox.speckit("watch adopt ../hot").ok();
    expect(&sandbox, &path, NOW, "stale resume");
    sandbox.sh("git -C ../hot push -qu origin hot:me/hot");
    sandbox.speckit("worktree remove ../hot").ok();
}
