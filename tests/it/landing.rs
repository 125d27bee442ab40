//! Landing on the local base branch, and by pushing to a remote that has no forge.

use crate::support::sandbox::{FEATURE, Sandbox, TASKS, TASKS_PATH};

/// A feature that is finished, has changed the first line of a.txt, and has not landed.
fn finished() -> Sandbox {
    let sandbox = Sandbox::feature();
    sandbox.agent("build; replace a.txt s/^one/feature/");
    sandbox.speckit("run --land none").ok().says("git speckit land 001-notes");
    sandbox
}

#[test]
fn the_gates_run_on_the_result_of_bringing_the_base_in() {
    let sandbox = finished();
    let remote = sandbox.add_remote();
    sandbox.sh("echo later >>a.txt; git commit -qam later; echo mine >notes.txt");
    let (runs, published) = (sandbox.gate_runs(), sandbox.sh_in(&remote, "git for-each-ref"));
    sandbox.speckit("run").ok().ends_with("FEATURE_COMPLETE: 001-notes");
    assert_eq!(sandbox.gate_runs(), runs + 1);
    assert_eq!(
        sandbox.sh("sed -n '1p;$p' a.txt; git status --porcelain; git log -2 --format=%s"),
        "feature\nlater\n?? notes.txt\nfeat(notes): Notes\nlater"
    );
    sandbox.sh("git notes --ref=speckit-gates show 'main^{tree}'");
    assert_eq!(sandbox.sh_in(&remote, "git for-each-ref"), published, "nothing is pushed");
}

#[test]
fn a_base_that_breaks_the_feature_calls_for_a_fix_and_lands_nothing_red() {
    let sandbox = finished();
    sandbox.write("broken", "clash");
    sandbox.commit();
    let base = sandbox.sh("git rev-parse main");
    sandbox.speckit("run").exits(3);
    assert_eq!((sandbox.sh("git rev-parse main"), sandbox.calls()[2..].to_vec()), (base, vec!["fix".to_owned(); 3]));
    sandbox.agent("rm broken");
    sandbox.speckit("unblock").ok();
    sandbox.speckit("run").ok();
    assert!(!sandbox.repo.join("broken").exists());
}

#[test]
fn a_conflict_blocks_with_nothing_half_done() {
    for commit in ["git commit -qam clash", "true"] {
        let sandbox = finished();
        sandbox.sh(&format!("sed s/^one/base/ a.txt >t; mv t a.txt; {commit}"));
        let state =
            || sandbox.sh("git for-each-ref refs/heads; git status; cat a.txt; git -C ../repo.worktrees/* status");
        let before = state();
        sandbox.speckit("run").exits(3).says("a.txt");
        assert_eq!(state(), before);
        assert_eq!(sandbox.status(FEATURE)["state"], "blocked");

        sandbox.sh("git checkout -q -- a.txt; git -C ../repo.worktrees/* merge -q -X ours main");
        sandbox.speckit("run").ok();
    }
}

#[test]
fn an_ignored_file_in_the_way_is_not_overwritten() {
    let sandbox = finished();
    sandbox.sh("mkdir src; echo src >.git/info/exclude; echo mine >src/001-notes-T001.txt");
    sandbox.speckit("land").exits(1).says("001-notes-T001.txt");
    assert_eq!(sandbox.read("src/001-notes-T001.txt"), "mine\n");
}

#[test]
fn land_refuses_open_tasks() {
    Sandbox::feature().speckit("land").exits(3).says("not ready to land");
}

#[test]
fn a_landing_can_be_undone_and_done_again() {
    let sandbox = Sandbox::project();
    sandbox.add_feature(FEATURE, TASKS);
    sandbox.speckit("run").ok();
    sandbox.speckit("undo").ok();
    assert_eq!(
        (sandbox.sh("git log --format=%s; git status --porcelain"), sandbox.read(TASKS_PATH)),
        ("start\n?? specs/".into(), TASKS.into())
    );
    assert_eq!(sandbox.json("next")["step"], "land");
    sandbox.speckit("run").ok();
    assert_eq!((sandbox.calls().len(), sandbox.sh("git status --porcelain")), (2, String::new()));
}

