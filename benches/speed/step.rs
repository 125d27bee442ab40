//! One step with an instant agent and gate, checkpoints, rollbacks and new worktrees.

use std::path::Path;

use crate::fixture::Fixture;
use crate::measure::{Sample, compare, print_row, time};

const STEP: [&str; 5] = ["step", "--unit", "task", "--skip", "analyze"];

pub fn run() {
    for files in [5_000, 50_000] {
        let fixture = Fixture::new(files);
        let id = fixture.add_feature(1, 100, 0);
        fixture.commit();
        let step = || time(fixture.speckit(&fixture.repo, &STEP).arg(&id));
        step();
        fixture.settle(&fixture.worktree(&id));
        fixture.settle(&fixture.repo);
        let work = format!("`step`, instant agent and gate, {files} files");
        print_row(&work, "`git add -A` and `git commit`", compare(21, step, || add_and_commit(&fixture)), Some(3.0));
        checkpoints(&fixture, files);
    }
    milestone();
    worktree_add();
}

fn edit(fixture: &Fixture, worktree: &Path, count: usize) {
    for index in 0..count {
        std::fs::write(worktree.join(Fixture::source_file(index * 450)), fixture.prose(60)).unwrap();
    }
}

fn add_and_commit(fixture: &Fixture) -> Sample {
    edit(fixture, &fixture.repo, 2);
    time(&mut fixture.git(&fixture.repo, &["add", "-A"]))
        + time(&mut fixture.git(&fixture.repo, &["commit", "-qm", "change"]))
}

fn checkpoints(fixture: &Fixture, files: usize) {
    let after_edits = |mut command| {
        edit(fixture, &fixture.repo, 10);
        time(&mut command)
    };
    let stash = || after_edits(fixture.git(&fixture.repo, &["stash", "create"]));
    for (command, target) in [("checkpoint", 1.5), ("rollback", 3.0)] {
        let times = compare(21, || after_edits(fixture.speckit(&fixture.repo, &[command])), stash);
        print_row(&format!("`{command}`, 10 changed among {files} files"), "`git stash create`", times, Some(target));
    }
}

/// A step in the last feature of a milestone whose other features are done.
fn milestone() {
    let [large, small] = [100, 3].map(|features| {
        let fixture = Fixture::new(1000);
        let ids = (1..=features).map(|number| fixture.add_feature(number, 50, if number < features { 50 } else { 0 }));
        let entries: String =
            ids.map(|id| format!("#### `{id}` (P2)\n\n**Definition**: {}\n\n", fixture.prose(30))).collect();
        fixture.write("docs/MILESTONES.md", &format!("## M1: All\n\n{entries}"));
        fixture.commit();
        fixture
    });
    let step = |fixture: &Fixture| time(fixture.speckit(&fixture.repo, &STEP).args(["--milestone", "M1"]));
    print_row(
        "`step --milestone`, 100 features",
        "the same with 3 features",
        compare(31, || step(&large), || step(&small)),
        Some(1.2),
    );
}

fn worktree_add() {
    const ROUNDS: usize = 15;
    let fixture = Fixture::new(5000);
    let ids: Vec<String> = (0..=ROUNDS).map(|number| fixture.add_feature(number + 1, 50, 0)).collect();
    fixture.commit();
    let (mut ours, mut plain) = (ids.iter(), ids.iter().map(|id| format!("../plain/x{id}")));
    let times = compare(
        ROUNDS,
        || time(fixture.speckit(&fixture.repo, &["worktree", "add"]).args(ours.next())),
        || time(fixture.git(&fixture.repo, &["worktree", "add", "-q"]).args(plain.next())),
    );
    print_row("`worktree add`, 5000 files", "`git worktree add`", times, Some(1.1));
}
