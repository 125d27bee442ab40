//! Each installed hook with nothing to do, shell included.

use crate::fixture::Fixture;
use crate::measure::{compare, print_row, time};

fn rows(fixture: &Fixture, setting: &str) {
    fixture.sh(
        "git checkout -q main && echo main >>notes.txt && git add -A && git commit -qm main && git reset -q HEAD
         git update-ref ORIG_HEAD HEAD^
         tip=$(git commit-tree -p HEAD^ -m other HEAD^{tree})
         echo refs/heads/other $tip refs/heads/other $(git rev-parse HEAD^) >../updates",
    );
    // Folders that have only just changed cannot be told from ones that are still changing.
    std::thread::sleep(std::time::Duration::from_secs(3));
    let updates = || std::fs::File::open(fixture.folder.path().join("updates")).unwrap();
    for (name, args) in [("pre-push", &["origin", "url"][..]), ("post-merge", &["0"]), ("post-commit", &[])] {
        let script = fixture.repo.join(".git/hooks").join(name);
        let hook = || time(fixture.command(&fixture.repo, script.to_str().unwrap(), args).stdin(updates()));
        let work = format!("{name} with nothing to do, among 200 features, {setting}");
        print_row(&work, "`git rev-parse HEAD`", compare(100, hook, || fixture.rev_parse()), Some(5.0));
    }
}

pub fn run() {
    let fixture = Fixture::new(5000);
    let ids = fixture.add_features(200);
    fixture.commit();
    fixture.sh("git clone -q --bare . ../remote.git && git remote add origin ../remote.git && git fetch -q");
    for id in ids.iter().step_by(3) {
        time(&mut fixture.speckit(&fixture.repo, &["block", id, "-m", "later"]));
    }
    fixture.sh("git speckit init");
    rows(&fixture, "sync off");
    fixture.sh("git speckit init --sync");
    rows(&fixture, "sync on");
}
