//! `gc`: what goes, what has to stay, and how large the state gets.

use std::collections::HashSet;
use std::path::Path;

use serde_json::Value;

use crate::support::sandbox::{FEATURE, Ran, Sandbox, wait_until};

const PRUNE: &str = "git reflog expire --expire=now --all && git gc -q --prune=now && git fsck --no-dangling";

fn make_all_due(sandbox: &Sandbox) {
    for period in ["Checkpoints", "Attempts", "Backups", "Tombstones", "Logs"] {
        sandbox.set(&format!("keep{period}"), "1ms");
    }
}

fn refs(sandbox: &Sandbox, kind: &str) -> usize {
    sandbox.sh(&format!("git for-each-ref refs/speckit/local/{kind}")).lines().count()
}

/// Each item as its kind and reason.
fn listed(report: &Value, list: &str) -> Vec<String> {
    let line = |it: &Value| format!("{}: {}", it["kind"].as_str().unwrap(), it["reason"].as_str().unwrap());
    report[list].as_array().unwrap().iter().map(line).collect()
}

/// Loose objects are deleted only once they are a few seconds old.
fn age_objects(sandbox: &Sandbox) {
    sandbox.sh("find .git/objects -type f -exec touch -t 202001010000 {} +");
}

fn tasks(count: usize) -> String {
    (101..101 + count).map(|number| format!("- [ ] T{number} Add part {number} of the notes\n")).collect()
}

#[test]
fn no_checkpoint_of_a_landed_feature_remains_and_its_landing_can_be_undone() {
    let sandbox = Sandbox::feature();
    sandbox.set("maxFileSize", "1k");
    sandbox.write("mine.txt", "never committed");
    sandbox.agent("build; head -c 99999 /dev/urandom >big.bin; [ $SPECKIT_STEP$SPECKIT_ATTEMPT = implement1 ] && echo >broken || rm broken");
    sandbox.speckit("run").ok();
    let (before, log) = (sandbox.sh("git for-each-ref"), sandbox.speckit("log").ok().stdout);
    sandbox.speckit("gc --dry-run").ok().says("Would expire 4 checkpoints: its feature has landed");
    assert_eq!(sandbox.sh("git for-each-ref"), before);

    age_objects(&sandbox);
    let report = sandbox.json("gc");
    assert!(report["packed"].as_u64() > Some(0) && report["deleted"].as_u64() > Some(0), "{report}");
    assert_eq!(["checkpoints", "latest", "attempts"].map(|kind| refs(&sandbox, kind)), [0, 0, 2]);
    sandbox.sh("git fsck --no-dangling");
    sandbox.speckit("gc").ok().says("Nothing is due.");
    sandbox.sh(PRUNE);
    assert_eq!(sandbox.speckit("log").ok().stdout, log);
    sandbox.speckit("undo").ok();
    assert_eq!(sandbox.status(FEATURE)["state"], "active");
}

#[test]
fn attempts_stay_until_their_feature_has_landed_and_their_time_is_up() {
    let sandbox = Sandbox::feature();
    sandbox.agent("echo idea >only-here.txt; exit 1");
    sandbox.speckit("step").exits(1);
    make_all_due(&sandbox);
    assert_eq!(listed(&sandbox.json("gc"), "kept"), ["attempt: the only copy of only-here.txt"]);
    sandbox.agent("build");
    sandbox.speckit("run").ok();

    // A landing that is no longer on any branch vouches for nothing.
    let landed = sandbox.sh("git rev-parse HEAD; git reset -q --hard HEAD~");
    assert_eq!(listed(&sandbox.json("gc"), "kept").len(), 1);
    sandbox.sh(&format!("git reset -q --hard {landed}"));
    assert_eq!(listed(&sandbox.json("gc"), "kept"), [""; 0]);
    assert_eq!(["checkpoints", "attempts", "backups", "undo"].map(|kind| refs(&sandbox, kind)), [0; 4]);
    assert_eq!(sandbox.sh("find .git/speckit/transcripts -type f"), "");
}

