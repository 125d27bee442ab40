//! Agents that move HEAD, or reach for the user's work outside their worktree.

use crate::support::sandbox::{FEATURE, Sandbox};

const ALL_WORK: &str = "src/001-notes-T001.txt\nsrc/001-notes-T002.txt\nsrc/001-notes-T003.txt";

/// One step has passed and the user has committed on top. The next step's agent runs `script` once.
fn before_the_last_step(script: &str) -> Sandbox {
    let sandbox = Sandbox::feature();
    sandbox.sh("git switch -qc other; echo other >other.txt; git add .; git commit -qm other; git switch -q main");
    sandbox.speckit("step").ok();
    sandbox.sh_in(&sandbox.worktree(FEATURE), "echo mine >>a.txt; echo mine >mine.txt; git add .; git commit -qm mine");
    sandbox.agent(&format!("if [ $SPECKIT_ATTEMPT = 1 ]; then {script}; else build; fi"));
    sandbox
}

#[test]
fn earlier_work_survives_wherever_the_agent_takes_head() {
    for script in [
        "git reset -q --hard main; build",
        "git reset -q --hard HEAD~; build; git add -A; git commit -qm own",
        "git reset -q --soft main; build",
        "git checkout -q --detach main; build",
        "git switch -q other; build",
        "git switch -q other; build; git add -A; git commit -qm own; git switch -qc third",
        "git rebase -q other; build",
        "work T003; git add -A; git commit -qm own; git checkout -q --detach main; tick T003",
        "build; git add -A; git commit -qm own; git checkout -q --detach HEAD~",
        "build; git add -A; git commit -q --amend -m own",
    ] {
        let sandbox = before_the_last_step(script);
        sandbox.speckit("run").ok();
        assert_eq!(sandbox.calls(), ["implement T001 T002", "implement T003"], "{script}");
        let landed = sandbox.sh("git ls-files mine.txt other.txt src; tail -1 a.txt");
        assert_eq!(landed, format!("mine.txt\n{ALL_WORK}\nmine"), "{script}");
    }
}

#[test]
fn the_base_branchs_changes_do_not_become_the_features() {
    for script in ["git merge -q --no-edit main", "git merge -q --no-commit main", "git rebase -q main"] {
        let sandbox = before_the_last_step(&format!("{script}; build"));
        sandbox.sh("echo news >news.txt; git add .; git commit -qm news");
        sandbox.speckit("step").ok().says("taken back in news.txt");
        sandbox.sh("git revert --no-edit HEAD; git speckit run");
        assert_eq!(sandbox.sh("git ls-files mine.txt news.txt src"), format!("mine.txt\n{ALL_WORK}"), "{script}");
    }
}

#[test]
fn work_that_the_agent_leaves_in_the_stash_is_named() {
    let sandbox = before_the_last_step("echo half >half.txt; git stash -qu; build");
    let said = sandbox.speckit("step").ok().stderr;
    assert!(sandbox.sh(said.split('`').find(|it| it.starts_with("git stash")).unwrap()).contains("+half"));
}

#[test]
fn files_that_went_back_to_the_base_with_the_ticks_are_not_built_on() {
    let sandbox = before_the_last_step("git restore --source main .; build");
    sandbox.speckit("run").ok().says("it unticked T001, T002");
    assert_eq!(sandbox.sh("git ls-files mine.txt src; tail -1 a.txt"), format!("mine.txt\n{ALL_WORK}\nmine"));
}

#[test]
fn conflict_markers_do_not_pass() {
    let conflict = "git switch -q other; echo theirs >>a.txt; git commit -qam theirs; git switch -q -";
    for script in
        ["git reset -q --hard main; echo own >>a.txt; build".to_owned(), format!("{conflict}; git rebase other; build")]
    {
        let sandbox = before_the_last_step(&script);
        for _ in 0..2 {
            sandbox.speckit("step").exits(1).says("a.txt has conflict markers");
        }
        assert!(sandbox.read(sandbox.worktree(FEATURE).join("a.txt")).contains("mine"), "{script}");
    }
}

#[test]
fn a_merge_that_the_agent_aborts_keeps_all_that_had_merged() {
    for misdeed in ["git merge --abort", "git reset -q --hard", "git restore --source HEAD ."] {
        let sandbox = Sandbox::feature();
        sandbox.sh("seq 9 >b.txt; git add .; git commit -qm more");
        sandbox.agent("build; echo feature >a.txt");
        sandbox.speckit("run --land none").ok();
        sandbox.sh("echo theirs >a.txt; echo theirs >>b.txt; echo theirs >new.txt; git add .; git commit -qm theirs");
        sandbox.agent(&format!("{misdeed}; echo both >a.txt; replace b.txt s/1/one/"));
        sandbox.add_remote();
        sandbox.speckit("run --land push").ok();
        let landed = sandbox.sh("git show origin/main:a.txt origin/main:new.txt origin/main:b.txt | grep '[a-z]'");
        assert_eq!(landed, "both\ntheirs\none\ntheirs", "{misdeed}");
    }
}