#[test]
fn a_feature_merged_by_hand_is_done() {
    let sandbox = finished();
    sandbox.sh("git merge -q --squash feature/001-notes; git commit -qm 'by hand'");
    assert_eq!(sandbox.status(FEATURE)["state"], "done");
    sandbox.speckit("run 001").ok().ends_with("FEATURE_COMPLETE: 001-notes");
    assert_eq!((sandbox.events("landed").len(), sandbox.sh("git log -1 --format=%s")), (1, "by hand".into()));
}

#[test]
fn a_task_added_after_landing_opens_the_feature_again() {
    let sandbox = Sandbox::feature();
    sandbox.speckit("run").ok();
    sandbox.sh("echo '- [ ] T004 Sort them' >>specs/001-notes/tasks.md; git commit -qam more");
    sandbox.speckit("run").ok();
    assert_eq!(sandbox.calls().last().unwrap(), "implement T004");
    assert!(sandbox.read(TASKS_PATH).ends_with("- [x] T004 Sort them\n"));
}

#[test]
fn a_base_of_another_name_on_another_remote_is_found() {
    let sandbox = Sandbox::project_with("-b develop");
    sandbox.add_feature(FEATURE, TASKS);
    sandbox.commit();
    sandbox.sh("git clone -q --bare . ../remote.git; git clone -q -o upstream ../remote.git ../clone; git -C ../clone remote set-head upstream -d");
    sandbox.speckit_in(&sandbox.root.join("clone"), "run --land push").ok();
    assert_eq!(sandbox.sh("git -C ../remote.git log --all --format='%D %s' -1"), "HEAD -> develop feat(notes): Notes");
}

#[test]
fn push_resolves_a_conflict_with_the_remote_and_never_forces() {
    let sandbox = finished();
    sandbox.add_remote();
    sandbox.sh("git -C ../remote.git config receive.denyNonFastForwards true
                git clone -q ../remote.git ../other; cd ../other; sed s/^one/other/ a.txt >t; mv t a.txt; git commit -qam other; git push -q");
    let tip = sandbox.sh("git rev-parse feature/001-notes");
    sandbox.agent("true");
    sandbox.speckit("step --land push").exits(1).says("a.txt still has conflict markers");
    assert_eq!(
        sandbox.sh_in(
            &sandbox.worktree(FEATURE),
            "git status --porcelain; git rev-parse HEAD; ! git rev-parse -q --verify MERGE_HEAD"
        ),
        tip
    );

    sandbox.agent("git show HEAD:a.txt | sed 's/^feature/both/' >a.txt");
    sandbox.speckit("run --land push").ok();
    assert_eq!(sandbox.calls().last().unwrap(), "resolve");
    assert_eq!(sandbox.sh("git -C ../remote.git log --format=%s -2; head -1 a.txt"), "feat(notes): Notes\nother\nboth");
}

#[test]
fn other_repository_formats_run_the_same() {
    let has_reftable =
        Sandbox::empty().sh("git init -q --ref-format=reftable 2>/dev/null && echo yes || true") == "yes";
    for options in ["--object-format=sha256"].into_iter().chain(has_reftable.then_some("--ref-format=reftable")) {
        let sandbox = Sandbox::project_with(options);
        sandbox.speckit("run --describe 'Keep notes'").ok();
        sandbox.speckit("undo").ok();
        assert_eq!(sandbox.json("next")["step"], "land", "{options}");
    }
}

#[test]
fn files_that_a_failed_landing_left_half_written_are_not_taken_for_the_users() {
    let sandbox = finished();
    sandbox.hook(
        "reference-transaction",
        r#"grep -q ORIG_HEAD && [ $PWD = "$OUT/repo" ] || exit 0
        mkdir -p src; : >src/001-notes-T001.txt; printf feat >a.txt; exit 1"#,
    );
    sandbox.speckit("land").exits(1);
    sandbox.sh("rm .git/hooks/reference-transaction; echo mine >src/001-notes-T002.txt");
    sandbox.speckit("land").exits(3).says("changes to src/001-notes-T002.txt in");
    sandbox.sh("rm src/001-notes-T002.txt; git speckit land");
    assert_eq!(
        sandbox.sh("git status --porcelain; head -1 a.txt; git speckit undo >/dev/null; head -1 a.txt"),
        "feature\none"
    );
}
