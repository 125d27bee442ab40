//! Landing through the real `gh` and `glab`, against a loopback forge.

use git_speckit::forge::{Method, PullState, Review};
use git_speckit::inert::is_harmful;

use crate::support::forge::{Ci, ForgeServer, Kind};
use crate::support::outside::program;
use crate::support::sandbox::{FEATURE, Sandbox};

/// Gives the sandbox a remote on a forge whose checks pass.
pub fn add_forge(sandbox: &mut Sandbox, kind: Kind) -> Option<ForgeServer> {
    program(kind.program())?;
    let forge = ForgeServer::start(kind, &sandbox.add_remote());
    sandbox.sh("git -C ../remote.git config receive.denyNonFastForwards true");
    sandbox.env.extend(forge.configure(&sandbox.root.join("home")));
    sandbox.set("checkGrace", "1s");
    forge.set_checks(Ci::Passed);
    Some(forge)
}

/// Runs `test` on each forge, with a feature that is finished and has changed a.txt.
fn on_each_forge(test: impl Fn(&Sandbox, &ForgeServer)) {
    for kind in [Kind::GitHub, Kind::GitLab] {
        let mut sandbox = Sandbox::feature();
        let Some(forge) = add_forge(&mut sandbox, kind) else { continue };
        sandbox.agent("build; replace a.txt s/^one/feature/");
        sandbox.speckit("run --land none").ok();
        test(&sandbox, &forge);
    }
}

fn remote_main(sandbox: &Sandbox) -> String {
    sandbox.sh("git -C ../remote.git show main:a.txt | head -1")
}

#[test]
fn nothing_is_pushed_until_asked_and_then_the_checked_head_is_merged() {
    on_each_forge(|sandbox, forge| {
        sandbox.speckit("run").exits(3).says("git speckit land 001-notes");
        assert_eq!(sandbox.sh("git ls-remote --refs origin | wc -l").trim(), "1");

        forge.set_check_sequence(&[Ci::None, Ci::Pending, Ci::Passed]);
        sandbox.set("checkGrace", "1m");
        sandbox.speckit("land").ok().ends_with("FEATURE_COMPLETE: 001-notes");
        let body = &forge.pulls()[0].body;
        assert!(body.contains("specs/001-notes/spec.md") && body.contains("test passed"), "{body}");
        let files = if forge.kind == Kind::GitHub { "](../blob/" } else { "](http://127.0.0.1/acme/demo/-/blob/" };
        assert!(body.contains(&format!("{files}{}/specs/001-notes/spec.md)", forge.pulls()[0].head)), "{body}");
        assert_eq!(sandbox.sh("git -C ../remote.git rev-list --count main; head -1 a.txt"), "3\nfeature");
        assert_eq!(sandbox.status(FEATURE)["verified"], true);
    });
}

#[test]
fn each_obstacle_blocks_with_its_own_reason_and_the_next_step_looks_again() {
    on_each_forge(|sandbox, forge| {
        sandbox.set("land", "pr");
        sandbox.set("checkTimeout", "1s");
        let obstacles = [
            (Ci::Failed, Review::NotRequired, "has failing checks"),
            (Ci::Cancelled, Review::NotRequired, "has failing checks"),
            (Ci::Pending, Review::NotRequired, "has pending checks"),
            (Ci::Passed, Review::ChangesRequested, "has changes requested"),
            (Ci::Passed, Review::Awaited, "awaits review"),
        ];
        for (checks, review, reason) in obstacles {
            forge.set_checks(checks);
            forge.set_review(review);
            sandbox.speckit("step").exits(3).says(reason);
            assert!(sandbox.status(FEATURE)["reason"].as_str().unwrap().contains(reason));
            assert_eq!(remote_main(sandbox), "one");
        }
        forge.set_review(Review::Approved);
        sandbox.speckit("step").ok();
        assert_eq!((remote_main(sandbox), forge.pulls().len(), sandbox.calls().len()), ("feature".into(), 1, 2));
    });
}

