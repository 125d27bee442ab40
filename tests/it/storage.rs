//! The storage format: its description, its fixture, and that git is the only store.

use std::path::Path;

use git_speckit::store::{Happened, Local, State, key};
use serde_json::{Value, json};

use crate::support::sandbox::{FEATURE, Sandbox};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Every constant that `schema` allows for a field `type`.
fn types_in(schema: &Value, found: &mut Vec<String>) {
    found.extend(schema["properties"]["type"]["const"].as_str().map(str::to_owned));
    let inner = schema.as_object().into_iter().flat_map(|fields| fields.values());
    inner.chain(schema.as_array().into_iter().flatten()).for_each(|inner| types_in(inner, found));
}

#[test]
fn the_description_has_every_event_and_every_kind_of_local_ref() {
    let page = std::fs::read_to_string(Path::new(ROOT).join("docs/storage.md")).unwrap();
    let has_row = |section: &str, start: &str| {
        let rows = page.split("\n## ").find(|it| it.starts_with(section)).unwrap().split("\n### ").next().unwrap();
        rows.lines().filter_map(|row| row.split('|').nth(1)).any(|cell| cell.contains(start))
    };
    let mut types = Vec::new();
    types_in(schemars::schema_for!(Happened).as_value(), &mut types);
    assert!(["step_passed", "paused", "idea"].iter().all(|known| types.iter().any(|it| it == known)), "{types:?}");
    for name in types {
        assert!(has_row("Events", &format!("`{name}`")), "describe the event {name} in docs/storage.md");
    }
    for prefix in Local::ALL.iter().map(|kind| kind.prefix()) {
        let folder = prefix.replace("refs/speckit/local/", "`");
        assert!(has_row("Local refs", &folder), "describe {prefix} in docs/storage.md");
    }
}

/// What the Look commands say, with the repository's own place left out.
fn answers(sandbox: &Sandbox, folder: &Path) -> Vec<String> {
    let commands = ["status", "tasks", "next 002", "log", "graph 002", "why src/001-notes-T001.txt:1"];
    let commands = commands.into_iter().chain(["verify --check", "worktree restore", "checkpoint --list"]);
    let answer = |command| sandbox.speckit_in(folder, &format!("{command} --json")).ok().stdout;
    commands.map(answer).map(|text| text.replace(&*folder.to_string_lossy(), "")).collect()
}

#[test]
fn the_local_folder_holds_no_state_and_a_mirror_holds_it_all() {
    let sandbox = Sandbox::feature();
    sandbox.add_feature("002-tags", "- [ ] T001 Add tags\n");
    sandbox.commit();
    sandbox.speckit(&format!("run {FEATURE}")).ok();
    sandbox.speckit(&format!("worktree remove {FEATURE}")).ok();
    sandbox.agent("build; touch broken");
    sandbox.speckit("step 002").exits(1);
    sandbox.speckit("block 002 -m why").ok();
    let expected = answers(&sandbox, &sandbox.repo);
    sandbox.sh("rm -r .git/speckit");
    assert_eq!(answers(&sandbox, &sandbox.repo), expected);

    // Nothing is left but the mirror, from which the same places are made again.
    sandbox.sh_in(
        &sandbox.root,
        "git clone -q --mirror --no-local repo mirror.git; rm -rf repo repo.worktrees
         mkdir repo; mv mirror.git repo/.git; cd repo
         git config core.bare false; git config --remove-section remote.origin; git reset -q --hard
         git worktree add -q ../repo.worktrees/002-tags feature/002-tags",
    );
    let worktree = sandbox.worktree("002-tags");
    assert_eq!(answers(&sandbox, &sandbox.repo), expected);
    sandbox.sh_in(&worktree, "git restore --source refs/speckit/local/kept/linked-002-tags src broken");
    sandbox.agent("rm broken");
    sandbox.speckit("unblock 002").ok();
    sandbox.speckit("run 002").ok();
    assert_eq!(sandbox.calls().last().unwrap(), "fix T001");
}

/// The repository that `tests/fixtures/format-1/make.sh` left, with the worktrees that it had. Every
/// later version has to pass these tests with the same bundle.
mod format_1 {
    use super::*;

    fn repository() -> Sandbox {
        let sandbox = Sandbox::project();
        sandbox.set("unit", "task");
        sandbox.set("skip", "clarify,research,checklist,analyze,review,reflect");
        let bundle = shell_words::quote(&format!("{ROOT}/tests/fixtures/format-1/repository.bundle")).into_owned();
        sandbox.sh(&format!(
            "git fetch -q --update-head-ok {bundle} '+refs/*:refs/*'; git reset -q --hard
             git worktree add -q ../repo.worktrees/002-halfway feature/002-halfway
             git worktree add -q ../repo.worktrees/003-killed feature/003-killed
             git -C ../repo.worktrees/002-halfway restore --source refs/speckit/local/kept/linked-002-halfway src broken
             git -C ../repo.worktrees/003-killed restore --source refs/speckit/local/running/linked-003-killed ."
        ));
        sandbox
    }

    fn states(sandbox: &Sandbox, folder: &Path) -> Value {
        let features = sandbox.speckit_in(folder, "status --json").ok().json()["features"].take();
        let row = |it: &Value| json!([it["id"], it["state"], it["tasks"]["done"]]);
        features.as_array().unwrap().iter().filter(|it| it["id"] != "006-held").map(row).collect()
    }

