//! What a rewrite removed never comes back, and what nobody pushed never goes out.

use git_speckit::forge::Review;

use crate::pull_requests::add_forge;
use crate::support::forge::{ForgeServer, Kind};
use crate::support::sandbox::{FEATURE, Ran, Sandbox, TASKS};
use crate::support::team::Team;

const LEAK: &str = "echo secret >leak.txt; git add leak.txt; git commit -qm leak";
const TEAMMATE: &str = "git clone -q ../remote.git ../mate; cd ../mate";

fn has_leak(sandbox: &Sandbox, branch: &str) -> bool {
    !sandbox.sh(&format!("git -C ../remote.git log --full-history --oneline {branch} -- leak.txt")).is_empty()
}

/// The command in the output that has `word`.
fn remedy(ran: &Ran, word: &str) -> String {
    let text = format!("{}{}", ran.stdout, ran.stderr);
    text.split('`').skip(1).step_by(2).find(|command| command.contains(word)).expect(&text).to_owned()
}

/// Runs `test` with sync off and on, on a pull request that awaits review and whose last commit adds leak.txt.
fn with_a_leak_in_review(test: impl Fn(&Sandbox, &ForgeServer)) {
    for sync in ["false", "true"] {
        let mut sandbox = Sandbox::feature();
        let Some(forge) = add_forge(&mut sandbox, Kind::GitHub) else { return };
        sandbox.set("sync", sync);
        sandbox.speckit("run --land none").ok();
        sandbox.sh_in(&sandbox.worktree(FEATURE), LEAK);
        forge.set_review(Review::Awaited);
        sandbox.speckit("run --land pr").exits(3).says("awaits review");
        forge.set_review(Review::Approved);
        test(&sandbox, &forge);
    }
}

#[test]
fn what_the_user_drops_from_a_pull_request_does_not_land_and_a_reviewers_commit_does() {
    with_a_leak_in_review(|sandbox, _| {
        sandbox.sh(&format!(
            "{TEAMMATE}; git switch -q feature/001-notes; touch nit; git add nit; git commit -qm nit; git push -q"
        ));
        sandbox.sh_in(&sandbox.worktree(FEATURE), "git reset -q --hard HEAD~");
        sandbox.speckit("run --land pr").ok();
        assert!(!has_leak(sandbox, "main"));
        sandbox.sh("git -C ../remote.git cat-file -e main:nit");
    });
}

#[test]
fn dropped_commits_do_not_reach_the_base_through_a_merge_commit() {
    with_a_leak_in_review(|sandbox, _| {
        sandbox.set("mergeMethod", "merge");
        sandbox.sh("git -C ../remote.git config receive.denyNonFastForwards false");
        sandbox.sh_in(&sandbox.worktree(FEATURE), "git reset -q --hard HEAD~");
        sandbox.sh(&remedy(&sandbox.speckit("run --land pr").exits(3).says("branch_diverged"), "push"));
        sandbox.speckit("run --land pr").ok();
        assert!(!has_leak(sandbox, "main"));
    });
}

#[test]
fn a_teammates_force_push_to_a_pull_request_is_followed() {
    with_a_leak_in_review(|sandbox, _| {
        sandbox.sh(&format!(
            "git -C ../remote.git config receive.denyNonFastForwards false
             {TEAMMATE}; git push -qf origin origin/feature/001-notes~:feature/001-notes"
        ));
        sandbox.sh_in(&sandbox.worktree(FEATURE), "touch mine; git add mine; git commit -qm mine");
        sandbox.speckit("run --land pr").ok().says("was rewritten");
        assert!(!has_leak(sandbox, "--branches"));
        sandbox.sh("git -C ../remote.git cat-file -e main:mine");
    });
}

#[test]
fn a_force_push_during_a_step_is_followed() {
    let team = Team::new();
    let a = team.join("a");
    team.sandbox.agent("build; echo secret >leak.txt");
    a.speckit("step").ok();
    team.sandbox.agent(
        r#"build; git clone -qb feature/001-notes "$OUT/remote.git" "$OUT/mate"; cd "$OUT/mate"
           git rm -q leak.txt; git commit -q --amend --no-edit; git push -qf"#,
    );
    a.speckit("run --land push").ok();
    assert!(!has_leak(&team.sandbox, "--branches"));
    team.remote().sh("git cat-file -e main:src/001-notes-T003.txt");
}

#[test]
fn two_rewrites_of_one_branch_stop_with_a_choice() {
    let team = Team::new();
    let (a, b) = (team.join("a"), team.clone("b"));
    a.speckit("step").ok();
    b.sh("git fetch -q; git switch -q feature/001-notes; git commit -q --amend -m theirs; git push -qf");
    a.worktree(FEATURE).sh("git commit -q --amend -m ours");
    a.sh(&remedy(&a.speckit("step").exits(3).says("were both rewritten"), "reset"));
    a.speckit("run --land push").ok();
}

