//! Two features with one number, and `renumber`.

use crate::support::sandbox::{Ran, Sandbox, TASKS};
use crate::support::team::Team;

fn ids(status: Ran) -> Vec<String> {
    status.ok().json()["features"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["id"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn a_clash_from_working_apart_is_reported_and_ended_for_every_clone() {
    let team = Team::new();
    let (a, b) = (team.join("a"), team.join("b"));
    for (clone, name) in [(&a, "login"), (&b, "search")] {
        clone.go_offline();
        clone.sh("git config speckit.sync false");
        clone.speckit(&format!("run --describe {name} --max-iterations 2")).exits(5);
        clone.go_online();
        clone.sh("git config speckit.sync true");
    }
    a.sync();
    b.speckit("sync")
        .ok()
        .says("Same number: 002-login, 002-search")
        .ends_with("Next: git speckit renumber 002-search");
    assert_eq!(a.sync()["next"], "git speckit renumber 002-search");
    a.speckit("renumber 002").exits(1).says("ambiguous_feature");

    // The other clone still has the old branch, in a worktree.
    a.speckit("renumber search").ok().says("specs/003-search on feature/003-search");
    assert_eq!(b.sync()["clashes"], serde_json::json!([]));
    for clone in [&a, &b, &team.join("fresh")] {
        assert_eq!(ids(clone.speckit("status --json")), ["001-notes", "002-login", "003-search"]);
        assert_eq!(clone.status("003")["cost"]["agent_calls"], 2);
    }
    b.speckit("run 003 --land push").ok();
    a.speckit("run 002 --land push").ok();
    assert_eq!(team.remote().sh("git ls-tree --name-only main:specs | xargs"), "001-notes 002-login 003-search");
    assert_eq!(team.sandbox.calls()[4..6], ["tasks", "implement T001"]);
}

#[test]
fn uncommitted_work_and_settings_come_along() {
    let sandbox = Sandbox::project();
    sandbox.sh("git switch -qc 001-notes; git config speckit.001-notes.land none");
    sandbox.add_feature("001-notes", TASKS);
    sandbox.speckit("step").ok();
    sandbox.agent("case $SPECKIT_STEP in fix) rm broken ;; *) build; touch broken ;; esac");
    sandbox.speckit("step").exits(1);
    sandbox.sh("cd specs/001-notes; echo Mine. >>plan.md; git add plan.md; echo kept >my.log; echo mine >>../../a.txt");

    sandbox.speckit("renumber 1 7").ok();
    sandbox.speckit("undo").ok();
    let status = "## 007-notes\n M a.txt\nM  specs/007-notes/plan.md\n?? broken\n?? src/001-notes-T003.txt";
    assert_eq!(sandbox.sh("git status -sb"), status);
    assert_eq!(sandbox.sh("ls specs; cat specs/*/my.log; git branch --list '001*'"), "007-notes\nkept");
    sandbox.speckit("run").ok().says("git speckit land 007-notes");
    assert_eq!(sandbox.sh("git status -s; git ls-files src | grep -c ."), " M a.txt\n3");
}

#[test]
fn a_number_that_is_in_use_or_on_the_base_branch_stays() {
    let sandbox = Sandbox::feature();
    sandbox.speckit("renumber 1").exits(1).says("its folder is on main");
    sandbox.speckit("step --describe tags").ok();
    sandbox.speckit("renumber tags 1").exits(1).says("001-notes has the number 001");
    sandbox.sh("git speckit renumber tags; git speckit renumber tags 2; git speckit claim 2");
    sandbox.speckit("renumber tags").exits(4);
    assert_eq!(ids(sandbox.speckit("status --json")), ["001-notes", "002-tags"]);
}

#[test]
fn a_folder_that_is_not_committed_moves_too_and_the_old_number_names_nothing() {
    for before in ["true", "git speckit step", "git add specs; git speckit step"] {
        let sandbox = Sandbox::project();
        sandbox.add_feature("002-b", TASKS);
        sandbox.sh(before);
        sandbox.speckit("renumber 002-b 7").ok();
        assert_eq!(ids(sandbox.speckit("status --json")), ["007-b"]);
        for command in ["clear 003-b --yes", "undo 003-b", "run 003-b"] {
            sandbox.speckit(command).exits(1).says("unknown_feature").says("Did you mean 007-b?");
        }
        sandbox.speckit("run 7-b").ok();
        assert_eq!((sandbox.sh("git status --porcelain; ls specs"), sandbox.calls().len()), ("007-b".into(), 2));
    }
}