#[test]
fn the_only_copy_of_a_file_or_a_commit_stays_until_it_is_discarded_by_name() {
    let sandbox = Sandbox::feature();
    let checkpoint = |script: &str| {
        sandbox.sh(script);
        sandbox.json("checkpoint")["id"].as_str().unwrap().to_owned()
    };
    checkpoint("echo draft >notes.txt");
    let draft = checkpoint("true");
    let staged = checkpoint("echo staged >notes.txt; git add notes.txt; echo last >notes.txt");
    let commit = checkpoint("git commit -qam dropped");
    checkpoint("git reset -q HEAD~");
    make_all_due(&sandbox);
    let report = sandbox.json("gc");
    let kept: Vec<_> = report["kept"].as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap()).collect();
    assert_eq!((kept, refs(&sandbox, "checkpoints")), (vec![&commit[..], &staged, &draft], 3));

    sandbox.speckit(&format!("gc --discard {staged} nonsense")).exits(1).says("nothing was changed");
    sandbox.speckit(&format!("gc --discard {staged}")).ok().says("discarded, with notes.txt").says(&draft);
    sandbox.sh(PRUNE);
    sandbox.speckit(&format!("rollback {draft}")).ok();
    assert_eq!(sandbox.read("notes.txt"), "draft\n");
}

#[test]
fn what_was_removed_cleared_or_set_aside_outlasts_its_period_when_it_holds_work() {
    let sandbox = Sandbox::feature();
    sandbox.add_feature("002-tags", &tasks(1));
    sandbox.commit();
    sandbox.agent(
        "git init -q empty; echo a >empty/a; git init -q full; git -C full commit -q --allow-empty -m own; build",
    );
    sandbox.speckit("step 001").ok();
    sandbox.agent("build");
    sandbox.speckit("run 002").ok();
    sandbox.sh_in(&sandbox.worktree("002-tags"), "echo data >dev.log");
    sandbox.speckit("worktree remove 002-tags").ok();
    sandbox.speckit("clear 001 --yes").ok();
    make_all_due(&sandbox);
    let kept = listed(&sandbox.json("gc"), "kept").join("\n");
    for what in ["backup: the only copy of dev.log", "backup: the only copy of commit", "nested_repository"] {
        assert!(kept.contains(what), "{kept}");
    }
    assert_eq!(sandbox.sh("ls .git/speckit-nested").lines().count(), 1);
    sandbox.sh(PRUNE);
    sandbox.speckit("undo").ok();
    assert_eq!(sandbox.status(FEATURE)["tasks"]["done"], 2);
    sandbox.speckit("worktree restore 002-tags").ok();
    assert_eq!(sandbox.read(sandbox.worktree("002-tags").join("dev.log")), "data\n");
}

