//! `doctor` on healthy and on broken repositories.

use serde_json::Value;

use crate::support::sandbox::{FEATURE, Ran, Sandbox};

/// Each finding that is not `ok`, as its level and code.
fn problems(ran: &Ran) -> Vec<String> {
    let findings = ran.json()["findings"].take();
    let problem = |it: &Value| Some(format!("{} {}", it["level"].as_str()?, it["code"].as_str()?));
    for finding in findings.as_array().unwrap() {
        assert_eq!(finding["hint"].is_string(), finding["level"] != "ok", "{finding}");
    }
    findings.as_array().unwrap().iter().filter_map(problem).collect()
}

#[track_caller]
fn finds(sandbox: &Sandbox, options: &str, exit: i32, expected: &[&str]) -> Ran {
    let ran = sandbox.speckit(&format!("doctor --json {options}")).exits(exit);
    assert_eq!(problems(&ran), expected, "{}", ran.stdout);
    ran
}

fn with_hooks() -> Sandbox {
    let sandbox = Sandbox::feature();
    sandbox.speckit("init").ok();
    sandbox
}

fn add_program(sandbox: &mut Sandbox, name: &str, script: &str) {
    sandbox.write(&format!("../bin/{name}"), format!("#!/bin/sh\n{script}\n"));
    sandbox.sh(&format!("chmod +x ../bin/{name}"));
    sandbox.env.insert("PATH".into(), format!("{}/bin:{}", sandbox.root.display(), sandbox.env["PATH"]));
}

#[test]
fn a_healthy_repository_has_no_finding_and_is_not_changed() {
    let sandbox = Sandbox::feature();
    finds(&sandbox, "", 0, &["note no_hooks"]);
    sandbox.add_remote();
    for command in ["init --sync", "run --land local", "sync"] {
        sandbox.speckit(command).ok();
    }
    let before = sandbox.fingerprint();
    finds(&sandbox, "--fix", 0, &[]);
    sandbox
        .speckit("doctor")
        .ok()
        .says("test: sh check.sh")
        .says("origin answers")
        .ends_with("Next: git speckit status");
    assert_eq!(sandbox.fingerprint(), before);
}

#[test]
fn a_missing_or_corrupt_object_is_named_with_its_remedy_and_gc_deletes_nothing() {
    let sandbox = with_hooks();
    sandbox.sh("git speckit step; echo draft >mine.txt; git speckit checkpoint; rm mine.txt");
    for period in ["Checkpoints", "Logs"] {
        sandbox.set(&format!("keep{period}"), "1ms");
    }
    let (events, saved) = (format!("refs/speckit/features/{FEATURE}"), "refs/speckit/local/latest/main");
    let damages = ["rm -f $file", "rm -f $file; : >$file", "rm -f $file; echo junk >$file"];
    let objects = [
        (&*events, ""),
        (&*events, "~"),
        (&format!("refs/speckit/claims/{FEATURE}"), ""),
        ("refs/notes/speckit", "^{tree}"),
        (saved, "^{tree}"),
        (saved, ":mine.txt"),
    ];
    for ((name, object), damage) in objects.into_iter().zip(damages.iter().cycle()) {
        let file = sandbox.sh(&format!("git rev-parse '{name}{object}' | sed 's|..|.git/objects/&/|'"));
        sandbox.sh(&format!("file={file}; cp $file ../sound; {damage}"));
        let files = || sandbox.sh("find .git -type f ! -path '*/locks/*' -exec cksum {} + | sort");
        let before = files();
        let ran = sandbox.speckit("doctor --fix --json").exits(1).says(&format!("git update-ref -d {name}"));
        assert!(problems(&ran).iter().all(|it| it == "error damaged_objects"), "{}", ran.stdout);
        for command in ["gc", "gc --auto"] {
            sandbox.speckit(command).exits(1).says("nothing was deleted").says("missing or corrupt").says("git fsck");
        }
        assert_eq!(files(), before, "{name}{object}");
        sandbox.sh(&format!("rm -f {file}; mv ../sound {file}"));
    }
    finds(&sandbox, "", 0, &[]);
}

#[test]
fn the_remedies_for_damaged_objects_work() {
    let sandbox = with_hooks();
    sandbox.add_remote();
    sandbox.sh("git speckit sync; git speckit step; git clone -q --mirror --no-local ../remote.git ../copy");
    let log = sandbox.speckit("log").ok().stdout;
    let remove = |object: &str| sandbox.sh(&format!("rm $(git rev-parse '{object}' | sed 's|..|.git/objects/&/|')"));
    let restore = "git -C COPY pack-objects --all --stdout </dev/null | git unpack-objects";
    let events = format!("refs/speckit/features/{FEATURE}");
    for object in [&events, "main~"] {
        remove(object);
        sandbox.speckit("doctor").exits(1).says(restore);
        sandbox.sh(&restore.replace("COPY", "../copy"));
        finds(&sandbox, "", 0, &[]);
    }

    remove(&format!("{events}~"));
    for finding in sandbox.speckit("doctor --json").exits(1).json()["findings"].as_array().unwrap() {
        let commands = finding["hint"].as_str().unwrap_or_default().split('`');
        commands.filter(|it| it.starts_with("git update-ref")).for_each(|command| drop(sandbox.sh(command)));
    }
    sandbox.speckit("sync").ok();
    finds(&sandbox, "", 0, &[]);
    assert_eq!(sandbox.speckit("log").ok().stdout, log);
}

