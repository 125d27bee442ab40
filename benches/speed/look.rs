//! The commands that only read.

use std::fmt::Write;

use git_speckit::git::Repo;
use git_speckit::store::{Happened, Store};
use serde_json::json;

use crate::fixture::Fixture;
use crate::measure::{Sample, compare, print_row, time};
use crate::server::Server;

const FLOOR: &str = "`git rev-parse HEAD`";

fn look(fixture: &Fixture, args: &[&str]) -> Sample {
    time(&mut fixture.speckit(&fixture.repo, args))
}

fn row(fixture: &Fixture, work: &str, args: &[&str], target: f64) {
    print_row(work, FLOOR, compare(100, || look(fixture, args), || fixture.rev_parse()), Some(target));
}

/// 200 features with 10,000 tasks, and the id of one that is begun.
fn large() -> (Fixture, String) {
    let fixture = Fixture::new(100);
    let id = fixture.add_features(200).swap_remove(99);
    fixture.commit();
    (fixture, id)
}

pub fn run() {
    let small = Fixture::new(100);
    small.add_feature(1, 100, 35);
    small.commit();
    row(&small, "`next`, one feature of 100 tasks", &["next"], 3.0);

    let (plain, id) = large();
    row(&plain, "`next FEATURE`, among 200 features and 10,000 tasks", &["next", &id], 3.0);
    row(&plain, "`next NUMBER --json`, the same", &["next", "100", "--json"], 3.0);
    let mut server = Server::start(&plain);
    let (mut call, floor) = compare(100, || server.call("next", json!({"feature": id})).0, || plain.rev_parse());
    call.megabytes = server.stop();
    print_row("MCP `next`, the same", FLOOR, (call, floor), Some(3.0));
    row(&plain, "`status`, the same", &["status"], 20.0);
    row(&plain, "`tasks --ready --json`, the same", &["tasks", "--ready", "--json"], 20.0);

    let [(events, _), (branches, _)] = [large(), large()];
    for fixture in [&plain, &events, &branches] {
        look(fixture, &["step", &id, "--unit", "task"]);
    }
    row(&plain, "`next FEATURE --json`, once it has a worktree and a history", &["next", &id, "--json"], 3.0);
    let against_plain = |work: &str, grown: &Fixture| {
        let times = compare(200, || look(grown, &["next", &id]), || look(&plain, &["next", &id]));
        print_row(work, "the same without them", times, Some(1.2));
    };
    add_events(&events, &id, 10_000);
    against_plain("`next FEATURE` after 10,000 events", &events);
    add_branches(&branches, 5_000);
    against_plain("`next FEATURE` with 5,000 loose branches", &branches);
    branches.sh("git pack-refs --all");
    against_plain("`next FEATURE` with 5,000 packed branches", &branches);
}

fn add_events(fixture: &Fixture, feature: &str, count: usize) {
    let repo = Repo::open(&fixture.repo).unwrap();
    let noted = || Happened::Noted { claim: "bench".to_owned(), note: fixture.prose(8) };
    let store = Store { repo: &repo };
    store.write(|transaction| (0..count).try_for_each(|_| transaction.append(feature, noted()).map(drop))).unwrap();
}

fn add_branches(fixture: &Fixture, count: usize) {
    let mut edits = String::new();
    for number in 0..count {
        writeln!(edits, "create refs/heads/feature/{}-{number} HEAD", fixture.prose(1)).unwrap();
    }
    fixture.write(".git/edits", &edits);
    fixture.sh("git update-ref --stdin <.git/edits");
}