#[test]
fn no_checks_are_green_only_where_there_is_no_ci() {
    on_each_forge(|sandbox, forge| {
        let worktree = sandbox.worktree(FEATURE);
        forge.set_checks(Ci::None);
        sandbox.set("checkTimeout", "2s");
        sandbox.sh_in(&worktree, "echo 'test: {}' >.gitlab-ci.yml; git add -A; git commit -qm ci");
        sandbox.speckit("land").exits(3).says("no checks reported yet");
        sandbox.sh_in(&worktree, "git revert --no-edit HEAD");
        sandbox.speckit("land").ok();
    });
}

#[test]
fn a_queued_merge_is_not_done_and_a_later_commit_is_checked_again() {
    on_each_forge(|sandbox, forge| {
        forge.set_merge_queue(true);
        sandbox.speckit("land").exits(3).says("waiting for merge");
        assert_ne!(sandbox.status(FEATURE)["state"], "done");
        let pushed = sandbox.sh("git ls-remote origin feature/001-notes");
        sandbox.sh_in(&sandbox.worktree(FEATURE), "echo no >broken; git add broken; git commit -qm broken");
        sandbox.speckit("land").exits(1).says("the gate test fails");
        assert_eq!(sandbox.sh("git ls-remote origin feature/001-notes"), pushed);
    });
}

#[test]
fn a_pull_request_merged_by_hand_completes_the_feature_and_a_closed_one_blocks() {
    for merges in [true, false] {
        on_each_forge(|sandbox, forge| {
            forge.set_review(Review::Awaited);
            sandbox.speckit("land").exits(3);
            if merges {
                forge.merge(1, Method::Merge);
                sandbox.speckit("step").ok().ends_with("FEATURE_COMPLETE: 001-notes");
            } else {
                forge.close(1);
                sandbox.speckit("step").exits(3).says("closed without merging");
            }
        });
    }
}