#[test]
fn every_wrong_setting_is_named_at_once_and_the_other_checks_still_run() {
    let sandbox = with_hooks();
    sandbox.write(".speckitconfig", "[speckit]\nagentCommand = evil\nlease = soon\n");
    sandbox.commit();
    for (key, value) in [("lease", "5m"), ("stepTimout", "5m"), ("maxRetries", "many"), ("mergeMethod", "mash")] {
        sandbox.set(key, value);
    }
    sandbox.set("gate.lint", "no-such-linter --all");
    let settings = ["warning ignored_setting", "warning bad_setting", "warning unknown_setting"];
    let errors = ["error bad_setting", "error bad_setting", "error gate_program_missing"];
    finds(&sandbox, "", 1, &[settings, errors].concat()).says("Did you mean speckit.stepTimeout?");
    sandbox.speckit("doctor").exits(1).says("speckit.mergeMethod is `mash`").says("3 problems stop work");
}

#[test]
fn an_old_git_and_a_logged_out_agent_are_errors_and_nothing_of_the_project_runs() {
    let mut sandbox = with_hooks();
    let team = "[speckit]\nagent = claude\nworktreeSetup = touch $OUT/ran\n[speckit \"gate\"]\nown = touch $OUT/ran\n";
    sandbox.write(".speckitconfig", team);
    sandbox.commit();
    sandbox.unset("agentCommand");
    let git = sandbox.sh("command -v git");
    add_program(&mut sandbox, "git", &format!("[ $1 != version ] || exec echo git version 2.4.11; exec {git} \"$@\""));
    let claude = r#"[ ! -e .speckitconfig ] || touch "$OUT/ran"; echo '{"loggedIn":false,"apiProvider":"firstParty"}'"#;
    add_program(&mut sandbox, "claude", claude);
    finds(&sandbox, "--fix", 1, &["error git_too_old", "error agent_logged_out"]);
    assert!(!sandbox.root.join("ran").exists() && sandbox.gate_runs() == 0);
}

#[test]
fn hooks_that_git_does_not_run_are_found() {
    let sandbox = with_hooks();
    let installed = sandbox.read(".git/hooks/pre-push");
    sandbox.write(".git/hooks/pre-push", installed.replace("hook pre-push", "older pre-push") + "echo mine\n");
    sandbox.sh("chmod -x .git/hooks/post-merge");
    finds(&sandbox, "--fix", 0, &["fixed hook_outdated", "warning hook_inactive"])
        .says("chmod +x .git/hooks/post-merge");
    assert_eq!(sandbox.read(".git/hooks/pre-push"), installed + "echo mine\n");
    sandbox.sh("git config core.hooksPath .githooks");
    finds(&sandbox, "", 0, &["warning hook_inactive"; 3]).says("core.hooksPath sends git elsewhere");
}

#[test]
fn what_a_killed_run_leaves_is_named_and_the_safe_part_is_fixed() {
    let sandbox = with_hooks();
    sandbox.speckit("step").ok();
    let note = format!("git notes --ref speckit show feature/{FEATURE}");
    let noted = sandbox.sh(&note);
    sandbox.agent("pause agent");
    let mut run = sandbox.spawn("step");
    sandbox.wait_for("agent");
    finds(&sandbox, "--fix", 0, &[]);
    run.kill().unwrap();
    run.wait().unwrap();
    sandbox.sh("git update-ref -d refs/notes/speckit; git update-ref -d refs/notes/speckit-gates
         touch -t 202001010000 .git/refs/speckit/features/other.lock
         git worktree add -q --detach ../gone; rm -r ../gone");
    let found = |level: &str| {
        let left = "warning step_unfinished,warning worktree_gone";
        format!("{level} notes_missing,{level} dead_claim,{left},{level} abandoned_lock")
    };
    let report = finds(&sandbox, "", 0, &found("warning").split(',').collect::<Vec<_>>());
    assert_eq!(report.json()["next"], "git speckit doctor --fix");
    finds(&sandbox, "--fix", 0, &found("fixed").split(',').collect::<Vec<_>>());
    assert_eq!((sandbox.sh(&note), sandbox.is_running("agent")), (noted, false));
    sandbox.speckit(&format!("verify --check feature/{FEATURE}")).ok();

    sandbox.agent("build");
    sandbox.speckit("step").ok();
    sandbox.speckit(&format!("worktree remove {}/gone", sandbox.root.display())).ok();
    finds(&sandbox, "", 0, &[]);
}

#[test]
fn records_that_cannot_be_read_are_named_and_left_alone() {
    let sandbox = with_hooks();
    sandbox.sh(r#"record() { git update-ref refs/speckit/$1 $(git commit-tree HEAD^{tree} -m subject -m "$2"); }
        record features/002-new '{"format":2}'; record local/backups/0123456789 '{"format":1'"#);
    let before = sandbox.sh("git for-each-ref");
    finds(&sandbox, "--fix", 1, &["error format_too_new", "error damaged_record"]).says("local/backups/0123456789");
    assert_eq!(sandbox.sh("git for-each-ref"), before);
}

#[test]
fn the_remote_is_an_error_only_when_work_depends_on_it() {
    let sandbox = with_hooks();
    sandbox.add_remote();
    sandbox.speckit("step").ok();
    sandbox.sh("mv ../remote.git ../away.git");
    finds(&sandbox, "", 0, &["warning remote_failed"]);
    sandbox.set("sync", "true");
    finds(&sandbox, "", 1, &["error remote_failed", "warning unsynced"]);
    sandbox.sh("git update-ref refs/speckit/remotes/origin/features/002-odd HEAD");
    finds(&sandbox, "--offline", 1, &["error damaged_record", "warning unsynced"]).says("is set aside");
}
