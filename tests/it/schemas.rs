//! What the commands really print, checked against `schemas/` by an independent validator.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use crate::pull_requests::add_forge;
use crate::support::forge::Kind;
use crate::support::idea::IDEA;
use crate::support::outside::program;
use crate::support::sandbox::{FEATURE, Finish, Sandbox, TASKS};

/// Outputs by the name of their schema.
#[derive(Default)]
struct Outputs(BTreeMap<String, Vec<Value>>);

impl Outputs {
    /// Runs each line with `--json`. One that starts with `!` has to print an error and nothing else.
    fn gather(&mut self, sandbox: &Sandbox, folder: &Path, lines: &[&str]) {
        let commands = crate::generated::commands();
        for line in lines {
            let ran = sandbox.speckit_in(folder, &format!("--json {}", line.trim_start_matches('!')));
            let is_called = |path: &&Vec<String>| format!("{line} ").starts_with(&(path.join(" ") + " "));
            let name =
                commands.iter().map(|(path, _)| path).rfind(is_called).map_or("error".to_owned(), |it| it.join("-"));
            assert!(!ran.stdout.is_empty(), "{line}: {ran:?}");
            self.add(&name, &ran.stdout);
        }
    }

    fn add(&mut self, name: &str, lines: &str) {
        self.0.entry(name.to_owned()).or_default().extend(lines.lines().map(|it| serde_json::from_str(it).unwrap()));
    }
}

fn of_a_feature(outputs: &mut Outputs) {
    let mut sandbox = Sandbox::feature();
    let (repo, worktree) = (sandbox.repo.clone(), sandbox.worktree(FEATURE));
    sandbox.add_feature("002-search", &TASKS.replace("T002", "T002 [P]"));
    sandbox.commit();
    sandbox.add_remote();
    sandbox.set("notify", "cat >>\"$OUT/notifications\"");
    sandbox.write("../bin/crontab", "#!/bin/sh\n[ \"$1\" = -l ] || cat >/dev/null\n");
    sandbox.sh("chmod +x ../bin/crontab");
    sandbox.env.insert("PATH".to_owned(), format!("{}/bin:{}", sandbox.root.display(), sandbox.env["PATH"]));
    let mut run = |folder: &Path, lines: &[&str]| outputs.gather(&sandbox, folder, lines);
    run(&repo, &["init", "completions fish", "demo ../demo", "!status 9", "!no-such-command", "doctor", "gc"]);
    run(&repo, &["status", "next", "tasks", "tasks --file specs/001-notes/tasks.md", "graph 1", "run 1 --dry-run"]);
    run(&repo, &["worktree add 1", "block 1 -m why", "run 1", "unblock 1", "next 1 --claim"]);
    sandbox.sh_in(&worktree, "echo 1 >new.txt; sed 's/\\[ \\] T00\\([12]\\)/[x] T00\\1/' specs/001-*/tasks.md >../t; cp ../t specs/001-*/tasks.md");
    run(
        &worktree,
        &["progress -m half", "done", "checkpoint", "claim 1", "release", "discover -m More", "approve", "pause"],
    );
    run(&worktree, &["step", "diff", "rollback", "undo", "undo 1", "undo 1", "checkpoint --list"]);
    run(
        &repo,
        &[
            "watch",
            "worktree list",
            "watch --gate --stale development=0,tests=0",
            "status 1",
            "verify",
            "verify --check",
        ],
    );
    run(&repo, &["run 2 --jobs 2 --land none", "land 2", "why src/002-search-T001.txt:1", "sync"]);
    sandbox.sh("git worktree add -q -b topic ../topic; git -C ../topic commit -q --allow-empty -m Begin");
    run(&repo, &["watch adopt ../topic", "watch claim ../topic resume"]);
    run(&sandbox.root.join("topic"), &["watch work"]);
    run(
        &repo,
        &["watch schedule install --gate-only --with cron", "watch schedule status", "watch schedule uninstall"],
    );
    run(&repo, &["worktree remove 002-search", "worktree restore", "worktree restore 002-search", "complete 2"]);
    run(&repo, &["clear 1 --yes", "undo", "report", "log", "init --uninstall"]);
    outputs.add("notification", &sandbox.read("../notifications"));
}

fn of_an_idea(outputs: &mut Outputs) {
    let sandbox = Sandbox::for_idea("open-ended");
    let new = format!("new {IDEA}");
    let lines = [
        &new,
        "next",
        "status",
        "answer 1 'On disk'",
        "answer 1 full",
        "answer 1 1 --no-run",
        "run",
        "approve 1",
        "renumber 1",
        "log",
    ];
    outputs.gather(&sandbox, &sandbox.repo, &lines);
}

fn of_a_pull_request(outputs: &mut Outputs) -> Option<()> {
    let mut sandbox = Sandbox::project();
    let forge = add_forge(&mut sandbox, Kind::GitHub)?;
    sandbox.sh("git worktree add -q -b topic ../topic; cd ../topic; git commit -q --allow-empty -m Begin; git push -q origin topic");
    forge.open("topic", "main");
    outputs.gather(&sandbox, &sandbox.root.join("topic"), &["handoff --run 7", "watch", "log"]);
    Some(())
}

#[test]
fn real_outputs_are_valid() {
    let Some(_) = program("jsonschema") else { return };
    let mut outputs = Outputs::default();
    of_a_feature(&mut outputs);
    of_an_idea(&mut outputs);
    let has_forge = of_a_pull_request(&mut outputs).is_some();

    // One document and one schema, because the validator is slow to start.
    let mut properties = json!({});
    for (name, mut schema) in git_speckit::ui::schemas::all() {
        assert!(outputs.0.contains_key(name) || (name == "handoff" && !has_forge), "nothing here prints {name}");
        schema["$id"] = format!("urn:git-speckit:{name}").into();
        properties[name] = json!({ "items": schema });
    }
    let schema = json!({ "$schema": "https://json-schema.org/draft/2020-12/schema", "properties": properties });
    let sandbox = Sandbox::empty();
    sandbox.write("schema.json", schema.to_string());
    let validate = |outputs: &Outputs| {
        sandbox.write("outputs.json", json!(outputs.0).to_string());
        let arguments = ["-F", "{error.json_path}: {error.message:.600}\n", "-i", "outputs.json", "schema.json"];
        sandbox.command(&sandbox.repo, "jsonschema").args(arguments).finish()
    };
    validate(&outputs).ok();
    outputs.0.get_mut("status").unwrap()[0]["features"][0]["state"] = "lost".into();
    validate(&outputs).exits(1).says("'lost' is not");
}
