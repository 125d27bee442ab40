//! The board, over 100 worktrees of 5,000 files that each build a feature.

use std::path::PathBuf;
use std::time::Instant;

use crate::fixture::Fixture;
use crate::measure::{Sample, compare, print_row, time};

const WORKTREES: usize = 100;
const FLOOR: &str = "`git status` in each, 4 at a time";
const ALL_STALE: &str = "--stale=development=0";

fn status_in_each(fixture: &Fixture, worktrees: &[PathBuf]) -> Sample {
    let mut commands: Vec<_> = worktrees.iter().map(|path| fixture.git(path, &["status", "--porcelain"])).collect();
    let started = Instant::now();
    std::thread::scope(|scope| {
        for share in commands.chunks_mut(worktrees.len().div_ceil(4)) {
            scope.spawn(|| share.iter_mut().map(time).count());
        }
    });
    Sample::since(started)
}

pub fn run() {
    let fixture = Fixture::new(5000);
    let ids: Vec<String> = (1..=WORKTREES).map(|number| fixture.add_feature(number, 20, 0)).collect();
    fixture.commit();
    let worktrees: Vec<PathBuf> = ids.iter().map(|id| fixture.worktree(id)).collect();
    for id in &ids {
        time(&mut fixture.speckit(&fixture.repo, &["step", id, "--unit", "task", "--skip", "analyze"]));
    }
    // A quarter have work in progress.
    for path in worktrees.iter().step_by(4) {
        std::fs::write(path.join(Fixture::source_file(7)), fixture.prose(9)).unwrap();
        std::fs::write(path.join("draft.txt"), fixture.prose(9)).unwrap();
    }
    fixture.settle(&fixture.repo);
    for path in &worktrees {
        time(&mut fixture.git(path, &["status", "--porcelain"]));
    }

    let watch = |args: &[&str]| time(&mut fixture.speckit(&fixture.repo, &[&["watch"], args].concat()));
    let floor = || status_in_each(&fixture, &worktrees);
    let every_file = || watch(&["--json", ALL_STALE]);
    print_row("`watch --json`, 100 stale worktrees of 5,000 files", FLOOR, compare(7, every_file, floor), Some(1.0));
    if which::which("wt").is_ok() {
        let worktrunk = || time(&mut fixture.command(&fixture.repo, "wt", &["list"]));
        print_row("the same", "worktrunk's `wt list`", compare(5, every_file, worktrunk), Some(0.5));
    } else {
        eprintln!("Skipped worktrunk: `wt` is not on PATH");
    }
    let first_time = || {
        std::fs::remove_dir_all(fixture.repo.join(".git/speckit/scans")).unwrap();
        every_file()
    };
    print_row("the same, without its cache", FLOOR, compare(7, first_time, floor), Some(1.0));
    print_row("`watch`, all active recently", FLOOR, compare(7, || watch(&[]), floor), Some(1.0));
    let gate = compare(30, || watch(&["--gate"]), || fixture.rev_parse());
    print_row("`watch --gate`, the same", "`git rev-parse HEAD`", gate, Some(50.0));
}
