//! `sync`: what goes to the remote, what comes back, and what never does.

use crate::support::sandbox::{FEATURE, Sandbox, TASKS};
use crate::support::team::{Member, Team, Transport};

const EVENTS: &str = "refs/speckit/features/001-notes";

fn two_features() -> Team {
    let sandbox = Sandbox::feature();
    sandbox.add_feature("002-tags", TASKS);
    sandbox.commit();
    Team::of(sandbox, Transport::Path)
}

fn sync_all(clones: &[&Member]) {
    clones.iter().for_each(|clone| drop(clone.sync()));
}

fn refs(repo: &Member) -> String {
    repo.sh("git for-each-ref --format='%(refname)'")
}

/// Puts a commit on the remote's ref that is its last one with `edit` applied by sed.
fn forge(team: &Team, name: &str, edit: &str) {
    team.remote().sh(&format!(
        "git update-ref {name} $(git log -1 --format=%B {name} | sed '{edit}' | git commit-tree -p {name} {name}^{{tree}})"
    ));
}

#[test]
fn a_step_reaches_every_clone_whatever_their_clocks_say() {
    let team = Team::new();
    let (a, b) = (team.clone("a"), team.clone("b"));
    a.speckit("step").ok();
    b.sh("GIT_COMMITTER_DATE='2099-01-01 00:00 +0000' git speckit pause 001");
    a.speckit("sync").ok().says("Pushed: feature/001-notes").says("go to origin");
    let earlier = team.remote().sh(&format!("git rev-parse {EVENTS}"));
    b.sh("GIT_COMMITTER_DATE='2099-01-01 00:00 +0000' git speckit sync");
    a.sync();
    for clone in [&a, &b, &team.join("fresh")] {
        let status = clone.status(FEATURE);
        assert!(status["tasks"]["done"] == 2 && status["verified"] == true && status["paused"] == true, "{status}");
        clone.sh(&format!("git merge-base --is-ancestor {earlier} {EVENTS}"));
    }
}

