//! Claiming, and syncing one change.

use std::fmt::Write;

use crate::fixture::Fixture;
use crate::measure::{compare, print_row, time};

const FEATURES: usize = 1000;

pub fn run() {
    claim();
    next_claim();
    sync();
}

fn claim() {
    let fixture = Fixture::new(1000);
    let id = (1..=100).map(|number| fixture.add_feature(number, 50, 0)).last().unwrap();
    fixture.commit();
    let claim = || {
        let sample = time(&mut fixture.speckit(&fixture.repo, &["claim", &id, "T001"]));
        time(&mut fixture.speckit(&fixture.repo, &["release", &id]));
        sample
    };
    print_row("`claim`, 100 features", "`git rev-parse HEAD`", compare(41, claim, || fixture.rev_parse()), Some(10.0));
}

fn next_claim() {
    let fixture = Fixture::new(100);
    let id = fixture.add_feature(1, 50, 1);
    fixture.commit();
    time(&mut fixture.speckit(&fixture.repo, &["step", &id, "--unit", "task"]));
    let worktree = fixture.worktree(&id);
    fixture.settle(&worktree);
    let claim = || {
        let sample = time(&mut fixture.speckit(&worktree, &["next", "--claim", "--json"]));
        time(&mut fixture.speckit(&worktree, &["release"]));
        sample
    };
    let times = compare(41, claim, || fixture.rev_parse());
    print_row("`next --claim` in a worktree of 100 files", "`git rev-parse HEAD`", times, Some(20.0));
}

fn sync() {
    let fixture = Fixture::new(100);
    let ids: Vec<String> = (1..=FEATURES).map(|number| fixture.add_feature(number, 1, 0)).collect();
    fixture.commit();
    let mut script = String::new();
    for id in &ids {
        writeln!(script, "git-speckit claim {id}; git-speckit release {id}").unwrap();
    }
    fixture.write(".git/fill.sh", &script);
    fixture.sh("sh -e .git/fill.sh; git init -q --bare ../remote.git; git remote add origin ../remote.git
                git push -q origin main; git config speckit.sync false; git-speckit sync
                git gc -q; git -C ../remote.git gc -q; cp -R . ../plain; cp -R ../remote.git ../plain.git
                git -C ../plain remote set-url origin ../plain.git
                git -C ../plain config --add remote.origin.fetch '+refs/speckit/features/*:refs/speckit/remotes/origin/features/*'
                git -C ../plain config --add remote.origin.fetch '+refs/speckit/claims/*:refs/speckit/remotes/origin/claims/*'");
    let plain = fixture.folder.path().join("plain");
    let ours = || {
        time(&mut fixture.speckit(&fixture.repo, &["pause", &ids[0]]));
        time(&mut fixture.speckit(&fixture.repo, &["sync"]))
    };
    let floor = || {
        time(&mut fixture.speckit(&plain, &["pause", &ids[0]]));
        let changed = format!("refs/speckit/features/{}", ids[0]);
        time(&mut fixture.git(&plain, &["fetch", "-q"]))
            + time(&mut fixture.git(&plain, &["push", "-q", "origin", &changed]))
    };
    let work = format!("`sync`, one change among {FEATURES} features");
    print_row(&work, "`git fetch` and `git push` of that ref", compare(21, ours, floor), Some(1.5));
}
