//! The commands that only read.

use crate::fixture::Fixture;
use crate::measure::{compare, print_row, time};

const FLOOR: &str = "`git rev-parse HEAD`";

fn row(fixture: &Fixture, work: &str, args: &[&str], target: Option<f64>) {
    print_row(
        work,
        FLOOR,
        compare(100, || time(&mut fixture.speckit(&fixture.repo, args)), || fixture.rev_parse()),
        target,
    );
}

pub fn run() {
    let small = Fixture::new(100);
    let id = small.add_feature(1, 100, 35);
    small.commit();
    row(&small, "`next`, one feature of 100 tasks", &["next"], Some(3.0));
    row(&small, "`next --json`, the same", &["next", "--json"], Some(3.0));
    time(&mut small.speckit(&small.repo, &["step", &id, "--unit", "task"]));
    row(&small, "`next --json`, the same once it has a worktree", &["next", "--json"], Some(3.0));

    let large = Fixture::new(100);
    let ids: Vec<String> = (1..=200).map(|number| large.add_feature(number, 50, [0, 20, 50][number % 3])).collect();
    large.commit();
    row(&large, "`next FEATURE --json`, among 200 features and 10,000 tasks", &["next", &ids[99], "--json"], Some(3.0));
    row(&large, "`status`, the same", &["status"], Some(20.0));
    row(&large, "`tasks --ready --json`, the same", &["tasks", "--ready", "--json"], Some(20.0));
}