#[test]
fn a_sync_is_one_fetch_and_one_push_and_a_step_adds_one_push() {
    let team = Team::new();
    let a = team.clone("a");
    a.speckit("step").ok();
    a.sh("git config remote.origin.uploadpack 'echo fetch >>\"$OUT/trips\"; git upload-pack'
          git config remote.origin.receivepack 'echo push >>\"$OUT/trips\"; git receive-pack'");
    let trips = |command: &str| a.sh(&format!(": >../trips; git speckit {command} >/dev/null; xargs <../trips"));
    assert_eq!(trips("sync"), "fetch push");
    assert_eq!(trips("sync"), "fetch");
    assert_eq!(trips("status"), "");
    // The claim, the result and the release.
    assert_eq!(trips("step").matches("push").count(), 3);
    assert_eq!(trips("block 001 -m why"), "push");
}

#[test]
fn notes_without_a_common_history_are_joined() {
    let team = two_features();
    let (a, b) = (team.clone("a"), team.clone("b"));
    a.speckit("step 001").ok();
    b.speckit("step 002").ok();
    sync_all(&[&a, &b, &a]);
    for clone in [&a, &b, &team.join("fresh")] {
        assert_eq!(clone.accepted().len(), 2);
        for feature in [FEATURE, "002-tags"] {
            let notes = clone.sh(&format!(
                "git notes --ref speckit show origin/feature/{feature}
                 git notes --ref speckit-gates show origin/feature/{feature}^{{tree}}"
            ));
            assert!(notes.contains(&format!("Feature: {feature}")) && notes.contains("\"passed\""), "{notes}");
        }
    }
}

#[test]
fn an_old_clone_does_not_bring_back_a_released_claim() {
    let team = two_features();
    let a = team.join("a");
    a.speckit("claim 001").ok();
    let b = team.join("b");
    b.speckit("status").says("held by a");
    a.sh("git speckit release; git rm -qr specs/001-notes; git commit -qm drop; git push -q; git speckit sync");
    sync_all(&[&b, &a]);
    for clone in [&a, &b, &team.join("fresh")] {
        let status = clone.speckit("status").ok().stdout;
        assert!(!status.contains("held") && !status.contains("active"), "{status}");
    }
}

#[test]
fn clones_take_turns_at_one_feature() {
    let team = Team::of(Sandbox::feature(), Transport::Daemon);
    let (a, b) = (team.join("a"), team.join("b"));
    a.speckit("step --unit task").ok();
    a.worktree(FEATURE).sh("echo mine >>a.txt");
    b.speckit("step --unit task").ok();
    a.speckit("step --unit task").ok();
    assert_eq!(team.sandbox.calls(), ["implement T001", "implement T002", "implement T003"]);
    assert_eq!(a.worktree(FEATURE).sh("git status --porcelain"), " M a.txt");
    b.sync();
    assert_eq!(b.status(FEATURE)["tasks"]["done"], 3);
}

#[test]
fn a_rebased_branch_goes_on_without_a_forced_push() {
    let team = Team::new();
    team.sandbox.set("unit", "task");
    team.remote().sh("git config receive.denyNonFastForwards true");
    let a = team.join("a");
    a.speckit("run --max-iterations 2").exits(5);
    a.sh("echo new >base.txt; git add .; git commit -qm newer; git push -q");
    a.worktree(FEATURE).sh("GIT_SEQUENCE_EDITOR='sed -i.old 2s/pick/fixup/' git rebase -qi main");
    assert_eq!(a.status(FEATURE)["tasks"]["done"], 2);
    a.speckit("run --land none").ok();
    assert_eq!(team.sandbox.calls().len(), 3);
    assert_eq!(team.remote().sh("git rev-parse feature/001-notes:"), a.sh("git rev-parse feature/001-notes:"));

    a.sh("git merge -q --squash feature/001-notes; git commit -qm notes; git worktree remove ../a.worktrees/001-notes
          git branch -qD feature/001-notes; git push -q origin main :feature/001-notes; git speckit sync");
    let fresh = team.join("fresh");
    assert!(fresh.status(FEATURE)["state"] == "done" && fresh.accepted().len() == 3);
    assert!(!refs(&team.remote()).contains("heads/feature"));
}

#[test]
fn an_undone_step_is_open_again_in_every_clone() {
    let team = Team::new();
    let (a, b) = (team.join("a"), team.join("b"));
    a.speckit("run --land none").ok();
    a.worktree(FEATURE).speckit("undo").ok();
    sync_all(&[&a, &b]);
    assert!([&a, &b].iter().all(|clone| clone.status(FEATURE)["tasks"]["done"] == 2));
    b.speckit("step").ok().says("T003");
    a.speckit("run --land push").ok();
    assert_eq!(team.sandbox.calls().len(), 3);
}

#[test]
fn branches_that_conflict_hold_back_only_their_feature() {
    let team = two_features();
    team.sandbox.agent("build; pwd >place.txt");
    let (a, b) = (team.clone("a"), team.clone("b"));
    a.sh("git speckit step 001; git speckit sync");
    b.sh("git speckit step 001; git speckit step 002");
    b.speckit("sync").ok().says("both changed").says("git merge origin/feature/001-notes").says("Sent: 002-tags");
    b.speckit("step 001").exits(3).says("branch_diverged");
    b.worktree(FEATURE).sh("git merge -q -X ours origin/feature/001-notes");
    assert_eq!(b.sync()["sent"][0], FEATURE);
}

#[test]
fn a_feature_waits_for_a_dependency_that_landed_only_in_another_clone() {
    let sandbox = Sandbox::feature();
    sandbox.add_feature("002-tags", TASKS);
    sandbox.write("specs/002-tags/spec.md", "# Tags\n\n## Depends On\n\n- 001-notes\n");
    sandbox.commit();
    let team = Team::of(sandbox, Transport::Path);
    let (a, b) = (team.join("a"), team.join("b"));
    a.speckit("run 001 --land local").ok();
    b.speckit("step 002").exits(3).says("depends on 001-notes");
    a.sh("git push -q");
    b.speckit("step 002").ok();
    b.worktree("002-tags").sh("test -e src/001-notes-T003.txt");
}

#[test]
fn nothing_is_published_until_asked_and_then_to_one_remote() {
    let team = Team::new();
    let a = team.clone("a");
    a.sh("git init -q --bare ../publish.git; git remote add publish ../publish.git
          git speckit step; git speckit status; git speckit watch; git push -q origin main:unrelated");
    assert_eq!(refs(&team.remote()), "refs/heads/main\nrefs/heads/unrelated");
    a.speckit("sync nowhere").exits(1).says("no_remote");
    a.sh("git speckit sync origin; git speckit step; git push -q publish main");
    assert_eq!(refs(&team.member("publish.git")), "refs/heads/main");
    let before = team.remote().sh("git for-each-ref");
    a.sh("git push -q --dry-run origin main");
    assert_eq!(team.remote().sh("git for-each-ref"), before);
    assert_eq!(team.join("fresh").accepted().len(), 2);
}

#[test]
fn no_secret_and_nothing_local_reaches_the_remote() {
    let mut team = Team::new();
    team.sandbox.env.insert("SERVICE_TOKEN".into(), "madeup-from-the-environment".into());
    team.sandbox.set("gate.test", "cat .env; echo $SERVICE_TOKEN; test ! -e broken");
    let leak = "cat .env; echo $SERVICE_TOKEN";
    team.sandbox.agent(&format!("build; {leak}; if [ $SPECKIT_STEP = fix ]; then rm broken; else touch broken; fi"));
    let a = team.join("a");
    a.sh("git switch -qc 001-notes; echo API_KEY=madeup-from-the-file >.env; git speckit checkpoint");
    a.speckit("run --land none").ok();
    a.sh("git speckit block 001 -m \"$SERVICE_TOKEN\"; git speckit sync");
    let objects = team.remote().sh("git cat-file --batch-all-objects --batch");
    assert!(objects.contains("step_failed") && !objects.contains("madeup-from") && !objects.contains("step under way"));
    let local =
        a.sh("git for-each-ref --format='%(objectname)' refs/speckit/local/checkpoints refs/speckit/local/attempts");
    assert!(!local.is_empty() && local.lines().all(|id| !objects.contains(&format!("{id} commit"))));
    assert!(!refs(&team.remote()).contains("local"));
}

#[test]
fn a_prefix_serves_a_host_that_takes_only_branches() {
    let team = Team::new();
    team.remote().sh(
        "printf '#!/bin/sh\\ncase $1 in refs/heads/*) ;; *) exit 1 ;; esac\\n' >hooks/update; chmod +x hooks/update",
    );
    let a = team.clone("a");
    a.speckit("step").ok();
    a.speckit("sync").exits(1).says("speckit.remotePrefix");
    team.sandbox.set("remotePrefix", "speckit");
    a.speckit("sync").exits(1).says("bad_setting");
    team.sandbox.set("remotePrefix", "refs/heads/speckit");
    a.sync();
    let b = team.join("b");
    b.speckit("run --land push").ok();
    assert_eq!(b.accepted().len(), 2);
    b.sh("git notes --ref speckit show feature/001-notes~");
    assert_eq!(b.speckit("status --json").json()["features"].as_array().unwrap().len(), 1);
}

#[test]
fn a_bad_record_is_set_aside_and_the_rest_goes_on() {
    let cases = [
        (EVENTS, "s/\"format\":1/\"format\":99/", "format_too_new"),
        (EVENTS, "s/^{/oops/", "damaged_record"),
        (EVENTS, "s/\"feature\":\"001-notes\"/\"feature\":\"002-tags\"/g", "damaged_record"),
        (EVENTS, "s/\"clock\":[0-9]*/\"clock\":18446744073709551615/", "damaged_record"),
        (
            EVENTS,
            "s|\"paused\",|\"started\",\"path\":\"../out\",\"branch\":\"b\",\"reopened\":false,|",
            "damaged_record",
        ),
        (
            EVENTS,
            "s|\"paused\",|\"started\",\"path\":\"specs/a\",\"branch\":\"--all\",\"reopened\":false,|",
            "damaged_record",
        ),
        ("refs/speckit/claims/001-notes", "s/001-notes/002-tags/", "damaged_record"),
    ];
    let team = two_features();
    let a = team.join("a");
    a.sh("git speckit claim 001; git speckit release; git speckit pause 001");
    for (name, edit, code) in cases {
        let good = a.sh(&format!("git rev-parse {name}"));
        forge(&team, name, edit);
        a.speckit("pause 002").ok();
        assert_eq!(a.sync()["set_aside"][0]["code"], code, "{edit}");
        a.speckit("claim 001").exits(3).says("set aside");
        a.speckit("status").ok();
        assert_eq!(a.sh(&format!("git rev-parse {name}")), good);
        a.sh(&format!("git push -q origin --delete {name}"));
        assert_eq!(a.sync()["sent"][0], FEATURE);
    }
}

#[test]
fn a_fetched_state_counts_only_as_far_as_its_events_bear_it_out() {
    let team = Team::new();
    let a = team.join("a");
    a.speckit("pause 001").ok();
    forge(&team, EVENTS, "s/\"blocked\":null/\"blocked\":\"made up\"/");
    assert!(team.remote().sh(&format!("git log -1 {EVENTS}")).contains("made up"));
    assert_eq!(team.join("b").status(FEATURE)["state"], "todo");
}

#[test]
fn a_shallow_clone_takes_part_and_makes_no_other_shallow() {
    let team = two_features();
    let (a, b) = (team.clone("a"), team.member("b"));
    team.sandbox.sh("git clone -q --depth 1 \"file://$OUT/remote.git\" ../b");
    b.sync();
    a.speckit("run 001 --unit task --land none").ok();
    a.sync();
    b.speckit("step 002").ok();
    sync_all(&[&b, &a]);
    assert!([&a, &b].iter().all(|clone| clone.accepted().len() == 4));
    assert_eq!(a.sh("git rev-parse --is-shallow-repository"), "false");
    b.speckit("run --all --land push").ok();
    assert_eq!(team.sandbox.calls().len(), 5);
}

#[test]
fn other_object_and_ref_formats_sync() {
    for (init, config) in
        [("--object-format=sha256", "true"), ("", "git config --global init.defaultRefFormat reftable")]
    {
        let sandbox = Sandbox::project_with(init);
        sandbox.add_feature(FEATURE, TASKS);
        sandbox.commit();
        // A git that knows no reftable passes over the setting.
        sandbox.sh(config);
        let team = Team::of(sandbox, Transport::Path);
        let (a, b) = (team.join("a"), team.join("b"));
        a.sh("git speckit init; git speckit claim 001; git speckit checkpoint; git speckit rollback");
        b.speckit("step").exits(4);
        a.sh("git speckit release; git speckit step");
        b.speckit("run --land push").ok();
        assert_eq!(b.accepted().len(), 2);
    }
}

#[test]
fn features_numbered_apart_both_survive() {
    let team = Team::new();
    let (a, b) = (team.clone("a"), team.join("b"));
    a.speckit("run --describe login --max-iterations 1").exits(5);
    b.go_offline();
    b.speckit("run --describe search").exits(1).says("Started 002-search");
    b.go_online();
    a.sync();
    b.speckit("sync").ok().says("Same number: 002-login, 002-search");
    b.speckit("step 002").exits(1).says("ambiguous_feature");
    b.speckit("step 002-search").ok().says("specify");
    b.speckit("step 002-login").ok().says("plan");
}

#[test]
fn a_branch_that_was_made_from_the_remotes_follows_it_without_a_step_of_its_own() {
    for opens in ["worktree add 001", "step 001 --max-cost 0"] {
        let team = Team::new();
        let (a, b) = (team.join("a"), team.clone("b"));
        a.speckit("step").ok();
        b.sync();
        b.speckit(opens);
        a.speckit("step").ok();
        b.sync();
        assert_eq!(b.worktree(FEATURE).sh("git rev-parse HEAD"), a.sh("git rev-parse feature/001-notes"), "{opens}");
    }
}

#[test]
fn a_plain_fetch_is_enough_to_see_steps_and_to_learn_that_ours_are_void() {
    let team = Team::new();
    let (a, b) = (team.clone("a"), team.join("b"));
    a.sh("git speckit init --sync; git speckit next --claim");
    a.go_offline();
    a.worktree(FEATURE).sh(&format!("{}; git speckit done", crate::claims::work("T001 T002")));
    b.sh("git speckit release 001 --force; git speckit step --unit task");
    a.go_online();
    a.sh("git fetch -q");
    a.go_offline();
    assert_eq!(a.accepted(), ["001-notes T001"]);
    assert_eq!(a.status(FEATURE)["tasks"]["done"], 1);
    a.sh("git hook run post-merge -- 0");
    assert_eq!(a.sh("git rev-parse feature/001-notes"), b.sh("git rev-parse feature/001-notes"));
}

#[test]
fn an_agent_gets_work_in_a_checkout_that_has_not_fetched_the_base() {
    let team = Team::new();
    team.join("a").speckit("step").ok();
    team.sandbox.sh(
        r#"git init -q ../ci; cd ../ci; git remote add origin "file://$OUT/remote.git"; git config speckit.sync true
        git fetch -q --depth 1 "file://$OUT/remote.git" main; git checkout -q --detach FETCH_HEAD"#,
    );
    let ci = team.member("ci");
    assert_eq!(ci.speckit("next --claim --json").ok().json()["tasks"][0], "T003");
    ci.worktree(FEATURE).sh(&format!("{}; git speckit done", crate::claims::work("T003")));
    assert_eq!(team.join("fresh").accepted().len(), 2);
}