#[test]
fn a_swept_tombstone_keeps_its_counter_and_a_stale_clone_brings_no_claim_back() {
    let sandbox = Sandbox::feature();
    let claims = format!("refs/speckit/claims/{FEATURE}");
    sandbox.set("lease", "1ms");
    sandbox.speckit("claim 001").ok();
    sandbox.sh(&format!("git clone -q . ../stale && git -C ../stale fetch -q origin {claims}:{claims}"));
    sandbox.speckit("release 001").ok();
    make_all_due(&sandbox);
    sandbox.speckit("gc").ok().says("1 tombstone");
    assert_eq!(sandbox.sh(&format!("git rev-list --count {claims}")), "1");

    let (remote, stale) = (sandbox.add_remote(), sandbox.root.join("stale"));
    sandbox.sh_in(&stale, &format!("git remote set-url origin {}", remote.display()));
    for clone in [&stale, &sandbox.repo, &stale] {
        sandbox.speckit_in(clone, "sync").ok();
    }
    for clone in [&stale, &sandbox.repo, &remote] {
        let record = sandbox.sh_in(clone, &format!("git log -1 --format=%b {claims}"));
        assert!(record.contains(r#""fence":1,"claims":[]"#), "{record}");
    }
    // Now that the remote has the history, it stays.
    sandbox.speckit("gc").ok().says("Nothing is due.");
    sandbox.speckit("claim 001").ok();
    assert_eq!(sandbox.events("claimed").last().unwrap()["fence"], 2);
}

#[test]
fn gc_beside_running_work_takes_nothing_that_it_needs() {
    let sandbox = Sandbox::project();
    sandbox.add_feature(FEATURE, &tasks(30));
    sandbox.commit();
    sandbox.set("unit", "task");
    make_all_due(&sandbox);
    sandbox.agent(
        "echo begun; [ $SPECKIT_TASKS$SPECKIT_ATTEMPT != T1021 ] || { echo >half.txt; pause agent; exit 1; }; build",
    );
    let mut run = sandbox.spawn("run --max-iterations 40");
    sandbox.wait_for("agent");
    age_objects(&sandbox);
    sandbox.speckit("gc").ok();
    assert_eq!((refs(&sandbox, "checkpoints"), sandbox.sh("cat .git/speckit/transcripts/*/*")), (1, "begun".into()));
    sandbox.let_go("agent");
    while run.try_wait().unwrap().is_none() {
        sandbox.speckit("gc").ok();
    }
    Ran::of(run).ok();
    age_objects(&sandbox);
    sandbox.speckit("gc").ok();
    sandbox.sh("git fsck --no-dangling");
    sandbox.speckit("doctor").ok().says("none missing");
    assert_eq!(sandbox.events("step_passed").len(), 30);
    assert!(sandbox.sh("ls .git/objects/pack/*.pack").lines().count() < 8);
}

/// The room on disk of all in the git directory that is not the project's own: its loose objects,
/// refs, reflogs, index and worktrees are left out, and garbage is counted.
fn state_bytes(sandbox: &Sandbox) -> u64 {
    let kilobytes = |paths: &str| -> u64 {
        let listed = sandbox.sh(&format!("cd .git; du -sk {paths} 2>/dev/null || true"));
        listed.lines().map(|line| line.split('\t').next().unwrap().parse::<u64>().unwrap()).sum()
    };
    let own = sandbox.sh("git rev-list --objects --no-object-names --branches");
    let own: HashSet<&str> = own.lines().collect();
    let loose = sandbox.sh("cd .git/objects; find ?? -type f");
    let loose = loose.lines().filter(|path| !own.contains(path.replace('/', "").as_str()));
    let objects = sandbox.repo.join(".git/objects");
    let blocks = |path: &Path| path.metadata().map_or(0, |file| file.len().next_multiple_of(4096));
    1024 * kilobytes("objects/pack packed-refs refs/speckit refs/notes logs/refs/notes speckit")
        + loose.map(|path| blocks(&objects.join(path))).sum::<u64>()
}

/// `SPECKIT_GC_STEPS=10000` runs the full size, and `SPECKIT_GC_SYNC=1` shares the state meanwhile.
#[test]
#[allow(clippy::print_stderr)]
fn steps_start_gc_by_themselves_and_the_state_stays_small() {
    const PER_FEATURE: usize = 25;
    let steps: usize = std::env::var("SPECKIT_GC_STEPS").map_or(50, |steps| steps.parse().unwrap());
    let sandbox = Sandbox::project();
    sandbox.set("unit", "task");
    sandbox.set("gate.test", "true");
    sandbox.set(
        "agentCommand",
        r#"cat >/dev/null; echo $SPECKIT_FEATURE $SPECKIT_TASKS | tee work.txt; f=$SPECKIT_FEATURE_DIR/tasks.md
        text=$(sed "s/\[ \] $SPECKIT_TASKS /[x] $SPECKIT_TASKS /" $f); echo "$text" >$f"#,
    );
    if std::env::var_os("SPECKIT_GC_SYNC").is_some() {
        sandbox.add_remote();
        sandbox.speckit("sync").ok();
    }
    let mut largest = 0;
    for number in 1..=steps / PER_FEATURE {
        let feature = format!("{number:04}-notes");
        sandbox.add_feature(&feature, &tasks(PER_FEATURE));
        sandbox.commit();
        sandbox.speckit(&format!("run {feature} --land local --max-iterations 99")).ok();
        sandbox.speckit(&format!("worktree remove {feature}")).ok();
        // The finished feature's files would make each later worktree slower to make.
        sandbox.sh(&format!("git rm -rq specs/{feature} && git commit -qm archive"));
        if number % 20 == 0 || number == steps / PER_FEATURE {
            let bytes = state_bytes(&sandbox);
            largest = largest.max(bytes);
            eprintln!("{} steps: {:.1} MB", number * PER_FEATURE, bytes as f64 / 1e6);
        }
    }
    wait_until("gc to end", || !sandbox.repo.join(".git/speckit/logs/gc").exists());
    assert!(!sandbox.sh("ls .git/objects/pack/speckit-*.pack").is_empty());
    assert!(refs(&sandbox, "checkpoints") <= 2 * PER_FEATURE + steps % 50 && refs(&sandbox, "checkpoints") < steps);
    assert!(largest < 20_000_000, "{largest} bytes");
    sandbox.sh("git fsck --no-dangling");
    sandbox.speckit("doctor").ok().says("none missing");
}

#[test]
fn doctor_names_the_failure_of_a_gc_that_ran_by_itself() {
    let sandbox = Sandbox::feature();
    sandbox.set("keepLogs", "soon");
    sandbox.write(".git/speckit/gc/steps", ".".repeat(49));
    sandbox.speckit("step").ok();
    wait_until("gc", || sandbox.read(".git/speckit/logs/gc").ends_with('\n'));
    sandbox.unset("keepLogs");
    sandbox.speckit("doctor").says("gc failed when it last ran by itself").says("keepLogs");
}
