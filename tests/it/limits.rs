//! Past a limit there is a clear refusal, and up to it the work fits in 512 MB.

use crate::support::sandbox::{FEATURE, Finish, Ran, Sandbox, TASKS, TASKS_PATH};
use crate::support::team::Team;

/// A shell command under the memory cap. Only Linux enforces it.
fn capped(args: &str) -> String {
    format!("ulimit -v 524288 2>/dev/null || true; exec git-speckit {args}")
}

fn run_capped(sandbox: &Sandbox, args: &str) -> Ran {
    sandbox.command(&sandbox.repo, "sh").args(["-c", &capped(args)]).finish()
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (1..=count).map(|number| line(number) + "\n").collect()
}

/// Makes `path` longer than the memory cap, without using the disk.
fn inflate(sandbox: &Sandbox, path: &str) {
    let file = std::fs::File::options().create(true).append(true).open(sandbox.repo.join(path));
    file.unwrap().set_len(1 << 30).unwrap();
}

#[test]
fn a_feature_past_a_limit_is_refused_and_the_others_are_listed() {
    let sandbox = Sandbox::feature();
    sandbox.add_feature("002-tags", TASKS);
    let refuses = |why: &str| {
        run_capped(&sandbox, "next 001").exits(1).says(why);
        run_capped(&sandbox, "tasks").ok().says(why).says("0 of 3 tasks done");
        let status = run_capped(&sandbox, "status --json").exits(1).json();
        assert_eq!([&status["features"][0]["state"], &status["features"][1]["step"]], ["blocked", "implement"]);
    };
    for (content, why) in [
        ("- [ ] a\n".repeat(50_001), "tasks.md:50001: the file has more than 50,000 tasks"),
        (lines(40, |n| format!("{}- [ ] T{n} a", "  ".repeat(n))), "tasks.md:33: tasks are nested more than 32"),
        ("\r".repeat(500_001), "tasks.md is longer than the limit of 500000 lines"),
        ("*a".repeat(900_001), "tasks.md is longer than the limit of 900000 markup characters"),
    ] {
        sandbox.write(TASKS_PATH, content);
        refuses(why);
    }
    inflate(&sandbox, TASKS_PATH);
    refuses("tasks.md is larger than the limit of 8 MiB");
    for command in ["new", "tasks"] {
        run_capped(&sandbox, &format!("{command} --file {TASKS_PATH}")).exits(1).says("file_too_large");
    }

    sandbox.write(TASKS_PATH, vec![b'a'; 9 << 20]);
    sandbox.sh("git add -A; git commit -qm large; rm -r specs/001-notes");
    refuses("tasks.md is larger than the limit of 8 MiB");
}

#[test]
fn one_long_title_is_not_paid_for_by_every_task() {
    let sandbox = Sandbox::empty();
    let long = "word ".repeat(40_000);
    sandbox.write("tasks.md", format!("## {long}\n- [ ] T0 {long}\n") + &lines(1000, |n| format!("- [ ] T{n} a")));
    for args in ["tasks --file tasks.md", "tasks --file tasks.md --json"] {
        assert!(run_capped(&sandbox, args).ok().stdout.len() < 2 << 20);
    }
    sandbox.write("tasks.md", "- [ ] T001 a\n- [ ] T002 b (depends on T001-T99999999)\n");
    run_capped(&sandbox, "tasks --file tasks.md").ok().says("T99999999");
}

#[test]
fn a_huge_phase_is_taken_in_parts() {
    let sandbox = Sandbox::feature();
    sandbox.write(TASKS_PATH, lines(25_000, |n| format!("- [ ] T{n} a")));
    let next = run_capped(&sandbox, "next --json").ok().json();
    assert_eq!((next["tasks"].as_array().unwrap().len(), &next["tasks"][499]), (500, &"T500".into()));
}

#[test]
fn a_roadmap_past_a_limit_is_refused_with_its_line() {
    let sandbox = Sandbox::feature();
    for (features, waits_for, why) in
        [(2100, "none", "limit of 2000 milestones and features"), (400, "M1", "limit of 50000 dependencies")]
    {
        let entry = |n: usize| format!("### {}-f\nDependencies: {waits_for}", n + 100);
        sandbox.write("docs/MILESTONES.md", "## M1: All\n".to_owned() + &lines(features, entry));
        run_capped(&sandbox, "next 101-f").exits(1).says("docs/MILESTONES.md:").says(why);
    }
    let chain = lines(1500, |n| format!("### {}-f\nDependencies: {}-f", n + 100, n + 101));
    sandbox.write("docs/MILESTONES.md", format!("## M1: All\n{chain}### 1601-f\n"));
    run_capped(&sandbox, "status 101-f").ok().says("depends on 102-f");
}

#[test]
fn a_large_file_from_an_agent_stays_on_disk_and_out_of_commits() {
    let sandbox = Sandbox::feature();
    sandbox.set("maxFileSize", "1k");
    sandbox.sh("git switch -qc feature/001-notes");
    sandbox.agent("build; seq 999 >staged.bin; git add -A; git commit -qm mine; seq 998 >loose.bin");
    sandbox.speckit("step").ok().says("staged.bin is not committed").says("loose.bin is neither saved nor committed");
    assert_eq!(sandbox.sh("git log --format= --name-only -- '*.bin'; ls *.bin"), "loose.bin\nstaged.bin");
}

#[test]
fn a_huge_file_in_an_ignored_feature_folder_is_not_stored() {
    let sandbox = Sandbox::project();
    sandbox.sh("echo specs >.gitignore; git commit -qam ignore; git switch -qc feature/001-notes");
    sandbox.add_feature(FEATURE, TASKS);
    inflate(&sandbox, "specs/001-notes/demo.mp4");
    sandbox.speckit("step").ok().says("demo.mp4 is neither saved nor committed");
    sandbox.speckit("undo").ok();
    assert_eq!(sandbox.repo.join("specs/001-notes/demo.mp4").metadata().unwrap().len(), 1 << 30);
    assert!(!sandbox.sh("git rev-list --objects --all").contains("demo.mp4"));
}

#[test]
fn fetched_records_and_notes_past_the_limit_are_not_read() {
    let team = Team::new();
    let clone = team.join("a");
    clone.speckit("step").ok();
    clone.sync();
    let head = clone.sh("git rev-parse feature/001-notes");
    team.remote().sh(&format!(
        "for name in refs/speckit/features/001-notes refs/notes/speckit-gates; do
           git update-ref $name $(yes padding | head -c 17000000 | git commit-tree -p $name $name^{{tree}})
         done
         {{ git notes --ref speckit show {head}; yes 'Agent: padding' | head -c 1100000; }} >note
         git notes --ref speckit add -f -F note {head}"
    ));
    let set_aside = clone.sync()["set_aside"].take();
    for item in 0..2 {
        assert!(set_aside[item]["message"].as_str().unwrap().contains("limit of 16 MiB"), "{set_aside}");
    }
    assert_eq!(clone.status(FEATURE)["tasks"]["done"], 2);
    assert!(!clone.worktree(FEATURE).speckit("why src/001-notes-T001.txt").ok().stdout.contains("padding"));
}