    #[test]
    fn it_reads_as_it_did() {
        let sandbox = repository();
        let expected = json!([
            ["001-landed", "done", 3],
            ["002-halfway", "active", 1],
            ["003-killed", "active", 0],
            ["004-cleared", "todo", 0],
            ["005-shared", "active", 1],
            ["007-team", "active", 3],
            ["008-export-notes-files", "active", 1],
        ]);
        assert_eq!(states(&sandbox, &sandbox.repo), expected);
        sandbox.speckit("log").ok().says("landed as").says("void, as its claim was taken over");
        assert_eq!(sandbox.speckit("log --json").ok().stdout.lines().count(), 102);
        sandbox.speckit("why src/001-landed-T001.txt:1").ok().says("Add the store").says("FR-001").says("test passed");
        sandbox.speckit("verify --check main").ok();
        sandbox.speckit("report").ok().says("007-team");
        sandbox.speckit("doctor --offline").ok().says("all readable").says("none missing");
        sandbox.speckit("gc").ok();
        assert_eq!(states(&sandbox, &sandbox.repo), expected);
    }

    /// Whether `now` has every field of `then`, with the same value.
    fn has_all_of(now: &Value, then: &Value) -> bool {
        match (now, then) {
            (Value::Object(now), Value::Object(then)) => {
                then.iter().all(|(name, then)| now.get(name).is_some_and(|now| has_all_of(now, then)))
            }
            (Value::Array(now), Value::Array(then)) => {
                now.len() == then.len() && now.iter().zip(then).all(|(now, then)| has_all_of(now, then))
            }
            _ => now == then,
        }
    }

    /// `events.jsonl` has a record of each type as it was first written. Lines are added, and never changed.
    #[test]
    fn every_type_of_event_reads_whole() {
        let lines = std::fs::read_to_string(format!("{ROOT}/tests/fixtures/format-1/events.jsonl")).unwrap();
        let (sandbox, mut unseen) = (Sandbox::feature(), Vec::new());
        types_in(schemars::schema_for!(Happened).as_value(), &mut unseen);
        for line in lines.lines() {
            let record: Value = serde_json::from_str(line).unwrap();
            sandbox.write("../message", format!("event\n\n{line}\n"));
            let name = format!("refs/speckit/features/{}", key(record["event"]["feature"].as_str().unwrap()));
            sandbox.sh(&format!("git update-ref {name} $(git commit-tree $(git mktree </dev/null) <../message)"));
            let shown = sandbox.json("log");
            sandbox.sh(&format!("git update-ref -d {name}"));
            assert!(has_all_of(&shown, &record["event"]), "{line} reads as {shown}");
            let state: State = serde_json::from_value(record["state"].clone()).unwrap();
            assert!(has_all_of(&json!(state), &record["state"]), "the state of {line}");
            unseen.retain(|name| record["event"]["type"] != *name);
        }
        assert_eq!(unseen, ["void"], "add a record of each new type");
    }

    #[test]
    fn what_it_saved_comes_back() {
        let sandbox = repository();
        let worktree = sandbox.worktree("002-halfway");
        let listed = sandbox.speckit_in(&worktree, "checkpoint --list --json").ok().json()["checkpoints"].take();
        let mine = listed.as_array().unwrap().iter().find(|it| it["label"] == "mine").unwrap();
        sandbox.speckit_in(&worktree, "undo").ok();
        assert_eq!(sandbox.sh_in(&worktree, "git status --porcelain"), "");
        sandbox.speckit_in(&worktree, &format!("rollback {}", mine["id"])).ok();
        let files = sandbox.sh_in(&worktree, "git show :mine.txt; cat mine.txt; ls -l mine.txt | cut -c1-10");
        assert_eq!(files, "staged\nunstaged\n-rw-------");

        sandbox.speckit("undo").ok();
        assert_eq!(sandbox.status("004")["tasks"]["done"], 1);
        sandbox.speckit("worktree restore 001-landed").ok();
        assert_eq!(sandbox.read(sandbox.worktree("001-landed").join("dev.log")), "private\n");
    }

    #[test]
    fn its_runs_go_on_and_its_state_syncs() {
        let sandbox = repository();
        sandbox.agent("rm -f broken; build");
        sandbox.speckit("run 003 --land local").ok();
        sandbox.speckit("run 002 --land local").ok();
        assert_eq!(sandbox.calls(), ["implement T002", "implement T003", "fix T002", "implement T003"]);

        // The remote as it was last seen.
        sandbox.sh("git init -q --bare ../remote.git; git remote add origin \"$OUT/remote.git\"; seen=refs/speckit/remotes/origin
             git push -q origin \"$seen/features/*:refs/speckit/features/*\" \"$seen/claims/*:refs/speckit/claims/*\" \
                 \"$seen/notes/*:refs/notes/*\" \"$seen/heads/*:refs/heads/*\"
             git clone -q ../remote.git ../other");
        let other = sandbox.root.join("other");
        sandbox.speckit_in(&other, "sync").ok();
        sandbox.speckit_in(&other, "block 002 -m elsewhere").ok();
        sandbox.sh("git push -q origin main");
        sandbox.speckit("sync").ok().says("In sync");
        sandbox.speckit_in(&other, "sync").ok().says("In sync");
        assert_eq!(sandbox.speckit_in(&other, "log --json").ok().stdout, sandbox.speckit("log --json").ok().stdout);
    }
}