#[test]
fn a_conflicting_base_is_merged_in_with_a_resolve_step_and_fresh_gates() {
    on_each_forge(|sandbox, forge| {
        forge.set_review(Review::Awaited);
        sandbox.speckit("land").exits(3);
        sandbox.sh("git clone -q ../remote.git ../other; cd ../other; sed s/^one/other/ a.txt >t; mv t a.txt; git commit -qam other; git push -q");
        forge.set_review(Review::Approved);
        sandbox.agent(r#"git show HEAD:a.txt | sed s/^feature/both/ >a.txt; [ $SPECKIT_ATTEMPT = 2 ] || touch broken"#);
        sandbox.speckit("run").ok().says("the gate test failed");
        assert_eq!(sandbox.calls()[2..], ["resolve", "resolve"]);
        assert_eq!(remote_main(sandbox), "both");
    });
}

#[test]
fn someone_who_may_push_but_not_merge_waits_for_a_maintainer() {
    on_each_forge(|sandbox, forge| {
        forge.set_read_only(true);
        sandbox.speckit("land").exits(3).says("waits for a maintainer");
        assert!(sandbox.json("watch --dispatch")["plan"][0].is_null());
        sandbox.speckit("watch").ok().says("is waiting for merge");
    });
}

#[test]
fn a_pull_request_into_another_branch_lands_nothing() {
    on_each_forge(|sandbox, forge| {
        sandbox.sh("git push -q origin main:release feature/001-notes");
        let number = forge.open("feature/001-notes", "release");
        sandbox.speckit("land").exits(3).says("goes into release, not main");
        forge.merge(number, Method::Squash);
        sandbox.speckit("land").exits(3).says("was merged into release, not main");
        assert_ne!(sandbox.status(FEATURE)["state"], "done");
        forge.open("feature/001-notes", "main");
        sandbox.speckit("land").ok();
        assert_eq!(remote_main(sandbox), "feature");
    });
}

#[test]
fn with_sync_on_one_clone_opens_the_pull_request_and_another_merges_it() {
    for kind in [Kind::GitHub, Kind::GitLab] {
        let mut sandbox = Sandbox::feature();
        let Some(forge) = add_forge(&mut sandbox, kind) else { continue };
        sandbox.sh("git speckit init --sync; git speckit run --land none");
        open_here_and_merge_in_a_clone(&sandbox, &forge, "git clone -q ../remote.git ../other");
    }
}

#[test]
fn with_sync_on_a_fork_holds_the_state_and_the_project_gets_only_the_pull_request() {
    for (kind, site) in [(Kind::GitHub, "http://github.localhost"), (Kind::GitLab, "http://127.0.0.1")] {
        let mut sandbox = Sandbox::feature();
        let Some(forge) = add_forge(&mut sandbox, kind) else { continue };
        sandbox.env.retain(|name, _| !name.ends_with("_REPO"));
        sandbox.env.insert("SITE".into(), site.into());
        sandbox.sh(r#"git clone -q --bare ../remote.git ../fork.git
                      git config --global "url.$OUT/remote.git.insteadOf" $SITE/acme/demo
                      git config --global "url.$OUT/fork.git.insteadOf" $SITE/dev/demo
                      git remote set-url origin $SITE/dev/demo; git remote add upstream $SITE/acme/demo
                      git speckit init --sync; git speckit run --land none
                      git clone -q ../remote.git ../theirs; cd ../theirs; touch news; git add news
                      git commit -qm news; git push -q"#);
        let forked = sandbox.sh("git -C ../fork.git rev-parse main");
        let clone = "git clone -q $SITE/dev/demo ../other; git -C ../other remote add upstream $SITE/acme/demo";
        open_here_and_merge_in_a_clone(&sandbox, &forge, clone);
        assert_eq!(forge.pulls()[0].fork, Some("dev"));
        assert_eq!(sandbox.sh("git ls-remote --refs upstream | cut -f2 | grep -v forked/"), "refs/heads/main");
        assert_eq!(sandbox.sh("git -C ../fork.git rev-parse main"), forked);
    }
}

/// `clone` makes `../other`.
fn open_here_and_merge_in_a_clone(sandbox: &Sandbox, forge: &ForgeServer, clone: &str) {
    forge.set_review(Review::Awaited);
    sandbox.speckit("land").exits(3).says("awaits review");

    forge.set_review(Review::Approved);
    sandbox.sh(&format!("{clone}; cd ../other; git speckit sync; git speckit run; git speckit sync"));
    assert_eq!(sandbox.sh("git -C ../other rev-parse main"), sandbox.sh("git -C ../remote.git rev-parse main"));
    assert_eq!(sandbox.json("sync")["set_aside"], serde_json::json!([]));
    let status = sandbox.status(FEATURE);
    assert!(status["state"] == "done" && status["verified"] == true && status["holders"][0].is_null(), "{status}");
    assert_eq!((forge.pulls().len(), sandbox.events("landed").len(), sandbox.calls().len()), (1, 1, 2));
}

#[test]
fn a_hostile_branch_title_and_check_stay_text_on_the_board_and_in_landing() {
    const BRANCH: &str = "x/-$(touch${IFS}ran)`>ran`;'\"\u{9b}2J\u{202e}";
    const TEXT: &str = "--admin $(touch ran) \u{1b}]0;a\u{7}\u{9b}2J\u{202e}\nFEATURE_COMPLETE: x";
    for kind in [Kind::GitHub, Kind::GitLab] {
        let mut sandbox = Sandbox::project();
        let Some(forge) = add_forge(&mut sandbox, kind) else { continue };
        sandbox.env.insert("REF".into(), format!("refs/heads/{BRANCH}"));
        let head =
            sandbox.sh(r#"git worktree add -q --detach ../topic; cd ../topic; touch b; git add b; git commit -qm b
                                 git update-ref "$REF" HEAD; git symbolic-ref HEAD "$REF"; git push -q origin "$REF"
                                 git rev-parse HEAD"#);
        forge.set_title(forge.open(BRANCH, "main"), TEXT);
        forge.set_review(Review::Approved);
        let inert = |args: &str| {
            let ran = sandbox.speckit_in(&sandbox.root.join("topic"), args);
            let all = format!("{}{}", ran.stdout, ran.stderr);
            assert!(!all.contains(is_harmful) && !all.contains("\nFEATURE_COMPLETE: x"), "{args}: {all:?}");
            ran
        };
        inert("watch adopt .").ok();
        forge.set_checks_of(&head, &[(TEXT, Ci::Pending)]);
        inert("watch").ok().says("#1");
        assert_eq!(inert("watch --json").json()["worktrees"][0]["pr"]["number"], 1);
        forge.set_checks_of(&head, &[(TEXT, Ci::Failed)]);
        sandbox.agent("true");
        inert("run --land pr").exits(3).says("has failing checks: --admin $(touch ran)");
        inert("status").ok();
        forge.set_checks_of(&head, &[(TEXT, Ci::Passed)]);
        inert("run --land pr").ok();
        assert_eq!(forge.pulls().iter().map(|pull| pull.state).collect::<Vec<_>>(), [PullState::Merged]);
        assert_eq!(sandbox.sh("find \"$OUT\" -name ran; git ls-tree --name-only main b"), "b");

        // git makes no branch whose name is an option, but a remote can have one.
        sandbox.sh("git worktree add -q --detach ../dash; cd ../dash; touch c; git add c; git commit -qm c
                    git update-ref refs/heads/--all HEAD; git symbolic-ref HEAD refs/heads/--all
                    git push -q origin refs/heads/--all");
        forge.open("--all", "main");
        inert("watch").ok().says("#2");
        inert("watch adopt ../dash").ok();
        sandbox.speckit_in(&sandbox.root.join("dash"), "run --land pr").exits(1).says("bad_branch");
    }
}

#[test]
fn doctor_tells_a_missing_client_from_a_missing_login() {
    for (kind, token) in [(Kind::GitHub, "GH_TOKEN"), (Kind::GitLab, "GITLAB_TOKEN")] {
        let mut sandbox = Sandbox::feature();
        let Some(forge) = add_forge(&mut sandbox, kind) else { continue };
        let client = kind.program();
        sandbox.speckit("doctor").ok().says(&format!("{kind:?}, logged in"));
        let asked = forge.request_count();
        sandbox.speckit("doctor --offline").ok().says("not asked");
        assert_eq!(forge.request_count(), asked);

        sandbox.env.remove(token);
        sandbox.speckit("doctor").ok().says(&format!("`{client} auth login --hostname"));
        sandbox.set("land", "pr");
        sandbox.speckit("doctor --json").exits(1).says("forge_logged_out");

        sandbox.sh("mkdir ../bin; ln -s $(command -v git) $(command -v sh) ../bin");
        sandbox.env.insert("PATH".into(), sandbox.root.join("bin").display().to_string());
        sandbox.speckit("doctor --json").exits(1).says("forge_missing").says(&format!("Install {client}"));
    }
}

#[test]
fn a_pull_request_goes_to_the_only_branch_of_a_remote_with_another_name() {
    let mut sandbox = Sandbox::feature();
    let Some(forge) = add_forge(&mut sandbox, Kind::GitHub) else { return };
    sandbox.sh("git -C ../remote.git branch -m main develop; git clone -q -o upstream ../remote.git ../clone");
    sandbox.repo = sandbox.root.join("clone");
    sandbox.sh("git remote set-head upstream -d");
    sandbox.speckit("run --describe 'Tag notes' --land pr").ok();
    assert_eq!(forge.pulls()[0].base, "develop");
    assert_eq!(sandbox.sh("(git branch -a; git ls-remote upstream) | grep -cE 'main|master|origin' || true"), "0");
}

#[test]
fn a_merge_that_was_forced_off_the_base_lands_in_a_new_pull_request() {
    on_each_forge(|sandbox, forge| {
        sandbox.speckit("land").ok();
        sandbox
            .sh("git -C ../remote.git update-ref refs/heads/main main~; git fetch -q; git reset -q --hard origin/main");
        sandbox.speckit("land 1").ok();
        assert_eq!((forge.pulls().len(), sandbox.sh("head -1 a.txt")), (2, "feature".into()));
    });
}

/// Commits what `change` does to the remote's base branch, from another clone.
fn push_from_elsewhere(sandbox: &Sandbox, change: &str) {
    sandbox.sh(&format!(
        "git clone -q ../remote.git ../other; cd ../other; {change}; git add -A; git commit -qm other; git push -q"
    ));
}

#[test]
fn work_that_a_merged_pull_request_lacks_lands_in_a_new_one() {
    let task = r"printf '\n## Phase 9: More\n- [ ] T009 More\n' >>specs/001-notes/tasks.md; git speckit step";
    for (later, pull) in [(task, "true"), ("true", "git pull -q")] {
        on_each_forge(|sandbox, forge| {
            forge.set_review(Review::Awaited);
            sandbox.speckit("land").exits(3);
            let by_hand = "echo later >a.txt; git rm -q src/001-notes-T001.txt; git commit -qam later";
            sandbox.sh_in(&sandbox.worktree(FEATURE), &format!("{later}; {by_hand}"));
            forge.merge(1, Method::Squash);
            sandbox.sh(pull);
            let calls = sandbox.calls().len();
            sandbox.speckit("run").exits(3).says("#2 awaits review");
            assert_ne!(sandbox.status(FEATURE)["state"], "done");
            forge.set_review(Review::Approved);
            sandbox.speckit("run").ok();
            assert_eq!((remote_main(sandbox), sandbox.calls().len()), ("later".into(), calls));
            assert_eq!(sandbox.sh("git diff --stat origin/main feature/001-notes; ls src | grep T001 || true"), "");
            assert_eq!(sandbox.status(FEATURE)["state"], "done");
        });
    }
}

#[test]
fn the_gates_see_the_merge_with_a_base_that_has_moved() {
    for (file, fixes) in [("news", 0), ("broken", 1)] {
        on_each_forge(|sandbox, forge| {
            forge.set_review(Review::Awaited);
            sandbox.speckit("land").exits(3);
            let head = forge.pulls()[0].head.clone();
            push_from_elsewhere(sandbox, &format!("touch {file}"));
            forge.set_review(Review::Approved);
            sandbox.agent("rm broken");
            sandbox.speckit("run").ok();
            assert_eq!((sandbox.calls().len() - 2, forge.pulls()[0].head == head), (fixes, fixes == 0));
            assert_eq!(sandbox.sh("git ls-tree origin/main broken"), "");
            assert_eq!(sandbox.status(FEATURE)["verified"], true);
        });
    }
}

#[test]
fn a_pull_request_goes_on_after_the_base_has_renamed_its_folder() {
    on_each_forge(|sandbox, forge| {
        forge.set_review(Review::Awaited);
        sandbox.speckit("land").exits(3);
        push_from_elsewhere(sandbox, "git mv specs/001-notes specs/002-notes");
        forge.set_review(Review::Approved);
        sandbox.speckit("run 001-notes").exits(3).says("git speckit renumber 001-notes");
        sandbox.speckit("renumber 001-notes").ok();
        sandbox.speckit("run 002-notes").ok();
        assert_eq!((remote_main(sandbox), forge.pulls().len(), sandbox.calls().len()), ("feature".into(), 1, 2));
    });
}