#[test]
fn a_commit_that_the_base_has_dropped_does_not_land_with_the_feature() {
    for (land, rewrite) in [
        ("push", "git push -qf origin main~:main"),
        ("local", "git reset -q --hard HEAD~; git push -qf"),
        ("push", "git push -qf origin $(git commit-tree -m anew main~^{tree}):main"),
    ] {
        let sandbox = Sandbox::feature();
        sandbox.sh(LEAK);
        sandbox.add_remote();
        sandbox.speckit("step").ok();
        sandbox.sh(rewrite);
        let run = format!("run --land {land}");
        sandbox.sh(&remedy(&sandbox.speckit(&run).exits(3).says("base_rewritten").says("leak.txt"), "--onto"));
        sandbox.speckit(&run).ok();
        sandbox.sh(if land == "local" { "git push -q" } else { "true" });
        assert!(!has_leak(&sandbox, "main"));
        sandbox.sh("git -C ../remote.git cat-file -e main:src/001-notes-T003.txt");
    }
}

#[test]
fn a_local_base_that_still_has_a_purged_commit_does_not_spread_it() {
    let sandbox = Sandbox::feature();
    sandbox.sh(LEAK);
    sandbox.add_remote();
    sandbox.sh("git push -qf origin main~:main");
    assert!(!sandbox.speckit("sync").ok().stdout.contains("git push"));
    sandbox.speckit("run --land push").ok();
    assert!(!has_leak(&sandbox, "--branches"));
}

#[test]
fn a_base_that_was_only_reworded_is_no_obstacle() {
    let sandbox = Sandbox::feature();
    sandbox.sh(LEAK);
    sandbox.speckit("step").ok();
    sandbox.sh("git commit -q --amend -m reworded");
    sandbox.speckit("run").ok();
}

#[test]
fn of_an_unpushed_base_only_the_features_folder_goes_out() {
    for other_work in ["true", LEAK] {
        let team = Team::of(Sandbox::project(), crate::support::team::Transport::Path);
        let sandbox = &team.sandbox;
        sandbox.sh("git remote add origin ../remote.git; git speckit sync");
        sandbox.add_feature(FEATURE, TASKS);
        sandbox.commit();
        sandbox.sh(other_work);
        let ran = sandbox.speckit("run --land push").ok();
        assert_eq!(ran.stderr.contains("(leak)"), other_work == LEAK, "{}", ran.stderr);
        assert!(!has_leak(sandbox, "--branches") && !ran.stdout.contains("git push"));
        team.remote().sh("git cat-file -e main:specs/001-notes/spec.md");
    }
}

#[test]
fn a_branch_that_has_unpushed_commits_of_the_base_stays_here_until_they_are_pushed() {
    let team = Team::new();
    let a = team.clone("a");
    a.sh(LEAK);
    a.speckit("run --land none").ok();
    a.speckit("sync").ok().says("Not synced").says("(leak)");
    let stopped = a.speckit("run --land push").exits(3).says("base_unpushed");
    assert!(!has_leak(&team.sandbox, "--branches"));
    a.sh(&remedy(&stopped, "git push"));
    a.speckit("sync").ok().says("Pushed: feature/001-notes");
    a.speckit("run --land push").ok();
}

#[test]
fn sync_pushes_the_users_own_commit_and_amend() {
    let team = Team::new();
    let (a, b) = (team.join("a"), team.join("b"));
    a.speckit("run --land none").ok();
    for change in [LEAK, "git mv leak.txt fix.txt; git commit -q --amend -m fix"] {
        a.worktree(FEATURE).sh(change);
        a.speckit("status").says("Not synced");
        a.speckit("sync").ok().says("Pushed: feature/001-notes");
        assert!(!a.speckit("status").stdout.contains("Not synced"));
    }
    b.speckit("land 001 --land push").ok();
    assert!(!has_leak(&team.sandbox, "main"));
    team.remote().sh("git cat-file -e main:fix.txt");
}

#[test]
fn a_protected_or_renamed_base_gets_a_remedy_that_works() {
    let sandbox = Sandbox::feature();
    sandbox.add_remote();
    sandbox.speckit("run --land none").ok();
    sandbox.sh("cd ../remote.git; mkdir -p hooks; printf '#!/bin/sh\\nexit 1\\n' >hooks/update; chmod +x hooks/update");
    sandbox.speckit("land --land push").exits(1).says("--land pr");
    sandbox.sh("cd ../remote.git; rm hooks/update; git branch -m main next; git symbolic-ref HEAD refs/heads/next");
    let failed = sandbox.speckit("land --land push").exits(1);
    sandbox.sh(&format!("{}; {}", remedy(&failed, "--prune"), remedy(&failed, "set-head")));
    sandbox.speckit("land --land push").ok();
}