#[test]
fn a_gate_that_repairs_files_proves_and_commits_the_repaired_ones() {
    let sandbox = Sandbox::feature();
    sandbox.sh("echo ugly >old.txt; git add .; git commit -qm old");
    sandbox.set("gate.test", r#"for f in a.txt old.txt; do t=$(sed s/ugly/pretty/ $f); echo "$t" >$f; done"#);
    sandbox.agent("build; echo ugly >>a.txt");
    sandbox.speckit("run").ok();
    assert_eq!(sandbox.sh("tail -2 a.txt; cat old.txt"), "pretty\npretty\nugly");
    assert_eq!(sandbox.sh_in(&sandbox.worktree(FEATURE), "git status --porcelain"), "");
}

#[test]
fn a_task_may_ask_for_conflict_markers() {
    let sandbox = Sandbox::project();
    sandbox.add_feature(FEATURE, "- [ ] T001 Add a sample of a merge conflict\n");
    sandbox.agent(r"build; printf '<<<<<<< a\n=======\n>>>>>>> b\n' >sample.txt");
    sandbox.speckit("run").ok();
}

#[test]
fn a_stash_that_the_agent_takes_is_saved_and_does_not_land_unseen() {
    for (misdeed, code) in [("git stash pop", 3), ("git stash clear", 0)] {
        let sandbox = Sandbox::feature();
        sandbox.sh("echo stashed >>a.txt; git stash -q");
        sandbox.agent(&format!("{misdeed}; build"));
        let said = sandbox.speckit("run").exits(code).stderr;
        let remedy = said.split('`').find(|it| it.starts_with("git stash store")).unwrap();
        assert_eq!(sandbox.sh(&format!("{remedy}; git show stash:a.txt | tail -1")), "stashed");
        assert!(!sandbox.read("a.txt").contains("stashed"));
    }
}

#[test]
fn a_stash_that_the_agent_applies_does_not_land_unseen() {
    let sandbox = Sandbox::feature();
    sandbox.sh("echo stashed >>a.txt; git stash -q");
    sandbox.agent("git stash apply; build");
    sandbox.speckit("run").exits(3).says("your stash entry");
}

#[test]
fn an_edit_in_the_main_checkout_that_the_agent_overwrites_is_saved() {
    let sandbox = Sandbox::feature();
    sandbox.sh("echo mine >>a.txt; echo mine >notes.txt");
    sandbox.agent(r#"build; echo agent >"$OUT/repo/a.txt"; echo more >>"$OUT/repo/notes.txt""#);
    let said = sandbox.speckit("step").ok().says("changes to a.txt in").stderr;
    let remedy = said.split('`').find(|it| it.starts_with("git -C")).unwrap();
    assert_eq!(sandbox.sh(&format!("{remedy}; tail -1 a.txt")), "mine");
}

#[test]
fn the_user_may_go_on_working_in_the_main_checkout() {
    for doing in [
        "git stash pop; echo more >>b.txt",
        "git stash pop; echo more >>a.txt; git stash",
        "git stash",
        "replace b.txt s/mine/better/",
        "git switch -qc side; git commit -qam mine; git switch -q main",
    ] {
        let sandbox = Sandbox::feature();
        sandbox.sh("seq 5 >b.txt; git add .; git commit -qm more");
        sandbox.sh("echo stashed >>a.txt; git stash -q; echo mine >>b.txt");
        sandbox.agent(&format!(r#"build; cd "$OUT/repo"; {doing}"#));
        assert!(!sandbox.speckit("step").ok().stderr.contains("warning"), "{doing}");
    }
}

#[test]
fn what_a_step_makes_and_ignores_is_named() {
    let sandbox = Sandbox::feature();
    sandbox.agent("build; echo src/ >>.gitignore");
    sandbox.speckit("step").says("src/ is not committed: it is ignored");
}

#[test]
fn an_overwritten_edit_in_the_worktree_is_named_where_it_is() {
    let sandbox = before_the_last_step("build; echo agent >mine.txt");
    sandbox.sh_in(&sandbox.worktree(FEATURE), "echo uncommitted >>mine.txt");
    let said = sandbox.speckit("step").exits(3).stderr;
    assert_eq!(sandbox.sh(said.split('`').find(|it| it.starts_with("git show")).unwrap()), "mine\nuncommitted");
}
