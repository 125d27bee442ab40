//! Forks, push URLs, mirrors, and the hooks and languages of the git that we run.

use git_speckit::forge::Method;

use crate::pull_requests::add_forge;
use crate::support::forge::{Ci, ForgeServer, Kind};
use crate::support::sandbox::{FEATURE, Sandbox};

const BRANCH: &str = "feature/001-notes";

/// A finished feature, where `$SITE/acme/demo` is the project and `$SITE/dev/demo` a fork of it.
fn on_forge(kind: Kind, script: &str) -> Option<(Sandbox, ForgeServer)> {
    let mut sandbox = Sandbox::feature();
    let forge = add_forge(&mut sandbox, kind)?;
    let site = if kind == Kind::GitHub { "http://github.localhost" } else { "http://127.0.0.1" };
    sandbox.env.retain(|name, _| !name.ends_with("_REPO"));
    sandbox.sh(&format!(
        r#"SITE={site}; git clone -q --bare ../remote.git ../fork.git; git remote set-url origin $SITE/acme/demo
           git config "url.$OUT/remote.git.insteadOf" $SITE/acme/demo
           git config "url.$OUT/fork.git.insteadOf" $SITE/dev/demo
           git config --add "url.$OUT/fork.git.insteadOf" $SITE/copy/demo
           git speckit run --land none; {script}"#
    ));
    Some((sandbox, forge))
}

#[test]
fn a_pull_request_from_a_fork_goes_to_the_project_and_waits_for_a_maintainer() {
    let script = "git remote set-url origin $SITE/dev/demo; git remote add upstream $SITE/acme/demo
                  git clone -q ../remote.git ../other; cd ../other; touch news; git add news; git commit -qm news
                  git push -q";
    for (sandbox, forge) in [Kind::GitHub, Kind::GitLab].into_iter().filter_map(|kind| on_forge(kind, script)) {
        forge.set_read_only(true);
        sandbox.speckit("land").exits(3).says("waits for a maintainer");
        assert!(sandbox.worktree(FEATURE).join("news").exists());
        assert_eq!(sandbox.sh(&format!("git ls-remote --heads upstream {BRANCH}")), "");
        forge.set_checks(Ci::Failed);
        sandbox.speckit("step").exits(3).says("has failing checks: ci");
        forge.merge(1, Method::Squash);
        sandbox.speckit("step").ok().ends_with("FEATURE_COMPLETE: 001-notes");
        assert_eq!(sandbox.sh("git rev-parse main"), sandbox.sh("git -C ../remote.git rev-parse main"));
    }
}

#[test]
fn the_branch_of_a_pull_request_goes_where_git_pushes_it() {
    for (kind, script) in [
        (Kind::GitHub, "git config remote.origin.pushurl $SITE/dev/demo"),
        (Kind::GitLab, "git remote add mine $SITE/dev/demo; git config remote.pushDefault mine"),
        (Kind::GitHub, "git remote add mine $SITE/dev/demo; git config branch.feature/001-notes.pushRemote mine"),
    ] {
        let Some((sandbox, forge)) = on_forge(kind, script) else { continue };
        forge.set_checks(Ci::Failed);
        sandbox.speckit("land").exits(3).says("has failing checks");
        forge.set_checks(Ci::Passed);
        sandbox.speckit("land").ok();
        assert_eq!(forge.pulls().iter().map(|pull| pull.fork).collect::<Vec<_>>(), [Some("dev")], "{script}");
    }
}

#[test]
fn a_copy_that_is_no_fork_is_refused_and_a_chosen_project_wins_over_upstream() {
    let script = "git remote set-url origin $SITE/copy/demo; git remote add upstream $SITE/acme/demo";
    let Some((sandbox, forge)) = on_forge(Kind::GitHub, script) else { return };
    sandbox.speckit("land").exits(1).says("copy/demo, which is not a fork of acme/demo");
    sandbox
        .sh("git remote rename upstream project; git remote rename origin upstream; git remote rename project origin
                git config remote.origin.gh-resolved base");
    sandbox.speckit("land").ok();
    assert_eq!(forge.pulls()[0].fork, None);
}

#[test]
fn gitlab_under_a_folder() {
    let script = r#"git remote set-url origin $SITE/folder/acme/demo
                    git config --add "url.$OUT/remote.git.insteadOf" $SITE/folder/acme/demo"#;
    let Some((mut sandbox, forge)) = on_forge(Kind::GitLab, script) else { return };
    forge.set_checks(Ci::Failed);
    sandbox.env.insert("GITLAB_HOST".to_owned(), "http://127.0.0.1/folder/".to_owned());
    sandbox.speckit("land").exits(3).says("has failing checks");
    sandbox.env.insert("GITLAB_HOST".to_owned(), "127.0.0.1".to_owned());
    sandbox.sh("echo '    subfolder: folder' >>\"$GLAB_CONFIG_DIR/config.yml\"");
    sandbox.speckit("land").exits(3).says("has failing checks");
}

#[test]
fn a_push_that_others_cannot_see_claims_and_lands_nothing() {
    let sandbox = Sandbox::feature();
    sandbox.add_remote();
    sandbox.sh(r#"git speckit run --land none; git clone -q --bare ../remote.git ../fork.git
                  git config "url.$OUT/fork.git.pushInsteadOf" "$OUT/remote.git""#);
    sandbox.speckit("land --land push").exits(1).says("others cannot see it");
    sandbox.sh("git config remote.origin.pushurl ../fork.git; git config speckit.sync true");
    // The second time, the fork refuses the push as out of date.
    for _ in 0..2 {
        sandbox.speckit(&format!("claim {FEATURE}")).exits(1).says("others cannot see it");
    }
    assert!(sandbox.status(FEATURE)["holders"][0].is_null());

    // The same repository by another name, and a second one that refuses.
    sandbox.sh("git config --add remote.origin.pushurl ../remote.git");
    sandbox.speckit(&format!("claim {FEATURE}")).ok();
    assert_ne!(sandbox.sh("git -C ../remote.git for-each-ref refs/speckit/claims"), "");
}

#[test]
fn a_mirror_gets_only_what_is_shared_and_moves_no_branch_here() {
    let sandbox = Sandbox::feature();
    sandbox.add_remote();
    sandbox.sh("git -C ../remote.git branch theirs main; git branch private
                git config remote.origin.mirror true; git config remote.origin.fetch '+refs/*:refs/*'");
    sandbox.speckit("sync").ok();
    sandbox.speckit("run --land push").ok();
    let there = sandbox.sh("git ls-remote origin");
    assert!(there.contains("heads/theirs") && !there.contains("private") && !there.contains("/local/"), "{there}");
    assert_eq!(sandbox.sh("git status --porcelain; git rev-list --count main"), "3");
}

#[test]
fn a_push_leaves_the_checkout_whole_where_fetches_overwrite_branches() {
    let sandbox = Sandbox::feature();
    sandbox.add_remote();
    sandbox.sh("git config remote.origin.fetch '+refs/heads/*:refs/heads/*'");
    sandbox.speckit("run --land push").ok();
    assert_eq!(sandbox.sh("git status --porcelain; git rev-list --count main"), "3");
}

#[test]
fn a_hook_that_hangs_after_a_checkout_or_a_merge_is_ended() {
    let sandbox = Sandbox::feature();
    for hook in ["post-checkout", "post-merge"] {
        sandbox.hook(hook, "echo $$ >\"$OUT/hook.pid\"; exec sleep 60");
        sandbox.set("commitTimeout", "3s");
        sandbox.speckit("run").exits(1).says(&format!("the {hook} hook"));
        assert!(!sandbox.is_running("hook"));
        sandbox.sh(&format!("rm .git/hooks/{hook}"));
        sandbox.unset("commitTimeout");
        sandbox.speckit("run --land none").ok();
    }
    assert_eq!(sandbox.status(FEATURE)["state"], "done");
    super::assert_sound(&sandbox);
}

#[test]
fn a_file_monitor_that_misses_changes_loses_none() {
    let sandbox = Sandbox::feature();
    sandbox.hook("monitor", "printf 'token\\0'");
    sandbox.sh("git config core.fsmonitor \"$PWD/.git/hooks/monitor\"; git config core.untrackedCache true");
    sandbox.agent("git status; git status; build; echo $SPECKIT_TASKS >>a.txt");
    sandbox.speckit("run").ok();
    assert_eq!(
        sandbox.sh("git show main:a.txt | tail -2; git ls-tree main src/ | wc -l | tr -d ' '"),
        "T001 T002\nT003\n3"
    );
}

/// git translates here only if it was built to and the system has its German messages.
#[test]
fn a_lost_race_and_a_refusal_are_told_apart_in_another_language() {
    let mut sandbox = Sandbox::feature();
    sandbox.env.insert("LANGUAGE".to_owned(), "de".to_owned());
    sandbox.add_remote();
    sandbox.sh("git speckit sync; git clone -q ../remote.git ../other; git -C ../other speckit sync");
    // The other clone gets in between our fetch and our push.
    let rival = format!("unset GIT_DIR; cd ../other; git speckit claim {FEATURE} >&2 </dev/null");
    sandbox.write("../receive", format!("if mkdir \"$OUT/once\"; then ({rival}); fi; git receive-pack \"$@\""));
    sandbox.sh("git config remote.origin.receivepack 'sh \"$OUT/receive\"'");
    sandbox.speckit(&format!("claim {FEATURE}")).exits(4);

    sandbox.sh(&format!("cd ../other; git speckit release {FEATURE}; git push -q origin main:refs/heads/feature"));
    sandbox.speckit("step").says("'refs/heads/feature' exists");
}

#[test]
fn sync_goes_on_past_a_renamed_branch_and_a_push_of_submodules_only() {
    let sandbox = Sandbox::feature();
    sandbox.add_remote();
    sandbox.sh("git push -q origin main:fix; git speckit init --sync; git config push.recurseSubmodules only
                git -C ../remote.git branch -m fix fix/a");
    sandbox.speckit("step").ok();
    sandbox.speckit("sync").ok();
    let tip = format!("git rev-parse {BRANCH}");
    assert_eq!(sandbox.sh(&format!("cd ../remote.git; {tip}")), sandbox.sh(&tip));
}

#[test]
fn the_merge_that_sync_pushes_is_signed() {
    let Some(_) = crate::support::outside::program("ssh-keygen") else { return };
    let sandbox = Sandbox::feature();
    sandbox.add_remote();
    sandbox.sh(r#"ssh-keygen -q -t ed25519 -N '' -f ../key; git config gpg.format ssh; git config commit.gpgSign true
                  git config user.signingKey "$OUT/key"; git speckit init --sync; git speckit step"#);
    sandbox.speckit_in(&sandbox.worktree(FEATURE), "undo").ok();
    sandbox.speckit("sync").ok();
    let tip = sandbox.sh(&format!("git -C ../remote.git cat-file commit {BRANCH}"));
    assert!(tip.contains("gpgsig") && tip.contains("with its copy on origin"), "{tip}");
}
